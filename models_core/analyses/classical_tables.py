"""The textbook's own fits, which `fit` shows beside its model: least squares, REML, and the likelihood fits."""

import numpy as np
from pydantic import Field
from scipy.special import stdtr

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.sample import Sample
from setpoint.models_core.domain.spec import Record, finite
from setpoint.models_core.linear.anova import AnovaSource, Curvature, anova_table, centre_point_curvature
from setpoint.models_core.linear.glm import LikelihoodFit, interval_regression, logistic, poisson
from setpoint.models_core.linear.least_squares import LeastSquares, least_squares, model_matrix
from setpoint.models_core.linear.reml import reml
from setpoint.models_core.linear.residuals import (
    Goodness,
    goodness,
    least_squares_residuals,
)
from setpoint.models_core.linear.terms import Basis, term_label, terms_of_order
from setpoint.models_core.model.classical import averaged_polynomial, classical_fit, named_terms
from setpoint.models_core.model.latent import latent_intervals
from setpoint.models_core.model.response import FittedResponse
from setpoint.models_core.model.scale import AnyScale, Count, PassFail
from setpoint.models_core.model.transform import BoxCox, box_cox
from setpoint.models_core.surfaces.averaged import CLEAR
from setpoint.models_core.surfaces.equation import Coefficient, coefficient_table
from setpoint.models_core.surfaces.polynomial import PolynomialSurface


class LeastSquaresTable(Goodness):
    """The classical fit of the method's polynomial, or of the richest that the design supports."""

    terms: list[Coefficient]
    anova: list[AnovaSource]
    curvature: Curvature | None
    box_cox: BoxCox | None


def least_squares_table(fit: LeastSquares, raw: Sample) -> LeastSquaresTable:
    sample = fit.sample
    return LeastSquaresTable(
        **vars(goodness(sample, least_squares_residuals(fit))),
        terms=coefficient_table(PolynomialSurface.of(fit), fit),
        anova=anova_table(fit),
        curvature=centre_point_curvature(fit),
        box_cox=box_cox(sample.with_y(raw.y), fit.basis.terms),
    )


class TestedCoefficient(Coefficient):
    df: float | None = Field(description="Of its t test. Null for a normal one.")


class EstimatedVariance(Record):
    name: str
    variance: float


class TermTest(Record):
    source: str
    f: float | None
    df: int
    error_df: float | None = Field(
        description="Satterthwaite's. Null where the groups leave none to test it with."
    )
    p_value: float | None


class MixedModelTable(Record):
    """Restricted maximum likelihood, with a random intercept for each nested group."""

    variances: list[EstimatedVariance] = Field(description="The groups', outermost first, and then `part`.")
    terms: list[TestedCoefficient]
    anova: list[TermTest]

    def tests_of(self, terms: list[Coefficient]) -> list[Coefficient]:
        """Another fit of the same terms, each tested by its own standard error on these df."""
        df = {each.label: each.df for each in self.terms}
        return [
            each.replace(p_value=_p_value(each, df[each.label])) if df.get(each.label) else each
            for each in terms
        ]


def _p_value(term: Coefficient, df: float | None) -> float | None:
    if term.coded_coefficient is None or not term.coded_std_error:
        return None
    return float(2 * stdtr(df or np.inf, -abs(term.coded_coefficient / term.coded_std_error)))


def tested_coefficients(
    basis: Basis, coefficients: Floats, covariance: Floats, df: Floats
) -> list[TestedCoefficient]:
    """`df` by coefficient is infinite for a normal test, and NaN for none."""
    size = len(basis)
    equation = PolynomialSurface(
        space=basis.space,
        terms=tuple(basis.terms),
        coefficients=coefficients[:size],
        dispersion=covariance[:size, :size],
        noise_variance=1,
        df=1,
    )
    rows = coefficient_table(equation, None)
    if components := {basis.space.names[index] for index in basis.space.components}:
        # Scheffé's coefficients combine the fitted ones, so each takes the least df among those in its process factors.
        fitted = [{basis.space.names[index] for index, _ in column} - components for column in basis.columns]
        df = np.array(
            [
                np.min(
                    [
                        own
                        for own, names in zip(df[:size], fitted, strict=True)
                        if names <= set(row.term) and (names or set(row.term) <= components)
                    ]
                )
                if len(row.term) > 1 or row.term[0] not in components
                else np.nan
                for row in rows
            ]
        )
    else:
        df = np.r_[df[:size], np.full(len(rows) - size, np.nan)]
    return [
        TestedCoefficient(
            **vars(row) | {"p_value": None if np.isnan(own) else _p_value(row, own), "df": finite(own)}
        )
        for row, own in zip(rows, df, strict=True)
    ]


