"""How the API bears costly requests that are within its limits, and how fairly it shares the queue."""

import json
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from statistics import median
from typing import Any

import httpx
import numpy as np
import polars as pl
import psutil

from benchmarks.harness import Row, duration
from benchmarks.live import Server, live_server
from benchmarks.speed.service import POINT, polymer, timed
from benchmarks.stack import live_stack, missing_programs

SECONDS = 60
FACTORS = [f"x{number}" for number in range(8)]
KRIGING = {"responses": [{"name": "y", "lower": 0}], "model": {"method": "kriging"}}


def run() -> Iterator[Row]:
    yield from embedded()
    if not missing_programs():
        yield from distributed()


def embedded() -> Iterator[Row]:
    with live_server() as server:
        yield from measured(server, "embedded")


def distributed() -> Iterator[Row]:
    with live_stack() as stack:
        yield from measured(stack.server, "Postgres")


def measured(server: Server, mode: str) -> Iterator[Row]:
    server.client.headers["Authorization"] = f"Bearer {server.create_key('plant')}"
    tables = {rows: server.upload(as_csv(readings(rows, 20))) for rows in (5000, 500_000)}
    yield page_cost(server, tables, mode)
    yield fair_share(server, mode)
    yield from overload(server, tables[500_000], mode)


def readings(rows: int, columns: int) -> pl.DataFrame:
    """Columns x0, x1, ... and last `y`, a smooth function of them with noise."""
    random = np.random.default_rng(0)
    x = random.random((rows, columns - 1))
    y = np.sin(3 * x).sum(axis=1) + x[:, 0] * x[:, 1] + random.normal(0, 0.1, rows)
    return pl.DataFrame({f"x{number}": column for number, column in enumerate(x.T)} | {"y": y})


def as_csv(frame: pl.DataFrame) -> bytes:
    frame.write_csv(file := BytesIO())
    return file.getvalue()


def page_cost(server: Server, tables: dict[int, str], mode: str) -> Row:
    def page(rows: int) -> float:
        address = f"/v1/datasets/{tables[rows]}/rows?cursor={rows - 2000}"
        return timed(lambda: server.client.get(address).raise_for_status())

    large, small = map(median, zip(*[(page(500_000), page(5000)) for _ in range(21)], strict=True))
    return Row(
        f"A page of 1,000 rows out of 500,000 × 20, {mode}",
        large,
        "Out of 5,000 × 20",
        small,
        "medians of 21",
    )


def fair_share(server: Server, mode: str) -> Row:
    other, small = {"Authorization": f"Bearer {server.create_key('lab')}"}, polymer(server)
    heavy = KRIGING | {"dataset": server.upload(as_csv(readings(1500, 9))), "factors": FACTORS}

    def small_job() -> None:
        answer = server.client.post("/v1/analyses/optimize?wait=60", json=small, headers=other)
        assert answer.json()["status"] == "succeeded"

    alone, jobs = timed(small_job), [server.submit("fit", heavy) for _ in range(10)]
    waits = []
    for _ in range(3):
        waits.append(timed(small_job))
        time.sleep(2)
    unfinished = sum(server.poll(job)["status"] in ("queued", "running") for job in jobs)
    for job in jobs:
        server.client.post(f"/v1/analyses/fit/{job['id']}/cancel").raise_for_status()
    note = f"the slowest of {', '.join(map(duration, waits))}; {unfinished} fits had not ended"
    return Row(f"A small job behind another key's ten heavy fits, {mode}", max(waits), "Alone", alone, note)


def costly_requests(server: Server, table: str) -> list[Callable[[httpx.Client], httpx.Response]]:
    """One for each caller."""
    fit = KRIGING | {"dataset": server.upload(as_csv(readings(400, 9))), "factors": FACTORS}
    model = server.analyse("fit", fit)["result"]["model_id"]
    viewer = {"Authorization": f"Bearer {server.create_key('viewer', '--read-only')}"}
    noisy = {
        "points": readings(20, 9).drop("y").to_dicts(),
        "factors": [{"name": name, "sd": 0.05} for name in FACTORS],
    }
    observation = {f"r{number}": "1.5" for number in range(330)}
    as_text = json.dumps({"model_id": model, "observations": [observation] * 10_000}).encode()
    upload = as_csv(readings(506_000, 20))
    levels = np.random.default_rng(0).integers(100, size=(100, 1000))
    categories = pl.DataFrame(
        {f"c{number}": [f"L{level}" for level in column] for number, column in enumerate(levels)}
    )
    wide: dict[str, Any] = {
        "dataset": server.upload(as_csv(categories.with_columns(readings(1000, 3)["y"]))),
        "factors": categories.columns,
        "responses": ["y"],
    }

    def check(api: httpx.Client) -> httpx.Response:
        answer = api.post("/v1/analyses/fit", json=wide)
        if answer.is_success:
            api.post(f"{answer.headers['location']}/cancel")
        return answer

    return [
        *[lambda api: api.post(f"/v1/models/{model}/predict", json=noisy, headers=viewer)] * 45,
        *[lambda api: api.get(f"/v1/datasets/{table}/rows?cursor=250000")] * 8,
        *[lambda api: api.post("/v1/datasets", content=_in_chunks(upload))] * 8,
        lambda api: api.post("/v1/analyses/confirm", content=_in_chunks(as_text)),
        check,
    ]


def _in_chunks(body: bytes) -> Iterator[bytes]:
    """HTTPX would copy the rest of a whole body after each send."""
    return (body[start : start + 2**20] for start in range(0, len(body), 2**20))


def overload(server: Server, table: str, mode: str) -> Iterator[Row]:
    model = server.analyse("fit", polymer(server))["result"]["model_id"]
    probes = {
        "`/readyz`": lambda: server.client.get("/readyz").raise_for_status(),
        "Predict one point": lambda: server.client.post(
            f"/v1/models/{model}/predict", json={"points": [POINT]}
        ).raise_for_status(),
    }
    requests, process = costly_requests(server, table), psutil.Process(server.process.pid)
    idle = {name: median(timed(probe) for _ in range(21)) for name, probe in probes.items()}
    deadline = time.monotonic() + SECONDS

    def keep_calling(request: Callable[[httpx.Client], httpx.Response]) -> list[object]:
        outcomes: list[object] = []
        while (left := deadline - time.monotonic()) > 0:
            api.timeout = httpx.Timeout(left + 1)
            try:
                outcomes.append(request(api).status_code)
            except httpx.TimeoutException:
                outcomes.append("left waiting")
        return outcomes

    times: dict[str, list[float]] = {name: [] for name in probes}
    megabytes = 0.0
    with (
        httpx.Client(base_url=server.url, headers=server.client.headers, trust_env=False) as api,
        ThreadPoolExecutor(len(requests)) as callers,
    ):
        outcomes = callers.map(keep_calling, requests)
        while time.monotonic() < deadline:
            for name, probe in probes.items():
                times[name].append(timed(probe))
            megabytes = max(megabytes, process.memory_info().rss / 2**20)
            time.sleep(0.1)
        answers = dict(Counter(outcome for each in outcomes for outcome in each))
    for name, seconds in times.items():
        note = f"the slowest of {len(seconds)}, median {duration(median(seconds))}; API at most {megabytes:.0f} MB"
        yield Row(
            f"{name} under a minute of overload, {mode}",
            max(seconds),
            "Idle",
            idle[name],
            f"{note}; {answers}",
        )
