"""Finds the factors that a kernel model's restricted likelihood needs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import TypeVar

import numpy as np

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.parallel import parallel_map
from setpoint.models_core.domain.progress import Progress, silent
from setpoint.models_core.domain.shared_error import RowCovariance
from setpoint.models_core.gp.process import LEAST_SQUARES, GaussianProcess
from setpoint.models_core.gp.runs import Runs
from setpoint.models_core.gp.tuning import Normal, Prior, Tuner

Factors = frozenset[int]
Move = TypeVar("Move")
# Wider than Kriging's: here the likelihood must speak for itself.
TUNER = Tuner("matern", prior=Prior(Normal(-2.0, 6.0), Normal(0.5, 1.5), Normal(-2.0, 4.0)))
# The 1% point of χ² on one df.
THRESHOLD = 6.6
# A loss of deviance too small to be worth comparing with the other factors'.
NEGLIGIBLE = 2.0
# The share of the threshold that each kept factor must add to the joint evidence against a constant.
JOINT = 0.5
# Log θ at which a returning factor starts: as a gentle slope, a marked curve, and a wave.
ENTRIES = (-3.0, 0.5, 2.5)
# From this many settings on, a fresh start is first followed on a third of them, at a twentieth of the cost.
MANY_SETTINGS = 450
# The scout follows a start only while a step promises this much deviance, so it gives up no effect too weak for it.
SCOUT = replace(TUNER, tolerance=THRESHOLD)
# In log θ: a factor this far below the steepest is flat.
FLAT = 5.0


def threshold_for(candidates: int) -> float:
    """Beyond seven candidates it rises, so that the chance of any false alarm does not."""
    return THRESHOLD + 2 * np.log(max(candidates / 7, 1))


@dataclass(frozen=True)
class Fit:
    """`logs` has a place for every factor, kept or not, and then the nugget."""

    factors: Factors
    deviance: float
    logs: Floats


class Elimination:
    """Searches the sets of factors by steps."""

    def __init__(self, runs: Runs) -> None:
        self._runs, self._trend = runs, np.ones((len(runs), 1))
        self._candidates = frozenset(range(runs.factor_count))
        self._tried: set[tuple[Factors, Factors, float | None]] = set()
        self._best: dict[Factors, Fit] = {}
        self.threshold = threshold_for(runs.factor_count)
        many = len(runs) >= MANY_SETTINGS
        self._tuner = replace(TUNER, sampled_slopes=many)
        self._scouted = runs.points(runs.spread_out(len(runs) // 3)) if many else None

    def search(self, progress: Progress = silent) -> Fit:
        """Drops factors while that costs little, lets any return that earns it, then tests against none."""
        among = self._candidates
        fit, done = self._first_fit(among), 0.0
        while self.cost(neighbour := self._next(fit, among)) < self.cost(fit):
            fit = neighbour
            progress(done := max(done, 1 - len(fit.factors) / len(among)))
        # Among many factors, a few can always be found that fit noise together and seem to need each other.
        nothing = self._tune(frozenset(), fit.logs)
        needed = self.threshold * (1 + JOINT * len(fit.factors))
        return fit if nothing.deviance - fit.deviance > needed else nothing

    def _next(self, fit: Fit, among: Factors) -> Fit:
        """The first better fit one step away, trying the likeliest steps first; `fit` if there is none."""
        flattest_first = sorted(fit.factors, key=lambda factor: (fit.logs[factor].round(6), factor))
        flat = {factor for factor in fit.factors if fit.logs[factor] < fit.logs[flattest_first[-1]] - FLAT}
        if self._scouted is not None and len(flat) > 1:
            together = self._move(fit, fit.factors - flat, None)
            if together.deviance < fit.deviance + THRESHOLD:
                return together
        for factor in flattest_first[:1]:
            if (first := self._without(fit, factor)).deviance < fit.deviance + NEGLIGIBLE:
                return first
        best = min([fit, *self._each(partial(self._without, fit), flattest_first)], key=self.cost)
        if best is fit:
            others = sorted(among - fit.factors)
            returns = self._each(partial(self._with, fit), others)
            swaps = self._each(partial(self._swapped, fit), list(product(flattest_first, others)))
            best = min([fit, *returns, *swaps], key=self.cost)
        return best

    def widened(self, fit: Fit, factors: Factors) -> Fit:
        """The fit with more factors."""
        if factors == fit.factors:
            return fit
        return min((self._move(fit, factors, entry) for entry in ENTRIES), key=self.cost)

    def evidence(self, fit: Fit) -> list[float]:
        """For each factor, the deviance without it less the deviance with it, the others being as in `fit`."""
        return [
            self._without(fit, factor).deviance - fit.deviance
            if factor in fit.factors
            else fit.deviance - self._with(fit, factor).deviance
            for factor in sorted(self._candidates)
        ]

    def stand_ins(self, fit: Fit) -> list[tuple[int, int]]:
        """Pairs of a kept factor and a dropped one that explains the runs as well in its place."""
        pairs = list(product(sorted(fit.factors), sorted(self._candidates - fit.factors)))
        swaps = self._each(partial(self._swapped, fit), pairs)
        return [
            pair for pair, swap in zip(pairs, swaps, strict=True) if swap.deviance < fit.deviance + NEGLIGIBLE
        ]

    def cost(self, fit: Fit) -> float:
        return round(fit.deviance + self.threshold * len(fit.factors), 6)

    def _each(self, make: Callable[[Move], Fit], moves: Sequence[Move]) -> list[Fit]:
        """Each move must lead to a different set of factors, so that their order cannot matter."""
        return parallel_map(make, moves, settings=len(self._runs))

    def _first_fit(self, factors: Factors) -> Fit:
        """From Kriging's own start and from a rough one, which sees more effects that have no overall slope."""
        runs, places = _reduced(self._runs, factors)
        rough = np.append(np.full(self._runs.factor_count, np.log(8 / runs.factor_count)), -2.0)
        usual = rough.copy()
        usual[places] = self._tuner.tune(runs, self._trend).process.logs
        starts = usual, self._scout(factors, rough)
        return min((self._tune(factors, start) for start in starts), key=self.cost)

    def _without(self, fit: Fit, factor: int) -> Fit:
        return self._move(fit, fit.factors - {factor}, None)

    def _with(self, fit: Fit, factor: int) -> Fit:
        return self.widened(fit, fit.factors | {factor})

    def _swapped(self, fit: Fit, pair: tuple[int, int]) -> Fit:
        kept, other = pair
        factors, logs = fit.factors - {kept} | {other}, fit.logs.copy()
        logs[other] = logs[kept]
        # Only a swap that is nearly as good untuned is worth tuning.
        if (few := self._scouted) is not None and (
            _untuned(few, factors, logs) > _untuned(few, fit.factors, fit.logs) + 4 * THRESHOLD
        ):
            return Fit(factors, np.inf, logs)
        untuned = _untuned(self._runs, factors, logs)
        hopeless = untuned > fit.deviance + 2 * THRESHOLD
        return Fit(factors, untuned, logs) if hopeless else self._move(fit, factors, logs[kept])

    def _move(self, fit: Fit, factors: Factors, entry: float | None) -> Fit:
        """The best fit known for `factors`, once tuning has been tried from `fit`."""
        if (key := (fit.factors, factors, entry)) not in self._tried:
            self._tried.add(key)
            start, new = fit.logs.copy(), list(factors - fit.factors)
            start[new] = entry
            start = self._scout(factors, start)
            if entry in ENTRIES[1:] and factors in self._best:
                self._challenge(factors, start, new)
            else:
                self._tune(factors, start)
        return self._best[factors]

    def _challenge(self, factors: Factors, start: Floats, new: list[int]) -> None:
        """A steep entry mostly sinks along the gentlest one's path, so it is followed on only if it nearly leads."""
        if start[new].max() >= ENTRIES[0]:
            rough = _tuned(replace(self._tuner, tolerance=THRESHOLD), self._runs, factors, start)
            if rough.deviance < self._best[factors].deviance + NEGLIGIBLE:
                self._tune(factors, rough.logs)

    def _scout(self, factors: Factors, start: Floats) -> Floats:
        """Where tuning goes from `start`, as far as a third of the settings leave no doubt of it."""
        if self._scouted is None or not factors:
            return start
        return _tuned(SCOUT, self._scouted, factors, start).logs

    def _tune(self, factors: Factors, start: Floats) -> Fit:
        fit = _tuned(self._tuner, self._runs, factors, start)
        self._best[factors] = min(self._best.get(factors, fit), fit, key=self.cost)
        return fit


