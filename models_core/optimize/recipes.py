"""Rounds a mixture's recipes to their steps, and keeps the total."""

import numpy as np

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.space import FactorSpace
from setpoint.models_core.optimize.box import Box


def snap_recipes(space: FactorSpace, box: Box, x: Floats) -> Floats:
    """For coded settings (settings, factors) that keep the total.

    Components without steps take up what rounding leaves over. Failing those, the largest remainders do, a step at
    a time. Where the steps do not divide the total, a recipe stays off it, and so outside the region.
    """
    snapped, slopes = box.snap(x).copy(), space.sum_slopes
    steps = box.step * slopes * box.stepped
    if not steps.any():
        return snapped
    rows, loose = np.arange(len(x)), box.free & ~box.stepped & (slopes > 0)
    for _ in range(2 * len(space.components)):
        short = (x - snapped) @ slopes
        signs = np.sign(short)[:, None]
        room = np.where(signs > 0, box.high - snapped, snapped - box.low).clip(min=0) * slopes
        spare = (room * loose).sum(axis=1)
        taken = np.minimum(np.abs(short) / (spare + 1e-300), 1)[:, None]
        snapped += signs * taken * room * loose / space.half_ranges
        left = (np.abs(short) - spare)[:, None]
        able = (steps > 0) & (room > steps / 2) & (left > 1e-9 * slopes.max())
        if not able.any():
            break
        # A step that overshoots is the last resort; a finer one may then come back.
        claims = signs * (x - snapped) / np.where(steps > 0, box.step, 1) - 100 * (steps > left * (1 + 1e-6))
        chosen = np.where(able, claims, -np.inf).argmax(axis=1)
        snapped[rows, chosen] += able.any(axis=1) * signs[:, 0] * box.step[chosen]
    return snapped
