"""Simulated quadratics in which few factors matter, and the small designs that plants run on them. Units are coded."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np
from pydoe import definitive_screening_design, pbdesign

from setpoint.models_core.domain.arrays import Flags, Floats


@dataclass(frozen=True)
class Quadratic:
    slopes: Floats
    second: Floats
    active: Flags

    def __call__(self, x: Floats) -> Floats:
        return x @ self.slopes + np.sum(x @ self.second * x, axis=1)


def with_heredity(count: int, rng: np.random.Generator) -> Quadratic:
    """Half the factors are active, and second-order terms are likelier among those."""
    active = rng.random(count) < 0.5
    parents = active * 1 + active[:, None]
    large = np.triu(rng.random((count, count)) < np.array([0.005, 0.05, 0.33])[parents], 1)
    sds = np.where(large, 1.5, 0.1)
    np.fill_diagonal(sds, np.where(active & (rng.random(count) < 0.5), 2, 0.1))
    return Quadratic(rng.normal(0, np.where(active, 3, 0.3)), np.triu(rng.normal(0, sds)), active)


def few_active(count: int, rng: np.random.Generator, active: int = 3, interactions: int = 1) -> Quadratic:
    """Slopes, and interactions among their factors, of 2 to 5 for each coded unit."""
    chosen, slopes, second = rng.permutation(count)[:active], np.zeros(count), np.zeros((count, count))
    sizes = rng.uniform(2, 5, active + interactions) * rng.choice([-1, 1], active + interactions)
    slopes[chosen] = sizes[:active]
    second[chosen[:interactions], chosen[1 : interactions + 1]] = sizes[active:]
    return Quadratic(slopes, second, slopes != 0)


def factorial(count: int, *generators: list[int]) -> Floats:
    base = np.array(list(product((-1.0, 1.0), repeat=count)))
    return np.column_stack([base, *(base[:, word].prod(axis=1) for word in generators)])


def face_centred(count: int, centres: int) -> Floats:
    return np.vstack([factorial(count), np.eye(count), -np.eye(count), np.zeros((centres, count))])


DESIGNS: dict[str, Callable[[], Floats]] = {
    "2⁴": lambda: factorial(4),
    "2³, twice": lambda: np.tile(factorial(3), (2, 1)),
    "2⁶⁻²": lambda: factorial(4, [0, 1, 2], [1, 2, 3]),
    "2⁴ and 4 centre points": lambda: np.vstack([factorial(4), np.zeros((4, 4))]),
    "Face-centred, 3 factors": lambda: face_centred(3, 6),
}
SCREENING_DESIGNS: dict[str, Callable[[], Floats]] = {
    "12 runs, 7 factors": lambda: pbdesign(11)[:, :7],
    "13 runs, 6 factors": lambda: definitive_screening_design(6),
    "16 runs, 8 factors": lambda: factorial(4, [0, 1, 2], [0, 1, 3], [0, 2, 3], [1, 2, 3]),
}
SATURATED_DESIGNS: dict[str, Callable[[], Floats]] = {
    f"{count + 1} runs, {count} factors": lambda count=count: pbdesign(count) for count in (7, 11, 15, 19)
}
