"""Which of the ranked columns are more than chance, and which cannot be told apart."""

from dataclasses import dataclass

import numpy as np

from models_core.domain.arrays import Flags, Floats, Ints, batches
from models_core.selection.folds import neighbourhoods, shuffled_rows
from models_core.selection.lasso import Singles
from models_core.selection.options import CtqOptions
from models_core.selection.parts import Parts
from models_core.selection.ranking import Ranking, Training
from models_core.selection.refit import SHORTLIST, Refit, strongest

# A correlated column is selected with its leader if its z² is this close: a likelihood ratio under about 7.
STAND_IN_MARGIN = 4


@dataclass(frozen=True)
class Findings:
    """`groups` hold two columns or more, in the ranking's order."""

    selected: Flags
    groups: list[Ints]


def find(parts: Parts, training: Training, ranking: Ranking, options: CtqOptions) -> Findings:
    refit = Refit(training.x, training.outcome)
    chance = _Chance(parts, training, options)
    directions = _unit_length(training.scores.T)
    leaders = _beyond_chance(refit, ranking.order[:SHORTLIST], chance, options.false_discovery_rate)
    selected = np.zeros(len(directions), dtype=bool)
    for leader, z in refit.contests(leaders).items():
        as_good = z**2 >= z[leader] ** 2 - STAND_IN_MARGIN
        selected |= as_good & _move_with(leader, directions, options)
    return Findings(selected, _groups(ranking.order, selected, directions, options))


def _beyond_chance(
    refit: Refit, shortlist: Ints, chance: "_Chance", false_discovery_rate: float
) -> list[int]:
    """Columns enter while the number that chance would bring as far is a small share of those found."""
    leaders: list[int] = []
    while len(leaders) < refit.most_leaders:
        z, residuals = refit.evidence(leaders)
        evidence, best_by_chance = chance.weigh(z, residuals)
        best = strongest(np.where(z < refit.entry, 0, evidence), shortlist)
        p_value = (np.count_nonzero(best_by_chance >= evidence[best]) + 1) / (len(best_by_chance) + 1)
        # A Poisson count with mean m is above 0 with chance 1 − exp(−m).
        if z[best] < refit.entry or p_value > 1 - np.exp(-false_discovery_rate * (len(leaders) + 1)):
            break
        leaders.append(best)
    return leaders


class _Chance:
    """What shuffled outcomes give, over all parts and also within lots or periods.

    Drift and lots make chance agreement over all parts common. A cause still shows among neighbouring parts.
    """

    def __init__(self, parts: Parts, training: Training, options: CtqOptions) -> None:
        random = np.random.default_rng(training.seed)
        self.shuffles = shuffled_rows(parts.lots, parts.times is not None, options.shuffles, random)
        self.directions = _unit_length(training.x.T)
        self.neighbours = neighbourhoods(parts.lots, parts.times)
        self.local_directions = _unit_length(self._local(training.x.T)) if self.neighbours.any() else None

    def weigh(self, z: Floats, residuals: Floats) -> tuple[Floats, Floats]:
        """Each column's evidence in its own chance spreads, and the greatest of any column in each shuffle."""
        singles = residuals.astype(np.float32)[None]
        views = [np.vstack([z, self._shuffled(singles, self.directions)])]
        if self.local_directions is not None:
            local = self._local(singles)
            views.append(
                np.vstack([_z(local, self.local_directions), self._shuffled(local, self.local_directions)])
            )
        # A column that drifts has a wide spread. It must not set the bar for the others.
        evidence = np.max([view / np.sqrt(np.mean(view**2, axis=0)).clip(min=1) for view in views], axis=0)
        return evidence[0], evidence[1:].max(axis=1)

    def _shuffled(self, residuals: Singles, directions: Singles) -> Singles:
        return np.vstack(
            [_z(residuals[0, self.shuffles[some]], directions) for some in batches(*self.shuffles.shape)]
        )

    def _local(self, rows: Singles) -> Singles:
        sizes = np.bincount(self.neighbours)
        means = np.add.reduceat(rows, np.cumsum(sizes) - sizes, axis=1, dtype=float) / sizes
        return rows - means.astype(np.float32)[:, self.neighbours]


def _z(residuals: Singles, directions: Singles) -> Singles:
    return np.abs(_unit_length(residuals) @ directions.T) * (residuals.shape[1] - 1) ** 0.5


def _unit_length(rows: Singles) -> Singles:
    centred = rows - rows.mean(axis=1, keepdims=True)
    return centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-12)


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
