"""The joint law of a future part. Every probability, loss, interval and draw comes from it."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.special import stdtrit

from models_core.domain.arrays import Floats, batches
from models_core.domain.notices import InputError, Notice, quoted
from models_core.domain.space import FactorSpace
from models_core.inference.correlation import CorrelationSurface
from models_core.inference.forecast import Forecast
from models_core.inference.nodes import Effort, Nodes, make_nodes
from models_core.inference.response import ResponseModel

Prior = Literal["independent", "jeffreys"]


class PredictiveLaw:
    """Each response is Student's t on its transformed scale; the factors' wander mixes over nearby settings.

    `limited` indexes the responses that have limits, and `lower` and `upper` are theirs.
    """

    def __init__(
        self,
        space: FactorSpace,
        responses: Sequence[ResponseModel],
        correlation: Floats,
        correlation_surface: CorrelationSurface | None,
        prior: Prior,
        wander: Floats,
    ) -> None:
        self.space, self.responses, self.wander = space, responses, wander
        self.names = [response.spec.name for response in responses]
        self._correlation, self._correlation_surface = correlation, correlation_surface
        self._prior = prior
        own_df = np.array([response.df for response in responses])
        self.has_noise = own_df > 0
        self.df = np.where(self.has_noise, own_df, 1.0)
        self.inflation = np.ones((len(responses), 1, 1))
        if prior == "jeffreys":
            self.df = _jeffreys_df(own_df, self.names)
            self.inflation = (own_df / self.df)[:, None, None]
        # A noise-free fit still needs a scale to divide by.
        self.least_variance = np.array([(1e-10 * np.ptp(each.y)) ** 2 + 1e-200 for each in responses])[
            :, None, None
        ]
        self.limited = np.flatnonzero([response.spec.limited for response in responses])
        limits = np.array([_transformed_limits(each) for each in responses if each.spec.limited]).reshape(
            -1, 2
        )
        self.lower, self.upper = limits.T[:, :, None, None]
        self.has_probability = bool(len(self.limited) and self.has_noise[self.limited].all())
        self._nodes: dict[Effort, Nodes] = {}

    def at(self, x: Floats, effort: Effort = Effort.FINE) -> Forecast:
        return Forecast(self, x, effort)

    def in_batches(self, x: Floats, effort: Effort = Effort.FINE) -> Iterator[Forecast]:
        """For many settings, in bounded memory."""
        width = len(self.nodes(effort).weights) * (len(self.responses) + len(self.space))
        return (self.at(x[part], effort) for part in batches(len(x), width))

    def probability(self, x: Floats, effort: Effort = Effort.FINE) -> Floats:
        """Conformance at any number of settings. Needs `has_probability`."""
        return np.concatenate([forecast.probability for forecast in self.in_batches(x, effort)])

    @cached_property
    def held_still(self) -> "PredictiveLaw":
        """The law without wander."""
        still = np.zeros_like(self.wander)
        return PredictiveLaw(
            self.space, self.responses, self._correlation, self._correlation_surface, self._prior, still
        )

    def alone(self, index: int) -> "PredictiveLaw":
        """One response's law, for its mean."""
        return PredictiveLaw(
            self.space, [self.responses[index]], np.ones((1, 1)), None, "independent", self.wander
        )

    def nodes(self, effort: Effort) -> Nodes:
        if effort not in self._nodes:
            entangled = (
                self._correlation_surface is not None
                or np.diag(self._constant_cholesky[..., 0, 0]).min(initial=1) < 0.45
            )
            self._nodes[effort] = make_nodes(self.df[self.limited], self.wander, effort, entangled)
        return self._nodes[effort]

    def correlation(self, x: Floats) -> Floats:
        """One matrix for each setting, or a single one for them all."""
        if self._correlation_surface is None:
            return self._correlation[None]
        return self._correlation_surface.at(self.space.to_unit(x))

    def limited_cholesky(self, x: Floats) -> Floats:
        return (
            self._constant_cholesky
            if self._correlation_surface is None
            else self._cholesky(self.correlation(x))
        )

    @cached_property
    def _constant_cholesky(self) -> Floats:
        return self._cholesky(self._correlation[None])

    def _cholesky(self, correlations: Floats) -> Floats:
        factors: Floats = np.linalg.cholesky(correlations[:, self.limited][:, :, self.limited]).astype(float)
        return factors.transpose(1, 2, 0)[..., None]

    @cached_property
    def critical_t(self) -> Floats:
        return stdtrit(self.df, 0.975)[:, None]

    @cached_property
    def notices(self) -> list[Notice]:
        saturated = [name for name, known in zip(self.names, self.has_noise, strict=True) if not known]
        message = (
            f"The model of {quoted(saturated)} has as many terms as runs, so nothing is left to estimate the noise "
            "from: there are no p-values, intervals or probabilities. Add runs, or fit fewer terms."
        )
        return [Notice(code="saturated", message=message)] if saturated else []


def _jeffreys_df(df: Floats, names: list[str]) -> Floats:
    if df.min() < len(df):
        raise InputError(
            "too_few_runs",
            f"The Jeffreys prior needs at least as many residual degrees of freedom as responses ({len(df)}), but "
            f"'{names[df.argmin()]}' has {df.min():.3g}. Add runs, or use `prior: independent`.",
        )
    return df - len(df) + 1


def _transformed_limits(response: ResponseModel) -> tuple[float, float]:
    spec, transform = response.spec, response.transform
    lower = -np.inf if spec.lower is None else spec.lower
    upper = np.inf if spec.upper is None else spec.upper
    if transform is None:
        return lower, upper
    # A transformed response is never negative.
    return (
        float(transform.forward(lower)) if lower > 0 else -np.inf,
        np.inf
        if spec.upper is None
        else max(float(transform.forward(upper)), -1e100)
        if upper >= 0
        else -1e100,
    )
