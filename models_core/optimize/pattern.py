"""Pattern search from several starts at once.

Each start polls a mesh of opposite directions. The mesh takes the shape of the polls that did best,
so that it follows ridges and the edges of constraints, where a fixed compass stalls.
"""

import numpy as np

from models_core.domain.arrays import Flags, Floats, Ints
from models_core.optimize.genetic import Merit
from models_core.optimize.region import Region

MOST_ITERATIONS = 400
SMALLEST_MESH = 1e-8
# How much of its old shape the mesh keeps, and how much it stretches along the last move.
KEEP, PUSH = 0.4, 0.3


def refine(
    merit: Merit,
    region: Region,
    starts: Floats,
    rng: np.random.Generator,
    tolerance: float,
    mesh_size: float = 0.15,
) -> tuple[Floats, Floats]:
    """The best setting found from each start, and its merit."""
    best, best_merits = starts.copy(), merit(starts)
    size = starts.shape[1]
    count = 8 + 8 * int(region.box.free.sum())
    elite = count // 4
    weights = np.log(elite + 0.5) - np.log(np.arange(1, elite + 1))
    weights /= weights.sum()
    active = np.arange(len(starts))
    centres, meshes = (
        starts.copy(),
        np.tile(mesh_size**2 * region.extent @ region.extent, (len(starts), 1, 1)),
    )
    jitter = 1e-10 * np.eye(size)
    for _ in range(MOST_ITERATIONS):
        directions = rng.standard_normal((count // 2, size))
        spans = np.trace(meshes, axis1=1, axis2=2)[:, None, None]
        roots = np.linalg.cholesky(meshes + (spans + 1e-100) * jitter).transpose(0, 2, 1)
        polls = centres[:, None] + np.vstack([directions, -directions]) @ roots
        polls[:, 0] = centres
        if region.box.stepped.any():
            polls = np.hstack([polls, best[active, None] + _grid_moves(region, rng)])
        polls = region.repair(polls.reshape(-1, size)).reshape(polls.shape)
        merits = merit(polls.reshape(-1, size)).reshape(polls.shape[:2])

        rows = np.arange(len(active))[:, None]
        ranked = np.argsort(-merits, axis=1, kind="stable")[:, :elite]
        top, top_merits = polls[rows, ranked], merits[rows, ranked]
        gains = top_merits[:, 0] - best_merits[active]
        improved = gains > 0
        best[active[improved]], best_merits[active[improved]] = top[improved, 0], top_merits[improved, 0]

        steps = top - centres[:, None]
        moves = weights @ steps
        centres = centres + moves
        meshes = KEEP * meshes + (1 - KEEP) * (steps.transpose(0, 2, 1) * weights) @ steps
        meshes += PUSH * moves[:, :, None] * moves[:, None, :]

        spread = best_merits[active] - top_merits[:, -1]
        going = (np.maximum(spread, gains) > tolerance) & (spans[:, 0, 0] > SMALLEST_MESH**2)
        going &= ~_overtaken(best, best_merits, active, spread, region)
        if not going.all():
            active, centres, meshes = active[going], centres[going], meshes[going]
            if not len(active):
                break
    return best, best_merits


def _overtaken(best: Floats, merits: Floats, active: Ints, spread: Floats, region: Region) -> Flags:
    """Starts that have joined a better one, or that trail the leader by far more than they can still gain."""
    if len(best) == 1:
        return np.zeros(1, dtype=bool)
    joined = (region.distances(best[active], best) < 0.04) & (merits > merits[active, None])
    return joined.any(axis=1) | ((merits.max() - merits[active]) / 30 > spread)


def _grid_moves(region: Region, rng: np.random.Generator) -> Floats:
    """One step of each stepped factor, some steps of several together, and every other level."""
    box = region.box
    steps = np.where(box.stepped & ~region.space.categorical, box.step, 0)
    single = np.diag(steps)[steps > 0]
    together = rng.integers(-2, 3, (4 * len(single), len(steps))) * steps
    axes = np.eye(len(steps))
    levels = [
        shift * axes[index]
        for index in box.levels
        for shift in np.arange(-box.width[index], box.width[index] + 1)
        if shift
    ]
    return np.vstack([single, -single, together, *levels])
