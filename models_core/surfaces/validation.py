"""Out-of-fold prediction. A fold holds whole design points, and all tuning is repeated without it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any, TypeVar

import numpy as np

from setpoint.models_core.domain.arrays import Floats, Ints
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.parallel import parallel_map
from setpoint.models_core.domain.sample import Sample
from setpoint.models_core.surfaces.base import Surface, SurfaceSpec

# Larger surfaces hold matrices too big to keep by the hundred.
MOST_REMEMBERED_ROWS = 150

Value = TypeVar("Value")
_remembered: ContextVar[dict[tuple[str, bytes], Any] | None] = ContextVar("remembered", default=None)


@dataclass(frozen=True)
class OutOfFold:
    """By row; NaN where the rest of the sample could not support the method. `variance` includes the noise."""

    errors: Floats
    variance: Floats


def folds_of(sample: Sample, most: int) -> Ints:
    """Each row's fold: one for each design point, up to `most`."""
    points = sample.points
    return (np.random.default_rng(0).permutation(len(points)) % most)[points.index]


def affordable_folds(sample: Sample) -> Ints:
    count = len(sample.points)
    return folds_of(sample, count if count <= 30 else 10 if count <= 300 else 5)


@contextmanager
def remembering_fits() -> Iterator[None]:
    """Ensembles that are compared on one sample share their members' fits."""
    token = _remembered.set({})
    try:
        yield
    finally:
        _remembered.reset(token)


def _once(compute: Callable[[], Value], spec: SurfaceSpec, sample: Sample, task: bytes) -> Value:
    if (known := _remembered.get()) is None:
        return compute()
    key = (
        spec.model_dump_json(),
        blake2b(np.r_[sample.x.ravel(), sample.y, sample.weights].tobytes() + task).digest(),
    )
    if key not in known:
        known[key] = compute()
    return known[key]


def fit_once(spec: SurfaceSpec, sample: Sample) -> Surface:
    if len(sample) > MOST_REMEMBERED_ROWS:
        return spec.fit(sample)
    return _once(lambda: spec.fit(sample), spec, sample, b"")


def out_of_fold(spec: SurfaceSpec, sample: Sample, folds: Ints) -> OutOfFold:
    return _once(lambda: _out_of_fold(spec, sample, folds), spec, sample, folds.tobytes())


def _out_of_fold(spec: SurfaceSpec, sample: Sample, folds: Ints) -> OutOfFold:
    errors, variance = np.full((2, len(sample)), np.nan)

    def predict(fold: int) -> None:
        held = folds == fold
        try:
            surface = fit_once(spec.for_folds, sample.rows(~held))
        except InputError:
            return
        estimate = surface.predict(sample.x[held])
        errors[held] = sample.y[held] - estimate.mean
        variance[held] = estimate.variance + surface.noise_variance / sample.weights[held]

    parallel_map(predict, range(folds.max() + 1), settings=len(sample.points))
    return OutOfFold(errors, variance)


def by_point(sample: Sample, errors: Floats) -> Floats:
    """Rows of errors averaged over each design point's replicates, and scaled by the root of its weight."""
    points = sample.points
    return np.array([np.bincount(points.index, sample.weights * row) for row in errors]) / np.sqrt(
        points.weights
    )


def cross_validated_rmse(spec: SurfaceSpec, sample: Sample) -> float:
    """For a single fit's report; NaN if a fold cannot be fitted.

    Centre points are held out one at a time: without them all, a composite design cannot carry its quadratic.
    """
    folds, points = affordable_folds(sample), sample.points
    crowded = np.flatnonzero(points.counts[points.index] >= 3 * np.median(points.counts))
    folds[crowded] = folds.max() + 1 + np.arange(len(crowded)) % 10
    return float(
        np.sqrt(np.mean(out_of_fold(spec, sample, np.unique(folds, return_inverse=True)[1]).errors ** 2))
    )
