"""The posterior predictive distribution of a future part. Every probability, loss, interval and draw comes from it."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.special import expit, logit, stdtrit

from setpoint.models_core.domain.arrays import Floats, Ints, batches
from setpoint.models_core.domain.covariates import ObservedVariation
from setpoint.models_core.domain.lazy import lazy
from setpoint.models_core.domain.model import ResponsePrediction
from setpoint.models_core.domain.notices import InputError, Notice, quoted
from setpoint.models_core.domain.space import FactorSpace
from setpoint.models_core.domain.spec import finite
from setpoint.models_core.model.correlation import CorrelationSurface
from setpoint.models_core.model.known import KnownResponse
from setpoint.models_core.model.response import ResponseModel
from setpoint.models_core.model.scale import Count
from setpoint.models_core.predictive.conformance import (
    joint_probability,
    marginal_probabilities,
    rough_log_odds,
)
from setpoint.models_core.predictive.intervals import mixture_interval
from setpoint.models_core.predictive.quadrature import Effort, Nodes, make_nodes

Prior = Literal["independent", "jeffreys"]
UNREACHABLE = 1e4


class PosteriorPredictive:
    """Each response is Student's t on its latent scale; the factors' wander mixes over nearby settings.

    `limited` indexes the responses that have limits, and `lower` and `upper` are theirs.
    `tame_share` is the chance that none of those is wild. `known` flags the formulas, which `correlation` leaves
    out, and `rigid` those of them that no wander reaches. `input_noise` is the sd of each factor, which is normal
    but for the covariates that vary as `observed`.
    """

    def __init__(
        self,
        space: FactorSpace,
        responses: Sequence[ResponseModel],
        correlation: Floats,
        correlation_surface: CorrelationSurface | None,
        prior: Prior,
        input_noise: Floats,
        observed: ObservedVariation | None = None,
    ) -> None:
        self.space, self.responses, self.input_noise, self.observed = space, responses, input_noise, observed
        self.names = [response.spec.name for response in responses]
        self._correlation, self._correlation_surface = correlation, correlation_surface
        self._prior = prior
        self.known = np.array([isinstance(each, KnownResponse) for each in responses])
        self.rigid = np.array(
            [
                isinstance(each, KnownResponse) and not input_noise[list(each.surface.used.values())].any()
                for each in responses
            ]
        )
        own_df = np.array([response.errors.df for response in responses])
        self.has_noise = own_df > 0
        self.df = np.where(self.has_noise, own_df, 1.0)
        self.inflation = np.ones((len(responses), 1, 1))
        if prior == "jeffreys":
            self.df = _jeffreys_df(own_df, self.names, int(np.sum(~self.known)))
            self.inflation = (own_df / self.df)[:, None, None]
        # A noise-free fit still needs a scale to divide by.
        self.least_variance = np.array([(1e-10 * np.ptp(each.y)) ** 2 + 1e-200 for each in responses])[
            :, None, None
        ]
        self.limited = np.flatnonzero([response.spec.limited for response in responses])
        limits = np.array(
            [each.scale.latent_limits(each.spec) for each in responses if each.spec.limited]
        ).reshape(-1, 2)
        self.lower, self.upper = limits.T[:, :, None, None]
        self.has_probability = bool(len(self.limited) and self.has_noise[self.limited].all())
        self.limited_responses = [response for response in responses if response.spec.limited]
        self.tame_shares = np.array([1 - each.errors.wild_share for each in self.limited_responses])
        self.tame_share = float(self.tame_shares.prod())
        self.is_identity = all(response.scale.is_identity for response in responses)
        self._nodes: dict[Effort, Nodes] = {}

    def at(self, x: Floats, effort: Effort = Effort.FINE) -> "Forecast":
        return Forecast(self, x, effort)

    def in_batches(self, x: Floats, effort: Effort = Effort.FINE) -> Iterator["Forecast"]:
        """For many settings, in bounded memory."""
        width = len(self.nodes(effort).weights) * (len(self.responses) + len(self.space))
        return (self.at(x[part], effort) for part in batches(len(x), width))

    def probability(self, x: Floats, effort: Effort = Effort.FINE) -> Floats:
        """Conformance at any number of settings. Needs `has_probability`."""
        return np.concatenate([forecast.probability for forecast in self.in_batches(x, effort)])

    def log_odds_for(self, probability: float) -> float:
        """What a forecast's `log_odds` must reach for that conformance. They leave wild parts out."""
        return float(logit(probability / self.tame_share)) if probability < self.tame_share else UNREACHABLE

    @cached_property
    def held_still(self) -> "PosteriorPredictive":
        """The distribution without wander."""
        still = np.zeros_like(self.input_noise)
        return PosteriorPredictive(
            self.space, self.responses, self._correlation, self._correlation_surface, self._prior, still
        )

    @cached_property
    def without_rigid(self) -> "PosteriorPredictive":
        """Without the formulas whose limits are a cliff in the conformance."""
        kept = [each for each, rigid in zip(self.responses, self.rigid, strict=True) if not rigid]
        return (
            PosteriorPredictive(
                self.space,
                kept,
                self._correlation,
                self._correlation_surface,
                self._prior,
                self.input_noise,
                self.observed,
            )
            if self.rigid.any()
            else self
        )

    def alone(self, index: int) -> "PosteriorPredictive":
        """One response's distribution, for its mean."""
        return PosteriorPredictive(
            self.space,
            [self.responses[index]],
            np.ones((1, 1)),
            None,
            "independent",
            self.input_noise,
            self.observed,
        )

    def strayed(self, setting: Floats, count: int, rng: np.random.Generator) -> Floats:
        """(count, factors): the real values behind parts that are made at one setting."""
        x = setting + self.input_noise * rng.standard_normal((count, len(setting)))
        if observed := self.observed:
            x[:, observed.columns] = observed.centre + observed.offsets[observed.rows_at(rng.random(count))]
        return x

    @property
    def entangled(self) -> bool:
        """Whether some responses may nearly determine each other."""
        return self._correlation_surface is not None or bool(
            np.diag(self._constant_cholesky[..., 0, 0]).min(initial=1) < 0.45
        )

    def nodes(self, effort: Effort) -> Nodes:
        if effort not in self._nodes:
            self._nodes[effort] = make_nodes(
                self.df[self.limited], self.input_noise, effort, self.entangled, self.observed
            )
        return self._nodes[effort]

    def correlation(self, x: Floats) -> Floats:
        """One matrix for each setting, or a single one for them all."""
        if self._correlation_surface is None:
            return self._with_known(self._correlation[None])
        return self._with_known(self._correlation_surface.at(self.space.to_unit(x)))

    def _with_known(self, correlations: Floats) -> Floats:
        if correlations.shape[1] == len(self.known):
            return correlations
        places = np.eye(len(self.known))[:, ~self.known]
        return places @ correlations @ places.T + np.diag(self.known)

    def limited_cholesky(self, x: Floats) -> Floats:
        return (
            self._constant_cholesky
            if self._correlation_surface is None
            else self._cholesky(self.correlation(x))
        )

    @cached_property
    def _constant_cholesky(self) -> Floats:
        return self._cholesky(self._with_known(self._correlation[None]))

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


