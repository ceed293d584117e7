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
    region: Region,
    yardstick: Yardstick,
    count: int,
    rng: np.random.Generator,
    progress: Progress,
) -> Prospects:
    rivals = contenders(model, region, yardstick.peaks, yardstick.utility, rng)
    rivals = rivals[np.sort(group_rows(rivals)[0])]
    others = region.sample(OTHER_CANDIDATES, rng)
    candidates = np.vstack([rivals, allowed(region, others)])
    beliefs = Beliefs.at(model, candidates[np.sort(group_rows(candidates)[0])])
    learning = Learning.of(beliefs, len(rivals), yardstick.utility)
    if repeats_exactly(model):
        groups = group_rows(np.vstack([beliefs.x, model.runs]).round(9))[1]
        learning.rule_out_repeats(np.isin(groups[: len(beliefs.x)], groups[len(beliefs.x) :]))
    again = allowed(region, unconfirmed_wild_runs(model))[: count // 3]
    runs = np.vstack([again, beliefs.x[learning.pick(count - len(again), rng, progress)]])

    now, after = (
        each[:, : len(rivals), : len(rivals)] for each in (beliefs.covariances, learning.covariances)
    )
    forecast = model.predictive.at(rivals, Effort.SEARCH)
    planned, complete = (outcomes(forecast, yardstick.measure, now, learnt, rng) for learnt in (now - after, now))
    gain, greatest = (float(np.mean(values.max(axis=1) - values[:, 0])) for values in (planned, complete))
    return Prospects(runs[rng.permutation(count)], gain, max(gain, greatest), rivals)


def outcomes(
    forecast: Forecast, measure: Measure, now: Floats, learnt: Floats, rng: np.random.Generator
) -> Floats:
    """By (outcome, setting): the measure as it would be once that much covariance is resolved."""
    before, resolved = (each.diagonal(axis1=1, axis2=2) for each in (now, learnt))
    left = forecast.model_variance * (1 - resolved / (before + 1e-300)).clip(0, 1)[..., None]
    count = OUTCOMES // 2 if forecast.predictive.input_noise.any() else OUTCOMES
    shifts = draw_errors(learnt, count, rng).swapaxes(0, 1)[..., None]
    return np.array([measure(forecast.supposing(forecast.centre + each, left)) for each in shifts])
