"""Which terms of a model a design can estimate, and how precisely."""

from dataclasses import dataclass

import numpy as np

from setpoint.models_core.designs.candidates import even_sample
from setpoint.models_core.designs.problem import DesignProblem
from setpoint.models_core.designs.whole_plots import whitened
from setpoint.models_core.domain.arrays import Floats, Ints
from setpoint.models_core.linear.reml import Satterthwaite
from setpoint.models_core.linear.terms import Basis, Order, Term, contrasts

# The share of a column's length that must be its own.
INDEPENDENT = 1e-7


@dataclass(frozen=True)
class Estimability:
    """`basis` holds the estimable terms; `dispersion` is their block of (XᵀV⁻¹X)⁻¹, with the blocks in X.

    V is the identity unless there are whole plots. Then `error_df` are within them, and `whole_plot_df` among them.
    `lost` are the terms that this design cannot estimate. `impossible` are those that none could, because
    constraints or steps tie them to earlier terms. `sample` is spread evenly over the region.
    """

    basis: Basis
    dispersion: Floats
    error_df: int
    whole_plot_df: int
    satterthwaite: Satterthwaite
    lost: list[Term]
    impossible: list[Term]
    sample: Floats

    @classmethod
    def of(
        cls, problem: DesignProblem, order: Order, x: Floats, blocks: Ints, plots: Ints | None
    ) -> "Estimability":
        sample, wanted = even_sample(problem.region, problem.rng()), problem.basis(order)
        between = contrasts(blocks, problem.options.blocks)
        kept = _independent_terms(wanted, x, between)
        possible = kept if kept == wanted.terms else _independent_terms(wanted, sample, sample[:, :0])
        basis = Basis(problem.space, kept)
        matrix = np.hstack([basis(x), between])
        indicators = x[:, :0] if plots is None else np.eye(plots.max() + 1)[plots]
        if plots is not None:
            matrix, indicators = (
                whitened(each, plots, problem.options.variance_ratio) for each in (matrix, indicators)
            )
        span, triangle = np.linalg.qr(matrix)
        root, explained = np.linalg.inv(triangle)[: len(basis)], span.T @ indicators
        unexplained = np.linalg.eigvalsh(indicators.T @ indicators - explained.T @ explained)
        residual_df, whole_plot_df = len(x) - len(triangle), int((unexplained > 1e-9).sum())
        return cls(
            basis,
            root @ root.T,
            residual_df - whole_plot_df,
            whole_plot_df,
            _expected_satterthwaite(root, root @ explained, unexplained, residual_df),
            [term for term in possible if term not in kept],
            [term for term in wanted.terms if term not in possible and term not in kept],
            sample,
        )

    def prediction_variance(self, x: Floats) -> Floats:
        """In units of the noise's variance."""
        columns = self.basis(x).T
        return np.einsum("pn,pn->n", self.dispersion @ columns, columns)


def _expected_satterthwaite(
    root: Floats, reach: Floats, unexplained: Floats, residual_df: int
) -> Satterthwaite:
    """From REML's expected information. `reach` is (XᵀV⁻¹X)⁻¹XᵀV⁻¹Z, and `unexplained` the eigenvalues of ZᵀPZ."""
    dispersion, mean = root @ root.T, unexplained.sum() / max(residual_df, 1)
    slope = reach @ reach.T - mean * dispersion
    information = unexplained @ unexplained - mean * unexplained.sum()
    # With no degrees of freedom in one stratum, the ratio of the variances cannot be estimated.
    if information < 1e-12:
        return Satterthwaite(dispersion, slope[None][:0], slope, residual_df)
    return Satterthwaite(dispersion, slope[None] / np.sqrt(information), 0 * slope, residual_df)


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
