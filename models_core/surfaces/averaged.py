"""The quadratic averaged over which factors are active, as a surface: still one equation."""

from typing import Literal

import numpy as np
from scipy.linalg import lapack

from setpoint.models_core.domain.arrays import Flags
from setpoint.models_core.domain.sample import Sample
from setpoint.models_core.linear.active_factors import average_over_active_factors
from setpoint.models_core.linear.least_squares import NOISE_FREE, check_size, least_squares
from setpoint.models_core.linear.ridge import Centred
from setpoint.models_core.linear.support import supported_terms
from setpoint.models_core.linear.terms import Term, terms_of_order
from setpoint.models_core.surfaces.base import Estimate, LeavingOut, SurfaceSpec
from setpoint.models_core.surfaces.polynomial import PolynomialSurface

# A coefficient this many standard errors from zero is one that the runs show.
CLEAR = 2.0
# A factor this probable is named. Pure noise then names one in about one small design in twenty.
ACTIVE = 0.78
# Where rows take more than this share of some direction's precision with them, the posterior is far from normal.
MOST_LOST = 0.8


class AveragedSurface(PolynomialSurface):
    """`no_effect` is the posterior probability that no factor is active. `log_evidence` compares scales of y."""

    form: Literal["averaged"] = "averaged"  # type: ignore[assignment]
    no_effect: float
    log_evidence: float

    @property
    def activity(self) -> list[float]:
        """Each factor's probability of being active."""
        assert self.inclusion is not None
        return self.inclusion[1 : 1 + len(self.space)].tolist()

    def log_bayes_factor(self, sample: Sample) -> float:
        """Against no effect at all."""
        nothing = Centred.of(sample, np.zeros((len(sample), 1)))
        return self.log_evidence - float(np.logaddexp.reduce(nothing.evidence(np.zeros(1), np.zeros(1))[0]))

    def leaving_out(self, sample: Sample) -> LeavingOut:
        """Divides the rows' likelihood out of the posterior, whose covariance holds the choice of terms too."""
        values, axes = np.linalg.eigh(self.dispersion)
        matrix = self.basis(sample.x)
        fitted, unit = matrix @ self.coefficients, np.eye(len(values))
        columns = np.column_stack([matrix @ (axes * np.sqrt(values.clip(min=0))), sample.y - fitted])
        whole = sample.covariance.whiten(columns)
        products = whole.T @ whole

        def estimate(held: Flags) -> Estimate:
            if sample.shared:
                rest = sample.rows(~held).covariance.whiten(columns[~held])
                lost = products - rest.T @ rest
            else:
                lost = whole[held].T @ whole[held]
            if lapack.dpotrf(MOST_LOST * unit - lost[:-1, :-1])[1]:
                return AveragedSpec().fit(sample.rows(~held)).predict(sample.x[held])
            root = lapack.dtrtri(lapack.dpotrf(unit - lost[:-1, :-1])[0])[0]
            wider = columns[held, :-1] @ root
            return Estimate(
                fitted[held] - wider @ (lost[-1, :-1] @ root), self.noise_variance * np.vecdot(wider, wider)
            )

        return estimate

    def strengths(self) -> dict[Term, float]:
        """Each term's largest coefficient in standard errors, the strongest first."""
        sizes = np.abs(self.coefficients) / np.sqrt(np.abs(self.coefficient_covariance.diagonal()) + 1e-300)
        by_term = np.maximum.reduceat(sizes, np.unique(self.basis.owners, return_index=True)[1]).round(6)
        names = [sorted(self.space.names[index] for index in term) for term in self.terms]
        return {
            self.terms[at]: by_term[at]
            for at in sorted(range(len(names)), key=lambda at: (-by_term[at], names[at]))
        }


class AveragedSpec(SurfaceSpec):
    """Reached through `auto`."""

    generalised = True

    method: Literal["averaged_polynomial"] = "averaged_polynomial"

    def check(self, sample: Sample) -> None:
        check_size(sample, terms_of_order(sample.space, "linear"))

    def fit(self, sample: Sample) -> AveragedSurface:
        averaged = AveragedSurface(
            space=sample.space,
            choice="The quadratic, averaged over which factors and terms are active.",
            **vars(average_over_active_factors(sample)),
        )
        return _exact(sample, averaged) or averaged


def _exact(sample: Sample, averaged: AveragedSurface) -> AveragedSurface | None:
    """Least squares, where the whole quadratic can be estimated and leaves no noise."""
    if averaged.noise_variance > 1e-6 * sample.y.var() or supported_terms(sample) != list(averaged.terms):
        return None
    if (fit := least_squares(sample, averaged.terms)).error_ss > NOISE_FREE * sample.total_ss:
        return None
    return averaged.replace(
        coefficients=fit.coefficients,
        dispersion=fit.dispersion,
        noise_variance=fit.error_variance,
        df=fit.df,
        choice="The quadratic, by least squares, as no noise is left.",
    )
