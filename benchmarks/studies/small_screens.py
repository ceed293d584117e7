"""`screen` on small and saturated designs, beside Lenth's test.

`python -m benchmarks.studies.small_screens [REPEATS]`
"""

import sys

import numpy as np
from scipy.special import stdtrit

from benchmarks.harness import print_table
from benchmarks.samples import sample_of
from benchmarks.sparse_processes import SATURATED_DESIGNS, SCREENING_DESIGNS, few_active
from benchmarks.studies.screening import kept_by
from setpoint.models_core.domain.arrays import Flags, Floats
from setpoint.models_core.screening.effects import pseudo_standard_error

SEED = 77


def named(x: Floats, y: Floats) -> Flags:
    return np.isin(np.arange(x.shape[1]), list(kept_by("evidence", sample_of(x, y))))


def rates(x: Floats, repeats: int) -> tuple[float, float, float]:
    """With three slopes and an interaction: the shares of active and idle factors named; and of noise sets with any."""
    rng = np.random.default_rng(SEED)
    processes = [few_active(x.shape[1], rng) for _ in range(repeats)]
    active, found = np.array([(each.active, named(x, rng.normal(each(x)))) for each in processes]).swapaxes(
        0, 1
    )
    in_noise = np.mean([named(x, rng.standard_normal(len(x))).any() for _ in range(repeats)])
    return found[active].mean(), found[~active].mean(), in_noise


def beside_lenth(x: Floats, repeats: int) -> tuple[float, ...]:
    """Up to a third of the factors have slopes of 0.6 to 5σ.

    The shares found and falsely named: ours, then Lenth's at 5%; and what Lenth's finds at our false-alarm rate.
    """
    rng, count, draws = np.random.default_rng(SEED), x.shape[1], []
    for _ in range(repeats):
        process = few_active(count, rng, rng.integers(1, 2 + count // 3), interactions=0)
        y = rng.normal(rng.choice([0.3, 0.6, 1]) * process(x))
        draws.append((process.active, named(x, y), np.abs(y @ x) / pseudo_standard_error(y @ x)))
    active, found, t = np.swapaxes(draws, 0, 1)
    active, lenth = active > 0, t > stdtrit(count / 3, 0.975)
    false = found[~active].mean()
    matched = np.mean(t[active] > np.quantile(t[~active], 1 - false))
    return found[active].mean(), false, lenth[active].mean(), lenth[~active].mean(), matched


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 200
    print_table(
        ["Design", "Active factors found", "Idle ones named", "Noise sets with any named"],
        (
            [name, *(f"{share:.1%}" for share in rates(design(), count))]
            for name, design in SCREENING_DESIGNS.items()
        ),
    )
    print()
    print_table(
        [
            "Design",
            "Found",
            "Falsely named",
            "Lenth: found",
            "Falsely named",
            "Lenth at our false-alarm rate",
        ],
        (
            [name, *(f"{share:.1%}" for share in beside_lenth(design(), count))]
            for name, design in SATURATED_DESIGNS.items()
        ),
    )
