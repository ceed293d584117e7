"""Many searches of one region in step. They differ only in how they weigh the criteria, so one forecast serves all."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from setpoint.models_core.domain.arrays import Floats, Ints
from setpoint.models_core.optimize.evolution_strategy import (
    MOST_ITERATIONS,
    QUICK_KEEP,
    SMALLEST_MESH,
    adapted,
    polls_around,
    rank_weights,
    round_meshes,
)
from setpoint.models_core.optimize.genetic import evolve
from setpoint.models_core.optimize.region import Region
from setpoint.models_core.optimize.search import DISTINCT
from setpoint.models_core.predictive.quadrature import Effort

# From costs (criteria, searches or 1, settings) and those searches' numbers, to their losses (searches, settings).
Losses = Callable[[Floats, Ints], Floats]

SURVEY = 256
MOST_EXCHANGES = 3
# A start is given up when it trails its search's best by this many times what it can still gain.
HOPELESS = 30


@dataclass(frozen=True)
class Lockstep:
    """`costs` gives (criteria, settings). Every numeric factor of the region is continuous, and it has no holes."""

    costs: Callable[[Floats, Effort], Floats]
    region: Region
    rugged: bool
    rng: np.random.Generator

    def explored(self, losses: Losses, count: int, founders: Floats) -> Floats:
        """(starts, searches, factors), from one genetic algorithm in which a setting is fit if it suits any search."""
        searches, region = np.arange(count), self.region

        def table(x: Floats) -> Floats:
            return losses(self.costs(x, Effort.ROUGH)[:, None], searches)

        first = np.vstack([founders, region.sample(SURVEY, self.rng)])
        floors = (known := table(first)).min(axis=1, keepdims=True)
        first = first[np.unique(known.argmin(axis=1))]
        bred = evolve(
            lambda x: (floors - table(x)).max(axis=0), region, first, self.rng, 4 if self.rugged else 1
        )[0]
        population = np.vstack([first, bred])
        left, starts = table(population), []
        for _ in range((4 if self.rugged else 2) + int(region.box.free.sum()) // 2):
            starts.append(population[left.argmin(axis=1)])
            left[region.distances(starts[-1], population) <= DISTINCT] = np.inf
        return np.array(starts)

    def lowest(self, losses: Losses, starts: Floats, tolerances: Floats, mesh_size: float) -> Floats:
        """Each search's best setting from `starts` (starts, searches, factors), or from where another one ended."""
        searches = np.arange(starts.shape[1])
        owners = np.tile(searches, len(starts))
        x, values = self._descend(losses, starts.reshape(len(owners), -1), owners, tolerances, mesh_size)
        for _ in range(MOST_EXCHANGES):
            table = losses(self.costs(x, Effort.SEARCH)[:, None], searches)
            own = np.where(owners == searches[:, None], table, np.inf).min(axis=1)
            if not len(beaten := np.flatnonzero(table.min(axis=1) < own - 10 * tolerances)):
                break
            further = self._descend(losses, x[table[beaten].argmin(axis=1)], beaten, tolerances, mesh_size)
            x, values, owners = np.vstack([x, further[0]]), np.r_[values, further[1]], np.r_[owners, beaten]
        return x[np.where(owners == searches[:, None], values, np.inf).argmin(axis=1)]

    def _descend(
        self, losses: Losses, starts: Floats, owners: Ints, tolerances: Floats, mesh_size: float
    ) -> tuple[Floats, Floats]:
        """The evolution strategy, each start on its owner's loss: where it ends, and that loss."""
        region, count = self.region, 8 * max(int(self.region.box.free.sum()), 2)
        weights, meshes = rank_weights(count), round_meshes(region, mesh_size, len(starts))
        best, least = starts.copy(), np.full(len(starts), np.inf)
        leaders = np.zeros(len(tolerances), dtype=np.intp)
        active, centres = np.arange(len(starts)), starts
        for _ in range(MOST_ITERATIONS):
            sizes, own = np.sqrt(meshes.trace(axis1=1, axis2=2)), owners[active]
            polls = polls_around(centres, meshes, sizes, count, self.rng)
            settings = region.repair(polls.reshape(-1, starts.shape[1]))
            values = losses(self.costs(settings, Effort.SEARCH).reshape(-1, len(active), count), own)
            ranked = values.argsort(axis=1)[:, : len(weights)] + count * np.arange(len(active))[:, None]
            top, top_values = settings[ranked], values.ravel()[ranked]
            improved = top_values[:, 0] < least[active]
            best[active[improved]], least[active[improved]] = top[improved, 0], top_values[improved, 0]
            steps = (top - centres[:, None]) * ~region.box.stepped
            centres, meshes = adapted(centres, meshes, steps, weights, QUICK_KEEP)

            worst_first = np.argsort(-least)
            leaders[owners[worst_first]] = worst_first
            spread, lag = top_values[:, -1] - least[active], least[active] - least[leaders[own]]
            joined = np.abs(best[active] - best[leaders[own]]).max(axis=1) < DISTINCT
            going = (spread > np.maximum(tolerances[own], lag / HOPELESS)) & (sizes > SMALLEST_MESH)
            going &= ~(joined & (lag > 0))
            active, centres, meshes = active[going], centres[going], meshes[going]
            if not len(active):
                break
        return best, least
