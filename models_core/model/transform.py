"""Transforms of a measurement, and Box and Cox's choice of the power."""

from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator
from scipy.special import expit, logit

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.sample import Sample
from setpoint.models_core.domain.spec import Record, Spec, Stored
from setpoint.models_core.linear.least_squares import model_matrix
from setpoint.models_core.linear.terms import Basis, Term

POWERS = np.arange(-200, 201, 5) / 100
CHI_SQUARED_95 = 3.841458820694124


class TransformSpec(Spec):
    """Models a power of the response, or its logit. Limits and results stay in the response's own units."""

    type: Literal["none", "log", "sqrt", "box_cox", "logit"] = Field(description="The scale.")
    power: float | None = Field(
        None, ge=-5, le=5, description="For a Box-Cox scale (`box_cox`). Default: the one that fits best."
    )

    @model_validator(mode="after")
    def _check_power(self) -> Self:
        if self.power is not None and self.type != "box_cox":
            raise ValueError("`power` goes with the transform `box_cox`.")
        if self.power and abs(self.power) < 0.01:
            raise ValueError("A `power` this near 0 is the transform `log`.")
        return self


NamedTransform = Annotated[
    TransformSpec, BeforeValidator(lambda value: {"type": value} if isinstance(value, str) else value)
]


class BoxCox(Record):
    """The power of the response that the polynomial fits best; 0 is the logarithm."""

    best: float
    lower: float = Field(description="Lower end of its 95% confidence interval.")
    upper: float
    rounded: float = Field(description="The nearest multiple of 0.5 in the interval, or else the best.")
    powers: list[float]
    log_likelihoods: list[float]


class Power(Stored):
    """ln y, or y to a power with the sign that keeps the order. A negative power's inverse stops at `ceiling`."""

    type: Literal["power"] = "power"
    power: float
    ceiling: float

    def forward(self, y: Any) -> Floats:
        with np.errstate(divide="ignore", over="ignore"):
            positive = np.maximum(y, 0.0)
            return np.log(positive) if self.power == 0 else np.sign(self.power) * positive**self.power

    def inverse(self, z: Floats) -> Floats:
        z = np.minimum(z, self.forward(self.ceiling))
        return np.exp(z) if self.power == 0 else np.maximum(np.sign(self.power) * z, 0) ** (1 / self.power)

    def log_slope(self, y: Floats) -> Floats:
        return (self.power - 1) * np.log(y) + np.log(abs(self.power) or 1)

    @property
    def name(self) -> str:
        return {0: "log", 0.5: "sqrt"}.get(self.power, "box_cox")


class Logit(Stored):
    type: Literal["logit"] = "logit"
    minimum: float
    maximum: float
    name: ClassVar[str] = "logit"

    def forward(self, y: Any) -> Floats:
        return logit(np.clip((y - self.minimum) / (self.maximum - self.minimum), 0, 1))

    def inverse(self, z: Floats) -> Floats:
        return self.minimum + (self.maximum - self.minimum) * expit(z)

    def log_slope(self, y: Floats) -> Floats:
        return np.log(1 / (y - self.minimum) + 1 / (self.maximum - y))


Transform = Annotated[Power | Logit, Field(discriminator="type")]
LOG = Power(power=0, ceiling=1e50)


def check_transformable(spec: TransformSpec | None, sample: Sample, row_numbers: Any) -> None:
    if spec is None or spec.type in ("none", "logit"):
        return
    if (bad := sample.y < 0 if spec.type == "sqrt" else sample.y <= 0).any():
        raise InputError(
            "not_positive",
            f"The {spec.type} transform needs positive values, but '{sample.name}' is {sample.y[bad][0]:g} "
            f"in row {row_numbers[bad][0]}.",
        )
    if spec.type == "box_cox" and np.abs(np.log10(sample.y)).max() > 18:
        raise InputError(
            "out_of_range", f"Rescale '{sample.name}' to lie within 1e-18 to 1e18 for `box_cox`."
        )


def choose_power(spec: TransformSpec, sample: Sample, terms: list[Term]) -> Power | None:
    power = {"none": 1.0, "log": 0.0, "sqrt": 0.5}.get(spec.type, spec.power)
    if power is None:
        profile = box_cox(sample, terms)
        power = 1.0 if profile is None else profile.rounded
    return None if power == 1 else Power(power=power, ceiling=10 * sample.y.max() if power < 0 else 1e50)


def box_cox(sample: Sample, terms: list[Term]) -> BoxCox | None:
    """None unless the response is positive and the fit leaves some noise."""
    matrix = model_matrix(sample, Basis(sample.space, terms))
    if sample.y.min() <= 0 or matrix.shape[1] >= len(sample):
        return None
    logs = (np.log(sample.y) - np.log(sample.y).mean())[:, None].clip(-100, 100)
    scaled = np.where(POWERS == 0, logs, np.expm1(POWERS * logs) / np.where(POWERS == 0, 1, POWERS))
    orthonormal = np.linalg.qr(matrix)[0]
    errors = np.sum((scaled - orthonormal @ (orthonormal.T @ scaled)) ** 2, axis=0)
    likelihoods = -len(sample) / 2 * np.log(np.maximum(errors, 1e-300))
    likelihoods -= likelihoods.max()
    plausible, best = POWERS[likelihoods >= -CHI_SQUARED_95 / 2], POWERS[likelihoods.argmax()]
    nearest = round(2 * best) / 2
    return BoxCox(
        best=best,
        lower=plausible[0],
        upper=plausible[-1],
        rounded=nearest if plausible[0] <= nearest <= plausible[-1] else best,
        powers=POWERS.tolist(),
        log_likelihoods=likelihoods.tolist(),
    )
