from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from setpoint.models_core.gp.posterior import ExactPosterior, InducingPosterior
from setpoint.models_core.gp.process import GaussianProcess
from setpoint.models_core.gp.runs import Runs
from setpoint.models_core.gp.tuning import CRITERIA, Prior, Tuner
from tests.models_core.gp.plain import matern, replicated_sample

seeds = st.integers(0, 10**6)
shapes = st.sampled_from(["gaussian", "matern"])


def linear(u):
    return np.column_stack([np.ones(len(u)), u])


def weighted_sample(seed):
    sample = replicated_sample(seed)
    return replace(sample, weights=np.random.default_rng(seed).uniform(0.3, 3, len(sample)))


def process_at(sample, shape, logs):
    runs = Runs.of(sample)
    return GaussianProcess(runs, linear(runs.u), shape, logs)


def some_logs(seed):
    return np.random.default_rng(seed).uniform(-3, 1.5, 4)


def slopes(function, logs, step=1e-5):
    return np.array([function(logs + e) - function(logs - e) for e in step * np.eye(len(logs))]).T / (
        2 * step
    )


def plain_deviance(sample, logs):
    u = sample.space.to_unit(sample.x)
    stretched, trend = u * np.exp(logs[:-1] / 2), linear(u)
    covariance = matern(cdist(stretched, stretched)) + np.diag(
        np.exp(logs[-1]) * sample.weights.mean() / sample.weights
    )
    inverse = np.linalg.inv(covariance)
    information = trend.T @ inverse @ trend
    errors = sample.y - trend @ np.linalg.solve(information, trend.T @ inverse @ sample.y)
    determinants = np.linalg.slogdet(covariance)[1] + np.linalg.slogdet(information)[1]
    return (len(u) - trend.shape[1]) * np.log(errors @ inverse @ errors) + determinants


@given(seeds)
def test_collapsed_likelihood_equals_that_of_the_rows(seed):
    sample, first, second = weighted_sample(seed), some_logs(seed), some_logs(seed + 1)
    fast = process_at(sample, "matern", first).deviance() - process_at(sample, "matern", second).deviance()
    assert fast == pytest.approx(plain_deviance(sample, first) - plain_deviance(sample, second), abs=1e-6)


@given(seeds, shapes, st.sampled_from(list(CRITERIA)))
def test_gradients_equal_finite_differences(seed, shape, criterion):
    sample, logs, (value, gradient) = weighted_sample(seed), some_logs(seed), CRITERIA[criterion]
    numeric = slopes(lambda at: value(process_at(sample, shape, at)), logs)
    assert gradient(process_at(sample, shape, logs)) == pytest.approx(numeric, abs=1e-5)


@given(seeds)
def test_prior_gradient_equals_finite_differences(seed):
    logs = some_logs(seed)
    assert Prior().penalty(logs)[1] == pytest.approx(
        slopes(lambda at: Prior().penalty(at)[0], logs), abs=1e-6
    )


@pytest.mark.parametrize("seed", range(4))
def test_a_general_optimiser_cannot_improve_on_the_newton_steps(seed):
    runs = Runs.of(replicated_sample(seed, points=30))
    trend = np.ones((len(runs), 1))
    tuned = Tuner().tune(runs, trend)
    best = minimize(
        lambda at: GaussianProcess(runs, trend, "matern", at).deviance() + Prior().penalty(at)[0],
        tuned.process.logs,
    )
    assert tuned.score < best.fun + 0.3


@given(seeds, shapes)
def test_tuning_variance_follows_the_slopes_of_the_mean(seed, shape):
    sample, logs, covariance = weighted_sample(seed), some_logs(seed), np.diag([1.0, 2, 3, 4])
    new = np.random.default_rng(seed).uniform(-0.7, 0.7, (5, 3))

    def estimate(at, spread):
        return ExactPosterior(process_at(sample, shape, at), 1.0, spread).estimate(new, linear(new))

    numeric = slopes(lambda at: estimate(at, covariance)[0], logs)
    added = estimate(logs, covariance)[1] - estimate(logs, 0 * covariance)[1]
    assert added == pytest.approx(2 * numeric**2 @ covariance.diagonal(), rel=1e-4, abs=1e-9)


def test_inducing_points_agree_with_the_exact_process():
    runs, logs = Runs.of(replicated_sample(0, points=400)), np.array([1, 0, -3, -3.0])
    trend, new = linear(runs.u), np.random.default_rng(0).uniform(-0.5, 0.5, (50, 3))
    exact = ExactPosterior(GaussianProcess(runs, trend, "matern", logs), 1.0, np.zeros((4, 4)))
    sparse = InducingPosterior(runs, trend, "matern", logs, 1.0)
    assert sparse.width < 300
    mean, variance = exact.estimate(new, linear(new))
    assert sparse.mean(new, linear(new)) == pytest.approx(mean, abs=2e-3)
    assert sparse.estimate(new, linear(new))[1] == pytest.approx(variance, rel=0.02)
    assert np.array(sparse.misfit()) == pytest.approx(np.array(exact.misfit()), abs=3e-3)
