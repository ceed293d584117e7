"""Everything that `fit` says about one response."""

from dataclasses import replace

import numpy as np
from pydantic import Field

from setpoint.models_core.domain.arrays import Floats, Ints
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.sample import Sample
from setpoint.models_core.domain.spec import Record, finite
from setpoint.models_core.linear.anova import (
    AnovaSource,
    Curvature,
    LackOfFit,
    anova_table,
    centre_point_curvature,
    lack_of_fit,
    surface_lack_of_fit,
)
from setpoint.models_core.linear.least_squares import LeastSquares, least_squares
from setpoint.models_core.linear.residuals import (
    Goodness,
    Influence,
    goodness,
    least_squares_influence,
    surface_influence,
)
from setpoint.models_core.linear.support import supported_terms
from setpoint.models_core.model.response import ResponseModel
from setpoint.models_core.model.scale import BoxCox, box_cox
from setpoint.models_core.predictive.process_model import ProcessModel
from setpoint.models_core.surfaces.base import Tuning
from setpoint.models_core.surfaces.blend import BlendSurface, Member
from setpoint.models_core.surfaces.equation import (
    Coefficient,
    StationaryPoint,
    coefficient_table,
    stationary_point,
)
from setpoint.models_core.surfaces.polynomial import PolynomialSurface, equation_of
from setpoint.models_core.surfaces.validation import cross_validated_rmse

MOST_RESIDUALS = 2000


class RunResidual(Record):
    row: int = Field(description="The dataset's row, from 1.")
    observed: float
    fitted: float
    residual: float
    studentised: float | None = Field(description="Externally: the row itself is left out of the noise.")
    leverage: float
    cooks_distance: float | None


class LeastSquaresTable(Goodness):
    """The classical fit of the method's polynomial, or of the richest that the design supports."""

    terms: list[Coefficient]
    anova: list[AnovaSource]
    curvature: Curvature | None
    box_cox: BoxCox | None


class SpreadFit(Record):
    scale: str = Field(description="`sd`, or `variance`, whose terms give its logarithm.")
    terms: list[Coefficient]


class ResponseFit(Goodness):
    """With a transform, everything here is on the transformed scale."""

    name: str
    method: str
    choice: str | None = Field(description="Which model `auto` or an ensemble took, and why.")
    power: float | None = Field(description="The transform's power; 0 is the natural logarithm.")
    runs: int
    cv_rmse: float | None = Field(description="Out of fold, with all tuning repeated in each fold.")
    terms: list[Coefficient] = Field(description="The equation, or for MRR its polynomial part; else empty.")
    lack_of_fit: LackOfFit
    stationary_point: StationaryPoint | None
    tuning: Tuning
    members: list[Member]
    spread: SpreadFit | None
    spread_p_value: float | None = Field(description="Of the test that the spread is even; needs replicates.")
    least_squares: LeastSquaresTable | None
    residuals: list[RunResidual] = Field(
        description=f"By row; beyond {MOST_RESIDUALS}, the largest and a sample."
    )


def report_fit(process: ProcessModel, index: int, raw: Sample, row_numbers: Ints) -> ResponseFit:
    model = process.responses[index]
    surface, equation, fitted_to = model.surface, equation_of(model.surface), model.as_fitted(raw)
    # The surface saw the blocks' effects taken out; the report puts them back.
    sample = replace(model.transformed(raw), weights=model.weights)
    own = surface.residuals(fitted_to)
    residuals = replace(own, fitted=own.fitted + sample.y - fitted_to.y)
    classical = _classical(model, sample)
    if equation and classical:
        misfit, influence = (
            lack_of_fit(sample, classical.error_ss, len(classical.coefficients)),
            least_squares_influence(classical),
        )
    else:
        misfit, influence = (
            surface_lack_of_fit(fitted_to, own.fitted, own.model_df),
            surface_influence(fitted_to, own),
        )
    spread_equation = model.spread and equation_of(model.spread.surface)
    return ResponseFit(
        **vars(goodness(sample, residuals)),
        name=raw.name,
        method=model.model.method,
        choice=surface.choice,
        power=model.transform.power if model.transform else None,
        runs=len(sample),
        cv_rmse=surface.cv_rmse or finite(cross_validated_rmse(model.model, fitted_to)),
        terms=coefficient_table(equation, classical) if equation else [],
        lack_of_fit=misfit,
        stationary_point=stationary_point(equation, process.extrapolated) if equation else None,
        tuning=surface.tuning(),
        members=list(surface.members) if isinstance(surface, BlendSurface) else [],
        spread=SpreadFit(
            scale=model.spread.scale,
            terms=coefficient_table(spread_equation, None) if spread_equation else [],
        )
        if model.spread
        else None,
        spread_p_value=model.spread_p_value,
        least_squares=_table(classical, raw) if classical else None,
        residuals=_run_residuals(row_numbers, sample.y, residuals.fitted, influence),
    )


def _classical(model: ResponseModel, sample: Sample) -> LeastSquares | None:
    equation = equation_of(model.surface)
    try:
        return least_squares(sample, equation.terms if equation else supported_terms(sample))
    except InputError:
        return None


def _table(fit: LeastSquares, raw: Sample) -> LeastSquaresTable:
    surface = PolynomialSurface.of(fit)
    return LeastSquaresTable(
        **vars(goodness(fit.sample, surface.residuals(fit.sample))),
        terms=coefficient_table(surface, fit),
        anova=anova_table(fit),
        curvature=centre_point_curvature(fit),
        box_cox=box_cox(raw, fit.basis.terms),
    )


def _run_residuals(row_numbers: Ints, y: Floats, fitted: Floats, influence: Influence) -> list[RunResidual]:
    shown = np.argsort(row_numbers, kind="stable")
    if len(shown) > MOST_RESIDUALS:
        largest = np.argsort(-np.abs(y - fitted))[: MOST_RESIDUALS // 100]
        spaced = shown[:: 1 + len(shown) // (MOST_RESIDUALS - len(largest))]
        shown = shown[np.isin(shown, np.r_[largest, spaced])]
    return [
        RunResidual(
            row=int(row_numbers[index]),
            observed=y[index],
            fitted=fitted[index],
            residual=y[index] - fitted[index],
            studentised=finite(influence.studentised[index]),
            leverage=influence.leverage[index],
            cooks_distance=finite(influence.cooks_distance[index]),
        )
        for index in shown
    ]
