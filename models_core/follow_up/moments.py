"""The law at some settings in two moments a response, on the model's own scale."""

from dataclasses import dataclass

import numpy as np

from models_core.domain.arrays import Floats, Ints
from models_core.inference.law import PredictiveLaw
from models_core.inference.nodes import Effort


@dataclass(frozen=True)
class Moments:
    """By (response, setting). More runs would shrink `model_variance`; `scatter` is the noise and the wander."""

    mean: Floats
    model_variance: Floats
    scatter: Floats

    @classmethod
    def of(cls, law: PredictiveLaw, x: Floats, effort: Effort = Effort.SEARCH) -> "Moments":
        weights, parts = law.nodes(effort).offset_weights, []
        for forecast in law.in_batches(x, effort):
            mean = forecast.centre @ weights
            scatter = (forecast.centre - mean[..., None]) ** 2 + forecast.noise_variance * law.inflation
            model_variance = forecast.model_variance * law.inflation
            parts.append([mean, model_variance @ weights, (scatter + law.least_variance) @ weights])
        return cls(*np.concatenate(parts, axis=2))

    def at(self, settings: Ints) -> "Moments":
        return Moments(self.mean[:, settings], self.model_variance[:, settings], self.scatter[:, settings])
