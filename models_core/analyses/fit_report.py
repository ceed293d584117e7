"""Everything that `fit` says about one response."""

import numpy as np
from pydantic import Field

from setpoint.models_core.analyses.classical_tables import (
    LeastSquaresTable,
    LikelihoodTable,
    MixedModelTable,
    least_squares_table,
    likelihood_table,
    mixed_model_table,
)
from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.layout import PART
from setpoint.models_core.domain.responses import ResponseType
from setpoint.models_core.domain.spec import Record, finite
from setpoint.models_core.linear.anova import LackOfFit
from setpoint.models_core.linear.residuals import (
    Goodness,
    Influence,
    goodness,
    surface_influence,
)
from setpoint.models_core.model.classical import (
    averaged_polynomial,
    classical_fit,
    classical_on_its_scale,
    named_terms,
)
from setpoint.models_core.model.diagnostics import checks
from setpoint.models_core.model.quality import can_leave_out, judged_residuals
from setpoint.models_core.model.response import FittedResponse, ModelledResponse
from setpoint.models_core.model.scale import Measurement
from setpoint.models_core.model.transform import Power
from setpoint.models_core.predictive.process_model import ProcessModel
from setpoint.models_core.screening.effects import Effects, effects_of
from setpoint.models_core.screening.evidence import active_factors
from setpoint.models_core.surfaces.base import Tuning
from setpoint.models_core.surfaces.blend import BlendSurface, Member
from setpoint.models_core.surfaces.equation import (
    Coefficient,
    StationaryPoint,
    coefficient_table,
    stationary_point,
)
from setpoint.models_core.surfaces.polynomial import PolynomialSurface, equation_of

MOST_RESIDUALS = 2000


class RunResidual(Record):
    row: int = Field(description="The dataset's row, from 1.")
    observed: float
    fitted: float
    residual: float
    studentised: float | None = Field(description="Externally: the row itself is left out of the noise.")
    leverage: float
    cooks_distance: float | None
    group: int | None = Field(
        None, description="Its outermost group or set-up, numbered from 1 as they first appear."
    )
    order: int | None = Field(None, description="Under a drift: its place in time, from 1.")


class SpreadFit(Record):
    scale: str = Field(description="`sd`, or `variance`, whose terms give its logarithm.")
    terms: list[Coefficient]


class VarianceComponent(Record):
    name: str = Field(description="A group's column, `set_up`, `drift` or `part`.")
    sd: float = Field(description="On the model's scale.")
    share: float = Field(description="Of a future part's variance.")


class FactorActivity(Record):
    name: str
    probability: float = Field(description="That it is active, in the quadratic.")


class ResponseFit(Goodness, Effects):
    """With a transform, the terms and residuals are on the transformed scale."""

    name: str
    method: str
    choice: str | None = Field(description="Which model `auto` or an ensemble took, and why.")
    type: ResponseType = "measurement"
    transform: str = Field("none", description="`none`, `log`, `sqrt`, `box_cox` or `logit`.")
    power: float | None = Field(description="The transform's power; 0 is the natural logarithm.")
    resolution: float | None = Field(None, description="The gauge's step, where the model allows for it.")
    minimum: float | None = Field(None, description="The physical bound that the model keeps to.")
    maximum: float | None = Field(None, description="The physical bound that the model keeps to.")
    runs: int
    wild_rows: list[int] = Field(default_factory=list, description="Those set aside as wild.")
    cv_rmse: float | None = Field(
        description="Out of fold, with the tuning done again for each fold; in its own units."
    )
    variance_components: list[VarianceComponent] = Field(default_factory=list)
    factors: list[FactorActivity] = Field(default_factory=list)
    terms: list[Coefficient] = Field(description="The equation, or for MRR its polynomial part; else empty.")
    lack_of_fit: LackOfFit
    stationary_point: StationaryPoint | None
    tuning: Tuning
    members: list[Member]
    spread: SpreadFit | None
    spread_p_value: float | None = Field(description="Of the test that the spread is even; needs replicates.")
    least_squares: LeastSquaresTable | None = Field(
        description="The textbook's fit, on the scale that the request gave."
    )
    mixed_model: MixedModelTable | None = Field(
        None, description="Where rows are grouped: the textbook's REML fit."
    )
    likelihood: LikelihoodTable | None = Field(
        None, description="For verdicts, counts and bounds: the textbook's fit."
    )
    residuals: list[RunResidual] = Field(
        description=f"By row; beyond {MOST_RESIDUALS}, the largest and a sample."
    )


