"""The textbook's own least-squares fit beside any model: whole, unweighted, and with blocks as fixed effects."""

from dataclasses import replace

from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.sample import Sample
from setpoint.models_core.linear.least_squares import LeastSquares, least_squares
from setpoint.models_core.linear.support import supported_terms, with_centre_term
from setpoint.models_core.linear.terms import Term
from setpoint.models_core.model.response import FittedResponse
from setpoint.models_core.surfaces.auto import POLYNOMIAL
from setpoint.models_core.surfaces.averaged import CLEAR, AveragedSurface
from setpoint.models_core.surfaces.cubic import CubicSurface
from setpoint.models_core.surfaces.polynomial import equation_of
from setpoint.models_core.surfaces.validation import fit_once


def averaged_polynomial(fitted: FittedResponse) -> AveragedSurface:
    """Whatever the method, this gives the evidence for each factor and term."""
    surface = fitted.model.surface
    if isinstance(surface, CubicSurface):
        return surface.quadratic
    return surface if isinstance(surface, AveragedSurface) else fit_once(POLYNOMIAL, fitted.sample)


def named_terms(fitted: FittedResponse) -> list[Term] | None:
    """Those of a polynomial that the request asked for."""
    equation = equation_of(fitted.model.surface)
    return list(equation.terms) if equation and equation.inclusion is None else None


def classical_fit(fitted: FittedResponse, sample: Sample) -> LeastSquares | None:
    """Of the method's own terms, or else the richest that the design supports. None if not even a plane can be fitted.

    Blocks that take over a term, as whole plots do, are left out.
    """
    terms = named_terms(fitted)
    strengths = {} if terms else averaged_polynomial(fitted).strengths()
    favoured = [term for term, strength in strengths.items() if strength > CLEAR]
    for each in [sample] if sample.blocks is None else [sample, sample.without_blocks()]:
        try:
            if terms:
                return least_squares(each, terms)
            return least_squares(each := with_centre_term(each), supported_terms(each, favoured))
        except InputError:
            continue
    return None


def classical_on_its_scale(fitted: FittedResponse) -> LeastSquares | None:
    """For a surface that is or has a polynomial, and one that the textbook's fit has the terms of."""
    surface = fitted.model.surface.shape
    if isinstance(surface, CubicSurface) or not equation_of(surface):
        return None
    return classical_fit(fitted, replace(fitted.sample.plain(), blocks=fitted.latent.measured.sample.blocks))
