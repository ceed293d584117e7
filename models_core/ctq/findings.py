"""Which of the ranked columns are more than chance, and which cannot be told apart."""

from collections.abc import Container
from dataclasses import dataclass

import numpy as np

from setpoint.models_core.ctq.lasso import Singles
from setpoint.models_core.ctq.options import CtqOptions
from setpoint.models_core.ctq.parts import Parts
from setpoint.models_core.ctq.permutation_test import PermutationTest, unit_length
from setpoint.models_core.ctq.ranking import Ranking
from setpoint.models_core.ctq.refit import SHORTLIST, Refit, strongest
from setpoint.models_core.ctq.training import Training
from setpoint.models_core.domain.arrays import Flags, Ints

# A correlated column is selected with its leader if its z² is this close: a likelihood ratio under about 7.
STAND_IN_MARGIN = 4
# The outcome had a say in which columns are two-sided, which the shuffles do not repeat.
TWO_SIDED_HANDICAP = 5


@dataclass(frozen=True)
class Findings:
    """`groups` hold two columns or more, in the ranking's order."""

    selected: Flags
    groups: list[Ints]


def find(parts: Parts, training: Training, ranking: Ranking, options: CtqOptions) -> Findings:
    refit = Refit(training.x, training.outcome, parts.times)
    chance = PermutationTest(parts, training.x, options.shuffles, training.seed)
    directions = unit_length(training.scores.T)
    leaders = _beyond_chance(
        refit, ranking.order[:SHORTLIST], chance, training.centres, options.false_discovery_rate
    )
    selected = np.zeros(len(directions), dtype=bool)
    for leader, z in refit.contests(leaders).items():
        as_good = z**2 >= z[leader] ** 2 - STAND_IN_MARGIN
        selected |= as_good & _move_with(leader, directions, options)
    return Findings(selected, _groups(ranking.order, selected, directions, options))


def _beyond_chance(
    refit: Refit,
    shortlist: Ints,
    chance: PermutationTest,
    two_sided: Container[int],
    false_discovery_rate: float,
) -> list[int]:
    """Columns enter while the number that chance would bring as far is a small share of those found."""
    leaders: list[int] = []
    while len(leaders) < refit.most_leaders:
        z, residuals = refit.evidence(leaders)
        evidence, best_by_chance = chance.weigh(z, residuals)
        best = strongest(np.where(z < refit.entry, 0, evidence), shortlist)
        as_strong = np.count_nonzero(best_by_chance >= evidence[best])
        p_value = (as_strong * (TWO_SIDED_HANDICAP if best in two_sided else 1) + 1) / (
            len(best_by_chance) + 1
        )
        # A Poisson count with mean m is above 0 with chance 1 − exp(−m).
        if z[best] < refit.entry or p_value > 1 - np.exp(-false_discovery_rate * (len(leaders) + 1)):
            break
        leaders.append(best)
    return leaders


def _move_with(leader: int, directions: Singles, options: CtqOptions) -> Flags:
    return np.abs(directions @ directions[leader]) >= options.group_correlation


def _groups(order: Ints, selected: Flags, directions: Singles, options: CtqOptions) -> list[Ints]:
    """Around each of the top columns in turn, so that a chain of neighbours does not become one group."""
    free = np.ones(len(order), dtype=bool)
    groups = []
    for leader in order[selected[order] | (np.arange(len(order)) < options.max_features)]:
        if free[leader]:
            members = free & _move_with(leader, directions, options)
            free &= ~members
            groups.append(order[members[order]])
    return [group for group in groups if len(group) > 1]
