"""Do the intervals of `capability` cover, and how often does it call a process unstable?"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import stats

from benchmarks.harness import analyse
from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.table import Table

PARTS, SIZE = 125, 5
SHAPES = {
    "Normal": stats.norm(10, 1),
    "Lognormal, σ = 0.5": stats.lognorm(0.5),
    "Gamma, shape 2": stats.gamma(2),
    "Rayleigh": stats.rayleigh(),
    "Lognormal from 20": stats.lognorm(0.5, loc=20),
}
HEAVY = {"Student's t, 5 degrees of freedom": stats.t(5, 20)}
CHANGES: dict[str, Callable[[np.random.Generator], Floats | float]] = {
    "None": lambda rng: 0,
    "A step of 1 sd half-way": lambda rng: 1.0 * (np.arange(PARTS) > PARTS / 2),
    "A drift of 2 sd in all": lambda rng: np.linspace(0, 2, PARTS),
    "Subgroups differ by 1 sd": lambda rng: np.repeat(rng.standard_normal(PARTS // SIZE), SIZE),
    "Twice the sd from half-way": lambda rng: (
        3**0.5 * rng.standard_normal(PARTS) * (np.arange(PARTS) > PARTS / 2)
    ),
}


def study(values: Floats, grouped: bool, **response: Any) -> Any:
    table = Table.of({"y": values, "sample": np.arange(len(values)) // SIZE})
    request = {"responses": [{"name": "y", **response}], "group": ["sample"] * grouped}
    return analyse("capability", table, **request).result.responses[0]


def coverage(shape: Any, repeats: int) -> tuple[float, float, float]:
    """With a true Ppk of 1: the median estimate, how often its interval covers, and the share called unstable."""
    rng, limit = np.random.default_rng(1), shape.ppf(stats.norm.cdf(3))
    found = [study(shape.rvs(PARTS, random_state=rng), False, upper=limit) for _ in range(repeats)]
    covered, unstable = np.mean(
        [(each.ppk_lower <= 1 <= each.ppk_upper, not each.stable) for each in found], axis=0
    )
    return float(np.median([each.ppk for each in found])), covered, unstable


def coarse(step: float, grouped: bool, repeats: int, **response: Any) -> Floats:
    """Normal parts with a true Ppk of 1, read in steps of so many sds.

    The median Ppk and Cpk, how often each one's interval covers, and the share called unstable.
    """
    rng, rows = np.random.default_rng(3), []
    for mean in 100 + step * rng.random(repeats):
        readings = step * np.round(rng.normal(mean, 1, PARTS) / step)
        each = study(readings, grouped, upper=mean + 3, **response)
        covers = each.ppk_lower <= 1 <= each.ppk_upper, each.cpk_lower <= 1 <= each.cpk_upper
        rows.append([each.ppk, each.cpk, *covers, not each.stable])
    return np.r_[np.median(rows, axis=0)[:2], np.mean(rows, axis=0)[2:]]


def alarms(change: str, grouped: bool, repeats: int) -> float:
    rng = np.random.default_rng(2)
    series = (rng.standard_normal(PARTS) + CHANGES[change](rng) for _ in range(repeats))
    return float(np.mean([not study(values, grouped).stable for values in series]))


if __name__ == "__main__":
    for name, shape in (SHAPES | HEAVY).items():
        print("| {} | {:.2f} | {:.0%} | {:.0%} |".format(name, *coverage(shape, 200)))
    for step in (1, 2, 3):
        for name, options in (("", {}), (", taken as exact", {"resolution": 0})):
            ppk, _, covered, _, unstable = coarse(step, False, 200, **options)
            print(
                f"| Normal, read in steps of {step} sd{name} | {ppk:.2f} | {covered:.0%} | {unstable:.0%} |"
            )
    for name in CHANGES:
        print(f"| {name} | {alarms(name, False, 200):.0%} | {alarms(name, True, 200):.0%} |")
