"""The cheapest good recipe: how near its cost is to the true least, and whether its parts are as good as quoted.

`python -m benchmarks.studies.cheapest [REPEATS]`
"""

import sys
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from benchmarks import processes
from benchmarks.harness import analyse, print_table
from benchmarks.processes import Process, even, factor_names, hypercube, table_of
from setpoint.models_core.domain.arrays import Floats


@dataclass(frozen=True)
class Case:
    """The lower limit is one that `share` of the region meets at 0.95. The prices are drawn afresh each time."""

    process: Process
    share: float

    def trial(self, seed: int) -> tuple[float, float, float]:
        """The quoted and true conformance, and the cost above the true least as a share of its range."""
        rng, process = np.random.default_rng(seed), self.process
        u = process.design(rng)
        names, prices = factor_names(u.shape[1]), rng.uniform(1, 5, u.shape[1])
        survey = u.min(axis=0) + np.ptp(u, axis=0) * rng.uniform(-0.1, 1.1, (100_000, len(names))).clip(0, 1)
        limit = np.quantile(process.mean(survey) - 1.645 * process.sd(survey), 1 - self.share)
        cost = {"formula": " + ".join(map("{}*{}".format, prices, names)), "goal": "minimize"}
        responses = [{"name": "y", "lower": limit}, {"name": "cost", **cost}]
        outcome = analyse(
            "optimize", table_of(u, y=process.observe(u, rng)), factors=names, responses=responses
        )
        (model,) = outcome.models.values()
        survey = survey[~model.extrapolated(model.space.to_coded(survey))]

        def conformance(u: Floats) -> Floats:
            return ndtr((process.mean(u) - limit) / process.sd(u))

        chosen, costs = np.array([list(outcome.result.setting.values())]), survey @ prices
        excess = (chosen[0] @ prices - costs[conformance(survey) >= 0.95].min()) / np.ptp(costs)
        return outcome.result.probability, conformance(chosen)[0], excess


def rising(u: Floats) -> Floats:
    return 30 + 25 * u[:, 0] + 12 * u[:, 1] + 6 * u[:, 2] - 10 * u[:, 0] ** 2 + 5 * u[:, 0] * u[:, 1]


def composite(rng: np.random.Generator) -> Floats:
    return processes.central_composite()


CASES = [
    Case(Process("A rising quadratic, 20-run composite", rising, even(1), composite), 0.4),
    Case(Process("The same, twice the noise, 40 runs", rising, even(2), hypercube(40, 3)), 0.4),
    Case(Process("A dome, 25 runs", processes.dome, even(0.2), hypercube(25, 2)), 0.3),
    Case(Process("Polymer conversion, composite", processes.polymer_conversion, even(1.5), composite), 0.25),
    Case(Process("Friedman, 80 runs", processes.friedman, even(0.5), hypercube(80, 5)), 0.4),
]


def row(case: Case, repeats: int) -> list[str]:
    quoted, true, excess = np.mean([case.trial(seed) for seed in range(repeats)], axis=0)
    return [case.process.name, f"{quoted:.3f}", f"{true:.3f}", f"{excess:.1%}"]


if __name__ == "__main__":
    repeats = int(sys.argv[1]) if sys.argv[1:] else 60
    header = ["Process", "Quoted", "True", "Cost above the true least, of its range"]
    print_table(header, (row(case, repeats) for case in CASES))
