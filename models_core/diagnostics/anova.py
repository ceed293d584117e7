"""The analysis of variance of a least-squares fit, with adjusted (type III) sums of squares."""

import numpy as np
from scipy.special import fdtrc

from models_core.diagnostics.lack_of_fit import lack_of_fit
from models_core.domain.arrays import Ints
from models_core.domain.spec import Record
from models_core.surfaces.least_squares import LeastSquares
from models_core.surfaces.terms import Term, term_label


class AnovaSource(Record):
    source: str
    depth: int
    df: float
    sum_of_squares: float
    mean_square: float | None = None
    f: float | None = None
    p_value: float | None = None


def anova_table(fit: LeastSquares) -> list[AnovaSource]:
    """The model; under it the blocks and each family of terms; under those the terms; then the error."""
    basis, everything = fit.basis, np.arange(len(fit.coefficients))
    rows = [_tested(fit, "Model", 0, everything[1:]), _tested(fit, "Blocks", 1, everything[len(basis) :])]
    families = [_family(term) for term in basis.terms]
    for family in dict.fromkeys(families[1:]):
        members = [index for index, name in enumerate(families) if index and name == family]
        rows.append(_tested(fit, family, 1, np.flatnonzero(np.isin(basis.owners, members))))
        rows += [
            _tested(
                fit, term_label(basis.space, basis.terms[index]), 2, np.flatnonzero(basis.owners == index)
            )
            for index in members
        ]
    rows.append(_untested("Error", 0, fit.df, fit.error_ss))
    misfit = lack_of_fit(fit.sample, fit.error_ss, len(fit.coefficients))
    if misfit.pure_error_df and misfit.df:
        rows.append(
            _untested("Lack of fit", 1, misfit.df, misfit.sum_of_squares).replace(
                f=misfit.f, p_value=misfit.p_value
            )
        )
        rows.append(_untested("Pure error", 1, misfit.pure_error_df, misfit.pure_error_ss))
    rows.append(
        AnovaSource(source="Total", depth=0, df=len(fit.sample) - 1, sum_of_squares=fit.sample.total_ss)
    )
    return [row for row in rows if row.df or row.source == "Error"]


def _family(term: Term) -> str:
    if len(term) == 1:
        return "Linear"
    if len(set(term)) == len(term):
        return f"{len(term)}-way interactions"
    return "Squares" if len(term) == 2 else "Higher powers"


def _untested(source: str, depth: int, df: float, squares: float) -> AnovaSource:
    return AnovaSource(
        source=source, depth=depth, df=df, sum_of_squares=squares, mean_square=squares / df if df else None
    )


def _tested(fit: LeastSquares, source: str, depth: int, columns: Ints) -> AnovaSource:
    row = _untested(source, depth, len(columns), fit.extra_squares(columns))
    if row.mean_square is None or not fit.error_ss:
        return row
    f = max(row.mean_square, 0) / fit.error_variance
    return row.replace(f=f, p_value=fdtrc(len(columns), fit.df, f))
