"""What the service adds to a job, how fast it predicts, and how it bears waiting callers and more workers."""

import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from typing import Any

import httpx

from benchmarks.harness import Row, best_time, duration
from benchmarks.live import Program, Server, live_server
from benchmarks.load import pending, seconds_per_request
from benchmarks.stack import Stack, live_stack, missing_programs
from setpoint.models_core.analyses.catalogue import load_kind
from setpoint.models_core.analyses.kind import Inputs
from setpoint.models_core.domain.progress import silent
from setpoint.services.example import example_request, example_table
from setpoint.services.tables import ReadOptions, TableLimits, read_table, to_table

ROOT = Path(__file__).parents[2]
POLYMER = json.loads(example_request())
POINT = {"time": 45, "temperature": 85, "catalyst": 2.5}


def run() -> Iterator[Row]:
    with live_server() as server:
        yield from job_overhead(server, "embedded")
        yield predict_rate(server)
    if not missing_programs():
        with live_stack(workers=0, quick_jobs=1) as stack:
            stack.add_worker("--queue", "quick").await_ready()
            yield from job_overhead(stack.server, "Postgres, Redis and Celery")
            yield second_worker(stack)
            for worker in stack.workers:
                worker.stop()
            yield long_polls(stack.server)


def timed(work: Callable[[], object]) -> float:
    return best_time(work, 1)[0]


def polymer(server: Server) -> dict[str, Any]:
    return POLYMER | {"dataset": server.upload(example_table())}


def job_overhead(server: Server, mode: str) -> Iterator[Row]:
    kind, request = load_kind("optimize"), polymer(server)
    inputs = Inputs(to_table(read_table(example_table(), ReadOptions(), TableLimits()).frame))

    def directly() -> None:
        kind.run(inputs, kind.request.model_validate(POLYMER), silent)

    pairs = [(timed(lambda: server.analyse("optimize", request)), timed(directly)) for _ in range(21)]
    served, direct = map(median, zip(*pairs[1:], strict=True))
    note = f"the service adds {duration(served - direct)}; medians of 20"
    yield Row(f"Polymer optimisation over HTTP, {mode}", served, "The same call, in process", direct, note)
    yield Row(f"First job after start, {mode}", pairs[0][0], "The second job", pairs[1][0])


def predict_rate(server: Server) -> Row:
    model = server.analyse("fit", polymer(server))["result"]["model_id"]
    key = {"Authorization": f"Bearer {server.create_key('benchmark', '--read-only')}"}
    predict = httpx.Request(
        "POST", f"{server.url}/v1/models/{model}/predict", json={"points": [POINT]}, headers=key
    )
    command = [sys.executable, "-m", "uvicorn", "--app-dir", str(ROOT), "--port", "0", "--no-access-log"]
    peer = Program([*command, "benchmarks.load:empty_app"], server.log.with_name("empty.log"), os.environ)
    try:
        empty = httpx.Request("GET", peer.await_output(r"running on (\S+) ")[1])
        rounds = [(seconds_per_request(predict), seconds_per_request(empty)) for _ in range(3)]
    finally:
        peer.stop()
    ours, theirs = map(min, zip(*rounds, strict=True))
    note = f"{1 / ours:,.0f} against {1 / theirs:,.0f} requests a second, on 16 connections"
    return Row(
        "Predict one point, with probability, key check and log", ours, "An empty FastAPI route", theirs, note
    )


def long_polls(server: Server) -> Row:
    """With no worker, the jobs wait."""
    request = polymer(server)
    addresses = [f"{server.url}/v1/analyses/fit/{server.submit('fit', request)['id']}" for _ in range(200)]
    read = httpx.Request("GET", f"{server.url}/v1/datasets/{request['dataset']}")
    alone = seconds_per_request(read, connections=1)
    with pending([httpx.Request("GET", f"{address}?wait=60") for address in addresses]):
        time.sleep(2)
        crowded = seconds_per_request(read, connections=1)
        for address in addresses:
            server.client.post(f"{address}/cancel").raise_for_status()
    return Row("Read a dataset while 200 long polls wait", crowded, "With none waiting", alone)


def second_worker(stack: Stack) -> Row:
    server = stack.server
    wandering = [factor | {"sd": 0.2} for factor in POLYMER["factors"]]
    # Long enough that the API and Postgres, which share these cores, take little of them.
    request = polymer(server) | {"factors": wandering, "model": {"method": "mrr2"}}
    server.analyse("optimize", request)
    count = 2 * max(4, round(4 / timed(lambda: server.analyse("optimize", request))))

    def batch() -> None:
        for job in [server.submit("optimize", request) for _ in range(count)]:
            assert server.poll(job, wait=60)["status"] == "succeeded"

    one = timed(batch)
    stack.add_worker("--queue", "quick").await_ready()
    return Row(f"{count} optimisations with wander, on two workers", timed(batch), "On one worker", one)
