"""The fixed points at which the predictive distribution is integrated: a folded rank-1 lattice."""

from dataclasses import dataclass
from enum import Enum
from functools import cache

import numpy as np
from scipy.special import gammaincinv, ndtri

from setpoint.models_core.domain.arrays import Floats, Ints
from setpoint.models_core.domain.covariates import ObservedVariation

# Primes, each with a generator of its multiplicative group.
GENERATORS = {61: 2, 251: 6, 509: 2, 1021: 10, 4093: 2, 16381: 2, 65521: 17}


@cache
def lattice(prime: int, dimensions: int) -> Floats:
    """(prime − 1) / 2 points, a row for each dimension; every row alone is the midpoint rule.

    Built component by component with the FFT (Nuyens and Cools), the first dimensions counting most.
    """
    half = (prime - 1) // 2
    powers = [1]
    for _ in range(half - 1):
        powers.append(powers[-1] * GENERATORS[prime] % prime)
    folded = np.minimum(powers, prime - np.array(powers))
    fraction = folded / prime
    kernel = 2 * np.pi**2 * (fraction**2 - fraction + 1 / 6)
    spectrum = np.fft.rfft(kernel)
    product = np.ones(half)
    shifts: list[int] = []
    for dimension in range(dimensions):
        errors = np.fft.irfft(spectrum * np.conj(np.fft.rfft(product)), half)
        errors[shifts[-half // 2 :]] = np.inf
        # Equally good choices differ only by rounding, which must not decide between them.
        shifts.append(int(np.argmax(errors <= errors.min() + 1e-9 * product.sum())))
        product *= 1 + np.roll(kernel, -shifts[-1]) * 0.3 / (1 + dimension / 2)
    return (np.array([np.roll(folded, -shift) for shift in shifts]) - 0.5) / half


class Effort(Enum):
    """ROUGH ignores the responses' correlation, SEARCH is smooth and near, FINE is what gets reported."""

    ROUGH = 0
    SEARCH = 1
    FINE = 2


@dataclass(frozen=True)
class Nodes:
    """`radii` turn normal variates into each response's t; `uniforms` drive the sequential conditioning.

    `offsets` are the factors' wander in coded units (one row of zeros without wander), under `offset_weights`.
    `weights` are for integrands that use the radii too. Where offsets repeat, `repeats` gives the first node of each
    distinct one, and each node's place among those.
    """

    radii: Floats
    uniforms: Floats
    weights: Floats
    offsets: Floats
    offset_weights: Floats
    repeats: tuple[Ints, Ints] | None = None


def t_radii(df: Floats, quantiles: Floats) -> Floats:
    """√(χ²/df) by response. Sharing the quantile makes the distribution a multivariate t when the df are equal."""
    by_df = {value: np.sqrt(2 * gammaincinv(value / 2, quantiles) / value) for value in set(df.tolist())}
    return np.array([by_df[value] for value in df.tolist()]).reshape(len(df), len(quantiles))


def make_nodes(
    df: Floats,
    input_noise: Floats,
    effort: Effort,
    entangled: bool,
    observed: ObservedVariation | None = None,
) -> Nodes:
    """`entangled` responses nearly determine each other, which makes the integrand steep."""
    wandering = np.flatnonzero(input_noise if observed is None else input_noise * ~observed.columns)
    count = len(wandering)
    dimensions = count + (observed is not None)
    points = lattice(_prime(len(df), dimensions, effort, entangled), dimensions + max(len(df), 1))
    if observed is not None:
        rows, points = observed.rows_at(points[0]), points[1:]
    offsets, offset_weights = np.zeros((1, len(input_noise))), np.ones(1)
    if count:
        # Drawn wider than the wander and weighted back, so that failures in parts per million are seen.
        widening = 1 + 0.8 / count**0.75 if effort is Effort.FINE else 1.0
        normals = ndtri(points[:count]) * widening
        offset_weights = np.exp(-0.5 * (1 - widening**-2) * np.sum(normals**2, axis=0))
        offset_weights /= offset_weights.sum()
        normals /= np.sqrt(normals**2 @ offset_weights)[:, None]
        offsets = np.zeros((points.shape[1], len(input_noise)))
        offsets[:, wandering] = normals.T * input_noise[wandering]
    # Squaring crowds the nodes where the noise turns out large, which is where good settings fail.
    roots = points[count]
    weights = roots * offset_weights
    repeats = None
    if observed is not None:
        if not count:
            offsets, offset_weights = (
                np.zeros((len(rows), len(input_noise))),
                np.full(len(rows), 1 / len(rows)),
            )
            repeats = np.unique(rows, return_index=True, return_inverse=True)[1:]
        offsets[:, observed.columns] = observed.offsets[rows]
        weights, offset_weights = observed.balanced(weights, rows), observed.balanced(offset_weights, rows)
    return Nodes(
        t_radii(df, roots**2), points[count + 1 :], weights / weights.sum(), offsets, offset_weights, repeats
    )


def _prime(responses: int, wandering: int, effort: Effort, entangled: bool) -> int:
    if effort is Effort.ROUGH:
        return 61
    if effort is Effort.SEARCH:
        return 509 if wandering else 61 if responses <= 2 else 251
    if not wandering and responses <= 2:
        return 4093 if entangled else 509
    if responses + wandering <= (5 if wandering else 4):
        return 16381 if entangled else 4093
    return 65521 if entangled else 16381
