"""How sure the probability is: a lower confidence bound on the true long-run share of good parts at a setting."""

from dataclasses import replace

import numpy as np
from scipy.special import betaincinv, ndtr, ndtri

from setpoint.models_core.domain.arrays import Floats, Ints
from setpoint.models_core.domain.model import Confidence
from setpoint.models_core.model.scale import PassFail
from setpoint.models_core.predictive.conformance import as_normal, joint_probability
from setpoint.models_core.predictive.distribution import Forecast, PosteriorPredictive
from setpoint.models_core.predictive.quadrature import Effort, lattice, t_radii

# The search picks settings where the model errs in its favour, and the posterior is summed up as one t. So this
# quantile of the posterior, and not its 10% one, lies below the truth nine times in ten.
QUANTILE = 0.07
LATTICE_PRIME = 1021


def conformance_draws(forecast: Forecast) -> Floats:
    """(draws,): the true share of good parts at one setting, under draws of the means and the noise variances."""
    predictive = forecast.predictive
    points = lattice(LATTICE_PRIME, 2 * len(predictive.limited))
    deviates = predictive.limited_cholesky(forecast.x)[:, :, 0, 0] @ ndtri(points[::2])
    coarse, at = predictive.at(forecast.x, Effort.SEARCH), np.zeros(points.shape[1], dtype=np.intp)
    draws, rng = (
        conformance_given(coarse, at, deviates, noise_ratios(predictive, points[1::2])),
        np.random.default_rng(0),
    )
    for response, tame in zip(predictive.limited_responses, predictive.tame_shares, strict=True):
        if tame < 1:
            # A few wild values say little about how often they come.
            rows = len(response.y) + 1
            draws = draws * betaincinv(rows, rows * (1 - tame) / tame, rng.permutation(points[0])) / tame
    return draws


def _most_shown(predictive: PosteriorPredictive) -> float:
    """Had every part passed, they would show no more than this. A curve through them may hide a rare failure."""
    scales = [response.scale for response in predictive.limited_responses]
    return min(
        (0.1 ** (1 / scale.parts) for scale in scales if isinstance(scale, PassFail) and scale.parts),
        default=1,
    )


def noise_ratios(predictive: PosteriorPredictive, quantiles: Floats) -> Floats:
    """The true sd over the estimated one, at these posterior quantiles. Both are (limited responses, draws)."""
    return np.array(
        [
            1 / t_radii(df[None], own)[0] if response.scale.estimates_noise else np.ones(len(own))
            for response, df, own in zip(
                predictive.limited_responses, predictive.df[predictive.limited], quantiles, strict=True
            )
        ]
    )


def conformance_given(forecast: Forecast, at: Ints, deviates: Floats, ratios: Floats) -> Floats:
    """(draws,): the true share of good parts at each draw's setting, `at`, of the forecast.

    By (limited response, draw), `deviates` are the means' standardised errors and `ratios` the `noise_ratios`.
    """
    predictive, ends = forecast.predictive, []
    for index, deviate, sds in zip(predictive.limited.tolist(), deviates, ratios[..., None], strict=True):
        response, df = predictive.responses[index], predictive.df[index : index + 1]
        inflation = predictive.inflation[index]
        centre = forecast.centre[index, at] + deviate[:, None] * sds * np.sqrt(
            forecast.model_variance[index, at] * inflation
        )
        noise = sds * np.sqrt(
            forecast.noise_variance[index, at] * inflation + predictive.least_variance[index]
        )
        limits = np.array(response.scale.standardised_limits(response.spec, centre, noise))
        ends.append(limits if response.scale.estimates_noise else as_normal(limits.clip(-1e100, 1e100), df))
    lower, upper = np.swapaxes(ends, 0, 1)
    nodes = forecast.nodes
    if len(ends) == 1:
        return predictive.tame_share * (ndtr(upper[0]) - ndtr(lower[0])) @ nodes.offset_weights
    normal = replace(
        nodes, radii=np.ones_like(nodes.radii), weights=np.full(len(nodes.weights), 1 / len(nodes.weights))
    )
    cholesky = predictive.limited_cholesky(forecast.x)
    cholesky = cholesky if cholesky.shape[2] == 1 else cholesky[:, :, at]
    return predictive.tame_share * joint_probability(lower, upper, cholesky, normal)


def confidence_at(forecast: Forecast) -> Confidence:
    """For a forecast at one setting."""
    if not forecast.predictive.has_probability:
        return Confidence()
    return Confidence(
        probability_lower=np.clip(
            np.quantile(conformance_draws(forecast), QUANTILE),
            0,
            min(forecast.probability[0], _most_shown(forecast.predictive)),
        ),
        probability_without_wild=forecast.tame_probability[0] if forecast.predictive.tame_share < 1 else None,
    )
