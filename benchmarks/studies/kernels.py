"""What the kernel surfaces' options do to error and coverage: `python -m benchmarks.studies.kernels`."""

import numpy as np
from scipy.special import ndtr, stdtrit

from benchmarks.harness import print_table
from benchmarks.processes import PROCESSES, Process, even, friedman, hypercube, piston
from benchmarks.samples import mean_at, sample_of
from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.surfaces.base import Surface, SurfaceSpec
from setpoint.models_core.surfaces.kriging import KrigingSpec
from setpoint.models_core.surfaces.lssvr import LssvrSpec
from setpoint.models_core.surfaces.rbf import RbfSpec

REPEATS = 60
SPECS = {
    "`kriging`": KrigingSpec(),
    "`kernel: gaussian`": KrigingSpec(kernel="gaussian"),
    "`trend: linear`": KrigingSpec(trend="linear"),
    "`tuning: leave_one_out`": KrigingSpec(tuning="leave_one_out"),
    "`rbf`": RbfSpec(),
    "`smooth: true`": RbfSpec(smooth=True),
    "`lssvr`": LssvrSpec(),
    "`kernel: matern`": LssvrSpec(kernel="matern"),
    "`kernel: polynomial`": LssvrSpec(kernel="polynomial"),
}
STUDIED = [
    *(process for process in PROCESSES if process.name in ("camel-6", "piston", "step")),
    Process("piston, no noise", piston, even(1e-9), hypercube(60, 7)),
    Process("Friedman in 20 factors", friedman, even(1), hypercube(60, 20)),
    Process("noise in 20 factors", lambda u: np.zeros(len(u)), even(1), hypercube(60, 20)),
]


def interval(surface: Surface, u: Floats) -> Floats:
    """The ends of the 95% prediction intervals."""
    estimate = surface.predict(surface.space.to_coded(u))
    half = stdtrit(surface.df, 0.975) * np.sqrt(estimate.variance + surface.noise_variance)
    return np.array([estimate.mean - half, estimate.mean + half])


def error_and_coverage(spec: SurfaceSpec, process: Process, repeats: int, seed: int = 2027) -> Floats:
    rng, figures = np.random.default_rng(seed), []
    for _ in range(repeats):
        u = process.design(rng)
        surface, new = spec.fit(sample_of(u, process.observe(u, rng))), rng.random((200, u.shape[1]))
        below, within = ndtr((interval(surface, new) - process.mean(new)) / process.sd(new))
        figures.append(
            (np.sqrt(np.mean((mean_at(surface, new) - process.mean(new)) ** 2)), np.mean(within - below))
        )
    return np.mean(figures, axis=0)


if __name__ == "__main__":
    results = np.array(
        [[error_and_coverage(spec, each, REPEATS) for each in STUDIED] for spec in SPECS.values()]
    )
    results[..., 0] /= results[:1, :, 0].copy()
    print_table(
        ["RMSE ÷ Kriging's (coverage)", *(process.name for process in STUDIED)],
        (
            [name, *(f"{error:.2f} ({share:.0%})" for error, share in row)]
            for name, row in zip(SPECS, results, strict=True)
        ),
    )
