"""Models that score parts from their scaled measurements. scikit-learn trains them; NumPy alone applies them.

A score is on the outcome's scale; for pass or fail that is 0 to 1, with the classes weighted equally.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, Self

import numpy as np

from setpoint.models_core.ctq.lasso import Singles
from setpoint.models_core.ctq.options import CtqOptions
from setpoint.models_core.ctq.outcomes import PartOutcome
from setpoint.models_core.ctq.regression import logistic
from setpoint.models_core.domain.arrays import Floats, Ints, StoredFloats, StoredInts, batches
from setpoint.models_core.domain.spec import Stored

# These bound the time and the stored size, however many rows there are.
MOST_ROWS_OF_A_TREE = 600
MOST_ROWS_OF_A_MACHINE = 3000
# More would serve steady causes better, and many weak or tangled ones worse.
SHARE_OF_REGRESSION = 0.25


@dataclass(frozen=True)
class TreeStyle:
    splitter: str
    share_of_columns: float
    smallest_leaf: int


EXTRA_TREES = TreeStyle("random", share_of_columns=1.0, smallest_leaf=6)


class Forest(Stored):
    """A forest whose trees draw equally from each class. The nodes of all trees are in one list.

    A node's `children` are left then right; a leaf is its own child. `numbers` holds a split's threshold
    or a leaf's value.
    """

    type: Literal["forest"] = "forest"
    roots: StoredInts
    children: StoredInts
    columns: StoredInts
    numbers: StoredFloats
    depth: int

    @classmethod
    def fit(
        cls, x: Singles, outcome: PartOutcome, options: CtqOptions, seed: int, *, style: TreeStyle
    ) -> Self:
        trees = _grow(x, outcome, options.trees, seed, style)
        sizes = [tree.node_count for tree in trees]
        roots = np.cumsum(sizes) - sizes
        left, right, columns, thresholds, values = (
            np.concatenate([getattr(tree, part) for tree in trees])
            for part in ("children_left", "children_right", "feature", "threshold", "value")
        )
        leaf = left < 0
        children = np.where(leaf, np.arange(len(leaf)), np.stack([left, right]) + np.repeat(roots, sizes))
        return cls(
            roots=roots,
            children=children.T.ravel(),
            columns=np.where(leaf, 0, columns),
            numbers=np.where(leaf, outcome.y.mean() + outcome.y.std() * values.ravel(), thresholds),
            depth=max(tree.max_depth for tree in trees),
        )

    def score(self, x: Singles) -> Floats:
        return np.concatenate([self._descend(x[some]) for some in batches(len(x), 8 * len(self.roots))])

    def _descend(self, x: Singles) -> Floats:
        cells, starts = x.ravel(), np.arange(len(x))[:, None] * x.shape[1]
        nodes = self.roots[None]
        for _ in range(max(self.depth, 1)):
            nodes = self.children[2 * nodes + (cells[starts + self.columns[nodes]] > self.numbers[nodes])]
        return self.numbers[nodes].mean(axis=1)


def _grow(x: Singles, outcome: PartOutcome, count: int, seed: int, style: TreeStyle) -> list[Any]:
    """Tree by tree: RandomForestRegressor cannot draw by class, and checks all the rows for every tree."""
    from sklearn import config_context
    from sklearn.tree import DecisionTreeRegressor

    random = np.random.RandomState(seed)
    each = min(outcome.rarest, MOST_ROWS_OF_A_TREE // len(outcome.members))
    draws = np.hstack([random.choice(rows, (count, each)) for rows in outcome.members])
    # Rounded, so that a change of units cannot tip the choice between two equally good splits.
    y = np.round(outcome.z_scores * 2**20) / 2**20
    grower = DecisionTreeRegressor(
        splitter=style.splitter,
        max_features=style.share_of_columns,
        min_samples_leaf=min(style.smallest_leaf, max(1, each // 4)),
        random_state=random,
    )
    with config_context(skip_parameter_validation=True):
        return [grower.fit(x[rows], y[rows], check_input=False).tree_ for rows in draws]


class SupportVectors(Stored):
    """A support vector machine with the kernel exp(−‖u − v‖² / columns)."""

    type: Literal["svm"] = "svm"
    vectors: StoredFloats
    weights: StoredFloats
    intercept: float

    @classmethod
    def fit(cls, x: Singles, outcome: PartOutcome, options: CtqOptions, seed: int) -> Self:
        rows = _at_most(MOST_ROWS_OF_A_MACHINE, outcome, seed)
        machine, offset, factor = outcome.rows(rows).support_vector_machine(
            x[rows].astype(float), 1 / x.shape[1]
        )
        return cls(
            vectors=machine.support_vectors_,
            weights=factor * machine.dual_coef_[0],
            intercept=offset + factor * machine.intercept_[0],
        )

    def score(self, x: Singles) -> Floats:
        return np.concatenate(
            [self._sum(x[some].astype(float)) for some in batches(len(x), len(self.weights))]
        )

    def _sum(self, x: Floats) -> Floats:
        vectors = self.vectors.reshape(-1, x.shape[1])
        distances = (x**2).sum(axis=1)[:, None] - 2 * x @ vectors.T + (vectors**2).sum(axis=1)
        return np.exp(-distances / x.shape[1]) @ self.weights + self.intercept


def _at_most(count: int, outcome: PartOutcome, seed: int) -> Ints:
    """Rows drawn without repeats, the rarer class before the other."""
    random = np.random.default_rng(seed)
    turns = np.empty(len(outcome.y))
    for rows in outcome.members:
        turns[rows] = random.permutation(len(rows))
    return np.sort(np.argsort(turns, kind="stable")[:count])


class LinearScore(Stored):
    """Ridge regression, with the penalty chosen by leave-one-out."""

    type: Literal["linear"] = "linear"
    slopes: StoredFloats
    intercept: float

    @classmethod
    def fit(cls, x: Singles, outcome: PartOutcome, options: CtqOptions, seed: int) -> Self:
        from sklearn.linear_model import RidgeCV

        ridge = RidgeCV(np.logspace(-1, 4, 11)).fit(x.astype(float), outcome.y, outcome.weights * len(x))
        return cls(slopes=ridge.coef_, intercept=ridge.intercept_)

    def score(self, x: Singles) -> Floats:
        return x @ self.slopes + self.intercept


class Blend(Stored):
    """A forest, which follows thresholds and interactions, with a regression on the clear causes alone.

    A term is the score of one of `columns`, or its distance from a centre if it has one.
    """

    type: Literal["blend"] = "blend"
    forest: Forest
    columns: list[int]
    centres: list[float | None]
    coefficients: StoredFloats
    gives_log_odds: bool
    share: float

    @classmethod
    def fit(
        cls, forest: Forest, x: Singles, outcome: PartOutcome, centres: Mapping[int, float | None]
    ) -> Self:
        coefficients, gives_log_odds = outcome.score_line(_terms(x, centres))
        return cls(
            forest=forest,
            columns=list(centres),
            centres=list(centres.values()),
            coefficients=coefficients,
            gives_log_odds=gives_log_odds,
            share=SHARE_OF_REGRESSION,
        )

    def score(self, x: Singles) -> Floats:
        line = _terms(x, dict(zip(self.columns, self.centres, strict=True))) @ self.coefficients
        regression = logistic(line) if self.gives_log_odds else line
        return self.share * regression + (1 - self.share) * self.forest.score(x)


def _terms(x: Singles, centres: Mapping[int, float | None]) -> Floats:
    terms = [x[:, at] if centre is None else np.abs(x[:, at] - centre) for at, centre in centres.items()]
    return np.column_stack([np.ones(len(x)), *terms])


Scorer = Blend | Forest | SupportVectors | LinearScore
SCORERS: dict[str, Callable[[Singles, PartOutcome, CtqOptions, int], Scorer]] = {
    "extra_trees": partial(Forest.fit, style=EXTRA_TREES),
    "forest": partial(Forest.fit, style=TreeStyle("best", share_of_columns=1 / 3, smallest_leaf=3)),
    "svm": SupportVectors.fit,
    "linear": LinearScore.fit,
}
