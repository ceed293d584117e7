"""How sure the probability is: a lower confidence bound on the true long-run share of good parts at a setting."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtr, ndtri

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.model import Confidence
from setpoint.models_core.predictive.conformance import as_normal, joint_probability
from setpoint.models_core.predictive.distribution import Forecast
from setpoint.models_core.predictive.quadrature import Effort, lattice, t_radii

# The search picks settings where the model errs in its favour, and the posterior is summed up as one t. So this
# quantile of the posterior, and not its 10% one, lies below the truth nine times in ten.
QUANTILE = 0.07
LATTICE_PRIME = 1021


def conformance_draws(forecast: Forecast) -> Floats:
    """(draws,): the true share of good parts at one setting, under draws of the means and the noise variances."""
    predictive = forecast.predictive
    limited, x = predictive.limited, forecast.x
    forecast = predictive.at(x, Effort.SEARCH)
    points = lattice(LATTICE_PRIME, 2 * len(limited))
    cholesky = predictive.limited_cholesky(x)
    deviates = cholesky[:, :, 0, 0] @ ndtri(points[::2])
    ends = []
    for index, deviate, quantiles in zip(limited.tolist(), deviates, points[1::2], strict=True):
        response, df = predictive.responses[index], predictive.df[index : index + 1]
        inflation = predictive.inflation[index]
        sds = 1 / t_radii(df, quantiles).T if response.scale.estimates_noise else np.ones((len(deviate), 1))
        centre = forecast.centre[index] + deviate[:, None] * sds * np.sqrt(
            forecast.model_variance[index] * inflation
        )
        noise = sds * np.sqrt(forecast.noise_variance[index] * inflation + predictive.least_variance[index])
        limits = np.array(response.scale.standardised_limits(response.spec, centre, noise))
        ends.append(limits if response.scale.estimates_noise else as_normal(limits.clip(-1e100, 1e100), df))
    lower, upper = np.swapaxes(ends, 0, 1)
    nodes = forecast.nodes
    if len(limited) == 1:
        return predictive.tame_share * (ndtr(upper[0]) - ndtr(lower[0])) @ nodes.offset_weights
    normal = replace(
        nodes, radii=np.ones_like(nodes.radii), weights=np.full(len(nodes.weights), 1 / len(nodes.weights))
    )
    return predictive.tame_share * joint_probability(lower, upper, cholesky, normal)


def confidence_at(forecast: Forecast) -> Confidence:
    """For a forecast at one setting."""
    if not forecast.predictive.has_probability:
        return Confidence()
    return Confidence(
        probability_lower=np.clip(
            np.quantile(conformance_draws(forecast), QUANTILE), 0, forecast.probability[0]
        ),
        probability_without_wild=forecast.tame_probability[0] if forecast.predictive.tame_share < 1 else None,
    )
