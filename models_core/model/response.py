"""One response's model: its transform, spread and surface."""

from dataclasses import replace

import numpy as np
from pydantic import Field

from setpoint.models_core.domain.arrays import Floats, StoredFloats, StoredInts
from setpoint.models_core.domain.experiment import Measured
from setpoint.models_core.domain.responses import ResponseSpec
from setpoint.models_core.domain.sample import Sample
from setpoint.models_core.domain.spec import Stored
from setpoint.models_core.linear.least_squares import block_columns, least_squares
from setpoint.models_core.linear.support import supported_terms
from setpoint.models_core.linear.terms import Term
from setpoint.models_core.model.scale import NamedTransform, Power, choose_power
from setpoint.models_core.model.spread import (
    SIGNIFICANCE,
    Spread,
    SpreadSpec,
    fit_spread,
    replicate_variances,
    require_variances,
    spread_test,
)
from setpoint.models_core.model.steepness import Steepness, fit_steepness, squared_slopes
from setpoint.models_core.surfaces.base import AnySurface, SurfaceSpec
from setpoint.models_core.surfaces.methods import ModelSpec
from setpoint.models_core.surfaces.polynomial import TermsSpec


class ModelledResponse(ResponseSpec):
    """A response, what is wanted of it, and how to model it."""

    model: ModelSpec | None = Field(None, description="In place of the request's `model`, for this response.")
    transform: NamedTransform | None = Field(None, description="Model a power of the response.")
    spread: SpreadSpec | None = Field(
        None,
        description="Default: `auto` and `kriging` model the spread when replicates show that it varies.",
    )

    def wanted(self) -> ResponseSpec:
        given = self.model_fields_set & ResponseSpec.model_fields.keys()
        return ResponseSpec(**{name: getattr(self, name) for name in given})


class ResponseModel(Stored):
    """Everything but `spec` is on the transformed scale. `y` are the values at the process's `runs[rows]`.

    `misfit` is the variance that the surface leaves beyond the replicates', which a spread surface cannot see.
    """

    spec: ResponseSpec
    model: ModelSpec
    surface: AnySurface
    transform: Power | None
    spread: Spread | None
    spread_p_value: float | None
    misfit: float
    steepness: Steepness
    rows: StoredInts
    y: StoredFloats
    weights: StoredFloats

    @property
    def df(self) -> float:
        return self.surface.df if self.spread is None else min(self.surface.df, self.spread.df)

    def noise_variance(self, x: Floats) -> Floats:
        if self.spread is None:
            return np.full(len(x), self.steepness.scale * self.surface.noise_variance)
        return self.spread.variance(x)

    def estimate(self, x: Floats) -> tuple[Floats, Floats]:
        """The mean, and all that is uncertain about it."""
        estimate = self.surface.predict(x)
        if not self.steepness.coefficient:
            return estimate.mean, estimate.variance + self.misfit
        steep = self.steepness.coefficient * squared_slopes(self.surface, x, estimate.mean)
        return estimate.mean, self.steepness.scale * (estimate.variance + self.misfit) + steep

    def transformed(self, sample: Sample) -> Sample:
        return sample if self.transform is None else sample.with_y(self.transform.forward(sample.y))

    def as_fitted(self, sample: Sample) -> Sample:
        """The sample as the surface saw it: transformed, weighted, and with the blocks' effects taken out."""
        if self.y is sample.y and self.weights is sample.weights:
            return sample
        return replace(sample, y=self.y, weights=self.weights)


def classical_terms(model: SurfaceSpec, sample: Sample) -> list[Term]:
    """The polynomial that a method stands on, or else the richest that the design supports."""
    return model.resolve(sample.space) if isinstance(model, TermsSpec) else supported_terms(sample)


def fit_response(measured: Measured, spec: ModelledResponse, default_model: ModelSpec) -> ResponseModel:
    model, sample = spec.model or default_model, measured.sample
    transform = spec.transform and choose_power(spec.transform, sample, classical_terms(model, sample))
    if transform:
        sample = sample.with_y(transform.forward(sample.y))
    spread, p_value = _spread(spec.spread, model, sample)
    if spread and model.follows_spread:
        precisions = 1 / spread.variance(sample.x)
        sample = replace(sample, weights=precisions / precisions.mean())
    if sample.blocks is not None:
        fit = least_squares(sample, classical_terms(model, sample))
        sample = sample.with_y(sample.y - block_columns(sample) @ fit.coefficients[len(fit.basis) :])
    surface = model.fit(sample)
    pure_error = sample.points.pure_error_ss / max(sample.points.pure_error_df, 1) if spread else np.inf
    return ResponseModel(
        spec=spec.wanted(),
        model=model,
        surface=surface,
        transform=transform,
        spread=spread,
        spread_p_value=p_value,
        steepness=fit_steepness(surface, sample) if model.follows_spread else Steepness(),
        misfit=max(surface.noise_variance - pure_error, 0),
        rows=measured.runs,
        y=sample.y,
        weights=sample.weights,
    )


def _spread(
    spec: SpreadSpec | None, model: SurfaceSpec, sample: Sample
) -> tuple[Spread | None, float | None]:
    asked = spec is not None and spec.scale != "constant"
    variances = require_variances(sample) if asked else replicate_variances(sample)
    if variances is None:
        return None, None
    p_value = spread_test(variances).p_value
    if asked or (spec is None and model.follows_spread and p_value < SIGNIFICANCE):
        return fit_spread(spec or SpreadSpec(), variances, model), p_value
    return None, p_value
