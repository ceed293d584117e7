"""Ordinary small experiments: an honest quote, its lower bound, and what the runs can and cannot tell."""

import json

import numpy as np
import pytest
from scipy import stats

from benchmarks.processes import factor_names, latin_hypercube, table_of
from benchmarks.sparse_processes import DESIGNS, SATURATED_DESIGNS, SCREENING_DESIGNS, factorial
from benchmarks.studies.small_designs import SIMULATIONS, many_factors, one_slope
from benchmarks.studies.small_screens import beside_lenth, rates
from benchmarks.truth import Case, trials
from setpoint.models_core.domain.model import PredictRequest
from setpoint.models_core.predictive.confidence import QUANTILE
from tests.support import analyse, clean_table, codes, message


def run(kind, x, y, **request):
    return analyse(kind, table_of(x, y=y), factors=factor_names(x.shape[1]), **{"responses": ["y"]} | request)


@pytest.mark.parametrize("name", [*DESIGNS, "10 factors, three active"])
def test_the_setting_is_good_and_the_quote_is_not_too_high(name):
    quoted, true, lower = trials(SIMULATIONS[name], 25).T
    assert true.mean() > 0.9
    assert -0.2 < quoted.mean() - true.mean() < 0.04
    assert np.mean(lower <= true) >= 0.8
    assert (lower <= quoted).all()


def test_the_lower_bound_of_least_squares_is_the_posterior_quantile():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (12, 1))
    y = rng.normal(x[:, 0])
    [model] = run("fit", x, y, responses=[{"name": "y", "lower": -1}], model="linear").models.values()
    [found] = model.predict(PredictRequest(points=[{"x1": 0.5}], assess=True)).predictions
    line = stats.linregress(x[:, 0], y)
    sd = np.std(y - line.intercept - line.slope * x[:, 0], ddof=2)
    leverage = 1 / 12 + (0.5 - x.mean()) ** 2 / (12 * x.var())
    sds = sd * np.sqrt(10 / rng.chisquare(10, 200_000))
    means = rng.normal(line.intercept + 0.5 * line.slope, sds * np.sqrt(leverage))
    assert found.probability_lower == pytest.approx(
        np.quantile(stats.norm.sf(-1, means, sds), QUANTILE), abs=0.005
    )
    assert found.responses[0].ppk == pytest.approx((line.intercept + 0.5 * line.slope + 1) / (3 * sd))
    assert model.predict(PredictRequest(points=[{"x1": 0.5}])).predictions[0].probability_lower is None


def test_without_limits_the_summary_gives_the_prediction_interval():
    case = one_slope(3, np.random.default_rng(0))
    result = case.run(responses=[{"name": "y", "goal": "maximize"}]).result
    [y] = result.responses
    assert f"prediction interval {y.prediction_lower:.5g} to {y.prediction_upper:.5g}" in result.summary


@pytest.mark.parametrize("name", SCREENING_DESIGNS)
def test_screening_designs_find_their_factors(name):
    found, false, in_noise = rates(SCREENING_DESIGNS[name](), 20)
    assert (found >= 0.9, false <= 0.03, in_noise <= 0.15) == (True, True, True)


def test_a_saturated_design_finds_what_lenth_does():
    found, false, lenth, lenth_false, _ = beside_lenth(SATURATED_DESIGNS["12 runs, 11 factors"](), 20)
    assert found >= lenth > 0.5
    assert false <= lenth_false + 0.01


def test_a_main_effect_that_could_be_an_interaction_is_named_with_it():
    x = factorial(4, *([a, b] for a in range(4) for b in range(a)))
    outcome = run("screen", x, np.random.default_rng(0).normal(5 * x[:, 0] + 4 * x[:, 1] + 3 * x[:, 4], 0.5))
    assert outcome.result.significant == ["x1", "x2", "x5"]
    assert "x1 × x2" in message(outcome, "confounded_factors")
    assert (
        "x1 × x2" in next(each for each in outcome.result.responses[0].effects if each.term == ["x5"]).aliases
    )


@pytest.mark.parametrize("kind", ["fit", "screen"])
def test_no_effect_is_said_only_when_the_runs_show_it(kind):
    rng = np.random.default_rng(1)
    few, many = SCREENING_DESIGNS["12 runs, 7 factors"](), np.tile(factorial(3), (8, 1))
    assert run(kind, few, rng.standard_normal(12)).result.summary.startswith("These runs cannot tell")
    assert run(kind, many, rng.standard_normal(64)).result.summary.startswith("No factor shows an effect")


