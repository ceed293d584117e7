"""Is the probability quoted at the optimum honest? The polymer experiment and weak effects, on its 20 runs."""

import sys
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr
from scipy.stats import multivariate_normal

from benchmarks.harness import analyse, print_table
from benchmarks.processes import (
    central_composite,
    factor_names,
    polymer_activity,
    polymer_conversion,
    table_of,
)

FACTORS = [{"name": name} for name in factor_names(3)]
# The residual covariance of the quadratics fitted to the polymer data.
POLYMER_COVARIANCE = np.array([[22.248, -1.09], [-1.09, 3.109]])


@dataclass(frozen=True)
class Honesty:
    quoted: float
    true: float
    says_no_effect: float


def polymer_trial(method: str, rng: np.random.Generator) -> tuple[float, float, bool]:
    def truth(u: np.ndarray) -> np.ndarray:
        return np.column_stack([polymer_conversion(u), polymer_activity(u)])

    u = central_composite()
    y = truth(u) + rng.multivariate_normal([0, 0], POLYMER_COVARIANCE, len(u))
    responses = [{"name": "a", "lower": 80, "upper": 100}, {"name": "b", "lower": 55, "upper": 60}]
    quoted, setting, no_effect = _optimise(table_of(u, a=y[:, 0], b=y[:, 1]), responses, method)
    predictive = multivariate_normal(truth(setting)[0], POLYMER_COVARIANCE)
    return quoted, predictive.cdf([100, 60], lower_limit=[80, 55]), no_effect


def slope_trial(slope: float, method: str, rng: np.random.Generator) -> tuple[float, float, bool]:
    """The slope is in σ for each coded unit; the lower limit is the mean at the best corner of the cube."""

    def truth(u: np.ndarray) -> np.ndarray:
        return slope * (1.682 * (2 * u[:, 0] - 1) - 1)

    u = central_composite()
    table = table_of(u, y=truth(u) + rng.standard_normal(len(u)))
    quoted, setting, no_effect = _optimise(table, [{"name": "y", "lower": 0}], method)
    return quoted, ndtr(truth(setting))[0], no_effect


def _optimise(table: object, responses: list[dict], method: str) -> tuple[float, np.ndarray, bool]:
    outcome = analyse("optimize", table, factors=FACTORS, responses=responses, model={"method": method})
    no_effect = any(notice.code == "no_effect" for notice in outcome.notices)
    return outcome.result.probability, np.array([list(outcome.result.setting.values())]), no_effect


def honesty(slope: float | None, method: str, repeats: int) -> Honesty:
    """No slope stands for the polymer experiment."""
    rng = np.random.default_rng(2027)
    trials = [
        polymer_trial(method, rng) if slope is None else slope_trial(slope, method, rng)
        for _ in range(repeats)
    ]
    return Honesty(*np.mean(trials, axis=0))


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    cases = {"polymer": None, "no effect": 0, "slope 0.5σ": 0.5, "slope 1σ": 1, "slope 3σ": 3}
    rows = (
        (name, honesty(slope, "auto", count), honesty(slope, "polynomial", count))
        for name, slope in cases.items()
    )
    print_table(
        ["Truth", "`auto`: quoted", "true", "says no effect", "Least squares: quoted", "true"],
        (
            [
                name,
                f"{a.quoted:.3f}",
                f"{a.true:.3f}",
                f"{a.says_no_effect:.0%}",
                f"{b.quoted:.3f}",
                f"{b.true:.3f}",
            ]
            for name, a, b in rows
        ),
    )
