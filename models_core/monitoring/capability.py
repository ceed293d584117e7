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
        return Subgroups(self.readings.scores(self.transforms[0]), self.sizes)

    @lazy
    def estimated_from(self) -> Subgroups:
        return self.subgroups.first(self.baseline)

    @lazy
    def heavy_tails(self) -> HeavyTails | None:
        return find_heavy_tails(self.estimated_from.values) if self.finds_tails else None

    @lazy
    def misses(self) -> Flags:
        """A bound such as >8 misses an upper limit of 8."""
        count = len(self.estimated_from.values)
        y, side = self.readings.values[:count], self.readings.open_side[:count]
        low, high = self.limits
        below, above = (y < low) | ((y == low) & (side < 0)), (y > high) | ((y == high) & (side > 0))
        return (below & (side <= 0)) | (above & (side >= 0))

    @lazy
    def _margins(self) -> tuple[Floats, Floats]:
        """The distances from the mean to the two limits, in sds within and overall: (2, 2), and (2, 2, draws).

        Each draw is a generalised pivot: a transform, then an sd by its χ², then a mean by its normal error.
        """
        from scipy.stats.qmc import Sobol

        u = Sobol(4, scramble=False).random(DRAWS).T + 0.5 / DRAWS
        # A limit at a natural bound, such as a flatness of 0, is none.
        real = np.isfinite(self.transforms[0](self.limits))
        distances, sds = [], []
        for transform in self.transforms:
            parts = Subgroups(self.readings.scores(transform), self.sizes).first(self.baseline)
            gaps = (transform(self.limits) - parts.values.mean()) * [-1, 1]
            distances.append(np.where(real, np.nan_to_num(gaps, posinf=1e150, neginf=-1e150), np.inf))
            sds.append([parts.within[0] or np.nan, parts.values.std(ddof=1)])
        margins = np.array(distances).T / np.array(sds).T[:, None]
        drawn = np.searchsorted(np.cumsum(self.weights)[:-1], u[0])
        size, overall_df = self.estimated_from.effective_size()
        df = np.array([self.estimated_from.within[1], overall_df])[:, None, None]
        error = np.outer([-1, 1], ndtri(u[2])) / np.sqrt(size)
        best, draws = margins[..., 0], margins[..., drawn] * np.sqrt(chdtri(df, u[1]) / df) + error
        if tails := self.heavy_tails:
            return tails.normal_margins(best, np.array(0.5)), tails.normal_margins(draws, u[3])
        return best, draws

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
        bad, share = int(self.misses.sum()), min(ndtr(-self._margins[0][1]).sum(), 1)
        return bad > 0 and bool(bdtrc(bad - 1, len(self.misses), share) < TAIL_LEVEL)

    def fits_poorly(self) -> bool:
        """Whether the transformed values are still too skewed or heavy-tailed to be normal."""
        from scipy.stats import kurtosistest, skewtest

        z = self.estimated_from.values
        if len(z) < 20:
            return False
        z = (z - z.mean()) / z.std()
        skewed = skewtest(z).pvalue < 0.002 and abs(np.mean(z**3)) > 0.3
        return bool(
            skewed
            or (not self.heavy_tails and kurtosistest(z).pvalue < 0.002 and abs(np.mean(z**4) - 3) > 0.5)
        )
