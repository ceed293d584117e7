"""The methods that put columns in order."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from models_core.domain.arrays import Flags, Floats, Ints
from models_core.selection.lasso import Singles, draw_rounds, split_lasso
from models_core.selection.options import CtqOptions, MethodName
from models_core.selection.outcomes import PartOutcome
from models_core.selection.refit import SHORTLIST, Refit
from models_core.selection.scaling import apply_scales, fit_scale
from models_core.selection.scorers import SCORERS, Scorer
from models_core.selection.two_sided import distances, turning_points

# The default penalty, in standard errors of an idle column's correlation with the outcome.
PENALTY_IN_ERRORS = 1.5


class Training:
    """Training rows, scaled and balanced. Everything that learns is given this and nothing else.

    The scorer takes `scores`. The search takes `x`, where a two-sided column is its distance from its centre.
    """

    def __init__(self, x: Floats, outcome: PartOutcome, options: CtqOptions, seed: int) -> None:
        self.scales = [fit_scale(column, options.scale) for column in x.T]
        self.scores = apply_scales(self.scales, x)
        self.outcome = outcome
        self.seed = seed
        self.penalty = options.penalty or PENALTY_IN_ERRORS * float(np.linalg.norm(outcome.weights))
        missing = np.isnan(x)
        ranked = options.scale == "ranks"
        self.centres = turning_points(self.scores, missing, outcome.standard("ranks")) if ranked else {}
        self.x = self._folded(self.scores, missing)
        self.balanced_scores, self.balanced_x, self.balanced = self.scores, self.x, outcome
        if options.balance == "smote":
            self.balanced_scores, self.balanced = outcome.oversample(self.scores, seed)
            made_up = len(self.balanced_scores) - len(x)
            self.balanced_x = self._folded(self.balanced_scores, np.pad(missing, [(0, made_up), (0, 0)]))

    def _folded(self, scores: Singles, missing: Flags) -> Singles:
        folded = scores.copy() if self.centres else scores
        for column, centre in self.centres.items():
            folded[:, column] = distances(scores[:, column], missing[:, column], centre)
        return folded

    @cached_property
    def correlations(self) -> Floats:
        """Of each column with the outcome. Their sizes are in the order of the pooled t statistics."""
        centred = self.x - self.x.mean(axis=0)
        y = self.outcome.standard("ranks")
        lengths = np.linalg.norm(centred, axis=0) * np.linalg.norm(y - y.mean())
        return (y - y.mean()) @ centred / np.maximum(lengths, 1e-12)

    def scorer(self, columns: Ints, options: CtqOptions) -> Scorer:
        return SCORERS[options.classifier](
            self.balanced_scores[:, columns], self.balanced, options, self.seed
        )

    def scaled(self, x: Floats, columns: Ints) -> Singles:
        return apply_scales([self.scales[column] for column in columns], x[:, columns])


@dataclass(frozen=True)
class Ranking:
    """`chosen` has a row for each bootstrap sample."""

    order: Ints
    coefficients: Floats
    chosen: Flags

    @property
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
    refit = Refit(training.x, training.outcome)
    leaders, next_place = refit.forward(ranking.order[:SHORTLIST])
    contests = refit.contests(leaders)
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
