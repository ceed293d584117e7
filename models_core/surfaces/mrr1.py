"""Model-robust regression 1: a blend of the polynomial and the local linear fit."""

from functools import cached_property
from typing import Literal

import numpy as np

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.sample import Sample
from setpoint.models_core.linear.least_squares import ROUNDING
from setpoint.models_core.linear.residuals import Residuals
from setpoint.models_core.surfaces.base import Parameter, Tuning
from setpoint.models_core.surfaces.local_linear import LocalLinearSpec, LocalLinearSurface
from setpoint.models_core.surfaces.local_smoother import Bandwidth, check_smoothable, noise_estimate
from setpoint.models_core.surfaces.polynomial import Semiparametric, TermsSpec


class Mrr1Surface(LocalLinearSurface, Semiparametric):
    form: Literal["mrr1"] = "mrr1"  # type: ignore[assignment]
    mixing: float

    @cached_property
    def _polynomial_weights(self) -> Floats:
        return self.polynomial.dispersion @ self.polynomial.basis(self.smoother.x).T * self.smoother.weights

    def blend(self, x: Floats, rows: Floats) -> Floats:
        return self.mixing * rows + (1 - self.mixing) * self.polynomial.basis(x) @ self._polynomial_weights

    def residuals(self, sample: Sample) -> Residuals:
        local, plain = super().residuals(sample), self.polynomial.residuals(sample)
        return Residuals(
            self.mixing * local.fitted + (1 - self.mixing) * plain.fitted,
            self.mixing * local.left_out + (1 - self.mixing) * plain.left_out,
            self.mixing * local.leverage + (1 - self.mixing) * plain.leverage,
            self.mixing * local.model_df + (1 - self.mixing) * plain.model_df,
        )

    def tuning(self) -> Tuning:
        return self.smoother.tuning(Parameter(name="mixing", value=self.mixing))


class Mrr1Spec(TermsSpec):
    """λ × local linear + (1 − λ) × polynomial."""

    method: Literal["mrr1"] = "mrr1"
    bandwidth: Bandwidth = None

    def check(self, sample: Sample) -> None:
        super().check(sample)
        check_smoothable(sample)

    def fit(self, sample: Sample) -> Mrr1Surface:
        polynomial = self.fit_polynomial(sample)
        smooth = LocalLinearSpec(bandwidth=self.bandwidth).fit(sample)
        plain, local = polynomial.residuals(sample), smooth.residuals(sample)
        gap = np.sum((local.fitted - plain.fitted) ** 2)
        gain = np.nansum((plain.left_out - local.left_out) * (sample.y - plain.fitted))
        surface = Mrr1Surface(
            space=sample.space,
            smoother=smooth.smoother,
            polynomial=polynomial,
            mixing=np.clip(gain / gap, 0, 1) if gap > ROUNDING * len(sample) * sample.y.var() else 0.0,
            noise_variance=0,
            df=0,
            notices=polynomial.notices,
        )
        x = sample.points.x
        noise, df = noise_estimate(sample, surface.blend(x, smooth.smoother.rows(x)))
        return surface.replace(noise_variance=noise, df=df)
