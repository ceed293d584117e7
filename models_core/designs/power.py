"""The 5% test of each term of a design, and its power against the least favourable effect of a given size."""

from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
from scipy.special import fdtri, ncfdtr

from setpoint.models_core.designs.plan import Plan
from setpoint.models_core.domain.arrays import Floats, Ints
from setpoint.models_core.linear.terms import Basis, Term

SIGNIFICANCE = 0.05
USUAL_POWER = 0.8


@dataclass(frozen=True)
class TermTest:
    """`columns` (c,) are the term's own, and `df` is 0 where it cannot be tested.

    The effect hardest to find is a change between the two settings whose difference has the largest `variance`.
    The coefficients `effect` (c,) make that change 1, starting from the value `base`.
    """

    term: Term
    columns: Ints
    df: float
    variance: float
    effect: Floats
    base: float

    @classmethod
    def of(cls, plan: Plan, index: int, levels: list[Floats]) -> Self:
        model, term = plan.model, plan.model.basis.terms[index]
        columns, factors = np.flatnonzero(model.basis.owners == index), sorted(set(term))
        dispersion = model.dispersion[np.ix_(columns, columns)]
        cells = np.array(list(product(*(levels[factor] for factor in factors))))
        rows = Basis(plan.problem.space.subset(factors), [tuple(map(factors.index, term))])(cells)
        products = rows @ dispersion @ rows.T
        variances = products.diagonal()[:, None] + products.diagonal() - 2 * products
        start, end = np.unravel_index(variances.argmax(), variances.shape)
        effect = dispersion @ (rows[end] - rows[start]) / variances.max()
        df: float = model.error_df
        if plan.plots is not None and model.satterthwaite.residual_df:
            df = round(float(np.nan_to_num(model.satterthwaite.joint_df(columns))), 6)
        return cls(term, columns, df, float(variances.max()), effect, float(rows[start] @ effect))

    def power(self, effect_size: float, df: float) -> float:
        """Of the F test, for a change of `effect_size` standard deviations of the noise."""
        critical = fdtri(len(self.columns), df, 1 - SIGNIFICANCE)
        # Far into the tail SciPy gives NaN for what is zero.
        return 1 - float(
            np.nan_to_num(ncfdtr(len(self.columns), df, effect_size**2 / self.variance, critical))
        )

    def shares(self, matrix: Floats) -> Floats:
        """How much of that change (n,) each row of the model matrix (n, p) has."""
        return matrix[:, self.columns] @ self.effect - self.base


def term_tests(plan: Plan) -> list[TermTest]:
    """Of every term that the design can estimate, but the constant."""
    levels = plan.problem.levels(3)
    return [TermTest.of(plan, index, levels) for index in range(1, len(plan.model.basis.terms))]
