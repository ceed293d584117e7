"""A weighted mean of surfaces, and how out-of-fold errors give its weights and uncertainty."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from pydantic import Field
from scipy.special import stdtr

from setpoint.models_core.domain.arrays import Floats, Ints, StoredFloats
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.sample import Sample
from setpoint.models_core.domain.spec import Record
from setpoint.models_core.linear.residuals import Residuals
from setpoint.models_core.surfaces.base import AnySurface, Estimate, LeavingOut, Surface, SurfaceSpec
from setpoint.models_core.surfaces.validation import (
    OutOfFold,
    by_point,
    fit_once,
    held_out,
    is_long_history,
    out_of_fold,
)

SIGNIFICANCE = 0.05


def equal_weights(errors: Floats) -> Floats:
    return np.full(len(errors), 1 / len(errors))


def stacking_weights(errors: Floats) -> Floats:
    """The least squared error among weights that are not negative and sum to 1."""
    from scipy.optimize import nnls

    scaled = errors.T / max(np.linalg.norm(errors, axis=1).min(), 1e-9 * np.linalg.norm(errors), 1e-300)
    # Rescaled, the solution with the sum as one more residual is exactly the constrained one.
    weights = nnls(np.vstack([scaled, np.ones(len(errors))]), np.r_[np.zeros(len(scaled)), 1])[0]
    weights[weights < 1e-6 * weights.max()] = 0
    return weights / weights.sum()


def encompassing_p_values(errors: Floats) -> Floats:
    """For each member, the one-sided t test that it adds information to the mean of the others."""
    others = (errors.sum(axis=0) - errors) / max(len(errors) - 1, 1)
    gaps = others - errors
    squares = np.sum(gaps**2, axis=1) + 1e-300
    slopes = np.sum(gaps * others, axis=1) / squares
    df = errors.shape[1] - 1
    residual = np.sum((others - slopes[:, None] * gaps) ** 2, axis=1) / df
    return stdtr(df, -slopes * np.sqrt(squares) / np.sqrt(residual + 1e-300))


def encompassing_weights(errors: Floats) -> Floats:
    """Equal among the members that add information; with fewer than two, all on the best."""
    kept = encompassing_p_values(errors) < SIGNIFICANCE
    if kept.sum() < 2:
        kept = np.arange(len(errors)) == np.argmin(np.sum(errors**2, axis=1))
    return kept / kept.sum()


# A member that cannot be fitted for a larger share of the rows is left out.
MOST_FAILURES = 1 / 3


class Member(Record):
    method: str
    weight: float
    cv_rmse: float = Field(
        description="Its own error on runs left out. Under `auto`, on few runs, its tuning stays."
    )
    encompassing_p_value: float = Field(
        description="Small when it adds information to the mean of the others."
    )


def members_of(
    specs: Sequence[SurfaceSpec], weights: Floats, sample: Sample, errors: Floats
) -> tuple[Member, ...]:
    """From their left-out `errors`, by (member, row)."""
    p_values, rmses = encompassing_p_values(by_point(sample, errors)), np.sqrt(np.mean(errors**2, axis=1))
    return tuple(
        Member(method=spec.label, weight=weight, cv_rmse=rmse, encompassing_p_value=p_value)
        for spec, weight, rmse, p_value in zip(specs, weights, rmses, p_values, strict=True)
    )


class BlendSurface(Surface):
    """`surfaces` and `weights` are the members that count; `calibration` scales their variances."""

    form: Literal["ensemble"] = "ensemble"
    surfaces: tuple[AnySurface, ...]
    weights: StoredFloats
    calibration: float
    members: tuple[Member, ...]

    @classmethod
    def of(
        cls,
        surfaces: Sequence[Surface],
        weights: Floats,
        calibration: float = 1.0,
        members: tuple[Member, ...] = (),
        choice: str | None = None,
    ) -> Self:
        return cls(
            space=surfaces[0].space,
            surfaces=tuple(surfaces),
            weights=weights,
            calibration=calibration,
            noise_variance=calibration * weights @ [surface.noise_variance for surface in surfaces],
            df=weights @ [surface.df for surface in surfaces],
            choice=choice,
            members=members,
        )

    def mean(self, x: Floats) -> Floats:
        return self.weights @ [surface.mean(x) for surface in self.surfaces]

    def predict(self, x: Floats) -> Estimate:
        return self._mixed([surface.predict(x) for surface in self.surfaces])

    def _mixed(self, estimates: list[Estimate]) -> Estimate:
        means = np.array([each.mean for each in estimates])
        mean = self.weights @ means
        variances = np.array([each.variance for each in estimates]) + (means - mean) ** 2
        return Estimate(mean, self.calibration * (self.weights @ variances))

    def covariance(self, x: Floats) -> Floats:
        gaps = np.array([surface.mean(x) for surface in self.surfaces]) - self.mean(x)
        within = np.tensordot(self.weights, [surface.covariance(x) for surface in self.surfaces], 1)
        return self.calibration * (within + (gaps.T * self.weights) @ gaps)

    @property
    def rugged(self) -> bool:
        return any(surface.rugged for surface in self.surfaces)

    def leaving_out(self, sample: Sample) -> LeavingOut | None:
        ways = list(filter(None, (surface.leaving_out(sample) for surface in self.surfaces)))
        if len(ways) < len(self.surfaces):
            return None
        return lambda held: self._mixed([way(held) for way in ways])

    def residuals(self, sample: Sample) -> Residuals:
        parts = [surface.residuals(sample) for surface in self.surfaces]
        return Residuals(
            self.weights @ [part.fitted for part in parts],
            self.weights @ [part.left_out for part in parts],
            self.weights @ [part.leverage for part in parts],
            float(self.weights @ [part.model_df for part in parts]),
        )


@dataclass(frozen=True)
class Trial:
    """Members' out-of-fold errors and variances by (member, row), on the `validated` rows that all could predict."""

    specs: list[SurfaceSpec]
    validated: Sample
    folds: Ints
    errors: Floats
    variances: Floats

    @classmethod
    def of(cls, specs: Sequence[SurfaceSpec], sample: Sample, folds: Ints) -> "Trial":
        return cls.of_results([(spec, out_of_fold(spec, sample, folds)) for spec in specs], sample, folds)

    @classmethod
    def of_results(cls, results: list[tuple[SurfaceSpec, OutOfFold]], sample: Sample, folds: Ints) -> "Trial":
        held = held_out(sample, folds)
        results = [
            (spec, each) for spec, each in results if np.isnan(each.errors[held]).mean() <= MOST_FAILURES
        ]
        rows = sum((np.isnan(each.errors) for _, each in results), np.zeros(len(sample))) == 0
        if not results or len(np.unique(sample.points.index[rows])) < 3:
            raise InputError(
                "too_few_runs",
                f"'{sample.name}' has too few distinct settings to validate an ensemble's members. Use `auto`.",
            )
        errors, variances = np.array(
            [(each.errors[rows], each.variance[rows]) for _, each in results]
        ).swapaxes(0, 1)
        return cls([spec for spec, _ in results], sample.rows(rows), folds[rows], errors, variances)

    @property
    def point_errors(self) -> Floats:
        return by_point(self.validated, self.errors)

    def blend(
        self, weights: Floats, sample: Sample, choice: str, fitted: Mapping[str, Surface] = {}
    ) -> BlendSurface:
        """`fitted` are the members that are fitted to `sample` already, by label."""
        surfaces = [
            fitted.get(spec.label) or fit_once(spec, sample)
            for spec, weight in zip(self.specs, weights, strict=True)
            if weight
        ]
        errors = weights @ self.errors
        claimed = weights @ (self.variances + (self.errors - errors) ** 2)
        calibration = float(np.mean(errors**2 / (claimed + 1e-12 * claimed.mean() + 1e-300)))
        if sample.shared or sample.known_noise:
            # A few groups' luck must not narrow anything, and history is widened as a whole afterwards.
            calibration = 1.0 if is_long_history(sample) or sample.known_noise else max(calibration, 1)
        return BlendSurface.of(surfaces, weights[weights > 0], calibration, self.members(weights), choice)

    def members(self, weights: Floats) -> tuple[Member, ...]:
        return members_of(self.specs, weights, self.validated, self.errors)
