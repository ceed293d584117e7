"""Quoted against true on the designs that plants run most.

`python -m benchmarks.studies.small_designs [REPEATS [SEED]] [WORD ...]`
"""

import sys
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.processes import central_composite, latin_hypercube, weld_strength
from benchmarks.smooth_processes import smooth_process
from benchmarks.sparse_processes import DESIGNS, face_centred, few_active, with_heredity
from benchmarks.truth import Case, normal_conformance, print_study

FEW_LEVELS = {
    "face-centred": partial(face_centred, 3, 4),
    "3², twice": lambda: np.tile(face_centred(2, 1), (2, 1)),
    "2⁴ and 4 centre points": DESIGNS["2⁴ and 4 centre points"],
    "rotatable composite": lambda: 2 * central_composite() - 1,
}


def on_design(name: str, rng: np.random.Generator) -> Case:
    """The limits are ±3 noise sd about a value that the runs reach."""
    x = DESIGNS[name]()
    process = with_heredity(x.shape[1], rng)
    target = np.quantile(process(x), rng.uniform(0.2, 0.8))
    limits = {"lower": target - 1.5, "upper": target + 1.5}
    return Case(x, {"y": rng.normal(process(x), 0.5)}, limits, normal_conformance(process, 0.5, limits))


def many_factors(count: int, known: bool, rng: np.random.Generator) -> Case:
    """Three are active, on 60 runs. The limit is a noise sd short of the best run; `known` names only those three."""
    x, process = 2 * latin_hypercube(60, count, rng) - 1, few_active(count, rng)
    limits = {"lower": process(x).max() - 2}
    case = Case(x, {"y": rng.normal(process(x), 2)}, limits, normal_conformance(process, 2, limits))
    if not known:
        return case
    whole = np.eye(count)[process.active]
    return replace(case, x=x[:, process.active], conformance=lambda own: case.conformance(own @ whole))


def plateau(rng: np.random.Generator) -> Case:
    """Three of eight factors are active, on 50 runs."""
    x, limits = 2 * latin_hypercube(50, 8, rng) - 1, {"lower": 6.3}
    return Case(
        x, {"y": rng.normal(weld_strength(x), 0.3)}, limits, normal_conformance(weld_strength, 0.3, limits)
    )


def precise(design: str, rng: np.random.Generator) -> Case:
    """A smooth process whose sd over the region is 50 noise sd. The limits are ±4 noise sd."""
    x = FEW_LEVELS[design]()
    process = smooth_process(x.shape[1], rng)
    target = np.quantile(process(rng.uniform(-1, 1, (200, x.shape[1]))), rng.uniform(0.1, 0.9))
    limits = {"lower": target - 0.08, "upper": target + 0.08}
    return Case(x, {"y": rng.normal(process(x), 0.02)}, limits, normal_conformance(process, 0.02, limits))


def one_slope(slope: float, rng: np.random.Generator) -> Case:
    """In noise sd for each coded unit of a composite design. The limit is the mean at the best corner of its cube."""
    x = 1.682 * (2 * central_composite() - 1)

    def mean(x: np.ndarray) -> np.ndarray:
        return slope * (x[:, 0] - 1)

    return Case(x, {"y": rng.normal(mean(x))}, {"lower": 0}, normal_conformance(mean, 1, {"lower": 0}))


SIMULATIONS = {
    **{name: partial(on_design, name) for name in DESIGNS},
    **{
        f"{count} factors, three active{', and known' * known}": partial(many_factors, count, known)
        for count in (10, 20, 30)
        for known in (False, True)
    },
    **{f"Precise and curved: {design}": partial(precise, design) for design in FEW_LEVELS},
    "A plateau in 8 factors": plateau,
    "No effect": partial(one_slope, 0),
    **{f"One slope of {slope}σ": partial(one_slope, slope) for slope in (0.5, 1, 3)},
}

if __name__ == "__main__":
    print_study(SIMULATIONS, sys.argv[1:])
