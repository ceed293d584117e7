"""Responses as plants record them: verdicts, counts, bounds, coarse gauges, skew and typing errors."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats
from scipy.special import expit, gamma

from benchmarks.studies.scales import (
    COMPOSITE,
    SIMULATIONS,
    capable,
    censored,
    counts,
    gauge,
    lognormal,
    pass_fail,
    repeated,
    slipped,
)
from benchmarks.studies.shared_error import quadratic
from benchmarks.truth import Case, trials
from setpoint.models_core.domain.model import PredictRequest
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.responses import ResponseSpec
from setpoint.models_core.model.likelihood import Events, Intervals
from setpoint.models_core.model.scale import Count, Measurement
from setpoint.models_core.stored import load_model
from setpoint.services.tables import ReadOptions, TableLimits, read_table, to_table
from tests.support import analyse, clean_table, codes, message

CENTRE = {"x1": 0, "x2": 0, "x3": 0}


def model_of(outcome):
    return outcome.models[outcome.result.model_id]


def tilted_by_quadrature(chance, mean, variance):
    density = stats.norm(mean, np.sqrt(variance))
    mass, first, second = (
        integrate.quad(
            lambda z, power=power: chance(z) * density.pdf(z) * z**power,
            *density.interval(1 - 1e-14),
            points=[0, 1],
        )[0]
        for power in range(3)
    )
    spread = second / mass - (first / mass) ** 2
    return np.log(mass), (first / mass - mean) / variance, (1 - spread / variance) / variance


@pytest.mark.parametrize(
    ("likelihood", "chance"),
    [
        (Intervals(np.array([0.0]), np.array([1.0]), 0), lambda z: 0 < z < 1),
        (Intervals(np.array([-np.inf]), np.array([0.0]), 0), lambda z: z < 0),
        (Events(np.array([7.0]), None), lambda z: stats.poisson.pmf(7, np.exp(z))),
        (Events.of(np.array([0.0])), lambda z: np.exp(z / 2 - np.exp(z)) / gamma(1.5)),
        (Events(np.array([1.0]), np.array([3.0])), lambda z: expit(z) * expit(-z) ** 2),
    ],
)
@pytest.mark.parametrize(("mean", "variance"), [(0.3, 0.5), (-1.5, 2), (1.2, 0.1)])
def test_tilted_moments_are_the_plain_integrals(likelihood, chance, mean, variance):
    found = likelihood.tilted(np.array([mean]), np.array([variance], dtype=float))
    assert np.ravel(list(vars(found).values())) == pytest.approx(
        tilted_by_quadrature(chance, mean, variance), rel=0.01, abs=2e-3
    )


@given(st.floats(-3, 5), st.floats(0.02, 1.5), st.integers(0, 60))
def test_a_count_has_the_chance_and_interval_of_its_mixture(centre, scale, most):
    means = np.exp(centre + scale * stats.norm.ppf((np.arange(4000) + 0.5) / 4000))
    upper = Count().standardised_limits(
        ResponseSpec(name="y", upper=most), np.array([centre]), np.array([scale])
    )[1]
    assert stats.norm.cdf(upper) == pytest.approx(stats.poisson.cdf(most, means).mean(), abs=1e-3)
    low, high = Count().interval(np.array([centre - 2 * scale]), np.array([centre + 2 * scale]), 2)
    assert stats.poisson.cdf(high, means).mean() - stats.poisson.cdf(low - 1, means).mean() >= 0.945


@given(st.floats(-2, 3), st.floats(0.05, 2))
def test_a_bounded_mean_is_that_of_the_clipped_normal(centre, sd):
    values = np.clip(stats.norm.ppf((np.arange(20_000) + 0.5) / 20_000, centre, sd), 0, 1)
    found = Measurement(minimum=0, maximum=1).moments(np.array([centre]), np.array([sd**2]), np.zeros(1))
    assert np.ravel(found) == pytest.approx([values.mean(), values.var()], abs=1e-3)


@pytest.mark.parametrize("name", list(SIMULATIONS)[:9])
def test_the_quote_comes_true(name):
    quoted, true, _ = trials(SIMULATIONS[name], 12).mean(axis=0)
    assert -0.1 < quoted - true < 0.05


def percentages(rng):
    x = repeated(2)
    return Case(
        x, {"y": np.minimum(rng.normal(93 + 4 * x[:, 0], 1.5), 100)}, {"unit": "%", "lower": 95}, None
    )


@pytest.mark.parametrize(
    ("simulation", "kind", "transform", "bounds"),
    [
        (pass_fail, "pass_fail", "logit", (0, 1)),
        (lambda rng: counts(2, 3, rng), "count", "log", (0, np.inf)),
        (lognormal, "measurement", "log", (0, np.inf)),
        (percentages, "measurement", None, (0, 100)),
    ],
)
@settings(max_examples=4)
@given(
    seed=st.integers(0, 1000), points=st.lists(st.tuples(*[st.floats(-50, 50)] * 3), min_size=5, max_size=20)
)
def test_no_mean_or_interval_leaves_what_the_response_can_be(
    simulation, kind, transform, bounds, seed, points
):
    outcome = simulation(np.random.default_rng(seed)).run("fit")
    [fit], model = outcome.result.responses, load_model(model_of(outcome).model_dump_json())
    assert (fit.type, fit.transform) == (kind, transform or fit.transform)
    for each in model.predict(
        PredictRequest(points=[dict(zip(CENTRE, point, strict=True)) for point in points])
    ).predictions:
        [y] = each.responses
        assert bounds[0] <= y.mean <= bounds[1]
        assert (
            bounds[0]
            <= y.prediction_lower
            <= (np.inf if y.prediction_upper is None else y.prediction_upper)
            <= bounds[1]
        )


@pytest.mark.parametrize("rounded", [False, True])
def test_a_normal_response_stays_one(rounded):
    x, plain = repeated(1), 0
    for seed in range(20):
        y = np.random.default_rng(seed).normal(3 * quadratic(x), 2)
        [fit] = Case(x, {"y": y.round() if rounded else y}, {}, None).run("fit").result.responses
        plain += (fit.type, fit.transform, fit.wild_rows) == ("measurement", "none", [])
    assert plain >= 19


def test_a_capable_process_still_gets_its_quote_and_a_coarse_gauge_does_not():
    assert capable(np.random.default_rng(0)).run().result.probability > 0.999
    outcomes = [gauge(2, np.random.default_rng(seed)).run() for seed in range(8)]
    assert max(each.result.probability for each in outcomes) < 0.999
    assert "steps of 2" in message(outcomes[0], "resolution_found")


@pytest.mark.parametrize(
    ("labels", "response"),
    [
        (("FAIL", "pass"), {}),
        (("NG", "ok"), {}),
        (("red", "green"), {"fail": "red"}),
        ((1, 0), {"upper": 0.05}),
        ((0, 1), {"goal": "maximize"}),
    ],
)
def test_any_two_labels_give_the_same_answer(labels, response):
    case = pass_fail(np.random.default_rng(0))
    failed = case.columns["y"] != "fail"  # Most parts then fail.
    other, usual = (
        Case(case.x, {"y": np.where(failed, *names)}, own, None).run().result
        for names, own in ((labels, response), (("fail", "pass"), {}))
    )
    assert other.probability == pytest.approx(usual.probability, abs=1e-3)
    assert other.setting["x1"] < 0 < other.setting["x2"]


def test_failures_out_of_n_agree_with_single_parts():
    case = pass_fail(np.random.default_rng(1))
    failures = (case.columns["y"] == "fail").reshape(8, 20).sum(axis=0)
    counted = Case(COMPOSITE, {"y": failures, "n": np.full(20, 8)}, {"out_of": "n"}, None)
    assert counted.run().result.probability == pytest.approx(case.run().result.probability, abs=0.03)
    with pytest.raises(InputError, match="more failures than 'n' has parts in row"):
        Case(COMPOSITE, {"y": failures, "n": np.ones(20)}, {"out_of": "n"}, None).run()


@pytest.mark.parametrize("separated", [False, True])
def test_no_failure_or_complete_separation_is_finite_and_modest(separated):
    x = repeated(2)
    case = Case(x, {"y": np.where(separated & (x[:, 0] > 0.5), "scrap", "good")}, {}, None)
    assert 0.9 < case.run().result.probability < 0.999
    assert case.run("fit").result.responses[0].likelihood.penalised


def test_censored_runs_count():
    case = censored(np.random.default_rng(0))
    outcome = case.run("fit")
    [fit] = outcome.result.responses
    assert (fit.runs, fit.likelihood.family, "censored" in codes(outcome)) == (40, "censored", True)
    assert fit.terms[1].coefficient == pytest.approx(0.3, abs=0.06)


@pytest.mark.parametrize("factor", [10, 0.1, 0])
def test_a_wild_value_is_named_set_aside_and_counted(factor):
    case, clean = (slipped(each, np.random.default_rng(2)) for each in (factor, 1))
    [row] = np.flatnonzero(case.columns["y"] != clean.columns["y"]) + 1
    outcome, without = case.run(), case.run(exclude_rows=[int(row)])
    assert f"row {row} (" in message(outcome, "wild_value")
    assert outcome.result.probability_without_wild == pytest.approx(without.result.probability, abs=1e-3)
    assert outcome.result.probability == pytest.approx(without.result.probability * 20 / 21, abs=1e-3)
    assert without.result.probability_without_wild is None
    drawn = analyse("simulate", stored=model_of(outcome), setting=outcome.result.setting).result
    assert drawn.probability == pytest.approx(outcome.result.probability, abs=0.01)


def test_failed_runs_typed_as_zero_get_the_blame():
    y = np.random.default_rng(0).normal(40 + quadratic(COMPOSITE), 0.7)
    y[[1, 3, 9]] = 0
    outcome = Case(COMPOSITE, {"y": y}, {}, None).run("fit")
    assert outcome.result.responses[0].wild_rows == [2, 4, 10]
    assert not codes(outcome) & {"outlier", "no_effect", "inconclusive"}


def test_a_dimension_a_count_and_a_leak_test_in_lots_give_one_chance():
    rng, x = np.random.default_rng(0), repeated(10)
    lot = np.arange(200) // 20
    columns = {
        "y": rng.normal(quadratic(x) + rng.normal(0, 0.7, 10)[lot], 0.5),
        "defects": rng.poisson(np.exp(0.2 + 0.7 * x[:, 1])),
        "leak": np.where(rng.random(200) < expit(-2 - 1.5 * x[:, 2]), "NOK", "OK"),
        "lot": lot,
    }
    case = Case(
        x,
        columns,
        {},
        None,
        {"responses": [{"name": "y", "lower": 9}, {"name": "defects", "upper": 2}, "leak"]},
    )
    outcome = case.run()
    best, model = outcome.result, model_of(outcome)
    at = np.array([list(best.setting.values())])
    true = (
        stats.norm.sf(9, quadratic(at), np.hypot(0.7, 0.5))
        * stats.poisson.cdf(2, np.exp(0.2 + 0.7 * at[:, 1]))
        * expit(2 + 1.5 * at[:, 2])
    )
    assert best.probability == pytest.approx(true[0], abs=0.06)
    assert analyse("simulate", stored=model, setting=best.setting).result.probability == pytest.approx(
        best.probability, abs=0.01
    )
    assert analyse("window", stored=model, min_probability=0.8).result.feasible
    assert len(analyse("next-runs", stored=model).result.runs) == 4
    assert len(analyse("pareto", stored=model, between=["y", "leak"], count=3).result.points) > 1
    assert [each.significant for each in case.run("screen").result.responses][1:] == [["x2"], ["x3"]]
    good, bad = (
        [{"y": best.responses[0].mean, "defects": count, "leak": leak}] * 8
        for count, leak in ((0, "OK"), (6, "NOK"))
    )
    agreed, differed = (
        analyse("confirm", stored=model, setting=best.setting, observations=each).result
        for each in (good, bad)
    )
    assert (agreed.model_agrees, agreed.in_spec, differed.in_spec) == (True, True, False)
    assert [each.agrees for each in differed.responses] == [True, False, False]


def test_published_likelihood_fits(reference_data):
    def table(file, factors, response, **request):
        data = (
            clean_table(reference_data / f"plant/{file}.csv")
            if file != "motors"
            else read_motors(reference_data)
        )
        return (
            analyse("fit", data, factors=factors, responses=[response], **request)
            .result.responses[0]
            .likelihood
        )

    ingots = table("ingots", ["heat", "soak"], {"name": "not_ready", "out_of": "tested"})
    assert [term.coefficient for term in ingots.terms] == pytest.approx(
        [-5.559166, 0.0820308, 0.0567713], rel=1e-5
    )
    factors = ["prebake", "flux", "speed", "preheat", "cooling", "agitator", "temp"]
    solder = table(
        "wave_solder", factors, {"name": "y", "columns": ["y1", "y2", "y3"], "type": "count"}, model="linear"
    )
    assert [solder.terms[at].coded_coefficient for at in (0, 1, 3)] == pytest.approx(
        [3.136363, 0.325619, 0.614375], rel=1e-5
    )
    assert [solder.deviance, solder.df, solder.theta] == pytest.approx([491.776, 40, 2.9595], rel=1e-4)
    motors = table("motors", ["temperature"], {"name": "hours", "transform": "log"}, model="linear")
    assert [*(term.coefficient for term in motors.terms), motors.sigma] == pytest.approx(
        [16.491549, -0.04654115, 0.626017], rel=1e-5
    )


def read_motors(folder):
    return to_table(
        read_table((folder / "plant/motors.csv").read_bytes(), ReadOptions(), TableLimits()).frame
    )
