"""What children do with datasets and analyses. Each task takes progress and byte strings, and returns byte strings.

Callers name a task in a string, as `tasks:run_analysis`. Celery knows none of them.
"""

import json
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import from_json, to_json

from setpoint.models_core.analyses.catalogue import load_kind
from setpoint.models_core.analyses.file_units import with_file_units
from setpoint.models_core.analyses.kind import Inputs, Kind, Request
from setpoint.models_core.domain.notices import Notice
from setpoint.models_core.domain.parallel import using_cores
from setpoint.models_core.domain.progress import Progress
from setpoint.models_core.stored import load_model
from setpoint.services.documents import parse
from setpoint.services.parquet import rows_of, table_hash
from setpoint.services.table_blocks import from_blocks, parquet_files, to_blocks
from setpoint.services.tables import (
    Column,
    ParsedTable,
    Reading,
    ReadOptions,
    TableLimits,
    append_rows,
    read_table,
    to_table,
)
from setpoint.services.tables.plan_line import SheetPlan
from setpoint.services.tables.retyping import with_numbers

_COLUMNS = TypeAdapter(list[Column])


def read_upload(_: Progress, data: bytes, options: bytes, limits: bytes) -> list[bytes]:
    return stored_table(read_table(data, parse(ReadOptions, options), TableLimits(**from_json(limits))))


def append_upload(
    _: Progress, data: bytes, options: bytes, limits: bytes, table: bytes, details: bytes
) -> list[bytes]:
    reading = (data, parse(ReadOptions, options), TableLimits(**from_json(limits)))
    return stored_table(append_rows(from_blocks(table), *reading, _columns(details)))


def _columns(details: bytes) -> list[Column]:
    return _COLUMNS.validate_python(from_json(details)["columns"])


def read_as_numbers(_: Progress, wanted: bytes, table: bytes, details: bytes) -> list[bytes]:
    """`wanted` holds the column's name and the decimal mark."""
    about = from_json(details)
    earlier = ParsedTable(
        from_blocks(table),
        _COLUMNS.validate_python(about["columns"]),
        Reading(**about["reading"]),
        [Notice(**each) for each in about["notices"]],
        SheetPlan(**plan) if (plan := about.get("plan")) else None,
    )
    return stored_table(with_numbers(earlier, *from_json(wanted)))


def stored_table(parsed: ParsedTable) -> list[bytes]:
    """What goes in the dataset's row, its details, and its table."""
    # Both let go of the interpreter, so they run side by side.
    with ThreadPoolExecutor(1) as pool:
        blocks, sha256 = pool.submit(to_blocks, parsed.frame), table_hash(parsed.frame)
    table, index = blocks.result()
    about = {
        "sha256": sha256,
        "row_count": parsed.frame.height,
        "column_count": parsed.frame.width,
        "blocks": index,
    }
    details = {
        "columns": parsed.columns,
        "reading": parsed.reading,
        "notices": parsed.notices,
        "plan": parsed.plan,
    }
    return [to_json(about), to_json(details), table]


def page_of_rows(_: Progress, blocks: bytes, page: bytes) -> list[bytes]:
    """`page` holds how many rows to skip and to give, and the next page's cursor."""
    skip, count, following = from_json(page)
    rows: list[dict[str, object]] = []
    for file in parquet_files(blocks):
        rows += rows_of(file, skip, count - len(rows)).to_dicts()
        skip = 0
    return [to_json({"rows": rows, "next": following})]


def describe_model(_: Progress, model: bytes, about: bytes) -> list[bytes]:
    return [to_json(from_json(about) | dict(load_model(model).describe()))]


def read_request(_: Progress, kind: bytes, body: bytes, webhook: bytes) -> list[bytes]:
    """What the API must know of it, the request to store, and what must be the same when it is repeated."""
    request = parse(load_kind(kind.decode()).request, body)
    dataset_id, model = request.sources()
    about = {"dataset_id": dataset_id, "model": model, "labels": request.labels, "seed": request.seed}
    # The same request, whatever its spacing and the order of its keys.
    content = [kind.decode(), request.model_dump(mode="json", exclude_unset=True), from_json(webhook)]
    stored = request.model_dump_json(exclude_unset=True)
    return [to_json(about), stored.encode(), json.dumps(content, sort_keys=True).encode()]


def _opened(
    about: dict[str, Any], request: bytes, details: bytes, table: bytes, model: bytes
) -> tuple[Kind[Any, Any], Inputs, Request]:
    """An empty byte string stands for no dataset, or no model."""
    kind = load_kind(about["kind"])
    inputs = Inputs(
        to_table(from_blocks(table), _columns(details)) if table else None,
        load_model(model) if model else None,
        about["model_id"],
    )
    return kind, inputs, with_file_units(parse(kind.request, request), inputs)


def check_analysis(_: Progress, job: bytes, request: bytes, *sources: bytes) -> list[bytes]:
    kind, inputs, parsed = _opened(from_json(job), request, *sources)
    kind.check(inputs, parsed)
    return []


def run_analysis(progress: Progress, job: bytes, request: bytes, *sources: bytes) -> list[bytes]:
    """The summary, the result with its notices, the new models' types by id, and then each of those models."""
    about = from_json(job)
    kind, inputs, parsed = _opened(about, request, *sources)
    with using_cores(about["cores"]):
        if not about["checked"]:
            kind.check(inputs, parsed)
        outcome = kind.run(inputs, parsed, progress)
    return [
        outcome.result.summary.replace("\0", "").encode(),
        b'{"result":%s,"notices":%s}' % (outcome.result.model_dump_json().encode(), to_json(outcome.notices)),
        to_json({id: new.type for id, new in outcome.models.items()}),
        *(new.model_dump_json().encode() for new in outcome.models.values()),
    ]
