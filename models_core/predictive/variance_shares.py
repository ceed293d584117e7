"""Where a response's part-to-part variance comes from."""

import numpy as np
from pydantic import Field

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.spec import Record
from setpoint.models_core.predictive.distribution import PosteriorPredictive


class VarianceShare(Record):
    response: str
    factor: str | None = Field(description="The wandering factor; null for the process's own noise.")
    share: float = Field(description="A response's shares sum to 1. Interactions are split in proportion.")


def variance_shares(predictive: PosteriorPredictive, setting: Floats) -> list[VarianceShare]:
    """Each factor's total Sobol effect, by Jansen's formula. Empty without wander."""
    wandering = np.flatnonzero(predictive.input_noise)
    if not len(wandering) or not predictive.has_noise.all():
        return []
    forecast = predictive.at(setting[None])
    means, noises = (moment[:, 0] for moment in forecast.process_moments)
    offsets, weights = forecast.nodes.offsets, forecast.nodes.offset_weights
    redrawn = np.random.default_rng(0).standard_normal(len(offsets))
    effects = []
    for factor in wandering:
        effect = np.zeros(len(means))
        for sign in (1, -1):
            moved = setting + offsets
            moved[:, factor] = (
                setting[factor] + sign * predictive.input_noise[factor] * redrawn / redrawn.std()
            )
            if (observed := predictive.observed) and observed.columns[factor]:
                # Its own values, shuffled.
                quantiles = (np.argsort(np.argsort(sign * redrawn)) + 0.5) / len(redrawn)
                values = observed.centre + observed.offsets[observed.rows_at(quantiles)]
                moved[:, factor] = values[:, observed.columns[:factor].sum()]
            effect += (predictive.held_still.at(moved).mean - means) ** 2 @ weights
        effects.append(effect)
    noise_share = noises @ weights / np.maximum(forecast.sd[:, 0] ** 2, 1e-300)
    shares = np.array(effects) / np.maximum(np.sum(effects, axis=0), 1e-300) * (1 - noise_share)
    sources = [*(predictive.space.names[factor] for factor in wandering), None]
    return [
        VarianceShare(response=name, factor=source, share=min(max(share, 0), 1))
        for name, column in zip(predictive.names, np.vstack([shares, noise_share]).T, strict=True)
        if not predictive.rigid[predictive.names.index(name)]
        for source, share in zip(sources, column, strict=True)
    ]
