"""Simulated runs as a sample, and a surface's mean at settings in the unit cube."""

from benchmarks.processes import factor_names
from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.sample import Sample
from setpoint.models_core.domain.space import Factor, FactorSpace
from setpoint.models_core.surfaces.base import Surface


def sample_of(u: Floats, y: Floats) -> Sample:
    ranges = zip(factor_names(u.shape[1]), u.min(axis=0), u.max(axis=0), strict=True)
    space = FactorSpace(factors=tuple(Factor.spanning(*each) for each in ranges))
    return Sample.of(space, space.to_coded(u), y)


def mean_at(surface: Surface, u: Floats) -> Floats:
    return surface.mean(surface.space.to_coded(u))
