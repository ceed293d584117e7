"""Shewhart charts, the within-subgroup sd that they rest on, and tests of whether a process is stable."""

from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np
from scipy.special import fdtrc, gammaln, kolmogorov, ndtr, stdtr

from setpoint.models_core.domain.arrays import Floats, Ints
from setpoint.models_core.domain.lazy import lazy

Finding = Literal["outlying_point", "wandering_level", "step", "changing_spread"]
ChartType = Literal["individuals", "xbar_r", "xbar_s"]
# The range wastes too much of a larger subgroup.
LARGEST_FOR_RANGES = 10
MOVING_RANGE_EFFICIENCY = 0.62


@cache
def range_moments(size: int) -> tuple[float, float]:
    """d₂ and d₃: the mean and sd of the range of `size` standard normal values."""
    nodes, weights = np.polynomial.legendre.leggauss(96)
    least, width = 8 * nodes, 6 * (nodes + 1)
    density = size * np.exp(-(least**2) / 2) / np.sqrt(2 * np.pi)
    wider = 1 - (ndtr(least + width[:, None]) - ndtr(least)) ** (size - 1) @ (8 * weights * density)
    mean = 6 * weights @ wider
    return mean, np.sqrt(12 * weights @ (width * wider) - mean**2)


def sd_moments(size: int) -> tuple[float, float]:
    """c₄ and √(1 − c₄²): the mean and sd of the sd of `size` standard normal values."""
    mean = np.sqrt(2 / (size - 1)) * np.exp(gammaln(size / 2) - gammaln((size - 1) / 2))
    return mean, np.sqrt(1 - mean**2)


