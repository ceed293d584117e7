"""Signs that no single reading shows: the difference of twin sensors, and a reading's being blank.

There can be more of them than measurements, and each would raise the bar that every real cause must pass.
So they are found without the outcome, and only those with strong evidence of their own join the search.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Self

import numpy as np

from setpoint.models_core.ctq.lasso import Singles
from setpoint.models_core.ctq.outcomes import PartOutcome
from setpoint.models_core.ctq.scaling import (
    LARGEST_SCORE,
    Scale,
    ScaleName,
    apply_scales,
    column_map,
    fit_scale,
)
from setpoint.models_core.domain.arrays import Flags, Floats, Ints, batches
from setpoint.models_core.domain.spec import Stored

# Below this correlation, each of two sensors shows enough of their difference to be found alone.
TWIN_CORRELATION = 0.7
MOST_TWINS_OF_A_SENSOR = 10
ROWS_TO_FIND_TWINS = 500
FEWEST_VALUES_OF_A_TWIN = 8
# The chance that some difference, or some blank, joins the search when none has a bearing on the outcome.
CHANCE_ADMISSION = 0.02


class Pattern(Stored):
    """The score of `column` less `sign` times that of its `twin`; without a twin, whether `column` is blank."""

    column: int
    twin: int | None = None
    sign: float = 1
    mean: float
    spread: float

    @property
    def columns(self) -> list[int]:
        return [self.column] if self.twin is None else [self.column, self.twin]

    def unknown(self, missing: Flags) -> Flags:
        """(n,) from the (n, p) cells that have no value."""
        if self.twin is None:
            return np.zeros(len(missing), dtype=bool)
        return missing[:, self.column] | missing[:, self.twin]

    def apply(self, scores: Singles, missing: Flags) -> Singles:
        """(n,) standard scores from the (n, p) scores of the measurements; 0 where unknown."""
        if self.twin is None:
            raw = missing[:, self.column].astype(np.float32)
        else:
            raw = scores[:, self.column] - self.sign * scores[:, self.twin]
        standard = ((raw - self.mean) / self.spread).clip(-LARGEST_SCORE, LARGEST_SCORE)
        return np.where(self.unknown(missing), np.float32(0), standard)


@dataclass(frozen=True)
class Scaled:
    """Measurements as (n, p) scores, and their patterns. Nothing here has seen the outcome.

    `difference_scores` is (n, len(differences)).
    """

    scales: list[Scale]
    scores: Singles
    missing: Flags
    blanks: list[Pattern]
    differences: list[Pattern]
    difference_scores: Singles

    @classmethod
    def of(
        cls, x: Floats, is_reading: Flags, scale: ScaleName, learn_from: Flags | slice = slice(None)
    ) -> Self:
        """`is_reading` is (p,), and false for the level of a text column, which has no patterns."""
        scales = column_map(lambda column: fit_scale(column[learn_from], scale), list(x.T), len(x))
        scores, missing = apply_scales(scales, x), np.isnan(x)
        shares = missing[learn_from].mean(axis=0)
        blanks = [
            Pattern(column=column, mean=share, spread=(share * (1 - share)) ** 0.5)
            for column, share in enumerate(shares.tolist())
            if is_reading[column] and 0 < share < 1
        ]
        differences = _differences(scores[learn_from], missing[learn_from], is_reading)
        return cls(scales, scores, missing, blanks, differences, apply_patterns(differences, scores, missing))

    def rows(self, keep: Flags) -> Self:
        return replace(
            self,
            scores=self.scores[keep],
            missing=self.missing[keep],
            difference_scores=self.difference_scores[keep],
        )

    def with_patterns(self, patterns: Sequence[Pattern]) -> tuple[Singles, Flags]:
        """The scores and the unknown cells, both (n, p + len(patterns))."""
        if not patterns:
            return self.scores, self.missing
        return (
            np.hstack([self.scores, apply_patterns(patterns, self.scores, self.missing)]),
            np.column_stack([self.missing, *(pattern.unknown(self.missing) for pattern in patterns)]),
        )

    def telling_patterns(self, outcome: PartOutcome) -> list[Pattern]:
        return [*self._telling_differences(outcome), *self._telling_blanks(outcome)]

    def _telling_blanks(self, outcome: PartOutcome) -> list[Pattern]:
        z = outcome.flag_evidence(self.missing)
        least = _bonferroni(len(self.blanks))
        return [blank for blank in self.blanks if z[blank.column] > least]

    def _telling_differences(self, outcome: PartOutcome) -> list[Pattern]:
        """A cause's difference from its twin echoes the cause, so a difference must tell more than either twin."""
        y = outcome.standard("ranks")
        z = _one_or_two_sided_z(self.difference_scores, y)
        return [
            self.differences[at]
            for at in np.flatnonzero(z > _bonferroni(2 * len(z)))
            if z[at] > _one_or_two_sided_z(self.scores[:, self.differences[at].columns], y).max()
        ]


