"""What the kinds that stand on a process model share: its request fields, and fitting or reopening it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np
from pydantic import Field, model_validator

from setpoint.models_core.analyses.kind import Inputs, Outcome, ProcessResult, TableRequest
from setpoint.models_core.domain.constraints import MAX_CONSTRAINTS, Constraint, stated_or_stored
from setpoint.models_core.domain.covariates import covariates_in_words, with_covariates
from setpoint.models_core.domain.definition import units_of
from setpoint.models_core.domain.experiment import Experiment, read_experiment
from setpoint.models_core.domain.factors import MAX_FACTORS, FactorSpec
from setpoint.models_core.domain.layout import RowOptions
from setpoint.models_core.domain.model import new_model_id
from setpoint.models_core.domain.notices import LEADING, InputError, Notice, listing
from setpoint.models_core.domain.progress import Progress
from setpoint.models_core.domain.remembering import remembering_fits
from setpoint.models_core.domain.responses import MAX_RESPONSES, ResponseSpec, measured_only
from setpoint.models_core.domain.space import FactorSpace
from setpoint.models_core.domain.tested_region import TestedRegion, tested_region
from setpoint.models_core.domain.units import require_same_units
from setpoint.models_core.model.known import FormulaSurface, KnownResponse, known_responses
from setpoint.models_core.model.response import FittedResponse, ModelledResponse
from setpoint.models_core.optimize.box import Box
from setpoint.models_core.optimize.region import Region, RegionShape
from setpoint.models_core.predictive.distribution import Prior
from setpoint.models_core.predictive.fitting import AUTO, check_fit, fit_responses, process_model
from setpoint.models_core.predictive.process_model import ProcessModel, input_noise_of, overlaid
from setpoint.models_core.surfaces.methods import ModelSpec

# The options of a response that only a fit can act on.
_FITTING = ("model", "transform", "spread")

ResultT = TypeVar("ResultT", bound=ProcessResult)


class FitRequest(RowOptions, TableRequest):
    factors: list[FactorSpec] = Field(
        default_factory=list, max_length=MAX_FACTORS, description="The settings."
    )
    responses: list[ModelledResponse] = Field(
        default_factory=list, max_length=MAX_RESPONSES, description="The measured characteristics."
    )
    model: ModelSpec | None = Field(
        None, description="The shape of model to fit. Default: chosen from the data (`auto`)."
    )
    prior: Prior | None = Field(
        None,
        description="With several responses: the usual interval for each (`independent`, the default), or wider "
        "ones that also doubt how they move together (`jeffreys`).",
    )

    @property
    def row_options(self) -> RowOptions:
        return self

    @property
    def measured(self) -> list[ModelledResponse]:
        return measured_only(self.responses)

    def formulas(self, experiment: Experiment) -> tuple[KnownResponse, ...]:
        return known_responses([spec.wanted() for spec in self.responses], experiment.space, experiment.x)

    def experiment(self, inputs: Inputs) -> Experiment:
        table = inputs.require_table()
        if not self.factors or not self.responses:
            raise InputError(
                "missing_option",
                "Choose at least one column as a factor (`factors`) and one as a response (`responses`).",
            )
        return read_experiment(table, self.factors, self.measured, self.row_options)


class ProcessRequest(FitRequest):
    """With `model_id`, `factors` and `responses` need only what changes: limits, goals, ranges or wander."""

    model_id: str | None = Field(
        None, max_length=100, description="A stored model, in place of `dataset` and `model`."
    )

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        options = self.row_options
        refits = [name for name in RowOptions.model_fields if getattr(options, name) not in (None, [])]
        refits += ["model"] if self.model else []
        refits += [name for name in _FITTING for each in self.responses if getattr(each, name) is not None]
        if self.model_id is not None and refits:
            raise ValueError(
                f"A stored model is not refitted: leave out {listing(f'`{name}`' for name in dict.fromkeys(refits))}."
            )
        return self

    @property
    def reads_both(self) -> bool:
        """Whether `dataset` has a meaning of its own beside `model_id`."""
        return False


class SearchRequest(ProcessRequest):
    region: RegionShape = Field(
        "tested",
        description="Where to search: what the runs covered (`tested`), the whole ranges (`box`), or the ball "
        "inside them (`sphere`).",
    )
    constraints: list[Constraint] = Field(
        default_factory=list,
        max_length=MAX_CONSTRAINTS,
        description="Limits on weighted sums of the factors. Default: a stored model's own.",
    )

    def search_region(self, process: "Outline") -> Region:
        region = Region(process.space, process.factors, process.constraints, self.region, process.tested)
        for spec in process.specs:
            if spec.formula:
                x = region.sample(500, np.random.default_rng(0))
                FormulaSurface.of(spec, process.space).defined_at(x[region.contains(x)])
        return region


@dataclass(frozen=True)
class Outline:
    """What is known of a process before it is fitted. `factors` include this request's fixed values."""

    space: FactorSpace
    factors: list[FactorSpec]
    specs: list[ResponseSpec]
    tested: TestedRegion
    constraints: tuple[Constraint, ...]


