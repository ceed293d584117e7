"""A Pareto front: the settings that no other beats on every criterion.

Each point minimises the worst shortfall from a reference point (Pascoletti and Serafini), which also reaches
the concave parts of a front that weighted sums skip.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement
from math import comb

import numpy as np

from models_core.domain.arrays import Floats, Ints
from models_core.domain.parallel import parallel_map
from models_core.domain.progress import Progress, stage
from models_core.inference.forecast import Forecast
from models_core.optimize.criteria import Criterion
from models_core.optimize.goals import Goals
from models_core.optimize.optimum import subject_to_conformance
from models_core.optimize.search import Peaks, maximise

# The other criteria count this much, so that no point is returned that another equals in one and beats in the rest.
TIE_BREAK = 1e-3
# More at the ends, where the search must follow the whole ridge on which a response meets its target.
ANCHOR_TIE_BREAK = 0.02
# Points nearer than this share of the front's extent, in every criterion, are one point.
RESOLUTION = 2e-3


@dataclass(frozen=True)
class Front:
    """Ordered from the best on the first criterion. `compromise` is the least far from any criterion's best."""

    x: Floats
    compromise: int


@dataclass(frozen=True)
class FrontSearch:
    """With `least`, only settings of at least that conformance count. `safest` are its peaks, where it matters."""

    goals: Goals
    criteria: list[Criterion]
    least: float | None
    safest: Peaks | None

    def costs(self, forecast: Forecast) -> Floats:
        return np.array([criterion.cost(forecast) for criterion in self.criteria]).T

    def _costs_at(self, x: Floats) -> Floats:
        return np.vstack([self.costs(forecast) for forecast in self.goals.model.law.in_batches(x)])

    @cached_property
    def _typical(self) -> Floats:
        """How much each criterion varies over the region."""
        sample = self.goals.region.sample(64, np.random.default_rng(self.goals.seed))
        costs = self._costs_at(sample if self.safest is None else np.vstack([self.safest.x, sample]))
        return np.maximum(np.ptp(costs, axis=0), 1e-9 * np.abs(costs).max(axis=0) + 1e-100)

    def _lowest(self, cost: Callable[[Floats], Floats], starts: Floats | None) -> Floats:
        goals, rng = self.goals, np.random.default_rng(self.goals.seed)

        def score(forecast: Forecast) -> Floats:
            return -cost(self.costs(forecast))

        if self.least is not None and self.safest is not None:
            return subject_to_conformance(goals, score, self.least, self.safest, rng).best
        return maximise(
            lambda x, effort: score(goals.model.law.at(x, effort)), goals.region, rng, starts=starts
        ).best

    def _anchor(self, index: int) -> Floats:
        weights = np.where(np.arange(len(self.criteria)) == index, 1, ANCHOR_TIE_BREAK) / self._typical
        return self._lowest(
            lambda costs: 100 * costs @ weights, None if self.safest is None else self.safest.x[:1]
        )

    def front(self, count: int, progress: Progress) -> Front:
        size = len(self.criteria)
        anchors = np.array(
            parallel_map(self._anchor, range(size), stage(progress, 0, size / max(count, size)))
        )
        ends = self._costs_at(anchors)
        extent = np.maximum(np.ptp(ends, axis=0), 0.01 * self._typical)

        def between(weights: Floats) -> Floats:
            def shortfall(costs: Floats) -> Floats:
                gaps = (costs - weights @ ends) / extent
                return gaps.max(axis=1) + TIE_BREAK * gaps.sum(axis=1)

            return self._lowest(shortfall, np.array([anchors[weights.argmax()]]))

        inner = parallel_map(between, _mixtures(size, count), stage(progress, size / max(count, size), 1))
        x = np.vstack([anchors, *inner])
        costs = self._costs_at(x)
        costs = (costs - costs.min(axis=0)) / extent
        kept = _unbeaten(costs)
        return Front(x[kept], int(costs[kept].max(axis=1).argmin()))


def _mixtures(size: int, count: int) -> list[Floats]:
    """Das and Dennis's even weights, on the finest lattice of at most `count` points, without its corners."""
    parts = max(
        parts for parts in range(1, count + 1) if parts == 1 or comb(parts + size - 1, parts) <= count
    )
    picks = combinations_with_replacement(range(size), parts)
    return [np.bincount(pick, minlength=size) / parts for pick in picks if len(set(pick)) > 1]


def _unbeaten(costs: Floats) -> Ints:
    kept: list[int] = []
    for index in np.argsort(costs.sum(axis=1), kind="stable"):
        if not (costs[kept] <= costs[index] + RESOLUTION).all(axis=1).any():
            kept.append(int(index))
    return np.array(kept)[np.lexsort(costs[kept].T[::-1])]
