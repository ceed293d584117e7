"""Tests new values of one response against the model: their level, their scatter, and a change over time.

The model's own error, a lot's and a drift are shared among parts, so they do not average away as the noise does.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import fdtrc, stdtr

from setpoint.models_core.domain.arrays import Floats, Ints
from setpoint.models_core.domain.layout import DRIFT, SET_UP
from setpoint.models_core.domain.sample import group_rows
from setpoint.models_core.model.response import Component, ResponseModel

# The model's error over the rows is worked out from this many of them.
STAND_INS = 600
LEAST_ROWS_FOR_CHANGE = 10
MOST_SPLITS = 40
# Beyond this, autocorrelation is a drift that the model did not expect.
LEAST_ROWS_FOR_PERSISTENCE, MOST_AUTOCORRELATION = 25, 0.75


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
    """By part: `errors` and `model_variance` are in units of its own `noise`, which is a latent variance.

    `groups` are those that the parts are known to be in. Parts that are not `in_sequence` may be one lot or many.
    """

    response: ResponseModel
    x: Floats
    errors: Floats
    model_variance: Floats
    noise: Floats
    df: float
    groups: Mapping[str, Ints]
    in_sequence: bool

    @cached_property
    def _stand_ins(self) -> Ints:
        return evenly_spaced(len(self.x), STAND_INS)

    @cached_property
    def _of_model(self) -> Floats:
        return self.response.covariance(self.x[self._stand_ins], self.model_variance[self._stand_ins])

    def _covariance(self, most_shared: bool) -> Floats:
        """Where it is unknown which parts share an error, each test takes the case that is hardest on itself."""
        scales = self.noise[self._stand_ins] ** -0.5
        shared = (
            each.variance * self._correlation(each, most_shared) for each in self.response.errors.components
        )
        return self._of_model + sum(shared) * np.outer(scales, scales)

    def _correlation(self, component: Component, most_shared: bool) -> Floats:
        parts = self._stand_ins
        apart = np.abs(parts[:, None] - parts) / component.rows
        if component.name in self.groups:
            return 1.0 * (self.groups[component.name][parts, None] == self.groups[component.name][parts])
        if not self.in_sequence:
            return np.ones(apart.shape) if most_shared else np.eye(len(parts))
        if component.name == DRIFT:
            return np.exp(-np.minimum(apart, 80))
        settings = group_rows(self.x[parts])[1]
        if component.name == SET_UP and most_shared and settings.max() < len(parts) / 2:
            return 1.0 * (settings[:, None] == settings)
        # Groups of the usual size, averaged over where they begin.
        return np.maximum(1 - apart, 0)

    @property
    def level_variance(self) -> float:
        """Of the error that all the parts share."""
        return float(self._covariance(most_shared=True).mean())

    @cached_property
    def _steps(self) -> tuple[Ints, Floats, Floats]:
        """Where a step may start, its size, and its variance in white noise."""
        count = len(self.errors)
        starts = np.arange(3, count - 2)
        lengths = count / (starts * (count - starts))
        return starts, -np.cumsum(self.errors - self.errors.mean())[starts - 1] * lengths, lengths

    @cached_property
    def _persistence(self) -> float:
        """How much less than white noise these parts average out, where the model knows nothing of that."""
        count = len(self.errors)
        if not self.in_sequence or count < LEAST_ROWS_FOR_PERSISTENCE or self.response.errors.components:
            return 1.0
        starts, steps, lengths = self._steps
        start = starts[(steps**2 / lengths).argmax()]
        rest = np.concatenate([part - part.mean() for part in np.split(self.errors, [start])])
        # Fitting two levels takes about 6 / count off the autocorrelation.
        lag_one = rest[1:] @ rest[:-1] / (rest @ rest + 1e-300) + 6 / count
        lag_one = min(lag_one, MOST_AUTOCORRELATION) if lag_one > 6 / count + 1.5 / np.sqrt(count) else 0
        return (1 + lag_one) / (1 - lag_one)

    @property
    def shift_p_value(self) -> float:
        """At one setting, this is the textbook's confirmation interval for the mean of n runs."""
        spread = np.sqrt(self.level_variance + self._persistence / len(self.errors))
        return float(2 * stdtr(self.df, -abs(self.errors.mean()) / spread))

    @property
    def scatter_ratio(self) -> float | None:
        """The errors' standard deviation over what the distribution expects."""
        if len(self.errors) < 2:
            return None
        return float(np.sqrt(self.errors.var(ddof=1) / (1 + self._unshared.trace())))

    @cached_property
    def _unshared(self) -> Floats:
        """The covariance of the shared errors about their own mean, over the count."""
        covariance = self._covariance(most_shared=False)
        shared = covariance.mean(axis=0)
        return (covariance - shared - shared[:, None] + shared.mean()) / (len(shared) - 1)

    @property
    def scatter_p_value(self) -> float | None:
        """One-sided: parts more alike than expected do no harm. The df are Satterthwaite's."""
        if self.scatter_ratio is None:
            return None
        unshared, noise_df = self._unshared, (len(self.errors) - 1) / max(self._persistence / 2, 1)
        squares = (1 + 2 * unshared.trace()) / noise_df + np.sum(unshared**2)
        return float(fdtrc((1 + unshared.trace()) ** 2 / squares, self.df, self.scatter_ratio**2))

    def change(self) -> Change | None:
        """The strongest step between earlier and later parts, judged by their own scatter. Bonferroni over splits."""
        count = len(self.errors)
        if count < LEAST_ROWS_FOR_CHANGE:
            return None
        (starts, steps, lengths), centred = self._steps, self.errors - self.errors.mean()
        within = np.maximum(centred @ centred - steps**2 / lengths, 1e-12) / (count - 2)
        tried = evenly_spaced(len(starts), MOST_SPLITS)
        later = self._stand_ins >= starts[tried, None]
        contrasts = later / later.sum(axis=1, keepdims=True) - ~later / (~later).sum(axis=1, keepdims=True)
        from_model = np.vecdot(contrasts @ self._covariance(most_shared=True), contrasts).clip(min=0)
        from_noise = self._persistence * (within * lengths)[tried]
        variances = from_noise + from_model
        df = variances**2 / (from_noise**2 * self._persistence / (count - 2) + from_model**2 / self.df)
        p_value = 2 * stdtr(df, -np.abs(steps[tried]) / np.sqrt(variances)).min() * len(tried)
        return Change(int(starts[(steps**2 / lengths).argmax()]), min(float(p_value), 1))
