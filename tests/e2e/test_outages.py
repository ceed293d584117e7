"""A fault in what the service needs is named, by a 503 or a refusal to start, and costs no job anything."""

import sqlite3
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import psycopg
import pytest
import redis

from benchmarks.live import SETPOINT, environment_with, eventually, live_server
from benchmarks.stack import free_port, live_stack
from tests.e2e.fixtures import POLYMER_CSV, TRIAL, computing_process, metric, problem, require_stack


def refusal(*command, **settings):
    ran = subprocess.run(
        [*SETPOINT, *command], env=environment_with(**settings), capture_output=True, text=True, timeout=60
    )
    assert ran.returncode in (1, 2) and "Traceback" not in ran.stderr, ran.stderr
    return ran.stderr


def becomes_unready(server, code):
    eventually(lambda: server.client.get("/readyz").json().get("code") == code, seconds=20)


def becomes_ready(server):
    eventually(lambda: server.client.get("/readyz").is_success, seconds=20)


@pytest.fixture(scope="module")
def stack():
    require_stack()
    with live_stack(workers=0, environment=TRIAL, pooled=True, lease_seconds=2) as stack:
        stack.add_worker("--queue", "quick").await_ready()
        yield stack


def execute(stack, *statements):
    with psycopg.connect(stack.postgres.url, autocommit=True) as connection:
        return [connection.execute(statement) for statement in statements][-1].fetchone()


@contextmanager
def frozen(stack):
    (root := psutil.Process(stack.postgres.process.pid)).suspend()
    for process in (family := root.children()):
        process.suspend()
    try:
        yield "database_unavailable"
    finally:
        for process in (root, *family):
            process.resume()


@contextmanager
def stopped(stack):
    stack.postgres.stop()
    try:
        yield "database_unavailable"
    finally:
        stack.postgres.start()


@contextmanager
def read_only(stack):
    execute(stack, "ALTER SYSTEM SET default_transaction_read_only = on", "SELECT pg_reload_conf()")
    try:
        yield "database_read_only"
    finally:
        execute(stack, "ALTER SYSTEM RESET default_transaction_read_only", "SELECT pg_reload_conf()")


@pytest.mark.parametrize("fault", [frozen, stopped, read_only])
def test_an_outage_longer_than_the_lease_is_named_and_costs_no_attempt(stack, fault, tmp_path):
    server, hold = stack.server, tmp_path / "hold"
    hold.touch()
    job = server.submit("trial", {"hold": str(hold), "journal": str(tmp_path / "journal")})
    computing_process(tmp_path / "journal")
    with fault(stack) as code:
        becomes_unready(server, code)
        hold.unlink()
        # More callers than there are threads or connections.
        with ThreadPoolExecutor(60) as pool:
            for answer in pool.map(
                lambda _: server.client.post("/v1/analyses/trial", json={}, timeout=20), range(60)
            ):
                problem(answer, 503, code)
        assert "database" in refusal("serve", "--port", "0", database_url=stack.postgres.url)
        time.sleep(2)
    becomes_ready(server)
    assert {"status": "succeeded", "attempts": 1}.items() <= server.poll(job, wait=60).items()
    assert metric(server, f'setpoint_failed_writes_total{{cause="{code}"}}') > 0


def test_a_slow_statement_on_a_live_server_is_waited_for(stack):
    with psycopg.connect(stack.postgres.url) as locker, ThreadPoolExecutor() as pool:
        locker.execute("LOCK TABLE datasets")
        listing = pool.submit(stack.server.client.get, "/v1/datasets")
        time.sleep(3.5)
        locker.rollback()
        assert listing.result().is_success


def test_a_dataset_is_deleted_or_used_but_not_both(stack, tmp_path):
    api = stack.server.client

    def delete(dataset, delay):
        time.sleep(delay)
        return api.delete(f"/v1/datasets/{dataset}").status_code

    # No worker serves this kind, so its jobs wait.
    with ThreadPoolExecutor(1) as pool:
        for race in range(70):
            deleting = pool.submit(delete, dataset := stack.server.upload(POLYMER_CSV), race / 2000)
            submitted = api.post("/v1/analyses/trial-long", json={"dataset": dataset}).status_code
            assert (submitted, deleting.result()) in ((202, 409), (422, 204))


def test_live_workers_are_counted(stack):
    def workers():
        return [metric(stack.server, f'setpoint_workers{{queue="{queue}"}}') for queue in ("quick", "long")]

    assert workers() == [1, 0]
    stack.workers[0].stop()
    assert workers() == [0, 0]


def test_of_several_hosts_the_one_that_answers_is_used(stack):
    url = stack.postgres.url.replace("@", f"@127.0.0.1:{free_port()},")
    subprocess.run([*SETPOINT, "keys", "list"], env=environment_with(database_url=url), check=True)


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_a_database_that_is_not_in_utf_8_is_refused(stack, encoding):
    execute(stack, f"CREATE DATABASE {encoding} ENCODING '{encoding}' TEMPLATE template0", "SELECT 1")
    url = f"{stack.postgres.url.rpartition('/')[0]}/{encoding.lower()}"
    assert encoding in refusal("migrate", database_url=url)


def test_a_broker_that_refuses_us_is_named(stack):
    settings = {
        "database_url": stack.postgres.url,
        "broker_url": stack.redis.url.replace("://:", "://:wrong"),
    }
    for command in (["serve", "--port", "0"], ["worker"]):
        assert "refuses the password" in refusal(*command, **settings)
    with redis.from_url(stack.redis.url) as client:
        client.config_set("requirepass", "changed")
        client.client_kill_filter(_type="normal")
        becomes_unready(stack.server, "broker_misconfigured")
        client.config_set("requirepass", urlsplit(stack.redis.url).password)
    becomes_ready(stack.server)


@pytest.fixture(scope="module")
def server():
    with live_server(environment=TRIAL) as server:
        yield server


def test_a_second_server_on_the_folder_is_refused_and_touches_no_job(server, tmp_path):
    (hold := tmp_path / "hold").touch()
    job = server.submit("trial", {"hold": str(hold), "journal": str(tmp_path / "journal")})
    computing_process(tmp_path / "journal")
    folder = server.environment["SETPOINT_DATA_DIR"]
    assert "Another `setpoint serve`" in refusal("serve", "--port", "0", data_dir=folder)
    hold.unlink()
    assert server.poll(job, wait=60)["attempts"] == 1


def test_a_database_that_another_program_keeps_locked(server):
    with closing(sqlite3.connect(Path(server.environment["SETPOINT_DATA_DIR"], "setpoint.db"))) as locker:
        locker.execute("BEGIN IMMEDIATE")
        problem(server.client.post("/v1/datasets", content=POLYMER_CSV), 503, "database_locked")
        becomes_unready(server, "database_locked")
    becomes_ready(server)


def test_files_that_cannot_grow(server):
    process = psutil.Process(server.process.pid)
    limits = process.rlimit(psutil.RLIMIT_FSIZE)
    process.rlimit(psutil.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        for table in (POLYMER_CSV, b"x\n" + b"1\n" * 10**6):
            problem(server.client.post("/v1/datasets", content=table), 503, "disk_full")
        problem(server.client.get("/readyz"), 503, "disk_full")
    finally:
        process.rlimit(psutil.RLIMIT_FSIZE, limits)
    becomes_ready(server)
    assert server.upload(POLYMER_CSV)
