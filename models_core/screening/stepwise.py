"""Stepwise regression on the full quadratic: the usual way to screen, shown as a baseline."""

import numpy as np
from scipy.special import fdtrc

from setpoint.models_core.domain.arrays import Flags, Floats
from setpoint.models_core.domain.sample import Sample
from setpoint.models_core.linear.terms import Basis
from setpoint.models_core.screening.candidates import Candidates

ENTER, LEAVE = 0.05, 0.10


class Stepwise:
    """Forward and backward selection among the full quadratic's columns, by sweeping their cross-products."""

    def __init__(self, sample: Sample, basis: Basis) -> None:
        self._rows = len(sample)
        points = sample.points
        data = np.column_stack([basis(points.x), (points.means - sample.y.mean()) / sample.y.std()])
        self._swept = data.T @ (points.weights[:, None] * data)
        self._swept[-1, -1] += points.pure_error_ss / sample.y.var()
        self._sizes = self._swept.diagonal().copy()
        self.inside = np.zeros(len(basis), dtype=bool)

    def select(self, always: Flags) -> Flags:
        for column in np.flatnonzero(always):
            self._sweep(column)
        for _ in range(4 * len(always)):
            p_values = self._p_values()
            leaving = np.where(self.inside & ~always, p_values, 0)
            entering = np.where(self.inside, 1, p_values)
            if leaving.max() > LEAVE:
                self._sweep(leaving.argmax())
            elif entering.min() < ENTER:
                self._sweep(np.argmax(entering <= entering.min() * (1 + 1e-6)))
            else:
                break
        return self.inside

    def _p_values(self) -> Floats:
        """Of each column's partial F test: to leave if it is inside, else to enter."""
        pivots, left = np.abs(self._swept.diagonal()[:-1]), self._swept[-1, -1]
        usable = self.inside | (pivots > 1e-9 * self._sizes[:-1])
        change = np.divide(self._swept[-1, :-1] ** 2, pivots, out=np.zeros(len(pivots)), where=usable)
        df = self._rows - self.inside.sum() - ~self.inside
        error = np.maximum(np.where(self.inside, left, left - change), 1e-10 * self._sizes[-1])
        return np.where(df > 0, fdtrc(1, np.maximum(df, 1), change * np.maximum(df, 1) / error), 1)

    def _sweep(self, column: np.intp) -> None:
        line, pivot = self._swept[column].copy(), self._swept[column, column]
        self._swept -= np.outer(line, line / pivot)
        self._swept[column] = self._swept[:, column] = line / abs(pivot)
        self._swept[column, column] = -1 / pivot
        self.inside[column] ^= True


def stepwise_columns(candidates: Candidates, basis: Basis) -> Flags:
    """The constant and the blocks always stay."""
    always = np.array([not term or term[0] >= candidates.count for term in basis.terms])[basis.owners]
    return Stepwise(candidates.blocked, basis).select(always)


def stepwise_factors(candidates: Candidates) -> frozenset[int] | None:
    """Those in any term that stepwise regression ends with; None when the quadratic is too large to try."""
    if (basis := candidates.basis("quadratic")) is None:
        return None
    terms = basis.owners[stepwise_columns(candidates, basis)]
    return frozenset(factor for term in terms for factor in basis.terms[term] if factor < candidates.count)
