"""The runs that will most improve the choice of setting, and how much they can."""

from dataclasses import dataclass

import numpy as np

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.progress import Progress, stage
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
# Of a larger batch, only this many runs or a third explore. The rest refine the fitted surface's answer.
FEW_RUNS = 4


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
    """`explorer` picks the first runs. The gains are over `model`'s best, by whichever of the two expects more."""
    runs = allowed(region, unconfirmed_wild_runs(model))[: count // 3]
    exploring = count if explorer is model else min(count, max(FEW_RUNS, count // 3))
    share = exploring / count
    runs, rivals = _extended(runs, exploring, explorer, region, yardstick, rng, stage(progress, 0, share))
    if exploring < count:
        runs = _extended(runs, count, model, region, yardstick, rng, stage(progress, share, 1))[0]
    views = [model] if explorer is model else [model, explorer]
    values = np.array([_worth(view, rivals, runs, yardstick, rng) for view in views])
    gain, greatest = values[:, 1:].max(axis=0) - values[0, 0]
    return Prospects(runs[rng.permutation(count)], gain, max(gain, greatest), rivals)


def _extended(
    runs: Floats,
    count: int,
    model: ProcessModel,
    region: Region,
    yardstick: Yardstick,
    rng: np.random.Generator,
    progress: Progress,
) -> tuple[Floats, Floats]:
    """`runs`, with more to make up `count`; and the contenders that those were chosen to tell apart."""
    rivals = contenders(model, region, yardstick.peaks, yardstick.utility, rng)
    rivals = rivals[np.sort(group_rows(rivals)[0])]
    candidates = np.vstack([rivals, allowed(region, region.sample(OTHER_CANDIDATES, rng)), runs])
    x = candidates[np.sort(group_rows(candidates)[0])]
    learning = Learning.of(Beliefs.at(model, x), len(rivals), yardstick.utility)
    if repeats_exactly(model):
        groups = group_rows(np.vstack([x, model.runs]).round(9))[1]
        learning.rule_out_repeats(np.isin(groups[: len(x)], groups[len(x) :]))
    for run in runs:
        learning.learn(int(np.abs(x - run).max(axis=1).argmin()), learning.surprises(rng))
    return np.vstack([runs, x[learning.pick(count - len(runs), rng, progress)]]), rivals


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
