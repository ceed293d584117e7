"""Finds factors that tuning flattened although they matter.

A nearly flat factor acts as a slope, so Newton steps cannot see an effect that has no overall slope: a bowl,
a wave or a pure interaction. Score tests on the residuals can, for almost nothing.
"""

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from models_core.domain.arrays import Flags, Floats
from models_core.kernels.process import GaussianProcess

# Over a factor's range.
HALF_WAVES = np.arange(2, 8)
# In log θ: a factor this far below what its residuals call for will not get there by steps.
FAR_BELOW = 2.0


def revived_start(process: GaussianProcess) -> Floats | None:
    """The logs with such factors made active again; None if there are none."""
    u, alpha, logs = process.runs.u, process.alpha, process.logs.copy()
    by_column = np.maximum(
        _for_waves(u, alpha), np.where(_interacting(u, alpha), logs[:-1].max() - 1, -np.inf)
    )
    wanted = np.full(process.runs.factor_count, -np.inf)
    np.maximum.at(wanted, process.runs.owners, by_column)
    lost = logs[:-1] < wanted - FAR_BELOW
    logs[:-1][lost] = wanted[lost]
    return logs if lost.any() else None


def _for_waves(u: Floats, alpha: Floats) -> Floats:
    """For each column, the log θ that suits the cosine which its residuals follow, or −∞."""
    # cos(nt) is the nth Chebyshev polynomial of cos(t), which saves most of the cosines.
    waves = chebvander(np.cos(np.pi * (u + 0.5)), HALF_WAVES[-1]).transpose(2, 0, 1)[HALF_WAVES]
    waves -= waves.mean(axis=1, keepdims=True)
    strengths = _chi_squared(alpha @ waves, alpha**2 @ waves**2, alpha).round(6)
    suited = np.log(HALF_WAVES**2 / 3)[strengths.argmax(axis=0)]
    return np.where(strengths.max(axis=0) > _threshold(strengths), suited, -np.inf)


def _interacting(u: Floats, alpha: Floats) -> Flags:
    centred = u - u.mean(axis=0)
    weighted = alpha[:, None] * centred
    strengths = _chi_squared(centred.T @ weighted, (centred**2).T @ weighted**2, alpha)
    return strengths.max(axis=0) > _threshold(strengths)


def _chi_squared(scores: Floats, variances: Floats, alpha: Floats) -> Floats:
    return scores**2 / (variances + 1e-9 * alpha @ alpha + 1e-100)


def _threshold(strengths: Floats) -> float:
    """Near the largest that chance would give. A false alarm costs only time: the likelihood decides."""
    return max(6, 2 * np.log(strengths.size))
