"""The local smoothers against their plain formulas."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.processes import latin_hypercube
from benchmarks.samples import sample_of
from setpoint.models_core.surfaces.local_linear import LocalLinearSpec
from setpoint.models_core.surfaces.mrr1 import Mrr1Spec
from setpoint.models_core.surfaces.mrr2 import Mrr2Spec

seeds = st.integers(0, 10**6)


def noisy_sample(seed):
    rng = np.random.default_rng(seed)
    u = latin_hypercube(16, 2, rng)[[*range(16), 0, 0, 5]]
    return sample_of(u, np.sin(5 * u[:, 0]) + u[:, 1] + 0.2 * rng.standard_normal(len(u)))


def plain_local_weights(sample, point, bandwidth):
    u, at = sample.space.to_unit(sample.x), sample.space.to_unit(point[None])[0]
    matrix, weights = (
        np.column_stack([np.ones(len(u)), u - at]),
        np.exp(-np.sum((u - at) ** 2, axis=1) / bandwidth**2),
    )
    return np.linalg.solve(matrix.T * weights @ matrix, matrix.T * weights)[0]


def without(sample, row):
    return sample.rows(np.arange(len(sample)) != row)


@given(seeds)
def test_local_linear_is_weighted_least_squares(seed):
    sample = noisy_sample(seed)
    surface = LocalLinearSpec(bandwidth=0.4).fit(sample)
    hat = np.array([plain_local_weights(sample, point, 0.4) for point in sample.x])
    df = len(sample) - 2 * np.trace(hat) + np.trace(hat.T @ hat)
    noise = np.sum((sample.y - hat @ sample.y) ** 2) / df
    estimate = surface.predict(sample.x)
    assert (surface.df, surface.noise_variance) == pytest.approx((df, noise))
    assert estimate.mean == pytest.approx(hat @ sample.y, abs=1e-6)
    assert estimate.variance == pytest.approx(noise * np.sum(hat**2, axis=1), rel=1e-5)


@given(seeds)
def test_the_press_curve_is_the_formula(seed):
    sample = noisy_sample(seed)
    curve = LocalLinearSpec().fit(sample).tuning().curve
    hat = np.array([plain_local_weights(sample, point, curve.values[-1]) for point in sample.x])
    errors = sample.y - hat @ sample.y
    most = np.linalg.lstsq(np.column_stack([np.ones(len(sample)), sample.x]), sample.y)[1][0]
    penalty = len(sample) - np.trace(hat) + (len(sample) - 3) * (most - errors @ errors) / most
    assert curve.scores[-1] == pytest.approx(np.sum((errors / (1 - np.diag(hat))) ** 2) / penalty, rel=1e-4)


@settings(max_examples=8)
@given(seeds)
def test_mrr1_mixes_by_left_out_fits(seed):
    sample = noisy_sample(seed)
    surface = Mrr1Spec(bandwidth=0.4).fit(sample)
    specs = LocalLinearSpec(bandwidth=0.4).fit, Mrr1Spec().fit_polynomial
    local, plain = (fit(sample).mean(sample.x) for fit in specs)
    local_out, plain_out = (
        np.array([fit(without(sample, i)).mean(sample.x[[i]])[0] for i in range(len(sample))])
        for fit in specs
    )
    mixing = np.clip((local_out - plain_out) @ (sample.y - plain) / np.sum((local - plain) ** 2), 0, 1)
    assert surface.mixing == pytest.approx(mixing, abs=1e-5)
    assert surface.mean(sample.x) == pytest.approx(mixing * local + (1 - mixing) * plain, abs=1e-5)


@settings(max_examples=8)
@given(seeds)
def test_mrr2_leaves_a_row_out_of_both_parts(seed):
    sample, spec = noisy_sample(seed), Mrr2Spec(bandwidth=0.4)
    surface = spec.fit(sample)
    refits = [
        spec.fit(without(sample, i)).replace(mixing=surface.mixing).mean(sample.x[[i]])[0]
        for i in range(len(sample))
    ]
    assert surface.residuals(sample).left_out == pytest.approx(sample.y - refits, abs=1e-5)


def test_dense_data_get_a_narrow_bandwidth():
    rng = np.random.default_rng(0)
    u = latin_hypercube(400, 1, rng)
    sample = sample_of(u, np.sin(25 * u[:, 0]) + 0.1 * rng.standard_normal(400))
    surface = LocalLinearSpec().fit(sample)
    assert surface.smoother.bandwidth < 0.05
    assert np.std(surface.mean(sample.x) - np.sin(25 * u[:, 0])) < 0.05


@given(seeds)
def test_the_scan_of_bandwidths_gives_the_fits_of_the_smoother_matrix(seed):
    smoother, bandwidths = (
        LocalLinearSpec(bandwidth=1).fit(noisy_sample(seed)).smoother,
        np.array([0.1, 0.4, 3]),
    )
    hats = np.array([smoother.replace(bandwidth=each).rows(smoother.x) for each in bandwidths])
    fitted, own_weights = smoother.own_fits(bandwidths)
    assert fitted == pytest.approx(hats @ smoother.values, abs=1e-6)
    assert own_weights == pytest.approx(np.diagonal(hats, axis1=1, axis2=2), abs=1e-6)