def _tuned(tuner: Tuner, runs: Runs, factors: Factors, start: Floats) -> Fit:
    (runs, places), logs = _reduced(runs, factors), start.copy()
    if not runs.factor_count:
        logs[-1] = 1.0
        return Fit(factors, constant_deviance(runs), logs)
    process = tuner.tune(runs, np.ones((len(runs), 1)), start[places]).process
    logs[places] = process.logs
    return Fit(factors, process.deviance(), logs)


def _reduced(runs: Runs, factors: Factors) -> tuple[Runs, list[int]]:
    """With the places of its logs."""
    kept = sorted(factors)
    return runs.factors(kept), [*kept, -1]


def _untuned(runs: Runs, factors: Factors, logs: Floats) -> float:
    runs, places = _reduced(runs, factors)
    return GaussianProcess(runs, np.ones((len(runs), 1)), TUNER.shape, logs[places]).deviance()


def constant_deviance(runs: Runs) -> float:
    """What `GaussianProcess.deviance` tends to as the kernel vanishes."""
    df, covariance = len(runs) - 1 + runs.pure_error_df, RowCovariance(runs.weights, runs.shared)
    constant, y = covariance.whiten(np.column_stack([np.ones(len(runs)), runs.y])).T
    squares = np.sum((y - constant * (constant @ y) / (constant @ constant)) ** 2) + runs.pure_error_ss
    return (
        df * np.log((squares + LEAST_SQUARES) / df) + covariance.log_determinant + np.log(constant @ constant)
    )
