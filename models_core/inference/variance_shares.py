"""Where a response's part-to-part variance comes from."""

import numpy as np
from pydantic import Field

from models_core.domain.arrays import Floats
from models_core.domain.spec import Record
from models_core.inference.law import PredictiveLaw


class VarianceShare(Record):
    response: str
    factor: str | None = Field(description="The wandering factor; null for the process's own noise.")
    share: float = Field(description="A response's shares sum to 1. Interactions are split in proportion.")


def variance_shares(law: PredictiveLaw, setting: Floats) -> list[VarianceShare]:
    """Each factor's total Sobol effect, by Jansen's formula. Empty without wander."""
    wandering = np.flatnonzero(law.wander)
    if not len(wandering) or not law.has_noise.all():
        return []
    forecast = law.at(setting[None])
    means, noises = (moment[:, 0] for moment in forecast.process_moments)
    offsets, weights = forecast.nodes.offsets, forecast.nodes.offset_weights
    redrawn = np.random.default_rng(0).standard_normal(len(offsets))
    effects = []
    for factor in wandering:
        effect = np.zeros(len(means))
        for sign in (1, -1):
            moved = setting + offsets
            moved[:, factor] = setting[factor] + sign * law.wander[factor] * redrawn / redrawn.std()
            effect += (law.held_still.at(moved).mean - means) ** 2 @ weights
        effects.append(effect)
    noise_share = noises @ weights / np.maximum(forecast.sd[:, 0] ** 2, 1e-300)
    shares = np.array(effects) / np.maximum(np.sum(effects, axis=0), 1e-300) * (1 - noise_share)
    sources = [*(law.space.names[factor] for factor in wandering), None]
    return [
        VarianceShare(response=name, factor=source, share=min(max(share, 0), 1))
        for name, column in zip(law.names, np.vstack([shares, noise_share]).T, strict=True)
        for source, share in zip(sources, column, strict=True)
    ]
