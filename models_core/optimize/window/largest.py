"""The largest window: place the edges, search the window for trouble, watch those spots too, and place again."""

from dataclasses import dataclass, replace

import numpy as np

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.linear.fractions import corners
from setpoint.models_core.optimize.window.audit import Audit, audit
from setpoint.models_core.optimize.window.demands import Demands
from setpoint.models_core.optimize.window.placement import Placement
from setpoint.models_core.optimize.window.requirement import SAFETY, Requirement, Watch
from setpoint.models_core.optimize.window.rounding import in_round_numbers
from setpoint.models_core.optimize.window.steps import on_steps
from setpoint.models_core.optimize.window.trails import Retraced, Trail

MOST_ROUNDS = 60
# After this many rounds, each failure is answered by as much extra margin, so that the rounds end.
PATIENT_ROUNDS = 20


@dataclass(frozen=True)
class Window:
    """`merit` is the log of its volume before rounding; `audit` says whether it holds."""

    need: Requirement
    edges: Floats
    merit: float
    audit: Audit


def least_conforming(window: Window, rng: np.random.Generator) -> Floats:
    """The setting. The audit's weakest spot may only be the nearest to a formula's limit, where parts are good."""
    need, checked = window.need, window.audit
    smooth = need.predictive.without_rigid
    if checked.holds and 0 < len(smooth.limited) < len(need.predictive.limited):
        checked = audit(replace(need, predictive=smooth), window.edges, checked.watch, rng)
    return need.settings(checked.weakest[None])[0]


def window_around(
    need: Requirement,
    room: Floats,
    demands: Demands,
    rival: Window | None,
    trail: Trail,
    rng: np.random.Generator,
) -> Window | None:
    """Grown from `need.base`, first towards the edges of its `room`.

    If the least widths cannot hold, it is the safest window of those widths. None where the region is too small for
    them, or where the window would be no larger than `rival` or than one on the `trail`.
    """
    placement, to_beat = _first_placement(need, demands, rival), rival.merit if rival else -np.inf
    core = need.base[need.moving] + np.outer([-0.5, 0.5], placement.least_widths)
    if not placement.least_widths.any():
        return _largest(placement, core, room, to_beat, trail, rng)
    safest = _safest(replace(placement, safest=True), core, rng)
    if safest is None or not safest.audit.holds:
        return safest
    placement = replace(placement, watch=safest.audit.watch)
    return _largest(placement, safest.edges, need.widest, to_beat, trail, rng) or safest


def _first_placement(need: Requirement, demands: Demands, rival: Window | None) -> Placement:
    lowest, highest = np.tile(need.widest[0], (2, 1)), np.tile(need.widest[1], (2, 1))
    if demands.contain is not None:
        highest[0] = lowest[1] = demands.contain[need.moving].clip(*need.widest)
    factors = lowest.shape[1]
    # With many factors, the corners that differ from the highest or the lowest in one factor stand for them all.
    near_top = 1 - 2 * np.eye(factors + 1, factors)
    spots = corners(factors) if factors <= 4 else np.vstack([near_top, -near_top])
    # Most seeds lead to the rival again; its trouble spots show that in one round.
    watch = Watch.of(rival.audit.watch.spots if rival else spots * np.inf)
    return Placement(need, watch, lowest, highest, demands.least_widths[need.moving])


def _safest(placement: Placement, edges: Floats, rng: np.random.Generator) -> Window | None:
    found = None
    for _ in range(MOST_ROUNDS):
        hoped, edges = placement.improved(edges)
        if hoped > -np.inf:
            hoped, edges = on_steps(placement, edges)
        if hoped == -np.inf:
            break
        checked = audit(placement.need, edges, placement.watch, rng)
        if checked.inside:
            found = Window(placement.need, edges, placement.log_volume(edges), checked)
            if checked.holds or checked.surplus > hoped - SAFETY:
                break
        placement = replace(placement, watch=checked.watch)
    return found


def _largest(
    placement: Placement, core: Floats, loose: Floats, to_beat: float, trail: Trail, rng: np.random.Generator
) -> Window | None:
    extra = 0.0
    for number in range(MOST_ROUNDS):
        trail.forget()
        try:
            merit, loose = placement.improved(placement.drawn_in(loose, core), trail)
        except Retraced:
            trail.keep()
            return None
        if merit == -np.inf:
            return None
        if merit < to_beat + 1e-3:
            trail.keep()
            return None
        loose = placement.improved(loose)[1]
        merit, edges = on_steps(placement, loose)
        if merit == -np.inf:
            merit, edges = _with_steps_at(placement, core).improved(core)
        edges = in_round_numbers(placement, edges)
        checked = audit(placement.need, edges, placement.watch, rng)
        if checked.holds:
            trail.keep()
            return Window(placement.need, edges, merit, checked) if merit > -np.inf else None
        if number >= PATIENT_ROUNDS:
            extra += min(max(-checked.surplus, 0), 0.05)
        placement = replace(
            placement, watch=replace(checked.watch, corrections=checked.watch.corrections - extra)
        )
    return None


def _with_steps_at(placement: Placement, core: Floats) -> Placement:
    """For a window that has slipped between the steps: the core is known to lie on them."""
    for factor in np.flatnonzero(placement.need.steps).tolist():
        placement = placement.pinned(factor, core[:, factor])
    return placement
