"""What the user must be told about one response's model before trusting it."""

from collections.abc import Iterator

import numpy as np
from scipy.special import fdtrc

from setpoint.models_core.domain.arrays import Ints
from setpoint.models_core.domain.notices import InputError, Notice, listing
from setpoint.models_core.domain.sample import Sample
from setpoint.models_core.linear.anova import (
    LackOfFit,
    centre_point_curvature,
    lack_of_fit,
    surface_lack_of_fit,
)
from setpoint.models_core.linear.least_squares import LeastSquares, least_squares
from setpoint.models_core.linear.residuals import Influence, least_squares_influence, surface_influence
from setpoint.models_core.linear.set_ups import shared_error
from setpoint.models_core.linear.support import supported_terms
from setpoint.models_core.model.response import ResponseModel
from setpoint.models_core.model.spread import SIGNIFICANCE
from setpoint.models_core.surfaces.polynomial import equation_of

INFLUENTIAL = 0.5
LEAST_SET_UP_DF = 3


def response_caveats(model: ResponseModel, raw: Sample, row_numbers: Ints) -> list[Notice]:
    sample, name = model.as_fitted(raw), raw.name
    notices = list(model.surface.notices)
    if equation := equation_of(model.surface):
        fit = least_squares(sample, equation.terms)
        misfit, influence = (
            lack_of_fit(sample, fit.error_ss, len(fit.coefficients)),
            least_squares_influence(fit),
        )
        notices += _curvature(fit)
        no_effect = _shows_no_effect(fit)
    else:
        residuals = model.surface.residuals(sample)
        misfit = surface_lack_of_fit(sample, residuals.fitted, residuals.model_df)
        influence = surface_influence(sample, residuals)
        no_effect = bool(np.mean(residuals.left_out**2) > 0.7 * sample.y.var()) and _no_polynomial_effect(
            sample
        )
    if no_effect:
        message = (
            f"No factor shows an effect on '{name}' beyond the noise, so no setting is known to be better for it "
            "than another. Widen the ranges or add runs."
        )
        notices.append(Notice(code="no_effect", message=message))
    return [*notices, *_misfit(name, misfit), *_outliers(raw, influence, row_numbers), *_spread(model)]


def _no_polynomial_effect(sample: Sample) -> bool:
    try:
        return _shows_no_effect(least_squares(sample, supported_terms(sample)))
    except InputError:
        return True


def _shows_no_effect(fit: LeastSquares) -> bool:
    """Neither the whole polynomial nor any one factor's slope beats a constant, at 5% in all."""
    # Too few set-ups cannot show an effect, however plain it is.
    if (set_ups := shared_error(fit)) and set_ups.fit.df >= LEAST_SET_UP_DF:
        fit = set_ups.fit
    if not fit.error_ss or _p_value(fit, np.arange(1, len(fit.basis))) < SIGNIFICANCE / 2:
        return False
    plane = least_squares(fit.sample, [term for term in fit.basis.terms if len(term) < 2])
    slopes = range(1, len(plane.basis.terms))
    return all(
        _p_value(plane, np.flatnonzero(plane.basis.owners == slope)) * len(slopes) > SIGNIFICANCE / 2
        for slope in slopes
    )


def _p_value(fit: LeastSquares, columns: Ints) -> float:
    if not len(columns):
        return 1.0
    return fdtrc(len(columns), fit.df, fit.extra_squares(columns) / len(columns) / fit.error_variance)


def _misfit(name: str, test: LackOfFit) -> Iterator[Notice]:
    if test.p_value is not None and test.p_value < SIGNIFICANCE:
        yield Notice(
            code="lack_of_fit",
            message=f"'{name}' shows lack of fit (p = {test.p_value:.2g}): the runs depart from the fitted shape by "
            "more than their replicates differ. Confirm any setting with new runs.",
        )
    elif test.pure_error_df and test.pure_error_ss == 0:
        yield Notice(
            code="zero_pure_error",
            message=f"The replicates of '{name}' are identical, which gives zero pure error, so lack of fit cannot "
            "be tested. Check that they are separate runs, measured finely enough.",
        )


def _curvature(fit: LeastSquares) -> Iterator[Notice]:
    if (test := centre_point_curvature(fit)) is None:
        return
    size = f"lie {abs(test.offset):.3g} {'above' if test.offset > 0 else 'below'} the surface through the other runs"
    if test.p_value is not None and test.p_value >= SIGNIFICANCE:
        message = (
            f"The centre points show no clear curvature in '{fit.sample.name}' (p = {test.p_value:.2g})."
        )
        yield Notice(code="no_curvature", message=message)
    elif abs(test.offset) ** 2 * len(fit.sample) > 1e-12 * fit.sample.total_ss:
        evidence = "" if test.p_value is None else f" (p = {test.p_value:.2g})"
        yield Notice(
            code="curvature",
            message=f"'{fit.sample.name}' shows curvature that the model lacks: the centre points {size}{evidence}. "
            "Fit the squares, adding axial runs if need be, before relying on settings between the corners.",
        )


def _outliers(raw: Sample, influence: Influence, row_numbers: Ints) -> Iterator[Notice]:
    certain = influence.p_values < SIGNIFICANCE / len(raw)
    doubtful = (influence.p_values < SIGNIFICANCE) & (influence.cooks_distance > INFLUENTIAL) & ~certain
    for code, flags, finding in (
        ("outlier", certain, "is far from what the other runs predict"),
        ("influential_run", doubtful, "is unusual and pulls the fit"),
    ):
        if flags.any():
            worst = np.flatnonzero(flags)[np.argsort(influence.p_values[flags], kind="stable")]
            rows = listing(f"row {row_numbers[index]} ({raw.y[index]:g})" for index in worst)
            yield Notice(
                code=code, message=f"'{raw.name}' in {rows} {finding}. It was kept; check for a typing error."
            )


def _spread(model: ResponseModel) -> Iterator[Notice]:
    if model.spread_p_value is None or model.spread_p_value >= SIGNIFICANCE:
        return
    finding = f"The spread of '{model.spec.name}' changes with the settings (p = {model.spread_p_value:.2g})"
    if model.spread:
        yield Notice(code="spread_modelled", message=f"{finding}; intervals and probabilities follow it.")
    else:
        yield Notice(
            code="uneven_spread",
            message=f"{finding}, but this model takes it as even. Set `spread`, or use `auto`.",
        )
