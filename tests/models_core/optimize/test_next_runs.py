import json
from itertools import product

import numpy as np
import pytest

from benchmarks.processes import camel, latin_hypercube, table_of
from benchmarks.studies.next_runs import PLANTS
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.progress import silent
from setpoint.models_core.domain.table import Table
from setpoint.models_core.optimize.next_runs.contenders import Beliefs, conformance_utility
from setpoint.models_core.optimize.next_runs.knowledge_gradient import Learning
from tests.support import EXAMPLES, analyse, clean_table, codes, named

POLYMER = clean_table(EXAMPLES / "polymer.csv")
REQUEST = json.loads((EXAMPLES / "polymer.json").read_text(encoding="utf-8"))


def model_of(outcome):
    return next(iter(outcome.models.values()))


def after_replicates(mean, sd, wanted, replicates=20, levels=3, **request):
    u = np.repeat(list(product(np.linspace(0, 1, levels), repeat=2)), replicates, axis=0)
    y = mean(*u.T) + sd * np.random.default_rng(0).standard_normal(len(u))
    return analyse(
        "next-runs",
        table_of(u, y=y),
        factors=named("x1", "x2"),
        responses=[{"name": "y"} | wanted],
        **request,
    )


def test_chosen_runs_more_than_halve_the_shortfall_of_space_filling_ones():
    _, filling, _, chosen = np.mean([PLANTS[2].shortfalls(seed) for seed in range(4)], axis=0)
    assert chosen < filling / 2


def test_the_polymer_is_short_of_knowledge():
    few, many = (analyse("next-runs", POLYMER, **REQUEST, count=count).result for count in (2, 20))
    assert (few.more_runs_help, few.limited_by, len(few.runs), len(many.runs)) == (True, "knowledge", 2, 20)
    assert few.current < few.expected < many.expected < many.ceiling < 1
    assert few.current == pytest.approx(analyse("optimize", POLYMER, **REQUEST).result.probability, abs=1e-3)
    assert few.sheets()[0].columns == ["run", "time", "temperature", "catalyst", "conversion", "activity"]


@pytest.mark.parametrize(
    ("sd", "limits", "limit"),
    [
        (0.5, {"lower": 0.5, "upper": 1.5}, "noise"),
        (0.05, {"lower": 3}, "reach"),
        (0.01, {"lower": 1}, "nothing"),
    ],
)
def test_it_says_when_more_runs_cannot_help(sd, limits, limit):
    outcome = after_replicates(lambda a, b: a + b, sd, limits)
    assert (outcome.result.more_runs_help, outcome.result.limited_by) == (False, limit)
    assert "more_runs_will_not_help" in codes(outcome)


def test_a_surface_that_does_not_fit_is_not_blamed_on_noise():
    limits, plain = {"lower": 0.7, "upper": 1.3}, {"method": "polynomial"}
    outcome = after_replicates(lambda a, b: a + b + 0.4 * np.sin(14 * a), 0.05, limits, 8, 6, model=plain)
    assert (outcome.result.more_runs_help, outcome.result.limited_by) == (True, "model")


def test_runs_keep_to_steps_constraints_and_fixed_factors_with_wander():
    factors = [
        {"name": "time", "step": 0.5, "sd": 0.3},
        {"name": "temperature", "step": 1},
        {"name": "catalyst", "fixed": 2.3},
    ]
    limit = {"coefficients": {"time": 1, "temperature": 1}, "upper": 131}
    runs = analyse(
        "next-runs", POLYMER, **REQUEST | {"factors": factors}, constraints=[limit], count=8
    ).result.runs
    time, temperature, catalyst = np.array([list(run.setting.values()) for run in runs]).T
    assert (time + temperature).max() <= 131
    assert not (time % 0.5).any() and not (temperature % 1).any()
    assert set(catalyst) == {2.3}


def test_goals_without_limits_are_judged_by_desirability():
    outcome = after_replicates(lambda a, b: -((a - 0.6) ** 2) - (b - 0.3) ** 2, 0.15, {"goal": "maximize"}, 2)
    assert outcome.result.yardstick == "desirability"
    assert outcome.result.current_lower < outcome.result.current


def test_what_is_left_to_learn_matches_a_refit_with_the_runs():
    request = REQUEST | {"model": {"method": "polynomial"}}
    model = model_of(analyse("optimize", POLYMER, **request))
    x = np.random.default_rng(0).uniform(-1, 1, (30, 3))
    learning = Learning.of(Beliefs.at(model, x), 10, conformance_utility(model))
    runs = x[learning.pick(5, np.random.default_rng(0), silent)]
    added = np.hstack([model.space.to_natural(runs), model.predictive.at(runs).mean.T])
    columns = zip([*model.space.names, *model.predictive.names], added.T, strict=True)
    refit = model_of(
        analyse("optimize", Table.of({n: np.r_[POLYMER.values[n], new] for n, new in columns}), **request)
    )
    before, after = model.responses[0].surface, refit.responses[0].surface
    assert learning.variances[0] / before.noise_variance == pytest.approx(
        after.predict(refit.space.to_coded(model.space.to_natural(x))).variance / after.noise_variance
    )


def test_krigings_errors_go_together_nearby_and_not_far_apart():
    u = latin_hypercube(40, 2, np.random.default_rng(0))
    request = {
        "factors": named("x1", "x2"),
        "responses": [{"name": "y", "upper": 1}],
        "model": {"method": "rbf"},
    }
    y = camel(u) + 0.1 * np.random.default_rng(1).standard_normal(40)
    model = model_of(analyse("next-runs", table_of(u, y=y), **request))
    covariance = model.responses[0].covariance(
        np.array([[-0.6, -0.6], [-0.59, -0.6], [0.7, 0.7]]), np.full(3, 2.0)
    )
    assert covariance[0] == pytest.approx([2, 2, 0], abs=0.2)


def test_a_response_needs_a_goal_and_the_model_some_noise():
    with pytest.raises(InputError, match="needs a `goal`"):
        analyse("next-runs", POLYMER, **REQUEST | {"responses": named("conversion")})
    with pytest.raises(InputError, match="as many terms as runs"):
        after_replicates(
            lambda a, b: a + b,
            0.1,
            {"lower": 1},
            1,
            2,
            model={"method": "polynomial", "order": "interactions"},
        )
