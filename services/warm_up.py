"""Pays for late imports and first calls beforehand, so that the first job is as fast as the second."""

from dataclasses import asdict
from importlib import import_module

from pydantic import BaseModel
from pydantic_core import to_json

from setpoint.models_core.analyses.catalogue import all_kinds, load_kind
from setpoint.models_core.domain.progress import Progress, silent
from setpoint.models_core.domain.spec import Frozen
from setpoint.services.documents import parse
from setpoint.services.example import EXAMPLE_KIND, example_request, example_table
from setpoint.services.tables import TableLimits
from setpoint.services.tasks import load_inputs, read_upload, run_analysis


def for_uploads(progress: Progress) -> list[bytes]:
    return read_upload(progress, example_table(), b"{}", to_json(asdict(TableLimits())))


def for_requests() -> None:
    """The API's own process checks requests and predicts."""
    build_validators()
    kind = load_kind(EXAMPLE_KIND)
    _, parquet = for_uploads(silent)
    kind.check(load_inputs(parquet, b"", None), parse(kind.request, example_request()))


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
    _, parquet = for_uploads(progress)
    job = to_json({"kind": EXAMPLE_KIND, "model_id": None, "cores": 1})
    return run_analysis(progress, job, example_request(), parquet, b"")


def build_validators(base: type[BaseModel] = Frozen) -> None:
    """Pydantic otherwise builds each one when it is first used."""
    for model in base.__subclasses__():
        model.model_rebuild(raise_errors=False)
        build_validators(model)
