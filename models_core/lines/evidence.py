"""What one observation says against its forecast, for every type of response.

One that is not an exact value becomes the normal one that moves the forecast as its likelihood does: assumed density
filtering. All is in units of the response's usual noise, measured from the model's mean.
"""

from math import asin, copysign, erfc, exp, inf, log1p, sqrt
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.lines.parts import Observation
from setpoint.models_core.model.likelihood import Events, Intervals, Likelihood
from setpoint.models_core.model.scale import LARGEST_LOG_MEAN, AnyScale

# The step that the alarm is tuned to, in sigmas. For events, it is at most this on the log or logit scale.
STEP, LARGEST_EVENT_STEP = 1.25, 1.0
# An error counts for a step as at most this many sigmas, so that no single part raises an alarm.
CLIPPED = 3.0
MOST_EVIDENCE = STEP * (CLIPPED - STEP / 2)
# A value counts as at most this many sigmas from the model, so that the state keeps its digits.
FARTHEST = 1e9
# The precision of an exact value.
EXACT = 1e12


class Moments(NamedTuple):
    mean: float
    variance: float


class Evidence(NamedTuple):
    """A normal `value` with a `precision` beyond the noise's. `error` is standardised, and `gap` is not.

    `up` and `down` are log-likelihood ratios for a step of size `step`.
    """

    value: float
    precision: float
    error: float
    gap: float
    up: float
    down: float
    step: float


class _OneRow(Events):
    def start(self) -> tuple[Floats, Floats]:
        """Finite with no event, or nothing else: one row has no others to borrow a rate from."""
        rest = 1.0 if self.trials is None else self.trials - self.events + 0.5
        return np.log((self.events + 0.5) / rest), np.ones(1)


def weigh(
    seen: Observation,
    scale: AnyScale,
    origin: float,
    unit: float,
    now: Moments,
    reference: Moments,
    df: float,
) -> Evidence:
    """`origin` is the model's latent mean. A step is judged by the `reference` forecast."""
    if scale.type != "measurement":
        return _of_events(seen, scale.type == "count", origin, unit, now, reference)
    lower = min(max((seen.lower - origin) / unit, -FARTHEST), FARTHEST)
    if seen.lower == seen.upper:
        late = min(max(_as_normal(lower, reference, df), -CLIPPED), CLIPPED)
        up, down = STEP * (late - STEP / 2), STEP * (-late - STEP / 2)
        error = _as_normal(lower, now, df)
        return Evidence(lower, EXACT, error, lower - now.mean, up, down, STEP * sqrt(reference.variance))
    upper = min(max((seen.upper - origin) / unit, -FARTHEST), FARTHEST)
    found = _tilted(
        Intervals(np.array([lower]), np.array([upper]), 0), now, reference, STEP * sqrt(reference.variance)
    )
    # Far outside the forecast, the tilted moments stop short of the interval.
    nearest = min(max(now.mean, lower), upper) - now.mean
    if abs(nearest) > abs(found.gap):
        found = found._replace(value=now.mean + nearest, precision=1 / now.variance, gap=nearest)
    return found._replace(error=_as_normal(now.mean + found.gap, now, df))


def _as_normal(value: float, forecast: Moments, df: float) -> float:
    """`predictive.conformance.as_normal`, for one number."""
    gap = value - forecast.mean
    return copysign(sqrt(df * log1p(gap * gap / forecast.variance / df)) * (8 * df + 1) / (8 * df + 3), gap)


def chance_beyond(lower: float, upper: float, forecast: Moments, df: float) -> float:
    below = _as_normal(lower, forecast, df) if lower > -inf else -inf
    above = _as_normal(upper, forecast, df) if upper < inf else inf
    return (erfc(-below / sqrt(2)) + erfc(above / sqrt(2))) / 2


def _tilted(likelihood: Likelihood, now: Moments, reference: Moments, step: float) -> Evidence:
    means = np.array([[now.mean], [reference.mean], [reference.mean + step], [reference.mean - step]])
    tilted = likelihood.tilted(means, np.array([[now.variance], *[[reference.variance]] * 3]))
    slope, curvature = float(tilted.slope[0, 0]), max(float(tilted.curvature[0, 0]), 1e-12 / now.variance)
    _, still, up, down = tilted.log_chance[:, 0].tolist()
    return Evidence(
        now.mean + slope / curvature,
        curvature / max(1 - curvature * now.variance, 1e-9),
        0.0,
        slope * now.variance,
        min(up - still, MOST_EVIDENCE),
        min(down - still, MOST_EVIDENCE),
        step,
    )


def _of_events(
    seen: Observation, counted: bool, origin: float, unit: float, now: Moments, reference: Moments
) -> Evidence:
    """The error is that of Anscombe's root of a count, or of the arcsine of a share."""
    now, reference = (
        Moments(
            min(max(origin + unit * each.mean, -LARGEST_LOG_MEAN), LARGEST_LOG_MEAN), unit**2 * each.variance
        )
        for each in (now, reference)
    )
    events, trials = seen.lower, seen.trials
    if counted:
        information = exp(now.mean)
        distance = 2 * (sqrt(events + 3 / 8) - sqrt(information + 3 / 8))
    else:
        rate = float(expit(now.mean))
        information = trials * rate * (1 - rate)
        angles = [asin(sqrt((each + 3 / 8) / (trials + 3 / 4))) for each in (events, rate * trials)]
        distance = 2 * sqrt(trials + 0.5) * (angles[0] - angles[1])
    step = min(
        STEP * sqrt(reference.variance + (1 / information if information else inf)), LARGEST_EVENT_STEP
    )
    row = _OneRow(np.array([events]), None if counted else np.array([trials]))
    found = _tilted(row, now, reference, step)
    return found._replace(
        value=(found.value - origin) / unit,
        precision=found.precision * unit**2,
        error=distance / sqrt(1 + information * now.variance),
        gap=float(row.start()[0][0] - now.mean) / unit,
        step=step / unit,
    )
