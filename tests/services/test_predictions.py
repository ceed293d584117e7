import json
import time

from setpoint.models_core.domain.progress import silent
from setpoint.services import predictions
from tests.e2e.fixtures import POINT, POLYMER
from tests.support import EXAMPLES, analyse, clean_table


def test_a_coarse_cpu_clock_does_not_make_a_call_look_free(monkeypatch):
    [model] = analyse("fit", clean_table(EXAMPLES / "polymer.csv"), **POLYMER).models.values()
    call = b"id", model.model_dump_json().encode(), json.dumps({"points": [POINT]}).encode()
    monkeypatch.setattr(time, "process_time", lambda: 1.0)
    monkeypatch.setattr(predictions, "_CPU_TICK_SECONDS", 1 / 64)
    outcome, _, seconds = predictions.predict_each(silent, *call)
    assert outcome == b"answered" and 0 < float(seconds) <= 1 / 64
