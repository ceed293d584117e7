"""Fitting Kriging to the noisy piston, 7 factors, beside three other libraries."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pylibkriging
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from smt.surrogate_models import KRG

from benchmarks.harness import Row, best_time, in_turns
from benchmarks.processes import latin_hypercube, piston
from benchmarks.samples import mean_at, sample_of
from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.surfaces.kriging import KrigingSpec

Predictor = Callable[[Floats], Floats]
FACTORS, NOISE = 7, 0.02
# How many data sets of each size. Times and errors are means over them.
DATA_SETS = {60: 8, 300: 2, 1000: 1, 10_000: 1}
# Millisecond timings need many repeats; the slow peers get one.
REPEATS = {60: 20, 300: 3, 1000: 1, 10_000: 1}
MOST_PEER_RUNS = 1000
TEST = np.random.default_rng(1).random((2000, FACTORS))


def setpoint(u: Floats, y: Floats) -> Predictor:
    surface = KrigingSpec().fit(sample_of(u, y))
    # The first prediction factorises the kernel, which the peers do while they fit.
    mean_at(surface, u[:1])
    return partial(mean_at, surface)


def libkriging(u: Floats, y: Floats, kernel: str) -> Predictor:
    model = pylibkriging.Kriging(y, u, kernel, noise="nugget")
    return lambda new: model.predict(new, False, False, False)[0].ravel()


def scikit_learn(u: Floats, y: Floats) -> Predictor:
    kernel = ConstantKernel() * RBF(np.ones(FACTORS)) + WhiteKernel(0.1)
    return GaussianProcessRegressor(kernel, normalize_y=True).fit(u, y).predict


def smt(u: Floats, y: Floats) -> Predictor:
    model = KRG(eval_noise=True, print_global=False)
    model.set_training_values(u, y)
    model.train()
    return lambda new: model.predict_values(new).ravel()


# Each with whether it is quick enough to repeat.
PEERS = {
    "pylibkriging, Gaussian": (partial(libkriging, kernel="gauss"), True),
    "pylibkriging, Matérn": (partial(libkriging, kernel="matern5_2"), True),
    "scikit-learn": (scikit_learn, False),
    "SMT": (smt, False),
}


def data_sets(runs: int) -> Iterator[tuple[Floats, Floats]]:
    for seed in range(DATA_SETS[runs]):
        rng = np.random.default_rng([runs, seed])
        u = latin_hypercube(runs, FACTORS, rng)
        yield u, piston(u) + NOISE * rng.standard_normal(runs)


def error(predict: Predictor) -> float:
    return np.sqrt(np.mean((predict(TEST) - piston(TEST)) ** 2))


def side_by_side(
    peer: Callable[[Floats, Floats], Predictor], u: Floats, y: Floats, repeats: int
) -> list[float]:
    """Both times, then both RMSEs against the true function."""
    fits = {}
    with warnings.catch_warnings(action="ignore"):
        times = in_turns(
            lambda: fits.update(ours=setpoint(u, y)), lambda: fits.update(theirs=peer(u, y)), repeats
        )
    return [*times, error(fits["ours"]), error(fits["theirs"])]


def run() -> Iterator[Row]:
    for runs in DATA_SETS:
        job = f"Kriging fit, {runs:,} runs, 7 factors"
        if runs > MOST_PEER_RUNS:
            seconds, predict = best_time(partial(setpoint, *next(data_sets(runs))), 1)
            yield Row(job, seconds, note=f"test RMSE {error(predict):.5f}, through inducing points")
            continue
        for peer, (fit, repeated) in PEERS.items():
            figures = [side_by_side(fit, u, y, REPEATS[runs] if repeated else 1) for u, y in data_sets(runs)]
            seconds, peer_seconds, own, theirs = np.mean(figures, axis=0)
            yield Row(job, seconds, peer, peer_seconds, f"test RMSE {own:.5f}; the peer's {theirs:.5f}")
