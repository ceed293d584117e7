"""Ways to divide and to shuffle parts that respect their lots and their order in time."""

import numpy as np
from numpy.typing import NDArray

from models_core.domain.arrays import Floats, Ints
from models_core.selection.outcomes import PartOutcome

FEWEST_FOLDS = 3
# Fewer lots have too few rotations to show that anything is rare.
FEWEST_TO_ROTATE = 100
SMALLEST_NEIGHBOURHOOD = 3


def most_folds(outcome: PartOutcome, lots: Ints) -> int:
    """Every fold needs a part of each class."""
    return min(len(np.unique(lots[rows])) for rows in outcome.members)


def deal_folds(outcome: PartOutcome, lots: Ints, count: int, random: np.random.Generator) -> Ints:
    """Each part's fold. Lots are dealt in turn: the good ones, the mixed ones, then the bad ones."""
    share = np.bincount(lots, outcome.classes) / np.bincount(lots)
    order = np.lexsort([random.random(len(share)), np.ceil(share) + np.floor(share)])
    return (np.argsort(order) % count)[lots]


def periods(times: Floats, count: int) -> Ints:
    """Each part's period, of about equal size. Parts made at one time stay together. `times` is sorted."""
    return np.unique(times.searchsorted(times) * count // len(times), return_inverse=True)[1]


def neighbourhoods(lots: Ints, times: Floats | None) -> Ints:
    """Sets of parts made under like conditions: lots of some size, else short periods, else all the parts."""
    if len(lots) >= SMALLEST_NEIGHBOURHOOD * (lots[-1] + 1):
        return lots
    return np.zeros_like(lots) if times is None else periods(times, int(np.sqrt(len(times))))


def shuffled_rows(lots: Ints, in_time: bool, count: int, random: np.random.Generator) -> NDArray[np.int32]:
    """For each shuffle, the row whose outcome each row takes. `lots` is sorted.

    Lots swap outcomes whole, and in time they rotate, so that runs of failures stay runs: a sensor that
    merely drifts, or differs from lot to lot, matches the shuffles as well as it matches the truth.
    """
    sizes = np.bincount(lots)
    starts = np.cumsum(sizes) - sizes
    places = np.arange(len(lots)) - starts[lots]
    rotate = in_time and len(sizes) >= FEWEST_TO_ROTATE
    rows = np.empty((count, len(lots)), dtype=np.int32)
    for shuffle in rows:
        turned = (lots + random.integers(len(sizes))) % len(sizes)
        donors = turned if rotate else random.permutation(len(sizes))[lots]
        within_lots = np.argsort(lots + random.random(len(lots)), kind="stable")
        shuffle[:] = within_lots[starts[donors] + places % sizes[donors]]
    return rows
