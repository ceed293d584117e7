"""The distribution at some settings in two moments a response, on the model's own scale."""

from dataclasses import dataclass

import numpy as np

from setpoint.models_core.domain.arrays import Floats, Ints
from setpoint.models_core.predictive.distribution import PosteriorPredictive
from setpoint.models_core.predictive.quadrature import Effort


@dataclass(frozen=True)
class Moments:
    """By (response, setting). More runs would shrink `model_variance`; `scatter` is the noise and the wander."""

    mean: Floats
    model_variance: Floats
    scatter: Floats

    @classmethod
    def of(cls, predictive: PosteriorPredictive, x: Floats, effort: Effort = Effort.SEARCH) -> "Moments":
        weights, parts = predictive.nodes(effort).offset_weights, []
        for forecast in predictive.in_batches(x, effort):
            mean = forecast.centre @ weights
            scatter = (
                forecast.centre - mean[..., None]
            ) ** 2 + forecast.noise_variance * predictive.inflation
            model_variance = forecast.model_variance * predictive.inflation
            parts.append([mean, model_variance @ weights, (scatter + predictive.least_variance) @ weights])
        return cls(*np.concatenate(parts, axis=2))

    def at(self, settings: Ints) -> "Moments":
        return Moments(self.mean[:, settings], self.model_variance[:, settings], self.scatter[:, settings])
