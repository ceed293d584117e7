import json
from itertools import product

import numpy as np
import pytest
from scipy.special import ndtr

from benchmarks.processes import camel, latin_hypercube, table_of
from benchmarks.studies.next_runs import PLANTS
from benchmarks.studies.next_runs_peer import HILLS, SETPOINT, maximised
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.progress import silent
from setpoint.models_core.domain.table import Table
from setpoint.models_core.optimize.next_runs import plan
from setpoint.models_core.optimize.next_runs.contenders import Beliefs, conformance_utility, draw_errors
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


@pytest.mark.parametrize(("sd", "helps"), [(0.003, False), (0.5, True)])
def test_runs_help_to_meet_a_target_only_where_the_figures_show_a_gain(sd, helps):
    result = after_replicates(lambda a, b: a + b, sd, {"target": 1}).result
    assert result.more_runs_help == helps == (result.ceiling - result.current > 0.01)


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
    with pytest.raises(InputError, match="needs a goal"):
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


def settings_of(settings):
    return np.array([list(setting.values()) for setting in settings])


def runs_of(result):
    return settings_of(run.setting for run in result.runs)


def test_three_batches_end_within_a_noise_sd_of_the_top_of_a_curved_process():
    assert np.mean([HILLS[0].climb(SETPOINT, seed)[0] for seed in range(3)]) < 1


def test_an_open_goal_leaves_room_above_todays_best():
    u = latin_hypercube(10, 2, np.random.default_rng(0))
    result = maximised("next-runs", u, HILLS[0].mean(u))
    assert result.limited_by == "knowledge"
    assert result.current < result.expected <= result.ceiling < 1
    assert result.best.setting == maximised("optimize", u, HILLS[0].mean(u)).setting


def test_runs_leave_the_tested_region_only_for_stated_ranges_and_no_stated_region():
    u = 0.3 + 0.4 * latin_hypercube(16, 2, np.random.default_rng(0))
    table = table_of(u, y=u.sum(axis=1) + 0.2 * np.random.default_rng(1).standard_normal(16))
    ranges = [{"name": name, "low": 0, "high": 1} for name in ("x1", "x2")]

    def reach(**request):
        outcome = analyse("next-runs", table, responses=[{"name": "y", "goal": "maximize"}], **request)
        model = model_of(outcome)
        return model.tested.reach(model.space.to_coded(runs_of(outcome.result))).max()

    assert 1.2 < reach(factors=ranges) < 2.001
    assert reach(factors=ranges, region="tested") < 1.001
    assert reach(factors=named("x1", "x2")) < 1.001


def test_a_process_without_noise_gets_only_new_settings(reference_data):
    table = clean_table(reference_data / "cases/noise_free.csv")
    request = json.loads((reference_data / "cases/noise_free.json").read_text(encoding="utf-8"))
    runs = set(map(tuple, runs_of(analyse("next-runs", table, **request).result)))
    assert len(runs - set(zip(table.values["a"], table.values["b"], strict=True))) == 6


def test_a_lone_wild_value_is_run_again():
    u = latin_hypercube(30, 2, np.random.default_rng(0))
    y = u.sum(axis=1) + 0.05 * np.random.default_rng(1).standard_normal(30)
    y[7] += 9
    assert np.abs(runs_of(maximised("next-runs", u, y)) - u[7]).max(axis=1).min() < 1e-6


def on_a_factorial(mean, wanted, factors=None, **request):
    u = np.repeat([[10, 100], [10, 200], [20, 100], [20, 200], [15, 150]], 3, axis=0).astype(float)
    y = mean(*((u - [15, 150]) / [5, 50]).T) + 0.02 * np.random.default_rng(0).standard_normal(len(u))
    responses = [{"name": "y"} | wanted]
    factors = factors or named("x1", "x2")
    return analyse("next-runs", table_of(u, y=y), factors=factors, responses=responses, **request).result


@pytest.mark.parametrize("wanted", [{"goal": "maximize"}, {"lower": 30}])
def test_on_a_plane_the_path_is_the_textbooks_straight_line(wanted):
    result = on_a_factorial(lambda a, b: 3 * a + b, wanted, model={"method": "polynomial", "order": "linear"})
    coded = (settings_of(result.path) - [15, 150]) / [5, 50]
    assert coded[:, 1] / coded[:, 0] == pytest.approx(np.full(5, 1 / 3), abs=0.03)
    assert np.linalg.norm(coded, axis=1) == pytest.approx(2**0.5 + 0.5 * np.arange(1, 6), abs=0.01)
    assert (result.limited_by, result.sheets()[-1].title) == ("reach", "Steepest ascent")


