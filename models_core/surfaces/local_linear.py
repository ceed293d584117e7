"""The local linear surface (LLR)."""

from typing import Literal

import numpy as np

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.sample import Sample
from setpoint.models_core.linear.residuals import Residuals, left_out_errors
from setpoint.models_core.surfaces.base import Estimate, Surface, SurfaceSpec, Tuning
from setpoint.models_core.surfaces.local_smoother import (
    Bandwidth,
    LocalSmoother,
    check_smoothable,
    fit_smoother,
    noise_estimate,
    row_fits,
)


class LocalLinearSurface(Surface):
    form: Literal["local_linear"] = "local_linear"
    smoother: LocalSmoother

    def blend(self, x: Floats, rows: Floats) -> Floats:
        """The weights that the surface gives the runs' means, from the local smoother's."""
        return rows

    def predict(self, x: Floats) -> Estimate:
        mean, variance = np.empty(len(x)), np.empty(len(x))
        for part, local in self.smoother.row_batches(x):
            rows = self.blend(x[part], local)
            mean[part] = rows @ self.smoother.values
            variance[part] = rows**2 @ (self.noise_variance / self.smoother.weights)
        return Estimate(mean, variance)

    def covariance(self, x: Floats) -> Floats:
        rows = self.blend(x, self.smoother.rows(x))
        return rows * (self.noise_variance / self.smoother.weights) @ rows.T

    def residuals(self, sample: Sample) -> Residuals:
        fitted, leverage = row_fits(sample, self.smoother.rows(sample.points.x))
        return Residuals(
            fitted, left_out_errors(sample.y - fitted, leverage), leverage, float(leverage.sum())
        )

    def tuning(self) -> Tuning:
        return self.smoother.tuning()


class LocalLinearSpec(SurfaceSpec):
    """A linear fit around each setting, weighted by nearness."""

    method: Literal["local_linear"] = "local_linear"
    bandwidth: Bandwidth = None

    def check(self, sample: Sample) -> None:
        check_smoothable(sample)

    def fit(self, sample: Sample) -> LocalLinearSurface:
        smoother = fit_smoother(sample, self.bandwidth)
        noise, df = noise_estimate(sample, smoother.rows(smoother.x))
        return LocalLinearSurface(space=sample.space, smoother=smoother, noise_variance=noise, df=df)
