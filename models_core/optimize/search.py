"""The search for the best setting: a genetic algorithm, then an evolution strategy from its best distinct points."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.optimize.evolution_strategy import refine
from setpoint.models_core.optimize.genetic import Merit, evolve
from setpoint.models_core.optimize.grid import settle
from setpoint.models_core.optimize.region import Region
from setpoint.models_core.predictive.quadrature import Effort

Score = Callable[[Floats, Effort], Floats]

# Any setting outside the region ranks last; then any that misses a requirement.
OUTSIDE, UNMET = -1e250, -1e200
DISTINCT = 0.2


@dataclass(frozen=True)
class Peaks:
    """Distinct local optima, the best first."""

    x: Floats
    scores: Floats

    @property
    def best(self) -> Floats:
        return self.x[0]


def with_requirement(scores: Floats, shortfall: Floats) -> Floats:
    """Where the shortfall is positive, it alone counts."""
    return np.where(shortfall > 0, UNMET * (1 + np.minimum(shortfall, 1e40)), scores)


def maximise(
    score: Score,
    region: Region,
    rng: np.random.Generator,
    founders: Floats | None = None,
    starts: Floats | None = None,
    tolerance: float = 1e-5,
    rugged: bool = True,
    costly: bool = False,
    patience: float = 1,
) -> Peaks:
    """`score` takes a batch of coded settings; a score within `tolerance` of the peak is near enough.

    `founders` join the first generation; `starts` are refined whatever the genetic algorithm makes of them.
    A `rugged` score may have dozens of peaks, and is searched for longer than one of quadratics.
    A `costly` one is climbed at rough effort first. `patience` scales the number of generations.
    """
    given = [each for each in (founders, starts) if each is not None]
    relaxed = region.without_steps
    first = relaxed.repair(np.vstack([region.anchor, *given]))
    patience *= 4 if rugged else 1
    population, merits = evolve(_merit(score, relaxed, Effort.ROUGH), relaxed, first, rng, patience)
    fittest = population[
        _distinct(population, merits, region, (4 if rugged else 2) + int(region.box.free.sum()) // 2)
    ]
    starts = fittest if starts is None else np.vstack([fittest, starts])
    return polish(score, region, starts, rng, tolerance, costly=costly)


def polish(
    score: Score,
    region: Region,
    starts: Floats,
    rng: np.random.Generator,
    tolerance: float = 1e-5,
    mesh_size: float = 0.15,
    costly: bool = False,
) -> Peaks:
    """The evolution strategy alone, from settings in the region."""
    relaxed = region.without_steps
    guide = _merit(score, relaxed, Effort.ROUGH) if costly else None
    x, merits = refine(
        _merit(score, relaxed, Effort.SEARCH), relaxed, starts, rng, tolerance, mesh_size, guide
    )
    if region.box.stepped.any():
        # The last start may be a caller's setting that is already on the steps and meets a requirement.
        peaks = np.vstack([x[_distinct(x, merits, region, len(x))], starts[-1:]])
        guide = _merit(score, region, Effort.ROUGH) if costly else None
        x, merits = settle(_merit(score, region, Effort.SEARCH), region, peaks, rng, tolerance, guide)
    if merits.max() <= OUTSIDE:
        raise InputError(
            "empty_region",
            "No setting on the factors' steps meets the constraints and the region. Relax one, or use finer steps.",
        )
    kept = [index for index in _distinct(x, merits, region, len(x)) if merits[index] > OUTSIDE]
    return Peaks(x[kept], merits[kept])


def _merit(score: Score, region: Region, effort: Effort) -> Merit:
    if not region.box.stepped.any() and not region.holes:
        return lambda x: score(x, effort)

    def merit(x: Floats) -> Floats:
        violation = region.violation(x)
        return np.where(violation > 0, OUTSIDE * (1 + violation), score(x, effort))

    return merit


def _distinct(x: Floats, merits: Floats, region: Region, most: int) -> list[int]:
    remaining = np.argsort(-merits, kind="stable")
    chosen: list[int] = []
    while len(remaining) and len(chosen) < most:
        chosen.append(int(remaining[0]))
        remaining = remaining[region.distances(x[remaining[:1]], x[remaining])[0] > DISTINCT]
    return chosen