@dataclass(frozen=True)
class Subgroups:
    """`values` (n,) in order of production, subgroup by subgroup, and the subgroups' `sizes` (m,).

    `step` is that of a coarse gauge, or 0.
    """

    values: Floats
    sizes: Ints
    step: float = 0

    def first(self, count: int | None) -> "Subgroups":
        return Subgroups(self.values[: self.sizes[:count].sum()], self.sizes[:count], self.step)

    @lazy
    def starts(self) -> Ints:
        return np.cumsum(self.sizes) - self.sizes

    @lazy
    def means(self) -> Floats:
        return np.add.reduceat(self.values, self.starts) / self.sizes

    @lazy
    def squares(self) -> Floats:
        """(m,) sums of squares within the subgroups."""
        return np.add.reduceat((self.values - np.repeat(self.means, self.sizes)) ** 2, self.starts)

    @lazy
    def chart_type(self) -> ChartType:
        largest = self.sizes.max()
        return "individuals" if largest == 1 else "xbar_r" if largest <= LARGEST_FOR_RANGES else "xbar_s"

    def spreads(self, chart_type: ChartType) -> tuple[Ints, Floats, Floats, Floats]:
        """The subgroups that have a spread; each one's range, moving range or sd; its mean and sd for σ = 1."""
        if chart_type == "individuals":
            at, spreads = np.arange(1, len(self.means)), np.abs(np.diff(self.means))
            mean, sd = np.outer(range_moments(2), np.ones(len(at)))
            return at, spreads, mean, sd
        at = np.flatnonzero(self.sizes > 1)
        if chart_type == "xbar_s":
            spreads = np.sqrt(self.squares[at] / (self.sizes[at] - 1))
        else:
            highest, lowest = (end.reduceat(self.values, self.starts) for end in (np.maximum, np.minimum))
            spreads = (highest - lowest)[at]
        moments = sd_moments if chart_type == "xbar_s" else range_moments
        mean, sd = np.array([moments(size) for size in self.sizes[at].tolist()]).T
        return at, spreads, mean, sd

    @lazy
    def within(self) -> tuple[float, float]:
        """The short-term sd and its degrees of freedom."""
        _, spreads, mean, sd = self.spreads(self.chart_type)
        precision = (mean / sd) ** 2
        overlapping = self.chart_type == "individuals"
        df = MOVING_RANGE_EFFICIENCY * len(spreads) if overlapping else precision.sum() / 2
        if self.step:
            # The tabled constants are for unrounded values. Mean squares need none.
            return float(np.sqrt(np.mean(spreads**2) / 2 if overlapping else self.mean_squares[1])), max(
                df, 1
            )
        return float(np.average(spreads / mean, weights=precision)), max(df, 1)

    @lazy
    def mean_squares(self) -> tuple[float, float]:
        """Between and within the subgroups."""
        count, total = len(self.sizes), len(self.values)
        between = self.sizes @ (self.means - self.values.mean()) ** 2
        return between / max(count - 1, 1), self.squares.sum() / max(total - count, 1)

    @lazy
    def autocorrelation(self) -> float:
        """Between successive points, from von Neumann's ratio."""
        centred = self.means - self.means.mean()
        return 1 - (np.diff(centred) ** 2).sum() / (2 * centred @ centred) if centred.any() else 0

    def effective_size(self) -> tuple[float, float]:
        """As how many independent parts the mean counts, and the overall sd's degrees of freedom."""
        count, total = len(self.sizes), len(self.values)
        r = max(self.autocorrelation - 1 / np.sqrt(count), 0)
        serial, serial_squares = (1 - r) / (1 + r), (1 - r * r) / (1 + r * r)
        if count in (1, total):
            return max(total * serial, 1), max((total - 1) * serial_squares, 1)
        between, within = self.mean_squares
        between = max(between, within)
        parts = np.array([between * (count - 1), within * (total - count)])
        parts /= parts.sum()
        df = 1 / (parts**2 / [max((count - 1) * serial_squares, 1), total - count]).sum()
        return max(total * serial * min(self.values.var(ddof=1) / between, 1), 1), df

    def stability_p_values(self, baseline: "Subgroups") -> dict[Finding, float]:
        """One test for each way of losing control. Each allows for the number of points."""
        count, total = len(self.sizes), len(self.values)
        sd, df = baseline.within
        # A part just past the middle between two marks is read half a step further out.
        errors = (np.abs(self.means - baseline.values.mean()) - self.step / 2 / self.sizes) * np.sqrt(
            self.sizes
        )
        drift = np.cumsum(self.sizes * (self.means - self.values.mean())) / np.sqrt(total)
        wander = ndtr(-self.autocorrelation * np.sqrt((count**2 - 1) / (count - 2))) if count > 2 else 1
        _, spreads, expected, _ = self.spreads(self.chart_type)
        # Successive moving ranges share a part, so every other one is taken.
        spread = _step_p_value((spreads / expected)[:: 2 if count == total else 1])
        if count < total:
            between, within = self.mean_squares
            wander = 2 * min(wander, fdtrc(count - 1, total - count, between / within))
            spread = 2 * min(spread, self._widest_p_value())
        return {
            "outlying_point": 2 * count * stdtr(df, -errors.max() / sd),
            "wandering_level": wander,
            "step": kolmogorov(np.abs(drift).max() / self.values.std(ddof=1)),
            "changing_spread": spread,
        }

    def _widest_p_value(self) -> float:
        """Cochran's test of the most scattered subgroup against the others."""
        df, squares = self.sizes[self.sizes > 1] - 1, self.squares[self.sizes > 1]
        if len(df) < 2:
            return 1
        others = np.maximum(squares.sum() - squares, 1e-12 * squares.sum()) / (df.sum() - df)
        beyond_rounding = np.maximum(squares / df - self.step**2 / 4, 0)
        return (
            len(df) * fdtrc(df, df.sum() - df, beyond_rounding / np.maximum(others, self.step**2 / 12)).min()
        )


def _step_p_value(series: Floats) -> float:
    """Without a step, the cumulative sum about the mean is a Brownian bridge."""
    centred = series - series.mean()
    return kolmogorov(np.abs(np.cumsum(centred)).max() / np.linalg.norm(centred)) if centred.any() else 1
