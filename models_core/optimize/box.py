"""What each factor can be set to on its own: its bounds, steps, levels or fixed value, in coded units."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from setpoint.models_core.domain.arrays import Flags, Floats
from setpoint.models_core.domain.factors import FactorSpec
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.space import Factor, FactorSpace


@dataclass(frozen=True)
class Box:
    """A stepped factor takes `low` plus whole steps; a fixed one has `low == high`.

    `levels` gives, for each categorical factor, the indices that may be chosen.
    """

    low: Floats
    high: Floats
    step: Floats
    levels: dict[int, Floats]

    @classmethod
    def of(cls, space: FactorSpace, specs: Sequence[FactorSpec]) -> "Box":
        rows, levels = [], {}
        for index, (factor, spec) in enumerate(zip(space.factors, specs, strict=True)):
            if factor.covariate:
                rows.append((factor.covariate.value, factor.covariate.value, 0.0))
                if factor.levels:
                    levels[index] = np.array([factor.covariate.value])
            elif factor.levels:
                levels[index] = _levels(factor, spec)
                rows.append((levels[index][0], levels[index][-1], 1.0))
            else:
                rows.append(_range(factor, spec))
        low, high, step = np.array(rows, dtype=float).T
        return cls(low, high, step, levels)

    @cached_property
    def width(self) -> Floats:
        return self.high - self.low

    @cached_property
    def free(self) -> Flags:
        return self.high > self.low

    @cached_property
    def stepped(self) -> Flags:
        return (self.step > 0) & self.free

    def clip(self, x: Floats) -> Floats:
        return np.minimum(np.maximum(x, self.low), self.high)

    def snap(self, x: Floats) -> Floats:
        """The nearest settings that the machine can be set to, for x within the bounds."""
        if not self.stepped.any():
            return x
        steps = np.where(self.stepped, self.step, 1.0)
        snapped = np.where(self.stepped, self.low + np.rint((x - self.low) / steps) * steps, x)
        for index, levels in self.levels.items():
            snapped[:, index] = levels[np.abs(x[:, index, None] - levels).argmin(axis=1)]
        return snapped

    def draw_levels(self, x: Floats, rng: np.random.Generator, chance: float = 1.0) -> Floats:
        """In place: each categorical factor takes a random level, with this chance."""
        for index, levels in self.levels.items():
            x[:, index] = np.where(rng.random(len(x)) < chance, rng.choice(levels, len(x)), x[:, index])
        return x


def _levels(factor: Factor, spec: FactorSpec) -> Floats:
    if any(option is not None for option in (spec.low, spec.high, spec.step)):
        raise InputError(
            "bad_option",
            f"Factor '{factor.name}' is categorical: it takes `levels`, not `low`, `high` or `step`.",
        )
    chosen = [spec.fixed] if spec.fixed is not None else spec.levels or factor.levels
    return np.unique([float(factor.code(level)) for level in chosen])


def _range(factor: Factor, spec: FactorSpec) -> tuple[float, float, float]:
    whole = "integer" in (factor.type, spec.type)
    step = spec.step or float(whole)
    if spec.levels is not None or spec.type == "categorical":
        raise InputError("bad_option", f"Factor '{factor.name}' was fitted as a number, so it has no levels.")
    if spec.fixed is not None:
        value = factor.code(spec.fixed)
        if whole and not float(spec.fixed).is_integer():
            raise InputError(
                "bad_option", f"Factor '{factor.name}' is an integer, but is fixed at {spec.fixed}."
            )
        return value, value, 0.0
    if whole and not step.is_integer():
        raise InputError("bad_option", f"Factor '{factor.name}' is an integer, so its `step` must be whole.")
    low = factor.low if spec.low is None else spec.low
    high = factor.high if spec.high is None else spec.high
    if low > high:
        raise InputError(
            "empty_region",
            f"Factor '{factor.name}' would be searched from {low:g} up to {high:g}; its data run from "
            f"{factor.low:g} to {factor.high:g}. Give both `low` and `high`.",
        )
    if step < 1e-9 * factor.half_range:
        return factor.code(low), factor.code(high), 0.0
    first, last = np.ceil(low / step - 1e-9) * step, np.floor(high / step + 1e-9) * step
    if first > last:
        raise InputError(
            "empty_region", f"Factor '{factor.name}' has no multiple of {step:g} from {low:g} to {high:g}."
        )
    return factor.code(first), factor.code(last), step / factor.half_range
