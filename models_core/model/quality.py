"""How good one response's model is, from the residuals that its fit already has."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from setpoint.models_core.domain.model import ModelQuality, Verdict
from setpoint.models_core.domain.notices import LEADING
from setpoint.models_core.domain.sample import Sample
from setpoint.models_core.domain.spec import finite
from setpoint.models_core.linear.residuals import Residuals, goodness, least_squares_residuals
from setpoint.models_core.model.classical import classical_on_its_scale, named_terms
from setpoint.models_core.model.response import FittedResponse
from setpoint.models_core.surfaces.polynomial import equation_of
from setpoint.models_core.surfaces.validation import is_long_history

# Of the variation among runs that the model has not seen.
GOOD, FAIR = 0.7, 0.4
MOST_LEVERAGE = 0.95


def judged_residuals(fitted: FittedResponse) -> tuple[Sample, Residuals]:
    """Those behind R². What lots and drift explain is not the model's to claim. Blocks count, as in the textbook."""
    if fitted.latent.pseudo is not None:
        return _in_its_own_units(fitted)
    sample, residuals, surface = fitted.sample, fitted.residuals, fitted.model.surface
    if not sample.shared:
        return sample.plain(), residuals
    blocks = fitted.latent.measured.sample.blocks
    blocked = blocks is not None and np.ptp(blocks) > 0
    if blocked and len(sample.shared) == 1 and equation_of(surface) is surface and named_terms(fitted):
        classical = classical_on_its_scale(fitted)
        if classical and classical.sample.blocks is not None:
            return classical.sample, least_squares_residuals(classical)
    mean = surface.mean(sample.x)
    explained = mean + (sample.covariance.predicted_effects(sample.y - mean)[0] if blocked else 0)
    left_out = residuals.left_out + residuals.fitted - explained
    return sample.plain(), replace(residuals, fitted=explained, left_out=left_out)


def _in_its_own_units(fitted: FittedResponse) -> tuple[Sample, Residuals]:
    """A bound counts as the nearest value to the prediction that it allows."""
    model, sample, recorded = fitted.model, fitted.sample, fitted.latent.measured.observations
    centre, doubt = model.estimate(sample.x)
    means = model.scale.moments(centre, model.errors.variance(sample.x), doubt)[0]
    y = np.clip(1 - means if model.spec.counts_passes else means, recorded.lower, recorded.upper)
    y = 1 - y if model.spec.counts_passes else y
    left_out = (y - means) / (1 - fitted.residuals.leverage.clip(0, 0.95))
    return sample.plain().with_y(y), replace(fitted.residuals, fitted=means, left_out=left_out)


def can_leave_out(fitted: FittedResponse) -> bool:
    """The formula for leaving a run out divides by one minus its leverage, and says nothing where that is near 0."""
    return bool(fitted.residuals.leverage.max() < MOST_LEVERAGE)


def quality_of(fitted: FittedResponse, codes: Collection[str]) -> ModelQuality:
    """`codes` are those of the response's notices, which the verdict must not contradict."""
    sample, residuals = judged_residuals(fitted)
    fit, validation = goodness(sample, residuals), fitted.validation
    telling = can_leave_out(fitted)
    predicted = fit.predicted_r2 if telling else None
    # At the same tuning, it also flatters a flexible surface, and any surface on drifting history.
    if validation and (
        not telling or equation_of(fitted.model.surface) is None or is_long_history(fitted.sample)
    ):
        own, plain = validation.rmse()
        predicted = finite(1 - (own / plain) ** 2) if plain else predicted
    return ModelQuality(
        name=sample.name,
        verdict=_verdict(predicted, codes, fitted.model.scale.type == "measurement"),
        runs=len(sample),
        r2=fit.r2,
        predicted_r2=predicted,
        prediction_error=fitted.cv_rmse or (_left_out_error(fitted, sample, residuals) if telling else None),
    )


def _left_out_error(fitted: FittedResponse, sample: Sample, residuals: Residuals) -> float | None:
    errors, natural = residuals.left_out, fitted.model.scale.natural
    if fitted.latent.pseudo is None:
        with np.errstate(all="ignore"):
            errors = natural(sample.y) - natural(sample.y - errors)
    return finite(np.sqrt(np.mean(errors**2)))


def _verdict(predicted_r2: float | None, codes: Collection[str], measured: bool) -> Verdict:
    if any(code in LEADING for code in codes):
        return "no_guide"
    if predicted_r2 is None:
        return "untested"
    if predicted_r2 >= GOOD and "lack_of_fit" not in codes and "curvature" not in codes:
        return "good"
    # Verdicts and counts vary by chance however good the model, so a low R² does not count against it.
    return "fair" if predicted_r2 >= FAIR or not measured else "weak"
