"""How a response's noise changes with the settings: from its replicates, or else from its residuals."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, TypeVar

import numpy as np
from pydantic import Field
from scipy.special import chdtrc

from setpoint.models_core.domain.arrays import Floats, Ints
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.sample import Sample
from setpoint.models_core.domain.spec import Spec, Stored
from setpoint.models_core.linear.least_squares import least_squares, linear_fit
from setpoint.models_core.linear.residuals import Residuals
from setpoint.models_core.linear.ridge import Centred
from setpoint.models_core.linear.support import candidate_terms, supported_terms
from setpoint.models_core.linear.terms import Basis, Term, terms_of_order
from setpoint.models_core.surfaces.averaged import CLEAR, AveragedSpec
from setpoint.models_core.surfaces.base import AnySurface, Surface, SurfaceSpec
from setpoint.models_core.surfaces.methods import ModelSpec
from setpoint.models_core.surfaces.polynomial import PolynomialSurface
from setpoint.models_core.surfaces.validation import folds_of

SIGNIFICANCE, CLEARLY_UNEVEN = 0.05, 0.02
# No fitted variance goes below this share of the pooled one, however many runs had none.
LEAST_SHARE = 1e-3
MOST_ITERATIONS = 30
# Residuals show uneven noise from this many rows on, if the chance that it is even is no more than this.
LEAST_RESIDUALS, EVEN = 30, 0.05
# Below this, the scores cannot bring the chance of even noise that low, and the search over terms is spared.
LEAST_EXCESS = 6.0
MOST_SCREENED, MOST_SURPRISE = 5000, 8.0
# A spread that was found may rise this far, in log variance, above what any row showed.
BEYOND_THE_DATA = 0.5

Fitted = TypeVar("Fitted", bound=Surface)


class SpreadSpec(Spec):
    """A surface for the response's spread. It needs replicates."""

    scale: Literal["variance", "sd", "constant"] = Field(
        "variance",
        description="Model the variance's logarithm (`variance`) or the standard deviation itself (`sd`), or "
        "take the spread as even (`constant`).",
    )
    model: ModelSpec | None = Field(
        None,
        description="Its shape. Default: the response's own for a standard deviation; for a variance, the "
        "simplest that the data support.",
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

    deviance: float
    size: int
    terms: list[Term]

    @property
    def p_value(self) -> float:
        return float(chdtrc(self.size, max(self.deviance, 0)))

    def is_clear(self, variances: Sample) -> bool:
        """With Bartlett's correction: on pairs of replicates, the plain test raises several times its false alarms."""
        correction = 1 + (1 + self.size / len(variances)) / (3 * variances.weights.mean())
        return bool(chdtrc(self.size, max(self.deviance, 0) / correction) < CLEARLY_UNEVEN)


def replicate_variances(sample: Sample) -> Sample | None:
    """Each replicated setting's variance, weighted by its df; None where they cannot carry even a plane."""
    groups = tuple(effect for effect in sample.shared if effect.times is None)
    points = replace(sample, shared=groups).cells if groups else sample.points_within_blocks
    if points.pure_error_df <= len(sample.space) + 1:
        return None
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
        return SpreadTest(even - rich_deviance, len(rich.basis) - 1, richest)
    return SpreadTest(even - plane_deviance, len(plane.basis) - 1, linear)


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


def spread_of_replicates(variances: Sample) -> Spread | None:
    """A gamma GLM of the replicates' variances. None unless the test is clear, and the GLM also wins out of fold."""
    test = spread_test(variances)
    if not test.is_clear(variances):
        return None
    for terms in (test.terms, terms_of_order(variances.space, "linear")):
        fit = partial(_within_the_data, terms=terms, shrink=False)
        if _gain_out_of_fold(variances, fit, folds_of(variances, 10)) > 0:
            return fit(variances)
    return None


def spread_of_residuals(sample: Sample, residuals: Residuals) -> Spread | None:
    """A gamma GLM of the squared residuals, on the terms that they show. None unless it also wins out of fold."""
    usable = residuals.leverage < 0.8
    squares = ((sample.y - residuals.fitted) ** 2)[usable] / (1 - residuals.leverage[usable])
    if len(squares) < LEAST_RESIDUALS or squares.mean() < 1e-8 * sample.y.var():
        return None
    variances = Sample.of(sample.space, sample.x[usable], squares, f"spread of {sample.name}")
    # The cube root of a χ² is nearly normal, so that one large residual cannot pass for a trend.
    roots = variances.with_y(np.cbrt(squares)).thinned(MOST_SCREENED)
    if _excess_scores(roots) < LEAST_EXCESS:
        return None
    shown = AveragedSpec().fit(roots)
    terms = [(), *(term for term, strength in shown.strengths().items() if term and strength > CLEAR)]
    if shown.no_effect > EVEN or len(terms) == 1:
        return None
    fit = partial(_within_the_data, terms=terms, shrink=True)
    return (
        fit(variances)
        if _gain_out_of_fold(variances, fit, folds_of(sample, 5)[usable]) > 2 * len(terms)
        else None
    )


def _excess_scores(sample: Sample) -> float:
    """How far the terms' own χ² statistics pass what a term costs: 2 for a slope, and 4 for the second order."""
    basis = Basis(sample.space, candidate_terms(sample))
    data = Centred.of(sample, basis(sample.x))
    sizes = np.vecdot(data.columns.T, data.columns.T) * (data.y @ data.y) / len(sample)
    scores = (data.y @ data.columns) ** 2 / (sizes + 1e-300)
    return float(np.maximum(scores - np.where(basis.owners < len(sample.space), 2, 4), 0).sum())


def _gain_out_of_fold(variances: Sample, fit: Callable[[Sample], Spread], folds: Ints) -> float:
    """In deviance, over even noise."""
    gain = 0.0
    for fold in np.unique(folds):
        rest, held = variances.rows(folds != fold), variances.rows(folds == fold)
        try:
            logs = np.log(fit(rest).variance(held.x))
        except InputError:
            # The design needs these very runs, as a composite design does its centre.
            continue
        for sign, predicted in ((1, np.full(len(held), _log_pooled(rest))), (-1, logs)):
            # One outlier must not decide it.
            gain += sign * np.vdot(
                held.weights, predicted + np.minimum(held.y * np.exp(-predicted), MOST_SURPRISE)
            )
    return gain


def _within_the_data(variances: Sample, terms: list[Term], shrink: bool) -> Spread:
    """Held within what most rows showed. It may be shrunk towards even noise, by James and Stein's rule."""
    surface, even = gamma_glm(variances, terms), _log_pooled(variances)
    if shrink:
        gain = _deviance(variances, np.full(len(variances), even)) - _deviance(
            variances, surface.mean(variances.x)
        )
        share = max(1 - 2 * len(surface.basis) / max(gain, 1e-9), 0)
        coefficients = share * surface.coefficients
        coefficients[0] += (1 - share) * even
        surface = surface.replace(coefficients=coefficients)
    logs = _floored(variances, surface.mean(variances.x))
    least, most = np.quantile(logs, 0.05, method="lower"), np.quantile(logs, 0.99, method="higher")
    df = variances.weights.sum() / len(surface.basis)
    return Spread(scale="variance", surface=surface, least=least, most=most + BEYOND_THE_DATA, df=df)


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
