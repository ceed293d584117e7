"""What a request may ask of a window, checked against the region."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.notices import InputError, quoted
from setpoint.models_core.domain.spec import Setting
from setpoint.models_core.optimize.region import Region
from setpoint.models_core.optimize.window.requirement import movable

MOST_RANGES = 20


@dataclass(frozen=True)
class Demands:
    """In coded units, for every factor."""

    least_widths: Floats
    contain: Floats | None


def read_demands(region: Region, widths: Mapping[str, float], contain: Setting | None) -> Demands:
    moving = movable(region)
    if not 1 <= moving.sum() <= MOST_RANGES:
        raise InputError(
            "bad_option",
            f"A window gives ranges for 1 to {MOST_RANGES} numeric factors, and {moving.sum()} are free to move. "
            "Use `fixed` on those, and only those, that need no range.",
        )
    # A mixture's total is left to its balance, and so is a constraint that restates it.
    across = region.space.sum_slopes / (np.linalg.norm(region.space.sum_slopes) or 1)
    equal = region.equal & (np.abs(region.rows @ across) < 1 - 1e-12)
    if (tied := region.rows[equal].any(axis=0) & moving).any():
        names = quoted(np.array(region.space.names)[tied])
        raise InputError(
            "bad_option",
            f"A constraint fixes a sum of {names}, so they cannot each have a range. Use `fixed`.",
        )
    return Demands(_least_widths(region, widths), None if contain is None else _contained(region, contain))


def _least_widths(region: Region, widths: Mapping[str, float]) -> Floats:
    space, box = region.space, region.box
    least, available = np.zeros(len(space)), box.width * movable(region)
    for name, width in widths.items():
        index = space.index(name)
        least[index] = width / space.half_ranges[index]
        if least[index] > available[index] * (1 + 1e-9):
            span = available[index] * space.half_ranges[index]
            raise InputError(
                "bad_option", f"`min_widths` asks {width:g} of '{name}', whose range is {span:g} wide."
            )
    steps = np.where(box.stepped, box.step, 1.0)
    return np.minimum(np.where(box.stepped, np.ceil(least / steps - 1e-9) * steps, least), available)


def _contained(region: Region, setting: Setting) -> Floats:
    x = region.space.encode([setting])
    allowed_levels = all(x[0, index] in levels for index, levels in region.box.levels.items())
    if not (allowed_levels and region.contains(x)[0]):
        raise InputError(
            "outside_region",
            f"The setting in `contain` lies outside the factors' ranges, the constraints or the region "
            f"`{region.shape}`. Check its units, or widen them.",
        )
    return x[0]
