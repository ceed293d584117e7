"""The short cuts to a kernel's smoother, against its bordered linear system."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from setpoint.models_core.gp.spectrum import Spectrum, at_one_ridge


def runs(count, factors):
    rng = np.random.default_rng(count + factors)
    u = rng.random((count, factors))
    return u, rng.integers(1, 4, count) * 1.0, np.sin(5 * u.sum(axis=1)) + 0.3 * rng.standard_normal(count)


def plain(kernel, weights, y, ridge):
    """The coefficients, the residuals, and one minus the leverages."""
    ones = np.ones((len(y), 1))
    inverse = np.linalg.inv(np.block([[kernel + np.diag(ridge / weights), ones], [ones.T, 0]]))[:-1, :-1]
    return inverse @ y, ridge / weights * (inverse @ y), ridge / weights * inverse.diagonal()


@pytest.mark.parametrize("ridge", [1e-5, 1.0])
@pytest.mark.parametrize(("factors", "low_rank"), [(0, True), (1, True), (2, True), (5, False)])
def test_a_kernel_of_low_rank_gives_the_same_smoother(factors, low_rank, ridge):
    u, weights, y = runs(200, factors)
    kernel = np.exp(-cdist(u, u, "sqeuclidean") / 0.5)
    spectrum, (alpha, residuals, shares) = Spectrum(kernel, weights, y), plain(kernel, weights, y, ridge)
    assert (spectrum.vectors.shape[1] < 199) == low_rank
    assert np.array(spectrum.misfit(ridge)) == pytest.approx(np.array([residuals, shares]), abs=1e-5)
    assert np.sum((spectrum.unfitted(ridge) * spectrum.rotated) ** 2) == pytest.approx(weights @ residuals**2)
    # The bias makes up any constant.
    assert np.ptp(kernel @ (spectrum.alpha(ridge) - alpha)) < 1e-3


@pytest.mark.parametrize("ridge", [1e-10, 0.1])
def test_one_ridge_needs_no_eigenvectors_unless_rounding_matters(ridge):
    u, weights, y = runs(60, 3)
    sharp, flat = (-np.hypot(cdist(u, u), c) for c in (0.3, 10))
    alpha, residuals, shares = plain(sharp, weights, y, ridge)
    error, found = at_one_ridge(sharp, weights, y, ridge)
    assert error == pytest.approx(np.sqrt(np.average((residuals / shares) ** 2, weights=weights)))
    assert found == pytest.approx(alpha, rel=1e-6)
    assert at_one_ridge(flat, weights, y, ridge) is None
