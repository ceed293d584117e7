"""Simulates the lack-of-fit F without refitting, and compares it with the distribution behind its p-values."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from scipy.special import fdtr, fdtri

from setpoint.models_core.domain.arrays import Floats, Ints, batches
from setpoint.models_core.domain.spec import Record
from setpoint.models_core.screening.lack_of_fit import SIGNIFICANCE, LackOfFitTest, LssvrLackOfFit


@dataclass(frozen=True)
class SimulatedF:
    """`at_means` is F around the true means; `null` is F from the same noise with no lack of fit."""

    at_means: Floats
    null: Floats
    noncentrality: float


def simulate_f(test: LackOfFitTest, means: Floats, replications: int, seed: int) -> SimulatedF:
    """`means` are by design point, in units of the noise's sd.

    In the eigenbasis, SS_lof = Σa(z + δ)² = Σaz² + 2Σaδz + Σaδ², with standard normal z.
    The middle sum is all that the means add to the work, and pure error is one χ².
    """
    rng = np.random.Generator(np.random.SFC64(seed))
    shares, shifts = test.eigenvalues / test.df, test.spectrum.rotate(means - means.mean())
    slopes = 2 * shares * _evened_out(shifts, shares)
    squares, cross = np.empty((2, replications))
    for part in batches(replications, 32 * len(shares)):
        z = _normals(rng, len(squares[part]), len(shares))
        cross[part] = z @ slopes.astype(np.float32)
        squares[part] = np.square(z, out=z) @ shares.astype(np.float32)
    pure_error = rng.chisquare(test.runs.pure_error_df, replications) / test.runs.pure_error_df
    offset = shares @ shifts**2
    return SimulatedF(
        np.maximum(squares + cross + offset, 0) / pure_error, squares / pure_error, float(offset * test.df)
    )


def _normals(rng: np.random.Generator, rows: int, columns: int) -> NDArray[np.float32]:
    """Box and Muller's, in single precision: vectorised, it is three times as fast as `standard_normal`."""
    uniform, turns = rng.random((2, (rows + 1) // 2, columns), dtype=np.float32)
    radii, angles = np.sqrt(-2 * np.log(1 - uniform)), 2 * np.pi * turns
    return np.vstack([radii * np.cos(angles), radii * np.sin(angles)])[:rows]


def _evened_out(shifts: Floats, shares: Floats) -> Floats:
    """Signs of eigenvectors are arbitrary, as are axes among equal eigenvalues. Only each length counts."""
    _, group, sizes = np.unique(np.round(shares / shares.max(), 7), return_inverse=True, return_counts=True)
    return np.sqrt(np.bincount(group, shifts**2) / sizes)[group]


Trust = Literal["accurate", "conservative", "liberal"]
Cdf = Callable[[Floats], Floats]
CURVE_POINTS = 200
STRETCH = 16
# How far a 5% test's real rate may stray, beyond what the simulation's own error explains.
LEEWAY = 0.01
# Beyond this, the non-central series is slow and Patnaik's central F is as good as exact.
LARGE_NONCENTRALITY = 1e5


class FDensities(Record):
    """Both densities of F around the true means, at evenly spaced values."""

    f: list[float]
    simulated: list[float]
    theoretical: list[float]
    running_gap: list[float] = Field(description="D²: the mean squared gap between them up to each value.")


class CheckedResponse(Record):
    name: str
    verdict: Trust = Field(description="Of `p_value`: `conservative` is too large, `liberal` too small.")
    rejection_rate: float = Field(description="How often the 5% test rejects when there is no lack of fit.")
    adjusted_verdict: Trust = Field(description="The same for `adjusted_p_value`, which `screen` goes by.")
    adjusted_rejection_rate: float
    standard_error: float = Field(description="Of a rejection rate near 5%, from the number of replications.")
    simulated_p_value: float = Field(description="Of the observed F; it needs no F approximation.")
    rejection_rate_at_means: float = Field(
        description="How often the 5% test rejects around the true means, which smoothing partly misses."
    )
    ks_distance: float = Field(description="The largest gap between the two distribution functions.")
    noncentrality: float
    sd: float = Field(description="Of the simulated noise.")
    lack_of_fit: LssvrLackOfFit
    densities: FDensities


def compare_with_f(name: str, test: LackOfFitTest, simulated: SimulatedF, sd: float) -> CheckedResponse:
    error_df, count = test.runs.pure_error_df, len(simulated.null)
    critical, adjusted = fdtri([test.df, test.adjusted_df], error_df, 1 - SIGNIFICANCE)
    rate, adjusted_rate = (float(np.mean(simulated.null > limit)) for limit in (critical, adjusted))
    standard_error = np.sqrt(SIGNIFICANCE * (1 - SIGNIFICANCE) / count)
    cdf = _noncentral_f(float(test.df), error_df, simulated.noncentrality)
    return CheckedResponse(
        name=name,
        verdict=_trust(rate, standard_error),
        rejection_rate=rate,
        adjusted_verdict=_trust(adjusted_rate, standard_error),
        adjusted_rejection_rate=adjusted_rate,
        standard_error=standard_error,
        simulated_p_value=(1 + np.sum(simulated.null >= test.f)) / (1 + count),
        rejection_rate_at_means=np.mean(simulated.at_means > critical),
        ks_distance=ks_distance(simulated.at_means, cdf),
        noncentrality=simulated.noncentrality,
        sd=sd,
        lack_of_fit=test.table(),
        densities=_densities(simulated.at_means, cdf),
    )


def _trust(rate: float, standard_error: float) -> Trust:
    if abs(rate - SIGNIFICANCE) <= LEEWAY + 2 * standard_error:
        return "accurate"
    return "liberal" if rate > SIGNIFICANCE else "conservative"


def _noncentral_f(df: float, error_df: float, noncentrality: float) -> Cdf:
    from scipy import stats

    if 0 < noncentrality < LARGE_NONCENTRALITY:
        return lambda f: stats.ncf.cdf(f, df, error_df, noncentrality)
    total = df + noncentrality
    return lambda f: fdtr(min(total**2 / (total + noncentrality), 1e9), error_df, f * df / total)


def ks_distance(draws: Floats, cdf: Cdf) -> float:
    """Kolmogorov and Smirnov's. `cdf` is slow, so it skips the stretches whose ends show that the gap is elsewhere."""
    draws, count = np.sort(draws), len(draws)

    def largest_gap(ranks: Ints, heights: Floats) -> float:
        return float(np.maximum((ranks + 1) / count - heights, heights - ranks / count).max())

    ends = np.append(np.arange(0, count, STRETCH), count - 1)
    heights = cdf(draws[ends])
    bounds = np.maximum((ends[1:] + 1) / count - heights[:-1], heights[1:] - ends[:-1] / count)
    ranks = np.flatnonzero(np.repeat(bounds >= largest_gap(ends, heights), STRETCH)[:count])
    return max(largest_gap(ends, heights), largest_gap(ranks, cdf(draws[ranks])))


def _densities(draws: Floats, cdf: Cdf) -> FDensities:
    """Both as averages over narrow bins; the simulated one is then smoothed by Silverman's rule."""
    from scipy.ndimage import gaussian_filter1d

    low, lower_quartile, upper_quartile, high = np.quantile(draws, [0, 0.25, 0.75, 0.99])
    # With very few df the tail is so long that the rest would fill one bin.
    high = min(high, upper_quartile + 8 * (upper_quartile - lower_quartile))
    edges, step = np.linspace(max(low - (lower_quartile - low), 0), high, CURVE_POINTS + 1, retstep=True)
    bandwidth = 0.9 * (upper_quartile - lower_quartile) / 1.34 * len(draws) ** -0.2
    simulated = gaussian_filter1d(np.histogram(draws, edges)[0] / len(draws) / step, bandwidth / step)
    theoretical = np.diff(cdf(edges)) / step
    return FDensities(
        f=(edges[1:] - step / 2).tolist(),
        simulated=simulated.tolist(),
        theoretical=theoretical.tolist(),
        running_gap=(np.cumsum((simulated - theoretical) ** 2) / np.arange(1, CURVE_POINTS + 1)).tolist(),
    )
