"""Columns that restate a pass or fail outcome together, as one column for each kind of fault does."""

import math
from collections.abc import Mapping

import numpy as np

from setpoint.models_core.ctq.outcomes import PartOutcome
from setpoint.models_core.domain.arrays import Flags

# The share of a flag's parts that may be of the other class, as records have slips.
MOST_SLIPS = 0.02
# The parts that the flags get wrong, as a share of the rarer class.
MOST_ERRORS = 0.1
LEAST_LOG_ODDS = math.log(1e4)


def restating_flags(flags: Mapping[str, Flags], outcome: PartOutcome) -> list[str]:
    """The names of (n,) flags that each mark parts of one class, and between them nearly all of that class."""
    for label in range(len(outcome.members)) if len(outcome.members) == 2 else ():
        in_class = outcome.classes == label
        pure = {
            name: flag
            for name, flag in flags.items()
            if flag.any() and in_class[flag].mean() >= 1 - MOST_SLIPS
        }
        chosen, errors = _cover(pure, in_class)
        # Among many rare flags, some cover a class by chance. Naming them and their errors must be far
        # shorter than naming the class's parts.
        description = len(chosen) * math.log(max(len(flags), 2)) + _log_choose(len(in_class), errors)
        saving = _log_choose(len(in_class), outcome.rarest) - 2 * description
        if errors <= MOST_ERRORS * outcome.rarest and saving > LEAST_LOG_ODDS:
            return chosen
    return []


def _cover(flags: Mapping[str, Flags], in_class: Flags) -> tuple[list[str], int]:
    """Greedily. Gives the flags that add parts of the class, and how many parts they still get wrong."""
    chosen, covered = [], np.zeros(len(in_class), dtype=bool)
    for name in sorted(flags, key=lambda name: -np.count_nonzero(flags[name])):
        if (flags[name] & in_class & ~covered).any():
            chosen.append(name)
            covered |= flags[name]
    return chosen, int(np.count_nonzero(covered != in_class))


def _log_choose(count: int, chosen: int) -> float:
    return math.lgamma(count + 1) - math.lgamma(chosen + 1) - math.lgamma(count - chosen + 1)
