"""Which terms of a model a design can estimate, and how precisely."""

from dataclasses import dataclass

import numpy as np

from setpoint.models_core.designs.candidates import even_sample
from setpoint.models_core.designs.problem import DesignProblem
from setpoint.models_core.domain.arrays import Floats, Ints
from setpoint.models_core.linear.terms import Basis, Order, Term, contrasts

# The share of a column's length that must be its own.
INDEPENDENT = 1e-7


@dataclass(frozen=True)
class Estimability:
    """`basis` holds the estimable terms; `dispersion` is their block of (XᵀX)⁻¹, with the blocks in X.

    `lost` are the terms that this design cannot estimate. `impossible` are those that none could, because
    constraints or steps tie them to earlier terms. `sample` is spread evenly over the region.
    """

    basis: Basis
    dispersion: Floats
    error_df: int
    lost: list[Term]
    impossible: list[Term]
    sample: Floats

    @classmethod
    def of(cls, problem: DesignProblem, order: Order, x: Floats, blocks: Ints) -> "Estimability":
        sample, wanted = even_sample(problem.region, problem.rng()), problem.basis(order)
        between = contrasts(blocks, problem.options.blocks)
        kept = _independent_terms(wanted, x, between)
        possible = kept if kept == wanted.terms else _independent_terms(wanted, sample, sample[:, :0])
        basis = Basis(problem.space, kept)
        root = np.linalg.inv(np.linalg.qr(np.hstack([basis(x), between]), mode="r"))[: len(basis)]
        return cls(
            basis,
            root @ root.T,
            len(x) - root.shape[1],
            [term for term in possible if term not in kept],
            [term for term in wanted.terms if term not in possible and term not in kept],
            sample,
        )

    def prediction_variance(self, x: Floats) -> Floats:
        """In units of the noise's variance."""
        rows = self.basis(x)
        return np.vecdot(rows @ self.dispersion, rows)


def _independent_terms(basis: Basis, x: Floats, given: Floats) -> list[Term]:
    """Takes the terms in order, each if all its columns add something to those before and to `given`."""
    matrix, kept = basis(x), []
    span, used = np.zeros((len(x), given.shape[1] + len(basis)), order="F"), given.shape[1]
    span[:, :used] = np.linalg.qr(given).Q
    for index, term in enumerate(basis.terms):
        own = matrix[:, basis.owners == index]
        if used + own.shape[1] > len(x):
            continue
        for _ in range(2):
            own = own - span[:, :used] @ (span[:, :used].T @ own)
        added, triangle = np.linalg.qr(own)
        if np.abs(np.diag(triangle)).min() > INDEPENDENT * np.sqrt(len(x)):
            span[:, used : used + own.shape[1]] = added
            used += own.shape[1]
            kept.append(term)
    return kept
