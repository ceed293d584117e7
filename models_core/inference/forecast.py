"""The law of a future part at a batch of settings."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import expit, logit

from models_core.domain.arrays import Floats, Ints
from models_core.domain.lazy import lazy
from models_core.domain.model import ResponsePrediction
from models_core.domain.spec import finite
from models_core.inference.conformance import joint_probability, marginal_probabilities, rough_log_odds
from models_core.inference.mixture import mixture_interval
from models_core.inference.nodes import Effort

if TYPE_CHECKING:
    from models_core.inference.law import PredictiveLaw

# Nearer to 0 or 1 than this, the integral has no slope left to search on.
RESOLUTION = 1e-7
_NORMALS, _NORMAL_WEIGHTS = hermegauss(9)
_NORMAL_WEIGHTS = _NORMAL_WEIGHTS / _NORMAL_WEIGHTS.sum()


class Forecast:
    """`centre`, `model_variance` and `noise_variance` are (response, setting, wander node), on the model's scale.

    Everything else is in the responses' own units, by (response, setting) or by setting.
    """

    def __init__(self, law: "PredictiveLaw", x: Floats, effort: Effort) -> None:
        self.law, self.x, self.effort, self.nodes = law, x, effort, law.nodes(effort)
        offsets = self.nodes.offsets
        self._reached = x if len(offsets) == 1 else (x[:, None] + offsets).reshape(-1, x.shape[1])
        self._shape = (len(law.responses), len(x), len(offsets))

    @lazy
    def _moments(self) -> Floats:
        moments = np.empty((3, len(self.law.responses), len(self._reached)))
        for index, response in enumerate(self.law.responses):
            moments[0, index], moments[1, index] = response.estimate(self._reached)
            moments[2, index] = response.noise_variance(self._reached)
        return moments.reshape(3, *self._shape)

    @property
    def centre(self) -> Floats:
        return self._moments[0]

    @property
    def model_variance(self) -> Floats:
        return self._moments[1]

    @property
    def noise_variance(self) -> Floats:
        return self._moments[2]

    def supposing(self, centre: Floats, model_variance: Floats) -> "Forecast":
        """The same settings under other beliefs about the surfaces, such as after more runs."""
        other = Forecast(self.law, self.x, self.effort)
        other._moments = np.array([centre, model_variance, self.noise_variance])
        return other

    @lazy
    def scale(self) -> Floats:
        return np.sqrt(
            (self.model_variance + self.noise_variance) * self.law.inflation + self.law.least_variance
        )

    @lazy
    def _limits(self) -> tuple[Floats, Floats]:
        centre, scale = self.centre[self.law.limited], self.scale[self.law.limited]
        return (self.law.lower - centre) / scale, (self.law.upper - centre) / scale

    @lazy
    def marginals(self) -> Floats:
        """The chance that each limited response is within its limits."""
        return marginal_probabilities(*self._limits, self.law.df[self.law.limited], self.nodes)

    @property
    def weakest(self) -> Ints:
        """Which limited response is most likely to miss; the distance decides where the chances round to 0 or 1."""
        lower, upper = self._limits
        margins = np.minimum(-lower, upper) @ self.nodes.offset_weights
        return np.lexsort((margins, self.marginals), axis=0)[0]

    @lazy
    def probability(self) -> Floats:
        """Conformance: the chance that every response is within its limits."""
        if self.effort is Effort.ROUGH:
            return expit(self.rough_log_odds)
        if len(self.law.limited) == 1:
            return self.marginals[0]
        joint = joint_probability(*self._limits, self.law.limited_cholesky(self.x), self.nodes)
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
            lower.clip(max=1e100), upper.clip(min=-1e100), self.law.df[self.law.limited], self.nodes
        )

    @lazy
    def log_odds(self) -> Floats:
        """Conformance as a score to search on: it has a slope however small or large the probability."""
        if self.effort is Effort.ROUGH:
            return self.rough_log_odds
        edge = -logit(RESOLUTION)
        odds = logit(self.probability.clip(RESOLUTION / 2, 1 - RESOLUTION / 2))
        if np.abs(odds).max() < edge:
            return odds
        side = np.sign(odds)
        return np.where(
            np.abs(odds) < edge, odds, side * (edge + np.logaddexp(0, side * self.rough_log_odds - edge))
        )

    def _natural(self, variance: Floats) -> tuple[Floats, Floats]:
        """Means and variances in the responses' own units, of normal laws on the model's scale."""
        if not any(response.transform for response in self.law.responses):
            return self.centre, variance
        means, variances = self.centre.copy(), variance.copy()
        for index, response in enumerate(self.law.responses):
            if response.transform:
                spread = np.sqrt(variance[index])[..., None] * _NORMALS
                values = response.transform.inverse(self.centre[index][..., None] + spread)
                means[index] = values @ _NORMAL_WEIGHTS
                variances[index] = (values - means[index][..., None]) ** 2 @ _NORMAL_WEIGHTS
        return means, variances

    @lazy
    def process_moments(self) -> tuple[Floats, Floats]:
        """The process's own mean and noise variance at each wander node."""
        return self._natural(self.noise_variance)

    @lazy
    def mean(self) -> Floats:
        return self.process_moments[0] @ self.nodes.offset_weights

    @lazy
    def mean_alone(self) -> Floats:
        """`mean`, for callers that need nothing else: the variances cost far more."""
        if "_moments" in vars(self) or any(response.transform for response in self.law.responses):
            return self.mean
        means = [response.surface.mean(self._reached) for response in self.law.responses]
        return np.reshape(means, self._shape) @ self.nodes.offset_weights

    @lazy
    def sd(self) -> Floats:
        """Part to part: noise and wander, without the model's uncertainty."""
        means, variances = self.process_moments
        return np.sqrt((variances + (means - self.mean[..., None]) ** 2) @ self.nodes.offset_weights)

    def covariance(self) -> Floats:
        """Of a future part, by setting. Needs every df above 2."""
        df, weights = self.law.df[:, None, None], self.nodes.offset_weights
        sds = np.sqrt(self._natural(self.scale**2 * df / (df - 2))[1]).transpose(1, 0, 2)
        shifts = (self.process_moments[0] - self.mean[..., None]).transpose(1, 0, 2)
        within = (sds * weights) @ sds.transpose(0, 2, 1) * self.law.correlation(self.x)
        return within + (shifts * weights) @ shifts.transpose(0, 2, 1)

    def intervals(self) -> tuple[Floats, Floats]:
        """95% prediction intervals; an end is infinite where a negative power leaves it open."""
        if self.centre.shape[2] == 1:
            reach = self.law.critical_t * self.scale[..., 0]
            lower, upper = self.centre[..., 0] - reach, self.centre[..., 0] + reach
        else:
            lower, upper = mixture_interval(self.centre, self.scale, self.law.df, self.nodes.offset_weights)
        for index, response in enumerate(self.law.responses):
            if transform := response.transform:
                unbounded = upper[index] >= transform.forward(transform.ceiling)
                lower[index] = transform.inverse(lower[index])
                upper[index] = np.where(unbounded, np.inf, transform.inverse(upper[index]))
        return lower, upper

    def probabilities(self) -> list[float] | list[None]:
        return self.probability.tolist() if self.law.has_probability else [None] * len(self.x)

    def records(self) -> list[list[ResponsePrediction]]:
        """Each setting's responses."""
        table = np.full((5, *self.mean.shape), np.nan)
        table[0], table[1], (table[2], table[3]) = self.mean, self.sd, self.intervals()
        table[4, self.law.limited] = self.marginals
        table[1:, ~self.law.has_noise] = np.nan
        return [
            [
                ResponsePrediction(
                    name=name,
                    mean=mean,
                    sd=finite(sd),
                    prediction_lower=finite(lower),
                    prediction_upper=finite(upper),
                    probability=finite(probability),
                )
                for name, (mean, sd, lower, upper, probability) in zip(self.law.names, setting, strict=True)
            ]
            for setting in table.T.tolist()
        ]
