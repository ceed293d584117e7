"""The averaged quadratic with the third order that it leaves out: as doubt, or in the mean where the runs show it."""

from itertools import compress
from typing import Literal

import numpy as np
from scipy.special import expit

from setpoint.models_core.domain.sample import Sample
from setpoint.models_core.linear.residuals import Residuals
from setpoint.models_core.linear.terms import Basis
from setpoint.models_core.linear.third_order import third_order, third_order_sds
from setpoint.models_core.surfaces.averaged import AveragedSurface
from setpoint.models_core.surfaces.base import LeavingOut, Surface
from setpoint.models_core.surfaces.polynomial import PolynomialSurface

# The log odds at which the third order joins the equation. An odd run or a set-up's error can bring lower ones.
SHOWN = 6.0
# In noise sd: a term whose prior sd is less changes no probability.
NEGLIGIBLE = 0.15


class CubicSurface(PolynomialSurface):
    """Unless they are `shown`, the third-order coefficients are 0 and the mean is that of `quadratic`."""

    form: Literal["cubic"] = "cubic"  # type: ignore[assignment]
    quadratic: AveragedSurface
    shown: bool

    @property
    def shape(self) -> Surface:
        return self if self.shown else self.quadratic

    def residuals(self, sample: Sample) -> Residuals:
        return super().residuals(sample) if self.shown else self.quadratic.residuals(sample)

    def leaving_out(self, sample: Sample) -> LeavingOut | None:
        return None if self.shown else self.quadratic.leaving_out(sample)


def with_third_order(quadratic: AveragedSurface, sample: Sample) -> PolynomialSurface:
    noise, own = quadratic.noise_variance, quadratic.coefficients
    sizes = np.sqrt(own**2 + np.abs(quadratic.coefficient_covariance.diagonal()))[1:]
    third = {
        term: sd
        for term, sd in third_order_sds(quadratic.basis, sizes).items()
        if sd**2 > NEGLIGIBLE**2 * noise
    }
    if not third or not noise:
        return quadratic
    basis = Basis(sample.space, [*quadratic.terms, *third])
    found = third_order(sample, basis, np.r_[sizes, list(third.values())], len(third), noise)
    assert quadratic.inclusion is not None
    inclusion = np.r_[quadratic.inclusion, np.full(len(third), expit(found.log_odds))]
    if found.log_odds > SHOWN:
        return CubicSurface(
            space=sample.space,
            terms=tuple(basis.terms),
            coefficients=found.coefficients,
            dispersion=found.covariance / found.noise_variance,
            inclusion=inclusion,
            noise_variance=found.noise_variance,
            df=found.df,
            choice="The runs bend in a way that a quadratic misses, so the equation has third-order terms too.",
            quadratic=quadratic,
            shown=True,
        )
    doubted = found.doubt.diagonal()[len(own) :] > 0
    if not doubted.any():
        return quadratic
    columns, count = np.r_[np.ones(len(own), dtype=bool), doubted], int(doubted.sum())
    return CubicSurface(
        space=sample.space,
        terms=(*quadratic.terms, *compress(third, doubted)),
        coefficients=np.pad(own, (0, count)),
        dispersion=np.pad(quadratic.dispersion, (0, count)) + found.doubt[np.ix_(columns, columns)] / noise,
        inclusion=inclusion[: len(quadratic.terms) + count],
        noise_variance=noise,
        df=quadratic.df,
        choice=quadratic.choice,
        validation=quadratic.validation,
        quadratic=quadratic,
        shown=False,
    )
