"""From a scorer's output to a risk, or to a value with its interval, as learnt from held-out scores."""

from collections.abc import Sequence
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
    """The line gives the value, and quantiles of the held-out errors give its distribution."""

    type: Literal["value"] = "value"
    errors: StoredFloats
    rmse: float

    @classmethod
    def fit(cls, name: str, scores: Floats, y: Floats) -> Self:
        """`scores` has a row for each repeat."""
        centred = scores - scores.mean()
        slope = max(np.mean(centred * (y - y.mean())), 0) / (centred.var() or 1)
        errors = y - y.mean() - slope * centred
        quantiles = np.quantile(errors, _levels(min(len(y), ERROR_QUANTILES)), axis=1, method="weibull")
        return cls(
            name=name,
            centre=scores.mean(),
            level=y.mean(),
            slope=slope,
            spread=slope * scores.std(),
            errors=quantiles.mean(axis=1),
            rmse=max(errors.std(), 1e-9 * y.std(), 1e-100),
        )

    def estimate(self, scores: Floats) -> Floats:
        return self.line(scores)

    def predictions(
        self, scores: Floats, unknown: Floats, outside: list[bool], limits: Sequence[Limits]
    ) -> list[Prediction]:
        means = self.line(scores)
        widths = np.sqrt(1 + unknown * (self.spread / self.rmse) ** 2)
        low, high = np.interp([0.025, 0.975], _levels(len(self.errors)), self.errors)
        chances = self._chances(means, widths, limits)
        responses = [
            ResponsePrediction(
                name=self.name,
                mean=mean,
                sd=width * self.rmse,
                prediction_lower=mean + width * low,
                prediction_upper=mean + width * high,
                probability=chance,
            )
            for mean, width, chance in zip(means, widths, chances, strict=True)
        ]
        return [
            Prediction(responses=[response], probability=response.probability, extrapolated=out)
            for response, out in zip(responses, outside, strict=True)
        ]

    def _chances(self, means: Floats, widths: Floats, limits: Sequence[Limits]) -> list[float | None]:
        for given in limits:
            find_name(given.name, [self.name], "response")
        if not limits or not limits[-1].limited:
            return [None] * len(means)

        def share_below(limit: float | None, otherwise: float) -> Floats:
            if limit is None:
                return np.full(len(means), otherwise)
            return np.interp((limit - means) / widths, self.errors, _levels(len(self.errors)))

        return (share_below(limits[-1].upper, 1) - share_below(limits[-1].lower, 0)).tolist()


def _levels(count: int) -> Floats:
    return np.arange(1, count + 1) / (count + 1)


Calibration = RiskCalibration | ValueCalibration