def _jeffreys_df(df: Floats, names: list[str], count: int) -> Floats:
    if df.min() < count:
        raise InputError(
            "too_few_runs",
            f"Joint intervals (`prior: jeffreys`) need at least as many spare runs as responses ({count}), but "
            f"'{names[df.argmin()]}' has {df.min():.3g}. Add runs, or take each response on its own "
            "(`prior: independent`).",
        )
    return df - count + 1


# Nearer to 0 or 1 than this, the integral has no slope left to search on.
RESOLUTION = 1e-7
BLUR = 0.1


class Forecast:
    """`centre`, `model_variance` and `noise_variance` are (response, setting, wander node), on the model's scale.

    Everything else is in the responses' own units, by (response, setting) or by setting.
    """

    def __init__(self, predictive: PosteriorPredictive, x: Floats, effort: Effort) -> None:
        self.predictive, self.x, self.effort, self.nodes = predictive, x, effort, predictive.nodes(effort)
        offsets = self.nodes.offsets
        if observed := predictive.observed:
            x = x.copy()
            x[:, observed.columns] = observed.centre
        if self.nodes.repeats:
            offsets = offsets[self.nodes.repeats[0]]
        reached = x if len(offsets) == 1 else (x[:, None] + offsets).reshape(-1, x.shape[1])
        # An error in dosing one component of a mixture changes the shares of them all.
        self._reached = predictive.space.on_total(reached)
        self._shape = (len(predictive.responses), len(x), len(offsets))

    def _by_node(self, values: Floats) -> Floats:
        """From a last axis over `_reached`."""
        values = values.reshape(*values.shape[:-1], *self._shape[1:])
        return values.take(self.nodes.repeats[1], axis=-1) if self.nodes.repeats else values

    def _model_moments(self) -> Floats:
        moments = np.empty((3, len(self.predictive.responses), len(self._reached)))
        for index, response in enumerate(self.predictive.responses):
            moments[0, index], moments[1, index] = response.estimate(self._reached)
            moments[2, index] = response.errors.variance(self._reached)
        return moments

    @lazy
    def _moments(self) -> Floats:
        return self._by_node(self._model_moments())

    @property
    def centre(self) -> Floats:
        return self._moments[0]

    @property
    def model_variance(self) -> Floats:
        return self._moments[1]

    @property
    def noise_variance(self) -> Floats:
        return self._moments[2]

    def supposing(
        self, centre: Floats, model_variance: Floats, settings: Ints | slice = slice(None)
    ) -> "Forecast":
        """The same `settings` under other beliefs about the surfaces, such as after more runs."""
        other = Forecast(self.predictive, self.x[settings], self.effort)
        other._moments = np.array([centre, model_variance, self.noise_variance[:, settings]])
        return other

    @lazy
    def scale(self) -> Floats:
        return np.sqrt(
            (self.model_variance + self.noise_variance) * self.predictive.inflation
            + self.predictive.least_variance
        )

    @lazy
    def _limits(self) -> tuple[Floats, Floats]:
        centre, scale = self.centre, self.scale
        if (wandering := self.predictive.known & ~self.predictive.rigid).any():
            # Without noise, each wander node is in or out, and the sum has steps. Blur that keeps the variance.
            weights = self.nodes.offset_weights
            gaps = (centre - (centre @ weights)[..., None]) * wandering[:, None, None]
            centre = centre - (1 - np.sqrt(1 - BLUR)) * gaps
            scale = np.sqrt(scale**2 + BLUR * (gaps**2 @ weights)[..., None])
        return self._standardised(centre, scale)

    def _standardised(self, centre: Floats, scale: Floats) -> tuple[Floats, Floats]:
        predictive = self.predictive
        centre, scale = centre[predictive.limited], scale[predictive.limited]
        lower, upper = (predictive.lower - centre) / scale, (predictive.upper - centre) / scale
        for place, response in enumerate(predictive.limited_responses):
            if isinstance(response.scale, Count):
                lower[place], upper[place] = response.scale.standardised_limits(
                    response.spec, centre[place], scale[place]
                )
        return lower, upper

    @lazy
    def marginals(self) -> Floats:
        """The chance that each limited response is within its limits, wild parts aside."""
        return marginal_probabilities(*self._limits, self.predictive.df[self.predictive.limited], self.nodes)

    @property
    def weakest(self) -> Ints:
        """Which limited response is most likely to miss; the distance decides where the chances round to 0 or 1."""
        lower, upper = self._limits
        margins = np.minimum(-lower, upper) @ self.nodes.offset_weights
        return np.lexsort((margins, self.marginals), axis=0)[0]

    @lazy
    def probability(self) -> Floats:
        """Conformance: the chance that every response is within its limits."""
        return self.predictive.tame_share * self.tame_probability

    @lazy
    def tame_probability(self) -> Floats:
        """If no part is wild."""
        if self.effort is Effort.ROUGH:
            return expit(self.rough_log_odds)
        if len(self.predictive.limited) == 1:
            return self.marginals[0]
        joint = joint_probability(*self._limits, self.predictive.limited_cholesky(self.x), self.nodes)
        if self.effort is Effort.SEARCH:
            return joint
        # The marginals bound it, and are the more exact in the tails.
        return np.minimum(
            np.maximum(joint, self.marginals.sum(axis=0) - len(self.marginals) + 1),
            self.marginals.min(axis=0),
        )

    @lazy
    def rough_log_odds(self) -> Floats:
        lower, upper = self._limits
        return rough_log_odds(
            lower.clip(max=1e100),
            upper.clip(min=-1e100),
            self.predictive.df[self.predictive.limited],
            self.nodes,
        ).clip(max=1e100)  # Where no part can miss, the search still needs a finite score.

    @lazy
    def log_odds(self) -> Floats:
        """Conformance as a score to search on: it has a slope however small or large the probability."""
        if self.effort is Effort.ROUGH:
            return self.rough_log_odds
        edge = -logit(RESOLUTION)
        odds = logit(self.tame_probability.clip(RESOLUTION / 2, 1 - RESOLUTION / 2))
        if np.abs(odds).max() < edge:
            return odds
        side = np.sign(odds)
        return np.where(
            np.abs(odds) < edge, odds, side * (edge + np.logaddexp(0, side * self.rough_log_odds - edge))
        )

    def _natural(self, variance: Floats, doubt: Floats) -> tuple[Floats, Floats]:
        """Means and variances in the responses' own units, of normal distributions on the model's scale."""
        if self.predictive.is_identity:
            return self.centre, variance
        moments = zip(self.predictive.responses, self.centre, variance, doubt, strict=True)
        means, variances = np.swapaxes(
            [response.scale.moments(*latent) for response, *latent in moments], 0, 1
        )
        return means, variances

    @lazy
    def process_moments(self) -> tuple[Floats, Floats]:
        """The process's own mean and noise variance at each wander node."""
        return self._natural(self.noise_variance, self.model_variance)

    @lazy
    def mean(self) -> Floats:
        return self.process_moments[0] @ self.nodes.offset_weights

    @lazy
    def mean_alone(self) -> Floats:
        """`mean`, for callers that need nothing else: the variances cost far more."""
        responses = self.predictive.responses
        if "_moments" in vars(self) or not self.predictive.is_identity:
            return self.mean
        means = [response.surface.mean(self._reached) for response in responses]
        return self._by_node(np.array(means)) @ self.nodes.offset_weights

    @lazy
    def sd(self) -> Floats:
        """Part to part: noise and wander, without the model's uncertainty."""
        means, variances = self.process_moments
        return np.sqrt((variances + (means - self.mean[..., None]) ** 2) @ self.nodes.offset_weights)

    def covariance(self) -> Floats:
        """Of a future part, by setting. Needs every df above 2."""
        df, weights = self.predictive.df[:, None, None], self.nodes.offset_weights
        sds = np.sqrt(self._natural(self.scale**2 * df / (df - 2), 0 * self.scale)[1]).transpose(1, 0, 2)
        shifts = (self.process_moments[0] - self.mean[..., None]).transpose(1, 0, 2)
        within = (sds * weights) @ sds.transpose(0, 2, 1) * self.predictive.correlation(self.x)
        return within + (shifts * weights) @ shifts.transpose(0, 2, 1)

    def intervals(self) -> tuple[Floats, Floats]:
        """95% prediction intervals; an end is infinite where a negative power leaves it open."""
        if self.centre.shape[2] == 1:
            reach = self.predictive.critical_t * self.scale[..., 0]
            lower, upper = self.centre[..., 0] - reach, self.centre[..., 0] + reach
        else:
            lower, upper = mixture_interval(
                self.centre, self.scale, self.predictive.df, self.nodes.offset_weights
            )
        for index, response in enumerate(self.predictive.responses):
            reach = self.predictive.critical_t[index, 0]
            lower[index], upper[index] = response.scale.interval(lower[index], upper[index], reach)
        return lower, upper

    def ppk(self) -> Floats:
        """By (limited response, setting). It takes the process as estimated, without the model's uncertainty."""
        weights = self.nodes.offset_weights
        centre = (self.centre @ weights)[..., None]
        variance = ((self.noise_variance + (self.centre - centre) ** 2) @ weights)[..., None]
        lower, upper = self._standardised(centre, np.sqrt(variance + self.predictive.least_variance))
        measured = [[each.scale.estimates_noise] for each in self.predictive.limited_responses]
        sds = np.minimum(-lower, upper)[..., 0]
        # A limit beyond what is physically possible lies at no distance in sds.
        return np.where(measured & (np.abs(sds) < 1e50), sds / 3, np.nan)

    def probabilities(self) -> list[float] | list[None]:
        return self.probability.tolist() if self.predictive.has_probability else [None] * len(self.x)

    def records(self, with_ppk: bool = False) -> list[list[ResponsePrediction]]:
        """Each setting's responses."""
        table = np.full((6, *self.mean.shape), np.nan)
        table[0], table[1], (table[2], table[3]) = self.mean, self.sd, self.intervals()
        table[4, self.predictive.limited] = self.marginals * self.predictive.tame_shares[:, None]
        if with_ppk and len(self.predictive.limited):
            table[5, self.predictive.limited] = self.ppk()
        table[1, self.predictive.rigid], table[2:4, self.predictive.rigid] = (
            0,
            table[0, self.predictive.rigid],
        )
        table[1:, ~self.predictive.has_noise] = np.nan
        return [
            [
                ResponsePrediction(
                    name=name,
                    mean=mean,
                    sd=finite(sd),
                    prediction_lower=finite(lower),
                    prediction_upper=finite(upper),
                    probability=finite(probability),
                    ppk=finite(ppk),
                )
                for name, (mean, sd, lower, upper, probability, ppk) in zip(
                    self.predictive.names, setting, strict=True
                )
            ]
            for setting in table.T.tolist()
        ]