def report_fit(process: ProcessModel, fitted: FittedResponse, spec: ModelledResponse) -> ResponseFit:
    model, latent, surface = fitted.model, fitted.latent, fitted.model.surface
    measurement = model.scale if isinstance(model.scale, Measurement) else Measurement()
    raw, equation, averaged = latent.measured.sample, equation_of(surface), averaged_polynomial(fitted)
    # The textbook's tables do not follow a transform that was only found.
    stated_scale = (
        measurement.replace(transform=None) if measurement.transform and not spec.transform else model.scale
    )
    stated = raw.with_y(measurement.latent(raw.y)) if spec.transform and latent.pseudo is None else raw
    exact = model.scale.type != "pass_fail" and not latent.measured.observations.inexact.any()
    classical = classical_fit(fitted, stated) if exact else None
    mixed = mixed_model_table(fitted, stated) if classical else None
    if latent.pseudo is None:
        misfit, influence = checks(fitted, classical_on_its_scale(fitted))
    else:
        misfit, influence = (
            LackOfFit.untested("its values are not exact measurements"),
            surface_influence(fitted.sample, fitted.residuals),
        )
    sample, residuals = judged_residuals(fitted)
    spread = model.errors.spread
    spread_equation = spread and equation_of(spread.surface)
    terms = coefficient_table(equation, None) if equation else []
    # One row never mixes a coefficient with another fit's test.
    if classical and named_terms(fitted) and latent.pseudo is None:
        groups = sum(effect.times is None for effect in fitted.sample.shared)
        if groups > (classical.sample.blocks is not None):
            terms = mixed.tests_of(terms) if mixed else terms
        elif equation is surface or not fitted.sample.shared:
            terms = coefficient_table(PolynomialSurface.of(classical), classical)
    good = goodness(sample, residuals)
    # Least squares keeps its textbook figure, for which the formula is exact at any leverage.
    if not (can_leave_out(fitted) or named_terms(fitted)):
        good = good.replace(predicted_r2=None)
    return ResponseFit(
        **vars(good),
        **vars(effects_of(stated, averaged, active_factors(fitted.sample, averaged)[0])),
        name=raw.name,
        method=model.model.method,
        choice=surface.choice,
        type=model.scale.type,
        transform=model.scale.transform_name,
        power=measurement.transform.power if isinstance(measurement.transform, Power) else None,
        resolution=measurement.resolution,
        minimum=measurement.minimum,
        maximum=measurement.maximum,
        runs=len(sample),
        wild_rows=np.unique(latent.wild.row_numbers).tolist() if latent.wild else [],
        cv_rmse=fitted.cv_rmse,
        variance_components=_components(fitted),
        factors=[
            FactorActivity(name=name, probability=p)
            for name, p in zip(raw.space.names, averaged.activity, strict=True)
        ],
        terms=terms,
        lack_of_fit=misfit,
        stationary_point=stationary_point(equation, process.extrapolated) if equation else None,
        tuning=surface.tuning(),
        members=list(surface.members) if isinstance(surface, BlendSurface) else [],
        spread=spread
        and SpreadFit(
            scale=spread.scale, terms=coefficient_table(spread_equation, None) if spread_equation else []
        ),
        spread_p_value=fitted.spread_p_value,
        least_squares=least_squares_table(classical, raw) if classical else None,
        mixed_model=mixed,
        likelihood=likelihood_table(fitted, stated_scale) if latent.pseudo else None,
        residuals=_run_residuals(fitted, sample.y, residuals.fitted, influence),
    )


def _components(fitted: FittedResponse) -> list[VarianceComponent]:
    errors = fitted.model.errors
    whole = float(errors.variance(fitted.sample.x).mean())
    variances = [
        *((each.name, each.variance) for each in errors.components),
        (PART, max(whole - errors.shared_variance, 0)),
    ]
    return [
        VarianceComponent(name=name, sd=np.sqrt(own), share=own / whole if whole else 1)
        for name, own in variances
    ]


def _run_residuals(
    fitted: FittedResponse, y: Floats, means: Floats, influence: Influence
) -> list[RunResidual]:
    row_numbers, shared = fitted.latent.measured.row_numbers, fitted.sample.shared
    group = min(
        (each for each in shared if each.times is None), key=lambda each: each.level_count, default=None
    )
    drift = next((each for each in shared if each.times is not None), None)
    shown = np.argsort(row_numbers, kind="stable")
    if len(shown) > MOST_RESIDUALS:
        largest = np.argsort(-np.abs(y - means))[: MOST_RESIDUALS // 100]
        spaced = shown[:: 1 + len(shown) // (MOST_RESIDUALS - len(largest))]
        shown = shown[np.isin(shown, np.r_[largest, spaced])]
    return [
        RunResidual(
            row=int(row_numbers[index]),
            observed=y[index],
            fitted=means[index],
            residual=y[index] - means[index],
            studentised=finite(influence.studentised[index]),
            leverage=influence.leverage[index],
            cooks_distance=finite(influence.cooks_distance[index]),
            group=group and int(group.levels[index]) + 1,
            order=drift and int(drift.levels[index]) + 1,
        )
        for index in shown
    ]
