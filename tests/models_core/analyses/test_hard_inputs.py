"""Inputs that break other tools, for `fit`, `optimize`, `simulate` and predict."""

import json

import numpy as np
import pytest
from pydantic import ValidationError

from setpoint.models_core.domain.model import PredictRequest
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.table import Table
from tests.support import EXAMPLES, analyse, clean_table, codes, message, named

POLYMER = clean_table(EXAMPLES / "polymer.csv")
REQUEST = json.loads((EXAMPLES / "polymer.json").read_text(encoding="utf-8"))
CONVERSION, ACTIVITY = REQUEST["responses"]
SQUARE = {"a": [-1, 1, -1, 1, 0, 0, 0], "b": [-1, -1, 1, 1, 0, 0, 0], "y": [10, 14, 11, 16, 18.1, 17.8, 18.3]}


def polymer(kind="optimize", columns=None, **changes):
    return analyse(kind, Table.of(dict(POLYMER.values) | (columns or {})), **REQUEST | changes)


def small(columns, kind="fit", response=None, **request):
    factors = named(*(name for name in columns if name != "y"))
    return analyse(
        kind, Table.of(columns), factors=factors, responses=[{"name": "y", **(response or {})}], **request
    )


@pytest.mark.parametrize("method", ["auto", "polynomial", "mrr1", "mrr2"])
@pytest.mark.parametrize("scale", [1, 1e-5, 1e3])
def test_a_parabola_on_a_large_offset(method, scale):
    columns = {"pressure": scale * (101_325 + np.array([-10, -5, 0, 5, 10])), "y": [4, 1, 0, 1, 4]}
    [fit] = small(columns, model=method).result.responses
    assert [term.coded_coefficient for term in fit.terms] == pytest.approx([0, 0, 4], abs=1e-9)
    assert fit.stationary_point.setting["pressure"] == pytest.approx(101_325 * scale, rel=1e-12)
    best = small(columns, "optimize", {"goal": "minimize", "upper": 1}, model=method).result
    assert best.setting["pressure"] / scale == pytest.approx(101_325, abs=0.05)


def test_a_factorial_with_centre_points_cannot_carry_squares():
    with pytest.raises(InputError, match=r"a² and b².*axial runs"):
        small(SQUARE, model="polynomial")
    outcome = small(SQUARE)
    [fit] = outcome.result.responses
    assert [term.term for term in fit.least_squares.terms] == [[], ["a"], ["b"], ["a", "b"]]
    assert "a² and b²" in message(outcome, "terms_not_estimable")
    assert fit.least_squares.curvature.offset == pytest.approx(np.mean([18.1, 17.8, 18.3]) - 12.75)
    assert "axial" in message(outcome, "curvature")


def test_too_few_runs_for_the_terms():
    with pytest.raises(InputError, match=r"10 terms but only 8 runs\. It needs at least 10"):
        analyse(
            "fit",
            Table.of({name: values[:8] for name, values in POLYMER.values.items()}),
            **REQUEST,
            model="quadratic",
        )


def test_as_many_terms_as_runs():
    columns = {"x": [0, 1, 2], "y": [1, 4, 2]}
    outcome = small(columns, model="polynomial")
    assert [term.coefficient for term in outcome.result.responses[0].terms] == pytest.approx([1, 5.5, -2.5])
    assert {(term.p_value, term.std_error) for term in outcome.result.responses[0].terms} == {(None, None)}
    assert "as many terms as runs" in message(outcome, "saturated")
    best = small(columns, "optimize", {"lower": 3}, model="polynomial")
    assert (best.result.probability, best.result.responses[0].prediction_lower) == (None, None)
    assert best.result.setting["x"] == pytest.approx(1.1, abs=0.01)
    assert "saturated" in codes(best)
    with pytest.raises(InputError, match="as many terms as runs"):
        small(columns, "simulate", {"lower": 3}, model="polynomial", setting={"x": 1})


@pytest.mark.parametrize("method", ["kriging", "rbf"])
def test_an_interpolator_keeps_the_noise(method):
    [model] = small({"x": [0, 0.5, 0.5, 1], "y": [0, 1, 3, 0]}, model=method).models.values()
    [at_middle] = model.predict(PredictRequest(points=[{"x": 0.5}])).predictions[0].responses
    assert at_middle.prediction_lower < 1 < 3 < at_middle.prediction_upper


def test_identical_replicates():
    outcome = small({"x": [0, 1, 2, 2, 2, 3, 4], "y": [0.3, 1.2, 2.1, 2.1, 2.1, 2.6, 4.4]})
    assert outcome.result.responses[0].lack_of_fit.f is None
    assert "zero pure error" in message(outcome, "zero_pure_error")


