"""Simulates the lack-of-fit F statistic without refitting anything."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from models_core.domain.arrays import Floats, batches
from models_core.screening.lack_of_fit import LackOfFitTest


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
