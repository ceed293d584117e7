"""The runs that will most improve the choice of setting, and how much they can."""

from dataclasses import dataclass

import numpy as np

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.progress import Progress
from setpoint.models_core.domain.sample import group_rows
from setpoint.models_core.optimize.next_runs.contenders import Beliefs, allowed, contenders, draw_errors
from setpoint.models_core.optimize.next_runs.knowledge_gradient import Learning
from setpoint.models_core.optimize.next_runs.other_shapes import repeats_exactly, unconfirmed_wild_runs
from setpoint.models_core.optimize.next_runs.yardstick import Measure, Yardstick
from setpoint.models_core.optimize.region import Region
from setpoint.models_core.predictive.distribution import Forecast
from setpoint.models_core.predictive.process_model import ProcessModel
from setpoint.models_core.predictive.quadrature import Effort

# Runs may also go where the optimum will not be: a polynomial learns most at the edges.
OTHER_CANDIDATES = 150
OUTCOMES = 128


@dataclass(frozen=True)
class Prospects:
    """Expected gains on the yardstick: from these `runs`, and from knowing every mean exactly.

    The first of the `contenders` is today's best.
    """

    runs: Floats
    gain: float
    greatest_gain: float
    contenders: Floats


def plan_next_runs(
    model: ProcessModel,
    explorer: ProcessModel,
    region: Region,
    yardstick: Yardstick,
    count: int,
    rng: np.random.Generator,
    progress: Progress,
) -> Prospects:
    """Runs are chosen by `explorer`. The gains are over `model`'s best, by whichever of the two expects more."""
    rivals = contenders(explorer, region, yardstick.peaks, yardstick.utility, rng)
    rivals = rivals[np.sort(group_rows(rivals)[0])]
    others = region.sample(OTHER_CANDIDATES, rng)
    candidates = np.vstack([rivals, allowed(region, others)])
    beliefs = Beliefs.at(explorer, candidates[np.sort(group_rows(candidates)[0])])
    learning = Learning.of(beliefs, len(rivals), yardstick.utility)
    if repeats_exactly(model):
        groups = group_rows(np.vstack([beliefs.x, model.runs]).round(9))[1]
        learning.rule_out_repeats(np.isin(groups[: len(beliefs.x)], groups[len(beliefs.x) :]))
    again = allowed(region, unconfirmed_wild_runs(model))[: count // 3]
    runs = np.vstack([again, beliefs.x[learning.pick(count - len(again), rng, progress)]])
    views = [model] if explorer is model else [model, explorer]
    values = np.array([_worth(view, rivals, runs, yardstick, rng) for view in views])
    gain, greatest = values[:, 1:].max(axis=0) - values[0, 0]
    return Prospects(runs[rng.permutation(count)], gain, max(gain, greatest), rivals)


def _worth(
    model: ProcessModel, rivals: Floats, runs: Floats, yardstick: Yardstick, rng: np.random.Generator
) -> Floats:
    """The first rival's now; then the best rival's, expected once the runs are in, and with every mean known."""
    size = len(rivals)
    learning = Learning.of(Beliefs.at(model, np.vstack([rivals, runs])), size, yardstick.utility)
    for run in range(len(runs)):
        learning.learn(size + run, np.zeros(learning.shifts.shape[:2]))
    now, after = (each[:, :size, :size] for each in (learning.beliefs.covariances, learning.covariances))
    forecast = model.predictive.at(rivals, Effort.SEARCH)
    drawn = (outcomes(forecast, yardstick.measure, now, learnt, rng) for learnt in (now - after, now))
    gains = [np.mean(values.max(axis=1) - values[:, 0]) for values in drawn]
    return yardstick.measure(forecast)[0] + np.r_[0, gains]


def outcomes(
    forecast: Forecast, measure: Measure, now: Floats, learnt: Floats, rng: np.random.Generator
) -> Floats:
    """By (outcome, setting): the measure as it would be once that much covariance is resolved."""
    before, resolved = (each.diagonal(axis1=1, axis2=2) for each in (now, learnt))
    left = forecast.model_variance * (1 - resolved / (before + 1e-300)).clip(0, 1)[..., None]
    count = OUTCOMES // 2 if forecast.predictive.input_noise.any() else OUTCOMES
    shifts = draw_errors(learnt, count, rng).swapaxes(0, 1)[..., None]
    return np.array([measure(forecast.supposing(forecast.centre + each, left)) for each in shifts])
