"""Kind `confirm`: do new parts agree with the model, and are they in specification?"""

from dataclasses import replace
from typing import Annotated

from pydantic import Field
from scipy.special import betaincinv

from setpoint.models_core.analyses.kind import Inputs, Kind, Outcome, Result, Sheet
from setpoint.models_core.analyses.process_request import (
    Outline,
    ProcessRequest,
    check_process,
    obtain_process,
)
from setpoint.models_core.domain.factors import MAX_FACTORS
from setpoint.models_core.domain.notices import InputError, Notice, listing, quoted
from setpoint.models_core.domain.progress import Progress, stage
from setpoint.models_core.domain.responses import MAX_RESPONSES
from setpoint.models_core.domain.spec import Name, Number, Setting
from setpoint.models_core.monitoring.confirmation import Confirmation, ResponseCheck
from setpoint.models_core.monitoring.new_parts import Evidence, observed, produced
from setpoint.models_core.optimize.safest import require_noise
from setpoint.models_core.predictive.assessment import percent
from setpoint.models_core.predictive.process_model import extrapolation_notice

Observation = Annotated[dict[Name, Number | None], Field(max_length=MAX_RESPONSES)]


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
        None, description="The column that orders production rows. Default: as they come."
    )
    measured_settings: bool = Field(
        False, description="The settings are readings, not set points, so no wander is added to them."
    )
    significance: float = Field(
        0.05, ge=1e-6, le=0.5, description="The chance of a false alarm, over all the tests together."
    )

    @property
    def reads_both(self) -> bool:
        return True


class ConfirmResult(Result):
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
            Sheet.of("Responses", self.responses, "name", *level),
            Sheet.of("Tests", self.responses, "name", *tests),
        ]


def check(inputs: Inputs, request: ConfirmRequest) -> None:
    _evidence(check_process(inputs, request), inputs, request)


def _evidence(outline: Outline, inputs: Inputs, request: ConfirmRequest) -> Evidence:
    names = [spec.name for spec in outline.specs]
    if inputs.model is not None and inputs.table is not None:
        if request.observations is not None:
            raise InputError(
                "conflicting_sources", "Give `observations` or a `dataset` of production rows, not both."
            )
        return produced(outline.space, names, inputs.table, request.setting or {}, request.time)
    if request.setting is None or request.observations is None or request.time is not None:
        raise InputError(
            "missing_option",
            "Give `setting` and `observations`; or `model_id` with a `dataset` of production rows. "
            "`time` is for production rows only.",
        )
    return observed(outline.space, names, request.setting, request.observations)


def run(inputs: Inputs, request: ConfirmRequest, progress: Progress) -> Outcome[ConfirmResult]:
    process = obtain_process(inputs, request, stage(progress, 0, 0.5))
    model, evidence = process.model, _evidence(process, inputs, request)
    production = request.observations is None
    require_noise(model.predictive, "A confirmation")
    predictive = model.predictive.held_still if request.measured_settings else model.predictive
    confirmation = Confirmation(model, predictive, evidence, production)
    checks = confirmation.checks(request.significance)
    agrees = all(each.agrees for each in checks)
    judged = confirmation.judged
    parts, good = int(judged.sum()), int((judged & ~confirmation.misses.any(axis=0)).sum())
    countable = bool(len(predictive.limited) and parts)
    outside = evidence.row_numbers[model.extrapolated(evidence.x)]
    result = ConfirmResult(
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
    notices = [*evidence.notices, *([extrapolation_notice(subject)] if len(outside) else [])]
    outcome = process.outcome(
        result.replace(summary=f"{_agreement(result)} {_specification(result)}".strip()), notices
    )
    # The model's own notices name rows too, which must not be taken for rows of the new parts.
    told_apart = [
        each
        if each in notices
        else Notice(code=each.code, message=f"In the runs behind the model: {each.message}")
        for each in outcome.notices
    ]
    return replace(outcome, notices=told_apart)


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
