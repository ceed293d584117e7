"""Puts every measurement on one scale, as learnt from the training rows alone."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Literal

import numpy as np

from setpoint.models_core.ctq.lasso import Singles
from setpoint.models_core.domain.arrays import Floats, Ints, StoredFloats
from setpoint.models_core.domain.parallel import Item, Value, parallel_map
from setpoint.models_core.domain.spec import Stored

ScaleName = Literal["ranks", "zscore"]

KNOTS = 41
# On fewer, a column's time goes to Python, and threads gain nothing.
MANY_ROWS = 4000
# A value that few rows share would otherwise score so high that one failure among them looks like a cause.
LARGEST_SCORE = 3.5


class Scale(Stored):
    """A rising broken line from a measurement to its score, level beyond its ends. Missing scores 0."""

    values: StoredFloats
    scores: StoredFloats

    def apply(self, column: Floats) -> Floats:
        return np.where(np.isnan(column), 0, np.interp(column, self.values, self.scores))

    def value_at(self, score: float) -> float:
        return float(np.interp(score, self.scores, self.values))


def column_map(work: Callable[[Item], Value], columns: Sequence[Item], rows: int) -> list[Value]:
    return parallel_map(work, columns) if rows >= MANY_ROWS else [*map(work, columns)]


def fit_scale(column: Floats, name: ScaleName) -> Scale:
    ordered = np.sort(column[~np.isnan(column)])
    if len(ordered) == 0 or ordered[0] == ordered[-1]:
        return Scale(values=np.zeros(1), scores=np.zeros(1))
    return {"ranks": _normal_scores, "zscore": _z_scores}[name](ordered)


def apply_scales(scales: Sequence[Scale], x: Floats) -> Singles:
    scores = np.empty(x.shape[::-1], dtype=np.float32)

    def apply(index: int) -> None:
        scores[index] = scales[index].apply(x[:, index])

    column_map(apply, range(len(scales)), len(x))
    return np.ascontiguousarray(scores.T)


def _z_scores(ordered: Floats) -> Scale:
    ends = ordered[[0, -1]]
    return Scale(values=ends, scores=(ends - ordered.mean()) / ordered.std())


def _normal_scores(ordered: Floats) -> Scale:
    from scipy.special import ndtri

    values = np.unique(ordered[_knot_ranks(len(ordered))])
    middle_ranks = (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")) / 2
    scores = ndtri(middle_ranks / len(ordered))
    # Ties shrink the spread of normal scores, which would handicap a column with few values.
    every = np.interp(ordered, values, scores)
    standard = (scores - every.mean()) / every.std()
    return Scale(values=values, scores=standard.clip(-LARGEST_SCORE, LARGEST_SCORE))


@cache
def _knot_ranks(count: int) -> Ints:
    """Ranks evenly spaced in normal score, so that the tails keep their detail."""
    from scipy.special import ndtr, ndtri

    reach = ndtri(1 - 0.5 / count)
    return np.unique(np.rint(ndtr(np.linspace(-reach, reach, KNOTS)) * count - 0.5)).astype(np.intp)
