"""A window in the factors' own units."""

import numpy as np
from pydantic import Field

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.notices import listing
from setpoint.models_core.domain.space import Factor
from setpoint.models_core.domain.spec import Record
from setpoint.models_core.domain.units import amount
from setpoint.models_core.optimize.window.audit import lowest_corners
from setpoint.models_core.optimize.window.largest import Window
from setpoint.models_core.optimize.window.rounding import inwards
from setpoint.models_core.predictive.process_model import ProcessModel


class WindowRange(Record):
    name: str
    low: float
    high: float = Field(description="Equal to `low` for a fixed factor.")


def _ends(window: Window) -> Floats:
    """A row of lows and a row of highs. A mixture's balance is lowest where the others are highest."""
    return np.sort(window.need.settings(window.edges), axis=0)


def window_ranges(window: Window) -> list[WindowRange]:
    space = window.need.region.space
    lows, highs = map(space.decode, _ends(window))
    numeric = [factor.name for factor in space.factors if not factor.levels and not factor.covariate]
    return [WindowRange(name=name, low=lows[name], high=highs[name]) for name in numeric]


def ranges_in_words(window: Window) -> str:
    space = window.need.region.space
    lows, highs = map(space.decode, _ends(window))
    words = []
    for factor, stepped in zip(space.factors, window.need.region.box.stepped, strict=True):
        if factor.covariate:
            continue
        low, high = lows[factor.name], highs[factor.name]
        span = f"at {low}" if isinstance(low, str) else _span(factor, low, float(high), stepped)
        words.append(f"{factor.name} {amount(factor.name, span, factor.unit)}")
        if space.mixture and space.names.index(factor.name) == window.need.region.balance:
            words[-1] = f"{factor.name} as the balance to {space.mixture.total:g}"
    return listing(words, len(words))


def _span(factor: Factor, low: float, high: float, stepped: bool) -> str:
    if high - low < 1e-9 * factor.half_range:
        return f"at {low:.12g}"
    return "from {:.12g} to {:.12g}".format(*((low, high) if stepped else inwards(low, high)))


def leaves_tested_region(model: ProcessModel, window: Window) -> bool:
    middle, half = window.edges.mean(axis=0), np.diff(window.edges, axis=0)[0] / 2
    places = lowest_corners(
        lambda corners: -model.tested.beyond(window.need.settings(middle + corners * half)),
        len(middle),
        np.random.default_rng(0),
    )
    return bool(
        model.extrapolated(window.need.settings(np.vstack([window.edges, middle + places[0] * half]))).any()
    )
