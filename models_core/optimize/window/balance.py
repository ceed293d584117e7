"""A mixture's window: every component has a range but one, the balance, which makes up the total."""

from copy import copy
from dataclasses import replace

import numpy as np

from setpoint.models_core.domain.arrays import Flags, Floats
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.optimize.region import Region
from setpoint.models_core.optimize.window.demands import Demands


def with_balance(region: Region, demands: Demands, point: Floats) -> tuple[Region, Demands]:
    """The balance is the component of which `point` has most to give."""
    if not region.space.components:
        return region, demands
    spare = (point - region.box.low) * region.space.sum_slopes
    balanced = copy(region)
    balanced.balance = int(np.where(_able(region, demands), spare, -np.inf).argmax())
    widths = demands.least_widths * (np.arange(len(point)) != balanced.balance)
    return balanced, replace(demands, least_widths=widths)


def _able(region: Region, demands: Demands) -> Flags:
    """The components that can be set to whatever the others leave, and whose range is then wide enough."""
    box, slopes = region.box, region.space.sum_slopes
    free, steps, widths = box.free & (slopes > 0), box.step * slopes, demands.least_widths * slopes
    if free.sum() < 2:
        raise InputError("bad_option", "No component of a mixture can vary alone. Leave two of them free.")
    able = free & (steps == 0)
    if not able.any():
        multiples = steps[free] / steps[free].min()
        able = free & np.isclose(steps, steps[free].min()) & np.allclose(multiples, multiples.round())
    if not able.any():
        raise InputError(
            "bad_option",
            "In a window one component makes up the total. Give it no `step`, or one that divides the others'.",
        )
    if not (able := able & (2 * widths <= widths.sum() * (1 + 1e-9))).any():
        raise InputError(
            "bad_option",
            "The component with the finest `step` makes up the total, so its range follows from the others'. "
            "Give `min_widths` for those instead.",
        )
    return able
