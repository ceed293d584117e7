"""Settings of a constrained box: an even sample, the candidates for a run, and the moves from one."""

from collections.abc import Callable
from itertools import combinations, product
from math import prod

import numpy as np

from setpoint.models_core.designs.mixtures import simplex_centroids
from setpoint.models_core.domain.arrays import Flags, Floats, Ints
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.sample import group_rows
from setpoint.models_core.optimize.region import Region

LARGEST_GRID = 7000
SAMPLED_GRID = 3000
MOST_EDGE_DIRECTIONS = 60
VERTEX_WALKS = 64


def settable(region: Region, x: Floats) -> Floats:
    """The distinct settings, rounded to the steps, that lie in the region."""
    x = region.snap(x)
    x = x[region.contains(x)]
    return x[group_rows(x.round(9))[0]]


def even_sample(region: Region, rng: np.random.Generator, count: int = 4096) -> Floats:
    """Uniform over the region. `count` is a power of two; constraints may leave fewer."""
    from scipy.stats import qmc

    box = region.box
    unit = qmc.Sobol(len(box.low), rng=rng).random(count * (4 if len(region.rows) else 1))
    x = from_unit(region, unit)
    x = x[region.contains(x)]
    if len(x) < count // 4:
        x = region.repair(_hit_and_run(region, count, rng))
        x = x[region.contains(x)]
    if not len(x):
        raise InputError(
            "empty_region",
            "No setting on the factors' steps meets the constraints. Relax one, or use finer steps.",
        )
    return x


def from_unit(region: Region, unit: Floats) -> Floats:
    """Maps the unit cube onto the box, so that every step and level takes an equal share."""
    box = region.box
    return box.snap(box.clip(box.low - box.step / 2 + unit * (box.width + box.step)))


def _hit_and_run(region: Region, count: int, rng: np.random.Generator) -> Floats:
    """For a region too thin to be hit by chance."""
    x = region.box.draw_levels(np.tile(region.anchor, (count, 1)), rng)
    for _ in range(20 + 10 * len(region.anchor)):
        steps = _along_equalities(region, rng.standard_normal(x.shape) @ region.extent)
        ahead, behind = room(region, x, steps), room(region, x, -steps)
        x += (rng.random(count) * (ahead + behind) - behind)[:, None] * steps
    return x


def _along_equalities(region: Region, steps: Floats) -> Floats:
    rows = region.rows[region.equal] * region.box.free
    return steps - steps @ np.linalg.pinv(rows) @ rows if len(rows) else steps


def room(region: Region, x: Floats, steps: Floats) -> Floats:
    """How many of each step fit between each setting and the first wall; the two broadcast."""
    sloped = ~region.equal
    walls = np.vstack([np.eye(x.shape[-1]), region.rows[sloped]]).T
    lower, upper = np.r_[region.box.low, region.lower[sloped]], np.r_[region.box.high, region.upper[sloped]]
    sums, rates = x @ walls, steps @ walls
    gaps = np.where(rates > 0, upper - sums, sums - lower).clip(0, 1e9)
    return np.where(np.abs(rates) > 1e-10, gaps / np.maximum(np.abs(rates), 1e-10), 1e9).min(axis=-1)


def directions(region: Region, rng: np.random.Generator) -> Floats:
    """Each numeric factor alone, and pairs of them that trade along a constraint. The largest entry is 1."""
    axes = np.eye(len(region.space))
    edges = [
        axes[first] * row[second] - axes[second] * row[first]
        for row in region.rows
        for first, second in combinations(np.flatnonzero(row), 2)
    ]
    chosen = [edges[index] for index in rng.permutation(len(edges))[:MOST_EDGE_DIRECTIONS]]
    steps = _along_equalities(region, np.vstack([axes[~region.space.categorical], *chosen]))
    sizes = np.abs(steps).max(axis=1)
    return steps[sizes > 1e-9] / sizes[sizes > 1e-9, None]


def slide(region: Region, x: Floats, steps: Floats) -> Floats:
    """Goes to the wall, and stops short at what can be set."""
    return _settable_move(region, x, room(region, x, steps)[..., None] * steps)


