"""The rules of the store, on SQLite and on Postgres."""

import json
import os
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import delete, event, exc, select, text, update

from benchmarks.stack import postgres_server
from setpoint.services.errors import NotFound, SetupError
from setpoint.services.records import Provenance
from setpoint.services.settings import Settings
from setpoint.services.store import (
    analyses,
    datasets,
    documents,
    heartbeats,
    jobs,
    models,
    prune,
    schema,
    studies,
    webhooks,
)
from setpoint.services.store.audit import Caller
from setpoint.services.store.database import Database, Now
from setpoint.services.store.upgrade import open_database, upgrade
from tests.e2e.fixtures import require_stack

PROVENANCE = Provenance(data_sha256=None, model_id=None, seed=0, versions={})


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def settings(request, tmp_path_factory):
    if request.param == "sqlite":
        yield Settings(data_dir=tmp_path_factory.mktemp("data"), database_url=None, broker_url=None)
        return
    require_stack()
    with postgres_server() as postgres:
        settings = Settings(database_url=postgres.url)
        with pytest.raises(SetupError, match="setpoint migrate"):
            open_database(settings)
        upgrade(Database(settings))
        yield settings


@pytest.fixture
def database(settings):
    database = open_database(settings)
    with database.writing() as connection:
        for table in (schema.analyses, schema.model_names, schema.models, schema.datasets, schema.pieces):
            connection.execute(delete(table))
        heartbeats.leave(connection, "worker")
    yield database
    database.engine.dispose()


@pytest.fixture
def connection(database):
    with database.writing() as connection:
        yield connection


def queue_job(connection, id, age=0, key="test", dataset=None, model=None):
    new = analyses.NewAnalysis("fit", b"{}", {}, dataset, "quick", PROVENANCE.replace(model_id=model))
    analyses.add(connection, Caller(key), id, new)
    connection.execute(update(schema.analyses).filter_by(id=id).values(published_at=Now() - age))


def claim(connection, lease_seconds=60):
    return jobs.claim(connection, "quick", "worker", lease_seconds)


def crashes(connection):
    return connection.scalar(select(schema.analyses.c.crashes))


def test_the_migrations_give_the_schema_of_the_code(connection):
    context = MigrationContext.configure(connection, opts={"compare_type": True})
    assert compare_metadata(context, schema.metadata) == []


def test_a_newer_database_is_refused(settings, database):
    def rename(change):
        with database.writing() as connection:
            connection.execute(text(f"UPDATE alembic_version SET version_num = {change}"))

    rename("'x' || version_num")
    with pytest.raises(SetupError, match="newer"):
        open_database(settings)
    rename("substr(version_num, 2)")


@pytest.mark.parametrize("change", [update(schema.audit_log).values(caller="x"), delete(schema.audit_log)])
def test_the_audit_log_is_append_only(database, change):
    with database.writing() as connection:
        queue_job(connection, "a")
    with pytest.raises(exc.DBAPIError, match="append-only"), database.writing() as connection:
        connection.execute(change)


def test_of_many_processes_one_claims_a_job(settings, database):
    with database.writing() as connection:
        queue_job(connection, "a")

    def claim_alone(_):
        own = Database(settings)
        with own.writing() as connection:
            connection.execute(select(schema.analyses.c.status)).all()
            job = claim(connection)
        own.engine.dispose()
        return job

    with ThreadPoolExecutor(8) as pool:
        assert len(list(filter(None, pool.map(claim_alone, range(16))))) == 1


def test_a_late_worker_changes_nothing(connection):
    queue_job(connection, "a")
    late = claim(connection, -1)
    assert jobs.recover_expired(connection, 60) == 1
    current = claim(connection)
    assert jobs.recover_expired(connection, 60) == 0
    assert not jobs.heartbeat(connection, late, 0.5, 60)
    assert not jobs.succeed(connection, late, "late", b'{"result":1}')
    assert not jobs.crash(connection, late.held) and not jobs.release(connection, late, "quick")
    assert jobs.succeed(connection, current, "on time", b'{"result":2}')
    assert json.loads(bytes(analyses.document(connection, "fit", "a")[1]))["result"] == 2


def test_handing_back_uses_up_no_attempt(connection):
    queue_job(connection, "a")
    for _ in range(5):
        jobs.release(connection, claim(connection), "quick")
    statuses = []
    for _ in range(3):
        jobs.crash(connection, claim(connection).held)
        statuses.append(analyses.status_of(connection, "fit", "a"))
    assert statuses == ["queued", "queued", "failed"]


def test_age_alone_republishes_nothing(connection):
    for id, age in {"old": 100, "middle": 50, "new": 0, "unsent": 0}.items():
        queue_job(connection, id, age)
    jobs.mark_published(connection, ["unsent"], published=False)
    assert jobs.unpublished(connection, "quick", empty=False, grace_seconds=3) == ["unsent"]
    assert jobs.unpublished(connection, "quick", empty=True, grace_seconds=3) == ["old", "middle", "unsent"]


def test_a_lease_that_ran_out_is_no_crash_if_the_worker_lives(connection):
    queue_job(connection, "a")
    cut_off = claim(connection, -1)
    assert jobs.recover_expired(connection, 60) == crashes(connection) == 1
    for _ in range(2):
        jobs.acquit(connection, cut_off)
        assert crashes(connection) == 0
    claim(connection, -1)
    heartbeats.beat(connection, "worker", "quick")
    assert jobs.recover_expired(connection, 60) == 1 and crashes(connection) == 0


