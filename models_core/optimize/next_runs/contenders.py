"""Plausible true surfaces, and what a setting would be worth under each."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from setpoint.models_core.domain.arrays import Floats, Ints
from setpoint.models_core.domain.rough_normal import rough_ndtr
from setpoint.models_core.optimize.goals import Goals
from setpoint.models_core.optimize.region import Region
from setpoint.models_core.predictive.moments import Moments
from setpoint.models_core.predictive.process_model import ProcessModel
from setpoint.models_core.predictive.quadrature import Effort

# From means and variances by (response, ...), on the models' scales. It ranks runs and is never reported.
Utility = Callable[[Floats, Floats], Floats]

POOL = 300
DRAWS = 256
MOST_CONTENDERS = 100


def conformance_utility(model: ProcessModel) -> Utility:
    """Conformance as if the responses were normal and independent, which is quick enough to compare runs by."""
    predictive = model.predictive

    def utility(means: Floats, variances: Floats) -> Floats:
        chance: Floats = np.ones(means.shape[1:], dtype="float32")
        for index, lower, upper in zip(
            predictive.limited, predictive.lower.ravel(), predictive.upper.ravel(), strict=True
        ):
            chance *= _share_within(lower, upper, means[index], np.sqrt(variances[index]))
        return chance

    return utility


def _share_within(lower: float, upper: float, mean: Floats, sd: Floats) -> Floats:
    def below(gap: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return rough_ndtr((gap / sd).astype("float32"))

    if np.isinf(upper):
        return below(mean - lower)
    if np.isinf(lower):
        return below(upper - mean)
    # From the nearer limit, so that a small share is not the difference of two that round to 1.
    inside = np.minimum(mean - lower, upper - mean)
    return below(inside) - below(inside - (upper - lower))


def desirability_utility(goals: Goals, weights: Floats | None = None) -> Utility:
    def utility(means: Floats, variances: Floats) -> Floats:
        natural = [
            each.scale.natural(mean) for each, mean in zip(goals.model.every_response, means, strict=True)
        ]
        return goals.desirability(np.reshape(natural, (len(means), -1)), weights).reshape(means.shape[1:])

    return utility


@dataclass(frozen=True)
class Beliefs:
    """The responses' mean surfaces at the settings `x`, as one normal distribution each."""

    x: Floats
    moments: Moments
    covariances: Floats

    @classmethod
    def at(cls, model: ProcessModel, x: Floats) -> "Beliefs":
        moments = Moments.of(model.predictive, x, Effort.ROUGH)
        covariances = [
            each.covariance(x, row)
            for each, row in zip(model.every_response, moments.model_variance, strict=True)
        ]
        return cls(x, moments, np.array(covariances))


def draw_errors(covariances: Floats, count: int, rng: np.random.Generator) -> Floats:
    """By (response, draw, setting), in opposite pairs."""
    sizes = covariances.diagonal(axis1=1, axis2=2).max(axis=1).clip(min=0)
    half = np.empty((len(covariances), count // 2, covariances.shape[1]))
    for index, (covariance, size) in enumerate(zip(covariances, sizes, strict=True)):
        # Pivoting stops at the rank, which for a polynomial is only its number of terms.
        factor, pivots, rank, _ = lapack.dpstrf(covariance, tol=1e-7 * size + 1e-300, lower=True)
        half[index] = (
            rng.standard_normal((count // 2, rank)) @ np.tril(factor[:, :rank])[np.argsort(pivots)].T
        )
    return np.hstack([half, -half])


def contenders(
    model: ProcessModel,
    region: Region,
    peaks: Floats,
    utility: Utility,
    rng: np.random.Generator,
) -> Floats:
    """Settings that are the best under some plausible truth. The first is the best of `peaks`."""
    found = _hopeful(model, allowed(region, region.sample(8 * POOL, rng)), utility)
    for reach in (0.4, 0.2, 0.1):
        parents = np.vstack([np.repeat(peaks, 8, axis=0), found])
        parents = parents[rng.integers(len(parents), size=POOL - 2 * MOST_CONTENDERS + len(found))]
        steps = reach * rng.random((len(parents), 1)) * rng.standard_normal(parents.shape) @ region.extent
        pool = np.vstack([peaks, found, allowed(region, region.repair(parents + steps))])
        found = pool[_winners(Beliefs.at(model, pool), utility, rng)]
    return np.vstack([peaks[:1], found])


def allowed(region: Region, x: Floats) -> Floats:
    return x[region.contains(x)]


def _hopeful(model: ProcessModel, x: Floats, utility: Utility) -> Floats:
    """Those that would be best if each mean erred by up to 2.5 standard errors in the kind direction."""
    if not len(x):
        return x
    moments = Moments.of(model.predictive, x, Effort.ROUGH)
    means = moments.mean.copy()
    for index, reach in enumerate(2.5 * np.sqrt(moments.model_variance)):
        trials = np.repeat(means[:, None], 5, axis=1)
        trials[index] += np.array([[0], [-0.5], [0.5], [-1], [1]]) * reach
        # Widened, so that another response's poor showing leaves this one a slope.
        best = utility(trials, (moments.scatter + moments.model_variance)[:, None]).argmax(axis=0)
        means[index] = trials[index, best, np.arange(len(x))]
    return x[np.argsort(-utility(means, moments.scatter), kind="stable")[: 2 * MOST_CONTENDERS]]


def _winners(beliefs: Beliefs, utility: Utility, rng: np.random.Generator) -> Ints:
    """Ranked by how much they beat the first setting by, over all the truths that they win."""
    truths = beliefs.moments.mean[:, None] + draw_errors(beliefs.covariances, DRAWS, rng)
    values = utility(truths, beliefs.moments.scatter[:, None])
    gains = np.bincount(values.argmax(axis=1), values.max(axis=1) - values[:, 0] + 1e-12)
    return np.argsort(-gains, kind="stable")[: min(np.count_nonzero(gains), MOST_CONTENDERS)]
