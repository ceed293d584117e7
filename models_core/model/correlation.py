"""What joins the responses: the correlation of their errors, and its change with the settings."""

from collections.abc import Sequence

import numpy as np

from setpoint.models_core.domain.arrays import Floats, Ints, StoredFloats, batches
from setpoint.models_core.domain.experiment import Measured
from setpoint.models_core.domain.sample import group_rows
from setpoint.models_core.domain.spec import Stored

BANDWIDTHS = (0.2, 0.3, 0.45, 0.7, 1.0, 1.5)
MOST_SETTINGS = 1000
# Twice the gain in left-out log-likelihood that a varying correlation must bring.
REQUIRED_GAIN = 6.0


def by_part(x: Floats, responses: Sequence[Measured], values: Sequence[Floats]) -> tuple[Floats, Floats]:
    """Values as a matrix of parts by responses (NaN where unmeasured), and each part's setting among the runs `x`."""
    width = 1 + max(int(response.replicates.max()) for response in responses)
    matrix = np.full((len(x), width, len(values)), np.nan)
    for index, (response, column) in enumerate(zip(responses, values, strict=True)):
        matrix[response.runs, response.replicates, index] = column
    return matrix.reshape(-1, len(values)), np.repeat(x, width, axis=0)


def residual_correlation(errors: Floats, df: float, shrink: bool) -> Floats:
    """From the parts that each pair shares. It is shrunk once the responses outnumber half the df."""
    present = np.isfinite(errors)
    filled = np.where(present, errors, 0)
    filled = filled / np.maximum(np.abs(filled).max(axis=0), 1e-300)
    shared = (filled**2).T @ present
    correlation = filled.T @ filled / np.maximum(np.sqrt(shared * shared.T), 1e-300)
    # Few shared parts would give ±1 by chance; they count in proportion.
    counts = present.T.astype(float) @ present
    correlation *= counts / np.maximum(np.minimum.outer(np.diag(counts), np.diag(counts)), 1)
    if shrink:
        correlation *= min(1.0, df / (2 * errors.shape[1]))
    np.fill_diagonal(correlation, 1)
    values, vectors = np.linalg.eigh(correlation)
    return _normalised((vectors * np.maximum(values, 1e-8)) @ vectors.T)


class CorrelationSurface(Stored):
    """A kernel-weighted sum of scatter matrices and the overall correlation: positive definite everywhere."""

    units: StoredFloats
    scatters: StoredFloats
    overall: StoredFloats
    bandwidth: float

    def at(self, units: Floats) -> Floats:
        return np.concatenate(
            [self._pool(self.kernel(units[part])) for part in batches(len(units), len(self.units))]
        )

    def kernel(self, units: Floats) -> Floats:
        distances = (
            np.sum(units**2, axis=1)[:, None] + np.sum(self.units**2, axis=1) - 2 * units @ self.units.T
        )
        return np.exp(-np.maximum(distances, 0) / self.bandwidth**2)

    def left_out_deviance(self, df: Ints) -> float:
        correlations = self._pool(self.kernel(self.units) * (1 - np.eye(len(self.units))))
        misfit = np.trace(np.linalg.solve(correlations, self.scatters), axis1=1, axis2=2)
        return float(df @ np.linalg.slogdet(correlations)[1] + misfit.sum())

    def _pool(self, kernel: Floats) -> Floats:
        return _normalised(np.tensordot(kernel, self.scatters, 1) + len(self.overall) * self.overall)


def correlation_surface(standardised: Floats, units: Floats, overall: Floats) -> CorrelationSurface | None:
    """From replicates of every response, scaled by their own sd. None unless it predicts better than a constant."""
    complete = np.isfinite(standardised).all(axis=1)
    values, units = standardised[complete], units[complete]
    first, index = group_rows(units)
    counts = np.bincount(index)
    replicated = counts > 1
    if not 4 <= replicated.sum() <= MOST_SETTINGS:
        return None
    sums = np.array([np.bincount(index, column) for column in values.T]).T
    deviations = values - (sums / counts[:, None])[index]
    scatters = np.zeros((len(first), len(overall), len(overall)))
    np.add.at(scatters, index, deviations[:, :, None] * deviations[:, None, :])
    surfaces = [
        CorrelationSurface(
            units=units[first][replicated], scatters=scatters[replicated], overall=overall, bandwidth=b
        )
        for b in (*BANDWIDTHS, 1e6)
    ]
    deviances = [surface.left_out_deviance(counts[replicated] - 1) for surface in surfaces]
    best = int(np.argmin(deviances))
    return surfaces[best] if deviances[-1] - deviances[best] > REQUIRED_GAIN else None


def _normalised(scatter: Floats) -> Floats:
    scales = np.sqrt(np.diagonal(scatter, axis1=-2, axis2=-1))
    return scatter / scales[..., :, None] / scales[..., None, :]
