"""Out-of-fold prediction. All tuning is repeated without each fold, afresh or in one step from the whole fit.

A fold holds whole design points, whole groups or a stretch of time. Long history is predicted from its past alone.
"""

from collections.abc import Callable
from dataclasses import dataclass
from hashlib import blake2b
from typing import TypeVar, overload

import numpy as np

from setpoint.models_core.domain.arrays import Flags, Floats, Ints
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.parallel import parallel_map
from setpoint.models_core.domain.remembering import remembered
from setpoint.models_core.domain.sample import Sample
from setpoint.models_core.domain.shared_error import RandomEffect
from setpoint.models_core.surfaces.averaged import AveragedSpec, AveragedSurface
from setpoint.models_core.surfaces.base import Estimate, Surface, SurfaceSpec, Validation
from setpoint.models_core.surfaces.kriging import KrigingSpec, KrigingSurface
from setpoint.models_core.surfaces.yardstick import fit_surface

# Larger surfaces hold matrices too big to keep by the hundred.
MOST_REMEMBERED_ROWS = 150
# Validation on more design points than this costs much and tells no more.
MOST_VALIDATED = 2000
LEAST_GROUPS, MOST_HELD = 5, 0.4
# History of this many rows is fitted on these shares of it, and each fit predicts the stretch that follows.
LONG_HISTORY, ORIGINS = 60, (0.4, 0.6, 0.8)

Value = TypeVar("Value")


@dataclass(frozen=True)
class OutOfFold:
    """By row; NaN where the rest of the sample could not support the method. `variance` is a future part's."""

    errors: Floats
    variance: Floats

    def validation(self, sample: Sample, folds: Ints) -> Validation | None:
        """None unless every row that is held out could be predicted."""
        held = held_out(sample, folds)
        if np.isnan(self.errors[held]).any() or not held.any():
            return None
        trained = np.array([_training(sample, folds, fold) for fold in np.unique(folds[held])])
        means = trained @ (sample.weights * sample.y) / (trained @ sample.weights)
        return Validation(
            y=sample.y[held],
            predicted=(sample.y - self.errors)[held],
            scale=np.sqrt(self.variance[held] + 1e-300),
            plain=means[np.unique(folds[held], return_inverse=True)[1]],
            # A pseudo-observation that says little may lie anywhere.
            weights=np.ones(held.sum()) if sample.known_noise is None else sample.weights[held],
        )


def _drift(sample: Sample) -> RandomEffect | None:
    return next((effect for effect in sample.shared if effect.times is not None), None)


def is_long_history(sample: Sample) -> bool:
    drift = _drift(sample)
    return drift is not None and len(sample) >= LONG_HISTORY and drift.level_count >= LONG_HISTORY / 3


def independent_units(sample: Sample) -> Ints:
    """Each row's unit: the outermost groups that are many enough to leave one out, or else the design points.

    A group that holds much of the data goes by design points, since the rest could not stand in for it.
    """
    groups = [each for each in sample.shared if each.times is None and each.level_count >= LEAST_GROUPS]
    if not groups:
        return sample.points.index
    levels = min(groups, key=lambda each: each.level_count).levels
    large = np.bincount(levels)[levels] > MOST_HELD * len(sample)
    return np.unique(np.where(large, -1 - sample.points.index, levels), return_inverse=True)[1]


def folds_of(sample: Sample, most: int) -> Ints:
    """Each row's fold: one for each unit, up to `most`."""
    units = independent_units(sample)
    if (drift := _drift(sample)) is None:
        return (np.random.default_rng(0).permutation(units.max() + 1) % most)[units]
    if units is sample.points.index:
        units = drift.levels
    counts = np.bincount(units)
    order = np.argsort(np.bincount(units, drift.levels) / counts, kind="stable")
    earlier = ((np.cumsum(counts[order]) - counts[order]) / len(sample))[np.argsort(order)][units]
    stretches = (
        np.searchsorted(ORIGINS, earlier, "right")
        if is_long_history(sample)
        else earlier * min(most, 10) // 1
    )
    return np.unique(stretches, return_inverse=True)[1]


