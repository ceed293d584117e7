"""The third order that a quadratic leaves out."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from benchmarks.processes import central_composite, latin_hypercube
from benchmarks.samples import sample_of
from benchmarks.smooth_processes import smooth_process
from benchmarks.sparse_processes import face_centred
from benchmarks.studies.small_designs import precise
from benchmarks.truth import Case, trials
from setpoint.models_core.linear.terms import Basis, terms_of_order
from setpoint.models_core.linear.third_order import STRETCHES, WIDE, third_order
from setpoint.models_core.surfaces.auto import AutoSpec

GRID = np.tile(face_centred(2, 1), (2, 1))


def growth(x):
    return np.exp(1.2 * x[:, 0]) + np.log(2 + 1.5 * x[:, 1])


def test_intervals_hold_between_three_levels_and_stay_narrow_at_them():
    surface = AutoSpec().fit(sample_of(GRID, np.random.default_rng(0).normal(growth(GRID), 0.005)))
    between = np.array([[0.55, 0], [-0.55, 1], [0, 0.55], [0.5, 0.5]])
    estimate = surface.predict(between)
    errors = np.abs(estimate.mean - growth(between))
    assert errors.min() > 0.04
    assert (errors < 2.5 * np.sqrt(estimate.variance)).all()
    assert surface.predict(GRID).variance.max() < 0.01**2


def test_a_process_that_does_not_bend_gets_little_doubt():
    y = np.random.default_rng(0).normal(GRID @ [3, -2], 0.1)
    assert AutoSpec().fit(sample_of(GRID, y)).predict(np.array([[0.55, -0.55]])).variance[0] < 0.05**2


def test_the_quote_for_a_precise_process_on_three_levels_is_not_far_too_high():
    quoted, true, _ = np.vstack(
        [trials(partial(precise, each), 15) for each in ("face-centred", "3², twice")]
    ).T
    assert quoted.mean() < true.mean() + 0.05
    assert np.sum((quoted > 0.9) & (true < 0.8)) <= 1


def fitted(cubic, seed=0):
    x = 1.682 * (2 * central_composite() - 1)
    mean = 20 + x @ [3, -2, 1] - 2 * x[:, 0] ** 2 + 1.5 * x[:, 0] * x[:, 1] + cubic * x[:, 0] ** 2 * x[:, 1]
    return Case(x, {"y": np.random.default_rng(seed).normal(mean, 0.05)}, {}, np.ones).run("fit")


def test_a_third_order_that_the_runs_show_joins_the_equation_and_leaves_the_noise():
    outcome = fitted(1.2)
    response = outcome.result.responses[0]
    assert any(len(row.term) == 3 for row in response.terms)
    sds = [fitted(1.2, seed).result.responses[0].variance_components[-1].sd for seed in range(12)]
    assert np.mean(sds) == pytest.approx(0.05, rel=0.2)
    assert "lack_of_fit" not in [notice.code for notice in outcome.notices]


def test_a_third_order_that_meets_its_settings_blames_no_sound_run():
    outcomes = [fitted(0.6, seed) for seed in range(20)]
    assert sum("outlier" in [notice.code for notice in each.notices] for each in outcomes) <= 2


def test_a_third_order_that_they_do_not_show_stays_out_of_the_equation():
    response = fitted(0).result.responses[0]
    assert max(len(row.term) for row in response.terms) == 2
    assert response.stationary_point is not None


def test_the_posterior_equals_the_plain_formula_where_the_noise_is_known():
    rng = np.random.default_rng(2)
    x = rng.uniform(-1, 1, (14, 2))
    sample = replace(sample_of(x, rng.normal(growth(x), 0.1)), known_noise=0.01)
    basis = Basis(sample.space, [*terms_of_order(sample.space, "quadratic"), (0, 0, 0), (0, 1, 1)])
    sds, matrix = rng.uniform(0.1, 1, 7), basis(sample.x)
    evidence, means = [], []
    for stretch in (0, *STRETCHES):
        prior = np.diag(np.r_[100, WIDE * sds[:5], stretch * sds[5:]] ** 2)
        covariance = matrix @ prior @ matrix.T + 0.01 * np.eye(len(x))
        evidence.append(multivariate_normal(cov=covariance).pdf(sample.y))
        means.append(prior @ matrix.T @ np.linalg.solve(covariance, sample.y))
    found = third_order(sample, basis, sds, 2, 0.01)
    assert found.log_odds == pytest.approx(np.log(np.mean(evidence[1:]) / evidence[0]), abs=1e-3)
    assert found.coefficients == pytest.approx(np.average(means[1:], 0, evidence[1:]), abs=1e-4)


def test_precise_runs_in_a_far_corner_are_not_called_typing_errors():
    blamed = 0
    for seed in range(12):
        rng = np.random.default_rng(seed)
        x = 2 * latin_hypercube(30, 3, rng) - 1
        outcome = Case(x, {"y": rng.normal(smooth_process(3, rng)(x), 0.01)}, {}, np.ones).run("fit")
        blamed += any("typing error" in notice.message for notice in outcome.notices)
    assert blamed <= 1
