"""Optimal designs against pydoe's and process-improve's. One plain formula scores all three."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import combinations, combinations_with_replacement, product

import numpy as np
from process_improve.experiments import Factor, generate_design
from pydoe import optimal_design
from scipy.stats import qmc

from benchmarks.harness import Row, best_time
from benchmarks.processes import factor_names
from setpoint.models_core.analyses import design
from setpoint.models_core.analyses.kind import Inputs
from setpoint.models_core.designs.plan import Plan
from setpoint.models_core.domain.arrays import Floats

LEVELS = ["A", "B", "C"]
# pydoe scores every exchange afresh, so its time grows with the grid. It has no categories.
PYDOE_MOST_FACTORS = 6
# The ridges that gave it its best designs. With one, or with replicates, its D search stalls on a singular start.
PYDOE_RIDGES = {"D": 0.0, "I": 1e-3}


@dataclass(frozen=True)
class Problem:
    """Numeric factors run from −1 to 1. A constraint is (weights, upper). A category is the last column."""

    criterion: str
    factors: int
    runs: int
    order: str = "quadratic"
    constraints: list[tuple[list[float], float]] = field(default_factory=list)
    category: bool = False

    def __str__(self) -> str:
        extras = ", constrained" * bool(self.constraints) + ", a category" * self.category
        return f"{self.criterion}-optimal, {self.factors} factors{extras}, {self.order}, {self.runs} runs"

    def allowed(self, x: Floats) -> Floats:
        for weights, upper in self.constraints:
            x = x[x[:, : self.factors] @ weights <= upper + 1e-6]
        return x

    def model_matrix(self, x: Floats) -> Floats:
        numeric = list(x.T[: self.factors])
        dummies = [x[:, -1] == level for level in (1, 2)] if self.category else []
        pairs = {"linear": [], "interactions": combinations(numeric, 2)}.get(
            self.order, combinations_with_replacement(numeric, 2)
        )
        products = [a * b for a, b in [*pairs, *product(numeric, dummies)]]
        return np.column_stack([np.ones(len(x)), *numeric, *dummies, *products])

    def merit(self, x: Floats) -> float:
        """|XᵀX|^(1/p), or one over the average prediction variance. The ratio of two is their efficiency."""
        assert len(self.allowed(x)) == self.runs
        matrix = self.model_matrix(x)
        if self.criterion == "D":
            return np.exp(np.linalg.slogdet(matrix.T @ matrix).logabsdet / matrix.shape[1])
        unit = qmc.Sobol(self.factors + 1, rng=1).random(2**16)
        region = self.model_matrix(
            self.allowed(np.column_stack([2 * unit[:, :-1] - 1, unit[:, -1] * 3 // 1]))
        )
        return len(region) / np.trace(np.linalg.solve(matrix.T @ matrix, region.T @ region))


PROBLEMS = [
    Problem("D", 3, 15),
    Problem("I", 3, 16),
    Problem("D", 4, 20),
    Problem("I", 5, 30),
    Problem("D", 6, 36),
    Problem("D", 7, 32, "interactions"),
    Problem("I", 8, 54),
    Problem("D", 3, 16, constraints=[([1, 1, 1], 1.2), ([-1, 2, 0], 1.5)]),
    Problem("I", 4, 24, constraints=[([3, 5, 0, 0], 4.0), ([0, -1, -1, 1], 1.7)]),
    Problem("I", 3, 27, category=True),
]


def ours(problem: Problem, seed: int = 0) -> Floats:
    """From the request to the runs, which is what the peers return."""
    names = factor_names(problem.factors)
    request = design.DesignRequest.model_validate(
        {
            "factors": [{"name": name, "low": -1, "high": 1} for name in names]
            + [{"name": "kind", "levels": LEVELS}] * problem.category,
            "constraints": [
                {"coefficients": dict(zip(names, weights, strict=True)), "upper": upper}
                for weights, upper in problem.constraints
            ],
            "design": {"type": f"{problem.criterion.lower()}_optimal", "runs": problem.runs},
            "seed": seed,
        }
    )
    assert request.design.type is not None
    return Plan.of(design.check(Inputs(), request).with_options(order=problem.order), request.design.type).x


def with_process_improve(problem: Problem, seed: int = 0) -> Floats:
    names = factor_names(problem.factors)
    factors = [Factor(name=name, low=-1, high=1) for name in names]
    constraints = [
        " + ".join(f"{weight}*{name}" for weight, name in zip(weights, names, strict=True)) + f" <= {upper}"
        for weights, upper in problem.constraints
    ]
    runs = generate_design(
        factors + [Factor(name="kind", type="categorical", levels=LEVELS)] * problem.category,
        f"{problem.criterion.lower()}_optimal",
        budget=problem.runs,
        model_type=problem.order,
        constraints=constraints or None,
        random_state=seed,
    ).design_actual
    columns = [runs[name] for name in names] + ([runs["kind"].map(LEVELS.index)] if problem.category else [])
    return np.column_stack(columns).astype(float)


def with_pydoe(problem: Problem) -> Floats:
    levels = np.linspace(-1, 1, 5 if problem.constraints else 3)
    candidates = problem.allowed(np.array(list(product(levels, repeat=problem.factors))))
    ridge = PYDOE_RIDGES[problem.criterion]
    return optimal_design(candidates, problem.runs, 2, problem.criterion, "modified_fedorov", ridge)[0]


def run() -> Iterator[Row]:
    for problem in PROBLEMS:
        seconds, x = best_time(lambda problem=problem: ours(problem), 3)
        peers = [("process-improve", with_process_improve, 3)]
        if problem.factors <= PYDOE_MOST_FACTORS and not problem.category:
            peers.append(("pydoe", with_pydoe, 1))
        for name, peer, repeats in peers:
            peer_seconds, theirs = best_time(lambda peer=peer, problem=problem: peer(problem), repeats)
            efficiency = problem.merit(x) / problem.merit(theirs)
            yield Row(str(problem), seconds, name, peer_seconds, f"{efficiency:.2%} as efficient")
