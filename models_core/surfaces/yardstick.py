"""Lets a smoother that takes its rows as independent stand on data in which they are not."""

from dataclasses import replace
from typing import Literal

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.layout import SET_UP
from setpoint.models_core.domain.sample import Sample
from setpoint.models_core.linear.residuals import Residuals
from setpoint.models_core.surfaces.base import AnySurface, Estimate, Surface, SurfaceSpec, Tuning
from setpoint.models_core.surfaces.kriging import KrigingSpec, KrigingSurface


class MeasuredSurface(Surface):
    """Kriging predicts the shared error, the `smoother` fits what is left, and Kriging measures its errors."""

    form: Literal["measured"] = "measured"
    smoother: AnySurface
    yardstick: KrigingSurface

    @property
    def shape(self) -> Surface:
        return self.smoother

    def mean(self, x: Floats) -> Floats:
        return self.smoother.mean(x)

    def predict(self, x: Floats) -> Estimate:
        return self.yardstick.measure(x, self.mean(x))

    def covariance(self, x: Floats) -> Floats:
        return self.yardstick.measure_jointly(x, self.mean(x))

    def residuals(self, sample: Sample) -> Residuals:
        rest = _independent(sample, self.yardstick)
        own = self.smoother.residuals(rest)
        return replace(own, fitted=own.fitted + sample.y - rest.y)

    def tuning(self) -> Tuning:
        return self.smoother.tuning()


def _independent(sample: Sample, yardstick: Surface) -> Sample:
    """A set-up's error stays in: it goes with its setting, and the smoother is there to average such errors."""
    effects = sample.covariance.predicted_effects(sample.y - yardstick.mean(sample.x))
    shared = effects[[each.name != SET_UP for each in sample.shared]].sum(axis=0) if sample.shared else 0
    return replace(sample, y=sample.y - shared, shared=(), known_noise=None)


def fit_surface(spec: SurfaceSpec, sample: Sample) -> Surface:
    """Any method, under the sample's error structure."""
    if spec.generalised or (not sample.shared and sample.known_noise is None):
        return spec.fit(sample)
    yardstick = KrigingSpec().fit(sample)
    smoother = spec.fit(_independent(sample, yardstick))
    return MeasuredSurface(
        space=sample.space,
        noise_variance=yardstick.noise_variance,
        df=yardstick.df,
        notices=smoother.notices,
        smoother=smoother,
        yardstick=yardstick,
    )
