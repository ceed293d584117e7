"""Tests new measurements of one response against the distribution: their level, their scatter, and a change over time.

The model's own error is shared by runs at like settings, so it does not average away as the noise does.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import fdtrc, stdtr

from setpoint.models_core.domain.arrays import Floats, Ints
from setpoint.models_core.predictive.model_error import ModelError

# The model's error over the rows is worked out from this many of them.
STAND_INS = 600
LEAST_ROWS_FOR_CHANGE = 10
MOST_SPLITS = 40


def evenly_spaced(count: int, most: int) -> Ints:
    """Indices from the first to the last: all of them, if there are no more than `most`."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)


@dataclass(frozen=True)
class Change:
    """The level moved from part `start` onwards."""

    start: int
    p_value: float


@dataclass(frozen=True)
class Departures:
    """`errors` and their `model_variance` are in units of each part's own scatter."""

    x: Floats
    errors: Floats
    model_variance: Floats
    df: float
    model_error: ModelError

    @cached_property
    def _stand_ins(self) -> Ints:
        return evenly_spaced(len(self.x), STAND_INS)

    @cached_property
    def _covariance(self) -> Floats:
        return self.model_error.covariance(self.x[self._stand_ins], self.model_variance[self._stand_ins])

    @property
    def shift_p_value(self) -> float:
        """At one setting, this is the textbook's confirmation interval for the mean of n runs."""
        spread = np.sqrt(self._covariance.mean() + 1 / len(self.errors))
        return float(2 * stdtr(self.df, -abs(self.errors.mean()) / spread))

    @property
    def scatter_ratio(self) -> float | None:
        """The errors' standard deviation over what the distribution expects."""
        if len(self.errors) < 2:
            return None
        return float(np.sqrt(self.errors.var(ddof=1) / (1 + self._unshared.trace())))

    @cached_property
    def _unshared(self) -> Floats:
        """The covariance of the model's errors about their own mean, over the count."""
        shared = self._covariance.mean(axis=0)
        return (self._covariance - shared - shared[:, None] + shared.mean()) / (len(shared) - 1)

    @property
    def scatter_p_value(self) -> float | None:
        """One-sided: parts more alike than expected do no harm. The df are Satterthwaite's."""
        if self.scatter_ratio is None:
            return None
        unshared, noise_df = self._unshared, len(self.errors) - 1
        squares = (1 + 2 * unshared.trace()) / noise_df + np.sum(unshared**2)
        return float(fdtrc((1 + unshared.trace()) ** 2 / squares, self.df, self.scatter_ratio**2))

    def change(self) -> Change | None:
        """The strongest step between earlier and later parts, judged by their own scatter. Bonferroni over splits."""
        count = len(self.errors)
        if count < LEAST_ROWS_FOR_CHANGE:
            return None
        starts = np.arange(3, count - 2)
        centred = self.errors - self.errors.mean()
        lengths = count / (starts * (count - starts))
        steps = -np.cumsum(centred)[starts - 1] * lengths
        within = np.maximum(centred @ centred - steps**2 / lengths, 1e-12) / (count - 2)
        tried = evenly_spaced(len(starts), MOST_SPLITS)
        later = self._stand_ins >= starts[tried, None]
        contrasts = later / later.sum(axis=1, keepdims=True) - ~later / (~later).sum(axis=1, keepdims=True)
        from_model = np.vecdot(contrasts @ self._covariance, contrasts).clip(min=0)
        from_noise = (within * lengths)[tried]
        variances = from_noise + from_model
        df = variances**2 / (from_noise**2 / (count - 2) + from_model**2 / self.df)
        p_value = 2 * stdtr(df, -np.abs(steps[tried]) / np.sqrt(variances)).min() * len(tried)
        return Change(int(starts[(steps**2 / lengths).argmax()]), min(float(p_value), 1))
