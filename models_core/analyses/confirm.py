"""Kind `confirm`: do new parts agree with the model, and are they in specification?"""

from dataclasses import replace
from typing import Annotated

from pydantic import Field
from scipy.special import betaincinv

from setpoint.models_core.analyses.file_units import in_models_terms
from setpoint.models_core.analyses.kind import Inputs, Kind, Outcome, ProcessResult, Sheet
from setpoint.models_core.analyses.process_request import (
    Outline,
    Process,
    ProcessRequest,
    check_process,
    obtain_process,
)
from setpoint.models_core.analyses.sheets import quality_sheets, with_limits
from setpoint.models_core.domain.covariates import covariates_in_words
from setpoint.models_core.domain.factors import MAX_FACTORS, FactorSpec
from setpoint.models_core.domain.layout import RowOptions
from setpoint.models_core.domain.model import Confidence
from setpoint.models_core.domain.notices import InputError, listing, quoted
from setpoint.models_core.domain.progress import Progress, stage
from setpoint.models_core.domain.responses import MAX_RESPONSES, measured_only
from setpoint.models_core.domain.spec import Name, Number, Setting
from setpoint.models_core.model.scale import PassFail
from setpoint.models_core.monitoring.confirmation import Confirmation, ResponseCheck
from setpoint.models_core.monitoring.new_parts import NewParts, observed, produced
from setpoint.models_core.optimize.safest import require_noise
from setpoint.models_core.predictive.assessment import percent
from setpoint.models_core.predictive.confidence import confidence_at
from setpoint.models_core.predictive.process_model import ProcessModel, extrapolation_notice

Observation = Annotated[dict[Name, Number | Name | None], Field(max_length=MAX_RESPONSES)]


class ConfirmRequest(ProcessRequest):
    """Give `setting` and `observations`; or `model_id` with a `dataset` of production rows."""

    setting: Setting | None = Field(
        None,
        max_length=MAX_FACTORS,
        description="Where the observations were made. For production rows: the factors that they have no column for.",
        examples=[{"time": 42.5, "temperature": 90.8, "catalyst": 2.27}],
    )
    observations: list[Observation] | None = Field(
        None,
        min_length=1,
        max_length=10_000,
        description="Each new part's measurements, by response.",
        examples=[[{"conversion": 91, "activity": 57.9}, {"conversion": 88, "activity": 56.4}]],
    )
    time: Name | None = Field(
        None, description="The column that orders the dataset's rows. Default: production rows as they come."
    )
    measured_settings: bool = Field(
        False, description="The settings are readings, not set points, so no wander is added to them."
    )
    significance: float = Field(
        0.05, ge=1e-6, le=0.5, description="The chance of a false alarm, over all the tests together."
    )

    @property
    def row_options(self) -> RowOptions:
        """Beside a stored model, `time` is of the production rows."""
        return self if self.model_id is None else self.model_copy(update={"time": None})

    @property
    def reads_both(self) -> bool:
        return True


class ConfirmResult(ProcessResult, Confidence):
    model_id: str
    model_agrees: bool = Field(description="No test finds the parts at odds with the model.")
    in_spec: bool | None = Field(
        description="Every measurement is within its limits. Null without limits, or if one was never measured."
    )
    drifted: bool | None = Field(description="For production rows: the process has left the model.")
    parts: int = Field(description="How many were measured on every response that has limits.")
    good_parts: int | None = Field(description="How many of those meet every limit.")
    conformance_lower: float | None = Field(
        description="95% lower bound on conformance from that count alone."
    )
    probability: float | None = Field(description="The conformance that the model predicts for these parts.")
    extrapolated: bool
    responses: list[ResponseCheck]

    def sheets(self) -> list[Sheet]:
        level = ("count", "observed_mean", "predicted_mean", "out_of_limits", "agrees")
        tests = ("shift_p_value", "scatter_ratio", "scatter_p_value", "change_p_value", "change_row")
        return [
            with_limits(Sheet.of("Responses", self.responses, "name", *level), self),
            Sheet.of("Tests", self.responses, "name", *tests),
            *quality_sheets(self),
        ]


def check(inputs: Inputs, request: ConfirmRequest) -> None:
    _new_parts(check_process(inputs, request), inputs, request)


