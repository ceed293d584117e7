"""Settles continuous optima onto the factors' steps and levels."""

import numpy as np

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.sample import group_rows
from setpoint.models_core.optimize.evolution_strategy import refine
from setpoint.models_core.optimize.genetic import Merit
from setpoint.models_core.optimize.region import Region

NEIGHBOURS = 600
REFINED_NEIGHBOURS = 6
REFINED_LEVELS = 24
MOST_ROUNDS = 20


def settle(
    merit: Merit,
    region: Region,
    peaks: Floats,
    rng: np.random.Generator,
    tolerance: float,
    guide: Merit | None,
) -> tuple[Floats, Floats]:
    """Tries the steps around each peak and the leader's other levels, each with its continuous factors refined."""

    def refined(candidates: Floats) -> tuple[Floats, Floats]:
        if (region.box.free & ~region.box.stepped).any():
            return refine(merit, region, candidates, rng, tolerance, mesh_size=0.1, guide=guide)
        return candidates, merit(candidates)

    x, merits = refined(np.vstack([_best_steps(guide or merit, region, peak, rng) for peak in peaks]))
    for _ in range(MOST_ROUNDS):
        leader, best = x[merits.argmax()], merits.max()
        others, other_merits = refined(
            np.vstack(
                [_best_steps(guide or merit, region, leader, rng), _other_levels(merit, region, leader)]
            )
        )
        x, merits = np.vstack([x, others]), np.r_[merits, other_merits]
        if merits.max() <= best + tolerance:
            break
    return x, merits


def _best_steps(merit: Merit, region: Region, point: Floats, rng: np.random.Generator) -> Floats:
    steps = region.box.step * (region.box.stepped & ~region.space.categorical)
    if not steps.any():
        return point[None]
    reaches = rng.choice([0.4, 1, 3], (NEIGHBOURS, 1)) * rng.standard_normal((NEIGHBOURS, len(point)))
    near = region.repair(point + np.vstack([0 * steps, np.diag(steps), -np.diag(steps), reaches * steps]))
    near = near[np.argsort(-merit(near), kind="stable")]
    return near[group_rows(near[:, region.box.stepped])[0][:REFINED_NEIGHBOURS]]


def _other_levels(merit: Merit, region: Region, point: Floats) -> Floats:
    others = [
        np.where(np.arange(len(point)) == index, level, point)
        for index, levels in region.box.levels.items()
        for level in levels
        if level != point[index]
    ]
    if not others:
        return np.empty((0, len(point)))
    return np.array(others)[np.argsort(-merit(np.array(others)), kind="stable")[:REFINED_LEVELS]]
