"""Kind `fit`: a surface for each response, with its diagnostics."""

from collections.abc import Iterator

from pydantic import Field

from setpoint.models_core.analyses.fit_report import ResponseFit, report_fit
from setpoint.models_core.analyses.kind import Inputs, Kind, Outcome, ProcessResult, Sheet
from setpoint.models_core.analyses.process_request import FitRequest, check_process, fitted_process
from setpoint.models_core.analyses.sheets import effect_sheets, quality_sheets, response_units
from setpoint.models_core.domain.layout import DRIFT, PART, SET_UP
from setpoint.models_core.domain.mixture import Mixture
from setpoint.models_core.domain.model import ModelQuality
from setpoint.models_core.domain.notices import Notice, listing, quoted
from setpoint.models_core.domain.progress import Progress, stage
from setpoint.models_core.domain.remembering import remembering_fits
from setpoint.models_core.domain.spec import Record
from setpoint.models_core.domain.units import amount
from setpoint.models_core.surfaces.averaged import ACTIVE
from setpoint.models_core.surfaces.scheffe import pseudo_coding

_SOURCES = {PART: "is from part to part", SET_UP: "is between set-ups", DRIFT: "is drift"}


class FactorCoding(Record):
    """coded = (value − centre) / half_range. For a mixture's components, that is the pseudo-component."""

    name: str
    centre: float
    half_range: float


class FitResult(ProcessResult):
    model_id: str
    responses: list[ResponseFit]
    coding: list[FactorCoding] = Field(description="Of the numeric factors.")
    correlation: list[list[float]] = Field(
        description="Of the responses' errors, in the order of `responses`."
    )
    mixture: Mixture | None = Field(None, description="With one, the equations are in Scheffé's form.")

    def sheets(self) -> list[Sheet]:
        fields = ("name", "method", "r2", "adjusted_r2", "predicted_r2", "cv_rmse")
        return [
            Sheet.of("Fit", self.responses, *fields).beside("CV RMSE", "unit", response_units(self)),
            *(sheet for each in self.responses for sheet in _sheets(each, self.titled(each.name))),
            *quality_sheets(self),
        ]


def _sheets(fit: ResponseFit, titled: str) -> Iterator[Sheet]:
    """`titled` is the response's name with its unit, which a transformed scale does not have."""
    scaled = (
        titled if fit.transform == "none" else f"{fit.name}, on the {fit.transform.replace('_', '-')} scale"
    )
    # These tables follow a transform that was asked for, and not one that was found.
    textbook = titled if fit.transform == "none" else fit.name
    fields: tuple[str, ...]
    if fit.terms:
        last = (
            ("p_value", "vif") if fit.terms[0].inclusion_probability is None else ("inclusion_probability",)
        )
        yield Sheet.of(
            f"Terms of {scaled}", fit.terms, "label", "coefficient", "std_error", "coded_coefficient", *last
        )
    if len(fit.variance_components) > 1:
        yield Sheet.of(f"Variance components of {scaled}", fit.variance_components, "name", "sd", "share")
    yield from effect_sheets(textbook, fit)
    if fit.members:
        yield Sheet.of(
            f"Members for {scaled}", fit.members, "method", "weight", "cv_rmse", "encompassing_p_value"
        )
    if fit.tuning.parameters:
        yield Sheet.of(f"Tuning of {fit.name}", fit.tuning.parameters, "name", "value")
    if fit.spread and fit.spread.terms:
        yield Sheet.of(f"Spread of {scaled}", fit.spread.terms, "label", "coefficient", "coded_coefficient")
    if fit.least_squares:
        fields = ("source", "df", "sum_of_squares", "mean_square", "f", "p_value")
        yield Sheet.of(f"Least-squares ANOVA of {textbook}", fit.least_squares.anova, *fields)
    if fit.likelihood:
        fields = ("label", "coefficient", "std_error", "coded_coefficient", "p_value")
        yield Sheet.of(
            f"{fit.likelihood.family.capitalize()} regression of {fit.name}", fit.likelihood.terms, *fields
        )
        if wider := fit.likelihood.negative_binomial_terms:
            yield Sheet.of(f"Negative binomial regression of {fit.name}", wider, *fields)
    if fit.mixed_model:
        yield Sheet.of(f"REML variances of {textbook}", fit.mixed_model.variances, "name", "variance")
        fields = ("label", "coded_coefficient", "coded_std_error", "df", "p_value")
        yield Sheet.of(f"REML coefficients of {textbook}", fit.mixed_model.terms, *fields)
        yield Sheet.of(
            f"REML tests of {fit.name}", fit.mixed_model.anova, "source", "f", "df", "error_df", "p_value"
        )


