"""What more runs are to improve: conformance, or desirability on a scale that leaves room above today's best."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtrit

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.responses import ResponseSpec
from setpoint.models_core.optimize.goals import Goals, goal_of
from setpoint.models_core.optimize.next_runs.contenders import (
    Utility,
    conformance_utility,
    desirability_utility,
)
from setpoint.models_core.optimize.objectives import default_objective
from setpoint.models_core.optimize.optimum import GOOD_ENOUGH, find_optimum
from setpoint.models_core.optimize.region import Region
from setpoint.models_core.optimize.safest import conformance_score, safest_settings
from setpoint.models_core.predictive.confidence import LATTICE_PRIME, conformance_draws
from setpoint.models_core.predictive.distribution import Forecast
from setpoint.models_core.predictive.moments import Moments
from setpoint.models_core.predictive.process_model import ProcessModel
from setpoint.models_core.predictive.quadrature import Effort, lattice

Measure = Callable[[Forecast], Floats]

# The best that a mean could plausibly be: this many standard errors beyond its estimate, at the most hopeful
# setting, but no more than as many observed sd beyond today's best.
HOPE = 3.0
SETTINGS = 500
# Goals count in full at the required conformance, and fall off below it as this power of the share reached.
STRICTNESS = 10


@dataclass(frozen=True)
class Yardstick:
    """`measure` is what is reported, and `utility` is its quick stand-in. `score` has a slope beyond the region.

    `truths` draws the true value at one setting. `peaks` are today's best settings, and `attained` is what
    `optimize` reports at the first. A gain below `least_gain` is not worth a run.
    `is_met` says that no setting anywhere could do better.
    """

    name: str
    measure: Measure
    utility: Utility
    score: Measure
    truths: Measure
    peaks: Floats
    attained: float
    least_gain: float
    is_met: bool


def limits_say_all(specs: list[ResponseSpec]) -> bool:
    return any(spec.limited for spec in specs) and all(spec.limited or not goal_of(spec) for spec in specs)


def conformance_yardstick(model: ProcessModel, region: Region, seed: int) -> Yardstick:
    peaks = safest_settings(model, region, np.random.default_rng(seed)).x
    attained = model.predictive.at(peaks[:1]).probability[0]
    return Yardstick(
        name="conformance",
        measure=lambda forecast: forecast.probability,
        utility=conformance_utility(model),
        score=conformance_score,
        truths=conformance_draws,
        peaks=peaks,
        attained=attained,
        least_gain=0.001,
        is_met=attained >= GOOD_ENOUGH * model.predictive.tame_share,
    )


class HopefulGoals(Goals):
    """An open goal is met in full by the best plausible mean, since nothing could improve on the best predicted.

    That divides each desirability by a constant, so the best setting stays where it is.
    """

    def __init__(self, plain: Goals, explorer: ProcessModel, reach: Region) -> None:
        super().__init__(plain.model, plain.region, plain.seed)
        x = reach.sample(SETTINGS, np.random.default_rng(plain.seed))
        self._plain, self._moments = plain, Moments.of(explorer.predictive, x, Effort.ROUGH)

    def extreme(self, index: int, sign: int) -> float:
        predicted = self._plain.extreme(index, sign)
        if self.goals[index] != ("maximize" if sign > 0 else "minimize"):
            return predicted
        errors = np.array([[-HOPE], [HOPE]]) * np.sqrt(self._moments.model_variance[index])
        hopes = self.model.every_response[index].scale.natural(self._moments.mean[index] + errors)
        return predicted + sign * np.clip(
            np.max(sign * (hopes - predicted)), 0, HOPE * self.observed_sd[index]
        )


def desirability_yardstick(
    model: ProcessModel, region: Region, explorer: ProcessModel, reach: Region, seed: int
) -> Yardstick:
    """`explorer` and `reach` are the model and the region that runs are chosen by."""
    plain = Goals(model, region, seed)
    goals = HopefulGoals(plain, explorer, reach)
    objective = default_objective(plain)
    peaks = find_optimum(plain, objective, np.random.default_rng(seed)).x
    best, least = model.predictive.at(peaks[:1]), objective.min_probability
    if least is not None and best.probability[0] < least - 1e-6:
        # The goals do not count until some setting meets the limits.
        return conformance_yardstick(model, region, seed)
    weights = None if least is None else plain.weights
    attained = plain.desirability(best.mean, weights)[0]
    open_ended = any(spec.goal in ("maximize", "minimize") and spec.target is None for spec in model.specs)
    yardstick = Yardstick(
        name="desirability",
        measure=lambda forecast: goals.desirability(forecast.mean, weights),
        utility=desirability_utility(goals, weights),
        score=lambda forecast: goals.desirability_score(forecast.mean_alone, weights),
        truths=lambda forecast: goals.desirability(_true_means(forecast), weights),
        peaks=peaks,
        attained=attained,
        least_gain=0.01,
        is_met=attained >= GOOD_ENOUGH and not open_ended,
    )
    return yardstick if least is None else _subject_to(yardstick, model, least)


def _subject_to(goals: Yardstick, model: ProcessModel, least: float) -> Yardstick:
    """With the limits as constraints: a conformance of `least`."""
    chance = conformance_utility(model)

    def credit(probability: Floats) -> Floats:
        return np.minimum(probability / least, 1) ** STRICTNESS

    def truths(forecast: Forecast) -> Floats:
        return goals.truths(forecast) * np.random.default_rng(0).permutation(
            credit(conformance_draws(forecast))
        )

    return replace(
        goals,
        measure=lambda forecast: goals.measure(forecast) * credit(forecast.probability),
        utility=lambda means, variances: goals.utility(means, variances) * credit(chance(means, variances)),
        score=lambda forecast: (
            goals.score(forecast) - STRICTNESS * np.maximum(least - forecast.probability, 0)
        ),
        truths=truths,
    )


def _true_means(forecast: Forecast) -> Floats:
    """(responses, draws), at one setting."""
    predictive = forecast.predictive
    forecast = predictive.at(forecast.x, Effort.SEARCH)
    deviates = stdtrit(predictive.df[:, None], lattice(LATTICE_PRIME, len(predictive.df)))
    centres = forecast.centre + deviates[..., None] * np.sqrt(forecast.model_variance * predictive.inflation)
    noises = np.broadcast_to(forecast.noise_variance, centres.shape)
    means = [
        response.scale.moments(centre, noise, np.zeros(1))[0]
        for response, centre, noise in zip(predictive.responses, centres, noises, strict=True)
    ]
    return np.array(means) @ forecast.nodes.offset_weights
