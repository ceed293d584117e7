"""Least-squares support vector regression."""

from typing import Literal

import numpy as np
from pydantic import Field

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.sample import Sample
from setpoint.models_core.domain.spec import Spec
from setpoint.models_core.gp.kernels import SHAPES, squared_distances
from setpoint.models_core.surfaces.base import Parameter, SurfaceSpec, Tuning
from setpoint.models_core.surfaces.kernel_smoother import Kernel, Search, SmootherSurface, check_size

KernelName = Literal["gaussian", "matern", "polynomial"]
# Values of h² for each factor, widest first: squared distances grow with the number of factors.
WIDTHS = np.geomspace(8, 2**-7, 11)
GAMMAS = np.geomspace(1e-2, 1e8, 41)


class LssvrKernel(Kernel):
    """`width` is h²."""

    name: KernelName
    degree: int

    def __call__(self, left: Floats, right: Floats) -> Floats:
        if self.name == "polynomial":
            return (1 + left @ right.T / self.width) ** self.degree
        return SHAPES[self.name](squared_distances(left, right) / self.width)[0]


class LssvrOptions(Spec):
    """The kernel of an LS-SVR. Distances are measured with each factor's range as 1."""

    kernel: KernelName = Field(
        "gaussian",
        description="The shape that it is built from: very smooth (`gaussian`), fairly smooth (`matern`), or a "
        "polynomial (`polynomial`).",
    )
    degree: int = Field(3, ge=1, le=6, description="Of the polynomial kernel.")
    h2: float | None = Field(
        None,
        ge=1e-3,
        le=1e4,
        description="The squared width h²; larger is smoother. Default: what predicts best.",
        examples=[1],
    )
    gamma: float | None = Field(
        None,
        ge=1e-6,
        le=1e8,
        description="Larger follows the data more closely. Default: tuned.",
        examples=[10],
    )

    def search(self, sample: Sample) -> Search:
        widths = WIDTHS * len(sample.space) if self.h2 is None else [self.h2]
        kernels = [LssvrKernel(width=width, name=self.kernel, degree=self.degree) for width in widths]
        return Search("h²", kernels, 1 / (GAMMAS if self.gamma is None else np.array([self.gamma])))


class LssvrSurface(SmootherSurface):
    form: Literal["lssvr"] = "lssvr"
    kernel: LssvrKernel

    def tuning(self) -> Tuning:
        parameters = [
            Parameter(name="h²", value=self.kernel.width),
            Parameter(name="γ", value=1 / self.ridge),
        ]
        return Tuning(parameters=parameters, curve=self.curve)


class LssvrSpec(SurfaceSpec, LssvrOptions):
    """Least-squares support vector regression, tuned by leave-one-out."""

    method: Literal["lssvr"] = "lssvr"

    def check(self, sample: Sample) -> None:
        check_size(sample, "LS-SVR")

    def fit(self, sample: Sample) -> LssvrSurface:
        self.check(sample)
        return LssvrSurface(**self.search(sample).surface_fields(sample))
