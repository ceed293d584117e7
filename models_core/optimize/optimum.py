"""The best settings under an objective, with conformance as the constraint where one applies."""

from collections.abc import Callable
from functools import partial

import numpy as np

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.model.scale import NEVER
from setpoint.models_core.optimize.goals import Goals
from setpoint.models_core.optimize.objectives import ConformanceObjective, GoalsObjective, Objective
from setpoint.models_core.optimize.safest import LOG_ODDS_PER_SCORE, best_settings, safest_settings
from setpoint.models_core.optimize.search import Peaks, Score, maximise, polish, with_requirement
from setpoint.models_core.predictive.distribution import Forecast
from setpoint.models_core.predictive.quadrature import Effort

# Above this conformance, the goals decide.
GOOD_ENOUGH = 0.999
# Where `min_probability` is out of reach, the goals may cost this much in log-odds: 2% more bad parts than the fewest.
# Factors that bear only on the goals are then still set well.
AS_NEAR = 0.02


def required_conformance(goals: Goals, objective: Objective) -> float | None:
    """What must be reached before the goals count."""
    if isinstance(objective, ConformanceObjective):
        return max(GOOD_ENOUGH * goals.model.predictive.tame_share, objective.min_probability or 0)
    return objective.min_probability


def find_optimum(goals: Goals, objective: Objective, rng: np.random.Generator) -> Peaks:
    """Where `min_probability` cannot be met, the settings that come nearest."""
    objective.check_fitted(goals)
    goals = _with_possible_limits(goals)
    least = required_conformance(goals, objective)
    score = partial(objective.score, goals)
    if least is None:
        return best_settings(goals.model, score, goals.region, rng, goals.rugged)
    safest = safest_settings(goals.model, goals.region, rng, goals.rugged)
    if isinstance(objective, ConformanceObjective):
        return _most_conforming(goals, least, safest, rng)
    if isinstance(objective, GoalsObjective):
        highest = goals.model.predictive.at(safest.x[:1])
        if highest.probability[0] < least:
            return _subject_to_log_odds(goals, score, highest.log_odds[0] - AS_NEAR, safest, rng)
    return subject_to_conformance(goals, score, least, safest, rng)


def _with_possible_limits(goals: Goals) -> Goals:
    """Beyond a physical bound every setting has no chance alike, so the search aims for the nearest average instead."""
    model, nearer = goals.model, {}
    for index, response in enumerate(model.every_response):
        lower, upper = response.scale.latent_limits(response.spec) if response.spec.limited else (0, 0)
        if lower == -NEVER and response.spec.lower is not None:
            nearer[response.spec.name] = response.spec.replace(lower=goals.extreme(index, 1))
        elif upper == NEVER and response.spec.upper is not None:
            nearer[response.spec.name] = response.spec.replace(upper=goals.extreme(index, -1))
    if not nearer:
        return goals
    responses = (each.replace(spec=nearer.get(each.spec.name, each.spec)) for each in model.responses)
    return Goals(model.replace(responses=tuple(responses)), goals.region, goals.seed)


def _most_conforming(goals: Goals, enough: float, safest: Peaks, rng: np.random.Generator) -> Peaks:
    if (
        not goals.weights.any()
        or LOG_ODDS_PER_SCORE * safest.scores[0] < goals.model.predictive.log_odds_for(enough) - 2
    ):
        return safest
    return subject_to_conformance(goals, goals.stated_score, enough, safest, rng)


def subject_to_conformance(
    goals: Goals, score: Callable[[Forecast], Floats], least: float, safest: Peaks, rng: np.random.Generator
) -> Peaks:
    """The best `score` among settings whose reported conformance is at least `least`; else `safest` itself."""
    return _subject_to_log_odds(goals, score, goals.model.predictive.log_odds_for(least), safest, rng)


def _subject_to_log_odds(
    goals: Goals, score: Callable[[Forecast], Floats], least: float, safest: Peaks, rng: np.random.Generator
) -> Peaks:
    predictive = goals.model.predictive

    def shortfall(setting: Floats) -> float:
        return float(least - predictive.at(setting[None]).log_odds[0])

    def constrained(threshold: float) -> Score:
        def merit(x: Floats, effort: Effort) -> Floats:
            forecast = predictive.at(x, effort)
            missing = threshold - forecast.log_odds
            return with_requirement(score(forecast), missing)

        return merit

    if shortfall(safest.best) > 0:
        return safest
    peaks = maximise(
        constrained(least),
        goals.region,
        rng,
        starts=safest.x[1::-1],
        rugged=goals.rugged,
    )
    # The search's integral is coarser than the reported one, so the threshold is corrected by their difference.
    for margin in (1e-4, 1e-3, 1e-2, 1e-1):
        if shortfall(peaks.best) <= 0:
            return peaks
        threshold = predictive.at(peaks.x[:1], Effort.SEARCH).log_odds[0] + shortfall(peaks.best) + margin
        peaks = polish(constrained(threshold), goals.region, peaks.x, rng, mesh_size=0.03)
    return peaks if shortfall(peaks.best) <= 0 else safest
