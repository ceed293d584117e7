"""The default method: an averaged quadratic, mixed with Kriging as far as the runs speak for that."""

from typing import Literal

import numpy as np
from scipy.special import binom, expit

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.sample import Sample
from setpoint.models_core.linear.least_squares import column_count, linear_fit
from setpoint.models_core.linear.support import is_two_level, level_counts
from setpoint.models_core.linear.terms import terms_of_order
from setpoint.models_core.surfaces.averaged import AveragedSpec, AveragedSurface
from setpoint.models_core.surfaces.base import Surface, SurfaceSpec
from setpoint.models_core.surfaces.blend import BlendSurface, Trial, members_of, stacking_weights
from setpoint.models_core.surfaces.cubic import with_third_order
from setpoint.models_core.surfaces.kriging import (
    MOST_EXACT_POINTS,
    KrigingSpec,
    KrigingSurface,
    SharpKrigingSpec,
)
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
    out_of_fold,
)

POLYNOMIAL, KRIGING = MEMBERS = (AveragedSpec(), KrigingSpec())
SHARP_KRIGING = SharpKrigingSpec()
MANY_LEVELS = 8
SPARE_POINTS = 10
LEAST_POINTS = 12
# With this many independent points a needless stack costs little accuracy, so half a standard error is gain enough.
AMPLE_POINTS = 40
# Up to this many settings, out-of-fold errors are too noisy to weigh the members by, and the evidence does it.
MOST_BY_EVIDENCE = 300
# With more settings or factors than these, the prior for narrow peaks adds nothing.
MOST_SHARP_POINTS, MOST_SHARP_FACTORS = 120, 10
# For each setting: the log odds of a fit that explains about four fifths of the variation.
CLEAR_LOG_ODDS = 0.8
# What each length scale that Kriging tunes costs it in log evidence, beside the choice of its factors.
SCALE_COST = 1.5
# Neither member is the truth, so the evidence counts for less than it claims.
TEMPERATURE = 3.0
# Kriging needs this share to spoil the equation, and these log odds against no effect at all.
LEAST_SHARE, LEAST_LOG_ODDS = 0.25, 3.0
# With one setting in each group, what a quadratic misses passes for the groups' error, which hides it from Kriging.
HIDDEN_BY_GROUPS = 3.0
# With less weight than this, the polynomial is not worth computing.
NEGLIGIBLE = 0.01
# Neighbouring rows of history err together, so its gain is judged over this many stretches.
STRETCHES = 12


class AutoSpec(SurfaceSpec):
    """The quadratic, averaged over which factors are active; mixed with Kriging where that fits."""

    adaptive = generalised = True

    method: Literal["auto"] = "auto"

    def check(self, sample: Sample) -> None:
        POLYNOMIAL.check(sample)
        if sample.x.size <= QUICK_CELLS:
            linear_fit(sample)

    def fit(self, sample: Sample) -> Surface:
        surface = _weighed_against_kriging(sample, fit_once(POLYNOMIAL, sample))
        if isinstance(surface, AveragedSurface) and _may_hide_a_third_order(sample):
            return with_third_order(surface, sample)
        return surface


def _weighed_against_kriging(sample: Sample, polynomial: AveragedSurface) -> Surface:
    if not polynomial.noise_variance or not can_show_other_shapes(sample):
        return polynomial.replace(
            choice=f"{polynomial.choice} The design cannot tell whether another shape is better."
        )
    if len(sample.cells) <= MOST_BY_EVIDENCE and not is_long_history(sample):
        return _by_evidence(sample, polynomial)
    return _by_stacking(sample, polynomial)


def _may_hide_a_third_order(sample: Sample) -> bool:
    """On many levels Kriging would have shown it. On two, the doubt about the squares is far larger."""
    enough = MANY_LEVELS if len(sample.points) >= LEAST_POINTS else LEAST_POINTS
    return any(2 < count < enough for count in level_counts(sample))


