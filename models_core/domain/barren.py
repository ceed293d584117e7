"""Barren settings: those at which the runs gave no value, most likely because they made no part to measure."""

import numpy as np
from scipy.special import bdtrc

from setpoint.models_core.domain.arrays import Flags, Floats, Ints, batches
from setpoint.models_core.domain.sample import group_rows
from setpoint.models_core.domain.space import FactorSpace
from setpoint.models_core.domain.tested_region import Exclusions, spacing

# Settings nearer than this share of the ranges are replicates.
SAME = 0.05
# The share of its replicates or neighbours that must have given no value.
MOSTLY = 0.75
# Up to this many settings, each speaks for itself. Among more, blanks must cluster beyond this chance.
FEW_IN_HISTORY, FEW_IN_DESIGN, CHANCE = 50, 300, 0.01
NEIGHBOURS = (1, 5, 10, 20)
# One stretch of failed rows counts alone only if it is this long.
LONG_OUTAGE = 10
MOST_EXAMINED, MOST_CUTS, MOST_HOLES = 400, 24, 100


def barren_runs(space: FactorSpace, x: Floats, row_numbers: Ints, failed: Flags, history: bool) -> Flags:
    """(runs,): those of the `failed` runs, among `x` (runs, factors), that are no accident."""
    if not failed.any():
        return failed
    unit = space.to_unit(x) * ~space.covariates[space.unit_owners]
    first, index = group_rows(unit)
    settings, counts, failures = (
        unit[first],
        np.bincount(index),
        np.bincount(index[failed], minlength=len(first)),
    )
    # Failed rows in succession have one cause, which may be a gauge that was down.
    outages = np.zeros(len(first), dtype=np.intp)
    outages[index[failed]] = row_numbers[failed] - np.argsort(np.argsort(row_numbers[failed]))
    suspects = np.flatnonzero(failures >= MOSTLY * counts)
    few = len(settings) <= (FEW_IN_HISTORY if history else FEW_IN_DESIGN)
    level, lengths = CHANCE / max(len(suspects), 1) / len(NEIGHBOURS), (settings**2).sum(axis=1)

    def is_cluster(near: Ints) -> bool:
        blank, total = failures[near].sum(), counts[near].sum()
        return bool(
            blank >= MOSTLY * total
            and bdtrc(blank - 1, total, failed.mean()) < level
            and (blank >= LONG_OUTAGE or len(set(outages[near[failures[near] > 0]])) > 1)
        )

    def is_barren(suspect: int) -> bool:
        squares = lengths + lengths[suspect] - 2 * (settings @ settings[suspect])
        if few:
            return bool(failures[near := squares < SAME**2].sum() >= MOSTLY * counts[near].sum())
        nearest = np.argpartition(squares, NEIGHBOURS[-1])[: NEIGHBOURS[-1]]
        nearest = nearest[np.argsort(squares[nearest], kind="stable")]
        return any(is_cluster(nearest[:size]) for size in NEIGHBOURS)

    return failed & np.isin(index, list(filter(is_barren, suspects[:: 1 + len(suspects) // MOST_EXAMINED])))


def exclusions(space: FactorSpace, barren: Floats, fruitful: Floats) -> Exclusions:
    """What keeps away from the `barren` settings and leaves every `fruitful` one. Both are (runs, factors).

    A setting outside the hull of the fruitful ones is cut off at that hull. One inside it, or barely outside, gets a
    hole that reaches halfway to the nearest fruitful one.
    """
    scales = _scales(space)
    barren, fruitful = (np.unique(each * (scales > 0), axis=0) for each in (barren, fruitful))
    radii = np.concatenate(
        [
            spacing(barren[part], fruitful, scales).min(axis=1) / 2
            for part in batches(len(barren), fruitful.size)
        ]
    )
    order = np.argsort(-radii, kind="stable")
    barren, radii, numeric = barren[order], radii[order], scales * ~space.categorical
    cuts, ends, clearance = list[Floats](), list[float](), np.zeros(len(barren))
    hull, scaled = fruitful * numeric, barren * numeric
    for place in range(min(len(barren), MOST_HOLES)):
        if len(cuts) == MOST_CUTS or clearance[place] > radii[place] / 2:
            continue
        if (direction := _away_from_hull(hull, scaled[place])) is not None:
            end = (hull @ direction).max()
            clearance = np.maximum(clearance, scaled @ direction - end)
            length = np.linalg.norm(direction * numeric)
            cuts.append(direction * numeric / length)
            ends.append(end / length + 1e-8)
    holes = np.flatnonzero(clearance < radii / 2)[:MOST_HOLES]
    return Exclusions(
        cuts=np.array(cuts), ends=np.array(ends), holes=barren[holes], radii=radii[holes], scales=scales
    )


def _scales(space: FactorSpace) -> Floats:
    """A range is 1 long, as is a change of level. Covariates do not count: production cannot keep away from them."""
    return np.where(space.categorical, 1, 1 / np.ptp(space.coded_ends, axis=0)) * ~space.covariates


def _away_from_hull(points: Floats, outsider: Floats) -> Floats | None:
    """The unit vector to `outsider` from the nearest point of the convex hull, or None from inside it."""
    from scipy.optimize import nnls

    # Lawson and Hanson's least-distance problem: the residual is normal to the nearest face.
    matrix = np.vstack([(points - outsider).T, np.ones(len(points))])
    weights = nnls(matrix, np.r_[np.zeros(len(outsider)), 1])[0]
    gap = -matrix[:-1] @ weights / weights.sum()
    return gap / np.linalg.norm(gap) if np.linalg.norm(gap) > 1e-4 else None
