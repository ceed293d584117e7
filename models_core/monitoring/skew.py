"""Power transforms that make skewed measurements normal, and how far the data supports each."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import boxcox, inv_boxcox, log_ndtr, ndtri_exp, softmax

from setpoint.models_core.domain.arrays import Floats, Ints
from setpoint.models_core.domain.lazy import lazy
from setpoint.models_core.monitoring.rounded import RoundedNormal

Shape = Literal["auto", "none", "log", "sqrt"]
# Twice the gain in log-likelihood that normal data passes about once in a hundred.
LEAST_GAIN = 6.6
# From this gain on, the intervals allow for skew even though the estimates do not.
DOUBTFUL_GAIN, NORMAL_ODDS = 2.0, 0.5
LEAST_PARTS = 10
# In standard errors. Tool wear, two cavities and a coarse gauge gain from a transform too, though they have no skew.
LEAST_SKEW = 1.2
# So many parts would show a true skew, even without their two extremes.
MANY_PARTS = 100
# Most skewed characteristics, such as flatness, start from zero.
NATURAL_BOUND_PRIOR = 0.7
MOST_PARTS_WEIGHED = 5000


@dataclass(frozen=True)
class PowerTransform:
    """Box-Cox of the distance from `origin`, which lies below the data if `unit` is positive and else above it.

    It rises, with slope 1 at `origin + unit`. An estimated origin is no proof that parts cannot pass it, so the
    curve goes on as a straight line from the nearest part, `knee` units away.
    """

    power: float = 1
    origin: float = 0
    unit: float = 1
    knee: float = 0

    def __call__(self, y: Floats) -> Floats:
        if self.power == 1:
            return y
        distance = (y - self.origin) / self.unit
        if not self.knee:
            return self.unit * np.where(distance > 0, boxcox(np.abs(distance), self.power), -np.inf)
        curved = np.maximum(distance, self.knee)
        return self.unit * (
            boxcox(curved, self.power) + np.minimum(distance - self.knee, 0) * self.knee ** (self.power - 1)
        )

    def inverse(self, z: Floats) -> Floats:
        if self.power == 1:
            return z
        bend = boxcox(self.knee, self.power)
        distance = inv_boxcox(np.maximum(z / self.unit, bend), self.power)
        if self.knee:
            distance = distance + np.minimum(z / self.unit - bend, 0) * self.knee ** (1 - self.power)
        return self.origin + self.unit * distance

    def log_slope(self, y: Floats) -> Floats:
        return 0 * y if self.power == 1 else (self.power - 1) * np.log((y - self.origin) / self.unit)

    @property
    def name(self) -> str:
        return {1: "none", 0: "log", 0.5: "sqrt"}.get(self.power, "power")


@dataclass(frozen=True)
class Readings:
    """(n,) arrays. `open_side` is −1 for a cell such as <0.05, 1 for >8 and 0 for an exact value.

    `step` is that of a coarse gauge, or 0.
    """

    values: Floats
    open_side: Floats
    step: float = 0

    def at(self, rows: slice | Ints) -> "Readings":
        return Readings(self.values[rows], self.open_side[rows], self.step)

    @lazy
    def marks(self) -> tuple[Floats, Floats]:
        """The (2, m) ends of the intervals that a coarse gauge's readings stand for, and the (m,) parts in each."""
        # Readings that are off the gauge's marks are gathered in twentieths of a step.
        fine, least = self.step / 20, self.values.min()
        keys, counts = np.unique(
            np.round((self.values - least) / fine) + 1j * self.open_side, return_counts=True
        )
        values, side = least + fine * keys.real, keys.imag
        half = self.step / 2 * (side == 0)
        ends = np.where(side < 0, -np.inf, values - half), np.where(side > 0, np.inf, values + half)
        return np.array(ends), counts.astype(float)

    def rounded_fit(self, transform: PowerTransform, points: int, size: float | None = None) -> RoundedNormal:
        """On the transformed scale, as if there were only `size` parts."""
        ends, counts = self.marks
        cells = np.where(
            np.isfinite(ends), transform(np.where(np.isfinite(ends), ends, self.values[0])), ends
        )
        return RoundedNormal.fit(cells, counts * (size or counts.sum()) / counts.sum(), points)

    def normal_fit(self, transform: PowerTransform) -> tuple[float, float, float]:
        """The mean, sd and log-likelihood on the transformed scale, by the EM algorithm for censored values."""
        if self.step:
            return self.rounded_fit(transform, 24).likeliest()
        z, exact = transform(self.values), self.open_side == 0
        known, limits, side = z[exact], z[~exact], self.open_side[~exact]
        mean, sd = z.mean(), z.std()
        for _ in range(200 if len(limits) else 0):
            t = side * (limits - mean) / sd
            hazard = np.exp(-t * t / 2 - log_ndtr(-t)) / np.sqrt(2 * np.pi)
            shift = ((known - mean).sum() + sd * side @ hazard) / len(z)
            square = (((known - mean) ** 2).sum() + sd**2 * (1 + t * hazard).sum()) / len(z)
            mean, sd = mean + shift, np.sqrt(square - shift**2)
        density = transform.log_slope(self.values[exact]) - np.log(sd) - ((known - mean) / sd) ** 2 / 2
        return mean, sd, density.sum() + log_ndtr(side * (mean - limits) / sd).sum()

    def scores(self, transform: PowerTransform) -> Floats:
        """(n,) transformed values. Bounds are spread evenly over the tail that they stand for, in no trend."""
        z, bounded = transform(self.values).copy(), self.open_side != 0
        if bounded.any():
            mean, sd, _ = self.normal_fit(transform)
            side = self.open_side[bounded]
            shares = (np.random.default_rng(0).permutation(len(side)) + 0.5) / len(side)
            z[bounded] = mean - side * sd * ndtri_exp(
                np.log(shares) + log_ndtr(side * (mean - z[bounded]) / sd)
            )
        return z


