"""Methods side by side on one response: errors out of fold, on test rows, and as the noise grows."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from pydantic import Field

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.parallel import parallel_map
from setpoint.models_core.domain.progress import Progress
from setpoint.models_core.domain.sample import Sample
from setpoint.models_core.domain.spec import Record
from setpoint.models_core.surfaces.base import SurfaceSpec
from setpoint.models_core.surfaces.blend import BlendSurface, Member
from setpoint.models_core.surfaces.validation import (
    affordable_folds,
    fit_once,
    held_out,
    out_of_fold,
    remembering_fits,
)

Quantity = Literal["mean", "sd"]


def by_setting(sample: Sample, quantity: Quantity) -> Sample:
    """One row for each cell of replicates, weighted by their number; for the sd, only the replicated ones."""
    cells = sample.cells
    if quantity == "mean":
        unit = cells.weights.mean()
        shared = tuple(replace(each.rows(cells.first), ratio=each.ratio * unit) for each in sample.shared)
        return Sample(sample.name, sample.space, cells.x, cells.means, cells.weights / unit, shared=shared)
    kept = cells.counts > 1
    df = (cells.counts[kept] - 1).astype(float)
    sds = np.sqrt(cells.squares[kept] / df)
    return Sample(sample.name, sample.space, cells.x[kept], sds, df / (df.mean() if len(df) else 1))


def quantities_of(sample: Sample) -> list[Quantity]:
    sds = by_setting(sample, "sd").y
    return (
        ["mean", "sd"] if len(sds) >= len(sample.space) + 3 and np.ptp(sds) > 1e-9 * sds.max() else ["mean"]
    )


class ErrorSizes(Record):
    rmse: float
    max_abs: float
    mean_abs: float

    @classmethod
    def of(cls, errors: Floats) -> "ErrorSizes | None":
        if not len(errors) or np.isnan(errors).any():
            return None
        sizes = np.abs(errors)
        return cls(rmse=np.sqrt(np.mean(sizes**2)), max_abs=sizes.max(), mean_abs=sizes.mean())


class MethodScore(Record):
    method: str
    out_of_fold: ErrorSizes | None = Field(description="Null if some fold cannot support the method.")
    test: ErrorSizes | None = Field(description="On the test rows, which took no part in any choice.")
    members: list[Member] = Field(description="Of an ensemble: weights and encompassing tests.")
    failure: str | None = Field(description="Why the method could not be fitted.")


def score_method(spec: SurfaceSpec, label: str, training: Sample, test: Sample | None) -> MethodScore:
    try:
        surface = fit_once(spec, training)
    except InputError as error:
        return MethodScore(method=label, out_of_fold=None, test=None, members=[], failure=error.detail)
    folds = affordable_folds(training)
    return MethodScore(
        method=label,
        out_of_fold=ErrorSizes.of(out_of_fold(spec, training, folds).errors[held_out(training, folds)]),
        test=ErrorSizes.of(test.y - surface.mean(test.x)) if test else None,
        members=list(surface.members) if isinstance(surface, BlendSurface) else [],
        failure=None,
    )


class NoiseCurve(Record):
    """Against the values that the replicates were drawn around: at the test rows, or else at the runs."""

    method: str
    multiples: list[float]
    rmse: list[float] = Field(description="At each multiple, over all the repeats.")


@dataclass(frozen=True)
class NoiseStudy:
    multiples: list[float]
    repeats: int
    seed: int

    def run(
        self,
        specs: Mapping[str, SurfaceSpec],
        training: Sample,
        test: Sample | None,
        quantity: Quantity,
        progress: Progress,
    ) -> list[NoiseCurve]:
        truth = by_setting(test or training, quantity)
        if not len(truth):
            return []
        points = training.points
        pooled = points.pure_error_ss / points.pure_error_df
        sds = np.sqrt(np.where(points.counts > 1, points.squares / np.maximum(points.counts - 1, 1), pooled))

        def squared_errors(case: tuple[float, int]) -> list[float]:
            multiple, repeat = case
            noise = np.random.default_rng([self.seed, repeat]).standard_normal(len(training))
            redrawn = by_setting(
                training.with_y(points.means[points.index] + multiple * sds[points.index] * noise), quantity
            )
            true = truth.with_y(truth.y * multiple) if quantity == "sd" else truth
            with remembering_fits():
                return [_squared_error(spec, redrawn, true) for spec in specs.values()]

        cases = [(multiple, repeat) for multiple in self.multiples for repeat in range(self.repeats)]
        errors = np.reshape(
            parallel_map(squared_errors, cases, progress, len(points)),
            (len(self.multiples), self.repeats, -1),
        )
        return [
            NoiseCurve(method=label, multiples=self.multiples, rmse=curve.tolist())
            for label, curve in zip(specs, np.sqrt(errors.mean(axis=1)).T, strict=True)
            if np.isfinite(curve).all()
        ]


def _squared_error(spec: SurfaceSpec, training: Sample, truth: Sample) -> float:
    try:
        return float(np.mean((truth.y - fit_once(spec, training).mean(truth.x)) ** 2))
    except InputError:
        return np.nan
