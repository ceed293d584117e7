"""A fitted process: one surface for each response, with its limits, prior and wander."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Literal, Self, TypeVar

import numpy as np
from pydantic import ValidationError

from setpoint.models_core.domain.arrays import Flags, Floats, StoredFloats
from setpoint.models_core.domain.constraints import Constraint
from setpoint.models_core.domain.covariates import ObservedVariation, with_covariates
from setpoint.models_core.domain.factors import FactorSpec
from setpoint.models_core.domain.model import (
    ModelDescription,
    ModelQuality,
    Prediction,
    PredictRequest,
    PredictResult,
    StoredModel,
)
from setpoint.models_core.domain.notices import InputError, Notice, find_name, listing, name_key
from setpoint.models_core.domain.responses import MAX_RESPONSES, Limits, ResponseSpec, measured_only
from setpoint.models_core.domain.space import FactorSpace
from setpoint.models_core.domain.spec import Cell
from setpoint.models_core.domain.tested_region import TOLERANCE, TestedRegion, tested_region
from setpoint.models_core.model.correlation import CorrelationSurface
from setpoint.models_core.model.known import KnownResponse, known_responses
from setpoint.models_core.model.response import ResponseModel
from setpoint.models_core.predictive.confidence import confidence_at
from setpoint.models_core.predictive.distribution import PosteriorPredictive, Prior
from setpoint.models_core.predictive.quadrature import Effort

# With wander each point is thousands of evaluations.
MAX_WANDERING_POINTS = 2000

# What a response says of how it was recorded, which only a fit can act on.
RECORDING = ("type", "fail", "out_of", "resolution", "minimum", "maximum")

Named = TypeVar("Named", FactorSpec, ResponseSpec)


class ProcessModel(StoredModel):
    """`factors` holds what requests said of each factor; `notices` are the fit's, which stay true of it.

    `responses` and their `correlation` are the fitted ones. `specs` and `predictive` also hold the `formulas`.
    """

    type: Literal["process"] = "process"
    space: FactorSpace
    factors: tuple[FactorSpec, ...]
    responses: tuple[ResponseModel, ...]
    correlation: StoredFloats
    correlation_surface: CorrelationSurface | None
    prior: Prior
    tested: TestedRegion
    runs: StoredFloats
    notices: tuple[Notice, ...] = ()
    formulas: tuple[KnownResponse, ...] = ()
    quality: tuple[ModelQuality, ...] = ()
    # Factors that screening took out, each `fixed` where later runs should hold it.
    screened_out: tuple[FactorSpec, ...] = ()
    constraints: tuple[Constraint, ...] = ()

    @cached_property
    def every_response(self) -> list[ResponseModel]:
        every = list(self.responses)
        for known in self.formulas:
            every.insert(known.place, known)
        return every

    @cached_property
    def specs(self) -> list[ResponseSpec]:
        return [response.spec for response in self.every_response]

    @cached_property
    def predictive(self) -> PosteriorPredictive:
        input_noise = input_noise_of(self.space, self.factors)
        input_noise[self.space.varying] = self.runs[:, self.space.varying].std(axis=0)
        return PosteriorPredictive(
            self.space,
            self.every_response,
            self.correlation,
            self.correlation_surface,
            self.prior,
            input_noise,
            ObservedVariation.of(self.space, self.runs),
        )

    def extrapolated(self, x: Floats) -> Flags:
        low, high = self.space.coded_ends
        return (self.tested.beyond(x) > 1 + TOLERANCE) | (
            np.maximum(low - x, x - high).max(axis=1) > TOLERANCE
        )

    def amended(
        self,
        factors: Sequence[FactorSpec] = (),
        responses: Sequence[ResponseSpec] = (),
        prior: Prior | None = None,
    ) -> Self:
        """With the options that these specs set, in place of the stored ones. Null clears an option."""
        names = [name_key(spec.name) for spec in self.specs]
        added = [spec for spec in responses if spec.formula and name_key(spec.name) not in names]
        if len(names) + len(added) > MAX_RESPONSES:
            raise InputError("bad_option", f"A model has at most {MAX_RESPONSES} responses.")
        specs = [
            spec.as_pass_fail(spec.fail) if spec.type == "pass_fail" else spec
            for spec in overlaid([*self.specs, *added], responses, "response")
        ]
        for old, new in zip(self.specs, specs, strict=False):
            if (old.formula is None) != (new.formula is None):
                raise InputError(
                    "conflicts_with_model",
                    f"'{old.name}' cannot change between fitted and a formula. Give the new one another name.",
                )
            if changed := [
                name
                for name in RECORDING
                if getattr(new, name)
                not in (getattr(old, name), "measurement" if old.type is None else old.type)
            ]:
                raise InputError(
                    "conflicts_with_model",
                    f"A stored model is not refitted: leave out `{changed[0]}` of '{old.name}'.",
                )
        new_factors = tuple(overlaid(self.factors, factors, "factor"))
        unchanged = [vars(spec) for spec in (*specs, *new_factors)] == [
            vars(spec) for spec in (*self.specs, *self.factors)
        ]
        if unchanged and prior in (None, self.prior):
            return self
        fitted = zip(self.responses, measured_only(specs), strict=True)
        space, tested = with_covariates(self.space, new_factors, self.runs), self.tested
        if (space.covariates != self.space.covariates).any():
            tested = tested_region(space, self.runs, history=tested.faces is not None)[0].replace(
                excluded=tested.excluded
            )
        return self.replace(
            space=space,
            tested=tested,
            factors=new_factors,
            responses=tuple(response.replace(spec=spec) for response, spec in fitted),
            formulas=known_responses(specs, self.space, self.runs),
            prior=prior or self.prior,
        )

    def encode(self, settings: Sequence[Mapping[str, Cell | None]]) -> Floats:
        """(settings, factors), coded. Every formula must have a value at each."""
        x = self.space.encode(settings)
        for known in self.formulas:
            known.surface.defined_at(x)
        return x

    def given(self, setting: Mapping[str, Cell | None]) -> Self:
        """With the values that a setting gives to covariates as their `fixed` ones."""
        values, factors = self.space.covariates_in(setting), self.space.factors
        return self.amended(
            [
                FactorSpec(name=factors[index].name, fixed=factors[index].decode(factors[index].code(value)))
                for index, value in values.items()
            ]
        )

    def _by_what_is_given(self, points: Sequence[Mapping[str, Cell | None]]) -> list[tuple[Self, list[int]]]:
        """The points that give the same varying covariates, and the model in which those do not vary."""
        if not self.space.varying.any():
            return [(self, list(range(len(points))))]
        groups: dict[frozenset[int], list[int]] = {}
        for number, point in enumerate(points):
            groups.setdefault(frozenset(self.space.covariates_in(point)), []).append(number)
        return [(self.given(points[numbers[0]]), numbers) for numbers in groups.values()]

    def describe(self) -> ModelDescription:
        factors = [
            spec.replace(type=factor.type, levels=list(factor.levels))
            if factor.levels
            else spec.replace(type=factor.type, low=factor.low, high=factor.high)
            for spec, factor in zip(self.factors, self.space.factors, strict=True)
        ]
        return ModelDescription(
            type=self.type,
            factors=factors,
            responses=self.specs,
            mixture=self.space.mixture,
            quality=list(self.quality),
        )

    def predictions(self, x: Floats, effort: Effort = Effort.FINE) -> list[Prediction]:
        outside = iter(self.extrapolated(x).tolist())
        return [
            Prediction(responses=responses, probability=probability, extrapolated=next(outside))
            for forecast in self.predictive.in_batches(x, effort)
            for responses, probability in zip(forecast.records(), forecast.probabilities(), strict=True)
        ]

    def _assessed(self, point: Floats, effort: Effort) -> Prediction:
        forecast = self.predictive.at(point[None], effort)
        return Prediction(
            **vars(confidence_at(forecast)),
            responses=forecast.records(with_ppk=True)[0],
            probability=forecast.probabilities()[0],
            extrapolated=bool(self.extrapolated(forecast.x)[0]),
        )

    def predict(self, request: PredictRequest) -> PredictResult:
        model = self
        if request.factors or request.responses:
            model = self.amended(
                request.factors or (), [_only_limits(each) for each in request.responses or ()]
            )
        groups = model._by_what_is_given(request.points)
        if len(request.points) > MAX_WANDERING_POINTS and (
            request.assess or any(own.predictive.input_noise.any() for own, _ in groups)
        ):
            raise InputError(
                "too_many_points",
                f"With factor wander, a varying covariate or `assess`, predict takes "
                f"at most {MAX_WANDERING_POINTS:,} points a call.",
            )
        effort, x = Effort.SEARCH if request.sketch else Effort.FINE, model.encode(request.points)
        found: dict[int, Prediction] = {}
        for own, numbers in groups:
            made = (
                [own._assessed(point, effort) for point in x[numbers]]
                if request.assess
                else own.predictions(x[numbers], effort)
            )
            found.update(zip(numbers, made, strict=True))
        predictions = [found[number] for number in range(len(x))]
        outside = [number for number, each in enumerate(predictions, 1) if each.extrapolated]
        notices = [extrapolation_notice(f"Point {listing(outside)}")] if outside else []
        return PredictResult(predictions=predictions, notices=notices + groups[0][0].predictive.notices)


def extrapolation_notice(subject: str) -> Notice:
    message = (
        f"{subject} lies outside the region that the runs covered, where the model is a guess. "
        "Check the units, and confirm with runs there."
    )
    return Notice(code="extrapolated", message=message)


def input_noise_of(space: FactorSpace, factors: Sequence[FactorSpec]) -> Floats:
    """Each factor's sd in coded units."""
    for spec, factor in zip(factors, space.factors, strict=True):
        if spec.sd and factor.levels:
            raise InputError("bad_option", f"Factor '{spec.name}' is categorical, so it has no `sd`.")
        if spec.sd and spec.sd > 100 * (factor.high - factor.low):
            raise InputError(
                "bad_option", f"Factor '{spec.name}' has an `sd` over 100 times its tested range."
            )
    return np.array([spec.sd or 0.0 for spec in factors]) / space.half_ranges


def overlaid(stored: Sequence[Named], given: Sequence[Named], what: str) -> list[Named]:
    specs = list(stored)
    for change in given:
        index = find_name(change.name, [spec.name for spec in specs], what)
        options = {name: getattr(change, name) for name in change.model_fields_set - {"name"}}
        try:
            specs[index] = specs[index].replace(**options)
        except ValidationError as error:
            reason = error.errors()[0]["msg"].removeprefix("Value error, ")
            raise InputError(
                "conflicts_with_model", f"{reason} The model stores the other value; give both."
            ) from None
    return specs


def _only_limits(limits: Limits) -> ResponseSpec:
    return ResponseSpec(name=limits.name, lower=limits.lower, upper=limits.upper, target=None)
