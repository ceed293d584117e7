"""Kind `simulate`: draws of future parts at one setting."""

import numpy as np
from pydantic import Field

from setpoint.models_core.analyses.kind import Inputs, Kind, Outcome, ProcessResult, Sheet
from setpoint.models_core.analyses.process_request import ProcessRequest, check_process, obtain_process
from setpoint.models_core.analyses.sheets import quality_sheets, setting_sheets
from setpoint.models_core.domain.covariates import covariates_in_words
from setpoint.models_core.domain.factors import MAX_FACTORS
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.progress import Progress, stage
from setpoint.models_core.domain.spec import Record, Setting
from setpoint.models_core.predictive.assessment import Assessment, assess, chance_in_words, setting_in_words
from setpoint.models_core.predictive.monte_carlo import histogram_edges, tally_draws
from setpoint.models_core.predictive.process_model import extrapolation_notice
from setpoint.models_core.predictive.variance_shares import VarianceShare, variance_shares


class SimulateRequest(ProcessRequest):
    setting: Setting = Field(
        max_length=MAX_FACTORS,
        description="Each factor's value.",
        examples=[{"time": 42.7, "temperature": 90.75, "catalyst": 2.26}],
    )
    draws: int = Field(10_000, ge=100, le=10_000_000, description="How many parts to draw.")


class Histogram(Record):
    """Of one response's draws. The outermost draws lie beyond the edges, in `below` and `above`."""

    name: str
    edges: list[float]
    counts: list[int]
    below: int
    above: int


class Trace(Record):
    """Evenly spaced draws of one response, with its limits."""

    name: str
    lower: float | None
    upper: float | None
    values: list[float]


class SimulateResult(ProcessResult, Assessment):
    """`probability` and each response's own are counted from the draws."""

    model_id: str
    draws: int
    standard_error: float | None = Field(description="Of `probability`, from the number of draws.")
    integrated_probability: float | None = Field(
        description="The same chance by integration, as `optimize` gives it."
    )
    variance_shares: list[VarianceShare]
    histograms: list[Histogram]
    trace: list[Trace]

    def sheets(self) -> list[Sheet]:
        return [*setting_sheets(self, self, self.variance_shares), *quality_sheets(self)]


def check(inputs: Inputs, request: SimulateRequest) -> None:
    check_process(inputs, request).space.encode([request.setting])


def run(inputs: Inputs, request: SimulateRequest, progress: Progress) -> Outcome[SimulateResult]:
    process = obtain_process(inputs, request, stage(progress, 0, 0.5))
    model, point = process.model.given(request.setting), process.model.encode([request.setting])[0]
    if not model.predictive.has_noise.all():
        raise InputError("saturated", model.predictive.notices[0].message)
    exact = assess(model, model.predictive.at(point[None]))
    edges = histogram_edges(model.predictive, point)
    tally = tally_draws(model.predictive, point, request.draws, request.seed, edges, stage(progress, 0.5, 1))
    probability = tally.good / request.draws if model.predictive.has_probability else None
    shares = (tally.within / request.draws).tolist()
    counted = exact.replace(
        probability=probability,
        probability_lower=None if probability is None else min(probability, exact.probability_lower or 0),
        responses=[
            each.replace(probability=share if spec.limited else None)
            for each, spec, share in zip(exact.responses, model.specs, shares, strict=True)
        ],
    )
    varying = np.array(model.predictive.names)[~model.predictive.rigid].tolist()
    drawn = f"{request.draws:,} parts were drawn at {setting_in_words(process.space, point)}"
    result = SimulateResult(
        **vars(counted),
        summary=f"{drawn}."
        if probability is None
        else f"{drawn}. The share within every limit was {chance_in_words(counted)}.",
        model_id=process.model_id,
        draws=request.draws,
        standard_error=None
        if probability is None
        else np.sqrt(probability * (1 - probability) / request.draws),
        integrated_probability=exact.probability,
        variance_shares=variance_shares(model.predictive, point),
        histograms=[
            Histogram(name=spec.name, edges=own_edges.tolist(), counts=row[1:-1], below=row[0], above=row[-1])
            for spec, own_edges, row in zip(model.specs, edges, tally.bins.tolist(), strict=True)
            if spec.name in varying
        ],
        trace=[
            Trace(name=spec.name, lower=spec.lower, upper=spec.upper, values=values.tolist())
            for spec, values in zip(model.specs, tally.trace, strict=True)
            if spec.name in varying
        ],
    )
    return process.outcome(
        result,
        [extrapolation_notice("The setting")] if exact.extrapolated else [],
        covariates_in_words(model.space, model.factors),
    )


KIND = Kind(
    name="simulate",
    purpose="Draw future parts at a setting, and count the good ones.",
    request=SimulateRequest,
    result=SimulateResult,
    check=check,
    run=run,
)
