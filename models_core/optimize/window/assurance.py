"""The probability that a window truly holds at all its points at once, from draws of the joint posterior."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from setpoint.models_core.domain.arrays import Flags, Floats, batches
from setpoint.models_core.domain.rough_normal import rough_ndtr
from setpoint.models_core.optimize.window.audit import lowest_corners
from setpoint.models_core.optimize.window.requirement import Requirement
from setpoint.models_core.predictive.confidence import QUANTILE, conformance_given, noise_ratios
from setpoint.models_core.predictive.distribution import Forecast
from setpoint.models_core.predictive.quadrature import Effort

DRAWS = 4000
CANDIDATES, MOST_CORNERS, MOST_POINTS = 1024, 256, 160
# Each draw is integrated at this many of its weakest points, unless a rough count is this far from the verdict.
WEAKEST, CLEAR_RATIO = 3, 8
# In sds: beyond any doubt, and within single precision.
FAR = 1e15
# A window grows where the model errs in its favour. The allowance is the one that `probability_lower` makes.
SELECTION = ndtri(0.1) / ndtri(QUANTILE)


def window_confidence(need: Requirement, edges: Floats, least: float) -> float:
    """That the true long-run conformance is at least `least` everywhere between `edges` (2, moving factors).

    The draws are always the same, so that windows compare.
    """
    predictive = need.predictive.without_rigid
    if not len(predictive.limited):
        return 1.0
    rng = np.random.default_rng(0)
    forecast = predictive.at(need.settings(_exposed_points(need, edges)), Effort.SEARCH)
    deviates = _mean_errors(forecast)
    ratios = noise_ratios(predictive, rng.permuted(np.tile(np.arange(DRAWS), (len(deviates), 1)), axis=1))
    allowed, rough = 1 - least / predictive.tame_share, _rough_bad_shares(forecast, deviates, ratios)
    # Correlated responses can fail together, so that their shares count as one.
    holds = rough.max(axis=1) < CLEAR_RATIO * len(predictive.limited) * allowed

    def in_doubt(lowest: Floats, highest: Floats) -> Flags:
        return (lowest < least) & (highest >= least)

    for _ in range(WEAKEST):
        weakest = rough.argmax(axis=1)
        draws = np.flatnonzero(holds & (rough[np.arange(DRAWS), weakest] > allowed / CLEAR_RATIO))
        rough[np.arange(DRAWS), weakest] = -1
        for part in batches(len(draws), len(forecast.nodes.weights) * len(predictive.limited)):
            own, points = draws[part], weakest[draws[part]]
            shares = conformance_given(forecast, points, deviates[:, own, points], ratios[:, own], in_doubt)
            holds[own[shares < least]] = False
    return float(ndtr(SELECTION * ndtri(holds.mean().clip(0.5 / DRAWS, 1 - 0.5 / DRAWS))))


def _exposed_points(need: Requirement, edges: Floats) -> Floats:
    """(points, moving factors): spread over the window, and closest together where bad parts are likeliest."""
    from scipy.spatial.distance import cdist

    predictive, rng = need.predictive.without_rigid, np.random.default_rng(0)
    middle, half = edges.mean(axis=0), (edges[1] - edges[0]) / 2

    def log_odds(places: Floats) -> Floats:
        forecasts = predictive.in_batches(need.settings(middle + places * half), Effort.ROUGH)
        return np.concatenate([each.log_odds for each in forecasts])

    scattered = rng.uniform(-1, 1, (CANDIDATES, len(middle))) * rng.choice([1, 1.5, 3, 8], (CANDIDATES, 1))
    places = np.vstack([lowest_corners(log_odds, len(middle), rng)[:MOST_CORNERS], scattered.clip(-1, 1)])
    odds = log_odds(places)
    exposure = np.exp((odds.min() - odds) / 2)
    chosen, distances = [], np.full(len(places), 1e3)
    for _ in range(MOST_POINTS):
        chosen.append(int((exposure * distances).argmax()))
        np.minimum(distances, cdist(places[chosen[-1:]], places)[0], out=distances)
    return middle + places[chosen] * half


@lru_cache(maxsize=2)
def _normals(responses: int) -> NDArray[np.float32]:
    return np.random.default_rng(1).standard_normal((responses, DRAWS // 2, MOST_POINTS), dtype=np.float32)


def _mean_errors(forecast: Forecast) -> Floats:
    """(limited responses, draws, settings) standard normals, correlated between settings and between responses."""
    predictive, x = forecast.predictive, forecast.x
    half = _normals(len(predictive.limited))
    mixed = np.tensordot(predictive.limited_cholesky(x[:1])[:, :, 0, 0].astype(np.float32), half, axes=1)
    errors: NDArray[Any] = np.empty((len(half), 2, *half.shape[1:]), dtype=np.float32)
    for (own, opposite), normals, response in zip(errors, mixed, predictive.limited_responses, strict=True):
        values, vectors = np.linalg.eigh(response.covariance(x, np.ones(len(x))))
        # The symmetric root keeps the responses' correlation at each setting.
        np.matmul(normals, (vectors * np.sqrt(values.clip(min=0)) @ vectors.T).astype(np.float32), out=own)
        np.negative(own, out=opposite)
    return errors.reshape(len(half), DRAWS, -1)


def _rough_bad_shares(forecast: Forecast, deviates: Floats, ratios: Floats) -> Floats:
    """(draws, settings): the responses' shares added up, with wander taken as more noise."""
    predictive, weights = forecast.predictive, forecast.nodes.offset_weights
    total: NDArray[Any] = np.zeros(deviates.shape[1:], dtype=np.float32)
    for index, deviate, ratio in zip(predictive.limited.tolist(), deviates, ratios[..., None], strict=True):
        response, centre = predictive.responses[index], forecast.centre[index] @ weights
        wander = (forecast.centre[index] - centre[:, None]) ** 2 @ weights
        noise, doubt = (
            each[index] * predictive.inflation[index] @ weights
            for each in (forecast.noise_variance, forecast.model_variance)
        )
        sd = np.sqrt(noise + wander + predictive.least_variance[index, 0])
        here, moved = (
            np.clip(response.scale.standardised_limits(response.spec, mean, sd), -1e30, 1e30)
            for mean in (centre, centre + np.sqrt(doubt))
        )
        noisy, ratio = (noise / sd**2).astype(np.float32), ratio.astype(np.float32)
        sides = [
            (sign * limit.clip(-FAR, FAR).astype(np.float32), sign * slope.clip(-FAR, FAR).astype(np.float32))
            for sign, limit, slope in zip((1, -1), here, moved - here, strict=True)
            if (sign * limit > -1e30).any()
        ]
        # In parts that stay in the processor's cache.
        for part in batches(DRAWS, 32 * len(sd)):
            errors, widening = deviate[part] * ratio[part], np.sqrt(1 + (ratio[part] ** 2 - 1) * noisy)
            for limit, slope in sides:
                total[part] += rough_ndtr((limit + slope * errors) / widening)
    return total
