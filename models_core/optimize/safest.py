"""The settings of highest conformance, which need limits but no goals."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.responses import ResponseSpec
from setpoint.models_core.optimize.region import Region
from setpoint.models_core.optimize.search import Peaks, maximise
from setpoint.models_core.predictive.distribution import Forecast, PosteriorPredictive
from setpoint.models_core.predictive.process_model import ProcessModel
from setpoint.models_core.surfaces.polynomial import equation_of

MOST_FOUNDERS = 200
# Puts conformance on the scale of the other objectives' scores.
LOG_ODDS_PER_SCORE = 20
# A search with this share of the generations will do if all its starts end within this score of each other.
QUICK_PATIENCE, ONE_PEAK = 0.15, 0.015


def require_limits(specs: Sequence[ResponseSpec], subject: str) -> None:
    if not any(spec.limited for spec in specs):
        raise InputError(
            "missing_limits", f"{subject} needs a limit (`lower` or `upper`) on at least one response."
        )


def require_noise(predictive: PosteriorPredictive, subject: str) -> None:
    if not predictive.has_noise.all():
        raise InputError("saturated", f"{subject} needs probabilities. {predictive.notices[0].message}")


def conformance_score(forecast: Forecast) -> Floats:
    return forecast.log_odds / LOG_ODDS_PER_SCORE


def best_settings(
    model: ProcessModel,
    score: Callable[[Forecast], Floats],
    region: Region,
    rng: np.random.Generator,
    rugged: bool,
) -> Peaks:
    """The search on a process, with its runs in the first generation."""
    predictive = model.predictive
    costly = bool(predictive.input_noise.any()) or (
        score is conformance_score and len(predictive.limited) > 2
    )
    search = partial(
        maximise,
        lambda x, effort: score(predictive.at(x, effort)),
        region,
        rng,
        founders=model.runs[:: 1 + len(model.runs) // MOST_FOUNDERS],
        rugged=rugged,
        costly=costly,
        # Neither an integral over many dimensions nor a surface without an equation is more exact than this.
        tolerance=5e-5 if costly or not all(equation_of(each.surface) for each in model.responses) else 1e-5,
    )
    # Most generations go to choosing among peaks, or to finding where several responses' limits overlap.
    if rugged or len(model.every_response) > 1:
        return search()
    peaks = search(patience=QUICK_PATIENCE)
    return peaks if np.ptp(peaks.scores) < ONE_PEAK else search(starts=peaks.x[:1])


def safest_settings(
    model: ProcessModel, region: Region, rng: np.random.Generator, rugged: bool = True
) -> Peaks:
    return best_settings(model, conformance_score, region, rng, rugged)
