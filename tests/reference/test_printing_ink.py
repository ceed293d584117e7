"""Box and Draper's printing-ink experiment."""

import json

import numpy as np
import pytest

from setpoint.models_core.domain.table import Table
from tests.support import EXAMPLES, analyse, clean_table, codes

WIDE = clean_table(EXAMPLES / "printing_ink.csv")
REQUEST = json.loads((EXAMPLES / "printing_ink.json").read_text())
LONG = Table.of(
    {name: np.tile(WIDE.numbers(name), 3) for name in ("speed", "pressure", "distance")}
    | {"ink": np.concatenate([WIDE.numbers(name) for name in ("y1", "y2", "y3")])}
)


@pytest.fixture(params=["columns", "rows"])
def ink(request):
    response = REQUEST["responses"][0] | ({"columns": None} if request.param == "rows" else {})
    return WIDE if request.param == "columns" else LONG, {
        "factors": REQUEST["factors"],
        "responses": [response],
    }


def test_mean_and_sd_surfaces(ink):
    table, request = ink
    [fit] = analyse("fit", table, **request, model=REQUEST["model"]).result.responses
    assert [term.coefficient for term in fit.terms] == pytest.approx(
        [327.63, 177.0, 109.43, 131.46, 66.03, 75.47, 43.58, 32.0, -22.39, -29.06], abs=0.005
    )
    assert [term.coefficient for term in fit.spread.terms] == pytest.approx(
        [34.88, 11.53, 15.32, 29.19, 7.72, 5.11, 14.08, 4.20, -1.32, 16.78], abs=0.005
    )


def test_least_squared_error(ink):
    table, request = ink
    best = analyse("optimize", table, **REQUEST | request).result
    assert best.squared_error == pytest.approx(2005.92, abs=0.02)
    assert list(best.setting.values()) == pytest.approx([1, 0.072, -0.250], abs=0.005)


def test_least_sd_on_target(ink):
    table, request = ink
    objective = {"type": "dual_response", "criterion": "on_target"}
    best = analyse("optimize", table, **REQUEST | request | {"objective": objective}).result
    assert best.responses[0].mean == pytest.approx(500, abs=0.01)
    assert best.responses[0].sd == pytest.approx(45.109, abs=0.001)
    assert list(best.setting.values()) == pytest.approx([1, 0.116, -0.258], abs=0.005)


def test_auto_finds_the_uneven_spread_despite_runs_without_any():
    response = {"name": "ink", "columns": ["y1", "y2", "y3"], "lower": 400, "upper": 600}
    outcome = analyse("optimize", WIDE, factors=REQUEST["factors"], responses=[response])
    model = outcome.models[outcome.result.model_id]
    quiet, noisy = model.predictive.at(np.array([[-1.0, -1, -1], [1, 1, 1]])).sd[0]
    assert "spread_modelled" in codes(outcome)
    assert 0 < 2 * quiet < noisy


def test_errors_on_the_last_seven_runs():
    request = json.loads((EXAMPLES / "printing_ink_compare.json").read_text())
    methods = ["linear", "quadratic", "local_linear", "mrr2"]
    mean, sd = analyse("compare", WIDE, **request, methods=methods).result.responses
    assert (mean.quantity, sd.quantity, mean.best) == ("mean", "sd", "local_linear")
    assert [score.test.rmse for score in mean.methods] == pytest.approx(
        [162.9, 222.5, 109.1, 207.2], abs=0.05
    )


def test_ensembles_on_the_first_twenty_runs():
    means = np.mean([WIDE.numbers(name) for name in ("y1", "y2", "y3")], axis=0)
    x = np.column_stack([WIDE.numbers(each["name"]) for each in REQUEST["factors"]])
    table = Table.of(
        {each["name"]: x[:20, i] for i, each in enumerate(REQUEST["factors"])} | {"ink": means[:20]}
    )
    errors = {}
    for rule in ("encompassing", "equal"):
        response = {"name": "ink", "target": 500, "model": {"method": "ensemble", "rule": rule}}
        [model] = analyse("optimize", table, factors=REQUEST["factors"], responses=[response]).models.values()
        errors[rule] = np.sqrt(np.mean((model.predictive.at(x[20:]).mean[0] - means[20:]) ** 2))
    # These depend on how RBF and Kriging are tuned, so they are held loosely.
    assert errors == pytest.approx({"encompassing": 109.1, "equal": 141}, rel=0.05)
    assert model.responses[0].surface.members[0].encompassing_p_value == pytest.approx(0.096, abs=0.03)
