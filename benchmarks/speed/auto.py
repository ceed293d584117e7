"""The default method's fit, from a designed experiment to production history."""

from collections.abc import Iterator

import numpy as np

from benchmarks.harness import Row, best_time
from benchmarks.processes import latin_hypercube, piston
from benchmarks.samples import mean_at, sample_of
from setpoint.models_core.surfaces.auto import AutoSpec
from setpoint.models_core.surfaces.polynomial import PolynomialSpec

# Runs and factors. With few factors the 20 runs are validated, which is the slow case.
SIZES = ((20, 2), (500, 7), (20_000, 7))


def run() -> Iterator[Row]:
    rng = np.random.default_rng()
    for runs, factors in SIZES:

        def truth(u: np.ndarray) -> np.ndarray:
            return piston(np.pad(u, ((0, 0), (0, 7 - u.shape[1])), constant_values=0.5))

        u, fresh = latin_hypercube(runs, factors, rng), rng.random((1000, factors))
        sample = sample_of(u, truth(u) + 0.02 * rng.standard_normal(runs))
        seconds, surface = best_time(lambda sample=sample: AutoSpec().fit(sample), 3 if runs < 1000 else 1)
        own, plain = (
            np.sqrt(np.mean((mean_at(each, fresh) - truth(fresh)) ** 2))
            for each in (surface, PolynomialSpec().fit(sample))
        )
        note = f"error {own / plain:.2f} of the quadratic's"
        yield Row(f"Fit `auto`, {runs:,} runs × {factors} factors", seconds, note=note)