def _is_lopsided(y: Floats) -> bool:
    centred = y - y.mean()
    return bool(abs(np.mean(centred**3)) > LEAST_SKEW * np.sqrt(6 / len(y)) * centred.std() ** 3)


def weigh_transforms(
    readings: Readings, shape: Shape, charted: Floats
) -> tuple[list[PowerTransform], Floats]:
    """The transforms that the data allows, the chosen one first, and their posterior probabilities.

    Each is defined for all the `charted` values.
    """
    y = readings.values
    middle = float(np.median(y))
    if shape in ("log", "sqrt"):
        return [PowerTransform(0 if shape == "log" else 0.5, 0, middle)], np.ones(1)
    if shape == "none" or len(y) < LEAST_PARTS:
        return [PowerTransform()], np.ones(1)
    natural = [PowerTransform(tenths / 10, 0, middle) for tenths in range(10) if charted.min() > 0]
    shifted = [
        PowerTransform(power, end - gap, middle - end + gap, gap / (middle - end + gap))
        for end, sign in ((y.min(), 1), (y.max(), -1))
        for gap in sign * y.std() * np.geomspace(0.02, 30, 16)
        for power in (0, 0.25, 0.5)
    ]
    chosen = np.argsort(y)[np.linspace(0, len(y) - 1, min(len(y), MOST_PARTS_WEIGHED)).round().astype(int)]
    sample = readings.at(chosen)
    candidates = [PowerTransform(), *natural, *shifted]
    likelihoods = np.array([sample.normal_fit(each)[2] for each in candidates])
    gain = 2 * (likelihoods.max() - likelihoods[0])
    many = len(y) >= MANY_PARTS
    if gain < DOUBTFUL_GAIN or (many and not _is_lopsided(y)):
        return candidates[:1], np.ones(1)
    prior = [NORMAL_ODDS, *(NATURAL_BOUND_PRIOR / len(natural) for _ in natural)]
    prior += [(1 - NATURAL_BOUND_PRIOR) / len(shifted)] * len(shifted)
    weights = softmax(likelihoods + np.log(prior))
    skewed = gain >= LEAST_GAIN and _is_lopsided(np.sort(y)[1:-1] if many else y)
    best = 1 + int(weights[1:].argmax()) if skewed else 0
    kept = [best, *(at for at in np.flatnonzero(weights > 1e-3).tolist() if at != best)]
    return [candidates[at] for at in kept], weights[kept] / weights[kept].sum()
