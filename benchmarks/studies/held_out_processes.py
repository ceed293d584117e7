"""Processes that no method's constants were set on. Once one has been used to change a method, move it elsewhere."""

from functools import partial
from itertools import product

import numpy as np
from scipy.special import ndtr
from scipy.stats import binom, gamma, poisson
from scipy.stats import t as student

from benchmarks.processes import latin_hypercube
from benchmarks.sparse_processes import face_centred
from benchmarks.studies.shared_error import autoregressive
from benchmarks.truth import Case, normal_conformance
from setpoint.models_core.domain.arrays import Floats

# Gauss-Hermite, for a truth that averages over a lot's offset.
NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(21)
WEIGHTS = WEIGHTS / WEIGHTS.sum()


def scattered(runs: int, factors: int, rng: np.random.Generator) -> Floats:
    return 2 * latin_hypercube(runs, factors, rng) - 1


def fixed(design: Floats, rng: np.random.Generator) -> Floats:
    return design


def grid(levels: int, factors: int) -> Floats:
    return np.array(list(product(np.linspace(-1, 1, levels), repeat=factors)))


def box_behnken() -> Floats:
    """Four factors, 27 runs."""
    points = grid(3, 4)
    return np.vstack([points[np.count_nonzero(points, axis=1) == 2], np.zeros((3, 4))])


def reactor_yield(x: Floats) -> Floats:
    """A → B → C with Arrhenius rates: temperature, time, and catalyst. A fourth factor is idle."""
    time = 2 + 1.5 * x[:, 1]
    first, second = np.exp(0.7 * x[:, 0] + 0.3 * x[:, 2]), 0.12 * np.exp(1.1 * x[:, 0])
    return 100 * first / (first - second) * (np.exp(-second * time) - np.exp(-first * time))


def seal_strength(x: Floats) -> Floats:
    """Heat sealing: it grows with temperature and dwell, until the film burns. Pressure helps less and less."""
    melt = 1 - np.exp(-np.exp(0.6 + 1.1 * x[:, 0] + 0.7 * x[:, 1]))
    return 7 * melt - 3 * np.maximum(x[:, 0] - 0.4, 0) ** 1.5 + 0.5 * np.log(1.3 + x[:, 2])


def film_thickness(x: Floats) -> Floats:
    """Spin coating: speed, viscosity and bake."""
    return 100 * (1 + 0.35 * x[:, 1]) ** 0.4 / np.sqrt(1 + 0.5 * x[:, 0]) - 2 * x[:, 2]


def shrinkage(x: Floats) -> Floats:
    return 20 - 1.6 * np.tanh(1.5 * x[:, 0]) + 0.9 * x[:, 1] - 0.7 * x[:, 0] * x[:, 1] + 0.4 * x[:, 2] ** 2


def measured(design, mean, sd: float, limits: dict, rng: np.random.Generator) -> Case:
    x = rng.permutation(design(rng))
    return Case(x, {"y": rng.normal(mean(x), sd)}, limits, normal_conformance(mean, sd, limits))


def days(rng: np.random.Generator) -> Case:
    x, day, limits = scattered(64, 3, rng), np.arange(64) // 8, {"lower": 18, "upper": 20}
    y = rng.normal(shrinkage(x) + rng.normal(0, 0.5, 8)[day], 0.3)
    return Case(x, {"y": y, "day": day}, limits, normal_conformance(shrinkage, np.hypot(0.5, 0.3), limits))


def reels(rng: np.random.Generator) -> Case:
    """Each of 40 reels is run at one setting, and no column names it."""
    reel, limits = np.repeat(np.arange(40), rng.integers(3, 7, 40)), {"lower": 6.2}
    x = scattered(40, 3, rng)[reel]
    y = rng.normal(seal_strength(x) + rng.normal(0, 0.3, 40)[reel], 0.4)
    return Case(x, {"y": y}, limits, normal_conformance(seal_strength, 0.5, limits))


def split_plot(rng: np.random.Generator) -> Case:
    """The first factor is set once for each of nine whole plots."""
    plot, limits = np.repeat(np.arange(9), 4), {"upper": 18.6}
    x = np.column_stack([rng.permutation(np.tile([-1.0, 0, 1], 3))[plot], np.tile(grid(2, 2), (9, 1))])
    y = rng.normal(shrinkage(x) + rng.normal(0, 0.4, 9)[plot], 0.3)
    return Case(
        x, {"y": y, "plot": plot}, limits, normal_conformance(shrinkage, 0.5, limits), {"group": "plot"}
    )


