"""The settings at which an export is compared with `predict`. The first few travel with it as test vectors."""

from contextlib import suppress

import numpy as np

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.space import FactorSpace
from setpoint.models_core.domain.spec import Setting
from setpoint.models_core.predictive.process_model import ProcessModel

ROUNDS = 16
# How far some probes pass the ends of the data, as a share of its range.
BEYOND = 0.2


def probes(model: ProcessModel) -> Floats:
    """(settings, factors), in natural units or as a level's place.

    First the most central run; then, in turn, a setting between two runs, one within the ranges, one that may pass
    them, and a run. Only those that `predict` takes are kept.
    """
    space, runs, rng = model.space, model.runs, np.random.default_rng(0)
    low, high = space.coded_ends
    central = runs[model.tested.reach(runs).argmin()].copy()
    for at, factor in enumerate(space.factors):
        if factor.covariate:
            central[at] = factor.covariate.value
    points = [central]
    for _ in range(ROUNDS):
        first, second = runs[rng.integers(len(runs), size=2)]
        between = np.where(space.categorical, first, first + rng.random() * (second - first))
        points.append(between)
        for margin in (0, BEYOND):
            anywhere = low + (high - low) * rng.uniform(-margin, 1 + margin, len(space))
            anywhere[space.components] = (between + margin * (first - second))[space.components]
            points.append(
                np.where(space.categorical, rng.integers(np.rint(high * space.categorical) + 1), anywhere)
            )
        points.append(second)
    digits = 4 - np.floor(np.log10(space.half_ranges)).astype(int)
    kept = []
    for point in space.to_natural(np.array(points)).tolist():
        rounded = np.array(
            [round(value, places) + 0.0 for value, places in zip(point, digits.tolist(), strict=True)]
        )
        with suppress(InputError):
            model.encode([setting_of(space, rounded)])
            kept.append(rounded)
    return np.array(kept)


def setting_of(space: FactorSpace, inputs: Floats) -> Setting:
    return {
        factor.name: factor.levels[int(value)] if factor.levels else value
        for factor, value in zip(space.factors, inputs.tolist(), strict=True)
    }