def run(inputs: Inputs, request: FitRequest, progress: Progress) -> Outcome[FitResult]:
    with remembering_fits():
        process, fitted = fitted_process(
            request.experiment(inputs), request, stage(progress, 0, 0.9), validated=True
        )
        fits = [report_fit(process.model, *pair) for pair in zip(fitted, request.measured, strict=True)]
    result = FitResult(
        summary=" ".join(
            _in_words(fit, spec.unit, quality.verdict == "no_guide")
            for fit, spec, quality in zip(fits, request.measured, process.model.quality, strict=True)
        ).strip(),
        model_id=process.model_id,
        responses=fits,
        coding=[
            FactorCoding(name=factor.name, centre=origin, half_range=unit)
            for factor, origin, unit in zip(process.space.factors, *pseudo_coding(process.space), strict=True)
            if not factor.levels
        ],
        correlation=process.model.correlation.tolist(),
        mixture=process.space.mixture,
    )
    notices = [notice for pair in zip(fits, process.model.quality, strict=True) for notice in _notices(*pair)]
    return process.outcome(result, notices, assumed="")


def _in_words(fit: ResponseFit, unit: str | None, is_no_guide: bool) -> str:
    miss = "" if fit.cv_rmse is None else amount(fit.name, f"{fit.cv_rmse:.3g}", unit)
    if is_no_guide:
        # Its R² is only that of fitting the noise.
        return f"Its model misses a new run of '{fit.name}' by about {miss}." if miss else ""
    if fit.type != "measurement":
        active = [each.name for each in fit.factors if each.probability > ACTIVE]
        subject = "chance that a part fails" if fit.type == "pass_fail" else "count"
        return f"For '{fit.name}', the {subject} " + (
            f"depends on {quoted(active)}." if active else "is modelled."
        )
    explained = f"The model of '{fit.name}' explains {max(fit.r2, 0):.1%} of its variation"
    missed = miss and f", and misses a new run by about {miss}"
    shares = [
        f"{each.share:.0%} " + _SOURCES.get(each.name, f"is from one '{each.name}' to the next")
        for each in fit.variance_components
    ]
    return f"{explained}{missed}." + (f" Of the rest, {listing(shares)}." if len(shares) > 1 else "")


def _notices(fit: ResponseFit, quality: ModelQuality) -> Iterator[Notice]:
    if fit.least_squares is None or fit.type != "measurement":
        return
    profile = fit.least_squares.box_cox
    if (
        fit.transform == "none"
        and fit.method not in ("auto", "kriging")
        and profile
        and not profile.lower <= 1 <= profile.upper
    ):
        message = (
            f"'{fit.name}' would be fitted better on another scale (the power {profile.rounded:g}). Try a Box-Cox "
            "transform (`transform: box_cox`)."
        )
        yield Notice(code="transform_suggested", message=message)
    untested = all(term.p_value is None for term in fit.least_squares.terms)
    # A mixture's own components have no tests, however noisy the runs.
    if untested and fit.least_squares.rmse is not None and fit.least_squares.r2 > 1 - 1e-9:
        message = f"A polynomial fits '{fit.name}' exactly, so there is no noise to test its terms against."
        yield Notice(code="exact_fit", message=message)
    if fit.cv_rmse is None or (fit.predicted_r2 is None and quality.predicted_r2 is None):
        message = (
            f"Some runs of '{fit.name}' alone decide part of its model, so how well it predicts new runs "
            "cannot be fully checked."
        )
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
