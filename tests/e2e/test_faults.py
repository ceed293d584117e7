"""No accepted job or part is lost, or counts twice, whatever dies."""

import os
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import psutil
import psycopg
import pytest
import redis

from benchmarks.live import Server, eventually, live_server
from benchmarks.stack import live_stack
from setpoint.workers.broker import CeleryBroker
from tests.e2e.fixtures import (
    POLYMER,
    TRIAL,
    computing_process,
    log_entries,
    metric,
    polymer_request,
    problem,
    require_stack,
)
from tests.e2e.line_fixtures import PlantSystem, new_line, polymer_parts
from tests.support import EXAMPLES, analyse, clean_table

# The database itself notes each write to a job that ends it, or that follows its end.
NOTE_ENDINGS = """
CREATE TABLE endings (id text);
CREATE FUNCTION note_ending() RETURNS trigger LANGUAGE plpgsql AS
    $$ BEGIN INSERT INTO endings VALUES (NEW.id); RETURN NEW; END $$;
CREATE TRIGGER note_ending AFTER UPDATE ON analyses FOR EACH ROW
    WHEN (NEW.finished_at IS NOT NULL OR OLD.finished_at IS NOT NULL) EXECUTE FUNCTION note_ending();
"""


def family(program):
    root = psutil.Process(program.process.pid)
    return [root, *root.children(recursive=True)]


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Ordeal:
    """Each fault strikes while one job is held in mid-computation and a batch of others flows."""

    def __init__(self, stack, folder):
        self.stack, self.server, self.folder = stack, stack.server, folder
        self.polymer = polymer_request(self.server)
        self.jobs = []

    def submit(self, count):
        for _ in range(count):
            seed = len(self.jobs)
            kind, request = ("optimize", self.polymer) if seed % 10 == 5 else ("trial", {"seconds": 0.03})
            self.jobs.append(self.server.submit(kind, request | {"seed": seed}))

    def endure(self, fault):
        self.hold, self.journal = self.folder / "hold", self.folder / f"journal{len(self.jobs)}"
        self.hold.touch()
        held = {"hold": str(self.hold), "journal": str(self.journal), "seed": len(self.jobs)}
        self.jobs.append(self.server.submit("trial", held))
        self.held, self.child = self.jobs[-1], computing_process(self.journal)
        self.submit(9)
        try:
            fault()
        finally:
            print(
                fault.__name__,
                *(each.output()[-1500:] for each in (self.server, *self.stack.workers)),
                sep="\n\n",
            )
        self.hold.unlink(missing_ok=True)
        for job in self.jobs[-20:]:
            assert self.server.poll(job, wait=60)["status"] == "succeeded", fault.__name__

    def busy_worker(self):
        return next(
            worker for worker in self.stack.workers if self.child in [each.pid for each in family(worker)]
        )

    def child_killed(self):
        os.kill(self.child, signal.SIGKILL)
        self.submit(10)
        computing_process(self.journal, start=2)

    def worker_killed(self):
        processes = family(worker := self.busy_worker())
        worker.kill()
        self.submit(10)
        eventually(lambda: all(map(gone, processes)), seconds=10)
        worker.start()
        computing_process(self.journal, start=2)
        worker.await_ready()

    def worker_stopped(self):
        worker = self.busy_worker()
        assert worker.stop() == 0
        worker.start()
        self.submit(10)
        computing_process(self.journal, start=2)
        assert self.query(f"SELECT crashes FROM analyses WHERE id = '{self.held['id']}'") == [0]
        worker.await_ready()

    def worker_frozen_past_its_lease(self):
        processes = family(worker := self.busy_worker())
        for process in processes:
            process.suspend()
        try:
            self.submit(10)
            computing_process(self.journal, start=2)
            self.hold.unlink()
            assert self.server.poll(self.held, wait=60)["status"] == "succeeded"
        finally:
            for process in processes:
                process.resume()
        late = {"job_id": self.held["id"], "outcome": "discarded"}.items()
        eventually(lambda: any(late <= entry.items() for entry in log_entries(worker)))

    def api_killed(self):
        self.submit(10)
        self.server.kill()
        self.server.start()
        self.server.await_ready()

    def redis_emptied(self):
        with redis.from_url(self.stack.redis.url) as client:
            # While the workers are paused, the messages are certain to be in Redis alone.
            processes = [process for worker in self.stack.workers for process in family(worker)]
            for process in processes:
                process.suspend()
            try:
                self.submit(10)
                assert client.llen("setpoint.quick") > 0
                client.flushall()
            finally:
                for process in processes:
                    process.resume()

    def redis_stopped(self):
        self.stack.redis.kill()
        self.submit(10)
        assert self.server.client.get("/readyz").json()["status"] == "degraded"
        assert metric(self.server, 'setpoint_oldest_queued_job_seconds{queue="quick"}') > 0
        self.stack.redis.start()

    def redis_frozen(self):
        self.stack.redis.process.send_signal(signal.SIGSTOP)
        try:
            started = time.monotonic()
            self.submit(10)
            # Not a speed test: with Celery's defaults, each of these hangs for 45 s.
            assert time.monotonic() - started < 30
        finally:
            self.stack.redis.process.send_signal(signal.SIGCONT)

    def postgres_restarted(self):
        self.submit(10)
        self.stack.postgres.stop()
        self.hold.unlink()
        problem(self.server.client.get("/readyz"), 503, "database_unavailable")
        problem(self.server.client.post("/v1/analyses/trial", json={}), 503, "database_unavailable")
        assert self.server.client.get("/healthz").status_code == 200
        self.stack.postgres.start()
        # PgBouncer waits a moment before it tries again.
        eventually(lambda: self.server.client.get("/readyz").is_success)

    def messages_duplicated(self):
        self.submit(10)
        broker = CeleryBroker(self.stack.redis.url)
        for job in self.jobs[-40:] * 2:
            broker.publish(job["id"], "quick")
        eventually(lambda: broker.is_empty("quick"))
        assert self.server.poll(self.held)["attempts"] == 1

    def query(self, statement):
        with psycopg.connect(self.stack.postgres.url) as connection:
            answer = connection.execute(statement)
            return [row[0] for row in answer] if answer.description else None


