"""Turns observations that are not exact normal values into weighted normal ones, by expectation propagation.

Each row is replaced by the normal observation that would move its left-out posterior as its likelihood does.
The surfaces and the error structure then carry over unchanged.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, gammaln, log_ndtr, logit

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.sample import Sample
from setpoint.models_core.linear.ridge import normalised
from setpoint.models_core.model.scale import normal_nodes
from setpoint.models_core.surfaces.auto import POLYNOMIAL

MOST_SWEEPS, DAMPING, SETTLED = 12, 0.75, 0.03
# As a share of the noise's precision: what a row weighs that says next to nothing.
LEAST_WEIGHT = 1e-4
# The noise is estimated on at most this many rows.
MOST_ROWS = 3000
# Extra dispersion, as an sd of the log mean or the log-odds, has a half-normal prior of this scale.
USUAL_DISPERSION = 0.6
DISPERSIONS = np.geomspace(0.02, 3, 18)
_NODES, _WEIGHTS = normal_nodes(15)


@dataclass(frozen=True)
class Tilted:
    """The log chance of each observation, and its first and (negated) second derivative by the latent mean."""

    log_chance: Floats
    slope: Floats
    curvature: Floats


class Likelihood(ABC):
    """Of rows whose latent values are normal, with a mean and a variance (..., rows)."""

    @abstractmethod
    def start(self) -> tuple[Floats, Floats]:
        """A first guess at the pseudo-observations and their weights."""

    @abstractmethod
    def tilted(self, mean: Floats, variance: Floats, rows: slice = slice(None)) -> Tilted: ...

    @abstractmethod
    def noise(self, mean: Floats, variance: Floats, sd: float, rows: slice) -> tuple[Floats, Floats]:
        """Values of the latent noise's sd, and their posterior weights, given each row's left-out posterior."""

    def unit(self, sd: float) -> float:
        """The variance that the weights, and the prior of the surface, are relative to."""
        return 1.0


@dataclass(frozen=True)
class Intervals(Likelihood):
    """Each latent value lies between its ends. The noise's sd is never taken below `least_sd`."""

    lower: Floats
    upper: Floats
    least_sd: float

    def start(self) -> tuple[Floats, Floats]:
        ends = np.array([self.lower, self.upper])
        return np.mean(ends, axis=0, where=np.isfinite(ends)), np.ones(len(self.lower))

    def unit(self, sd: float) -> float:
        return sd**2

    def tilted(self, mean: Floats, variance: Floats, rows: slice = slice(None)) -> Tilted:
        sd = np.sqrt(variance)
        lower, upper = (((end[rows] - mean) / sd).clip(-1e3, 1e3) for end in (self.lower, self.upper))
        exact = self.lower[rows] == self.upper[rows]
        # Mirrored into the lower tail, where the difference keeps its digits.
        near, far = np.minimum(upper, -lower), np.minimum(lower, -upper)
        log_chance = log_ndtr(near) + np.log1p(-np.exp(np.minimum(log_ndtr(far) - log_ndtr(near), -1e-12)))
        below, above = (_log_density(end) for end in (lower, upper))
        at_lower, at_upper = (np.exp(np.where(exact, 0, end - log_chance)) for end in (below, above))
        slope = at_lower - at_upper
        curvature = (slope**2 + upper * at_upper - lower * at_lower).clip(0, 1)
        return Tilted(
            np.where(exact, below - np.log(sd), log_chance),
            np.where(exact, lower, slope) / sd,
            np.where(exact, 1, curvature) / variance,
        )

    def noise(self, mean: Floats, variance: Floats, sd: float, rows: slice) -> tuple[Floats, Floats]:
        """The surface's own variance goes with the noise's. The prior is uniform on the sd."""
        reach = min(6 / np.sqrt(len(mean)) + 0.3, 2)
        sds = np.geomspace(
            max(sd * np.exp(-reach), self.least_sd), max(sd, self.least_sd) * np.exp(reach), 25
        )
        chances = self.tilted(mean, (1 + variance / sd**2) * sds[:, None] ** 2, rows).log_chance
        return sds, normalised(chances.sum(axis=1) + np.log(sds))


def _log_density(z: Floats) -> Floats:
    return -(z**2) / 2 - np.log(2 * np.pi) / 2


