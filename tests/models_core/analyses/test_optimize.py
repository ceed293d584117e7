import json

import numpy as np
import pytest

from benchmarks.processes import central_composite, dome, latin_hypercube, table_of
from benchmarks.studies.weak_effects import honesty
from setpoint.models_core.domain.model import PredictRequest
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.parallel import FEW_SETTINGS, using_cores
from tests.support import EXAMPLES, analyse, clean_table, codes, message, named

POLYMER = clean_table(EXAMPLES / "polymer.csv")
REQUEST = json.loads((EXAMPLES / "polymer.json").read_text(encoding="utf-8"))
LOSS = {"type": "loss", "cost": [[0.1, 0.025], [0.025, 0.5]]}


def polymer(kind="optimize", **changes):
    return analyse(kind, POLYMER, **REQUEST | changes)


def test_what_is_reported_holds_at_the_rounded_setting():
    factors = [
        {"name": "time", "type": "integer"},
        {"name": "temperature", "high": 90},
        {"name": "catalyst", "step": 0.05},
    ]
    outcome = polymer(factors=factors)
    setting = outcome.result.setting
    assert setting["time"] == round(setting["time"])
    assert setting["temperature"] == 90
    assert setting["catalyst"] in (2.25, 2.3, 2.35, 2.4)
    [predicted] = (
        outcome.models[outcome.result.model_id].predict(PredictRequest(points=[setting])).predictions
    )
    assert predicted.probability == pytest.approx(outcome.result.probability, abs=1e-9)
    assert "temperature" in message(outcome, "at_bound")


def test_min_probability_trades_loss_for_conformance():
    free, bound = (
        polymer(model="quadratic", objective=LOSS | extra).result for extra in ({}, {"min_probability": 0.65})
    )
    assert free.probability < 0.65 <= bound.probability < 0.652
    assert free.expected_loss < bound.expected_loss
    unmet = polymer(model="quadratic", objective=LOSS | {"min_probability": 0.9})
    assert unmet.result.probability == pytest.approx(0.6815, abs=1e-3)
    assert "min_probability_not_met" in codes(unmet)


def test_where_conformance_is_assured_the_goal_decides():
    rng = np.random.default_rng(0)
    u = latin_hypercube(40, 1, rng)
    table = table_of(u, y=10 * u[:, 0] + 0.1 * rng.standard_normal(40))

    def best(**goal):
        return analyse(
            "optimize", table, factors=named("x1"), responses=[{"name": "y", "lower": 2, "upper": 8, **goal}]
        ).result

    assert best().responses[0].mean == pytest.approx(5, abs=0.2)
    assert best(target=3).responses[0].mean == pytest.approx(3, abs=0.01)
    highest = best(goal="maximize")
    assert 7.5 < highest.responses[0].mean < 7.8
    assert 0.999 <= highest.probability < 0.9992


def test_the_tested_region_of_a_composite_design_is_its_ball():
    request = {"responses": [{"name": "conversion", "goal": "maximize"}], "model": "quadratic"}
    held, free = polymer(**request), polymer(**request, region="box")
    [model] = held.models.values()
    assert np.linalg.norm(model.space.encode([held.result.setting])) == pytest.approx(np.sqrt(3), abs=1e-4)
    assert (held.result.extrapolated, free.result.extrapolated) == (False, True)
    assert "held_by_region" in codes(held) - codes(free)


def test_two_equal_peaks_are_both_reported():
    u = np.repeat(np.linspace(0, 1, 5), 2)[:, None]
    table = table_of(u, y=40 * (u[:, 0] - 0.5) ** 2 + np.tile([0.3, -0.3], 5))
    result = analyse(
        "optimize", table, factors=named("x1"), responses=[{"name": "y", "lower": 4, "upper": 6}]
    ).result
    [other] = result.alternatives
    assert result.setting["x1"] + other.setting["x1"] == pytest.approx(1, abs=0.01)
    assert other.probability == pytest.approx(result.probability, abs=1e-3)


def test_other_objectives_and_models_share_the_yardsticks():
    result = polymer(
        model="quadratic", region="box", compare_objectives=[LOSS], compare_models=["mrr2"]
    ).result
    by_loss, by_mrr2 = result.alternatives
    assert (by_loss.source, by_loss.label, by_mrr2.source, by_mrr2.label) == (
        "objective",
        "loss",
        "model",
        "mrr2",
    )
    assert by_loss.expected_loss == pytest.approx(10.441, abs=1e-3)
    assert by_mrr2.probability < result.probability
    assert by_mrr2.own_probability == pytest.approx(polymer(model="mrr2", region="box").result.probability)


