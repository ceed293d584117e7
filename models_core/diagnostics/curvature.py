"""The centre points' test for curvature, in a design that cannot estimate the squares one by one."""

import numpy as np
from scipy.special import fdtrc

from models_core.domain.spec import Record
from models_core.surfaces.least_squares import LeastSquares, model_matrix


class Curvature(Record):
    """How far the centre points lie above the surface through the other runs."""

    offset: float
    f: float | None
    p_value: float | None


def centre_point_curvature(fit: LeastSquares) -> Curvature | None:
    sample = fit.sample
    numeric = sample.x[:, ~sample.space.categorical]
    if not numeric.size or any(len(term) > len(set(term)) for term in fit.basis.terms):
        return None
    at_centre = (np.abs(numeric) < 0.1).all(axis=1) * np.sqrt(sample.weights)
    matrix = model_matrix(sample, fit.basis)
    unexplained = at_centre - matrix @ (fit.dispersion @ (matrix.T @ at_centre))
    if (size := unexplained @ unexplained) < 1e-9:
        return None
    offset = unexplained @ fit.errors / size
    remaining = fit.error_ss - offset**2 * size
    if fit.df < 2 or remaining <= 1e-12 * fit.error_ss:
        return Curvature(offset=offset, f=None, p_value=None)
    f = offset**2 * size / (remaining / (fit.df - 1))
    return Curvature(offset=offset, f=f, p_value=fdtrc(1, fit.df - 1, f))