def _settable_move(region: Region, x: Floats, move: Floats) -> Floats:
    if not region.box.stepped.any():
        return x + move
    grid = np.where(region.box.stepped, region.box.step, 1.0)
    return x + np.where(region.box.stepped, np.trunc(move / grid * (1 + 1e-9)) * grid, move)


def moves(region: Region, x: Floats, steps: Floats, strides: tuple[float, ...], switches: Flags) -> Floats:
    """Where m sets of r runs, x (m, r, k), can go when each set moves as one: (m, moves, r, k).

    The first move is to stay. The others are `strides` along ± each of `steps` (s, k), and each level of the
    categorical factors that `switches` (k,) flags.
    """
    box, x = region.box, x[:, None]
    both = np.vstack([steps, -steps])[:, None]
    ahead = np.tile(room(region, x, both).min(axis=2, keepdims=True), (1, len(strides), 1))
    along = np.tile(both, (len(strides), 1, 1))
    lengths = np.maximum(np.repeat(strides, len(both))[:, None], np.abs(along) @ box.step)
    found = [x, _settable_move(region, x, np.minimum(ahead, lengths)[..., None] * along)]
    for index, levels in box.levels.items():
        if switches[index]:
            found.append(np.repeat(x, len(levels), axis=1))
            found[-1][..., index] = levels[:, None]
    return np.hstack(found)


def move_count(region: Region, steps: Floats, strides: tuple[float, ...]) -> int:
    return moves(region, region.box.low[None, None], steps, strides, region.space.categorical).shape[1]


def best_moves(
    region: Region,
    x: Floats,
    steps: Floats,
    strides: tuple[float, ...],
    height: Callable[[Floats, Ints], Floats],
) -> tuple[Floats, Floats]:
    """Where each of the runs x (m, k) is highest after one move or none, and how high.

    `height` takes settings, and the run that each came from.
    """
    moved = moves(region, x[:, None], steps, strides, region.space.categorical)[:, :, 0]
    # Runs lie at walls, which stop half the moves.
    real = (moved != x[:, None]) @ np.ones(x.shape[1], dtype=bool)
    real[:, 0] = True
    settings, heights = moved[real], np.full(real.shape, -np.inf)
    outside = region.constraint_violation(settings) > 0
    heights[real] = np.where(outside, -np.inf, height(settings, real.nonzero()[0]))
    return moved[np.arange(len(x)), heights.argmax(axis=1)], heights.max(axis=1)


def candidate_runs(region: Region, levels: list[Floats], rng: np.random.Generator) -> Floats:
    """A grid, with the vertices, edges and walls that the constraints cut into it."""
    if prod(map(len, levels)) <= LARGEST_GRID:
        grid = np.array(list(product(*levels)))
    else:
        grid = np.column_stack([rng.choice(values, SAMPLED_GRID) for values in levels])
    if not len(region.rows):
        return grid
    if region.space.components:
        grid = settable(region, np.vstack([grid, simplex_centroids(region, grid, rng)]))
    grid = grid[region.contains(grid)]
    steps = directions(region, rng)
    seeds = rng.permutation(grid)[:300, None]
    on_walls = slide(region, seeds, np.vstack([steps, -steps])).reshape(-1, len(levels))
    inner = rng.permutation(even_sample(region, rng, 256))[
        : VERTEX_WALKS * 2 if len(grid) < 4 else VERTEX_WALKS
    ]
    vertices = settable(region, _climb(region, inner, steps, rng))
    first, second = np.triu_indices(len(vertices), 1)
    between = rng.permutation((vertices[first] + vertices[second]) / 2)[:200]
    cut = rng.permutation(settable(region, on_walls))[:SAMPLED_GRID]
    if region.space.components and len(vertices) >= len(region.space.components):
        # Blends of vertices are easier to weigh out than a random recipe is.
        inner = vertices[rng.integers(len(vertices), size=(len(inner), 4))].mean(axis=1)
        inner = region.box.draw_levels(inner, rng)
    return settable(region, np.vstack([grid, vertices, cut, between, inner]))


def _climb(region: Region, x: Floats, steps: Floats, rng: np.random.Generator) -> Floats:
    """Each setting climbs a slope of its own until it lodges in a corner."""
    slopes = rng.standard_normal(x.shape)
    for step in np.tile(steps, (2, 1)):
        x = slide(region, x, np.sign(slopes @ step)[:, None] * step)
    return x
