"""A response's scale as expressions: from the latent value's centre and variance to the response's own units."""

import numpy as np
from scipy.special import gammaincinv, ndtr, ndtri, polygamma

from setpoint.models_core.domain.spec import LARGEST_NUMBER
from setpoint.models_core.export.distributions import normal_cdf, normal_quantile, poisson_cdf, t_cdf
from setpoint.models_core.export.expression import (
    LARGEST_EXPONENT,
    Expression,
    clip,
    column,
    dot,
    exp,
    if_below,
    maximum,
    minimum,
    number,
    power,
    safe_exp,
    sqrt,
)
from setpoint.models_core.model.response import ResponseModel
from setpoint.models_core.model.scale import (
    COUNT_NODES,
    LARGEST_LOG_MEAN,
    LOGISTIC_DF,
    LOGISTIC_VARIANCE,
    MOMENT_NODES,
    AnyScale,
    Count,
    Measurement,
    PassFail,
)
from setpoint.models_core.model.transform import Logit, Power

# Stands for the end of an interval that is open. A PLC and a spreadsheet have no infinity.
OPEN = LARGEST_NUMBER
Pair = tuple[Expression, Expression]
# A limit in scales from the centre, or None where there is no limit.
Limit = Expression | None


def mean_and_variance(scale: AnyScale, centre: Expression, noise: Expression) -> Pair:
    """Of a measurement or a count, as `Scale.moments`."""
    if not isinstance(scale, Measurement):
        mean = exp(clip(centre + noise / 2, -LARGEST_EXPONENT, LARGEST_LOG_MEAN))
        return mean, mean + mean**2 * (exp(minimum(noise, LARGEST_LOG_MEAN)) - 1)
    if scale.transform:
        nodes, weights = MOMENT_NODES
        values = _measured(scale, centre + sqrt(noise) * column(nodes))
        mean = dot(weights, values)
        return clip(mean, scale.minimum, scale.maximum), dot(weights, (values - mean) ** 2)
    return (centre, noise) if scale.is_identity else _clipped_moments(scale, centre, noise)


def rate(scale: PassFail, centre: Expression, variance: Expression) -> Expression:
    return t_cdf(LOGISTIC_DF, (-centre if scale.counts_passes else centre) / sqrt(variance))


def interval(scale: Measurement | PassFail, centre: Expression, spread: Expression, reach: float) -> Pair:
    """As `Scale.interval`, of the latent centre ± reach × spread."""
    if isinstance(scale, PassFail):
        half = ndtri(0.975) * sqrt(maximum(spread**2 - LOGISTIC_VARIANCE, 0))
        odds, mean = -centre if scale.counts_passes else centre, rate(scale, centre, spread**2)
        return minimum(_expit(odds - half), mean), maximum(_expit(odds + half), mean)
    upper = centre + reach * spread
    top = _measured(scale, upper)
    if isinstance(scale.transform, Power) and scale.maximum is None:
        top = if_below(upper, _ceiling(scale.transform), top, OPEN)
    return _measured(scale, centre - reach * spread), top


def standardised_limits(
    response: ResponseModel, centre: Expression, spread: Expression
) -> tuple[Limit, Limit]:
    if isinstance(response.scale, Count):
        lowest, highest = response.spec.acceptable
        return (
            _count_deviate(np.ceil(lowest) - 1, centre, spread) if lowest > 0 else None,
            _count_deviate(np.floor(highest), centre, spread) if np.isfinite(highest) else None,
        )
    lower, upper = (
        (limit - centre) / spread if np.isfinite(limit) else None
        for limit in response.scale.latent_limits(response.spec)
    )
    return lower, upper


def _expit(odds: Expression) -> Expression:
    return 1 / (1 + safe_exp(-odds))


def _ceiling(transform: Power) -> float:
    return float(transform.forward(transform.ceiling))


def _measured(scale: Measurement, latent: Expression) -> Expression:
    match transform := scale.transform:
        case Logit():
            latent = transform.minimum + (transform.maximum - transform.minimum) * _expit(latent)
        case Power(power=0):
            latent = exp(clip(latent, -LARGEST_EXPONENT, _ceiling(transform)))
        case Power():
            latent = power(
                np.sign(transform.power) * minimum(latent, _ceiling(transform)), 1 / transform.power
            )
    return clip(latent, scale.minimum, scale.maximum)


def _clipped_moments(scale: Measurement, centre: Expression, variance: Expression) -> Pair:
    sd, shift, square = sqrt(variance) + 1e-150, number(0), number(1)
    for sign, bound in ((-1, scale.minimum), (1, scale.maximum)):
        if bound is not None:
            room = clip(sign * (bound - centre) / sd, -40, 40)
            density, beyond = safe_exp(-0.5 * room**2) / np.sqrt(2 * np.pi), normal_cdf(-room)
            shift -= sign * (density - room * beyond)
            square -= room * density + (1 - room**2) * beyond
    return _measured(scale, centre + sd * shift), variance * maximum(square - shift**2, 0)


def _count_deviate(count: float, centre: Expression, spread: Expression) -> Expression:
    """The normal deviate of P(at most `count`), by the same two quadratures as `Count`."""
    if count < 0:
        return number(-LARGEST_NUMBER)
    nodes, weights = COUNT_NODES
    logs = np.log(gammaincinv(count + 1, ndtr(nodes).clip(1e-300, 1 - 1e-16)))
    wide = dot(weights, normal_cdf((column(logs) - centre) / spread))
    narrow = dot(
        weights,
        poisson_cdf(int(count), clip(centre + spread * column(nodes), -LARGEST_EXPONENT, LARGEST_LOG_MEAN)),
    )
    return normal_quantile(if_below(spread**2, float(polygamma(1, count + 1)), narrow, wide))
