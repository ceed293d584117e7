"""The path of steepest ascent, where the best setting lies beyond the ranges.

Each setting is the best within a growing ball (ridge analysis). On a plane that is the straight line of the textbook.
"""

from collections.abc import Callable

import numpy as np

from setpoint.models_core.domain.arrays import Flags, Floats
from setpoint.models_core.domain.factors import FactorSpec
from setpoint.models_core.domain.tested_region import TestedRegion
from setpoint.models_core.optimize.next_runs.contenders import Beliefs
from setpoint.models_core.optimize.next_runs.plan import Outcomes
from setpoint.models_core.optimize.next_runs.yardstick import Yardstick
from setpoint.models_core.optimize.notices import is_no_guide
from setpoint.models_core.optimize.region import Region
from setpoint.models_core.optimize.search import Score, polish
from setpoint.models_core.predictive.process_model import ProcessModel
from setpoint.models_core.predictive.quadrature import Effort
from setpoint.models_core.surfaces.cubic import CubicSurface

STEPS = 5
# In half ranges.
STRIDE = 0.5
# The chance that the first step is truly uphill, below which the slope may be noise.
SURE = 0.9


def steepest_ascent(
    model: ProcessModel,
    explorer: ProcessModel,
    region: Region,
    factors: list[FactorSpec],
    region_of: Callable[[list[FactorSpec], TestedRegion], Region],
    yardstick: Yardstick,
    rng: np.random.Generator,
) -> Floats:
    """(steps, factors); no steps unless the region holds the best setting back.

    `explorer` must agree that the best setting is on a rise.
    `region_of` gives the request's region for other ranges and another ellipsoid.
    """
    best, moving = yardstick.peaks[0], region.box.free & ~model.space.categorical
    none = np.empty((0, len(best)))
    if yardstick.is_met or is_no_guide(model) or not _at_edge(region, best, moving):
        return none
    low, high = _ranges(region)
    centre, per_half = (low + high) / 2, moving / np.where(moving, (high - low) / 2, 1)
    radii = max(float(np.linalg.norm((best - centre) * per_half)), 1) + STRIDE * np.arange(1, STEPS + 1)
    reach = radii[-1] * (high - low) / 2
    widened = _widened(model, factors, moving, best, centre - reach, centre + reach)

    score = _height(model, yardstick)
    excluded = model.tested.excluded if region.shape == "tested" else None
    path, height = [best], score(best[None], Effort.SEARCH)[0]
    for radius in radii:
        ball = region_of(
            widened, TestedRegion(centre=centre, whitening=np.diag(per_half / radius), excluded=excluded)
        )
        peak = polish(score, ball, path[-1][None], rng, tolerance=1e-6)
        if peak.scores[0] <= height or np.linalg.norm((peak.best - path[-1]) * per_half) < STRIDE / 5:
            continue
        if len(path) == 1 and not _uphill(model, explorer, peak.best, yardstick, rng):
            break
        path, height = [*path, peak.best], peak.scores[0]
    beyond = (np.abs(path[-1] - centre) * per_half).max() > 1 + 1e-6
    return np.array(path[1:]) if beyond and len(path) > 1 else none


def _height(model: ProcessModel, yardstick: Yardstick) -> Score:
    """Far from a limit, doubt alone raises the chance of meeting it. So it is held as at the best setting."""
    doubt = model.predictive.at(yardstick.peaks[:1], Effort.ROUGH).model_variance.mean(axis=2, keepdims=True)

    def score(x: Floats, effort: Effort) -> Floats:
        forecast = model.predictive.at(x, effort)
        if yardstick.name == "conformance":
            forecast = forecast.supposing(forecast.centre, np.broadcast_to(doubt, forecast.centre.shape))
        return yardstick.score(forecast)

    return score


def _at_edge(region: Region, point: Floats, moving: Flags) -> bool:
    steps = np.diag(np.maximum(0.01 * region.box.width, region.box.step))[moving]
    probes = point + np.vstack([steps, -steps])
    outside = (np.abs(region.box.clip(probes) - probes) > 1e-9).any()
    return bool(outside or (region.ellipsoid is not None and (region.ellipsoid.reach(probes) > 1).any()))


def _ranges(region: Region) -> tuple[Floats, Floats]:
    """What the runs covered of each factor's range; the whole range if they covered none of it."""
    box, (least, most) = region.box, region.space.coded_ends
    low, high = np.maximum(box.low, least), np.minimum(box.high, most)
    return np.where(low < high, low, box.low), np.where(low < high, high, box.high)


def _widened(
    model: ProcessModel, factors: list[FactorSpec], moving: Flags, best: Floats, low: Floats, high: Floats
) -> list[FactorSpec]:
    """A factor that was never negative stays so, and a categorical one keeps its best level."""
    space, specs = model.space, []
    ends = space.to_natural(np.array([low, high, best])).T
    for spec, factor, moves, (least, most, at) in zip(factors, space.factors, moving, ends, strict=True):
        if factor.levels and not factor.covariate:
            spec = spec.replace(fixed=space.decode(best)[factor.name])
        elif moves:
            spec = spec.replace(low=max(least, 0) if min(factor.low, at + 1e-9) >= 0 else least, high=most)
        specs.append(spec)
    return specs


def _uphill(
    model: ProcessModel, explorer: ProcessModel, step: Floats, yardstick: Yardstick, rng: np.random.Generator
) -> bool:
    """Kriging falls back to its mean beyond the runs, so the explorer is asked about the approach, not the step."""
    best = yardstick.peaks[0]
    before, at = _height(explorer, yardstick)(np.array([2 * best - step, best]), Effort.ROUGH)
    x, model = np.array([best, step]), _without_unseen_bends(model)
    covariances = Beliefs.at(model, x).covariances
    outcomes = Outcomes.drawn(model.predictive.at(x, Effort.ROUGH), covariances, covariances, rng)
    scores = outcomes.measured(yardstick.score, np.arange(len(x))[None])
    return bool(at > before and np.mean(scores[:, 1] > scores[:, 0]) >= SURE)


def _without_unseen_bends(model: ProcessModel) -> ProcessModel:
    """Whether the process turns over beyond the runs is what the path is run to find out."""
    responses = (
        each.replace(surface=each.surface.shape) if isinstance(each.surface, CubicSurface) else each
        for each in model.responses
    )
    return model.replace(responses=tuple(responses))
