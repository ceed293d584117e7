"""Capability indices and defect rates of measured parts, with intervals."""

from dataclasses import dataclass

import numpy as np
from scipy.special import bdtrc, betaincinv, chdtri, ndtr, ndtri

from setpoint.models_core.domain.arrays import Flags, Floats, Ints
from setpoint.models_core.domain.lazy import lazy
from setpoint.models_core.monitoring.control_chart import Subgroups
from setpoint.models_core.monitoring.heavy_tails import HeavyTails, find_heavy_tails
from setpoint.models_core.monitoring.skew import PowerTransform, Readings

DRAWS = 2**13
# More parts miss the limits than the fitted tail could give, at this level.
TAIL_LEVEL = 0.01
# Readings on two marks set no lower limit to the sd, so the estimate is this quantile of what they allow.
CAUTIOUS = 0.975
GRID = 48


@dataclass(frozen=True)
class Estimate:
    value: float
    lower: float
    upper: float


@dataclass(frozen=True)
class CapabilityStudy:
    """`readings` run subgroup by subgroup, with `sizes` (m,). Only the first `baseline` subgroups are estimated from.

    `limits` (2,) are infinite where there is none. The first of `transforms` gives the estimates; the intervals
    draw from all, by their `weights`. With `finds_tails`, heavy ones count as they would in normal parts.
    """

    readings: Readings
    sizes: Ints
    baseline: int | None
    limits: Floats
    transforms: list[PowerTransform]
    weights: Floats
    finds_tails: bool

    @lazy
    def subgroups(self) -> Subgroups:
        return Subgroups(self.readings.scores(self.transforms[0]), self.sizes, self.readings.step)

    @lazy
    def estimated_from(self) -> Subgroups:
        return self.subgroups.first(self.baseline)

    @lazy
    def _tails(self) -> HeavyTails | None:
        return find_heavy_tails(self.estimated_from.values) if self.finds_tails else None

    @property
    def heavy_tails(self) -> bool:
        return self._tails is not None and self._tails.clear

    @lazy
    def misses(self) -> Flags:
        """A bound such as >8 misses an upper limit of 8."""
        count = len(self.estimated_from.values)
        y, side = self.readings.values[:count], self.readings.open_side[:count]
        low, high = self.limits
        below, above = (y < low) | ((y == low) & (side < 0)), (y > high) | ((y == high) & (side > 0))
        return (below & (side <= 0)) | (above & (side >= 0))

    @lazy
    def _baseline_readings(self) -> Readings:
        return self.readings.at(slice(len(self.estimated_from.values)))

    @lazy
    def _sure_misses(self) -> int:
        """A coarse reading just outside a limit may be of a good part."""
        y, exact = self._baseline_readings.values, self._baseline_readings.open_side == 0
        doubtful = exact & (np.abs(y[:, None] - self.limits) < self.readings.step / 2).any(axis=1)
        return int((self.misses & ~doubtful).sum())

    @lazy
    def true_normal(self) -> tuple[float, float, float]:
        """The parts' mean, short-term sd and overall sd on the first transform's scale, without a gauge's rounding."""
        base = self.estimated_from
        mean, within, sd = base.values.mean(), base.within[0], base.values.std(ddof=1)
        if not self.readings.step:
            return mean, within, sd
        quantile = 0.5 if len(self._baseline_readings.marks[1]) > 2 else CAUTIOUS
        fit = self._baseline_readings.rounded_fit(self.transforms[0], GRID)
        [mean], [true_sd] = fit.quantiles(np.array([quantile]), np.array([0.5]))
        return mean, within * true_sd / sd, true_sd

    def _rounded_margins(self, u: Floats, drawn: Ints, real: Flags) -> tuple[Floats, Floats]:
        """As `_margins`, from the posterior. The short-term sd keeps the ratio to the overall one that was read."""
        base, draws = self.estimated_from, np.empty((2, 2, DRAWS))
        size, overall_df = base.effective_size()

        def margins(transform: PowerTransform, means: Floats, sds: Floats) -> Floats:
            gaps = np.nan_to_num(transform(self.limits)[:, None] - means, posinf=1e150, neginf=-1e150) * [
                [-1],
                [1],
            ]
            return np.where(real[:, None], gaps, np.inf) / sds

        mean, within, sd = self.true_normal
        ratios = (within / sd or np.nan, 1)
        for index in np.unique(drawn):
            transform, own = self.transforms[index], drawn == index
            for row, df in enumerate((base.within[1], overall_df)):
                count = min(max(df + 1, 3), len(base.values))
                means, sds = self._baseline_readings.rounded_fit(transform, GRID, count).quantiles(
                    *u[1:3, own]
                )
                # Parts that share an error tell less of the mean than of the sd.
                means += sds * ndtri(u[3, own]) * np.sqrt(max(1 / size - 1 / count, 0))
                draws[row][:, own] = margins(transform, means, sds * ratios[row])
        return margins(self.transforms[0], np.array([mean]), sd * np.array(ratios)).T, draws

    @lazy
    def _margins(self) -> tuple[Floats, Floats]:
        """The distances from the mean to the two limits, in sds within and overall: (2, 2), and (2, 2, draws)."""
        from scipy.stats.qmc import Sobol

        u = Sobol(4, scramble=False).random(DRAWS).T + 0.5 / DRAWS
        # A limit at a natural bound, such as a flatness of 0, is none.
        real = np.isfinite(self.transforms[0](self.limits))
        drawn = np.searchsorted(np.cumsum(self.weights)[:-1], u[0])
        best, draws = (self._rounded_margins if self.readings.step else self._pivots)(u, drawn, real)
        if tails := self._tails:
            return tails.normal_margins(best, np.array(0.5)) if tails.clear else best, tails.normal_margins(
                draws, u[3]
            )
        return best, draws

    def _pivots(self, u: Floats, drawn: Ints, real: Flags) -> tuple[Floats, Floats]:
        """Each draw is a generalised pivot: the transform `drawn`, an sd by its χ², then a mean by its normal error."""
        distances, sds = [], []
        for transform in self.transforms:
            parts = Subgroups(self.readings.scores(transform), self.sizes).first(self.baseline)
            gaps = (transform(self.limits) - parts.values.mean()) * [-1, 1]
            distances.append(np.where(real, np.nan_to_num(gaps, posinf=1e150, neginf=-1e150), np.inf))
            sds.append([parts.within[0] or np.nan, parts.values.std(ddof=1)])
        margins = np.array(distances).T / np.array(sds).T[:, None]
        size, overall_df = self.estimated_from.effective_size()
        df = np.array([self.estimated_from.within[1], overall_df])[:, None, None]
        error = np.outer([-1, 1], ndtri(u[2])) / np.sqrt(size)
        return margins[..., 0], margins[..., drawn] * np.sqrt(chdtri(df, u[1]) / df) + error

    def indices(self, confidence: float) -> dict[str, Estimate]:
        """Those of cp, cpk, pp, ppk and ppm that are defined."""

        def of(margins: Floats) -> dict[str, Floats]:
            (cp, pp), (cpk, ppk) = margins.sum(axis=1) / 6, margins.min(axis=1) / 3
            return {"cp": cp, "cpk": cpk, "pp": pp, "ppk": ppk, "ppm": 1e6 * ndtr(-margins[1]).sum(axis=0)}

        if not np.isfinite(self.limits).any():
            return {}
        tails = np.array([1 - confidence, 1 + confidence]) / 2
        values, draws = map(of, self._margins)
        found = {}
        for name, value in values.items():
            if np.isfinite(value):
                lower, upper = np.quantile(draws[name], tails)
                found[name] = Estimate(float(value), min(lower, float(value)), max(upper, float(value)))
        if self.tail_is_too_thin:
            bad, count = int(self.misses.sum()), len(self.misses)
            upper = betaincinv(bad + 1, count - bad, tails[1]) if bad < count else 1
            found["ppm"] = Estimate(
                1e6 * bad / count, 1e6 * betaincinv(bad, count - bad + 1, tails[0]), 1e6 * upper
            )
        return found

    @lazy
    def tail_is_too_thin(self) -> bool:
        """Then the parts that were counted outside the limits are the better estimate."""
        bad, share = self._sure_misses, min(ndtr(-self._margins[0][1]).sum(), 1)
        return bad > 0 and bool(bdtrc(bad - 1, len(self.misses), share) < TAIL_LEVEL)

    def fits_poorly(self) -> bool:
        """Whether the transformed values are still too skewed or heavy-tailed to be normal."""
        from scipy.stats import kurtosistest, skewtest

        z = self.estimated_from.values
        # A few marks have a shape of their own.
        if len(z) < 20 or z.std() < self.readings.step:
            return False
        z = (z - z.mean()) / z.std()
        skewed = skewtest(z).pvalue < 0.002 and abs(np.mean(z**3)) > 0.3
        return bool(
            skewed
            or (not self.heavy_tails and kurtosistest(z).pvalue < 0.002 and abs(np.mean(z**4) - 3) > 0.5)
        )