def _new_parts(outline: Outline, inputs: Inputs, request: ConfirmRequest) -> NewParts:
    responses = outline.model.responses if isinstance(outline, Process) else ()
    passing = {
        each.spec.name: each.scale.pass_label for each in responses if isinstance(each.scale, PassFail)
    }
    if inputs.model is not None and inputs.table is not None:
        if request.observations is not None:
            raise InputError(
                "conflicting_sources", "Give `observations` or a `dataset` of production rows, not both."
            )
        groups = [each.name for response in responses for each in response.errors.components]
        return produced(
            outline.space,
            measured_only(outline.specs),
            passing,
            in_models_terms(inputs.table, [*outline.factors, *outline.specs]),
            request.setting or {},
            request.time,
            groups,
        )
    if (
        request.setting is None
        or request.observations is None
        or (request.time is not None and inputs.table is None)
    ):
        raise InputError(
            "missing_option",
            "Give `setting` and `observations`; or `model_id` with a `dataset` of production rows. "
            "`time` needs a dataset.",
        )
    return observed(
        outline.space, measured_only(outline.specs), passing, request.setting, request.observations
    )


def run(inputs: Inputs, request: ConfirmRequest, progress: Progress) -> Outcome[ConfirmResult]:
    process = obtain_process(inputs, request, stage(progress, 0, 0.5))
    made = _new_parts(process, inputs, request)
    model = _as_made(process.model.replace(formulas=()), made, request)
    production = request.observations is None
    require_noise(model.predictive, "A confirmation")
    predictive = model.predictive
    confirmation = Confirmation(model, predictive, made, production)
    checks = confirmation.checks(request.significance)
    agrees = all(each.agrees for each in checks)
    judged = confirmation.judged
    parts, good = int(judged.sum()), int((judged & ~confirmation.misses.any(axis=0)).sum())
    countable = bool(len(predictive.limited) and parts)
    outside = made.row_numbers[model.extrapolated(made.x)]
    one_setting = predictive.at(made.x[:1]) if (made.x == made.x[0]).all() else None
    result = ConfirmResult(
        **vars(confidence_at(one_setting) if one_setting else Confidence()),
        summary="",
        model_id=process.model_id,
        model_agrees=agrees,
        in_spec=confirmation.in_spec,
        drifted=not agrees if production else None,
        parts=parts,
        good_parts=good if countable else None,
        conformance_lower=(betaincinv(good, parts - good + 1, 0.05) if good else 0) if countable else None,
        probability=confirmation.predicted_conformance(),
        extrapolated=len(outside) > 0,
        responses=checks,
    )
    subject = f"Row {listing(sorted(outside))}" if production else "The setting"
    notices = [*made.notices, *([extrapolation_notice(subject)] if len(outside) else [])]
    # The model's own notices name rows too, which must not be taken for rows of the new parts.
    outcome = process.outcome(result, notices, "", lambda message: f"In the runs behind the model: {message}")
    summary = " ".join(
        filter(
            None,
            [
                _agreement(result),
                _specification(result),
                covariates_in_words(model.space, model.factors, made.read),
            ],
        )
    )
    return replace(outcome, result=outcome.result.replace(summary=summary))


def _as_made(model: ProcessModel, made: NewParts, request: ConfirmRequest) -> ProcessModel:
    """A covariate varies only if its value is not known for these parts. Nothing that was read wanders."""
    space, setting = model.space, request.setting or {}
    # Each row keeps its own value; any of them says that the covariate is known.
    read = {name: space.factors[space.index(name)].decode(made.x[0, space.index(name)]) for name in made.read}
    readings = [*space.decode(made.x[0]), *setting] if request.measured_settings else []
    return model.given(setting | read).amended(
        [FactorSpec(name=name, sd=None) for name in [*readings, *read]]
    )


def _agreement(result: ConfirmResult) -> str:
    if result.model_agrees:
        return (
            "The results agree with the model."
            if result.drifted is None
            else "The process shows no drift from the model."
        )
    findings = [
        {
            "shift": f"'{each.name}' averages {each.observed_mean:.5g} against {each.predicted_mean:.5g} predicted",
            "scatter": f"'{each.name}' scatters {each.scatter_ratio or 0:.3g} times as much as expected",
            "change": f"'{each.name}' changed level at about row {each.change_row}",
        }[finding]
        for each in result.responses
        for finding in each.findings
    ]
    opening = (
        "The process has drifted from the model"
        if result.drifted
        else "The results do not agree with the model"
    )
    return f"{opening}: {listing(findings)}."


def _specification(result: ConfirmResult) -> str:
    missed = quoted(each.name for each in result.responses if each.out_of_limits)
    verdict = {
        True: "The parts are in specification",
        False: f"Some parts miss the limits of {missed}",
    }
    if result.in_spec is None:
        return ""
    if result.good_parts is None or result.probability is None:
        return f"{verdict[result.in_spec]}."
    return (
        f"{verdict[result.in_spec]}: {result.good_parts:,} of {result.parts:,} are good, where the model "
        f"predicts {percent(result.probability)}."
    )


KIND = Kind(
    name="confirm",
    purpose="Check new runs or production rows against the model and the limits.",
    request=ConfirmRequest,
    result=ConfirmResult,
    check=check,
    run=run,
)