def test_keys_take_turns(connection):
    for id in ("a1", "a2", "a3", "a4", "b1", "b2", "c1"):
        queue_job(connection, id, key=id[0])
    order = []
    while job := claim(connection):
        order.append(job.id)
        jobs.succeed(connection, job, "", b"{}")
        connection.execute(update(schema.analyses).filter_by(id=job.id).values(started_at=len(order)))
    assert order == ["a1", "b1", "c1", "a2", "b2", "a3", "a4"]


def test_a_job_yields_only_to_another_key_and_a_keys_only_job_just_once(connection):
    queue_job(connection, "a1", key="a")
    queue_job(connection, "a2", age=5, key="a")
    job = claim(connection)
    assert not jobs.should_yield(connection, job, "quick", 1)
    queue_job(connection, "b1", age=5, key="b")
    assert jobs.should_yield(connection, job, "quick", 1) and not jobs.should_yield(
        connection, job, "quick", 9
    )
    jobs.release(connection, job, "quick")
    jobs.succeed(connection, claim(connection), "", b"{}")
    again = claim(connection)
    queue_job(connection, "b2", age=5, key="b")
    assert again.id == "a1" and not jobs.should_yield(connection, again, "quick", 1)


@pytest.mark.parametrize("size", [0, 1, 2**18 - 1, 2**18, 2**21, 2**21 + 1])
def test_a_document_comes_back_whole_or_in_part_but_never_cut_short(connection, size):
    documents.add(connection, "a", "table", content := os.urandom(size))
    assert bytes(documents.spooled(connection, "a", "table")) == content
    for start, stop in ((0, 1), (size // 3, size // 2 + 1), (size // 2, max(size, 1))):
        assert bytes(documents.spooled(connection, "a", "table", start, stop)) == content[start:stop]
    connection.execute(delete(schema.pieces).filter_by(position=size // 2**18))
    with pytest.raises(NotFound):
        documents.spooled(connection, "a", "table")


def study(connection, name, source=None):
    about = {"sha256": "", "row_count": 1, "column_count": 1, "blocks": {}}
    datasets.add(connection, Caller("test"), f"{name} data", name, {}, b"{}", b"table", **about)
    queue_job(connection, f"{name} job", dataset=f"{name} data", model=source)
    jobs.succeed(connection, claim(connection), "", b"{}")
    models.add(connection, f"{name} model", {}, f"{name} job", "process", b"{}")


def make_old(connection):
    for table in (schema.datasets, schema.models, schema.analyses):
        connection.execute(update(table).values(created_at=0))
    connection.execute(update(schema.analyses).values(finished_at=0))


def test_pruning_spares_what_comes_into_use_while_it_runs(database, monkeypatch):
    monkeypatch.setattr(prune, "_FRESH_SECONDS", 0)
    with database.writing() as connection:
        for name in ("stale", "predicting", "named"):
            study(connection, name)
        make_old(connection)
    removed, started = prune.remove_unused(database, Caller("test"), 3600), time.monotonic()
    assert next(removed).id == "stale job"
    time.sleep(time.monotonic() - started)
    with database.writing() as connection:
        models.note_use(connection, ["predicting model"])
        models.move_name(connection, Caller("test"), "line", "named model")
    assert [each.id for each in removed] == ["stale model", "stale data"]


def test_pruning_spares_what_is_in_use_and_all_that_it_came_from(database):
    with database.writing() as connection:
        for name in ("stale", "predicting", "parent", "announced", "studied"):
            study(connection, name)
        studies.add(connection, Caller("test"), "study", studies.StudyDefinition())
        studies.add_analysis(connection, "study", "studied job")
        study(connection, "named", source="parent model")
        make_old(connection)
        study(connection, "recent")
        models.move_name(connection, Caller("test"), "line", "named model")
        models.note_use(connection, ["predicting model"])
        webhooks.add(connection, "announced job", "not yet sent")
        found = prune.find_unused(connection, 3600)
    assert [(each.id, each.size) for each in found] == [
        ("stale job", 4),
        ("stale model", 2),
        ("stale data", 7),
    ]
    assert [list(prune.remove_unused(database, Caller("test"), 3600)) for _ in range(2)] == [found, []]
    with database.reading() as connection:
        assert not connection.scalar(
            select(schema.pieces).where(schema.pieces.c.owner_id.startswith("stale"))
        )


def test_a_job_needs_no_statement_that_sqlite_3_34_lacks(tmp_path, monkeypatch):
    # SQLAlchemy chooses its own statements by this.
    monkeypatch.setattr(sqlite3.dbapi2, "sqlite_version_info", (3, 34, 1))
    database, statements = Database(Settings(data_dir=tmp_path, database_url=None, broker_url=None)), []
    event.listen(database.engine, "before_cursor_execute", lambda *call: statements.append(call[2]))
    upgrade(database)
    with database.writing() as connection:
        study(connection, "a")
    database.engine.dispose()
    assert statements and not [each for each in statements if "RETURNING" in each or "DROP COLUMN" in each]


def test_a_webhook_is_taken_once_and_abandoned_in_the_end(connection):
    queue_job(connection, "a")
    webhooks.add(connection, "a", "never sent")
    assert not webhooks.due(connection, 10)
    analyses.cancel(connection, Caller("test"), "fit", "a")
    while due := webhooks.due(connection, 10):
        assert webhooks.take(connection, due[0]) and not webhooks.take(connection, due[0])
        webhooks.retry(connection, due[0])
        assert not webhooks.due(connection, 10)
        connection.execute(update(schema.webhooks).values(due_at=0))
    ended = webhooks.find(connection, "a")
    assert (ended.status, ended.attempts) == ("abandoned", len(webhooks.RETRY_DELAYS) + 1)
