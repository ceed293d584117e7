"""The polynomial surface, fitted by least squares."""

from dataclasses import replace
from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from pydantic import Field
from scipy.special import fdtrc

from setpoint.models_core.domain.arrays import Floats, StoredFloats
from setpoint.models_core.domain.notices import InputError, Notice, listing
from setpoint.models_core.domain.sample import Sample
from setpoint.models_core.domain.space import FactorSpace
from setpoint.models_core.domain.spec import Name
from setpoint.models_core.linear.least_squares import MAX_COLUMNS, LeastSquares, least_squares, model_matrix
from setpoint.models_core.linear.residuals import Residuals, conditional_residuals
from setpoint.models_core.linear.terms import (
    Basis,
    Order,
    Term,
    blending_terms,
    contains,
    term_label,
    terms_of_order,
)
from setpoint.models_core.surfaces.base import Estimate, Surface, SurfaceSpec

MAX_DEGREE = 12
QUICK_CELLS = 10**6
# Doubt between models adds variance that is no leverage.
MOST_LEVERAGE = 0.98


class PolynomialSurface(Surface):
    """`coefficients` are coded, and their covariance is `dispersion` times the noise variance.

    Where the surface averages over models, `inclusion` is each term's posterior probability.
    """

    form: Literal["polynomial"] = "polynomial"
    terms: tuple[Term, ...]
    coefficients: StoredFloats
    dispersion: StoredFloats
    inclusion: StoredFloats | None = None

    @classmethod
    def of(cls, fit: LeastSquares) -> "PolynomialSurface":
        size, (noise, df) = len(fit.basis), fit.sample.noise(fit.error_ss, fit.df)
        return cls(
            space=fit.sample.space,
            terms=tuple(fit.basis.terms),
            coefficients=fit.coefficients[:size],
            dispersion=fit.dispersion[:size, :size],
            noise_variance=noise,
            df=df,
        )

    @cached_property
    def basis(self) -> Basis:
        return Basis(self.space, self.terms)

    @cached_property
    def coefficient_covariance(self) -> Floats:
        return self.noise_variance * self.dispersion

    def mean(self, x: Floats) -> Floats:
        return self.basis(x) @ self.coefficients

    def predict(self, x: Floats) -> Estimate:
        columns = self.basis(x).T
        variance = np.einsum("ij,ij->j", self.coefficient_covariance @ columns, columns)
        return Estimate(self.coefficients @ columns, np.abs(variance))

    def covariance(self, x: Floats) -> Floats:
        return self.basis(x) @ self.coefficient_covariance @ self.basis(x).T

    @property
    def rugged(self) -> bool:
        return False

    def errors(self, sample: Sample) -> Floats:
        return sample.y - self.mean(sample.x)

    def residuals(self, sample: Sample) -> Residuals:
        if self.inclusion is None and not sample.shared:
            # QR keeps the digits that the dispersion loses on a polynomial of high degree.
            return conditional_residuals(
                sample, self.mean(sample.x), least_squares(sample, self.terms).leverage
            )
        # A posterior mean moves with y by its own variance over the noise's.
        columns, dispersion = sample.covariance.conditional(self.basis(sample.x)), self.dispersion
        if self.inclusion is None:
            dispersion = least_squares(sample.without_blocks(), self.terms).dispersion
        leverage = sample.weights * np.einsum("ij,ij->i", columns @ dispersion, columns)
        return conditional_residuals(sample, self.mean(sample.x), leverage, MOST_LEVERAGE)


class Semiparametric(Surface):
    """A polynomial with a smoother's correction."""

    polynomial: PolynomialSurface


def equation_of(surface: Surface) -> PolynomialSurface | None:
    """The polynomial that the surface is, or is built on."""
    surface = surface.shape
    if isinstance(surface, Semiparametric):
        return surface.polynomial
    return surface if isinstance(surface, PolynomialSurface) else None


