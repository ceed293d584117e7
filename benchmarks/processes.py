"""Simulated processes whose truth is known. Each takes settings in the unit cube."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit
from scipy.stats import qmc

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.table import Table


def camel(u: Floats) -> Floats:
    """Three-hump camel on [−2, 2]; factors after the second are inert."""
    a, b = (4 * u[:, :2] - 2).T
    return 2 * a**2 - 1.05 * a**4 + a**6 / 6 + a * b + b**2


def piston(u: Floats) -> Floats:
    """Cycle time against M, S, V0, k, P0, Ta and T0."""
    low = np.array([30, 0.005, 0.002, 1000, 90_000, 290, 340])
    high = np.array([60, 0.02, 0.01, 5000, 110_000, 296, 360])
    mass, area, start, spring, pressure, ambient, filling = (low + u * (high - low)).T
    force = pressure * area + 19.62 * mass - spring * start / area
    gas = pressure * start * ambient / filling
    volume = area / (2 * spring) * (np.sqrt(force**2 + 4 * spring * gas) - force)
    return 2 * np.pi * np.sqrt(mass / (spring + area**2 * gas / volume**2))


def friedman(u: Floats) -> Floats:
    return 10 * np.sin(np.pi * u[:, 0] * u[:, 1]) + 20 * (u[:, 2] - 0.5) ** 2 + 10 * u[:, 3] + 5 * u[:, 4]


def polymer_conversion(u: Floats) -> Floats:
    """The quadratic fitted to the polymer experiment; the cube's faces are its axial points."""
    a, b, c = (1.682 * (2 * u - 1)).T
    linear = 81.0909 + 1.0284 * a + 4.0403 * b + 6.2037 * c
    return (
        linear
        + 2.125 * a * b
        + 11.375 * a * c
        - 3.875 * b * c
        - 1.8336 * a**2
        + 2.9382 * b**2
        - 5.1915 * c**2
    )


def polymer_activity(u: Floats) -> Floats:
    a, b, c = (1.682 * (2 * u - 1)).T
    linear = 59.8498 + 3.583 * a + 0.2546 * b + 2.2298 * c
    return (
        linear
        - 0.3875 * a * b
        - 0.0375 * a * c
        + 0.3125 * b * c
        + 0.8348 * a**2
        + 0.0748 * b**2
        + 0.0572 * c**2
    )


def step(u: Floats) -> Floats:
    return 3 * (u[:, 0] > 0.55) + 2 * u[:, 1]


def ridge(u: Floats) -> Floats:
    return 4 * np.exp(-(((u[:, 0] - u[:, 1]) / 0.3) ** 2)) + u[:, 0] + u[:, 2]


def weld_strength(x: Floats) -> Floats:
    """In coded units. It rises with the heat, until metal is expelled."""
    heat = 1.2 * x[:, 0] + 0.6 * x[:, 1] - 0.4 * x[:, 2]
    return 4 + 3 * expit(4 * heat + 1) - 2.5 * expit(6 * (heat - 1.2))


def dome(u: Floats) -> Floats:
    return 10 - 8 * (u[:, 0] - 0.6) ** 2 - 6 * (u[:, 1] - 0.4) ** 2 + 2 * u[:, 0] * u[:, 1]


def central_composite() -> Floats:
    """The polymer experiment's 20 runs."""
    corners = [[a, b, c] for c in (-1, 1) for b in (-1, 1) for a in (-1, 1)]
    axial = [sign * 1.682 * axis for axis in np.eye(3) for sign in (-1, 1)]
    return (np.vstack([corners, axial, np.zeros((6, 3))]) / 1.682 + 1) / 2


def latin_hypercube(runs: int, factors: int, rng: np.random.Generator) -> Floats:
    return qmc.LatinHypercube(factors, rng=rng).random(runs)


def factor_names(count: int) -> list[str]:
    return [f"x{index + 1}" for index in range(count)]


def table_of(u: Floats, **responses: Floats) -> Table:
    return Table.of(dict(zip(factor_names(u.shape[1]), u.T, strict=True)) | responses)


@dataclass(frozen=True)
class Process:
    name: str
    mean: Callable[[Floats], Floats]
    sd: Callable[[Floats], Floats]
    design: Callable[[np.random.Generator], Floats]

    def observe(self, u: Floats, rng: np.random.Generator) -> Floats:
        return self.mean(u) + self.sd(u) * rng.standard_normal(len(u))


def even(sd: float) -> Callable[[Floats], Floats]:
    return lambda u: np.full(len(u), sd)


def hypercube(runs: int, factors: int, replicates: int = 1) -> Callable[[np.random.Generator], Floats]:
    return lambda rng: np.repeat(latin_hypercube(runs, factors, rng), replicates, axis=0)


PROCESSES = [
    Process("quadratic", polymer_conversion, even(4.7), lambda rng: central_composite()),
    Process("camel-2", camel, even(0.3), hypercube(30, 2)),
    Process("camel-6", camel, even(0.3), hypercube(60, 6)),
    Process("piston", piston, even(0.02), hypercube(60, 7)),
    Process("Friedman", friedman, even(1.0), hypercube(50, 5)),
    Process("step", step, even(0.3), hypercube(50, 2)),
    Process("ridge", ridge, even(0.3), hypercube(50, 3)),
    Process("uneven noise", dome, lambda u: 0.15 * np.exp(2 * u[:, 0]), hypercube(25, 2, replicates=3)),
    Process("quadratic-30", polymer_conversion, even(4.7), hypercube(30, 3)),
]