def apply_patterns(patterns: Sequence[Pattern], scores: Singles, missing: Flags) -> Singles:
    """(n, len(patterns))."""
    scores, missing = np.asfortranarray(scores), np.asfortranarray(missing)
    values = np.empty((len(patterns), len(scores)), dtype=np.float32)
    for row, pattern in zip(values, patterns, strict=True):
        row[:] = pattern.apply(scores, missing)
    return np.ascontiguousarray(values.T)


def _bonferroni(count: int) -> float:
    return -NormalDist().inv_cdf(CHANCE_ADMISSION / 2 / max(count, 1))


def _one_or_two_sided_z(scores: Singles, y: Floats) -> Floats:
    """For each column, the greater |z| of its score and of its score's size."""
    centred, ones = (y - y.mean()).astype(np.float32), np.ones(len(y), dtype=np.float32)
    squares = np.einsum("ij,ij->j", scores, scores)
    z = [
        np.abs(centred @ values) / np.sqrt(np.maximum(squares - (ones @ values) ** 2 / len(y), 1e-3))
        for values in (scores, np.abs(scores))
    ]
    return np.max(z, axis=0) / max(y.std(), 1e-12)


def _differences(scores: Singles, missing: Flags, is_reading: Flags) -> list[Pattern]:
    """Of the closest twins, about as many as there are columns at most."""
    step = -(-len(scores) // ROWS_TO_FIND_TWINS)
    sample, present = scores[::step].T.copy(), ~missing[::step].T.copy()
    value_counts = 1 + np.count_nonzero(np.diff(np.sort(sample)), axis=1)
    first, second = _likely_twins(
        sample, np.flatnonzero(is_reading & (value_counts >= FEWEST_VALUES_OF_A_TWIN))
    )
    correlations = np.zeros(len(first))
    for some in batches(len(first), sample.shape[1]):
        a, b = (sample[own[some]] * present[other[some]] for own, other in ((first, second), (second, first)))
        correlations[some] = np.vecdot(a, b) / np.sqrt(np.vecdot(a, a) * np.vecdot(b, b) + 1e-12)
    closest = np.argsort(-np.abs(correlations), kind="stable")[: max(len(sample), 100)]
    scores, missing = np.asfortranarray(scores), np.asfortranarray(missing)
    differences = []
    for at in np.sort(closest[np.abs(correlations[closest]) >= TWIN_CORRELATION]):
        column, twin, sign = int(first[at]), int(second[at]), float(np.sign(correlations[at]))
        values = (scores[:, column] - sign * scores[:, twin])[~(missing[:, column] | missing[:, twin])]
        # Copies of one reading differ by rounding alone.
        if (spread := float(values.std())) > 0.01:
            differences.append(
                Pattern(column=column, twin=twin, sign=sign, mean=float(values.mean()), spread=spread)
            )
    return differences


def _likely_twins(sample: Singles, columns: Ints) -> tuple[Ints, Ints]:
    """Pairs, each once. Missing cells score 0 and weaken this correlation, so the bar here is lower."""
    directions = sample[columns] / np.linalg.norm(sample[columns], axis=1, keepdims=True)
    pairs = set()
    for some in batches(len(columns), len(columns)):
        for column, closeness in zip(
            columns[some].tolist(), np.abs(directions[some] @ directions.T), strict=True
        ):
            near = np.flatnonzero(closeness >= 0.8 * TWIN_CORRELATION)
            nearest = columns[near[np.argsort(-closeness[near], kind="stable")[: MOST_TWINS_OF_A_SENSOR + 1]]]
            pairs |= {(min(column, twin), max(column, twin)) for twin in nearest.tolist() if twin != column}
    first, second = np.array(sorted(pairs), dtype=np.intp).reshape(-1, 2).T
    return first, second