def best_kriging(sample: Sample) -> tuple[KrigingSpec, KrigingSurface, float]:
    """Under the prior that suits the runs better, with about its log Bayes factor against no effect."""
    factors = len(sample.space)

    def weighed(spec: KrigingSpec) -> tuple[KrigingSpec, KrigingSurface, float]:
        surface = fit_once(spec, sample)
        cost = SCALE_COST * surface.active_count + np.log(binom(factors, surface.active_count))
        return spec, surface, surface.log_likelihood_ratio - cost

    _, surface, log_odds = plain = weighed(KRIGING)
    # The prior for narrow peaks has every factor count, so it cannot beat a clear, smooth fit that does without some.
    settled = (
        log_odds > CLEAR_LOG_ODDS * len(sample.points)
        and surface.active_count < factors
        and not surface.rugged
    )
    if settled or len(sample.points) > MOST_SHARP_POINTS or factors > MOST_SHARP_FACTORS:
        return plain
    return max(plain, weighed(SHARP_KRIGING), key=lambda each: each[2])


def _by_evidence(sample: Sample, polynomial: AveragedSurface) -> Surface:
    spec, kriging, log_odds = best_kriging(sample)
    if any(each.times is None and each.level_count == len(sample.points) for each in sample.shared):
        log_odds += HIDDEN_BY_GROUPS
    share = float(expit((log_odds - polynomial.log_bayes_factor(sample)) / TEMPERATURE))
    alone = polynomial.replace(choice=f"{polynomial.choice} The runs show no other shape.")
    if share < LEAST_SHARE or log_odds < LEAST_LOG_ODDS:
        return alone
    left_out = _left_out(sample, polynomial, kriging)
    if not sample.shared and not _kriging_wins(sample, left_out):
        return alone
    weights = np.array([1 - share, share] if share < 1 - NEGLIGIBLE else [0.0, 1.0])
    return BlendSurface.of(
        [each for each, weight in zip((polynomial, kriging), weights, strict=True) if weight],
        weights[weights > 0],
        members=members_of((POLYNOMIAL, spec), weights, sample, np.nan_to_num(left_out)),
        choice=f"The runs bend in a way that a quadratic may miss, so Kriging has {weights[1]:.0%} of the weight.",
    )


def _by_stacking(sample: Sample, polynomial: AveragedSurface) -> Surface:
    history = is_long_history(sample)
    part = sample.thinned(MOST_VALIDATED if history else MOST_EXACT_POINTS)
    # History is predicted from its past alone, so its folds have no use for the whole fit.
    whole = (
        {}
        if history
        else {POLYNOMIAL.label: fit_once(POLYNOMIAL, part), KRIGING.label: fit_once(KRIGING, part)}
    )
    if whole and not sample.shared and not _kriging_wins(part, _left_out(part, *whole.values())):
        return polynomial.replace(choice=f"{polynomial.choice} Kriging predicts left-out runs no better.")
    folds = folds_of(part, 10 if len(part.points) <= 300 else 5)
    trial = Trial.of_results(
        [(each, out_of_fold(each, part, folds, whole.get(each.label))) for each in MEMBERS], part, folds
    )
    alone, stacked = trial.errors[0], _stacked_errors(trial)
    own, rival = (float(np.sqrt(np.mean(errors**2))) for errors in (alone, stacked))
    scores = (
        f"On runs left out, a blend with Kriging missed by {rival:.4g} against {own:.4g} for the polynomial"
    )
    surface: Surface
    if _is_clear_gain(trial.validated, alone / own, stacked / own):
        weights, errors = stacking_weights(trial.point_errors), stacked
        choice = f"A blend of surfaces. {scores}: a clear gain."
        surface = trial.blend(weights, sample, choice, whole if part is sample else {})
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


def _left_out(sample: Sample, *surfaces: Surface) -> Floats:
    """(surface, row): errors at fixed tuning. Where rows share an error, a row's own group predicts it."""
    return np.array([each.residuals(sample).left_out for each in surfaces])


def _kriging_wins(sample: Sample, left_out: Floats) -> bool:
    """Leaving out a row at fixed tuning flatters Kriging, so it must beat the polynomial then."""
    own, rival = left_out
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
