"""One response's model: a latent normal value, seen through a scale, with a mean surface and an error structure.

    g(y) = f(x) + groups + set-up + drift(t) + σ(x)·noise

Its one joint posterior serves every probability, bound, window, confirmation and choice of runs.
"""

from dataclasses import dataclass, replace

import numpy as np
from pydantic import Field
from scipy.special import ndtri

from setpoint.models_core.domain.arrays import Floats, StoredFloats, StoredInts
from setpoint.models_core.domain.experiment import Measured
from setpoint.models_core.domain.layout import DRIFT, SET_UP
from setpoint.models_core.domain.responses import ResponseSpec
from setpoint.models_core.domain.sample import KNOWN_DF, Sample
from setpoint.models_core.domain.spec import Stored
from setpoint.models_core.linear.residuals import Residuals, goodness
from setpoint.models_core.model.discrepancy import Discrepancy, fit_discrepancy
from setpoint.models_core.model.latent import Latent, latent_sample
from setpoint.models_core.model.scale import (
    LOGISTIC_DF,
    LOGISTIC_VARIANCE,
    AnyScale,
    Count,
    Measurement,
    PassFail,
)
from setpoint.models_core.model.spread import (
    Spread,
    SpreadSpec,
    fit_spread,
    replicate_variances,
    require_variances,
    spread_of_replicates,
    spread_of_residuals,
    spread_test,
)
from setpoint.models_core.model.transform import NamedTransform
from setpoint.models_core.surfaces.auto import AutoSpec, can_show_other_shapes
from setpoint.models_core.surfaces.base import AnySurface, Surface, SurfaceSpec, Validation
from setpoint.models_core.surfaces.methods import ModelSpec
from setpoint.models_core.surfaces.polynomial import PolynomialSpec, equation_of
from setpoint.models_core.surfaces.validation import is_long_history, validate
from setpoint.models_core.surfaces.yardstick import fit_surface

# Real history has heavier tails than any stationary model of it.
HISTORY_DF = 6.0
# The least df at which a future part has a variance.
LEAST_DF = 3.0
# With fewer settings than this for each factor, a flexible surface can fit pure noise, so it is always validated.
FEW_POINTS = 8
# With this predicted R², `auto` beats the plain mean however much its tuning flatters it.
CLEARLY_LEARNT = 0.7


class ModelledResponse(ResponseSpec):
    """A response, what is wanted of it, and how to model it."""

    model: ModelSpec | None = Field(None, description="Another shape of model, for this response alone.")
    transform: NamedTransform | None = Field(
        None,
        description="Model it on another scale, such as its logarithm. Default: found from the data by the "
        "automatic and Kriging models.",
    )
    spread: SpreadSpec | None = Field(
        None,
        description="How its spread changes with the settings. Default: the automatic and Kriging models follow "
        "it where the data show that it does.",
    )

    def wanted(self) -> ResponseSpec:
        given = self.model_fields_set & ResponseSpec.model_fields.keys()
        return ResponseSpec(**{name: getattr(self, name) for name in given})


class Component(Stored):
    """An error that `rows` rows in turn share. For a drift, their correlation falls to 1/e over that many rows."""

    name: str
    variance: float
    rows: float


class ErrorStructure(Stored):
    """A future part is from a new group, set-up and time, so every component counts. `df` are those of their sum.

    `part_variance` is the noise, unless `spread` gives that by setting. `wild_share` is the chance of a wild part.
    """

    part_variance: float
    df: float
    components: tuple[Component, ...] = ()
    spread: Spread | None = None
    wild_share: float = 0.0

    @property
    def shared_variance(self) -> float:
        return sum(component.variance for component in self.components)

    def variance(self, x: Floats) -> Floats:
        own = np.full(len(x), self.part_variance) if self.spread is None else self.spread.variance(x)
        return own + self.shared_variance


