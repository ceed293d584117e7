"""What children are asked to do. Each function takes progress and byte strings, and returns byte strings."""

from concurrent.futures import ThreadPoolExecutor

from pydantic import TypeAdapter
from pydantic_core import from_json, to_json

from setpoint.models_core.analyses.catalogue import load_kind
from setpoint.models_core.analyses.kind import Inputs
from setpoint.models_core.domain.model import PredictRequest, PredictResult
from setpoint.models_core.domain.parallel import using_cores
from setpoint.models_core.domain.progress import Progress
from setpoint.models_core.stored import load_model
from setpoint.services.documents import parse
from setpoint.services.parquet import from_parquet, table_hash, to_parquet
from setpoint.services.tables import (
    Column,
    ParsedTable,
    ReadOptions,
    TableLimits,
    append_rows,
    read_table,
    to_table,
)

_COLUMNS = TypeAdapter(list[Column])


def load_inputs(parquet: bytes, model: bytes, model_id: str | None) -> Inputs:
    """An empty byte string stands for no table, or no model."""
    table = to_table(from_parquet(parquet)) if parquet else None
    return Inputs(table, load_model(model) if model else None, model_id)


def read_upload(_: Progress, data: bytes, options: bytes, limits: bytes) -> list[bytes]:
    return _stored(read_table(data, parse(ReadOptions, options), TableLimits(**from_json(limits))))


def append_upload(
    _: Progress, data: bytes, options: bytes, limits: bytes, parquet: bytes, columns: bytes
) -> list[bytes]:
    reading = (data, parse(ReadOptions, options), TableLimits(**from_json(limits)))
    return _stored(append_rows(from_parquet(parquet), *reading, _COLUMNS.validate_json(columns)))


def _stored(table: ParsedTable) -> list[bytes]:
    # Both let go of the interpreter, so they run side by side.
    with ThreadPoolExecutor(1) as pool:
        parquet, sha256 = pool.submit(to_parquet, table.frame), table_hash(table.frame)
    description = {
        "sha256": sha256,
        "row_count": table.frame.height,
        "column_count": table.frame.width,
        "details": {"columns": table.columns, "reading": table.reading, "notices": table.notices},
    }
    return [to_json(description), parquet.result()]


def check_analysis(_: Progress, job: bytes, request: bytes, parquet: bytes, model: bytes) -> list[bytes]:
    about = from_json(job)
    kind = load_kind(about["kind"])
    kind.check(load_inputs(parquet, model, about["model_id"]), parse(kind.request, request))
    return []


def run_analysis(progress: Progress, job: bytes, request: bytes, parquet: bytes, model: bytes) -> list[bytes]:
    """The summary, result and notices, the new models' types by id, and then each of those models."""
    about = from_json(job)
    kind = load_kind(about["kind"])
    with using_cores(about["cores"]):
        outcome = kind.run(
            load_inputs(parquet, model, about["model_id"]), parse(kind.request, request), progress
        )
    return [
        outcome.result.summary.replace("\0", "").encode(),
        outcome.result.model_dump_json().encode(),
        to_json(outcome.notices),
        to_json({id: new.type for id, new in outcome.models.items()}),
        *(new.model_dump_json().encode() for new in outcome.models.values()),
    ]


class Predictions(PredictResult):
    """`model_id` says which model answered, which matters where it was called by a name that can move."""

    model_id: str


def predictions_json(result: PredictResult, model_id: str) -> bytes:
    return to_json(Predictions(predictions=result.predictions, notices=result.notices, model_id=model_id))


def predict_batch(_: Progress, model_id: bytes, model: bytes, request: bytes) -> list[bytes]:
    return [predictions_json(load_model(model).predict(parse(PredictRequest, request)), model_id.decode())]
