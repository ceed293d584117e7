"""A real-coded genetic algorithm that scores a whole generation at once."""

from collections.abc import Callable

import numpy as np

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.optimize.region import Region

Merit = Callable[[Floats], Floats]


def evolve(
    merit: Merit, region: Region, founders: Floats, rng: np.random.Generator, patience: float
) -> tuple[Floats, Floats]:
    """The last generation and its merits. A child replaces only its own parent, which keeps separate peaks alive."""
    factors = int(region.box.free.sum())
    size = min(40 + 24 * factors, 240)
    candidates = np.vstack([founders, region.sample(4 * size, rng)])
    merits = merit(candidates)
    fittest = np.argsort(-merits, kind="stable")[:size]
    population, merits = candidates[fittest], merits[fittest]
    generations = min(max(int(patience * (2 + factors**2 // 2)), 2), 60)
    for generation in range(generations):
        children = region.repair(_breed(population, merits, region, 1 - generation / generations, rng))
        scores = merit(children)
        better = scores > merits
        population[better], merits[better] = children[better], scores[better]
    return population, merits


def _breed(
    population: Floats, merits: Floats, region: Region, unrest: float, rng: np.random.Generator
) -> Floats:
    size = len(population)
    rival, mate, first, second = rng.integers(size, size=(4, size))
    mate = np.where(merits[rival] > merits[mate], rival, mate)
    blend, stride = rng.random((2, size, 1))
    # Half the children stay near their parent, so that each peak is climbed on its own.
    blend[::2] = 0
    stride[::2] *= 0.3
    children = population + blend * (population[mate] - population)
    children += 0.8 * stride * (population[first] - population[second])
    children += 0.2 * unrest * stride * rng.standard_normal(population.shape) @ region.extent
    for index in region.box.levels:
        children[:, index] = np.where(
            rng.random(size) < blend[:, 0], population[mate, index], population[:, index]
        )
    return region.box.draw_levels(children, rng, chance=0.15)
