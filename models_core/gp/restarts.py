"""Finds effects that tuning took for noise.

A nearly flat factor acts as a slope, so Newton steps cannot see an effect that has no overall slope: a bowl,
a wave, a pure interaction or fine ripples. Score tests on the residuals can, for almost nothing.
"""

from collections.abc import Iterator

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from setpoint.models_core.domain.arrays import Flags, Floats
from setpoint.models_core.gp.kernels import squared_distances
from setpoint.models_core.gp.process import GaussianProcess

# Over a factor's range.
HALF_WAVES = np.arange(2, 13)
# In log θ: a factor this far below what its residuals call for will not get there by steps.
FAR_BELOW = 2.0
# In standard errors. After a good fit, neighbouring residuals tend to differ, not to agree.
ALIKE = 1.5


def fresh_starts(process: GaussianProcess) -> Iterator[Floats]:
    """Logs from which tuning may reach a better optimum than this one."""
    for propose in (_revived, _rough):
        if (start := propose(process)) is not None:
            yield start


def _rough(process: GaussianProcess) -> Floats | None:
    """If nearest runs have like residuals: length scales that just reach from a run to its neighbour."""
    u, alpha = process.runs.u, process.alpha
    squares = squared_distances(u, u)
    squares.flat[:: len(u) + 1] = np.inf
    gaps = squares.min(axis=1)
    # On a grid several are equally near, and the order of the rows must not pick one.
    products = alpha * ((squares <= (gaps + 1e-9)[:, None]) @ alpha)
    # Most pairs are counted from both ends.
    if products.sum() <= ALIKE * np.sqrt(2 * products @ products):
        return None
    return np.append(np.full(process.runs.factor_count, -np.log(8 * gaps.mean() + 1e-6)), -3.0)


def _revived(process: GaussianProcess) -> Floats | None:
    """With the flattened factors that the residuals follow made active again."""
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
