"""Simulating the lack-of-fit F 5,000 times, on 100 points and 200 rows."""

from collections.abc import Iterator

import numpy as np
from sklearn.kernel_ridge import KernelRidge

from benchmarks.harness import Row, best_time
from benchmarks.processes import camel, latin_hypercube
from benchmarks.samples import sample_of
from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.gp.runs import Runs
from setpoint.models_core.screening.f_check import simulate_f
from setpoint.models_core.screening.lack_of_fit import tuned_test
from setpoint.models_core.surfaces.lssvr import LssvrOptions

POINTS, ROWS, REPLICATIONS = 100, 200, 5000
H2, GAMMA = 1.0, 10.0
# Added to the kernel, a large constant gives kernel ridge regression an all but free bias.
BIAS = 1e6


def run() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    u = np.repeat(latin_hypercube(POINTS, 6, rng), ROWS // POINTS, axis=0)
    means = camel(u)
    sample = sample_of(u, means + rng.standard_normal(ROWS))
    test = tuned_test(Runs.of(sample), LssvrOptions(h2=H2, gamma=GAMMA).search(sample))
    kernel = test.kernel(*[test.runs.u[sample.points.index]] * 2)
    averaging = np.kron(np.eye(POINTS), np.full((2, 2), 0.5))
    inverse = np.linalg.inv(kernel + np.eye(ROWS) / GAMMA)
    z = inverse.sum(axis=1)
    hat = np.eye(ROWS) - (inverse - np.outer(z, z) / z.sum()) / GAMMA
    misfit = averaging - 2 * hat + hat @ hat

    def f_of(lack_of_fit: Floats, y: Floats) -> Floats:
        pure_error = ((y[:, ::2] - y[:, 1::2]) ** 2).sum(axis=1) / 2
        return lack_of_fit / misfit.trace() / (pure_error / (ROWS - POINTS))

    def one_product() -> Floats:
        y = means + rng.standard_normal((REPLICATIONS, ROWS))
        return f_of(np.einsum("ij,ij->i", y @ misfit, y), y)

    def refitting() -> Floats:
        y, biased = means + rng.standard_normal((REPLICATIONS, ROWS)), kernel + BIAS
        model = KernelRidge(alpha=1 / GAMMA, kernel="precomputed")
        fitted = np.array([model.fit(biased, row).predict(biased) for row in y])
        return f_of(((y @ averaging - fitted) ** 2).sum(axis=1), y)

    seconds, ours = best_time(lambda: simulate_f(test, means[::2], REPLICATIONS, 0).at_means, 20)
    for peer, work, repeats in (
        ("NumPy, one product", one_product, 20),
        ("scikit-learn, refits", refitting, 1),
    ):
        peer_seconds, theirs = best_time(work, repeats)
        note = f"mean F {ours.mean():.3f}; the peer's {theirs.mean():.3f}"
        yield Row("f-check's simulation, 5,000 replications, 200 rows", seconds, peer, peer_seconds, note)
