"""Methods side by side on one response: errors out of fold, on test rows, and as the noise grows."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Literal

import numpy as np
from pydantic import Field

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.parallel import parallel_map
from setpoint.models_core.domain.progress import Progress
from setpoint.models_core.domain.remembering import remembering_fits
from setpoint.models_core.domain.sample import Sample
from setpoint.models_core.domain.spec import Record
from setpoint.models_core.surfaces.auto import AutoSpec
from setpoint.models_core.surfaces.base import SurfaceSpec
from setpoint.models_core.surfaces.blend import BlendSurface, Member, Trial
from setpoint.models_core.surfaces.ensemble import RULES, EnsembleSpec
from setpoint.models_core.surfaces.lssvr import LssvrSpec
from setpoint.models_core.surfaces.rbf import RbfSpec
from setpoint.models_core.surfaces.validation import (
    OutOfFold,
    affordable_folds,
    fit_once,
    held_out,
    is_long_history,
    out_of_fold,
)

Quantity = Literal["mean", "sd"]
LEAST_PAIRED_FOLDS = 4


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


Mean = Callable[[Floats], Floats]


def _fitted_mean(spec: SurfaceSpec, sample: Sample) -> Mean:
    if isinstance(spec, RbfSpec | LssvrSpec) and not sample.shared:
        spec.check(sample)
        return spec.search(sample).mean_alone(sample)
    return fit_once(spec, sample).mean


class Contest:
    """Scores methods on the same folds. Ensembles are put together from their members' errors.

    Without one fold, an ensemble weighs its members on the other folds. So a member's fit without two folds serves
    both of them, and every rule.
    """

    def __init__(self, training: Sample, test: Sample | None) -> None:
        self._training, self._test, self._folds = training, test, affordable_folds(training)
        self._count = int(self._folds.max()) + 1
        self._known: dict[tuple[str, int], Floats] = {}

    def score(self, spec: SurfaceSpec, label: str) -> MethodScore:
        pairable = self._count >= LEAST_PAIRED_FOLDS and not is_long_history(self._training)
        try:
            if isinstance(spec, EnsembleSpec) and spec.rule in RULES and pairable:
                errors, test_errors, members = self._of_ensemble(spec)
            else:
                errors, test_errors, members = self._of_surface(spec)
        except InputError as error:
            return MethodScore(method=label, out_of_fold=None, test=None, members=[], failure=error.detail)
        return MethodScore(
            method=label,
            out_of_fold=ErrorSizes.of(errors[held_out(self._training, self._folds)]),
            test=ErrorSizes.of(test_errors),
            members=list(members),
            failure=None,
        )

    def _of_surface(self, spec: SurfaceSpec) -> tuple[Floats, Floats, Sequence[Member]]:
        """Its errors out of fold and on the test rows, and its members."""
        members: Sequence[Member] = ()
        if isinstance(spec, AutoSpec | EnsembleSpec):
            surface = fit_once(spec, self._training)
            members = surface.members if isinstance(surface, BlendSurface) else ()
            test_errors = self._on_test(surface.mean)
        else:
            test_errors = self._errors(spec, 0)
        if is_long_history(self._training):
            return out_of_fold(spec, self._training, self._folds).errors, test_errors, members
        return self._errors(spec, 1), test_errors, members

    def _of_ensemble(self, spec: EnsembleSpec) -> tuple[Floats, Floats, Sequence[Member]]:
        rule, errors = RULES[spec.rule], np.full(len(self._training), np.nan)
        whole = self._trial(spec, None)
        weights = rule(whole.point_errors)
        test_errors = self._combined(whole, weights, 0)
        for fold in range(self._count):
            with suppress(InputError):
                trial, held = self._trial(spec, fold), self._folds == fold
                errors[held] = self._combined(trial, rule(trial.point_errors), 1)[held]
        return errors, test_errors, whole.members(weights)

    def _trial(self, spec: EnsembleSpec, without: int | None) -> Trial:
        rows = self._folds != without
        sample, results = self._training.rows(rows), []
        for member in spec.able_members(sample):
            errors = self._errors(member, 1) if without is None else self._errors(member, 2)[without, rows]
            results.append((member, OutOfFold(errors, np.zeros(len(errors)))))
        return Trial.of_results(results, sample, self._folds[rows])

    def _combined(self, trial: Trial, weights: Floats, left_out: int) -> Floats:
        used = np.flatnonzero(weights)
        return weights[used] @ np.array([self._errors(trial.specs[index], left_out) for index in used])

    def _errors(self, spec: SurfaceSpec, left_out: int) -> Floats:
        """With no fold left out: on the test rows. With one: by row. With two: by (the other fold, row)."""
        if (key := (spec.model_dump_json(), left_out)) not in self._known:
            self._known[key] = (
                self._without_folds(spec, left_out)
                if left_out
                else self._on_test(_fitted_mean(spec, self._training))
            )
        return self._known[key]

    def _on_test(self, mean: Mean) -> Floats:
        return self._test.y - mean(self._test.x) if self._test else np.empty(0)

    def _without_folds(self, spec: SurfaceSpec, left_out: int) -> Floats:
        """NaN where the other folds cannot support the method."""
        sample, folds = self._training, self._folds
        errors = np.full((self._count, len(sample)), np.nan)

        def predict(chosen: tuple[int, ...]) -> None:
            held = np.isin(folds, chosen)
            other = sum(chosen) - folds[held]
            with suppress(InputError):
                errors[other, held] = sample.y[held] - _fitted_mean(spec, sample.rows(~held))(sample.x[held])

        parallel_map(predict, list(combinations(range(self._count), left_out)), settings=len(sample.points))
        return errors[0] if left_out == 1 else errors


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
        return float(np.mean((truth.y - _fitted_mean(spec, training)(truth.x)) ** 2))
    except InputError:
        return np.nan
