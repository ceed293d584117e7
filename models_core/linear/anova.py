"""The analysis of variance of a least-squares fit: adjusted (type III) sums of squares, lack of fit, curvature."""

from dataclasses import replace

import numpy as np
from pydantic import Field
from scipy.special import fdtrc

from setpoint.models_core.domain.arrays import Floats, Ints
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.sample import Sample
from setpoint.models_core.domain.spec import Record
from setpoint.models_core.linear.least_squares import LeastSquares, least_squares, linear_fit
from setpoint.models_core.linear.terms import Term, term_label

# A mixture's terms of these families mean nothing one by one.
LINEAR_BLENDING, BLENDING_BY_PROCESS = "Linear blending", "Blending × process"


class LackOfFit(Record):
    """Does the surface miss the runs by more than their replicates differ?"""

    f: float | None
    p_value: float | None
    sum_of_squares: float
    df: float
    pure_error_ss: float
    pure_error_df: int
    reason: str | None = Field(description="Why there is no test, when `f` is null.")

    @classmethod
    def untested(cls, reason: str) -> "LackOfFit":
        return cls(
            f=None, p_value=None, sum_of_squares=0, df=0, pure_error_ss=0, pure_error_df=0, reason=reason
        )


def lack_of_fit(sample: Sample, error_ss: float, model_df: float) -> LackOfFit:
    points = sample.points_within_blocks
    squares, df = max(error_ss - points.pure_error_ss, 0), max(round(len(points) - model_df, 9), 0)
    reason = f = p_value = None
    if points.pure_error_df == 0:
        reason = "no setting was replicated"
    elif points.pure_error_ss == 0:
        reason = "the replicates are identical, which gives zero pure error"
    elif df < 0.5:
        reason = "the model has as many terms as there are distinct settings"
    else:
        f = squares / df / (points.pure_error_ss / points.pure_error_df)
        p_value = fdtrc(df, points.pure_error_df, f)
    return LackOfFit(
        f=f,
        p_value=p_value,
        sum_of_squares=squares,
        df=df,
        pure_error_ss=points.pure_error_ss,
        pure_error_df=points.pure_error_df,
        reason=reason,
    )


def surface_lack_of_fit(sample: Sample, fitted: Floats, model_df: float) -> LackOfFit:
    return lack_of_fit(sample, float(sample.weights @ (sample.y - fitted) ** 2), model_df)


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
    nuisance = everything[len(basis) :]
    blocks, centre = np.split(nuisance, [len(nuisance) - fit.sample.centre_term])
    rows = [_tested(fit, "Model", 0, everything[1:]), _tested(fit, "Blocks", 1, blocks)]
    families = [_family(term, basis.space.components) for term in basis.terms]
    for family in dict.fromkeys(families[1:]):
        if family == LINEAR_BLENDING:
            rows.append(_linear_blending(fit))
            continue
        members = [index for index, name in enumerate(families) if index and name == family]
        rows.append(_tested(fit, family, 1, np.flatnonzero(np.isin(basis.owners, members))))
        rows += [
            _tested(
                fit, term_label(basis.space, basis.terms[index]), 2, np.flatnonzero(basis.owners == index)
            )
            for index in members
            if family != BLENDING_BY_PROCESS
        ]
    rows.append(_tested(fit, "Curvature", 1, centre))
    rows.append(_row("Error", 0, fit.df, fit.error_ss))
    misfit = lack_of_fit(fit.sample, fit.error_ss, len(fit.coefficients))
    if misfit.pure_error_df and misfit.df:
        rows.append(
            _row("Lack of fit", 1, misfit.df, misfit.sum_of_squares, f=misfit.f, p_value=misfit.p_value)
        )
        rows.append(_row("Pure error", 1, misfit.pure_error_df, misfit.pure_error_ss))
    rows.append(
        AnovaSource(source="Total", depth=0, df=len(fit.sample) - 1, sum_of_squares=fit.sample.total_ss)
    )
    return [row for row in rows if row.df or row.source == "Error"]


def _linear_blending(fit: LeastSquares) -> AnovaSource:
    """That the components differ at all. As usual for a mixture, it is adjusted only for the other linear terms."""
    plane = linear_fit(fit.sample)
    owners = [
        at for at, term in enumerate(plane.basis.terms) if term and term[0] in plane.basis.space.components
    ]
    columns = np.flatnonzero(np.isin(plane.basis.owners, owners))
    return _with_f_test(fit, LINEAR_BLENDING, 1, len(columns), plane.extra_squares(columns))


def _family(term: Term, components: list[int]) -> str:
    if blended := sum(index in components for index in term):
        if blended < len(term):
            return BLENDING_BY_PROCESS
        return LINEAR_BLENDING if blended == 1 else "Nonlinear blending"
    if len(term) == 1:
        return "Linear"
    if len(set(term)) == len(term):
        return f"{len(term)}-way interactions"
    return "Squares" if len(term) == 2 else "Higher powers"


def _row(source: str, depth: int, df: float, squares: float, **test: float | None) -> AnovaSource:
    return AnovaSource(
        source=source,
        depth=depth,
        df=df,
        sum_of_squares=squares,
        mean_square=squares / df if df else None,
        **test,
    )


def _tested(fit: LeastSquares, source: str, depth: int, columns: Ints) -> AnovaSource:
    return _with_f_test(fit, source, depth, len(columns), fit.extra_squares(columns))


def _with_f_test(fit: LeastSquares, source: str, depth: int, df: int, squares: float) -> AnovaSource:
    if not df or not fit.error_ss:
        return _row(source, depth, df, squares)
    f = max(squares / df, 0) / fit.error_variance
    return _row(source, depth, df, squares, f=f, p_value=fdtrc(df, fit.df, f))


class Curvature(Record):
    """How far the centre points lie above the surface through the other runs."""

    offset: float
    f: float | None
    p_value: float | None


def centre_point_curvature(fit: LeastSquares) -> Curvature | None:
    """None where the fit has squares, or the runs no centre points to tell by."""
    if any(len(term) > len(set(term)) for term in fit.basis.terms) or fit.sample.space.categorical.all():
        return None
    if fit.sample.space.components:
        return None
    try:
        fit = least_squares(replace(fit.sample, centre_term=True), fit.basis.terms)
    except InputError:
        return None
    test = _tested(fit, "Curvature", 1, np.array([len(fit.coefficients) - 1]))
    return Curvature(offset=fit.coefficients[-1], f=test.f, p_value=test.p_value)
