import subprocess
import sys

import numpy as np
import pytest

from benchmarks.production import points, production
from setpoint.models_core.domain.model import PredictRequest
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.stored import load_model
from tests.support import ROOT, codes, message


def stored(outcome):
    return load_model(outcome.models[outcome.result.model_id].model_dump_json())


def risks(model, parts):
    return np.array([one.risk for one in model.predict(PredictRequest(points=parts)).predictions])


@pytest.mark.parametrize("classifier", ["blend", "extra_trees", "svm", "linear"])
def test_storing_changes_no_prediction(ctq, line, classifier):
    outcome = ctq(line, classifier=classifier)
    parts = [{"s0": value, "s1": 0.3} for value in (-2.0, 0.0, 2.0)]
    before = risks(outcome.models[outcome.result.model_id], parts)
    assert risks(stored(outcome), parts).tolist() == before.tolist()
    assert before[2] > 0.5 > before[1]


def test_risk_is_calibrated_on_new_parts(ctq):
    data = production(0, rows=4500, columns=60, causes=4, failure_rate=0.15)
    stated = risks(stored(ctq(data.table(slice(1500)), trees=150)), points(data.names, data.x[1500:]))
    for fifth in np.array_split(np.argsort(stated), 5):
        assert stated[fifth].mean() == pytest.approx(data.risk[1500:][fifth].mean(), abs=0.015, rel=0.2)


def test_missing_absent_and_extra_values(ctq, line):
    model = stored(ctq(line))
    parts = [{"s0": 1.5}, {"s0": 1.5, "s1": None, "serial": "A7"}, {" S0": 1.5}, {}, {"s0": 40}]
    answer = model.predict(PredictRequest(points=parts))
    found = [one.risk for one in answer.predictions]
    assert found[0] == found[1] == found[2]
    assert found[3] == pytest.approx(line["fail"].mean(), abs=0.03)
    assert [one.extrapolated for one in answer.predictions] == [False, False, False, True, True]
    assert "Point 4 " in message(answer, "mostly_missing")
    assert "Point 5 " in message(answer, "extrapolated")
    assert "missing_measurements" in codes(answer)


@pytest.mark.parametrize(
    ("asked", "code"),
    [
        ({"points": [{"s0": "high"}]}, "not_numeric"),
        ({"points": [{"s0": 1}], "responses": [{"name": "fail", "upper": 1}]}, "no_limits"),
        ({"points": [{"s0": 1}], "factors": [{"name": "s0", "sd": 1}]}, "no_wander"),
    ],
)
def test_refusals(ctq, line, asked, code):
    with pytest.raises(InputError) as refusal:
        stored(ctq(line)).predict(PredictRequest.model_validate(asked))
    assert refusal.value.code == code


def test_levels_of_a_text_column(ctq, line):
    model = stored(ctq(line | {"s0": np.array(["A", "B", "C"])[np.digitize(line["s0"], [0, 0.8])]}))
    good, bad, unseen = model.predict(PredictRequest(points=[{"s0": level} for level in "ACZ"])).predictions
    assert good.risk < 0.1 < 0.4 < bad.risk
    assert (bad.extrapolated, unseen.extrapolated) == (False, True)
    assert [factor.levels for factor in model.describe().factors if factor.name == "s0"] == [["A", "B", "C"]]


def test_a_measured_outcome_gets_honest_intervals_and_probabilities(ctq):
    random = np.random.default_rng(0)
    x, names = random.standard_normal((2600, 8)), [f"s{index}" for index in range(8)]
    y = 50 + 3 * x[:, 0] - x[:, 1] + random.exponential(size=2600)
    model = stored(ctq(dict(zip(names, x[:600].T, strict=True)) | {"fail": y[:600]}))

    def predicted(x):
        request = PredictRequest(
            points=points(names, x), responses=[{"name": "fail", "lower": 49, "upper": 54}]
        )
        answers = [one.responses[0] for one in model.predict(request).predictions]
        return np.array([[one.prediction_lower, one.prediction_upper, one.probability] for one in answers]).T

    new = y[600:]
    for parts in (x[600:], np.where(np.arange(8) == 0, np.nan, x[600:])):
        lower, upper, chances = predicted(parts)
        assert np.mean((lower < new) & (new < upper)) == pytest.approx(0.95, abs=0.04)
        assert chances.mean() == pytest.approx(np.mean((new > 49) & (new < 54)), abs=0.08)


def test_predicting_needs_neither_scikit_learn_nor_scipy(ctq, line):
    script = (
        "import sys; from setpoint.models_core.stored import load_model;"
        "from setpoint.models_core.domain.model import PredictRequest;"
        "load_model(sys.stdin.read()).predict(PredictRequest(points=[{'s0': 1}]));"
        "sys.exit(bool({'sklearn', 'scipy'} & set(sys.modules)))"
    )
    document = stored(ctq(line)).model_dump_json()
    assert subprocess.run([sys.executable, "-c", script], input=document, text=True, cwd=ROOT).returncode == 0