def bath_history(rng: np.random.Generator) -> Case:
    """200 rows, with settings that are changed every ten."""
    x, limits = scattered(20, 3, rng)[np.arange(200) // 10], {"lower": 95, "upper": 105}
    y = rng.normal(film_thickness(x) + 2 * autoregressive((200,), 0.93, rng), 1.5)
    return Case(x, {"y": y}, limits, normal_conformance(film_thickness, 2.5, limits))


def leak_test(rng: np.random.Generator) -> Case:
    """Failures out of 40 at each of 16 runs."""

    def passing(x: Floats) -> Floats:
        return ndtr(seal_strength(x) - 5.4)

    x = face_centred(3, 2)
    columns = {"y": binom(40, 1 - passing(x)).rvs(random_state=rng), "parts": np.full(len(x), 40)}
    return Case(x, columns, {"out_of": "parts"}, passing)


def particles(rng: np.random.Generator) -> Case:
    """Counts on 60 wafers, in lots of five that differ."""

    def log_rate(x: Floats) -> Floats:
        return 1.2 + 0.8 * x[:, 0] + 0.9 * (x[:, 1] - 0.3) ** 2

    def conformance(x: Floats) -> Floats:
        return poisson(np.exp(log_rate(x)[:, None] + 0.35 * NODES)).cdf(4) @ WEIGHTS

    x, lot = scattered(60, 3, rng), np.arange(60) // 5
    y = rng.poisson(np.exp(log_rate(x) + rng.normal(0, 0.35, 12)[lot]))
    return Case(x, {"y": y, "lot": lot}, {"upper": 4}, conformance)


def residue(rng: np.random.Generator) -> Case:
    """Gamma noise, below a detection limit in the best runs."""

    def distribution(x: Floats):
        return gamma(6, scale=np.exp(-0.9 * x[:, 0] + 0.5 * x[:, 1] - 0.3 * x[:, 0] * x[:, 2]) / 6)

    x = grid(3, 3)
    cells = ["<0.3" if value < 0.3 else value for value in distribution(x).rvs(random_state=rng)]
    return Case(x, {"y": cells}, {"upper": 0.35}, lambda x: distribution(x).cdf(0.35))


def heavy_tails(rng: np.random.Generator) -> Case:
    def conformance(x: Floats) -> Floats:
        noise = student(4, shrinkage(x), 0.3)
        return noise.cdf(20.4) - noise.cdf(18.6)

    x = np.tile(face_centred(3, 2), (2, 1))
    return Case(
        x, {"y": shrinkage(x) + 0.3 * rng.standard_t(4, len(x))}, {"lower": 18.6, "upper": 20.4}, conformance
    )


def growing_scatter(rng: np.random.Generator) -> Case:
    def sd(x: Floats) -> Floats:
        return 2.5 * np.exp(0.6 * x[:, 1])

    def conformance(x: Floats) -> Floats:
        return ndtr((104 - film_thickness(x)) / sd(x)) - ndtr((96 - film_thickness(x)) / sd(x))

    x = scattered(80, 3, rng)
    return Case(x, {"y": rng.normal(film_thickness(x), sd(x))}, {"lower": 96, "upper": 104}, conformance)


def dial_gauge(rng: np.random.Generator) -> Case:
    """Read to half units, with a noise sd of 0.3."""
    x, limits = np.tile(grid(2, 3), (3, 1)), {"lower": 19.25, "upper": 20.75}
    y = np.round(2 * rng.normal(shrinkage(x), 0.3)) / 2
    return Case(x, {"y": y}, limits, normal_conformance(shrinkage, 0.3, limits))


SIMULATIONS = {
    "Reactor, Box-Behnken of 27": partial(
        measured, partial(fixed, box_behnken()), reactor_yield, 2.5, {"lower": 75}
    ),
    "Reactor, 40 scattered runs": partial(
        measured, partial(scattered, 40, 4), reactor_yield, 2.5, {"lower": 75}
    ),
    "Seal, 3³": partial(measured, partial(fixed, grid(3, 3)), seal_strength, 0.3, {"lower": 6.6}),
    "Seal, 45 runs, 7 factors": partial(
        measured, partial(scattered, 45, 7), seal_strength, 0.3, {"lower": 6.6}
    ),
    "Film, 2³ twice": partial(
        measured, partial(fixed, np.tile(grid(2, 3), (2, 1))), film_thickness, 2, {"lower": 95, "upper": 105}
    ),
    "Film, precise, face-centred": partial(
        measured, partial(fixed, face_centred(3, 3)), film_thickness, 0.3, {"lower": 109, "upper": 111}
    ),
    "Reactor, precise, Box-Behnken": partial(
        measured, partial(fixed, box_behnken()), reactor_yield, 0.4, {"lower": 68.5, "upper": 71.5}
    ),
    "Shrinkage, precise, face-centred": partial(
        measured, partial(fixed, face_centred(3, 3)), shrinkage, 0.03, {"lower": 19.1, "upper": 19.3}
    ),
    "Shrinkage over 8 days": days,
    "Seal, 40 unnamed reels": reels,
    "Shrinkage, split plot": split_plot,
    "Film, 200 rows of a drifting bath": bath_history,
    "Seal, leaks out of 40": leak_test,
    "Particle counts in 12 lots": particles,
    "Gamma residue, censored": residue,
    "Shrinkage, heavy tails": heavy_tails,
    "Film, growing scatter": growing_scatter,
    "Shrinkage, dial gauge": dial_gauge,
}
