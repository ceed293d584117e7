"""The runs that will most improve the choice of setting, and how much they can."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.progress import Progress
from setpoint.models_core.domain.sample import group_rows
from setpoint.models_core.optimize.next_runs.contenders import Beliefs, Utility, contenders, draw_errors
from setpoint.models_core.optimize.next_runs.knowledge_gradient import Learning
from setpoint.models_core.optimize.region import Region
from setpoint.models_core.predictive.distribution import Forecast
from setpoint.models_core.predictive.process_model import ProcessModel
from setpoint.models_core.predictive.quadrature import Effort

# Runs may also go where the optimum will not be: a polynomial learns most at the edges.
OTHER_CANDIDATES = 150
OUTCOMES = 256


@dataclass(frozen=True)
class Yardstick:
    """`measure` is what is reported, from the distribution; `utility` is its quick stand-in."""

    name: str
    measure: Callable[[Forecast], Floats]
    utility: Utility


@dataclass(frozen=True)
class Prospects:
    """Expected gains on the yardstick: from these `runs`, and from knowing every mean exactly.

    `truth` is a 90% interval for what the first of the `contenders`, today's best, would then prove to be worth.
    """

    runs: Floats
    gain: float
    greatest_gain: float
    truth: Floats
    contenders: Floats


def plan_next_runs(
    model: ProcessModel,
    region: Region,
    peaks: Floats,
    yardstick: Yardstick,
    count: int,
    rng: np.random.Generator,
    progress: Progress,
) -> Prospects:
    rivals = contenders(model, region, peaks, yardstick.utility, rng)
    rivals = rivals[group_rows(rivals)[0]]
    others = region.sample(OTHER_CANDIDATES, rng)
    beliefs = Beliefs.at(model, np.vstack([rivals, others[region.contains(others)]]))
    learning = Learning.of(beliefs, len(rivals), yardstick.utility)
    runs = beliefs.x[learning.pick(count, rng, progress)]

    now, after = (
        each[:, : len(rivals), : len(rivals)] for each in (beliefs.covariances, learning.covariances)
    )
    forecast = model.predictive.at(rivals, Effort.SEARCH)
    planned, complete = (_outcomes(forecast, yardstick, now, learnt, rng) for learnt in (now - after, now))
    gain, greatest = (float(np.mean(values.max(axis=1) - values[:, 0])) for values in (planned, complete))
    truth = np.quantile(complete[:, 0], [0.05, 0.95]).clip(0, 1)
    return Prospects(runs[rng.permutation(count)], gain, max(gain, greatest), truth, rivals)


def _outcomes(
    forecast: Forecast, yardstick: Yardstick, now: Floats, learnt: Floats, rng: np.random.Generator
) -> Floats:
    """By (outcome, setting): the yardstick as it would be once that much covariance is resolved."""
    before, resolved = (each.diagonal(axis1=1, axis2=2) for each in (now, learnt))
    left = forecast.model_variance * (1 - resolved / (before + 1e-300)).clip(0, 1)[..., None]
    count = OUTCOMES // 4 if forecast.predictive.input_noise.any() else OUTCOMES
    shifts = draw_errors(learnt, count, rng).swapaxes(0, 1)[..., None]
    return np.array([yardstick.measure(forecast.supposing(forecast.centre + each, left)) for each in shifts])