class TermsSpec(SurfaceSpec):
    """The options of any method that stands on a polynomial."""

    order: Order = Field("quadratic", description="Which terms to fit, unless `terms` lists them.")
    terms: list[Annotated[list[Name], Field(max_length=MAX_DEGREE)]] | None = Field(
        None,
        max_length=MAX_COLUMNS,
        description="Each term as the factors that it multiplies. The constant is always fitted.",
        examples=[[["time"], ["time", "catalyst"], ["time", "time"]]],
    )
    reduce: float | None = Field(
        None,
        gt=0,
        lt=1,
        description="Drop terms whose p-value is above this, keeping the hierarchy.",
        examples=[0.1],
    )

    def check(self, sample: Sample) -> None:
        if len(sample) * len(terms := self.resolve(sample.space)) <= QUICK_CELLS:
            least_squares(sample, terms)

    def resolve(self, space: FactorSpace) -> list[Term]:
        if self.terms is None:
            return terms_of_order(space, self.order)
        terms = [tuple(sorted(map(space.index, names))) for names in self.terms]
        for term in terms:
            if any(space.categorical[index] and term.count(index) > 1 for index in term):
                raise InputError(
                    "bad_term", f"The term {term_label(space, term)} squares a categorical factor."
                )
        return blending_terms(space, terms) if space.components else list(dict.fromkeys([(), *terms]))

    def fit_polynomial(self, sample: Sample) -> PolynomialSurface:
        full = least_squares(sample.without_blocks(), self.resolve(sample.space))
        if self.reduce is None:
            return _ordinary(full, sample)
        reduced = _eliminate_backward(full, self.reduce)
        dropped = [
            term_label(sample.space, term) for term in full.basis.terms if term not in reduced.basis.terms
        ]
        message = (
            f"The model of '{sample.name}' goes without {listing(dropped, 20)} (`reduce`). The p-values and "
            "intervals that follow "
            "treat the remaining terms as chosen beforehand, so they are optimistic. Setpoint's own choice of "
            "model (`model: auto`) allows for that."
        )
        notices = (Notice(code="terms_dropped", message=message),) if dropped else ()
        return _ordinary(reduced, sample).replace(notices=notices)


class PolynomialSpec(TermsSpec):
    """A polynomial by plain least squares."""

    generalised = True

    method: Literal["polynomial"] = "polynomial"

    def fit(self, sample: Sample) -> PolynomialSurface:
        return self.fit_polynomial(sample)

    @property
    def label(self) -> str:
        return self.order if self.terms is None and self.reduce is None else self.method


def _ordinary(generalised: LeastSquares, sample: Sample) -> PolynomialSurface:
    """The textbook's coefficients L·y, with the covariance L·V·Lᵀ that a shared error gives them."""
    surface = PolynomialSurface.of(generalised)
    if not sample.shared:
        return surface
    independent = replace(sample, shared=())
    try:
        fit = least_squares(independent, surface.terms)
    except InputError:
        # Blocks that take over a term, as whole plots do, cannot be fixed effects.
        fit = least_squares(independent.without_blocks(), surface.terms)
    size = len(fit.basis)
    smoother = (
        model_matrix(fit.sample, fit.basis) @ fit.dispersion[:, :size] * np.sqrt(sample.weights)[:, None]
    )
    dispersion = fit.dispersion[:size, :size] + sum(effect.scatter(smoother) for effect in sample.shared)
    return surface.replace(coefficients=fit.coefficients[:size], dispersion=dispersion)


def _eliminate_backward(fit: LeastSquares, threshold: float) -> LeastSquares:
    always = {(), *((index,) for index in fit.sample.space.components)}
    while fit.error_ss and set(terms := fit.basis.terms) - always:
        p_values = {}
        for index, term in enumerate(terms):
            if term not in always and not any(contains(other, term) for other in terms):
                columns = np.flatnonzero(fit.basis.owners == index)
                ratio = fit.extra_squares(columns) / len(columns) / fit.error_variance
                p_values[term] = fdtrc(len(columns), fit.df, ratio)
        weakest = max(p_values, key=p_values.__getitem__)
        if p_values[weakest] <= threshold:
            break
        fit = least_squares(fit.sample, [term for term in terms if term != weakest])
    return fit
