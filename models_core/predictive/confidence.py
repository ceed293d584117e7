"""How sure the probability is: a lower confidence bound on the true long-run share of good parts at a setting."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

import numpy as np
from scipy.special import betaincinv, ndtr, ndtri

from setpoint.models_core.domain.arrays import Flags, Floats, Ints
from setpoint.models_core.domain.model import Confidence
from setpoint.models_core.model.scale import PassFail
from setpoint.models_core.predictive.conformance import as_normal, joint_probability
from setpoint.models_core.predictive.distribution import Forecast, PosteriorPredictive
from setpoint.models_core.predictive.quadrature import Effort, lattice, t_radii

# The search picks settings where the model errs in its favour, and the posterior is summed up as one t. So this
# quantile of the posterior, and not its 10% one, lies below the truth nine times in ten.
QUANTILE = 0.07
LATTICE_PRIME = 1021

# From each draw's least and greatest possible share, to the draws whose exact share matters.
InDoubt = Callable[[Floats, Floats], Flags]


def conformance_draws(forecast: Forecast) -> Floats:
    """(draws,): the true share of good parts at one setting, under draws of the means and the noise variances."""
    return _draws(forecast.predictive.at(forecast.x, Effort.SEARCH), 0, None)


def _draws(coarse: Forecast, setting: int, in_doubt: InDoubt | None) -> Floats:
    predictive = coarse.predictive
    points = lattice(LATTICE_PRIME, 2 * len(predictive.limited))
    deviates = predictive.limited_cholesky(coarse.x[setting, None])[:, :, 0, 0] @ ndtri(points[::2])
    at = np.full(points.shape[1], setting)
    ratios = noise_ratios(predictive, np.rint(points[1::2] * len(at) - 0.5).astype(np.intp))
    draws = conformance_given(coarse, at, deviates, ratios, in_doubt if predictive.tame_share == 1 else None)
    if predictive.tame_share == 1:
        return draws
    rng = np.random.default_rng(0)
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


def noise_ratios(predictive: PosteriorPredictive, strata: Ints) -> Floats:
    """The true sd over the estimated one. Both are (limited responses, draws).

    Each row of `strata` is a permutation: a draw takes the middle of that stratum of the posterior.
    """
    return np.array(
        [
            _stratified_ratios(df, len(own))[own] if response.scale.estimates_noise else np.ones(len(own))
            for response, df, own in zip(
                predictive.limited_responses, predictive.df[predictive.limited].tolist(), strata, strict=True
            )
        ]
    )


@lru_cache(maxsize=64)
def _stratified_ratios(df: float, count: int) -> Floats:
    return 1 / t_radii(np.array([df]), (np.arange(count) + 0.5) / count)[0]


def conformance_given(
    forecast: Forecast, at: Ints, deviates: Floats, ratios: Floats, in_doubt: InDoubt | None = None
) -> Floats:
    """(draws,): the true share of good parts at each draw's setting, `at`, of the forecast.

    By (limited response, draw), `deviates` are the means' standardised errors and `ratios` the `noise_ratios`.
    Where the marginals bound the shares cheaply, a draw that is not `in_doubt` gets a share between its bounds.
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
    if in_doubt is None or lower.shape[2] > 1:
        return predictive.tame_share * joint_probability(lower, upper, cholesky, normal)
    marginals = (ndtr(upper) - ndtr(lower))[..., 0]
    least, most = predictive.tame_share * np.array([1 - (1 - marginals).sum(axis=0), marginals.min(axis=0)])
    shares, doubtful = most.copy(), in_doubt(least, most)
    cholesky = cholesky if cholesky.shape[2] == 1 else cholesky[:, :, doubtful]
    joint = joint_probability(lower[:, doubtful], upper[:, doubtful], cholesky, normal)
    shares[doubtful] = (predictive.tame_share * joint).clip(least[doubtful], most[doubtful])
    return shares


def _near_the_quantile(least: Floats, most: Floats) -> Flags:
    rank = int(QUANTILE * (len(least) - 1))
    return (most >= np.partition(least, rank)[rank]) & (least <= np.partition(most, rank + 1)[rank + 1])


def confidence_at(forecast: Forecast) -> Confidence:
    """For a forecast at one setting."""
    return confidences(forecast)[0]


def confidences(forecast: Forecast) -> list[Confidence]:
    """By setting."""
    predictive = forecast.predictive
    if not predictive.has_probability:
        return [Confidence()] * len(forecast.x)
    coarse = predictive.at(forecast.x, Effort.SEARCH)
    draws = [_draws(coarse, setting, _near_the_quantile) for setting in range(len(forecast.x))]
    bounds = np.quantile(draws, QUANTILE, axis=1).clip(
        0, np.minimum(forecast.probability, _most_shown(predictive))
    )
    return [
        Confidence(
            probability_lower=bound, probability_without_wild=tame if predictive.tame_share < 1 else None
        )
        for bound, tame in zip(bounds, forecast.tame_probability, strict=True)
    ]
