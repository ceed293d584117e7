"""The runs that will most improve the choice of setting, and how much they can."""

from dataclasses import dataclass

import numpy as np

from setpoint.models_core.domain.arrays import Floats, Ints, batches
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
OUTCOMES = 256
# In each outcome, only this many rivals are measured: those that the quick utility puts first.
FINALISTS = 6
# Of a larger batch, only this many runs or a third explore. The rest refine the fitted surface's answer.
FEW_RUNS = 4


@dataclass(frozen=True)
class Prospects:
    """Expected gains on the yardstick: from these `runs`, and from knowing every mean exactly.

    The first of the `contenders` is today's best. On average, its true value is `optimism` below what is predicted.
    """

    runs: Floats
    gain: float
    greatest_gain: float
    optimism: float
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
    gain, greatest = values[:, 1:3].max(axis=0) - values[0, 0]
    return Prospects(runs[rng.permutation(count)], gain, max(gain, greatest), values[0, 3], rivals)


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
    """The first rival's now; the best rival's, once the runs are in and with every mean known; and the optimism."""
    size = len(rivals)
    learning = Learning.of(Beliefs.at(model, np.vstack([rivals, runs])), size, yardstick.utility)
    for run in range(len(runs)):
        learning.learn(size + run, np.zeros(learning.shifts.shape[:2]))
    now, after = (each[:, :size, :size] for each in (learning.beliefs.covariances, learning.covariances))
    forecast = model.predictive.at(rivals, Effort.SEARCH)
    moments, gains = learning.beliefs.moments.at(np.arange(size)), []
    soon = Outcomes.drawn(forecast, now, now - after, rng)
    # Each truth goes on from one of those outcomes, so that the two gains share most of their sampling error.
    truths = soon.shifts + draw_errors(after, soon.shifts.shape[1], rng)
    for outcomes in (soon, Outcomes(forecast, truths, np.zeros_like(soon.unresolved))):
        variances = moments.scatter + moments.model_variance * outcomes.unresolved
        utilities = yardstick.utility(moments.mean[:, None] + outcomes.shifts, variances[:, None])
        finalists = np.argsort(-utilities, axis=1, kind="stable")[:, :FINALISTS]
        values = outcomes.measured(yardstick.measure, np.pad(finalists, ((0, 0), (1, 0))))
        gains.append(np.mean(values.max(axis=1) - values[:, 0]))
    predicted = yardstick.measure(forecast)[0]
    # A chance is an average already. A desirability peaks on a target or a limit, which the true mean will miss.
    optimism = 0 if yardstick.name == "conformance" else max(predicted - values[:, 0].mean(), 0)
    return np.r_[predicted, predicted + np.array(gains), optimism]


@dataclass(frozen=True)
class Outcomes:
    """What a forecast might become once more is known.

    `shifts` move its means, by (response, outcome, setting), and the share `unresolved` of its model variance is left.
    """

    forecast: Forecast
    shifts: Floats
    unresolved: Floats

    @classmethod
    def drawn(cls, forecast: Forecast, now: Floats, learnt: Floats, rng: np.random.Generator) -> "Outcomes":
        """Once the part `learnt` of today's covariance is resolved."""
        before, resolved = (each.diagonal(axis1=1, axis2=2) for each in (now, learnt))
        count = OUTCOMES // 2 if forecast.predictive.input_noise.any() else OUTCOMES
        return cls(forecast, draw_errors(learnt, count, rng), (1 - resolved / (before + 1e-300)).clip(0, 1))

    def measured(self, measure: Measure, settings: Ints) -> Floats:
        """At the `settings` (outcome or 1, any) of the forecast."""
        outcomes, settings = np.broadcast_arrays(np.arange(self.shifts.shape[1])[:, None], settings)
        forecast, values = self.forecast, []
        left = forecast.model_variance * self.unresolved[..., None]
        for part in batches(settings.size, 16 * len(forecast.nodes.weights) * len(left)):
            own = settings.ravel()[part]
            centre = forecast.centre[:, own] + self.shifts[:, outcomes.ravel()[part], own, None]
            values.append(measure(forecast.supposing(centre, left[:, own], own)))
        return np.concatenate(values).reshape(settings.shape)
