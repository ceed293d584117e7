"""Screening by evidence, beside the same backward elimination on scikit-learn's Gaussian process."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

from benchmarks.harness import Row, best_time
from benchmarks.processes import camel, latin_hypercube, piston
from benchmarks.samples import sample_of
from benchmarks.studies.screening import kept_by
from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.screening.elimination import NEGLIGIBLE, THRESHOLD


def setpoint(u: Floats, y: Floats) -> list[int]:
    """The whole rule, with its ranking and lack-of-fit table, which the peer does not give."""
    return sorted(kept_by("evidence", sample_of(u, y)))


def scikit_learn(u: Floats, y: Floats) -> list[int]:
    """With the same short cuts: warm starts, and the flattest factor first. It never adds a factor back."""

    def tuned(kept: list[int], theta: Floats | None) -> tuple[float, list[int], Floats]:
        kernel = ConstantKernel() * Matern(np.ones(len(kept)), nu=2.5) + WhiteKernel(0.1)
        kernel = kernel if theta is None else kernel.clone_with_theta(theta)
        model = GaussianProcessRegressor(kernel, normalize_y=True).fit(u[:, kept], y)
        return -2 * model.log_marginal_likelihood_value_, kept, model.kernel_.theta

    deviance, kept, theta = tuned(list(range(u.shape[1])), None)
    while len(kept) > 1:
        fits = []
        for place in np.argsort(-theta[1:-1]):
            fits.append(tuned(kept[:place] + kept[place + 1 :], np.delete(theta, place + 1)))
            if fits[0][0] < deviance + NEGLIGIBLE:
                break
        if (best := min(fits, key=lambda fit: fit[0]))[0] > deviance + THRESHOLD:
            break
        deviance, kept, theta = best
    return kept


def experiment(
    process: Callable[[Floats], Floats], points: int, factors: int, sd: float
) -> tuple[Floats, Floats]:
    rng = np.random.default_rng(0)
    u = np.repeat(latin_hypercube(points, factors, rng), 2, axis=0)
    return u, process(u) + sd * rng.standard_normal(len(u))


def listed(kept: list[int]) -> str:
    return ", ".join(f"x{index + 1}" for index in kept)


def run() -> Iterator[Row]:
    for process, factors, sd in (camel, 6, 0.5), (piston, 7, 0.05), (camel, 20, 0.5):
        u, y = experiment(process, 100, factors, sd)
        seconds, ours = best_time(partial(setpoint, u, y))
        with warnings.catch_warnings(action="ignore"):
            peer_seconds, theirs = best_time(partial(scikit_learn, u, y), 1)
        job = f"Screening, {process.__name__}, {factors} factors, 100 points, 200 rows"
        yield Row(
            job, seconds, "scikit-learn", peer_seconds, f"keeps {listed(ours)}; the peer {listed(theirs)}"
        )
    for points, factors in (100, 50), (1000, 6):
        seconds, ours = best_time(partial(setpoint, *experiment(camel, points, factors, 0.5)), 1)
        job = f"Screening, camel, {factors} factors, {points:,} points, {2 * points:,} rows"
        yield Row(job, seconds, note=f"keeps {listed(ours)}")
