"""A Pareto front: the settings that no other beats on every criterion.

Each point minimises the worst shortfall from a reference point (Pascoletti and Serafini), which also reaches
the concave parts of a front that weighted sums skip.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement
from math import comb

import numpy as np

from setpoint.models_core.domain.arrays import Flags, Floats, Ints
from setpoint.models_core.domain.parallel import parallel_map
from setpoint.models_core.domain.progress import Progress, stage
from setpoint.models_core.optimize.criteria import Criterion
from setpoint.models_core.optimize.goals import Goals
from setpoint.models_core.optimize.lockstep import Lockstep, Losses
from setpoint.models_core.optimize.optimum import subject_to_conformance
from setpoint.models_core.optimize.search import Peaks, maximise
from setpoint.models_core.predictive.distribution import Forecast
from setpoint.models_core.predictive.quadrature import Effort

# The other criteria count this much, so that no point is returned that another equals in one and beats in the rest.
TIE_BREAK = 1e-3
# More at a target's end, where the search must follow the whole ridge on which the response meets it.
RIDGE_TIE_BREAK = 0.02
# Points nearer than this share of the front's extent, in every criterion, are one point.
RESOLUTION = 2e-3
# Of a criterion's variation over the region.
LEAST_EXTENT = 0.01
# Of the front's extent. A soft maximum has no crease to slow the search, and its optimum is still on the front.
SOFTNESS, ROUNDING = 0.01, 0.02
TOLERANCE = 1e-5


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
        """(criteria, settings)."""
        return np.array([criterion.cost(forecast) for criterion in self.criteria])

    def _costs_at(self, x: Floats, effort: Effort = Effort.FINE) -> Floats:
        return np.hstack([self.costs(each) for each in self.goals.model.predictive.in_batches(x, effort)])

    @cached_property
    def _typical(self) -> Floats:
        """How much each criterion varies over the region."""
        sample = self.goals.region.sample(64, np.random.default_rng(self.goals.seed))
        costs = self._costs_at(sample if self.safest is None else np.vstack([self.safest.x, sample]))
        return np.maximum(np.ptp(costs, axis=1), 1e-9 * np.abs(costs).max(axis=1) + 1e-100)

    @cached_property
    def _has_target(self) -> Flags:
        return np.array([criterion.target is not None for criterion in self.criteria])

    @cached_property
    def _lockstep(self) -> Lockstep | None:
        """None where each point needs a search of its own: on steps, among holes, or at a bound on conformance."""
        region = self.goals.region
        if self.least is not None or region.holes or (region.box.stepped & ~region.space.categorical).any():
            return None
        return Lockstep(self._costs_at, region, self.goals.rugged, np.random.default_rng(self.goals.seed))

    def _one_by_one(self, losses: Losses, starts: Sequence[Floats | None], progress: Progress) -> Floats:
        goals = self.goals

        def lowest(search: int) -> Floats:
            def score(forecast: Forecast) -> Floats:
                return -losses(self.costs(forecast)[:, None], np.array([search]))[0]

            rng = np.random.default_rng(goals.seed)
            if self.least is not None and self.safest is not None:
                return subject_to_conformance(goals, score, self.least, self.safest, rng).best
            return maximise(
                lambda x, effort: score(goals.model.predictive.at(x, effort)),
                goals.region,
                rng,
                starts=starts[search],
                rugged=goals.rugged,
            ).best

        return np.array(parallel_map(lowest, range(len(starts)), progress, len(goals.model.runs)))

    def _end_losses(self, scales: Floats, rounding: float = 0) -> Losses:
        """Each criterion, with the others breaking ties. `rounding` takes the crease out of a target's ridge."""
        weights = np.where(np.eye(len(scales)), 1, np.where(self._has_target, RIDGE_TIE_BREAK, TIE_BREAK))
        blunt = self._has_target * (rounding > 0)

        def losses(costs: Floats, searches: Ints) -> Floats:
            scaled = costs / scales[:, None, None]
            scaled[blunt] = np.sqrt(scaled[blunt] ** 2 + rounding**2)
            return 100 * (weights[:, searches, None] * scaled).sum(axis=0)

        return losses

    def _extent(self, anchors: Floats) -> Floats:
        return np.maximum(np.ptp(self._costs_at(anchors), axis=1), LEAST_EXTENT * self._typical)

    def _anchors(self, progress: Progress) -> Floats:
        """The best setting on each criterion.

        A criterion can vary far more over the region than along the front, and its tie-break then pulls it in.
        So they are found again in units of the front's extent.
        """
        size, safest = len(self.criteria), None if self.safest is None else self.safest.x[:1]
        if (lockstep := self._lockstep) is None:
            anchors = self._one_by_one(
                self._end_losses(self._typical), [safest] * size, stage(progress, 0, 0.5)
            )
            return self._one_by_one(
                self._end_losses(self._extent(anchors)), [anchors] * size, stage(progress, 0.5, 1)
            )
        losses, tolerances = self._end_losses(self._typical, ROUNDING), np.full(size, TOLERANCE)
        founders = self.goals.region.anchor[None] if safest is None else safest

        def explored(index: int) -> Floats:
            """In a population of its own, from which an easier criterion cannot crowd it out."""
            return lockstep.explored(lambda costs, _: losses(costs, np.array([index])), 1, founders)

        starts = [explored(index) for index in range(size)]
        anchors = lockstep.lowest(losses, np.hstack(starts), 100 * tolerances, 0.15)
        extent = self._extent(anchors)
        anchors = lockstep.lowest(self._end_losses(extent, ROUNDING), anchors[None], tolerances, 0.03)
        if self._has_target.any():
            anchors = lockstep.lowest(self._end_losses(extent), anchors[None], 100 * tolerances, 0.001)
        return anchors

    def _between(self, anchors: Floats, mixtures: Floats, progress: Progress) -> Floats:
        extent = self._extent(anchors)[:, None, None]
        references, lockstep = (self._costs_at(anchors) @ mixtures.T)[..., None], self._lockstep

        def shortfalls(costs: Floats, searches: Ints) -> Floats:
            gaps = (costs - references[:, searches]) / extent
            worst = gaps.max(axis=0)
            near = np.exp(np.maximum((gaps - worst) / SOFTNESS, -40)).sum(axis=0)
            return worst + SOFTNESS * np.log(near) + TIE_BREAK * gaps.sum(axis=0)

        if lockstep is None:
            return self._one_by_one(shortfalls, list(anchors[mixtures.argmax(axis=1), None]), progress)
        founders = np.vstack([anchors, self.goals.region.repair(mixtures @ anchors)])
        starts = lockstep.explored(shortfalls, len(mixtures), founders)
        return lockstep.lowest(shortfalls, starts, np.full(len(mixtures), TOLERANCE), 0.1)

    def front(self, count: int, progress: Progress) -> Front:
        size = len(self.criteria)
        share = 2 * size / (2 * size + max(count, size))
        anchors = self._anchors(stage(progress, 0, share))
        extent, mixtures = self._extent(anchors), _mixtures(size, count)
        conflict = (np.ptp(self._costs_at(anchors), axis=1) > RESOLUTION * extent).any()
        x = anchors
        if conflict and mixtures:
            x = np.vstack([anchors, self._between(anchors, np.array(mixtures), stage(progress, share, 1))])
        costs = self._costs_at(x).T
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
