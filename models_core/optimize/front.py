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

from setpoint.models_core.domain.arrays import Floats, Ints
from setpoint.models_core.domain.parallel import parallel_map
from setpoint.models_core.domain.progress import Progress, stage
from setpoint.models_core.optimize.criteria import Criterion
from setpoint.models_core.optimize.goals import Goals
from setpoint.models_core.optimize.optimum import subject_to_conformance
from setpoint.models_core.optimize.search import Peaks, maximise
from setpoint.models_core.predictive.distribution import Forecast

# The other criteria count this much, so that no point is returned that another equals in one and beats in the rest.
TIE_BREAK = 1e-3
# More at a target's end, where the search must follow the whole ridge on which the response meets it.
RIDGE_TIE_BREAK = 0.02
# Points nearer than this share of the front's extent, in every criterion, are one point.
RESOLUTION = 2e-3
# Of a criterion's variation over the region.
LEAST_EXTENT = 0.01


@dataclass(frozen=True)
class Front:
    """Ordered from the best on the first criterion. A regret is a point's farthest from any criterion's best."""

    x: Floats
    regrets: Floats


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
        return np.vstack([self.costs(forecast) for forecast in self.goals.model.predictive.in_batches(x)])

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
            lambda x, effort: score(goals.model.predictive.at(x, effort)),
            goals.region,
            rng,
            starts=starts,
            rugged=goals.rugged,
        ).best

    def _anchors(self, scales: Floats, starts: Floats | None, progress: Progress) -> Floats:
        """The best setting on each criterion; the others, in units of `scales`, break ties."""

        def anchor(index: int) -> Floats:
            weights = np.full(
                len(scales), TIE_BREAK if self.criteria[index].target is None else RIDGE_TIE_BREAK
            )
            weights[index] = 1
            return self._lowest(lambda costs: 100 * costs @ (weights / scales), starts)

        return np.array(parallel_map(anchor, range(len(scales)), progress, len(self.goals.model.runs)))

    def _extent(self, anchors: Floats) -> Floats:
        return np.maximum(np.ptp(self._costs_at(anchors), axis=0), LEAST_EXTENT * self._typical)

    def front(self, count: int, progress: Progress) -> Front:
        size = len(self.criteria)
        share = size / (size + max(count, size))
        safest = None if self.safest is None else self.safest.x[:1]
        anchors = self._anchors(self._typical, safest, stage(progress, 0, share))
        # A criterion can vary far more over the region than along the front, and its tie-break then pulls it in.
        anchors = self._anchors(self._extent(anchors), anchors, stage(progress, share, 2 * share))
        ends, extent = self._costs_at(anchors), self._extent(anchors)

        def between(weights: Floats) -> Floats:
            def shortfall(costs: Floats) -> Floats:
                gaps = (costs - weights @ ends) / extent
                return gaps.max(axis=1) + TIE_BREAK * gaps.sum(axis=1)

            return self._lowest(shortfall, np.array([anchors[weights.argmax()]]))

        conflict = (np.ptp(ends, axis=0) > RESOLUTION * extent).any()
        inner = parallel_map(
            between,
            _mixtures(size, count) if conflict else [],
            stage(progress, 2 * share, 1),
            len(self.goals.model.runs),
        )
        x = np.vstack([anchors, *inner])
        costs = self._costs_at(x)
        costs = (costs - costs.min(axis=0)) / extent
        kept = _unbeaten(costs)
        return Front(x[kept], costs[kept].max(axis=1))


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
