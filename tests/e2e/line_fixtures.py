"""A line on the polymer model, parts for it, and a plant system that posts them through faults."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import cache
from threading import Event

import httpx
import numpy as np
from sqlalchemy import select

from benchmarks.live import eventually
from setpoint.models_core.lines.line import Line
from setpoint.models_core.lines.specs import LineSettings, Part
from setpoint.models_core.stored import load_model
from setpoint.services.settings import Settings
from setpoint.services.store import schema
from setpoint.services.store.database import Database
from tests.e2e.fixtures import POINT, polymer_request

DAWN = datetime(2026, 3, 2, 6, tzinfo=UTC)


@cache
def polymer_model(server):
    return server.analyse("fit", polymer_request(server))["result"]["model_id"]


def accepted(response):
    assert response.is_success, response.text
    return response.json()


def new_line(server, name, webhook=None, model_id=None, **settings):
    """Its address."""
    body, query = (
        {"model_id": model_id or polymer_model(server)} | settings,
        {"webhook": webhook} if webhook else {},
    )
    accepted(server.client.put(f"/v1/lines/{name}", json=body, params=query))
    return f"/v1/lines/{name}"


def polymer_parts(count, shift_from=None):
    """A minute apart, in lots of 25. From part `shift_from` on, activity is far higher."""
    noise = np.random.default_rng(count).normal(size=(count, 2))
    return [
        {
            "id": f"p{at}",
            "setting": POINT,
            "measured": {
                "conversion": round(82 + 3 * first, 2),
                "activity": round(60 + 1.5 * second + 12 * (shift_from is not None and at >= shift_from), 2),
            },
            "lot": f"{at // 25:03}",
            "time": (DAWN + timedelta(minutes=at)).isoformat(),
        }
        for at, (first, second) in enumerate(noise.tolist())
    ]


def post_parts(server, line, parts, **options):
    return accepted(server.client.post(f"{line}/parts", json={"parts": parts, **options}))


def stored_parts(server, line):
    """In the line's order."""
    parts, query = [], {"limit": 170}
    while True:
        page = accepted(server.client.get(f"{line}/parts", params=query))
        parts += page["items"]
        if not page["next"]:
            return parts[::-1]
        query["cursor"] = page["next"]


def assert_equals_a_replay(server, line, parts):
    """The stored state, readings and alarms are those of one pass through `parts`, outside the service."""
    details = accepted(server.client.get(line))
    model = load_model(server.client.get(f"/v1/models/{details['model_id']}/file").content)
    alone = Line(model, LineSettings(**details["settings"]))
    state, alarms, readings = alone.advance(alone.start(), [Part(**part) for part in parts])
    folder, url = (server.environment.get(f"SETPOINT_{name}") for name in ("DATA_DIR", "DATABASE_URL"))
    database = Database(Settings(data_dir=folder, database_url=url, broker_url=None))
    with database.reading() as connection:
        stored = connection.scalar(select(schema.lines.c.state).filter_by(name=details["name"]))
    database.engine.dispose()
    assert stored.decode() == state.model_dump_json()
    assert details["alarms"] == [alarm.model_dump() for alarm in alarms]
    assert [(part["id"], part["readings"]) for part in stored_parts(server, line) if part["counted"]] == [
        (reading.part, reading.model_dump()["responses"]) for reading in readings
    ]


class PlantSystem:
    """Four senders post every batch twice, a little out of order, each time to any server, until it is answered."""

    def __init__(self, servers, line, parts):
        self._servers, self._line, self._parts = servers, line, parts
        self.receipts = []
        self._chance, self._going_on = random.Random(0), Event()

    @contextmanager
    def posting(self):
        """The last third waits for `go_on`, so that new parts are under way when a fault strikes."""
        starts = [*range(0, len(self._parts), 12)] * 2
        starts.sort(key=lambda start: start + self._chance.uniform(0, 100))
        with httpx.Client(timeout=120, trust_env=False) as self._client, ThreadPoolExecutor(4) as senders:
            sent = senders.map(self._send, starts)
            try:
                yield
            finally:
                self.go_on()
                list(sent)

    def await_receipts(self, count):
        eventually(lambda: len(self.receipts) >= count)

    def go_on(self):
        self._going_on.set()

    def _send(self, start):
        if start > 2 * len(self._parts) / 3:
            self._going_on.wait()
        # Batches overlap, as those of a system that resends its last few parts do.
        body = {"parts": self._parts[start : start + 15]}

        def answered():
            try:
                response = self._client.post(
                    f"{self._chance.choice(self._servers).url}{self._line}/parts", json=body
                )
            except httpx.TransportError:
                time.sleep(0.2)
                return None
            return response.status_code != 503 and accepted(response)

        self.receipts.append(eventually(answered))

    def assert_each_counted_once(self, server):
        assert sum(receipt["accepted"] for receipt in self.receipts) <= len(self._parts)
        assert not [receipt for receipt in self.receipts if receipt["conflicts"] or receipt["late"]]
        assert accepted(server.client.get(self._line))["part_count"] == len(self._parts)
        assert_equals_a_replay(server, self._line, self._parts)
