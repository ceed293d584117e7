"""A sample as kernels see it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from setpoint.models_core.domain.arrays import Floats, Ints, StoredFloats, StoredInts
from setpoint.models_core.domain.sample import Sample
from setpoint.models_core.domain.shared_error import RandomEffect
from setpoint.models_core.domain.spec import Stored


class Runs(Stored):
    """Distinct settings, coded (`x`) and in a unit cube around 0 (`u`), with standardised mean responses.

    `owners` is the factor behind each column of `u`. Weights are relative to `weight_unit`, a typical row's.
    Replicates are collapsed only where they share all of `shared`.
    """

    x: StoredFloats
    u: StoredFloats
    owners: StoredInts
    y: StoredFloats
    weights: StoredFloats
    pure_error_ss: float
    pure_error_df: int
    y_centre: float
    y_scale: float
    weight_unit: float
    shared: tuple[RandomEffect, ...] = ()

    @classmethod
    def of(cls, sample: Sample) -> "Runs":
        points = sample.cells
        centre, scale = sample.y.mean(), sample.y.std() or 1.0
        # The nugget then stands for a typical row's whole error, which is what its prior is about.
        unit = 1 / (1 / sample.weights.mean() + sample.shared_ratio)
        # Identical replicates may be copied rows or a coarse gauge: no proof that there is no noise.
        noise, df = sample.noise(points.pure_error_ss, points.pure_error_df if points.pure_error_ss else 0)
        # Laid out as they will be when reloaded, so that predictions then round the same way.
        return cls(
            x=np.ascontiguousarray(points.x),
            u=np.ascontiguousarray(sample.space.to_unit(points.x) - 0.5),
            owners=sample.space.unit_owners,
            y=(points.means - centre) / scale,
            weights=points.weights / unit,
            pure_error_ss=noise * df / scale**2 / unit,
            pure_error_df=int(df),
            y_centre=centre,
            y_scale=scale,
            weight_unit=unit,
            shared=tuple(replace(each.rows(points.first), ratio=each.ratio * unit) for each in sample.shared),
        )

    def __len__(self) -> int:
        return len(self.y)

    @cached_property
    def membership(self) -> Floats:
        """Sums the columns of `u` by factor."""
        return np.eye(self.owners.max(initial=-1) + 1)[self.owners]

    @property
    def factor_count(self) -> int:
        return self.membership.shape[1]

    @property
    def pure_error_variance(self) -> float:
        return self.pure_error_ss / max(self.pure_error_df, 1)

    @cached_property
    def shared_covariance(self) -> Floats | None:
        """Between the points, over the noise variance."""
        return (
            np.sum([each.ratio * each.correlation() for each in self.shared], axis=0) if self.shared else None
        )

    def spread_out(self, count: int) -> Ints:
        """At most `count` points over the whole range of y, whatever the order of rows and columns."""
        keys = np.round([(self.u**2).sum(axis=1), self.u.sum(axis=1), self.y], 9)
        return np.lexsort(keys)[np.linspace(0, len(self) - 1, min(count, len(self))).round().astype(np.intp)]

    def points(self, keep: Ints) -> "Runs":
        """Some of the points, with their share of the pure error."""
        df = self.pure_error_df * len(keep) // len(self)
        return self.replace(
            x=self.x[keep],
            u=self.u[keep],
            y=self.y[keep],
            weights=self.weights[keep],
            pure_error_ss=self.pure_error_variance * df,
            pure_error_df=df,
            shared=tuple(each.rows(keep) for each in self.shared),
        )

    def factors(self, keep: Sequence[int]) -> "Runs":
        """Some of the factors, in rising order. Points that then coincide stay apart."""
        columns = np.isin(self.owners, keep)
        owners = np.searchsorted(keep, self.owners[columns])
        return self.replace(x=self.x[:, list(keep)], u=self.u[:, columns], owners=owners)
