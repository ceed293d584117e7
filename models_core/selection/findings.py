"""Which of the ranked columns are more than chance, and which cannot be told apart."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from models_core.domain.arrays import Flags, Floats, Ints, batches
from models_core.selection.folds import shuffled_rows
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
    directions = _unit_length(training.x.T)
    random = np.random.default_rng(training.seed)
    shuffles = shuffled_rows(parts.lots, parts.times is not None, options.shuffles, random)
    refit = Refit(training.x, training.outcome)
    leaders = _beyond_chance(refit, ranking.order[:SHORTLIST], directions, shuffles, options)
    selected = np.zeros(len(directions), dtype=bool)
    for leader, z in refit.contests(leaders).items():
        as_good = z**2 >= z[leader] ** 2 - STAND_IN_MARGIN
        selected |= as_good & _move_with(leader, directions, options)
    return Findings(selected, _groups(ranking.order, selected, directions, options))


def _beyond_chance(
    refit: Refit, shortlist: Ints, directions: Singles, shuffles: NDArray[np.int32], options: CtqOptions
) -> list[int]:
    """Columns enter while the number that chance would bring as far is a small share of those found."""
    leaders: list[int] = []
    while len(leaders) < refit.most_leaders:
        z, residuals = refit.evidence(leaders)
        by_chance = _shuffled_evidence(residuals, directions, shuffles)
        # Drift and lots widen the chance spread of some columns. They must not set the bar for the others.
        spread = np.sqrt(np.mean(np.vstack([by_chance, z]) ** 2, axis=0)).clip(min=1)
        best = strongest(z / spread, shortlist)
        exceeded = np.count_nonzero((by_chance / spread).max(axis=1) >= z[best] / spread[best])
        # A Poisson count with mean m is above 0 with chance 1 − exp(−m).
        allowed = 1 - np.exp(-options.false_discovery_rate * (len(leaders) + 1))
        if z[best] < refit.entry or (exceeded + 1) / (len(shuffles) + 1) > allowed:
            break
        leaders.append(best)
    return leaders


def _shuffled_evidence(residuals: Floats, directions: Singles, shuffles: NDArray[np.int32]) -> Singles:
    singles = residuals.astype(np.float32)
    correlations = [_unit_length(singles[shuffles[some]]) @ directions.T for some in batches(*shuffles.shape)]
    return np.abs(np.vstack(correlations)) * (len(residuals) - 1) ** 0.5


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
