"""The mixture that a plan is for: its total, the ranges that the total leaves, and blends of its vertices."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from setpoint.models_core.designs.options import DesignOptions
from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.factors import FactorSpec
from setpoint.models_core.domain.mixture import Mixture
from setpoint.models_core.domain.notices import InputError, quoted
from setpoint.models_core.domain.spec import Setting
from setpoint.models_core.optimize.recipes import snap_recipes
from setpoint.models_core.optimize.region import Region

MOST_CANDIDATES = 3000


def stated_mixture(factors: Sequence[FactorSpec], options: DesignOptions) -> Mixture | None:
    names = tuple(spec.name for spec in factors if spec.role == "mixture")
    if not names and options.total is None:
        return None
    if len(names) < 2:
        raise InputError(
            "bad_option", "A mixture, and `design.total`, need two or more factors with `role: mixture`."
        )
    return Mixture(components=names, total=options.total or 1)


def with_reachable_ranges(factors: Sequence[FactorSpec], mixture: Mixture) -> list[FactorSpec]:
    """A component runs from 0 to the total unless it says otherwise, and only as far as the others leave it room."""
    total = mixture.total
    ends = {spec.name: _ends(spec, total) for spec in factors if spec.name in mixture.components}
    least, most = np.sum(list(ends.values()), axis=0)
    if not least * (1 + 1e-9) < total < most * (1 - 1e-9):
        raise InputError(
            "empty_region",
            f"Within their ranges {quoted(ends)} sum to between {least:g} and {most:g}, which leaves nothing to "
            f"vary at a total of {total:g}. Widen the ranges, or give `design.total`.",
        )
    if sum(low < high for low, high in ends.values()) < 2:
        raise InputError(
            "nothing_to_vary", "No component of a mixture can vary alone. Give two of them a range."
        )

    def reachable(spec: FactorSpec) -> FactorSpec:
        low, high = ends[spec.name]
        own = max(low, total - (most - high)), min(high, total - (least - low))
        return spec.replace(low=round(float(own[0]), 12), high=round(float(own[1]), 12))

    if (high := max(spec.high or 0 for spec in factors if spec.name in ends)) > total:
        raise InputError(
            "bad_option",
            f"A component's `high` of {high:g} is above the total of {total:g}. Give `design.total`.",
        )
    return [reachable(spec) if spec.name in ends and spec.fixed is None else spec for spec in factors]


def _ends(spec: FactorSpec, total: float) -> tuple[float, float]:
    if (
        spec.levels
        or spec.type == "categorical"
        or isinstance(spec.fixed, str)
        or min(spec.low or 0, spec.high or 0, spec.fixed or 0) < 0
    ):
        raise InputError(
            "bad_option", f"A mixture's components are amounts of 0 or more, and '{spec.name}' is not."
        )
    if spec.fixed is not None:
        return spec.fixed, spec.fixed
    return spec.low or 0.0, total if spec.high is None else spec.high


def varied_part(mixture: Mixture, held: Setting) -> Mixture:
    """What the components that are held leave for the others."""
    return Mixture(
        components=tuple(name for name in mixture.components if name not in held),
        total=mixture.total - sum(float(held[name]) for name in mixture.components if name in held),
    )


def in_round_amounts(region: Region, x: Floats) -> Floats:
    """Runs (runs, factors), with components that have no step cut to about three digits of their ranges."""
    space, box = region.space, region.box
    if not (loose := (space.sum_slopes > 0) & (box.step == 0)).any():
        return x
    digits = 10 ** np.floor(np.log10(box.width * space.half_ranges / 200)) / space.half_ranges
    rounded = snap_recipes(space, replace(box, step=np.where(loose, digits, box.step)), x)
    return np.where(region.contains(rounded)[:, None], rounded, x)


def blends(region: Region, shares: Floats, others: Floats) -> Floats:
    """Coded settings: `others` (runs, factors), with pseudo-components of these `shares` (runs, components)."""
    space, components = region.space, region.space.components
    assert space.mixture is not None
    lows, natural = space.to_natural(region.box.low)[components], space.to_natural(others)
    natural[:, components] = lows + shares * (space.mixture.total - lows.sum())
    return np.where(space.sum_slopes > 0, space.to_coded(natural), others)


def equal_shares(count: int, sizes: Sequence[int]) -> Floats:
    """(blends, components): equal parts of each set of components of these sizes."""
    return np.array(
        [
            np.bincount(own, minlength=count) / size
            for size in sizes
            for own in combinations(range(count), size)
        ]
    )


def simplex_centroids(region: Region, grid: Floats, rng: np.random.Generator) -> Floats:
    """Candidates that a grid misses: the centroid first, then the vertices and the middles of edges, each at the
    `grid`'s settings of the process factors. Upper bounds may put some outside the region."""
    count = len(region.space.components)
    shares, process = (
        equal_shares(count, [count, 1, 2]),
        np.unique(grid * (region.space.sum_slopes == 0), axis=0),
    )
    process = rng.permutation(process)[: 1 + MOST_CANDIDATES // len(shares)]
    return blends(region, np.tile(shares, (len(process), 1)), np.repeat(process, len(shares), axis=0))