@pytest.mark.parametrize("wanted", [{"lower": 30}, {"lower": 30, "upper": 35}])
def test_doubt_about_curvature_does_not_bend_the_path_to_a_far_limit(wanted):
    coded = (settings_of(on_a_factorial(lambda a, b: 2 * a + b, wanted).path) - [15, 150]) / [5, 50]
    assert coded[:, 1] / coded[:, 0] == pytest.approx(np.full(5, 1 / 2), abs=0.05)


@pytest.mark.parametrize("seed", range(3))
def test_the_path_keeps_to_steps_constraints_and_zero(seed):
    factors = [{"name": "x1", "step": 1}, {"name": "x2", "step": 5}]
    limit = {"coefficients": {"x2": 1}, "upper": 210}
    path = settings_of(
        on_a_factorial(
            lambda a, b: b - 3 * a, {"goal": "maximize"}, factors, constraints=[limit], seed=seed
        ).path
    )
    assert not (path % [1, 5]).any()
    assert path[-1].tolist() == [0, 210]


def test_there_is_no_path_from_a_peak_from_noise_or_from_a_target_that_is_met():
    assert not after_replicates(
        lambda a, b: -((a - 0.6) ** 2) - (b - 0.3) ** 2, 0.01, {"goal": "maximize"}
    ).result.path
    assert not on_a_factorial(lambda a, b: 0 * a, {"goal": "maximize"}).path
    assert not on_a_factorial(lambda a, b: a + b, {"lower": 1}).path


def test_the_interval_counts_doubt_about_the_noise():
    """Midway between two limits a small error in the mean costs nothing, and only the noise is in doubt."""
    results = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        u = np.repeat(list(product([0.0, 1.0], repeat=2)), 5, axis=0)
        table = table_of(u, y=10 * u[:, 0] + rng.standard_normal(20))
        limits = [{"name": "y", "lower": 3.5, "upper": 6.5}]
        result = analyse("next-runs", table, factors=named("x1", "x2"), responses=limits, count=1).result
        truth = np.diff(ndtr(np.array([3.5, 6.5]) - 10 * result.best.setting["x1"]))[0]
        results.append(result.current_lower <= truth <= result.current_upper)
    assert np.mean(results) >= 0.8


def test_a_goal_beside_limits_is_pursued_as_optimize_pursues_it():
    u = latin_hypercube(20, 2, np.random.default_rng(0))
    table = table_of(u, y=2 * u[:, 0] + u[:, 1] + 0.15 * np.random.default_rng(1).standard_normal(20))
    responses = [{"name": "y", "lower": 1}, {"name": "cost", "formula": "x1 + x2", "goal": "minimize"}]
    result, best = (
        analyse(kind, table, factors=named("x1", "x2"), responses=responses).result
        for kind in ("next-runs", "optimize")
    )
    assert (result.yardstick, result.best.setting) == ("desirability", best.setting)
    assert result.current < result.ceiling


def test_draws_have_the_covariance_asked_for_even_where_it_is_singular():
    root = np.random.default_rng(0).standard_normal((6, 3))
    covariances = np.array([root @ root.T, np.zeros((6, 6))])
    draws = draw_errors(covariances, 200_000, np.random.default_rng(1))
    assert draws.mT @ draws / 200_000 == pytest.approx(covariances, abs=0.15)


def test_from_scattered_runs_the_path_climbs_towards_a_peak_beyond_the_ranges():
    rng, peak = np.random.default_rng(40), np.array([1.6, 1.2])
    u = latin_hypercube(20, 2, rng)
    result = maximised("next-runs", u, 0.05 * rng.standard_normal(20) - ((u - peak) ** 2).sum(axis=1))
    before, first = np.linalg.norm(settings_of([result.best.setting, result.path[0]]) - peak, axis=1)
    assert first < before - 0.1


def test_measuring_only_the_finalists_finds_the_gain_of_measuring_every_rival(monkeypatch):
    quick = analyse("next-runs", POLYMER, **REQUEST, count=2).result
    monkeypatch.setattr(plan, "FINALISTS", 1000)
    plain = analyse("next-runs", POLYMER, **REQUEST, count=2).result
    assert (quick.expected, quick.ceiling) == pytest.approx((plain.expected, plain.ceiling), abs=5e-4)
