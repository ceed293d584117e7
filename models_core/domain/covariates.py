"""Covariates: factors that production does not set, such as humidity or the noise factors of an outer array."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from setpoint.models_core.domain.arrays import Flags, Floats, Ints
from setpoint.models_core.domain.factors import FactorSpec
from setpoint.models_core.domain.notices import InputError, listing
from setpoint.models_core.domain.space import Covariate, Factor, FactorSpace
from setpoint.models_core.domain.units import amount

# Splitting stops at runs of rows this short: no integral has the nodes to tell them apart.
FINEST_SHARE = 1 / 512


def with_covariates(space: FactorSpace, specs: Sequence[FactorSpec], runs: Floats) -> FactorSpace:
    """The space with the covariates that `specs` name. `runs` is (runs, factors)."""
    for spec in specs:
        if spec.role == "covariate" and space.mixture and spec.name in space.mixture.components:
            raise InputError(
                "conflicts_with_model", f"'{spec.name}' was fitted as part of a mixture, so it must be set."
            )
    marks = [
        _covariate(factor, spec, column) if spec.role == "covariate" else None
        for factor, spec, column in zip(space.factors, specs, runs.T, strict=True)
    ]
    if marks == [factor.covariate for factor in space.factors]:
        return space
    return space.replace(
        factors=tuple(
            factor.replace(covariate=mark) for factor, mark in zip(space.factors, marks, strict=True)
        )
    )


def _covariate(factor: Factor, spec: FactorSpec, column: Floats) -> Covariate:
    if spec.fixed is not None:
        return Covariate(value=factor.code(spec.fixed), varies=False)
    if factor.levels:
        return Covariate(value=np.bincount(column.astype(int)).argmax(), varies=True)
    return Covariate(value=column.mean(), varies=spec.sd is None)


@dataclass(frozen=True)
class ObservedVariation:
    """How the covariates in `columns` varied together: their distinct `offsets` from `centre`, and each one's share.

    `offsets` is (rows, columns), with like rows side by side, so that evenly spaced quantiles are a stratified sample.
    """

    columns: Flags
    centre: Floats
    offsets: Floats
    shares: Floats

    @classmethod
    def of(cls, space: FactorSpace, runs: Floats) -> "ObservedVariation | None":
        if not space.varying.any():
            return None
        centre = np.array(
            [each.covariate.value for each in space.factors if each.covariate and each.covariate.varies]
        )
        rows, counts = np.unique(runs[:, space.varying], axis=0, return_counts=True)
        order = _like_together(rows / np.ptp(rows, axis=0), max(2, int(FINEST_SHARE * len(rows))))
        return cls(space.varying, centre, rows[order] - centre, counts[order] / counts.sum())

    def rows_at(self, quantiles: Floats) -> Ints:
        return np.searchsorted(np.cumsum(self.shares)[:-1], quantiles, side="right")

    def balanced(self, weights: Floats, rows: Ints) -> Floats:
        """Weights of nodes that lie at `rows`, mended so that each row has its exact share if none was missed."""
        totals = np.bincount(rows, weights, len(self.shares))
        return weights * self.shares[rows] / totals[rows] if totals.all() else weights


def _like_together(points: Floats, least: int) -> Ints:
    """The order of the leaves of a k-d tree."""
    order = np.argsort(points[:, np.ptp(points, axis=0).argmax()], kind="stable")
    if len(points) <= least or points.shape[1] == 1:
        return order
    return np.concatenate([half[_like_together(points[half], least)] for half in np.array_split(order, 2)])


def covariates_in_words(space: FactorSpace, specs: Sequence[FactorSpec], but: Collection[str] = ()) -> str:
    """A sentence on what the figures assume of the covariates, `but` those named. Empty if there are none."""
    known, varying = [], []
    for factor, spec in zip(space.factors, specs, strict=True):
        if factor.covariate is None or factor.name in but:
            continue
        if factor.covariate.varies:
            varying.append(factor.name)
            continue
        own = factor.decode(factor.covariate.value)
        value = (
            f"{factor.name} {amount(factor.name, own if isinstance(own, str) else f'{own:.6g}', factor.unit)}"
        )
        known.append(f"{value} (sd {spec.sd:g})" if spec.sd else value)
    clauses = [f"is for {listing(known, len(known))}"] if known else []
    if varying:
        verb = "varies as it did" if len(varying) == 1 else "vary as they did"
        clauses.append(f"is across {listing(varying, len(varying))}, which {verb} in the data")
    return f"This {' and '.join(clauses)}." if clauses else ""
