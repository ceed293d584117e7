"""Kind `fit`: a surface for each response, with its diagnostics."""

from collections.abc import Iterator

from pydantic import Field

from setpoint.models_core.analyses.fit_report import ResponseFit, report_fit
from setpoint.models_core.analyses.kind import Inputs, Kind, Outcome, Result, Sheet
from setpoint.models_core.analyses.process_request import FitRequest, check_process, fitted_process
from setpoint.models_core.domain.notices import Notice
from setpoint.models_core.domain.progress import Progress, stage, stages
from setpoint.models_core.domain.spec import Record


class FactorCoding(Record):
    """coded = (value − centre) / half_range."""

    name: str
    centre: float
    half_range: float


class FitResult(Result):
    model_id: str
    responses: list[ResponseFit]
    coding: list[FactorCoding] = Field(description="Of the numeric factors.")
    correlation: list[list[float]] = Field(
        description="Of the responses' errors, in the order of `responses`."
    )

    def sheets(self) -> list[Sheet]:
        fields = ("name", "method", "r2", "adjusted_r2", "predicted_r2", "cv_rmse")
        return [
            Sheet.of("Fit", self.responses, *fields),
            *(sheet for each in self.responses for sheet in _sheets(each)),
        ]


def _sheets(fit: ResponseFit) -> Iterator[Sheet]:
    if fit.terms:
        last = "vif" if fit.terms[0].inclusion_probability is None else "inclusion_probability"
        fields = ("label", "coefficient", "std_error", "coded_coefficient", "p_value", last)
        yield Sheet.of(f"Terms of {fit.name}", fit.terms, *fields)
    if fit.members:
        yield Sheet.of(
            f"Members for {fit.name}", fit.members, "method", "weight", "cv_rmse", "encompassing_p_value"
        )
    if fit.tuning.parameters:
        yield Sheet.of(f"Tuning of {fit.name}", fit.tuning.parameters, "name", "value")
    if fit.spread and fit.spread.terms:
        yield Sheet.of(f"Spread of {fit.name}", fit.spread.terms, "label", "coefficient", "coded_coefficient")
    if fit.least_squares:
        fields = ("source", "df", "sum_of_squares", "mean_square", "f", "p_value")
        yield Sheet.of(f"Least-squares ANOVA of {fit.name}", fit.least_squares.anova, *fields)


def run(inputs: Inputs, request: FitRequest, progress: Progress) -> Outcome[FitResult]:
    experiment = request.experiment(inputs)
    process = fitted_process(experiment, request, stage(progress, 0, 0.5))
    fits = [
        report_fit(process.model, index, measured.sample, experiment.row_numbers[measured.runs])
        for (index, measured), _ in stages(list(enumerate(experiment.responses)), stage(progress, 0.5, 1))
    ]
    result = FitResult(
        summary=" ".join(map(_in_words, fits)),
        model_id=process.model_id,
        responses=fits,
        coding=[
            FactorCoding(name=factor.name, centre=factor.centre, half_range=factor.half_range)
            for factor in process.space.factors
            if not factor.levels
        ],
        correlation=process.model.correlation.tolist(),
    )
    return process.outcome(result, [notice for fit in fits for notice in _notices(fit)])


def _in_words(fit: ResponseFit) -> str:
    explained = f"The model of '{fit.name}' explains {fit.r2:.1%} of its variation"
    if fit.cv_rmse is None:
        return f"{explained}."
    scale = "" if fit.power is None else " on the transformed scale"
    return f"{explained}, and misses a new run by about {fit.cv_rmse:.3g}{scale}."


def _notices(fit: ResponseFit) -> Iterator[Notice]:
    if fit.least_squares is None:
        return
    profile = fit.least_squares.box_cox
    if fit.power is None and profile and not profile.lower <= 1 <= profile.upper:
        message = f"A polynomial fits '{fit.name}' better at the power {profile.rounded:g}. Try `transform: box_cox`."
        yield Notice(code="transform_suggested", message=message)
    if fit.least_squares.rmse is not None and all(term.p_value is None for term in fit.least_squares.terms):
        message = f"A polynomial fits '{fit.name}' exactly, so there is no noise to test its terms against."
        yield Notice(code="exact_fit", message=message)
    if fit.cv_rmse is None or fit.predicted_r2 is None:
        message = f"Some runs of '{fit.name}' cannot be predicted without themselves, so it has no out-of-sample error."
        yield Notice(code="not_validated", message=message)


KIND = Kind(
    name="fit",
    purpose="Fit a surface to each response, and store the model.",
    request=FitRequest,
    result=FitResult,
    check=check_process,
    run=run,
    heavy_imports=("scipy.optimize",),
)
