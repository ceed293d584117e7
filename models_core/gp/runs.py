"""A sample as kernels see it."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from setpoint.models_core.domain.arrays import Floats, Ints, StoredFloats, StoredInts
from setpoint.models_core.domain.sample import Sample
from setpoint.models_core.domain.spec import Stored

# The gain in deviance that shows an error shared by the replicates of a setting: about a 2.5% test.
SHARED_ERROR_EVIDENCE = 4.0


class Runs(Stored):
    """Distinct settings, coded (`x`) and in a unit cube around 0 (`u`), with standardised mean responses.

    `owners` is the factor behind each column of `u`. Weights are relative to `weight_unit`, a typical row's.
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

    @classmethod
    def of(cls, sample: Sample) -> "Runs":
        points = sample.points
        centre, scale, unit = sample.y.mean(), sample.y.std() or 1.0, sample.weights.mean()
        # Laid out as they will be when reloaded, so that predictions then round the same way.
        return cls(
            x=np.ascontiguousarray(points.x),
            u=np.ascontiguousarray(sample.space.to_unit(points.x) - 0.5),
            owners=sample.space.unit_owners,
            y=(points.means - centre) / scale,
            weights=points.weights / unit,
            pure_error_ss=points.pure_error_ss / scale**2 / unit,
            # Identical replicates may be copied rows or a coarse gauge: no proof that there is no noise.
            pure_error_df=points.pure_error_df if points.pure_error_ss else 0,
            y_centre=centre,
            y_scale=scale,
            weight_unit=unit,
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

    @property
    def pure_error_deviance(self) -> float:
        """Added to a deviance of `means_only`, this makes it comparable with one of all the rows."""
        return self.pure_error_df * np.log(self.pure_error_variance)

    def means_only(self) -> "Runs":
        """For replicates that share an error, as parts from one set-up do: each mean counts once."""
        return self.replace(weights=np.ones(len(self)), pure_error_ss=0, pure_error_df=0)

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
        )

    def factors(self, keep: Sequence[int]) -> "Runs":
        """Some of the factors, in rising order. Points that then coincide stay apart."""
        columns = np.isin(self.owners, keep)
        owners = np.searchsorted(keep, self.owners[columns])
        return self.replace(x=self.x[:, list(keep)], u=self.u[:, columns], owners=owners)
