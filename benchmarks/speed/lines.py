"""A line of 5 factors and 3 responses: its recipe beside a prediction, and its intake, as its parts pile up."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from statistics import median
from typing import Any

import numpy as np
import psutil
from pydantic_core import to_json
from sqlalchemy import text

from benchmarks.harness import Row, duration
from benchmarks.live import Server, live_server
from benchmarks.stack import live_stack, missing_programs
from setpoint.services.settings import Settings
from setpoint.services.store.database import Database

FACTORS, RESPONSES = list("abcde"), ["y1", "y2", "y3"]
SLOPES = np.random.default_rng(0).normal(0, 4, (5, 3))
BATCH, MILLION = 1000, 1_000_000
# Copies of the line's first part, placed before it, stand for a long past. The state's size does not depend on it.
_OLD_PARTS = """
INSERT INTO line_parts (line, id, time, arrival, created_at, content, reading)
WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < :count)
SELECT line, 'part-' || n || '-old', time, -n, created_at, content, reading
FROM numbers, line_parts WHERE id = 'part-0' AND line = (SELECT seq FROM lines WHERE name = :name)
"""


def run() -> Iterator[Row]:
    with live_server() as server:
        yield from measure(server, "embedded", [server.process.pid])
    if not missing_programs():
        with live_stack() as stack:
            yield from measure(
                stack.server, "Postgres", [stack.server.process.pid, stack.postgres.process.pid]
            )


def measured(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return x @ SLOPES + 2 * x[:, :3] ** 2 + rng.normal(size=(len(x), 3))


def fitted_model(server: Server) -> str:
    rng = np.random.default_rng(1)
    x = rng.choice([-1.0, 0.0, 1.0], (50, 5))
    rows = [dict(zip(FACTORS + RESPONSES, row, strict=True)) for row in np.c_[x, measured(x, rng)].tolist()]
    responses = [{"name": name, "lower": -4, "upper": 4} for name in RESPONSES]
    request = {"dataset": server.upload(to_json({"rows": rows})), "factors": FACTORS, "responses": responses}
    return server.analyse("fit", request)["result"]["model_id"]


class Feed:
    """Each part has a setting of its own. `offset` sigmas off centre, a recipe must search, and so must the alarms."""

    def __init__(self, server: Server, name: str, model: str, offset: float = 2) -> None:
        self._client, self._path = server.client, f"/v1/lines/{name}"
        self._offset = offset
        self._numbers, self._rng = count(), np.random.default_rng(2)
        self._client.put(self._path, json={"model_id": model}).raise_for_status()
        self.posting(BATCH)()

    def posting(self, size: int) -> Callable[[], Any]:
        x = self._rng.normal(0, 0.05, (size, 5)).round(3)
        y = (measured(x, self._rng) + self._offset).round(3)
        parts = [
            {
                "id": f"part-{number}",
                "lot": f"lot-{number // 50}",
                "setting": dict(zip(FACTORS, setting, strict=True)),
                "measured": dict(zip(RESPONSES, values, strict=True)),
            }
            for setting, values, number in zip(x.tolist(), y.tolist(), self._numbers, strict=False)
        ]
        body = to_json({"parts": parts})
        return lambda: self._client.post(f"{self._path}/parts", content=body).raise_for_status()

    def recipe(self) -> None:
        assert self._client.post(f"{self._path}/recipe", json={}).json()["changed"]


def add_old_parts(server: Server, name: str, more: int) -> None:
    folder, url = (server.environment.get(f"SETPOINT_{each}") for each in ("DATA_DIR", "DATABASE_URL"))
    database = Database(Settings(data_dir=folder, database_url=url, broker_url=None))
    with database.writing() as connection:
        for statement in (_OLD_PARTS, "UPDATE lines SET part_count = part_count + :count WHERE name = :name"):
            connection.execute(text(statement), {"count": more, "name": name})
    database.engine.dispose()


def measure(server: Server, mode: str, roots: list[int]) -> Iterator[Row]:
    """The short and the long line take turns. Times are medians; CPU time counts the service and its database."""
    model = fitted_model(server)
    short, long = Feed(server, "short", model), Feed(server, "long", model)
    add_old_parts(server, "long", MILLION - BATCH)
    point = {"points": [dict.fromkeys(FACTORS, 0.1)]}

    def predict() -> None:
        server.client.post(f"/v1/models/{model}/predict", json=point).raise_for_status()

    def cpu_seconds() -> float:
        processes = [each for root in map(psutil.Process, roots) for each in (root, *root.children(True))]
        return sum(sum(process.cpu_times()[:4]) for process in processes)

    def costs(
        *kinds: Callable[[], Callable[[], Any]], rounds: int, calls: int = 1
    ) -> list[tuple[float, float]]:
        """The wall and CPU seconds of one call of each kind."""
        walls, cpus = [[] for _ in kinds], [[] for _ in kinds]
        for _ in range(rounds):
            for kind, wall, cpu in zip(kinds, walls, cpus, strict=True):
                work, before = [kind() for _ in range(calls)], cpu_seconds()
                for call in work:
                    started = time.perf_counter()
                    call()
                    wall.append(time.perf_counter() - started)
                cpu.append((cpu_seconds() - before) / calls)
        return [(median(wall), median(cpu)) for wall, cpu in zip(walls, cpus, strict=True)]

    few, many, one_point = costs(
        lambda: short.recipe, lambda: long.recipe, lambda: predict, rounds=5, calls=50
    )
    note = f"{few[0] / one_point[0]:.1f} predictions; {few[1] / one_point[1]:.1f} in CPU time"
    yield Row(f"A line's recipe over HTTP, {mode}", few[0], "Predict one point", one_point[0], note)
    yield _pair(f"The recipe after a million parts, {mode}", few, many)
    few, many = costs(lambda: short.posting(1), lambda: long.posting(1), rounds=5, calls=20)
    yield _pair(f"Post one part after a million, {mode}", few, many)
    feeds = short, long, Feed(server, "centred", model, offset=0)
    few, many, centred = costs(*(partial(feed.posting, BATCH) for feed in feeds), rounds=5)
    rates = f"{BATCH / many[0]:,.0f} and {BATCH / few[0]:,.0f} parts a second; "
    yield _pair(f"Post {BATCH:,} parts after a million, {mode}", few, many, rates)
    note = f"{BATCH / centred[0]:,.0f} parts a second; CPU time {duration(centred[1])}"
    yield Row(f"Post {BATCH:,} parts that are on target, {mode}", centred[0], "Off target", few[0], note)


def _pair(job: str, few: tuple[float, float], many: tuple[float, float], note: str = "") -> Row:
    note += f"CPU time {duration(many[1])} and {duration(few[1])}"
    return Row(job, many[0], "After 1,000", few[0], note)