@dataclass(frozen=True)
class Process(Outline):
    model: ProcessModel
    model_id: str
    is_new: bool

    def outcome(
        self,
        result: ResultT,
        notices: list[Notice],
        assumed: str | None = None,
        reworded: Callable[[str], str] = str,
    ) -> Outcome[ResultT]:
        """The summary opens with any finding that the model has learnt nothing.

        It ends with what is `assumed` of the covariates: by default, what the model says of them. The messages
        of the model's own notices are `reworded` for the kind.
        """
        assumed = covariates_in_words(self.space, self.model.factors) if assumed is None else assumed
        own = [
            Notice(code=each.code, message=reworded(each.message))
            for each in (*self.model.predictive.notices, *self.model.notices)
        ]
        leading = [each.message for each in own if each.code in LEADING]
        process = self.model.describe()
        result = result.replace(
            summary=" ".join(filter(None, [*leading, result.summary, assumed])),
            units=units_of(*process.factors, *process.responses),
            process=process,
        )
        return Outcome(result, [*notices, *own], {self.model_id: self.model} if self.is_new else {})


def check_process(inputs: Inputs, request: FitRequest) -> Outline:
    """Raises what can be seen without fitting."""
    if inputs.model is not None:
        outline: Outline = _reopened(inputs, request)
    else:
        experiment = request.experiment(inputs)
        check_fit(experiment, request.measured, request.model or AUTO)
        space = with_covariates(experiment.space, request.factors, experiment.x)
        tested = tested_region(space, experiment.x, experiment.history)[0]
        specs = [each.spec for each in experiment.responses]
        for known in request.formulas(experiment):
            specs.insert(known.place, known.spec)
        outline = Outline(space, request.factors, specs, tested, stated_or_stored(request, ()))
    input_noise_of(outline.space, outline.factors)
    Box.of(outline.space, outline.factors)
    return outline


def obtain_process(inputs: Inputs, request: FitRequest, progress: Progress) -> Process:
    if inputs.model is not None:
        return _reopened(inputs, request)
    return fitted_process(request.experiment(inputs), request, progress)[0]


def fitted_process(
    experiment: Experiment, request: FitRequest, progress: Progress, validated: bool = False
) -> tuple[Process, list[FittedResponse]]:
    with remembering_fits():
        fits = fit_responses(experiment, request.measured, request.model or AUTO, progress, validated)
        model = process_model(experiment, request.factors, fits, request.prior or "independent")
    model = model.replace(formulas=request.formulas(experiment), constraints=stated_or_stored(request, ()))
    outline = model.space, request.factors, model.specs, model.tested, model.constraints
    return Process(*outline, model, new_model_id(), is_new=True), fits


def _reopened(inputs: Inputs, request: FitRequest) -> Process:
    stored = inputs.model
    if not isinstance(stored, ProcessModel) or not isinstance(request, ProcessRequest):
        raise InputError(
            "wrong_model_type", "`model_id` names a risk model; this analysis needs a process model."
        )
    if inputs.table is not None and not request.reads_both:
        raise InputError("conflicting_sources", "Give `dataset` or `model_id`, not both.")
    require_same_units(
        units_of(*stored.factors, *measured_only(stored.specs)),
        units_of(*request.factors, *request.responses),
    )
    factors = overlaid(stored.factors, request.factors, "factor")
    # Ranges and steps shape only this search. Limits, wander and covariates change what the model predicts.
    lasting = [
        FactorSpec(
            name=spec.name, sd=spec.sd, role=spec.role, fixed=spec.fixed if spec.role == "covariate" else None
        )
        for spec in factors
    ]
    model = stored.amended(lasting, [spec.wanted() for spec in request.responses], request.prior)
    constraints, model_id = stated_or_stored(request, stored.constraints), inputs.model_id
    if model is not stored or not model_id:
        model, model_id = model.replace(constraints=constraints), new_model_id()
    outline = model.space, factors, model.specs, model.tested, constraints
    return Process(*outline, model, model_id, model_id != inputs.model_id)
