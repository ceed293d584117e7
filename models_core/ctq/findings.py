"""Which of the ranked columns are more than chance, and which cannot be told apart."""

from dataclasses import dataclass

import numpy as np

from setpoint.models_core.ctq.lasso import Singles
from setpoint.models_core.ctq.options import CtqOptions
from setpoint.models_core.ctq.parts import Parts
from setpoint.models_core.ctq.patterns import apply_patterns
from setpoint.models_core.ctq.permutation_test import PermutationTest, unit_length, weigh
from setpoint.models_core.ctq.ranking import Ranking
from setpoint.models_core.ctq.refit import SHORTLIST, Refit, strongest
from setpoint.models_core.ctq.training import Training
from setpoint.models_core.domain.arrays import Flags, Floats, Ints

# A correlated column is selected with its leader if its z² is this close: a likelihood ratio under about 7.
STAND_IN_MARGIN = 4
# The outcome had a say in which columns are two-sided and which patterns are searched. The shuffles have none.
HANDICAP = 5


@dataclass(frozen=True)
class Findings:
    """`groups` hold two columns or more, in the ranking's order."""

    selected: Flags
    groups: list[Ints]


def find(parts: Parts, training: Training, ranking: Ranking, options: CtqOptions) -> Findings:
    refit = Refit(training.x, training.outcome, parts.times)
    directions = unit_length(training.scores.T)
    leaders = _beyond_chance(parts, training, refit, ranking.order[:SHORTLIST], options)
    selected = np.zeros(len(directions), dtype=bool)
    for leader, z in refit.contests(leaders).items():
        as_good = z**2 >= z[leader] ** 2 - STAND_IN_MARGIN
        selected |= as_good & _move_with(leader, directions, options)
    return Findings(selected, _groups(ranking.order, selected, directions, options))


def _beyond_chance(
    parts: Parts, training: Training, refit: Refit, shortlist: Ints, options: CtqOptions
) -> list[int]:
    """Columns enter while the number that chance would bring as far is a small share of those found."""
    chance = PermutationTest(parts, options.shuffles, training.seed)
    columns = chance.views(training.x)
    # The patterns in the search are the best of many, so they must beat the best of all those in the shuffles.
    scaled, every_pattern = training.scaled, []
    if training.patterns:
        blanks = apply_patterns(scaled.blanks, scaled.scores, scaled.missing)
        every_pattern = chance.views(np.hstack([scaled.difference_scores, blanks]))
    plain = len(scaled.scales)
    leaders: list[int] = []
    while len(leaders) < refit.most_leaders:
        z, residuals = refit.evidence(leaders)
        evidence, by_chance = weigh(columns, residuals, z)
        evidence[z < refit.entry] = 0
        # A Poisson count with mean m is above 0 with chance 1 − exp(−m).
        level = 1 - np.exp(-options.false_discovery_rate * (len(leaders) + 1))
        best, bar = strongest(evidence, shortlist), by_chance[:, :plain].max(axis=1)
        if best >= plain:
            bar_for_patterns = np.maximum(bar, weigh(every_pattern, residuals)[1].max(axis=1))
            if _p_value(evidence[best], bar_for_patterns, HANDICAP) <= level:
                leaders.append(best)
                continue
            evidence[plain:] = 0
            best = strongest(evidence, shortlist)
        if _p_value(evidence[best], bar, HANDICAP if best in training.centres else 1) > level:
            break
        leaders.append(best)
    return leaders


def _p_value(evidence: float, best_by_chance: Floats, handicap: int) -> float:
    return (handicap * int(np.count_nonzero(best_by_chance >= evidence)) + 1) / (len(best_by_chance) + 1)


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
