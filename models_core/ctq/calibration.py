"""From a scorer's output to a risk, or to a value with its interval, as learnt from held-out scores."""

from collections.abc import Sequence
from statistics import NormalDist
from typing import Literal, Self

import numpy as np

from setpoint.models_core.ctq.regression import fit_logistic, logistic, with_intercept
from setpoint.models_core.domain.arrays import Floats, StoredFloats
from setpoint.models_core.domain.model import Prediction, ResponsePrediction
from setpoint.models_core.domain.notices import InputError, find_name
from setpoint.models_core.domain.responses import Limits
from setpoint.models_core.domain.spec import Stored

ERROR_QUANTILES = 399


class ScoreLine(Stored):
    """A line that never falls, about the mean held-out score. `spread` is the sd of what it gave there."""

    name: str
    centre: float
    level: float
    slope: float
    spread: float

    def line(self, scores: Floats) -> Floats:
        return self.level + self.slope * (scores - self.centre)


class RiskCalibration(ScoreLine):
    """Platt's method: the line gives log-odds."""

    type: Literal["risk"] = "risk"

    @classmethod
    def fit(cls, name: str, scores: Floats, failed: Floats) -> Self:
        """`scores` has a row for each repeat."""
        failures, passes = failed.sum(), (1 - failed).sum()
        # A few dozen parts cannot show a risk of exactly 0 or 1.
        softened = np.where(failed == 1, (failures + 1) / (failures + 2), 1 / (passes + 2))
        design = with_intercept(scores.ravel() - scores.mean())
        level, slope = fit_logistic(design, np.tile(softened, len(scores)), 1e-3)
        if slope <= 0:
            level, slope = np.log(failures / passes), 0
        return cls(name=name, centre=scores.mean(), level=level, slope=slope, spread=slope * scores.std())

    def estimate(self, scores: Floats) -> Floats:
        return logistic(self.line(scores))

    def predictions(
        self, scores: Floats, unknown: Floats, outside: list[bool], limits: Sequence[Limits]
    ) -> list[Prediction]:
        if limits:
            raise InputError("no_limits", f"'{self.name}' is pass or fail, so it takes no limits.")
        # The mean of the logistic curve over what the missing measurements might have been.
        risks = logistic(self.line(scores) / np.sqrt(1 + np.pi / 8 * unknown * self.spread**2))
        return [Prediction(risk=risk, extrapolated=out) for risk, out in zip(risks, outside, strict=True)]


class ValueCalibration(ScoreLine):
    """The line gives the value, and quantiles of the held-out errors give its distribution.

    What missing measurements add is bell-shaped, so the quantiles move towards `normal_errors` as they widen.
    """

    type: Literal["value"] = "value"
    errors: StoredFloats
    normal_errors: StoredFloats | None = None
    rmse: float

    @classmethod
    def fit(cls, name: str, scores: Floats, y: Floats) -> Self:
        """`scores` has a row for each repeat."""
        centred = scores - scores.mean()
        slope = max(np.mean(centred * (y - y.mean())), 0) / (centred.var() or 1)
        errors = y - y.mean() - slope * centred
        levels, rmse = _levels(min(len(y), ERROR_QUANTILES)), max(errors.std(), 1e-9 * y.std(), 1e-100)
        quantiles = np.quantile(errors, levels, axis=1, method="weibull")
        return cls(
            name=name,
            centre=scores.mean(),
            level=y.mean(),
            slope=slope,
            spread=slope * scores.std(),
            errors=quantiles.mean(axis=1),
            normal_errors=np.array(list(map(NormalDist(0, rmse).inv_cdf, levels))),
            rmse=rmse,
        )

    def estimate(self, scores: Floats) -> Floats:
        return self.line(scores)

    def predictions(
        self, scores: Floats, unknown: Floats, outside: list[bool], limits: Sequence[Limits]
    ) -> list[Prediction]:
        means = self.line(scores)
        widths = np.sqrt(1 + unknown * (self.spread / self.rmse) ** 2)
        levels = _levels(len(self.errors))
        ends = [np.interp([0.025, 0.975], levels, self._errors_at(width)) for width in widths]
        chances = self._chances(means, widths, limits)
        responses = [
            ResponsePrediction(
                name=self.name,
                mean=mean,
                sd=width * self.rmse,
                prediction_lower=mean + low,
                prediction_upper=mean + high,
                probability=chance,
            )
            for mean, width, (low, high), chance in zip(means, widths, ends, chances, strict=True)
        ]
        return [
            Prediction(responses=[response], probability=response.probability, extrapolated=out)
            for response, out in zip(responses, outside, strict=True)
        ]

    def _errors_at(self, width: float) -> Floats:
        normal = self.errors if self.normal_errors is None else self.normal_errors
        return width * (normal + (self.errors - normal) / width**2)

    def _chances(self, means: Floats, widths: Floats, limits: Sequence[Limits]) -> list[float | None]:
        for given in limits:
            find_name(given.name, [self.name], "response")
        if not limits or (limits[-1].lower is None and limits[-1].upper is None):
            return [None] * len(means)

        def share_below(limit: float | None, otherwise: float) -> Floats:
            if limit is None:
                return np.full(len(means), otherwise)
            levels, pairs = _levels(len(self.errors)), zip(means, widths, strict=True)
            return np.array(
                [np.interp(limit - mean, self._errors_at(width), levels) for mean, width in pairs]
            )

        return (share_below(limits[-1].upper, 1) - share_below(limits[-1].lower, 0)).tolist()


def _levels(count: int) -> Floats:
    return np.arange(1, count + 1) / (count + 1)


Calibration = RiskCalibration | ValueCalibration