def test_a_shrunk_coefficient_has_no_p_value_of_another_fit():
    x = np.tile(factorial(3), (2, 1))
    [fit] = run("fit", x, np.random.default_rng(0).normal(3 * x[:, 0])).result.responses
    assert {term.p_value for term in fit.terms} == {None}
    assert fit.least_squares.terms[1].p_value < 0.001
    assert [each.probability > 0.78 for each in fit.factors] == [True, False, False]


def test_kriging_that_is_no_better_than_the_mean_says_so_first():
    rng = np.random.default_rng(0)
    outcome = run("fit", latin_hypercube(100, 30, rng), rng.standard_normal(100), model="kriging")
    assert outcome.notices[0].code == "not_predictive"
    assert outcome.result.summary.startswith(outcome.notices[0].message)


@pytest.mark.parametrize(
    ("file", "active", "effects"),
    [
        (
            "plant/filtration",
            "A C D",
            {"A": 21.625, "C": 9.875, "D": 14.625, "A × C": -18.125, "A × D": 16.625},
        ),
        ("plant/reactor_12_runs", "B D E", None),
        ("plant/cast_fatigue", "F G", {"F": 2 * 0.45758, "F × G": None}),
        ("plant/moulding_shrinkage", "A B", {"A": 13.875, "B": 35.625, "A × B": 11.875}),
        ("cases/definitive_screening", "x1 x2 x3 x4", None),
    ],
)
def test_published_screenings(reference_data, file, active, effects):
    table = clean_table(reference_data / f"{file}.csv")
    request = {"factors": table.names[:-1], "responses": table.names[-1:]}
    [screened], [fit] = (analyse(kind, table, **request).result.responses for kind in ("screen", "fit"))
    assert (
        screened.significant
        == [each.name for each in fit.factors if each.probability > 0.78]
        == active.split()
    )
    if effects:
        found = {each.label: each.effect for each in screened.effects if each.active}
        assert set(effects) <= set(found) <= set(effects) | set(active.split())
        assert all(found[term] == pytest.approx(size, abs=1e-4) for term, size in effects.items() if size)
    if "filtration" in file:
        assert [screened.pseudo_standard_error, screened.margin_of_error] == pytest.approx(
            [2.625, 6.748], abs=1e-3
        )


def case(reference_data, name, **changes):
    request = json.loads((reference_data / f"cases/{name}.json").read_text()) | changes
    return analyse("fit", clean_table(reference_data / f"cases/{name}.csv"), **request)


@pytest.mark.parametrize("response", [{}, {"spread": {}}])
def test_the_classical_table_is_never_weighted(reference_data, response):
    [fit] = case(
        reference_data, "even_noise_factorial", responses=[{"name": "y", **response}]
    ).result.responses
    anova = {row.source: row for row in fit.least_squares.anova}
    assert [anova["a"].sum_of_squares, anova["Total"].sum_of_squares] == pytest.approx(
        [62.37, 237.84], abs=0.005
    )
    assert min(row.p_value for source, row in anova.items() if "×" in source) > 0.1


def test_curvature_hides_no_effect_and_blames_no_corner(reference_data):
    outcome = case(reference_data, "curved_factorial")
    anova = {row.source: row.p_value for row in outcome.result.responses[0].least_squares.anova}
    assert max(round(anova[source], 4) for source in ("a", "b", "Curvature")) <= 0.0001
    assert codes(outcome) == {"curvature", "terms_not_estimable"}


def test_exact_curves_have_no_outlier(reference_data):
    assert not codes(case(reference_data, "exact_curves")) & {"outlier", "influential_run", "wild_value"}


def test_kriging_on_two_runs_a_factor_does_not_hide_the_noise():
    outcome = many_factors(30, False, np.random.default_rng(20017)).run("fit")
    # The noise variance is 4.
    assert outcome.models[outcome.result.model_id].responses[0].errors.part_variance > 2


def test_runs_that_crowd_a_flat_top_do_not_hide_its_noise():
    def peak(x):
        return 10 * np.exp(-1.5 * ((x - 0.3) ** 2).sum(axis=1))

    for seed in range(12):
        rng = np.random.default_rng(seed)
        x = np.vstack([rng.uniform(-1, 1, (14, 3)), rng.normal(0.3, 0.15, (12, 3))])
        outcome = Case(x, {"y": rng.normal(peak(x), 0.3)}, {"lower": 9.4, "upper": 10.2}, peak).run()
        assert outcome.result.responses[0].sd > 0.1
