"""Quoted against true for responses that are not plain measurements, on composite designs in three factors.

`python -m benchmarks.studies.scales [REPEATS [SEED]] [WORD ...]`
"""

import sys
from functools import partial

import numpy as np
from scipy.special import expit, ndtr
from scipy.stats import nbinom, poisson

from benchmarks.processes import central_composite
from benchmarks.studies.shared_error import quadratic
from benchmarks.truth import Case, normal_conformance, print_study
from setpoint.models_core.domain.arrays import Floats

COMPOSITE = 1.682 * (2 * central_composite() - 1)


def repeated(times: int) -> Floats:
    return np.tile(COMPOSITE, (times, 1))


def pass_fail(rng: np.random.Generator) -> Case:
    def passing(x: Floats) -> Floats:
        return expit(1 + 1.2 * x[:, 0] - 0.8 * x[:, 1])

    x = repeated(8)
    return Case(x, {"y": np.where(rng.random(len(x)) < passing(x), "pass", "fail")}, {}, passing)


def counts(theta: float | None, most: int, rng: np.random.Generator) -> Case:
    """Poisson, or negative binomial with this `theta`."""

    def distribution(x: Floats):
        mean = np.exp(1 + 0.9 * x[:, 0] - 0.6 * x[:, 1])
        return poisson(mean) if theta is None else nbinom(theta, theta / (theta + mean))

    x = repeated(2)
    return Case(
        x, {"y": distribution(x).rvs(random_state=rng)}, {"upper": most}, lambda x: distribution(x).cdf(most)
    )


def censored(rng: np.random.Generator) -> Case:
    def mean(x: Floats) -> Floats:
        return 1 + 0.3 * x[:, 0] + 0.1 * x[:, 1]

    x, limits = repeated(2), {"upper": 0.7}
    cells = ["<0.62" if value < 0.62 else value for value in rng.normal(mean(x), 0.15)]
    return Case(x, {"y": cells}, limits, normal_conformance(mean, 0.15, limits))


def lognormal(rng: np.random.Generator) -> Case:
    def log_mean(x: Floats) -> Floats:
        return 0.8 * x[:, 0] + 0.5 * x[:, 1] ** 2 - 0.4 * x[:, 2]

    x = repeated(2)
    return Case(
        x,
        {"y": rng.lognormal(log_mean(x), 0.5)},
        {"upper": 0.5},
        lambda x: ndtr((np.log(0.5) - log_mean(x)) / 0.5),
    )


def gauge(step: float, rng: np.random.Generator) -> Case:
    """15 settings three times, with a noise sd of 1 and limits at ±2.5."""
    x, offset = np.repeat(COMPOSITE[:15], 3, axis=0), 40 + rng.uniform(0, 2)
    limits = {"lower": offset + 7.5, "upper": offset + 12.5}
    y = rng.normal(offset + quadratic(x))
    truth = normal_conformance(lambda x: offset + quadratic(x), 1, limits)
    return Case(x, {"y": step * np.round(y / step) if step else y}, limits, truth)


def slipped(factor: float, rng: np.random.Generator) -> Case:
    """One of 20 values is multiplied by `factor`."""
    y, limits = rng.normal(40 + quadratic(COMPOSITE), 0.7), {"lower": 51.5}
    y[rng.integers(len(y))] *= factor
    return Case(COMPOSITE, {"y": y}, limits, normal_conformance(lambda x: 40 + quadratic(x), 0.7, limits))


def capable(rng: np.random.Generator) -> Case:
    x, limits = repeated(2), {"lower": 44, "upper": 56}
    return Case(
        x,
        {"y": rng.normal(40 + quadratic(x))},
        limits,
        normal_conformance(lambda x: 40 + quadratic(x), 1, limits),
    )


SIMULATIONS = {
    "160 parts, pass or fail": pass_fail,
    "40 counts, none allowed": partial(counts, None, 0),
    "40 counts, 3 allowed": partial(counts, None, 3),
    "40 overdispersed counts, 4 allowed": partial(counts, 2, 4),
    "40 runs, censored": censored,
    "40 runs, lognormal": lognormal,
    "A gauge step of 2σ": partial(gauge, 2),
    "The same with a fine gauge": partial(gauge, 0),
    "One value ten times too large": partial(slipped, 10),
    "One value ten times too small": partial(slipped, 0.1),
    "One value typed as 0": partial(slipped, 0),
    "The same with no value wrong": partial(slipped, 1),
    "40 runs, limits at ±6σ": capable,
}

if __name__ == "__main__":
    print_study(SIMULATIONS, sys.argv[1:])
