"""The default method: an averaged polynomial, or a stack of surfaces where that is clearly better."""

from typing import Literal

import numpy as np

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.sample import Sample
from setpoint.models_core.linear.least_squares import linear_fit
from setpoint.models_core.surfaces.averaged import AveragedSpec
from setpoint.models_core.surfaces.base import Surface, SurfaceSpec
from setpoint.models_core.surfaces.blend import Trial, stacking_weights
from setpoint.models_core.surfaces.kriging import KrigingSpec
from setpoint.models_core.surfaces.polynomial import QUICK_CELLS, PolynomialSurface
from setpoint.models_core.surfaces.validation import by_point, folds_of

MEMBERS = (AveragedSpec(), KrigingSpec())
MANY_LEVELS = 8
SPARE_POINTS = 10
LEAST_POINTS = 12
# With this many points a needless stack costs little accuracy, so half a standard error is gain enough.
AMPLE_POINTS = 40
# Validation on more design points than this costs much and tells no more.
MOST_VALIDATED = 2000


class AutoSpec(SurfaceSpec):
    """The richest polynomial that the design supports, averaged over its sub-models; stacking if that wins."""

    follows_spread = True

    method: Literal["auto"] = "auto"

    def check(self, sample: Sample) -> None:
        if sample.x.size <= QUICK_CELLS:
            linear_fit(sample)

    def fit(self, sample: Sample) -> Surface:
        polynomial = AveragedSpec().fit(sample)
        if not _validation_can_tell(sample, polynomial):
            return polynomial.replace(
                choice=f"{polynomial.choice} The design cannot tell whether another shape is better."
            )
        part = sample.rows(folds_of(sample, -(-len(sample.points) // MOST_VALIDATED)) == 0)
        trial = Trial.of(MEMBERS, part, folds_of(part, 10 if len(part.points) <= 300 else 5))
        point_errors = trial.point_errors
        stacked = _stacked_errors(trial)
        own, rival = (float(np.sqrt(np.mean(errors**2))) for errors in (trial.errors[0], stacked))
        gains = (point_errors[0] / own) ** 2 - (by_point(trial.validated, stacked[None])[0] / own) ** 2
        scores = f"Out of fold, stacking scored an RMSE of {rival:.4g} against {own:.4g} for the polynomial"
        margin = 1 if len(gains) < AMPLE_POINTS else 0.5
        if gains.mean() <= margin * gains.std(ddof=1) / np.sqrt(len(gains)):
            return polynomial.replace(choice=f"{polynomial.choice} {scores}: no clear gain.", cv_rmse=own)
        choice = f"A stack of surfaces. {scores}: a clear gain."
        return trial.blend(stacking_weights(point_errors), sample, choice).replace(cv_rmse=rival)


def _validation_can_tell(sample: Sample, polynomial: PolynomialSurface) -> bool:
    points = sample.points
    levels = [len(set(column.tolist())) for column in points.x.T[~sample.space.categorical]]
    if len(points) < LEAST_POINTS or polynomial.inclusion is None:
        return False
    return len(points) >= len(polynomial.basis) + SPARE_POINTS or min(levels, default=0) >= MANY_LEVELS


def _stacked_errors(trial: Trial) -> Floats:
    """Each fold's errors under weights fitted without it."""
    point_errors, errors = trial.point_errors, np.empty(len(trial.folds))
    for fold in np.unique(trial.folds):
        held = trial.folds == fold
        weights = stacking_weights(np.delete(point_errors, trial.validated.points.index[held], axis=1))
        errors[held] = weights @ trial.errors[:, held]
    return errors
