"""The default method: an averaged quadratic, or a stack of it and Kriging where that is clearly better."""

from typing import Literal

import numpy as np

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.sample import Sample
from setpoint.models_core.linear.least_squares import column_count, linear_fit
from setpoint.models_core.linear.support import is_two_level, level_counts
from setpoint.models_core.linear.terms import terms_of_order
from setpoint.models_core.surfaces.averaged import AveragedSpec
from setpoint.models_core.surfaces.base import Surface, SurfaceSpec
from setpoint.models_core.surfaces.blend import Trial, stacking_weights
from setpoint.models_core.surfaces.kriging import KrigingSpec
from setpoint.models_core.surfaces.polynomial import QUICK_CELLS
from setpoint.models_core.surfaces.validation import (
    MOST_VALIDATED,
    OutOfFold,
    by_point,
    fit_once,
    folds_of,
    held_out,
    independent_units,
    is_long_history,
)

POLYNOMIAL, KRIGING = MEMBERS = (AveragedSpec(), KrigingSpec())
MANY_LEVELS = 8
SPARE_POINTS = 10
LEAST_POINTS = 12
# With this many independent points a needless stack costs little accuracy, so half a standard error is gain enough.
AMPLE_POINTS = 40
# With no more points than this for each length scale, Kriging tunes itself to the noise and then understates it.
POINTS_PER_FACTOR = 3
# Neighbouring rows of history err together, so its gain is judged over this many stretches.
STRETCHES = 12


class AutoSpec(SurfaceSpec):
    """The quadratic, averaged over which factors are active; a stack with Kriging if that wins."""

    adaptive = generalised = True

    method: Literal["auto"] = "auto"

    def check(self, sample: Sample) -> None:
        POLYNOMIAL.check(sample)
        if sample.x.size <= QUICK_CELLS:
            linear_fit(sample)

    def fit(self, sample: Sample) -> Surface:
        polynomial = fit_once(POLYNOMIAL, sample)
        if not polynomial.noise_variance or not can_show_other_shapes(sample):
            return polynomial.replace(
                choice=f"{polynomial.choice} The design cannot tell whether another shape is better."
            )
        part = sample.thinned(MOST_VALIDATED)
        if not sample.shared and part is sample and not _kriging_has_a_chance(sample, polynomial):
            return polynomial.replace(choice=f"{polynomial.choice} Kriging predicts left-out runs no better.")
        folds = folds_of(part, 10 if len(part.points) <= 300 else 5)
        trial = Trial.of(MEMBERS, part, folds)
        alone, stacked = trial.errors[0], _stacked_errors(trial)
        own, rival = (float(np.sqrt(np.mean(errors**2))) for errors in (alone, stacked))
        scores = f"On runs left out, a blend with Kriging missed by {rival:.4g} against {own:.4g} for the polynomial"
        surface: Surface
        if _is_clear_gain(trial.validated, alone / own, stacked / own):
            weights = stacking_weights(trial.point_errors)
            surface, errors = (
                trial.blend(weights, sample, f"A blend of surfaces. {scores}: a clear gain."),
                stacked,
            )
            if len(sample.points) <= POINTS_PER_FACTOR * len(sample.space):
                surface = surface.replace(
                    noise_variance=max(surface.noise_variance, polynomial.noise_variance)
                )
        else:
            weights, errors = np.eye(len(trial.specs))[0], alone
            surface = polynomial.replace(choice=f"{polynomial.choice} {scores}: no clear gain.")
        if (held := held_out(part, folds)).sum() > len(errors):
            return surface
        by_row = np.full((2, len(part)), np.nan)
        by_row[:, held] = errors, weights @ trial.variances
        return surface.replace(validation=OutOfFold(*by_row).validation(part, folds))


def can_show_other_shapes(sample: Sample) -> bool:
    """On a plain composite design, leaving out the centre ruins the quadratic, and any other shape would win."""
    points, levels = len(sample.points), level_counts(sample)
    if points < LEAST_POINTS or max(levels, default=2) == 2 or is_two_level(sample):
        return False
    terms = column_count(sample, terms_of_order(sample.space, "quadratic"))
    return points >= terms + SPARE_POINTS or float(np.median(levels)) >= MANY_LEVELS


def _kriging_has_a_chance(sample: Sample, polynomial: Surface) -> bool:
    """Leaving out a row at fixed tuning flatters Kriging, so if it loses even then, the folds can be spared."""
    rival, own = (each.residuals(sample).left_out for each in (fit_once(KRIGING, sample), polynomial))
    return bool(np.nanmean(sample.weights * (rival**2 - own**2)) < 0)


def _is_clear_gain(sample: Sample, alone: Floats, stacked: Floats) -> bool:
    units = independent_units(sample)
    if is_long_history(sample):
        order = next(effect.levels for effect in sample.shared if effect.times is not None)
        units = order * STRETCHES // (order.max() + 1)
    if units is sample.points.index:
        gains = np.subtract(*by_point(sample, np.array([alone, stacked])) ** 2)
    else:
        gains = np.bincount(units, sample.weights * (alone**2 - stacked**2))
    margin = 1 if len(gains) < AMPLE_POINTS else 0.5
    return bool(gains.mean() > margin * gains.std(ddof=1) / np.sqrt(len(gains)))


def _stacked_errors(trial: Trial) -> Floats:
    """Each fold's errors under weights fitted without it."""
    errors = np.empty(len(trial.folds))
    for fold in np.unique(trial.folds):
        held = trial.folds == fold
        others = by_point(trial.validated, trial.errors * ~held) if not held.all() else trial.point_errors
        errors[held] = stacking_weights(others) @ trial.errors[:, held]
    return errors
