"""Chooses where to grow windows from, and keeps the best."""

from dataclasses import dataclass

import numpy as np

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.progress import Progress, stages
from setpoint.models_core.optimize.region import Region
from setpoint.models_core.optimize.safest import safest_settings
from setpoint.models_core.optimize.window.demands import Demands
from setpoint.models_core.optimize.window.largest import Window, window_around
from setpoint.models_core.optimize.window.requirement import Requirement, movable
from setpoint.models_core.optimize.window.trails import Trails
from setpoint.models_core.predictive.distribution import PosteriorPredictive
from setpoint.models_core.predictive.process_model import ProcessModel
from setpoint.models_core.predictive.quadrature import Effort

SURVEY = 1000
# Where this many of the survey are good, it shows where the room is, and the peak adds nothing.
PLENTY = 20
# Seeds × factors. With many factors a seed costs far more, and the survey is too sparse to tell seeds apart.
SEED_WORK = 50
# Up to this many, the survey also shows the shape of the room around a seed.
SURVEYED_FACTORS = 4


@dataclass(frozen=True)
class Survey:
    """Settings of the region and their log-odds, safest first."""

    x: Floats
    log_odds: Floats

    @classmethod
    def at(cls, predictive: PosteriorPredictive, x: Floats) -> "Survey":
        odds = np.concatenate([[], *(each.log_odds for each in predictive.in_batches(x, Effort.SEARCH))])
        order = np.argsort(-odds, kind="stable")
        return cls(x[order], odds[order])

    @classmethod
    def of(cls, model: ProcessModel, region: Region, good: float, rng: np.random.Generator) -> "Survey":
        """It starts with the peaks of conformance, unless plenty of settings have log-odds above `good`."""
        x = region.sample(SURVEY, rng)
        spread = cls.at(model.predictive, x[region.contains(x)])
        if np.count_nonzero(spread.log_odds > good) >= PLENTY:
            return spread
        peaks = safest_settings(model, region, rng).x
        odds = model.predictive.at(peaks, Effort.SEARCH).log_odds
        return cls(np.vstack([peaks, spread.x]), np.r_[odds, spread.log_odds])


def find_window(
    predictive: PosteriorPredictive,
    region: Region,
    threshold: float,
    demands: Demands,
    survey: Survey,
    rng: np.random.Generator,
    progress: Progress,
) -> Window | None:
    """The largest with log-odds of `threshold` throughout; failing that, the safest of the least widths, if any."""
    windows: list[Window] = []
    largest, trails = None, Trails()
    for (seed, room), _ in stages(_seeds(survey, region, threshold), progress):
        need = Requirement(predictive, region.without_holes_around(seed), threshold, seed)
        if window := window_around(need, room[:, need.moving], demands, largest, trails.of(need), rng):
            windows.append(window)
        largest = max(
            (each for each in windows if each.audit.holds), key=lambda each: each.merit, default=None
        )
    return largest or max(windows, key=lambda each: each.audit.surplus, default=None)


def _seeds(survey: Survey, region: Region, threshold: float) -> list[tuple[Floats, Floats]]:
    """Good settings far from any bad one and from each other, since a plateau may beat the peak; then the safest.

    Each comes with the lows and highs of the room that it seems to have.
    """
    others, good = survey.x[1:], survey.log_odds[1:] > threshold
    # One that rounding left just beyond a wall would lie outside its own box, and be picked again and again.
    candidates = region.box.clip(others[good])
    boxes = _empty_boxes(region, candidates, others[~good])
    left = np.argsort(-(boxes[1] - boxes[0])[:, movable(region)].prod(axis=1), kind="stable")
    seeds: list[tuple[Floats, Floats]] = []
    factors, whole = movable(region).sum(), np.array([region.box.low, region.box.high])
    most = SEED_WORK // factors
    while len(left) and len(seeds) < most - 1:
        seeds.append((candidates[left[0]], boxes[:, left[0]] if factors <= SURVEYED_FACTORS else whole))
        low, high = boxes[:, left[0]]
        left = left[((candidates[left] < low) | (candidates[left] > high)).any(axis=1)]
    return [*seeds, (survey.x[0], whole)]


def _empty_boxes(region: Region, centres: Floats, bad: Floats) -> Floats:
    """Lows and highs of the largest box around each centre that holds no bad setting: a cube, or one drawn out."""
    from scipy.spatial.distance import cdist

    box, moving = region.box, movable(region)
    shapes = (1 + 2 * np.eye(len(moving) + 1, len(moving))[np.r_[moving, True]]) * box.width * moving
    boxes = []
    for shape in shapes:
        # Another level of a category is no obstacle.
        per_shape = (np.arange(len(moving)) != region.balance) / np.where(moving, shape, 1e-3)
        clearance = cdist(centres * per_shape, bad * per_shape, "chebyshev").min(axis=1, initial=1)[:, None]
        boxes.append([box.clip(centres - clearance * shape), box.clip(centres + clearance * shape)])
    lows, highs = np.array(boxes).swapaxes(0, 1)
    best, each = (highs - lows)[..., moving].prod(axis=2).argmax(axis=0), np.arange(len(centres))
    return np.array([lows[best, each], highs[best, each]])