@pytest.fixture(scope="module")
def stack():
    require_stack()
    with live_stack(
        workers=0, environment=TRIAL, pooled=True, quick_jobs=1, lease_seconds=4, quick_seconds=600
    ) as stack:
        for worker in [stack.add_worker("--queue", "quick") for _ in range(2)]:
            worker.await_ready()
        yield stack


def test_200_jobs_each_end_once_with_the_right_result_through_ten_faults(stack, tmp_path):
    ordeal = Ordeal(stack, tmp_path)
    ordeal.query(NOTE_ENDINGS)
    for fault in (
        ordeal.messages_duplicated,
        ordeal.child_killed,
        ordeal.worker_killed,
        ordeal.worker_stopped,
        ordeal.api_killed,
        ordeal.redis_emptied,
        ordeal.redis_stopped,
        ordeal.redis_frozen,
        ordeal.postgres_restarted,
        ordeal.worker_frozen_past_its_lease,
    ):
        ordeal.endure(fault)

    once = Counter(job["id"] for job in ordeal.jobs)
    assert len(once) == 200
    assert Counter(ordeal.query("SELECT id FROM endings")) == once
    assert Counter(ordeal.query("SELECT analysis_id FROM models")) == once
    table = clean_table(EXAMPLES / "polymer.csv")
    for seed, job in enumerate(ordeal.jobs):
        result = stack.server.poll(job)["result"]
        if job["kind"] == "trial":
            assert result["square"] == seed**2
        else:
            assert result["setting"] == analyse("optimize", table, **POLYMER, seed=seed).result.setting


def test_no_part_is_lost_or_counted_twice_through_two_killed_api_processes(stack):
    first = stack.server
    second = Server(first.command, first.log.with_name("second.log"), first.environment)
    try:
        # The test before may have failed with the workers stuck, and a fit would then wait for ever.
        fit = first.poll(first.submit("fit", polymer_request(first)), wait=60)
        line = new_line(first, "two-processes", model_id=fit["result"]["model_id"])
        second.await_ready()
        plant = PlantSystem([first, second], line, polymer_parts(450, shift_from=330))
        with plant.posting():
            plant.await_receipts(35)
            with psycopg.connect(stack.postgres.url) as blocker:
                # A change then stops in mid-transaction, with its parts written.
                blocker.execute("LOCK line_checkpoints IN EXCLUSIVE MODE")
                plant.go_on()
                stopped = (
                    "SELECT 1 FROM pg_locks WHERE relation = 'line_checkpoints'::regclass AND NOT granted"
                )
                eventually(lambda: blocker.execute(stopped).fetchone())
                for server in (first, second):
                    server.kill()
            first.start()
            first.await_ready()
        plant.assert_each_counted_once(first)
    finally:
        second.stop()


@pytest.fixture(scope="module")
def server():
    with live_server(environment=TRIAL, quick_jobs=1, quick_seconds=600) as server:
        yield server


def test_the_embedded_server_survives_kill_9(server, tmp_path):
    plant = PlantSystem([server], new_line(server, "embedded"), polymer_parts(450, shift_from=330))
    (hold := tmp_path / "hold").touch()
    jobs = [server.submit("trial", {"hold": str(hold), "seed": seed}) for seed in range(30)]
    spinning = server.submit("trial-long", {"act": "spin", "journal": str(tmp_path / "journal")})
    computing_process(tmp_path / "journal")
    with plant.posting():
        plant.await_receipts(35)
        processes = family(server)
        plant.go_on()
        server.kill()
        eventually(lambda: all(map(gone, processes)), seconds=10)
        hold.unlink()
        server.start()
        server.await_ready()
    plant.assert_each_counted_once(server)
    # Well within the lease of the job that was running.
    assert [server.poll(job, wait=30)["result"]["square"] for job in jobs] == [seed**2 for seed in range(30)]
    computing_process(tmp_path / "journal", start=2)
    server.client.post(f"/v1/analyses/trial-long/{spinning['id']}/cancel")


def test_a_clean_stop_answers_long_polls_and_hands_the_job_back(server, tmp_path):
    (hold := tmp_path / "hold").touch()
    job = server.submit("trial", {"hold": str(hold), "journal": str(tmp_path / "journal")})
    computing_process(tmp_path / "journal")
    with ThreadPoolExecutor() as pool:
        poll = pool.submit(server.poll, job, 60)
        time.sleep(1)
        assert server.stop() == 0
        assert poll.result()["status"] == "running"
    assert {"job_id": job["id"], "outcome": "requeued"}.items() <= log_entries(server)[-2].items()
    hold.unlink()
    server.start()
    server.await_ready()
    assert server.poll(job, wait=30)["status"] == "succeeded"
