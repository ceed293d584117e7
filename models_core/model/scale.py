"""How a latent normal value is seen: as a measurement, as pass or fail, or as a count.

`centre` and `variance` are always the latent value's, in arrays of one shape. Results are in the response's units.
"""

from abc import abstractmethod
from typing import Annotated, ClassVar, Literal

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from pydantic import Field
from scipy.special import expit, gammainc, gammaincc, gammaincinv, ndtr, ndtri, polygamma, stdtr

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.responses import ResponseSpec
from setpoint.models_core.domain.spec import Stored
from setpoint.models_core.model.transform import Power, Transform

# The logistic distribution is within 0.003 of this Student's t, whose far tails are a little heavier.
LOGISTIC_VARIANCE, LOGISTIC_DF = 1.55**2, 7.5
LARGEST_LOG_MEAN = 40.0
NEVER = -1e100


def normal_nodes(count: int) -> tuple[Floats, Floats]:
    """Gauss and Hermite's nodes and weights for a standard normal."""
    nodes, weights = hermegauss(count)
    return nodes, weights / weights.sum()


MOMENT_NODES, COUNT_NODES = normal_nodes(9), normal_nodes(24)


class Scale(Stored):
    # Whether the latent noise is estimated from the data, and not fixed by the link.
    estimates_noise: ClassVar[bool] = True

    type: str

    @property
    def is_identity(self) -> bool:
        return False

    @property
    def transform_name(self) -> str:
        return {"pass_fail": "logit", "count": "log"}[self.type]

    @abstractmethod
    def natural(self, latent: Floats) -> Floats:
        """The typical value at a latent one."""

    @abstractmethod
    def latent_limits(self, spec: ResponseSpec) -> tuple[float, float]:
        """Between which a part is good."""

    def standardised_limits(self, spec: ResponseSpec, centre: Floats, scale: Floats) -> tuple[Floats, Floats]:
        """A part is good while (latent − centre) / scale is between these."""
        lower, upper = self.latent_limits(spec)
        return (lower - centre) / scale, (upper - centre) / scale

    @abstractmethod
    def moments(self, centre: Floats, variance: Floats, doubt: Floats) -> tuple[Floats, Floats]:
        """A part's mean and variance. `doubt` is the model's own variance, which only a rate counts."""

    @abstractmethod
    def interval(self, lower: Floats, upper: Floats, reach: float) -> tuple[Floats, Floats]:
        """From the latent value's 95% interval, whose ends lie `reach` scales from its centre."""

    def draw(self, latent: Floats, rng: np.random.Generator) -> Floats:
        return self.natural(latent)


class Measurement(Scale):
    """The value is the latent one through the inverse of `transform`, held within `minimum` and `maximum`.

    `resolution` is the step of a gauge too coarse to ignore. A `graded` value is judged as it is recorded.
    """

    type: Literal["measurement"] = "measurement"
    transform: Transform | None = None
    minimum: float | None = None
    maximum: float | None = None
    resolution: float | None = None
    graded: bool = False

    @property
    def _bounded(self) -> bool:
        return self.minimum is not None or self.maximum is not None

    @property
    def is_identity(self) -> bool:
        return self.transform is None and not self._bounded

    @property
    def transform_name(self) -> str:
        return self.transform.name if self.transform else "none"

    def latent(self, y: Floats) -> Floats:
        return self.transform.forward(y) if self.transform else y

    def natural(self, latent: Floats) -> Floats:
        values = self.transform.inverse(latent) if self.transform else latent
        return np.clip(values, self.minimum, self.maximum) if self._bounded else values

    def latent_limits(self, spec: ResponseSpec) -> tuple[float, float]:
        lower, upper = spec.acceptable
        if self.graded and self.resolution:
            origin = self.minimum or 0
            marks = np.array([lower - origin, upper - origin]) / self.resolution
            lower, upper = origin + self.resolution * np.array(
                [np.ceil(marks[0]) - 0.5, np.floor(marks[1]) + 0.5]
            )
        # A power is of positive values.
        least = max(
            0 if isinstance(self.transform, Power) else -np.inf,
            -np.inf if self.minimum is None else self.minimum,
        )
        most = np.inf if self.maximum is None else self.maximum
        ends = self.latent(np.array([lower, upper])).clip(NEVER, -NEVER)
        return (
            -np.inf if lower <= least else -NEVER if lower > most else ends[0],
            np.inf if upper >= most else NEVER if upper < least else ends[1],
        )

    def moments(self, centre: Floats, variance: Floats, doubt: Floats) -> tuple[Floats, Floats]:
        if self.transform:
            values = self.natural(centre[..., None] + np.sqrt(variance)[..., None] * MOMENT_NODES[0])
            means = values @ MOMENT_NODES[1]
            return np.clip(means, self.minimum, self.maximum), (
                values - means[..., None]
            ) ** 2 @ MOMENT_NODES[1]
        return self._clipped_moments(centre, variance) if self._bounded else (centre, variance)

    def _clipped_moments(self, centre: Floats, variance: Floats) -> tuple[Floats, Floats]:
        sd, shift, square = np.sqrt(variance) + 1e-150, np.zeros(centre.shape), np.ones(centre.shape)
        for sign, bound in ((-1, self.minimum), (1, self.maximum)):
            if bound is not None:
                room = (sign * (bound - centre) / sd).clip(-40, 40)
                density, beyond = np.exp(-(room**2) / 2) / np.sqrt(2 * np.pi), ndtr(-room)
                shift -= sign * (density - room * beyond)
                square -= room * density + (1 - room**2) * beyond
        return self.natural(centre + sd * shift), variance * np.maximum(square - shift**2, 0)

    def interval(self, lower: Floats, upper: Floats, reach: float) -> tuple[Floats, Floats]:
        """The upper end is infinite where a negative power leaves it open."""
        top = self.natural(upper)
        if isinstance(self.transform, Power) and self.maximum is None:
            top = np.where(upper >= self.transform.forward(self.transform.ceiling), np.inf, top)
        return self.natural(lower), top


