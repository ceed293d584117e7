import json
from itertools import product

import numpy as np
import pytest
from pydantic import ValidationError

from benchmarks.processes import table_of
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.table import Table
from setpoint.models_core.optimize.front import FrontSearch
from setpoint.models_core.optimize.region import Region
from tests.support import EXAMPLES, analyse, clean_table, codes, named

POLYMER = clean_table(EXAMPLES / "polymer.csv")
REQUEST = json.loads((EXAMPLES / "polymer.json").read_text(encoding="utf-8"))
GRID = np.array(list(product(np.linspace(0, 1, 4), repeat=2)))


def front_of(*responses, **request):
    """Each response is a function of two factors, to be minimised."""
    table = table_of(GRID, **{f"y{index}": mean(*GRID.T) for index, mean in enumerate(responses)})
    goals = [{"name": name, "goal": "minimize"} for name in table.names[2:]]
    return analyse(
        "pareto", table, factors=named("x1", "x2"), responses=goals, region="box", **request
    ).result


def settings(result):
    return np.array([list(point.setting.values()) for point in result.points])


def values(result):
    return np.array([point.values for point in result.points])


def distance_from(x1, x2):
    return lambda a, b: (a - x1) ** 2 + (b - x2) ** 2


def test_the_front_between_two_bowls_is_the_line_between_them():
    result = front_of(distance_from(0.2, 0.2), distance_from(0.8, 0.8), count=21)
    x = settings(result)
    assert len(x) == 21
    assert x[:, 0] == pytest.approx(x[:, 1], abs=5e-3)
    assert x[[0, result.compromise, -1], 0] == pytest.approx([0.2, 0.5, 0.8], abs=0.02)


def test_a_concave_front_is_covered_evenly():
    found = values(front_of(lambda a, b: a + b, lambda a, b: 1 - a**2 + b, count=11))
    assert found[:, 1] == pytest.approx(1 - found[:, 0] ** 2, abs=1e-3)
    assert 0 < np.diff(found[:, 0]).min() <= np.diff(found[:, 0]).max() < 0.2


def test_three_goals_fill_the_triangle_between_their_optima():
    x = settings(
        front_of(distance_from(0.1, 0.1), distance_from(0.9, 0.1), distance_from(0.1, 0.9), count=21)
    )
    assert len(x) == 21
    assert x.min() > 0.09
    assert x.sum(axis=1).max() < 1.01


def test_goals_that_agree_give_one_point():
    result = front_of(lambda a, b: a + b, lambda a, b: a + 2 * b)
    assert settings(result) == pytest.approx(np.zeros((1, 2)), abs=1e-6)
    assert "nothing to trade" in result.summary


def test_no_sampled_setting_beats_a_point_of_the_polymer_front():
    outcome = analyse("pareto", POLYMER, **REQUEST)
    (model,) = outcome.models.values()
    region = Region(model.space, model.factors, shape="tested", tested=model.tested)
    conversion, activity = model.predictive.at(region.sample(100_000, np.random.default_rng(0))).mean
    for best, level in values(outcome.result):
        assert conversion[np.abs(activity - 57.5) <= abs(level - 57.5) + 0.01].max() < best + 0.03


@pytest.mark.parametrize("goal", [{"goal": "minimize"}, {"target": 0.3}])
def test_searching_in_step_finds_the_front_of_searching_one_by_one(goal, monkeypatch):
    rng = np.random.default_rng(4)
    u, machine = rng.random((50, 2)), np.arange(50) % 2
    first, second = np.sin(7 * u[:, 0]) + u[:, 1] + 0.3 * machine, np.cos(5 * u.sum(axis=1)) - 0.3 * machine
    table = Table.of({"x1": u[:, 0], "x2": u[:, 1], "m": ["AB"[i] for i in machine], "a": first, "b": second})
    responses = [{"name": "a", "goal": "minimize"}, {"name": "b", **goal}]
    fit = analyse("fit", table, factors=["x1", "x2", "m"], responses=responses, model="kriging")
    (model,) = fit.models.values()
    together = values(analyse("pareto", stored=model, count=7).result)
    monkeypatch.setattr(FrontSearch, "_lockstep", None)
    assert together == pytest.approx(values(analyse("pareto", stored=model, count=7).result), abs=0.01)


def test_the_compromise_keeps_its_means_within_the_limits_and_gives_its_chance():
    result = analyse("pareto", POLYMER, **REQUEST).result
    chosen = result.points[result.compromise]
    assert values(result)[:, 1].max() > 60 >= chosen.values[1]
    assert f"{chosen.probability:.1%}" in result.summary


def test_the_summary_has_the_digits_for_a_tight_tolerance():
    result = front_of(lambda a, b: 25.4 + 0.0003 * (a + b), lambda a, b: 1 - a + b, count=3)
    assert "y0 from 25.4 to 25.4003" in result.summary


def test_loss_against_conformance_runs_between_the_reference_optima():
    options = {"cost": [[0.1, 0.025], [0.025, 0.5]], "region": "box", "model": {"method": "polynomial"}}
    outcome = analyse("pareto", POLYMER, **REQUEST, **options)
    found = values(outcome.result)
    assert (found[0, 0], found[-1, 1]) == pytest.approx((10.441, 0.6815), rel=1e-3)
    assert (np.diff(found, axis=0) > 0).all()
    assert "extrapolated" in codes(outcome)


def test_min_probability_bounds_every_point_or_is_said_to_be_out_of_reach():
    points = analyse("pareto", POLYMER, **REQUEST, min_probability=0.6, count=5).result.points
    assert len(points) > 2
    assert min(point.probability for point in points) >= 0.6
    outcome = analyse("pareto", POLYMER, **REQUEST, min_probability=0.99)
    assert "min_probability_not_met" in codes(outcome)
    assert "No setting reaches" in outcome.result.summary


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"between": ["conversion", "activty"]}, "unknown_response"),
        ({"between": ["conversion", "Conversion"]}, "bad_option"),
        ({"responses": [{"name": "conversion", "goal": "maximize"}]}, "missing_limits"),
        ({"cost": [[1.0]]}, "bad_option"),
    ],
)
def test_bad_input_is_named(change, code):
    with pytest.raises(InputError) as refusal:
        analyse("pareto", POLYMER, **REQUEST | change)
    assert refusal.value.code == code


def test_a_cost_that_earns_money_is_refused():
    with pytest.raises(ValidationError, match="semi-definite"):
        analyse("pareto", POLYMER, **REQUEST, cost=[[1.0, 2.0], [2.0, 1.0]])
