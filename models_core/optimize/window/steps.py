"""Moves a window's edges onto what the machine can be set to."""

from itertools import product

import numpy as np

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.optimize.window.placement import Placement


def on_steps(placement: Placement, edges: Floats) -> tuple[float, Floats]:
    """One stepped factor at a time, coarsest first, takes its best rounding while the others adjust."""
    need, free = placement.need, placement
    coarseness = need.steps / np.maximum(edges[1] - edges[0], 1e-12)
    merit = placement.merit(edges)
    for factor in np.argsort(-coarseness)[: np.count_nonzero(need.steps)]:
        choices = [placement.pinned(factor, ends) for ends in _roundings(placement, edges, factor)]
        tried = [(*choice.improved(edges), choice) for choice in choices]
        merit, edges, placement = max(tried, key=lambda each: each[0], default=(-np.inf, edges, placement))
        if merit == -np.inf:
            return merit, edges
    return _grown(free, merit, edges)


def _roundings(placement: Placement, edges: Floats, factor: int) -> list[Floats]:
    origin, step = placement.need.widest[0, factor], placement.need.steps[factor]
    counts = ((edges[:, factor] - origin) / step).round(6)
    pairs = (origin + step * np.array(pair) for pair in product(*({np.floor(n), np.ceil(n)} for n in counts)))
    lowest, highest = placement.lowest[:, factor] - 1e-9, placement.highest[:, factor] + 1e-9
    return [
        ends
        for ends in pairs
        if ends[1] - ends[0] > placement.least_widths[factor] - 1e-9
        and ((lowest <= ends) & (ends <= highest)).all()
    ]


def _grown(placement: Placement, merit: float, edges: Floats) -> tuple[float, Floats]:
    """Takes up the room that rounding left: each edge in turn goes out a step, or a hundredth of its range."""
    need = placement.need
    strides = np.where(
        need.steps > 0, need.steps * np.ceil(0.01 * need.ranges / (need.steps + 1e-300)), 0.01 * need.ranges
    )
    moves = list((np.eye(edges.size).reshape(-1, *edges.shape)) * np.array([-strides, strides]))
    while moves and not placement.safest:
        move = moves.pop(0)
        wider = (edges + move).clip(placement.lowest, placement.highest)
        if (new := placement.merit(wider)) > merit + 1e-9:
            merit, edges = new, wider
            moves.append(move)
    return merit, edges
