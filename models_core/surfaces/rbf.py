"""Radial basis functions: multiquadrics through the replicate means."""

from typing import Literal

import numpy as np
from pydantic import Field

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.sample import Sample
from setpoint.models_core.gp.kernels import squared_distances
from setpoint.models_core.surfaces.base import Parameter, SurfaceSpec, Tuning
from setpoint.models_core.surfaces.kernel_smoother import Kernel, Search, SmootherSurface, check_size

SHAPES = np.geomspace(0.02, 5.12, 9)
# Interpolation, as nearly as rounding allows.
NO_SMOOTHING = np.array([1e-10])
SMOOTHINGS = np.geomspace(1e2, 1e-10, 37)


class Multiquadric(Kernel):
    def __call__(self, left: Floats, right: Floats) -> Floats:
        # Beside a bias the sign changes no fit; this one makes the matrix positive on contrasts.
        return -np.sqrt(squared_distances(left, right) + self.width**2)


class RbfSurface(SmootherSurface):
    form: Literal["rbf"] = "rbf"
    kernel: Multiquadric

    def tuning(self) -> Tuning:
        parameters = [Parameter(name="c", value=self.kernel.width), Parameter(name="ridge", value=self.ridge)]
        return Tuning(parameters=parameters, curve=self.curve)


class RbfSpec(SurfaceSpec):
    """Multiquadrics √(d² + c²) centred on the runs."""

    method: Literal["rbf"] = "rbf"
    c: float | None = Field(
        None,
        ge=1e-3,
        le=10,
        description="The width of each bump, with each factor's range as 1. Default: what predicts best.",
    )
    smooth: bool = Field(
        False,
        description="Pass near the runs, not through them, as suits noisy data.",
    )

    def check(self, sample: Sample) -> None:
        check_size(sample, "RBF")

    def search(self, sample: Sample) -> Search:
        kernels = [Multiquadric(width=c) for c in (SHAPES if self.c is None else [self.c])]
        return Search("c", kernels, SMOOTHINGS if self.smooth else NO_SMOOTHING)

    def fit(self, sample: Sample) -> RbfSurface:
        self.check(sample)
        return RbfSurface(**self.search(sample).surface_fields(sample))