@dataclass(frozen=True)
class Events(Likelihood):
    """Failures out of `trials` on the logit scale; without trials, Poisson counts on the log scale."""

    events: Floats
    trials: Floats | None

    @classmethod
    def of(cls, events: Floats, trials: Floats | None = None) -> "Events":
        """Half an event, and half a pass, are shared among the rows: with no failure at all the rate stays finite."""
        if trials is None:
            return cls(events + 0.5 / len(events), None)
        return cls(events + 0.5 * trials / trials.sum(), trials + trials / trials.sum())

    def start(self) -> tuple[Floats, Floats]:
        if self.trials is None:
            means = (self.events + self.events.mean()) / 2
            return np.log(means) + self.events / means - 1, 1 / (1 / means + 0.1)
        rates = (self.events + 2 * self.events.sum() / self.trials.sum()) / (self.trials + 2)
        information = self.trials * rates * (1 - rates)
        return logit(rates) + (self.events - self.trials * rates) / information, 1 / (1 / information + 0.1)

    def _cumulant(self, latent: Floats, rows: slice) -> tuple[Floats, Floats, Floats]:
        """With its derivatives, which are the events' mean and variance."""
        if self.trials is None:
            mean = np.exp(np.minimum(latent, 100))
            return mean, mean, mean
        rate, trials = expit(latent), self.trials[rows]
        return trials * np.logaddexp(0, latent), trials * rate, trials * rate * (1 - rate)

    def tilted(self, mean: Floats, variance: Floats, rows: slice = slice(None)) -> Tilted:
        """By quadrature about the mode."""
        events, guess = self.events[rows], self.start()[0][rows]
        mode = np.where(events >= 3, guess, mean) + 0 * variance
        for _ in range(8):
            _, expected, information = self._cumulant(mode, rows)
            precision = information + 1 / variance
            mode = mode + ((events - expected - (mode - mean) / variance) / precision).clip(-1.5, 1.5)
        nodes = _NODES.reshape((-1,) + (1,) * mode.ndim)
        latent = mode + nodes / np.sqrt(precision)
        logs = (
            events * latent
            - self._cumulant(latent, rows)[0]
            + (nodes**2 - (latent - mean) ** 2 / variance) / 2
        )
        peak = logs.max(axis=0)
        shares = np.exp(logs - peak) * _WEIGHTS.reshape(nodes.shape)
        total = shares.sum(axis=0)
        centre = (shares * latent).sum(axis=0) / total
        spread = (shares * (latent - centre) ** 2).sum(axis=0) / total
        log_chance = peak + np.log(total) - np.log(precision * variance) / 2 - gammaln(events + 1)
        return Tilted(log_chance, (centre - mean) / variance, np.maximum(1 - spread / variance, 0) / variance)

    def noise(self, mean: Floats, variance: Floats, sd: float, rows: slice) -> tuple[Floats, Floats]:
        if self.trials is not None and self.trials.max() < 2:
            return np.zeros(1), np.ones(1)
        sds = DISPERSIONS if len(mean) < 100 or not sd else sd * np.geomspace(0.4, 2.5, 15)
        chances = self.tilted(mean, variance + sds[:, None] ** 2, rows).log_chance.sum(axis=1)
        return sds, normalised(chances + np.log(sds) - (sds / USUAL_DISPERSION) ** 2 / 2)


@dataclass(frozen=True)
class PseudoSample:
    """`noise_variance` is the latent noise's, with its `df`. `score` is the log chance of the rows, each left out."""

    sample: Sample
    noise_variance: float
    df: float
    score: float


def pseudo_sample(sample: Sample, likelihood: Likelihood) -> PseudoSample:
    """`sample` gives the settings and the shared error. Its y is replaced."""
    y, weights = likelihood.start()
    sd, rows = 0.0, slice(None, None, 1 + len(sample) // MOST_ROWS)
    if isinstance(likelihood, Intervals):
        first = POLYNOMIAL.fit(replace(sample, y=y, weights=weights, known_noise=None))
        sd = max(np.sqrt(first.noise_variance), 2 * likelihood.least_sd)
    fitted = np.zeros(len(y))
    for _ in range(MOST_SWEEPS):
        unit = likelihood.unit(sd)
        current = replace(sample, y=y, weights=weights, known_noise=unit)
        residuals = POLYNOMIAL.fit(current).residuals(current)
        mean = y - residuals.left_out
        variance = unit / weights * np.maximum(residuals.leverage, 1e-9) / (1 - residuals.leverage)
        sds, shares = likelihood.noise(mean[rows], variance[rows], sd, rows)
        before, sd = sd, float(shares @ sds)
        variance *= likelihood.unit(sd) / unit
        tilted = likelihood.tilted(mean, variance + sd**2)
        precision = tilted.curvature / np.maximum(1 - tilted.curvature * variance, 1e-6)
        own = np.maximum(precision * likelihood.unit(sd), LEAST_WEIGHT)
        target = mean + tilted.slope * (variance + likelihood.unit(sd) / own)
        moved = np.abs(residuals.fitted - fitted) / np.sqrt(variance + sd**2)
        settled = np.mean(moved) < SETTLED and abs(sd - before) <= SETTLED * np.sqrt(likelihood.unit(sd))
        blended = DAMPING * own + (1 - DAMPING) * weights
        y, weights, fitted = y + DAMPING * own / blended * (target - y), blended, residuals.fitted
        if settled:
            break
    # Left-out errors are not independent, so the surface's own df come off.
    spread = (shares @ sds**2 / sd**2 - 1 if sd else 0) / max(1 - residuals.model_df / len(y), 0.2)
    final = replace(sample, y=y, weights=weights, known_noise=likelihood.unit(sd))
    return PseudoSample(
        final, sd**2, 1 / (2 * max(float(spread), 0.5 / len(y))), float(tilted.log_chance.sum())
    )