def held_out(sample: Sample, folds: Ints) -> Flags:
    """The rows that are predicted: in history, the first stretch only ever trains."""
    return folds >= is_long_history(sample)


def _training(sample: Sample, folds: Ints, fold: int) -> Flags:
    return folds < fold if is_long_history(sample) else folds != fold


def affordable_folds(sample: Sample) -> Ints:
    count = len(sample.points)
    return folds_of(sample, count if count <= 30 else 10 if count <= 300 else 5)


def _once(compute: Callable[[], Value], spec: SurfaceSpec, sample: Sample, task: bytes) -> Value:
    numbers = sample.x.ravel(), sample.y, sample.weights, [sample.shared_ratio, sample.known_noise or 0]
    return remembered(
        (spec.model_dump_json(), blake2b(np.concatenate(numbers).tobytes() + task).digest()), compute
    )


@overload
def fit_once(spec: AveragedSpec, sample: Sample) -> AveragedSurface: ...
@overload
def fit_once(spec: KrigingSpec, sample: Sample) -> KrigingSurface: ...
@overload
def fit_once(spec: SurfaceSpec, sample: Sample) -> Surface: ...
def fit_once(spec: SurfaceSpec, sample: Sample) -> Surface:
    if len(sample) > MOST_REMEMBERED_ROWS and not isinstance(spec, AveragedSpec):
        return fit_surface(spec, sample)
    return _once(lambda: fit_surface(spec, sample), spec, sample, b"")


def out_of_fold(spec: SurfaceSpec, sample: Sample, folds: Ints, whole: Surface | None = None) -> OutOfFold:
    """`whole` is the fit to all the rows. History is predicted from its past alone, so it has no use for that."""
    if whole and not is_long_history(sample) and (without := whole.leaving_out(sample)):
        return _out_of_fold(sample, folds, lambda held, _: (without(held), whole.noise_variance))

    def afresh(held: Flags, kept: Flags) -> tuple[Estimate, float]:
        surface = fit_once(spec, sample.rows(kept))
        return surface.predict(sample.x[held]), surface.noise_variance

    return _once(lambda: _out_of_fold(sample, folds, afresh), spec, sample, folds.tobytes())


def _out_of_fold(
    sample: Sample, folds: Ints, fit: Callable[[Flags, Flags], tuple[Estimate, float]]
) -> OutOfFold:
    """`fit` takes the rows that are held and those that are kept. It gives the estimate and the noise variance."""
    errors, variance = np.full((2, len(sample)), np.nan)

    def predict(fold: int) -> None:
        held = folds == fold
        try:
            estimate, noise = fit(held, _training(sample, folds, fold))
        except InputError:
            return
        errors[held] = sample.y[held] - estimate.mean
        variance[held] = estimate.variance + noise * (1 / sample.weights[held] + sample.shared_ratio)

    parallel_map(predict, range(is_long_history(sample), folds.max() + 1), settings=len(sample.points))
    return OutOfFold(errors, variance)


def by_point(sample: Sample, errors: Floats) -> Floats:
    """Rows of errors averaged over each design point's replicates, and scaled by the root of its weight."""
    points = sample.points
    return np.array([np.bincount(points.index, sample.weights * row) for row in errors]) / np.sqrt(
        points.weights
    )


def validate(spec: SurfaceSpec, sample: Sample, whole: Surface | None = None) -> Validation | None:
    """None if a fold cannot be fitted.

    Centre points are held out one at a time: without them all, a composite design cannot carry its quadratic.
    """
    if len(sample.cells) > MOST_VALIDATED or is_long_history(sample):
        sample, whole = sample.thinned(MOST_VALIDATED), None
    folds, points = affordable_folds(sample), sample.points
    if _drift(sample) is None and independent_units(sample) is points.index:
        crowded = np.flatnonzero(points.counts[points.index] >= 3 * np.median(points.counts))
        folds[crowded] = folds.max() + 1 + np.arange(len(crowded)) % 10
        folds = np.unique(folds, return_inverse=True)[1]
    return out_of_fold(spec, sample, folds, whole).validation(sample, folds) if folds.any() else None
