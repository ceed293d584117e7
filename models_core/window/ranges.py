"""A window in the factors' own units."""

import numpy as np
from pydantic import Field

from models_core.domain.notices import listing
from models_core.domain.space import Factor
from models_core.domain.spec import Record
from models_core.inference.process import ProcessModel
from models_core.window.audit import lowest_corners
from models_core.window.largest import Window


class WindowRange(Record):
    name: str
    low: float
    high: float = Field(description="Equal to `low` for a fixed factor.")


def window_ranges(window: Window) -> list[WindowRange]:
    space = window.need.region.space
    lows, highs = map(space.decode, window.need.settings(window.edges))
    numeric = [factor.name for factor in space.factors if not factor.levels]
    return [WindowRange(name=name, low=lows[name], high=highs[name]) for name in numeric]


def ranges_in_words(window: Window) -> str:
    space = window.need.region.space
    lows, highs = map(space.decode, window.need.settings(window.edges))
    words = []
    for factor in space.factors:
        low, high = lows[factor.name], highs[factor.name]
        span = f"at {low}" if isinstance(low, str) else _span(factor, low, float(high))
        words.append(" ".join(filter(None, [factor.name, span, factor.unit])))
    return listing(words, len(words))


def _span(factor: Factor, low: float, high: float) -> str:
    """Rounded inwards, so that the words never promise more than the numbers."""
    if high - low < 1e-9 * factor.half_range:
        return f"at {low:.12g}"
    unit = 10 ** (np.floor(np.log10(high - low)) - 2)
    return f"from {np.ceil(low / unit - 1e-6) * unit + 0.0:.12g} to {np.floor(high / unit + 1e-6) * unit + 0.0:.12g}"


def leaves_tested_region(model: ProcessModel, window: Window) -> bool:
    middle, half = window.edges.mean(axis=0), np.diff(window.edges, axis=0)[0] / 2
    places = lowest_corners(
        lambda corners: -model.tested.reach(window.need.settings(middle + corners * half)),
        len(middle),
        np.random.default_rng(0),
    )
    return bool(
        model.extrapolated(window.need.settings(np.vstack([window.edges, middle + places[0] * half]))).any()
    )
