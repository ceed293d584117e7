"""Pays for late imports and first calls beforehand, so that the first job is as fast as the second."""

from dataclasses import asdict
from importlib import import_module

from pydantic import BaseModel
from pydantic_core import from_json, to_json

from setpoint.models_core.analyses.catalogue import all_kinds
from setpoint.models_core.domain.progress import Progress
from setpoint.models_core.domain.spec import Frozen
from setpoint.services.example import EXAMPLE_KIND, example_request, example_table
from setpoint.services.predictions import predict_each
from setpoint.services.tables import TableLimits
from setpoint.services.tasks import check_analysis, read_upload, run_analysis

_JOB = to_json({"kind": EXAMPLE_KIND, "model_id": None, "cores": 1, "checked": True})


def for_requests(progress: Progress) -> list[bytes]:
    """Helpers read uploads and check requests."""
    all_kinds()
    build_validators()
    return check_analysis(progress, _JOB, example_request(), *_dataset(progress), b"")


def for_predictions(progress: Progress) -> list[bytes]:
    import_module("setpoint.services.lines.tasks")
    _, outcome, _, model = _run_example(progress)
    request = to_json({"points": [from_json(outcome)["result"]["setting"]]})
    return predict_each(progress, b"example", model, request)


def for_quick_jobs(progress: Progress) -> list[bytes]:
    return _for_jobs(progress, long_too=False)


def for_long_jobs(progress: Progress) -> list[bytes]:
    return _for_jobs(progress, long_too=True)


def _for_jobs(progress: Progress, long_too: bool) -> list[bytes]:
    for kind in all_kinds():
        if long_too or not kind.long:
            for module in kind.heavy_imports:
                import_module(module)
    build_validators()
    return _run_example(progress)


def _run_example(progress: Progress) -> list[bytes]:
    return run_analysis(progress, _JOB, example_request(), *_dataset(progress), b"")


def _dataset(progress: Progress) -> list[bytes]:
    return read_upload(progress, example_table(), b"{}", to_json(asdict(TableLimits())))[1:]


def build_validators(base: type[BaseModel] = Frozen) -> None:
    """Pydantic otherwise builds each one when it is first used."""
    for model in base.__subclasses__():
        model.model_rebuild(raise_errors=False)
        build_validators(model)
