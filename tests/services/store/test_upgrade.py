"""Schema 0001, filled as release 0.1.0 would, comes through the migrations whole."""

import json
from contextlib import ExitStack

import polars as pl
import pytest
from alembic import command
from sqlalchemy import MetaData, delete, insert

from benchmarks.stack import postgres_server
from setpoint.services.parquet import to_parquet
from setpoint.services.settings import Settings
from setpoint.services.store import analyses, datasets, models, prune, schema, upgrade, webhooks
from setpoint.services.store.database import Database
from setpoint.services.table_blocks import from_blocks
from tests.e2e.fixtures import require_stack

FRAME = pl.DataFrame({"n": [number**0.5 for number in range(70_001)], "lot": ["批次", None, *"a" * 69_999]})
RESULT = {"summary": "温度 " * 100_000}
PROVENANCE = {"data_sha256": None, "model_id": None, "seed": 0, "versions": {}}
JOB = {"kind": "fit", "caller": "mes", "queue": "quick", "progress": 1, "attempts": 1, "crashes": 0}


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, tmp_path):
    with ExitStack() as cleanup:
        if request.param == "postgres":
            require_stack()
        url = cleanup.enter_context(postgres_server()).url if request.param == "postgres" else None
        yield (database := Database(Settings(data_dir=tmp_path, database_url=url, broker_url=None)))
        database.engine.dispose()


def fill(connection):
    (config := upgrade._config()).attributes["connection"] = connection
    command.upgrade(config, "0001")
    (old := MetaData()).reflect(connection)
    common, job = {"created_at": 0, "labels": {}}, JOB | {"provenance": PROVENANCE, "request": '{"seed":1}'}
    table = {
        "row_count": FRAME.height,
        "column_count": 2,
        "details": {"a": "°"},
        "parquet": to_parquet(FRAME),
    }
    ending = {
        "status": "succeeded",
        "finished_at": 0,
        "result": json.dumps(RESULT, ensure_ascii=False),
        "notices": "[]",
    }
    for name, row in (
        ("datasets", common | table | {"id": "data", "name": "", "sha256": ""}),
        ("analyses", common | job | ending | {"id": "ended"}),
        ("analyses", common | job | {"id": "waiting", "status": "queued"}),
        ("models", common | {"id": "named", "analysis_id": "ended", "type": "process", "document": "{}"}),
        ("models", common | {"id": "unnamed", "analysis_id": "", "type": "process", "document": "{}"}),
        ("model_names", {"created_at": 0, "name": "line", "model_id": "named"}),
        (
            "webhooks",
            {"analysis_id": "ended", "url": "to?a", "status": "pending", "attempts": 0, "due_at": 0},
        ),
    ):
        connection.execute(insert(old.tables[name]).values(row))


def test_nothing_is_lost(database):
    with database.writing() as connection:
        fill(connection)
    upgrade.upgrade(database)
    with database.writing() as connection:
        assert from_blocks(bytes(datasets.table(connection, "data"))).equals(FRAME)
        blocks, skip = datasets.blocks_around(connection, "data", 69_999, 2)
        assert from_blocks(bytes(blocks))[skip:].equals(FRAME[69_999:]) and skip == 4999
        assert json.loads(bytes(datasets.details(connection, "data"))) == {"a": "°"}
        for id, result in {"ended": RESULT, "waiting": None}.items():
            whole = json.loads(bytes(analyses.document(connection, "fit", id)[1]))
            assert (whole["request"], whole["result"], whole["notices"]) == ({"seed": 1}, result, [])
        assert bytes(models.document(connection, models.resolve(connection, "line"))) == b"{}"
        # Whether an old model still predicts is not known.
        assert [each.id for each in prune.find_unused(connection, 3600)] == ["data"]
        assert [each.receiver for each in webhooks.due(connection, 1)] == ["to"]
        connection.execute(delete(schema.analyses))
        assert webhooks.find(connection, "ended") is None
