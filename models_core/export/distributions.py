"""Distribution functions in elementary operations, which is all that a PLC has.

Each tail is a Gaussian decay times a smooth factor, and that factor is interpolated from SciPy's values.
"""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import Chebyshev, chebyshev
from scipy.special import erfcx, gammaln, ndtri_exp, stdtr

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.export.expression import (
    LARGEST_EXPONENT,
    MOST_TERMS,
    TINY,
    Expression,
    TooLarge,
    add_all,
    apply,
    clip,
    column,
    dot,
    exp,
    if_below,
    log,
    maximum,
    minimum,
    number,
    safe_exp,
    sqrt,
)

# In normal deviates: beyond these, a normal tail is under 1e-300, and a t's is too small to count.
FARTHEST_NORMAL, FARTHEST_T = 37.1, 9.0
# The deviate z is interpolated in z / (z + BEND), which crowds the nodes where the factor curves.
BEND = 4.0


def normal_cdf(z: Expression) -> Expression:
    return apply("normal_cdf", z)


def normal_quantile(chance: Expression) -> Expression:
    return apply("normal_quantile", clip(chance, TINY, 1 - 1e-15))


def t_cdf(df: float, t: Expression) -> Expression:
    """Student's t on any df. The tail is exp(−w²/2) times a factor, with Wallace's w² = df·ln(1 + t²/df)."""
    size = minimum(abs(t), 1e100)
    # Dividing by what was truly added to 1 undoes that sum's rounding.
    ratio = maximum(1 + size**2 / df, 1 + 1e-13)
    deviate = size * sqrt(log(ratio) / (ratio - 1))

    def factor(w: Floats) -> Floats:
        return stdtr(df, -np.sqrt(df * np.expm1(w**2 / df))) * np.exp(w**2 / 2)

    series, place = _interpolated(factor, minimum(deviate, FARTHEST_T), FARTHEST_T, 96)
    series = np.asarray(chebyshev.chebtrim(series, 2e-14), float)
    cosines = apply("cos", column(np.arange(float(len(series)))) * apply("acos", clip(place, -1, 1)))
    return _from_tail(t, safe_exp(-0.5 * deviate**2) * dot(series, cosines))


def poisson_cdf(count: int, log_mean: Expression) -> Expression:
    if count > MOST_TERMS // 10:
        raise TooLarge
    mean = exp(log_mean)
    return add_all(
        exp(maximum(k * log_mean - mean - gammaln(k + 1), -LARGEST_EXPONENT)) for k in range(count + 1)
    )


def _elementary_normal_cdf(z: Expression) -> Expression:
    size = minimum(abs(z), FARTHEST_NORMAL)
    series, place = _interpolated(lambda w: erfcx(w / np.sqrt(2)) / 2, size, FARTHEST_NORMAL, 21)
    return _from_tail(z, exp(-0.5 * size**2) * _horner(series, place))


def _elementary_normal_quantile(chance: Expression) -> Expression:
    """A rough polynomial in the tail's log-log, and one step of Halley's method."""
    tail = minimum(chance, 1 - chance)
    ends = np.log(-np.log([0.5, TINY]))
    fit = Chebyshev.interpolate(lambda v: ndtri_exp(-np.exp(v)) / np.exp(v / 2), 14, ends)
    depth, (offset, slope) = -log(tail), fit.mapparms()
    rough = sqrt(depth) * _horner(fit.coef.astype(float), offset + slope * log(depth))
    step = (normal_cdf(rough) - tail) * np.sqrt(2 * np.pi) * exp(0.5 * rough**2)
    deviate = rough - step / (1 + 0.5 * rough * step)
    return if_below(chance, 0.5, deviate, -deviate)


# For targets without these functions. Each may call those before it.
ROUTINES: dict[str, Callable[[Expression], Expression]] = {
    "normal_cdf": _elementary_normal_cdf,
    "normal_quantile": _elementary_normal_quantile,
}


def _interpolated(
    factor: Callable[[Floats], Floats], deviate: Expression, farthest: float, degree: int
) -> tuple[Floats, Expression]:
    """Chebyshev's coefficients of the factor from 0 to `farthest`, and the deviate's place between −1 and 1."""
    end = farthest / (farthest + BEND)
    fit = Chebyshev.interpolate(lambda share: factor(BEND * share / (1 - share)), degree, [0, end])
    return fit.coef.astype(float), 2 / end * deviate / (deviate + BEND) - 1


def _horner(series: Floats, place: Expression) -> Expression:
    value = number(0)
    for coefficient in chebyshev.cheb2poly(series)[::-1]:
        value = value * place + coefficient
    return value


def _from_tail(deviate: Expression, tail: Expression) -> Expression:
    return if_below(deviate, 0, tail, 1 - tail)