def test_a_stored_model_keeps_its_id_until_its_limits_change():
    first = polymer()
    stored = first.models[first.result.model_id]
    again = analyse(
        "optimize", stored=stored, factors=[{"name": "time", "low": 37}], responses=REQUEST["responses"]
    )
    assert (again.result.model_id, again.models) == ("stored", {})
    assert again.result.probability == pytest.approx(first.result.probability, abs=1e-4)
    assert "lack_of_fit" in codes(again)
    wider = analyse("optimize", stored=stored, responses=[{"name": "activity", "upper": 66}])
    assert [(spec.lower, spec.upper) for spec in wider.models[wider.result.model_id].specs] == [
        (80, 100),
        (55, 66),
    ]
    with pytest.raises(InputError, match="lower 70"):
        analyse("optimize", stored=stored, responses=[{"name": "activity", "lower": 70}])


def test_least_squares_is_told_when_it_chases_noise():
    u = central_composite()
    table = table_of(u, y=np.random.default_rng(0).standard_normal(20))
    request = {"factors": named("x1", "x2", "x3"), "responses": [{"name": "y", "lower": 0}]}
    assert {"optimistic_probability", "no_effect"} <= codes(
        analyse("optimize", table, **request, model="quadratic")
    )


@pytest.mark.parametrize(("slope", "least", "most"), [(None, -0.12, 0.03), (0, 0, 0.17), (1, -0.12, 0.05)])
def test_the_quoted_probability_is_honest(slope, least, most):
    # Few repeats, so the bounds are a little wider than those that the full study holds.
    found = honesty(slope, "auto", 60)
    assert least < found.quoted - found.true < most
    assert found.says_no_effect > 0.85 if slope == 0 else found.says_no_effect < 0.5


def test_conformance_follows_the_spread():
    rng = np.random.default_rng(0)
    u = np.repeat(latin_hypercube(30, 2, rng), 4, axis=0)
    table = table_of(u, y=10 * u[:, 1] + 0.2 * np.exp(2.5 * u[:, 0]) * rng.standard_normal(len(u)))
    for objective in ("conformance", "loss", "dual_response"):
        request = {"responses": [{"name": "y", "lower": 4.5, "upper": 5.5}], "objective": {"type": objective}}
        setting = analyse("optimize", table, factors=named("x1", "x2"), **request).result.setting
        assert setting == pytest.approx({"x1": 0.03, "x2": 0.5}, abs=0.07)


@pytest.mark.parametrize(
    ("kind", "extra"), [("optimize", {}), ("simulate", {"setting": {"x1": 0.5, "x2": 0.5}, "draws": 120_000})]
)
def test_more_cores_give_the_same_numbers(kind, extra):
    rng = np.random.default_rng(0)
    u = latin_hypercube(runs := FEW_SETTINGS + 20, 2, rng)
    table = table_of(
        u,
        a=dome(u) + 0.3 * rng.standard_normal(runs),
        b=np.sin(9 * u[:, 0]) + 0.1 * rng.standard_normal(runs),
    )
    request = {
        "factors": named("x1", "x2"),
        "responses": [{"name": "a", "lower": 10}, {"name": "b", "upper": -0.7}],
    }
    alone = analyse(kind, table, **request, **extra).result
    with using_cores(3):
        shared = analyse(kind, table, **request, **extra).result
    assert shared.replace(model_id="") == alone.replace(model_id="")


def test_a_stored_model_keeps_its_constraints_until_a_request_gives_others():
    first = polymer(model="quadratic", constraints=[{"coefficients": {"temperature": 1}, "upper": 86}])
    model = first.models[first.result.model_id]
    assert analyse("optimize", stored=model).result.setting["temperature"] <= 86 + 1e-6
    assert analyse("optimize", stored=model, constraints=[]).result.setting["temperature"] > 90
    eased = analyse("optimize", stored=model, responses=[{"name": "conversion", "lower": 70}])
    ranges = analyse("window", stored=eased.models[eased.result.model_id], min_probability=0.5).result.ranges
    assert ranges[1].high <= 86 + 1e-6
