"""Model-robust regression 2: the polynomial, plus a local linear fit of what it missed."""

from typing import Literal

import numpy as np

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.sample import Sample
from setpoint.models_core.linear.least_squares import model_matrix
from setpoint.models_core.linear.residuals import Residuals
from setpoint.models_core.surfaces.base import Estimate, Parameter, Tuning
from setpoint.models_core.surfaces.local_smoother import (
    Bandwidth,
    LocalSmoother,
    check_smoothable,
    fit_smoother,
    row_fits,
)
from setpoint.models_core.surfaces.polynomial import Semiparametric, TermsSpec


class Mrr2Surface(Semiparametric):
    """It keeps the polynomial's error term, as in its source."""

    form: Literal["mrr2"] = "mrr2"
    smoother: LocalSmoother
    mixing: float

    def predict(self, x: Floats) -> Estimate:
        plain = self.polynomial.predict(x)
        return Estimate(plain.mean + self.mixing * self.smoother.smooth(x), plain.variance)

    def covariance(self, x: Floats) -> Floats:
        return self.polynomial.covariance(x)

    def errors(self, sample: Sample) -> Floats:
        return self.polynomial.errors(sample)

    def residuals(self, sample: Sample) -> Residuals:
        plain, points = self.polynomial.residuals(sample), sample.points
        hat = self.smoother.rows(points.x)
        smoothed, own_weight = row_fits(sample.with_y(sample.y - plain.fitted), hat)
        # Leaving row i out moves the polynomial by column i of its hat matrix P, times its left-out error.
        root = np.sqrt(sample.weights)[:, None]
        matrix = model_matrix(sample, self.polynomial.basis)
        summed = np.zeros((len(points), matrix.shape[1]))
        np.add.at(summed, points.index, matrix * root)
        smoothed_matrix = (hat @ (summed / points.weights[:, None]))[points.index]
        overlap = np.sum(smoothed_matrix @ self.polynomial.dispersion * matrix * root, axis=1)
        without = (smoothed + (overlap - own_weight) * plain.left_out) / np.maximum(1 - own_weight, 1e-12)
        return Residuals(
            plain.fitted + self.mixing * smoothed,
            plain.left_out - self.mixing * without,
            plain.leverage + self.mixing * (own_weight - overlap),
            plain.model_df + self.mixing * float(np.sum(own_weight - overlap)),
        )

    def tuning(self) -> Tuning:
        return self.smoother.tuning(Parameter(name="mixing", value=self.mixing))


class Mrr2Spec(TermsSpec):
    """Polynomial + λ × a local linear fit of its residuals."""

    method: Literal["mrr2"] = "mrr2"
    bandwidth: Bandwidth = None

    def check(self, sample: Sample) -> None:
        super().check(sample)
        check_smoothable(sample)

    def fit(self, sample: Sample) -> Mrr2Surface:
        polynomial = self.fit_polynomial(sample)
        errors = polynomial.errors(sample) * (polynomial.noise_variance > 0)
        smoother = fit_smoother(sample.with_y(errors), self.bandwidth)
        smoothed = smoother.smooth(sample.x)
        size = smoothed @ smoothed
        return Mrr2Surface(
            space=sample.space,
            polynomial=polynomial,
            smoother=smoother,
            mixing=np.clip(smoothed @ errors / size, 0, 1) if size > 0 else 0.0,
            noise_variance=polynomial.noise_variance,
            df=polynomial.df,
            notices=polynomial.notices,
        )
