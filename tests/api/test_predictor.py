import asyncio
import json
from pkgutil import resolve_name

from setpoint.api import predictor
from setpoint.models_core.domain.progress import silent
from setpoint.services.settings import Settings
from setpoint.services.store import models
from setpoint.services.store.upgrade import open_database
from tests.e2e.fixtures import POINT, POLYMER
from tests.support import EXAMPLES, analyse, clean_table


class CountingHelpers:
    calls = 0

    async def call(self, function, *arguments):
        self.calls += 1
        return resolve_name(function)(silent, *arguments)


def test_a_batch_that_is_small_to_send_but_slow_to_compute_goes_to_a_child(tmp_path, monkeypatch):
    database = open_database(Settings(data_dir=tmp_path, database_url=None, broker_url=None))
    [(id, model)] = analyse("fit", clean_table(EXAMPLES / "polymer.csv"), **POLYMER).models.items()
    with database.writing() as connection:
        models.add(connection, id, {}, "analysis", model.type, model.model_dump_json())
    helpers, body = CountingHelpers(), json.dumps({"points": [POINT] * 50}).encode()

    def predict(allowed_seconds):
        monkeypatch.setattr(predictor, "_THREAD_SECONDS", allowed_seconds)
        return asyncio.run(predictor.Predictor(database, helpers).predict(id, body)), helpers.calls

    answer, calls = predict(allowed_seconds=1000)
    assert calls == 0 and predict(allowed_seconds=-1) == (answer, 1)
