"""How a surface's errors at different settings go together. The distribution gives only the size of each."""

from collections.abc import Callable

import numpy as np

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.gp.kernels import SHAPES, squared_distances
from setpoint.models_core.predictive.process_model import ProcessModel
from setpoint.models_core.surfaces.kriging import KrigingSpec, KrigingSurface
from setpoint.models_core.surfaces.polynomial import equation_of

Covariance = Callable[[Floats], Floats]

MOST_ROWS = 500
# Prior variances of the level and of a slope, over the kernel's: the runs, not the prior, settle both.
LEVEL, SLOPE = 100.0, 1.0


class ModelError:
    """A polynomial's correlations are exact. Any other surface takes those of Kriging on the same runs."""

    def __init__(self, model: ProcessModel, index: int) -> None:
        self._shape = _shape(model, index)

    def covariance(self, x: Floats, variances: Floats) -> Floats:
        """Between the settings, with the distribution's `variances` on the diagonal."""
        shape = self._shape(x)
        scales = np.sqrt(variances / np.maximum(shape.diagonal(), 1e-14 * shape.diagonal().max()))
        return shape * np.outer(scales, scales)


def _shape(model: ProcessModel, index: int) -> Covariance:
    surface = model.responses[index].surface
    if (polynomial := equation_of(surface)) is not None:
        basis = polynomial.basis
        return lambda x: basis(x) @ polynomial.dispersion[: len(basis), : len(basis)] @ basis(x).T
    sample = model.sample(index)
    if not isinstance(surface, KrigingSurface) or len(sample.points) > MOST_ROWS:
        surface = KrigingSpec().fit(sample.rows(np.arange(0, len(sample), 1 + len(sample) // MOST_ROWS)))
    return _posterior(surface)


def _posterior(surface: KrigingSurface) -> Covariance:
    runs = surface.runs
    stretch = np.exp(surface.logs[:-1] / 2)[runs.owners]

    def prior(first: Floats, second: Floats) -> Floats:
        kernel = SHAPES[surface.kernel](squared_distances(first * stretch, second * stretch))[0]
        return kernel + LEVEL + SLOPE * first @ second.T

    noise = np.exp(surface.logs[-1]) / runs.weights + 1e-9
    root = np.linalg.cholesky(prior(runs.u, runs.u) + np.diag(noise))

    def covariance(x: Floats) -> Floats:
        u = surface.space.to_unit(x) - 0.5
        explained = np.linalg.solve(root, prior(runs.u, u))
        return prior(u, u) - explained.T @ explained

    return covariance
