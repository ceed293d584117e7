"""An evolution strategy from several starts at once, with mirrored sampling and covariance adaptation.

Each start polls a mesh of opposite directions. The mesh takes the shape of the polls that did best,
so that it follows ridges and the edges of constraints, where a fixed compass stalls.
"""

import numpy as np

from setpoint.models_core.domain.arrays import Flags, Floats, Ints
from setpoint.models_core.optimize.genetic import Merit
from setpoint.models_core.optimize.region import Region

MOST_ITERATIONS = 400
SMALLEST_MESH = 1e-8
# How much of its old shape the mesh keeps, and how much it stretches along the last move.
QUICK_KEEP, CAREFUL_KEEP, PUSH = 0.35, 0.7, 2.0
# A smooth peak is found to the tolerance on a coarser mesh than this; a finer one has met a crease.
CREASE_MESH = 2e-3
MOST_RESTARTS = 6
# Times the tolerance: the guide's peak is not quite the merit's, so the mesh must stay wide enough to move on.
GUIDE_TOLERANCE = 10
# Times the tolerance: a start that trails the leader is climbed only far enough to tell whether it could lead.
TRAILING_TOLERANCE = 50


def refine(
    merit: Merit,
    region: Region,
    starts: Floats,
    rng: np.random.Generator,
    tolerance: float,
    mesh_size: float,
    guide: Merit | None = None,
) -> tuple[Floats, Floats]:
    """The best setting found from each start, and its merit. Stepped factors stay where they are.

    A `guide` is a cheap likeness of the merit. It is climbed first, and hands over its meshes.
    """
    meshes = round_meshes(region, mesh_size, len(starts))
    if guide:
        starts, _, meshes = _climb(
            guide, region, starts, meshes, rng, GUIDE_TOLERANCE * tolerance, QUICK_KEEP
        )
    x, merits, meshes = _climb(merit, region, starts, meshes, rng, tolerance, QUICK_KEEP)
    leader = int(merits.argmax())
    # On a curved crease the mesh can shrink before it has reached the top; a fresh, slower one carries on.
    for _ in range(MOST_RESTARTS if meshes[leader].trace() < CREASE_MESH**2 else 0):
        further, further_merits, _ = _climb(
            merit, region, x[[leader]], round_meshes(region, 0.02, 1), rng, tolerance / 10, CAREFUL_KEEP
        )
        gain = further_merits.max() - merits[leader]
        x[leader], merits[leader] = further[further_merits.argmax()], further_merits.max()
        if gain <= tolerance:
            break
    return x, merits


def round_meshes(region: Region, size: float, count: int) -> Floats:
    extent = region.extent * ~region.box.stepped
    return np.tile(size**2 * extent.T @ extent, (count, 1, 1))


def _climb(
    merit: Merit,
    region: Region,
    starts: Floats,
    meshes: Floats,
    rng: np.random.Generator,
    tolerance: float,
    keep: float,
) -> tuple[Floats, Floats, Floats]:
    """Each start's best setting, its merit, and its last mesh."""
    best, best_merits, last_meshes = starts.copy(), merit(starts), meshes.copy()
    count = 8 + 8 * int(region.box.free.sum())
    weights = rank_weights(count)
    active, centres = np.arange(len(starts)), starts.copy()
    for _ in range(MOST_ITERATIONS):
        last_meshes[active], sizes = meshes, np.sqrt(meshes.trace(axis1=1, axis2=2))
        polls = polls_around(centres, meshes, sizes, count, rng)
        settings = region.repair(polls.reshape(-1, starts.shape[1]))
        merits = merit(settings)
        ranked = np.argsort(-merits.reshape(len(active), -1), axis=1)[:, : len(weights)]
        ranked += polls.shape[1] * np.arange(len(active))[:, None]
        top, top_merits = settings[ranked], merits[ranked]
        improved = top_merits[:, 0] > best_merits[active]
        best[active[improved]], best_merits[active[improved]] = top[improved, 0], top_merits[improved, 0]

        steps = (top - centres[:, None]) * ~region.box.stepped
        centres, meshes = adapted(centres, meshes, steps, weights, keep)

        spread = best_merits[active] - top_merits[:, -1]
        going = (spread > tolerance) & (sizes > SMALLEST_MESH)
        if len(active) > 1:
            going &= ~_overtaken(best, best_merits, active, spread, region)
            going &= (spread > TRAILING_TOLERANCE * tolerance) | (active == best_merits.argmax())
        if not going.all():
            active, centres, meshes = active[going], centres[going], meshes[going]
            if not len(active):
                break
    return best, best_merits, last_meshes


def rank_weights(count: int) -> Floats:
    """For the best quarter of so many polls."""
    weights = np.log(count // 4 + 0.5) - np.log(np.arange(1, count // 4 + 1))
    return weights / weights.sum()


def adapted(
    centres: Floats, meshes: Floats, steps: Floats, weights: Floats, keep: float
) -> tuple[Floats, Floats]:
    """The next centres and meshes, from the `steps` (starts, ranks, factors) to the best polls."""
    moves = weights @ steps
    meshes = keep * meshes + (1 - keep) * (steps.transpose(0, 2, 1) * weights) @ steps
    return centres + moves, meshes + (1 - keep) * PUSH * moves[:, :, None] * moves[:, None, :]


def polls_around(
    centres: Floats, meshes: Floats, sizes: Floats, count: int, rng: np.random.Generator
) -> Floats:
    """By start: its centre, then opposite pairs around it."""
    directions = rng.standard_normal((count, centres.shape[1]))
    directions[count // 2 :] = -directions[: count // 2]
    directions[0] = 0
    jitter = (1e-10 * sizes**2 + 1e-100)[:, None, None] * np.eye(centres.shape[1])
    return centres[:, None] + directions @ np.linalg.cholesky(meshes + jitter).transpose(0, 2, 1)


def _overtaken(best: Floats, merits: Floats, active: Ints, spread: Floats, region: Region) -> Flags:
    """Starts that have joined a better one, or that trail the leader by far more than they can still gain."""
    joined = (region.distances(best[active], best) < 0.04) & (merits > merits[active, None])
    return joined.any(axis=1) | ((merits.max() - merits[active]) / 30 > spread)
