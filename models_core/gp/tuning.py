"""Finds a Gaussian process's length scales and nugget by damped Newton steps."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.linalg import lapack

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.gp.kernels import ShapeName
from setpoint.models_core.gp.process import GaussianProcess
from setpoint.models_core.gp.restarts import fresh_starts
from setpoint.models_core.gp.runs import Runs

CriterionName = Literal["likelihood", "leave_one_out"]
CRITERIA: dict[
    CriterionName, tuple[Callable[[GaussianProcess], float], Callable[[GaussianProcess], Floats]]
] = {
    "likelihood": (GaussianProcess.deviance, GaussianProcess.gradient),
    "leave_one_out": (GaussianProcess.left_out_deviance, GaussianProcess.left_out_gradient),
}
MAX_STEPS = 60
# A fresh start that has not paid off by now is falling back.
TRIAL_STEPS = 3
LONGEST_STEP = 3.0
# In deviance, where 1 is a standard error.
TOLERANCE = 0.15
# Above this many points, and 30 for each factor, tuning on a third of them first saves most of the costly steps.
WARM_START_POINTS = 150


@dataclass(frozen=True)
class Normal:
    mean: float
    sd: float


@dataclass(frozen=True)
class Prior:
    """Normal distributions for each log θ, for log Σθ and for the log nugget.

    The first is wide and low, so that an inert factor can vanish. The second keeps the surface as a whole
    from going flat or rough on thin evidence. The third calls a wiggle noise until the runs show otherwise.
    """

    rate: Normal = Normal(-6.0, 6.0)
    total_rate: Normal = Normal(1.0, 0.8)
    nugget: Normal = Normal(-0.5, 3.0)

    def penalty(self, logs: Floats) -> tuple[float, Floats, Floats]:
        """−2·log-density, its gradient, and a Hessian that is never negative."""
        gaps, weights = logs - self.rate.mean, np.full(len(logs), 2 / self.rate.sd**2)
        gaps[-1], weights[-1] = logs[-1] - self.nugget.mean, 2 / self.nugget.sd**2
        shares = np.exp(logs)
        shares[-1] = 0
        total = shares.sum()
        shares /= total
        gap, weight = np.log(total) - self.total_rate.mean, 2 / self.total_rate.sd**2
        hessian = np.diag(weights) + weight * shares[:, None] * shares
        return (weights @ gaps**2 + weight * gap**2) / 2, weights * gaps + weight * gap * shares, hessian


# For narrow peaks: every factor counts, and a wiggle is shape until the runs show otherwise.
SHARP = Prior(rate=Normal(1.0, 1.2), total_rate=Normal(2.0, 3.0), nugget=Normal(-4.0, 1.5))


@dataclass(frozen=True)
class Tuned:
    """`score` is the criterion plus the prior's penalty; `curvature` is its Hessian in the logs."""

    process: GaussianProcess
    score: float
    curvature: Floats


@dataclass(frozen=True)
class Tuner:
    """`sampled_slopes` halves the cost of a step on many runs. Each is still judged by the exact likelihood."""

    shape: ShapeName = "matern"
    criterion: CriterionName = "likelihood"
    prior: Prior = Prior()
    tolerance: float = TOLERANCE
    sampled_slopes: bool = False

    def tune(self, runs: Runs, trend: Floats, start: Floats | None = None) -> Tuned:
        """From `start`, the nearest optimum. With none, also looks for effects that were taken for noise."""
        if start is not None:
            return self._settle(GaussianProcess(runs, trend, self.shape, start))
        tuned = self.tune(runs, trend, self._start(runs))
        while better := self._restarted(tuned):
            tuned = better
        return tuned

    def _restarted(self, tuned: Tuned) -> Tuned | None:
        runs, trend = tuned.process.runs, tuned.process.trend
        for start in fresh_starts(tuned.process):
            trial = self._settle(GaussianProcess(runs, trend, self.shape, start), TRIAL_STEPS)
            if trial.score < tuned.score - 1:
                return self._settle(trial.process)
        return None

    def _settle(self, process: GaussianProcess, steps: int = MAX_STEPS) -> Tuned:
        score, pull, stiffness = self._assess(process)
        for _ in range(steps):
            slopes = (
                process.sampled_gradient() if self.sampled_slopes else CRITERIA[self.criterion][1](process)
            )
            gradient, curvature = slopes + pull, process.curvature() + stiffness
            step = _newton_step(curvature, slopes, pull)
            if -gradient @ step < self.tolerance or not (better := self._descend(process, score, step)):
                break
            process, (score, pull, stiffness) = better
        return Tuned(process, score, curvature)

    def _assess(self, process: GaussianProcess) -> tuple[float, Floats, Floats]:
        penalty, pull, stiffness = self.prior.penalty(process.logs)
        return CRITERIA[self.criterion][0](process) + penalty, pull, stiffness

    def _descend(
        self, process: GaussianProcess, score: float, step: Floats
    ) -> tuple[GaussianProcess, tuple[float, Floats, Floats]] | None:
        step = step / max(1, np.abs(step).max() / LONGEST_STEP)
        for share in (1, 0.4, 0.15, 0.05, 0.01):
            try:
                trial = GaussianProcess(process.runs, process.trend, self.shape, process.logs + share * step)
            except np.linalg.LinAlgError:
                continue
            if (assessed := self._assess(trial))[0] < score:
                return trial, assessed
        return None

    def _start(self, runs: Runs) -> Floats:
        if len(runs) <= max(WARM_START_POINTS, 30 * runs.factor_count):
            return _first_guess(runs)
        some = runs.points(runs.spread_out(len(runs) // 3))
        logs = self.tune(some, np.ones((len(some), 1))).process.logs
        # A factor that the few points could not see must be able to come back.
        return np.append(np.maximum(logs[:-1], -8.0), logs[-1])


def _first_guess(runs: Runs) -> Floats:
    """Half of Σθ shared equally, and half by the factors' overall slopes."""
    slopes = ((runs.y - runs.y.mean()) @ runs.u) ** 2 @ runs.membership + 1e-9
    return np.append(np.log(0.75 * (1 / len(slopes) + slopes / slopes.sum())), -3.5)


def _newton_step(curvature: Floats, slopes: Floats, pull: Floats) -> Floats:
    """`slopes` are the criterion's, and `pull` is the prior's."""
    gradient, damped = slopes + pull, curvature.copy()
    # Damping each setting by its own slope keeps one flat direction from stunting the others.
    damping = np.abs(gradient) / LONGEST_STEP
    # A vanishing factor's deviance is c·θ, whose curvature in log θ the average information leaves out.
    damping[:-1] += np.sqrt(np.maximum(slopes, 0) * np.maximum(-pull, 0))[:-1]
    damped.flat[:: len(damped) + 1] += damping
    return lapack.dgesv(damped, -gradient)[2]
