"""Values far beyond chance, such as a slipped decimal or a failed run typed as 0.

Each suspect is judged by a fit without any of them, so that it cannot hide itself or blame the good rows.
"""

import numpy as np
from scipy.special import stdtr

from setpoint.models_core.domain.arrays import Flags, Floats
from setpoint.models_core.domain.sample import Sample
from setpoint.models_core.surfaces.auto import POLYNOMIAL
from setpoint.models_core.surfaces.validation import fit_once

MOST_ROWS = 5000
# A row is a suspect this many robust sds from the fit, or this many interquartile ranges beyond the quartiles.
SUSPECT, FENCE = 3.5, 4.0
MOST_SHARE, MOST_SHARE_OF_ZEROS = 0.15, 0.35
# The chance, over all the rows, below which a value that looks like a typing error is one; and any other value.
SLIP_CHANCE, WILD_CHANCE = 1e-2, 1e-4
SLIP_SDS, WILD_SDS = 5.0, 10.0
# Few runs cannot tell a narrow peak from an excursion, so a value must then be far outside the range of the others.
FEW_RUNS = 100


def wild_values(sample: Sample, bounds: Flags, least_variance: float) -> Flags:
    """Values that are only `bounds` are never wild. The way of recording leaves at least `least_variance`."""
    y, wild = sample.y, np.zeros(len(sample), dtype=bool)
    for suspects in _suspects(sample):
        suspects &= ~bounds
        if (
            suspects.any()
            and (~(rest := ~suspects & ~wild)).mean() <= MOST_SHARE_OF_ZEROS
            and np.ptp(y[rest])
        ):
            wild[suspects] |= _judged(sample, suspects, rest, least_variance)
    return wild


def _suspects(sample: Sample) -> list[Flags]:
    y = sample.y
    zeros = (y == 0) & (np.abs(y[y != 0]).min() > 0.15 * np.ptp(y[y != 0])) & (y.min() >= 0 or y.max() <= 0)
    low, high = np.quantile(y[~zeros], [0.25, 0.75])
    errors = y - fit_once(POLYNOMIAL, sample.thinned(MOST_ROWS)).mean(sample.x)
    sizes = np.abs(errors - np.median(errors))
    far = (sizes > SUSPECT * 1.4826 * np.median(sizes)) | (
        np.abs(y - (low + high) / 2) > (FENCE + 0.5) * (high - low)
    )
    # On few runs the fit may bend to a slip; it then shows as a gap in the values themselves.
    if (ranked := np.sort(y[~zeros]))[0] > 0 and ranked[1] > 4 * ranked[0]:
        far |= y == ranked[0]
    worst = sizes >= np.sort(sizes[far & ~zeros])[-max(int(MOST_SHARE * len(y)), 2) :].min(initial=np.inf)
    return [zeros, far & worst & ~zeros]


def _judged(sample: Sample, suspects: Flags, rest: Flags, least_variance: float) -> Flags:
    clean, y = sample.rows(rest).thinned(MOST_ROWS), sample.y[suspects]
    mean, scale, df, evidence = _predicted(clean, sample.x[suspects])
    scale = np.maximum(scale, np.sqrt(least_variance))
    sds = np.abs(y - mean) / scale
    chance = 2 * len(sample) * stdtr(df, -sds)
    undone = y[:, None] * 10.0 ** np.array([-3, -2, -1, 1, 2, 3])
    fits_undone = (np.abs(undone - mean[:, None]) < 3.5 * scale[:, None]).any(axis=1)
    slip = ((y == 0) | fits_undone) & (np.abs(mean) > 3.5 * scale)
    beyond = np.abs(y - mean) / np.ptp(sample.y[rest])
    # A row that its own replicates contradict is no peak.
    contradicted = np.isin(sample.points.index[suspects], sample.points.index[rest])
    outside = contradicted | (beyond > (2 if len(clean.points) < FEW_RUNS else 0.5))
    far = (sds > WILD_SDS) & (chance < WILD_CHANCE) & outside
    wild = far | (slip & (sds > SLIP_SDS) & (chance < SLIP_CHANCE))
    if wild.any() and clean.y.min() > 0:
        # The long tail of a skewed response is not wild.
        logs = np.log(clean.y)
        mean, scale, df, own = _predicted(clean.with_y(logs), sample.x[suspects])
        if own - (len(clean) - 1) * logs.mean() > evidence - 2:
            wild &= np.abs(np.log(np.maximum(y, 1e-300)) - mean) > SLIP_SDS * scale
    return wild & ~_confirmed(sample, suspects, scale=np.abs(y - sample.y[rest].mean()))


def _predicted(clean: Sample, x: Floats) -> tuple[Floats, Floats, float, float]:
    surface = POLYNOMIAL.fit(clean)
    estimate = surface.predict(x)
    least = 1e-6 * clean.y.var()
    return (
        estimate.mean,
        np.sqrt(estimate.variance + surface.noise_variance + least),
        surface.df,
        surface.log_evidence,
    )


def _confirmed(sample: Sample, suspects: Flags, scale: Floats) -> Flags:
    """Replicates that all agree on a value, other than 0, show the process and not a slip."""
    points = sample.points
    counts, squares = (each[points.index[suspects]] for each in (points.counts, points.squares))
    return (counts > 1) & (squares < 0.01 * counts * scale**2) & (sample.y[suspects] != 0)