class ResponseModel(Stored):
    """Everything but `spec` is on the latent scale. `y` are the values at the process's `runs[rows]`."""

    spec: ResponseSpec
    model: ModelSpec
    scale: AnyScale
    surface: AnySurface
    discrepancy: Discrepancy
    errors: ErrorStructure
    rows: StoredInts
    y: StoredFloats
    weights: StoredFloats

    def estimate(self, x: Floats) -> tuple[Floats, Floats]:
        """At (settings, factors): the posterior mean of f, and its squared scale."""
        estimate = self.surface.predict(x)
        return estimate.mean, self.discrepancy.variance(self.surface, x, estimate)

    def covariance(self, x: Floats, variances: Floats) -> Floats:
        """Of f between settings, (settings, settings), with the squared scales `variances` on its diagonal."""
        own = self.surface.covariance(x)
        scales = np.sqrt(variances / np.maximum(own.diagonal(), 1e-14 * own.diagonal().max() + 1e-300))
        return own * np.outer(scales, scales)

    @property
    def observed_sd(self) -> float:
        """In its own units."""
        if isinstance(self.scale, PassFail):
            return 0.5
        values = self.scale.natural(self.y)
        return float(
            np.sqrt(np.cov(values, aweights=self.weights if self.weights.min() < 0.01 else None)) or 1
        )


@dataclass(frozen=True)
class FittedResponse:
    """The model, with what only its report and notices need. `sample` is as the surface saw it."""

    model: ResponseModel
    latent: Latent
    sample: Sample
    residuals: Residuals
    validation: Validation | None
    spread_p_value: float | None

    @property
    def cv_rmse(self) -> float | None:
        """In the response's own units."""
        scale = self.model.scale
        return (
            self.validation.rmse(scale.natural)[0]
            if self.validation and isinstance(scale, Measurement)
            else None
        )


def fit_response(
    measured: Measured, spec: ModelledResponse, default_model: ModelSpec, validated: bool = False
) -> FittedResponse:
    """`validated` asks for the out-of-fold error even where the model itself does not need it."""
    model = spec.model or default_model
    if spec.spread and spec.spread.scale != "constant" and not model.adaptive:
        # The textbook's dual response takes a setting's replicates as its spread, and no more.
        measured = replace(
            measured, sources=[each for each in measured.sources if each.effect.name != SET_UP]
        )
    latent = latent_sample(measured, spec.transform, model)
    sample = latent.sample
    spread, p_value = (None, None) if latent.pseudo else _spread_of_replicates(spec.spread, model, sample)
    if spread and model.adaptive:
        sample = _weighted(sample, spread)
    # Least squares takes blocks as the textbook does. Every other method has them among the shared errors.
    blocks = latent.measured.sample.blocks if isinstance(model, PolynomialSpec) and sample.shared else None
    surface = fit_surface(model, sample if blocks is None else replace(sample, blocks=blocks))
    residuals, discrepancy = surface.residuals(sample), Discrepancy()
    if spread:
        pure_error = (
            sample.cells.pure_error_ss / sample.cells.pure_error_df if sample.cells.pure_error_df else np.inf
        )
        discrepancy = Discrepancy(misfit=max(surface.noise_variance - pure_error, 0))
    if model.adaptive and not latent.pseudo:
        if spec.spread is None and p_value is None and (spread := spread_of_residuals(sample, residuals)):
            surface = fit_surface(model, sample := _weighted(sample, spread))
            residuals = surface.residuals(sample)
        if not sample.shared:
            discrepancy = fit_discrepancy(surface, sample, residuals).replace(misfit=discrepancy.misfit)
    validation = surface.validation
    if (
        validation is None
        and latent.scale.type == "measurement"
        and (validated or _needs_validation(model, surface, sample, residuals))
    ):
        validation = validate(model, sample, surface if isinstance(model, AutoSpec) else None)
    errors = _error_structure(latent, sample, surface, spread, discrepancy)
    if is_long_history(sample):
        errors, discrepancy = _widened(errors, discrepancy, validation, latent)
    fitted = ResponseModel(
        spec=_found(measured.spec, latent),
        model=model,
        scale=latent.scale,
        surface=surface,
        discrepancy=discrepancy,
        errors=errors,
        rows=latent.measured.runs,
        y=sample.y,
        weights=sample.weights,
    )
    return FittedResponse(fitted, latent, sample, residuals, validation, p_value)


def _found(spec: ResponseSpec, latent: Latent) -> ResponseSpec:
    spec = spec.wanted() if isinstance(spec, ModelledResponse) else spec
    return spec.replace(type="count") if isinstance(latent.scale, Count) else spec


