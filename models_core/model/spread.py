"""How a response's part-to-part spread changes with the settings, from its replicates."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, TypeVar

import numpy as np
from pydantic import Field
from scipy.special import chdtrc

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.sample import Sample
from setpoint.models_core.domain.spec import Spec, Stored
from setpoint.models_core.linear.least_squares import least_squares, linear_fit
from setpoint.models_core.linear.support import supported_terms
from setpoint.models_core.linear.terms import Term, terms_of_order
from setpoint.models_core.surfaces.base import AnySurface, Surface, SurfaceSpec
from setpoint.models_core.surfaces.methods import ModelSpec
from setpoint.models_core.surfaces.polynomial import PolynomialSurface

SIGNIFICANCE = 0.05
# No fitted variance goes below this share of the pooled one, however many runs had none.
LEAST_SHARE = 1e-3
MOST_ITERATIONS = 30

Fitted = TypeVar("Fitted", bound=Surface)


class SpreadSpec(Spec):
    """A surface for the response's spread. It needs replicates."""

    scale: Literal["variance", "sd", "constant"] = Field(
        "variance",
        description="`variance` has a log link; `sd` is the textbook dual response; `constant` fits none.",
    )
    model: ModelSpec | None = Field(
        None,
        description="Default: for `sd`, the response's own; for `variance`, a gamma GLM of tested order.",
    )


class Spread(Stored):
    """`surface` gives the sd, or the log of the variance; it is held between `least` and `most`."""

    scale: Literal["variance", "sd"]
    surface: AnySurface
    least: float
    most: float
    df: float

    def variance(self, x: Floats) -> Floats:
        values = self.surface.mean(x).clip(self.least, self.most)
        return values**2 if self.scale == "sd" else np.exp(values)


@dataclass(frozen=True)
class SpreadTest:
    """The likelihood-ratio test of a gamma GLM against even spread, and the GLM that it favours."""

    p_value: float
    terms: list[Term]


def replicate_variances(sample: Sample) -> Sample | None:
    """Each replicated setting's variance, weighted by its df; None where they cannot carry even a plane."""
    if sample.points.pure_error_df <= len(sample.space) + 1:
        return None
    points = sample.points_within_blocks
    kept = points.counts > 1
    if kept.sum() <= len(sample.space) + 1 or points.pure_error_ss == 0:
        return None
    df = (points.counts[kept] - 1).astype(float)
    variances = Sample(
        f"spread of {sample.name}", sample.space, points.x[kept], points.squares[kept] / df, df
    )
    try:
        linear_fit(variances)
    except InputError:
        return None
    return variances


def require_variances(sample: Sample) -> Sample:
    if (variances := replicate_variances(sample)) is None:
        raise InputError(
            "needs_replicates",
            f"Modelling the spread of '{sample.name}' needs replicates that differ, at {len(sample.space) + 2} or more "
            "settings that vary every factor. Repeat those rows, or name side-by-side replicates in `columns`.",
        )
    return variances


def spread_test(variances: Sample) -> SpreadTest:
    """The plane is tried first; the richer polynomial has to beat it clearly."""
    linear, richest = terms_of_order(variances.space, "linear"), supported_terms(variances)
    even = _deviance(variances, np.full(len(variances), _log_pooled(variances)))
    plane, rich = gamma_glm(variances, linear), gamma_glm(variances, richest)
    plane_deviance, rich_deviance = (
        _deviance(variances, _floored(variances, f.mean(variances.x))) for f in (plane, rich)
    )
    extra = len(rich.basis) - len(plane.basis)
    if extra and chdtrc(extra, max(plane_deviance - rich_deviance, 0)) < SIGNIFICANCE / 10:
        return SpreadTest(float(chdtrc(len(rich.basis) - 1, max(even - rich_deviance, 0))), richest)
    return SpreadTest(float(chdtrc(len(plane.basis) - 1, max(even - plane_deviance, 0))), linear)


def fit_spread(spec: SpreadSpec, variances: Sample, own_model: SurfaceSpec) -> Spread:
    total_df = float(variances.weights.sum())
    if spec.scale == "sd":
        sds = replace(variances, y=np.sqrt(variances.y), weights=variances.weights / variances.weights.mean())
        surface = (spec.model or own_model).fit(sds)
        least = np.sqrt(LEAST_SHARE * np.exp(_log_pooled(variances)))
        df = total_df / max(surface.residuals(sds).model_df, 1)
        return Spread(scale="sd", surface=surface, least=least, most=1e100, df=df)
    if spec.model is None:
        surface = gamma_glm(variances, spread_test(variances).terms)
    else:
        surface = _local_scoring(variances, spec.model.fit)
    fitted = _floored(variances, surface.mean(variances.x))
    size = surface.residuals(_working_sample(variances, fitted)).model_df
    # A log-linear trend would promise ever less noise beyond the runs; no run has shown that.
    return Spread(
        scale="variance",
        surface=surface,
        least=fitted.min(),
        most=fitted.max() + 5,
        df=total_df / max(size, 1),
    )


def gamma_glm(variances: Sample, terms: list[Term]) -> PolynomialSurface:
    return _local_scoring(variances, lambda working: PolynomialSurface.of(least_squares(working, terms)))


def _local_scoring(variances: Sample, fit: Callable[[Sample], Fitted]) -> Fitted:
    """Fisher scoring for the gamma's log link, with any surface as the regression."""
    logs = np.full(len(variances), _log_pooled(variances))
    for _ in range(MOST_ITERATIONS):
        surface = fit(_working_sample(variances, logs))
        step = _floored(variances, surface.mean(variances.x)) - logs
        if np.abs(step).max() < 1e-5:
            break
        moves = [logs + length * step for length in (1, 0.5, 0.25, 0.1)]
        logs = min(moves, key=lambda moved: _deviance(variances, moved))
    return surface


def _working_sample(variances: Sample, logs: Floats) -> Sample:
    weights = variances.weights / variances.weights.mean()
    return replace(variances, y=logs + variances.y * np.exp(-logs) - 1, weights=weights)


def _log_pooled(variances: Sample) -> float:
    return float(np.log(np.average(variances.y, weights=variances.weights)))


def _floored(variances: Sample, logs: Floats) -> Floats:
    return np.maximum(logs, _log_pooled(variances) + np.log(LEAST_SHARE))


def _deviance(variances: Sample, logs: Floats) -> float:
    """−2 log-likelihood, up to a constant: each s² is σ² χ²/df."""
    return float(variances.weights @ (logs + variances.y * np.exp(-logs)))
