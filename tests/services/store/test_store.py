"""The rules of the store, on SQLite and on Postgres."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import delete, exc, select, text, update

from benchmarks.stack import postgres_server
from setpoint.models_core.analyses.kind import Request
from setpoint.services.errors import SetupError
from setpoint.services.records import Provenance
from setpoint.services.settings import Settings
from setpoint.services.store import analyses, jobs, schema, webhooks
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
        connection.execute(delete(schema.analyses))
    yield database
    database.engine.dispose()


@pytest.fixture
def connection(database):
    with database.writing() as connection:
        yield connection


def queue_job(connection, id, age=0):
    analyses.add(connection, Caller("test"), id, "fit", Request(), "quick", PROVENANCE)
    connection.execute(update(schema.analyses).filter_by(id=id).values(published_at=Now() - age))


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

    def claim(_):
        own = Database(settings)
        with own.writing() as connection:
            connection.execute(select(schema.analyses.c.status)).all()
            job = jobs.claim(connection, "a", "quick", 60)
        own.engine.dispose()
        return job

    with ThreadPoolExecutor(8) as pool:
        assert len(list(filter(None, pool.map(claim, range(16))))) == 1


def test_a_late_worker_changes_nothing(connection):
    queue_job(connection, "a")
    late = jobs.claim(connection, "a", "quick", lease_seconds=-1)
    assert jobs.recover_expired(connection) == 1
    current = jobs.claim(connection, "a", "quick", 60)
    assert jobs.recover_expired(connection) == 0
    assert not jobs.heartbeat(connection, late, 0.5, 60)
    assert not jobs.succeed(connection, late, "late", "1", "[]")
    assert not jobs.crash(connection, late.held) and not jobs.release(connection, late, "quick")
    assert jobs.succeed(connection, current, "on time", "2", "[]")
    assert analyses.find(connection, "fit", "a").result == 2


def test_handing_back_uses_up_no_attempt(connection):
    queue_job(connection, "a")
    for _ in range(5):
        jobs.release(connection, jobs.claim(connection, "a", "quick", 60), "quick")
    statuses = []
    for _ in range(3):
        jobs.crash(connection, jobs.claim(connection, "a", "quick", 60).held)
        statuses.append(analyses.status_of(connection, "fit", "a"))
    assert statuses == ["queued", "queued", "failed"]


def test_age_alone_republishes_nothing(connection):
    for id, age in {"old": 100, "middle": 50, "new": 0, "unsent": 0}.items():
        queue_job(connection, id, age)
    jobs.mark_published(connection, ["unsent"], published=False)
    assert jobs.unpublished(connection, "quick", empty=False, grace_seconds=3) == ["unsent"]
    assert jobs.unpublished(connection, "quick", empty=True, grace_seconds=3) == ["old", "middle", "unsent"]
    jobs.claim(connection, "middle", "quick", 60)
    assert jobs.unpublished(connection, "quick", empty=False, grace_seconds=3) == ["old", "unsent"]


def test_a_webhook_is_taken_once_and_abandoned_in_the_end(connection):
    queue_job(connection, "a")
    webhooks.add(connection, "a", "never sent")
    assert not webhooks.due(connection, 10)
    analyses.cancel(connection, Caller("test"), "fit", "a")
    while due := webhooks.due(connection, 10):
        assert webhooks.take(connection, due[0]) and not webhooks.take(connection, due[0])
        webhooks.settle(connection, due[0], delivered=False)
        assert not webhooks.due(connection, 10)
        connection.execute(update(schema.webhooks).values(due_at=0))
    ended = webhooks.find(connection, "a")
    assert (ended.status, ended.attempts) == ("abandoned", len(webhooks.RETRY_DELAYS) + 1)
