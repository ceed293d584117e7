"""The methods that put columns in order."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from setpoint.models_core.ctq.lasso import draw_rounds, split_lasso
from setpoint.models_core.ctq.options import CtqOptions, MethodName
from setpoint.models_core.ctq.refit import SHORTLIST
from setpoint.models_core.ctq.training import Training
from setpoint.models_core.domain.arrays import Flags, Floats, Ints


@dataclass(frozen=True)
class Ranking:
    """`chosen` has a row for each bootstrap sample."""

    order: Ints
    coefficients: Floats
    chosen: Flags

    @cached_property
    def frequencies(self) -> Floats:
        return self.chosen.mean(axis=0)


def rank(training: Training, options: CtqOptions) -> Ranking:
    return _METHODS[options.method](training, options)


def _t_test(training: Training, options: CtqOptions) -> Ranking:
    order = np.argsort(-np.abs(training.correlations), kind="stable")
    return Ranking(order, training.correlations, (np.argsort(order) < options.max_features)[None])


def _lasso(training: Training, options: CtqOptions, *, bootstrap: bool, split: bool) -> Ranking:
    x, outcome = training.balanced_x, training.balanced
    samples, blocks = options.bootstrap_samples if bootstrap else 1, options.blocks if split else 1
    rounds = draw_rounds(outcome.classes, x.shape[1], samples, blocks, training.seed)
    found = split_lasso(x, outcome.standard(options.scale), outcome.weights, training.penalty, rounds)
    mean = found.mean(axis=0)
    return Ranking(np.lexsort([-np.abs(training.correlations), -np.abs(mean)]), mean, found != 0)


def _refitted(training: Training, options: CtqOptions) -> Ranking:
    """The regression's leaders, then the rest by their frequency times their chance of a place in it."""
    from scipy.special import softmax

    ranking = _lasso(training, options, bootstrap=True, split=True)
    leaders = training.refit.forward(ranking.order[:SHORTLIST])
    contests, next_place = training.refit.contests(leaders), training.refit.evidence(leaders)[0]
    chances = softmax(np.array([*contests.values(), next_place]) ** 2 / 2, axis=1).sum(axis=0)
    merit = chances * (ranking.frequencies + 1e-3)
    rest = ranking.order[np.argsort(-merit[ranking.order], kind="stable")]
    first = np.array(list(contests), dtype=np.intp)
    return replace(ranking, order=np.concatenate([first, rest[~np.isin(rest, first)]]))


_METHODS: dict[MethodName, Callable[[Training, CtqOptions], Ranking]] = {
    "bk_lasso_refit": _refitted,
    "bk_lasso": partial(_lasso, bootstrap=True, split=True),
    "bootstrap_lasso": partial(_lasso, bootstrap=True, split=False),
    "k_split_lasso": partial(_lasso, bootstrap=False, split=True),
    "lasso": partial(_lasso, bootstrap=False, split=False),
    "t_test": _t_test,
}