@pytest.mark.parametrize("column", ["time", "activity"])
def test_a_constant_column_is_named(column):
    with pytest.raises(InputError, match=f"'{column}' is .* in every row"):
        polymer(columns={column: np.full(20, 0.1 + 0.2)})


def test_copies_of_a_response_change_nothing():
    copy = {"name": "fraction", "lower": 0.8, "upper": 1}
    outcome = polymer(columns={"fraction": POLYMER.numbers("conversion") / 100}, responses=[CONVERSION, copy])
    assert outcome.result.probability == pytest.approx(
        polymer(responses=[CONVERSION]).result.probability, abs=0.002
    )
    assert "'conversion' and 'fraction'" in message(outcome, "copied_response")


def test_rows_missing_one_response_serve_the_other():
    activity = POLYMER.numbers("activity").copy()
    activity[[2, 16]] = np.nan
    outcome = polymer("fit", {"activity": activity})
    assert [fit.runs for fit in outcome.result.responses] == [20, 18]
    assert outcome.result.responses[0].r2 == pytest.approx(polymer("fit").result.responses[0].r2)
    assert "'activity' is missing in row 3 and 17" in message(outcome, "missing_response")


def test_a_mistyped_response_is_named_and_kept():
    conversion = np.where(POLYMER.numbers("conversion") == 55, 35, POLYMER.numbers("conversion"))
    assert "'conversion' in row 13 (35)" in message(
        polymer(columns={"conversion": conversion}), "influential_run"
    )


def test_a_mistyped_setting_does_not_stretch_the_region():
    time = POLYMER.numbers("time").copy()
    time[19] = 450
    outcome = polymer(columns={"time": time})
    assert "row 20" in message(outcome, "stray_setting")
    assert outcome.result.setting["time"] < 54


def test_lookalike_levels():
    outcome = small(
        {
            "tool": ["A", "A", "A.", "B", "B", "A", "B", "B"],
            "shift": list("DNDDNNDN"),
            "y": [1, 2, 1, 4, 5, 2.2, 4.1, 5.3],
        }
    )
    assert "'A' (3), 'A.' (1) and 'B' (4)" in message(outcome, "suspect_levels")
    assert "'A.' with 'N'" in message(outcome, "empty_cell")


def test_a_limit_that_nothing_reaches():
    outcome = polymer(responses=[{"name": "conversion", "goal": "maximize", "lower": 150}, ACTIVITY])
    assert (outcome.result.limiting_response, outcome.result.desirability) == ("conversion", 0)
    assert outcome.result.probability < 0.001
    assert "limit 150 on 'conversion'" in message(outcome, "unreachable_limit")


def test_constraints_that_exclude_everything():
    with pytest.raises(InputError, match=r"constraint 1 \(1 × time \+ 1 × temperature ≤ 10\)"):
        polymer(constraints=[{"coefficients": {"time": 1, "temperature": 1}, "upper": 10}])
    with pytest.raises(InputError, match="region: box"):
        polymer(constraints=[{"coefficients": {"time": 1, "temperature": 1}, "lower": 146}])


def test_natural_units_on_a_coded_model_are_extrapolated():
    [model] = small(SQUARE).models.values()
    result = model.predict(PredictRequest(points=[{"a": 0, "b": 1}, {"a": 45, "b": 0}]))
    assert [each.extrapolated for each in result.predictions] == [False, True]
    assert "Point 2" in message(result, "extrapolated")


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"responses": [{"name": "activity", "lower": 60, "upper": 55}]}, "'activity' has lower 60"),
        ({"objective": {"type": "loss", "cost": [[1, 2], [2, 1]]}}, "positive semi-definite"),
        ({"objective": {"type": "loss", "cost": [[1]]}}, "2 responses"),
        ({"factors": named("time", "temprature")}, "Did you mean 'temperature'"),
        ({"regoin": "box"}, "Did you mean 'region'"),
        ({"responses": named("activity")}, "'activity' needs a goal"),
        ({"responses": [{"name": "time", "lower": 1}]}, "'time' is named twice"),
        ({"factors": [{"name": "time", "low": 60}]}, "from 60 up to 53.41"),
        ({"factors": [{"name": "time", "step": 100}]}, "no multiple of 100"),
        ({"objective": {"type": "dual_response"}}, "needs replicates"),
        ({"model": {"method": "polynomial", "terms": [["tme"]]}}, "Did you mean 'time'"),
    ],
)
def test_bad_requests_name_the_cause(changes, words):
    with pytest.raises((InputError, ValidationError), match=words):
        polymer(**changes)