def _needs_validation(model: SurfaceSpec, surface: Surface, sample: Sample, residuals: Residuals) -> bool:
    flexible = equation_of(surface) is None
    if is_long_history(sample):
        return True
    if not isinstance(model, AutoSpec):
        return flexible and len(sample.points) < FEW_POINTS * len(sample.space) and surface.choice is None
    if sample.shared:
        return can_show_other_shapes(sample)
    return flexible and (goodness(sample, residuals).predicted_r2 or 0) < CLEARLY_LEARNT


def _spread_of_replicates(
    spec: SpreadSpec | None, model: SurfaceSpec, sample: Sample
) -> tuple[Spread | None, float | None]:
    asked = spec is not None and spec.scale != "constant"
    variances = replicate_variances(sample) or (require_variances(sample.plain()) if asked else None)
    if variances is None:
        return None, None
    if asked:
        return fit_spread(spec or SpreadSpec(), variances, model), spread_test(variances).p_value
    # A few replicates among many rows say less than the residuals do, and a drift comes between them.
    if variances.weights.sum() < len(sample) / 4 or any(effect.times is not None for effect in sample.shared):
        return None, None
    found = spread_of_replicates(variances) if spec is None and model.adaptive else None
    return found, spread_test(variances).p_value


def _weighted(sample: Sample, spread: Spread) -> Sample:
    """The shared errors keep their variances, though the noise that they are measured against changes."""
    variances = spread.variance(sample.x)
    typical = 1 / np.mean(1 / variances)
    shared = tuple(replace(each, ratio=each.ratio * variances.mean() / typical) for each in sample.shared)
    return replace(sample, weights=typical / variances, shared=shared)


def _error_structure(
    latent: Latent, sample: Sample, surface: Surface, spread: Spread | None, discrepancy: Discrepancy
) -> ErrorStructure:
    components = [
        Component(
            name=each.name,
            variance=each.ratio * surface.noise_variance,
            rows=len(sample) / each.level_count * (1 if each.times is None else each.span),
        )
        for each in sample.shared
    ]
    part, df = discrepancy.scale * surface.noise_variance, min(surface.df, spread.df if spread else np.inf)
    doubt = latent.shared.doubt
    if latent.pseudo:
        part, df = latent.pseudo.noise_variance, max(latent.pseudo.df, LEAST_DF)
    if isinstance(latent.scale, PassFail):
        # The extra dispersion of a batch is that of its set-up.
        components += [Component(name=SET_UP, variance=part, rows=1)] if part else []
        part, df, doubt = LOGISTIC_VARIANCE, LOGISTIC_DF, 0
    if isinstance(latent.scale, Count):
        # A t's tails would give the count no mean, so the doubt about its variances goes into the variances.
        part, df, doubt = part * (1 + 1 / (2 * df)), KNOWN_DF, 0
    return ErrorStructure(
        part_variance=part,
        df=max(1 / (1 / df + doubt), min(df, LEAST_DF)) if doubt and df else df,
        components=tuple(components),
        spread=spread,
        wild_share=len(latent.wild.sample) / (len(latent.wild.sample) + len(sample) + 1)
        if latent.wild
        else 0,
    )


def _widened(
    errors: ErrorStructure, discrepancy: Discrepancy, validation: Validation | None, latent: Latent
) -> tuple[ErrorStructure, Discrepancy]:
    """To the errors that fits on the past made on what followed. What that adds is drift."""
    if latent.scale.type != "measurement":
        return errors, discrepancy
    factor = 1.0
    if validation:
        # A quantile, so that a few excursions do not decide it.
        sizes = np.abs(validation.y - validation.predicted) / validation.scale
        factor = np.clip(np.quantile(sizes, 0.9) / ndtri(0.95), 1, 1e6) ** 2
    extra = (factor - 1) * errors.variance(latent.sample.x).mean()
    components = [
        each.replace(variance=each.variance + extra * (each.name == DRIFT)) for each in errors.components
    ]
    widened = errors.replace(components=tuple(components), df=min(errors.df, HISTORY_DF))
    return widened, discrepancy.replace(scale=discrepancy.scale * factor)