class PassFail(Scale):
    """A part fails where its log-odds plus a logistic noise is above 0.

    Its mean is the share that fails, or with `counts_passes` the share that passes. `parts` were judged in all.
    """

    estimates_noise: ClassVar[bool] = False

    type: Literal["pass_fail"] = "pass_fail"
    counts_passes: bool = False
    parts: int | None = None
    pass_label: str | None = None

    def natural(self, latent: Floats) -> Floats:
        return expit(-latent if self.counts_passes else latent)

    def latent_limits(self, spec: ResponseSpec) -> tuple[float, float]:
        return -np.inf, 0.0

    def moments(self, centre: Floats, variance: Floats, doubt: Floats) -> tuple[Floats, Floats]:
        rate = stdtr(LOGISTIC_DF, (-centre if self.counts_passes else centre) / np.sqrt(variance + doubt))
        return rate, rate * (1 - rate)

    def interval(self, lower: Floats, upper: Floats, reach: float) -> tuple[Floats, Floats]:
        """Of the share in a future lot: a single part's would always be from 0 to 1."""
        centre = (lower + upper) / 2
        half = ndtri(0.975) * np.sqrt(np.maximum(((upper - centre) / reach) ** 2 - LOGISTIC_VARIANCE, 0))
        ends = self.natural(np.array([centre - half, centre + half]))
        mean = self.moments(centre, ((upper - centre) / reach) ** 2, np.zeros(1))[0]
        return np.minimum(ends.min(axis=0), mean), np.maximum(ends.max(axis=0), mean)

    def draw(self, latent: Floats, rng: np.random.Generator) -> Floats:
        return ((latent > 0) != self.counts_passes).astype(float)


class Count(Scale):
    """Poisson, with the latent value as the log of its mean. The latent noise is its extra dispersion."""

    type: Literal["count"] = "count"

    def natural(self, latent: Floats) -> Floats:
        return np.exp(np.minimum(latent, LARGEST_LOG_MEAN))

    def latent_limits(self, spec: ResponseSpec) -> tuple[float, float]:
        lower, upper = spec.acceptable
        return np.log(np.ceil(lower) - 0.5) if lower > 0 else -np.inf, np.log(
            max(np.floor(upper) + 0.5, 1e-300)
        )

    def standardised_limits(self, spec: ResponseSpec, centre: Floats, scale: Floats) -> tuple[Floats, Floats]:
        """Those that give each limit its exact chance."""
        lower, upper = spec.acceptable
        return self._deviate(np.ceil(lower) - 1, centre, scale), self._deviate(np.floor(upper), centre, scale)

    def _deviate(self, count: float, centre: Floats, scale: Floats) -> Floats:
        """The normal deviate of P(at most `count`), which is P(latent < the log of a Gamma(count + 1))."""
        if count < 0 or np.isinf(count):
            return np.full(centre.shape, -np.inf if count < 0 else np.inf)
        nodes, weights = COUNT_NODES
        gaps = (
            np.log(gammaincinv(count + 1, ndtr(nodes).clip(1e-300, 1 - 1e-16))) - centre[..., None]
        ) / scale[..., None]
        within, beyond = ndtr(gaps) @ weights, ndtr(-gaps) @ weights
        # The quadrature goes over whichever of the two is the narrower.
        narrow = scale**2 < polygamma(1, count + 1)
        means = self.natural(centre[narrow, None] + scale[narrow, None] * nodes)
        within[narrow], beyond[narrow] = (
            gammaincc(count + 1, means) @ weights,
            gammainc(count + 1, means) @ weights,
        )
        return np.where(within < 0.5, ndtri(within.clip(1e-300, 0.5)), -ndtri(beyond.clip(1e-300, 0.5)))

    def moments(self, centre: Floats, variance: Floats, doubt: Floats) -> tuple[Floats, Floats]:
        mean = self.natural(centre + variance / 2)
        return mean, mean + mean**2 * np.expm1(np.minimum(variance, LARGEST_LOG_MEAN))

    def interval(self, lower: Floats, upper: Floats, reach: float) -> tuple[Floats, Floats]:
        """Whole numbers, by bisection on the distribution function."""
        centre, scale = (lower + upper) / 2, (upper - lower) / (2 * reach)
        means = self.natural(centre[..., None] + scale[..., None] * ndtri((np.arange(200) + 0.5) / 200))
        tails = np.reshape([0.025, 0.975], (2,) + (1,) * centre.ndim)
        top = np.ceil(means[..., -1] + 3 * np.sqrt(means[..., -1]) + 3)
        low, high = np.full((2, *centre.shape), -1.0), np.array([top, top])
        while (high - low > np.maximum(1, 1e-4 * high)).any():
            middle = np.floor((low + high) / 2)
            enough = (middle >= 0) & (
                gammaincc(np.maximum(middle, 0)[..., None] + 1, means).mean(axis=-1) >= tails
            )
            low, high = np.where(enough, low, middle), np.where(enough, middle, high)
        return high[0], high[1]

    def draw(self, latent: Floats, rng: np.random.Generator) -> Floats:
        return rng.poisson(self.natural(latent)).astype(float)


AnyScale = Annotated[Measurement | PassFail | Count, Field(discriminator="type")]
