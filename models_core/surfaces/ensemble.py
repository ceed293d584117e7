"""The ensembles that a request can name."""

from typing import Literal, Self

from pydantic import Field, model_validator

from setpoint.models_core.domain.notices import InputError, Notice, listing
from setpoint.models_core.domain.sample import Sample
from setpoint.models_core.surfaces.base import Surface, SurfaceSpec
from setpoint.models_core.surfaces.blend import Trial, encompassing_weights, equal_weights, stacking_weights
from setpoint.models_core.surfaces.catalogue import MemberSpec
from setpoint.models_core.surfaces.kriging import KrigingSpec
from setpoint.models_core.surfaces.local_linear import LocalLinearSpec
from setpoint.models_core.surfaces.mrr2 import Mrr2Spec
from setpoint.models_core.surfaces.polynomial import PolynomialSpec
from setpoint.models_core.surfaces.rbf import RbfSpec
from setpoint.models_core.surfaces.submodel_average import submodel_average
from setpoint.models_core.surfaces.validation import affordable_folds

RULES = {"encompassing": encompassing_weights, "equal": equal_weights, "stacking": stacking_weights}


def paper_members() -> list[MemberSpec]:
    return [
        PolynomialSpec(order="linear"),
        PolynomialSpec(),
        LocalLinearSpec(),
        Mrr2Spec(),
        RbfSpec(),
        KrigingSpec(),
    ]


class EnsembleSpec(SurfaceSpec):
    """Several surfaces combined."""

    generalised = True

    method: Literal["ensemble"] = "ensemble"
    members: list[MemberSpec] | None = Field(
        None,
        min_length=2,
        max_length=12,
        description="The methods to blend. Default: linear, quadratic, local linear, MRR2, RBF and Kriging.",
    )
    rule: Literal["encompassing", "equal", "stacking", "bma"] = Field(
        "encompassing",
        description="How to weigh them: keep those that add something (`encompassing`), all alike (`equal`), or "
        "as predicts best (`stacking`). Or average simpler quadratics, with no members (`bma`).",
    )

    @model_validator(mode="after")
    def _check_members(self) -> Self:
        if self.rule == "bma" and self.members is not None:
            raise ValueError("The rule `bma` averages the quadratic's sub-models; leave out `members`.")
        return self

    @property
    def label(self) -> str:
        return self.rule

    def check(self, sample: Sample) -> None:
        for member in self.members or ():
            member.check(sample)

    def able_members(self, sample: Sample) -> list[SurfaceSpec]:
        return [each for each in self.members or paper_members() if _can_fit(each, sample)]

    def fit(self, sample: Sample) -> Surface:
        if self.rule == "bma":
            return submodel_average(sample)
        members = self.members or paper_members()
        trial = Trial.of(self.able_members(sample), sample, affordable_folds(sample))
        weights = RULES[self.rule](trial.point_errors)
        shares = listing(
            f"{spec.label} {weight:.2f}" for spec, weight in zip(trial.specs, weights, strict=True) if weight
        )
        surface = trial.blend(weights, sample, f"The {self.rule} rule gave these weights: {shares}.")
        if dropped := [each.label for each in members if each not in trial.specs]:
            message = (
                f"The runs of '{sample.name}' are too few to check {listing(dropped)}, so the blend of "
                "methods goes without."
            )
            return surface.replace(notices=(Notice(code="member_dropped", message=message),))
        return surface


def _can_fit(spec: SurfaceSpec, sample: Sample) -> bool:
    try:
        spec.check(sample)
    except InputError:
        return False
    return True
