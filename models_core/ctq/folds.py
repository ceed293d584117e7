"""Ways to divide parts that respect their lots and their order in time."""

import numpy as np

from setpoint.models_core.ctq.outcomes import PartOutcome
from setpoint.models_core.domain.arrays import Floats, Ints

FEWEST_FOLDS = 3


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