def mixed_model_table(fitted: FittedResponse, sample: Sample) -> MixedModelTable | None:
    groups = sorted(
        (each for each in fitted.sample.shared if each.times is None), key=lambda each: each.level_count
    )
    if not groups or (fixed := classical_fit(fitted, sample.without_blocks())) is None or not fixed.error_ss:
        return None
    basis = fixed.basis
    fit = reml(model_matrix(fixed.sample, basis), sample.y, [each.levels for each in groups])
    tests = [fit.f_test(np.flatnonzero(basis.owners == at)) for at in range(1, len(basis.terms))]
    return MixedModelTable(
        variances=[
            EstimatedVariance(name=name, variance=variance)
            for name, variance in zip([*(each.name for each in groups), "part"], fit.variances, strict=True)
        ],
        terms=tested_coefficients(basis, fit.coefficients, fit.covariance, fit.coefficient_df),
        anova=[
            TermTest(
                source=term_label(sample.space, term),
                f=finite(f),
                df=df,
                error_df=finite(error_df),
                p_value=finite(p),
            )
            for term, (f, df, error_df, p) in zip(basis.terms[1:], tests, strict=True)
            if sum(index in sample.space.components for index in term) != 1
        ],
    )


class LikelihoodTable(Record):
    """Logistic, Poisson or censored regression by maximum likelihood, with the rows taken as independent."""

    family: str = Field(
        description="`logistic` (the log-odds of failing), `poisson` (the log mean) or `censored`."
    )
    terms: list[TestedCoefficient]
    deviance: float = Field(description="For `censored`: −2 log likelihood.")
    df: int
    penalised: bool = Field(
        description="The plain maximum is infinite, so the estimates have been held finite."
    )
    sigma: float | None = Field(None, description="For `censored`: the noise's sd.")
    theta: float | None = Field(None, description="For overdispersed counts: the negative binomial's.")
    negative_binomial_terms: list[TestedCoefficient] = Field(
        default_factory=list, description="For overdispersed counts, whose Poisson tests are too sure."
    )


def likelihood_table(fitted: FittedResponse, scale: AnyScale) -> LikelihoodTable | None:
    """On `scale`, with the method's own terms, or else the main effects and the other terms that the runs show."""
    measured = fitted.latent.measured
    sample, recorded = measured.sample, measured.observations
    linear = terms_of_order(sample.space, "linear")
    shown = [term for term, strength in averaged_polynomial(fitted).strengths().items() if strength > CLEAR]
    if sample.space.components:
        # Its aliased terms share each effect among them, so none need show alone.
        shown = terms_of_order(sample.space, "quadratic")
    for terms in filter(None, [named_terms(fitted), list(dict.fromkeys(linear + shown)), linear]):
        try:
            basis = least_squares(sample, terms).basis
            break
        except InputError:
            continue
    else:
        return None
    matrix, normal = model_matrix(sample, basis), np.full(len(basis), np.inf)

    def table(family: str, fit: LikelihoodFit) -> LikelihoodTable:
        terms = tested_coefficients(basis, fit.coefficients, fit.covariance, normal)
        return LikelihoodTable(
            family=family, terms=terms, deviance=fit.deviance, df=fit.df, penalised=fit.penalised
        )

    if isinstance(scale, PassFail):
        return table(
            "logistic", logistic(matrix, np.round(recorded.values * recorded.trials), recorded.trials)
        )
    if isinstance(scale, Count):
        counts = poisson(matrix, recorded.values)
        wider = table("poisson", counts.negative_binomial).terms if counts.negative_binomial else []
        return table("poisson", counts).replace(theta=finite(counts.theta), negative_binomial_terms=wider)
    if (intervals := latent_intervals(recorded, scale)) is None:
        return None
    censored = interval_regression(matrix, intervals.lower, intervals.upper)
    return table("censored", censored).replace(sigma=censored.sigma)
