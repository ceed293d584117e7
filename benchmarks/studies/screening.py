"""Misses, false alarms and test error of each screening rule: `python -m benchmarks.studies.screening`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from pydoe import fracfact, pbdesign

from benchmarks.harness import print_table
from benchmarks.processes import (
    camel,
    central_composite,
    friedman,
    latin_hypercube,
    piston,
    polymer_conversion,
    step,
    table_of,
)
from benchmarks.samples import sample_of
from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.experiment import read_experiment
from setpoint.models_core.domain.factors import FactorSpec
from setpoint.models_core.domain.progress import silent
from setpoint.models_core.domain.responses import ResponseSpec
from setpoint.models_core.domain.sample import Sample
from setpoint.models_core.model.latent import latent_sample
from setpoint.models_core.screening.candidates import Candidates
from setpoint.models_core.screening.removal import LackOfFitOptions
from setpoint.models_core.screening.rules import RULES, RuleName
from setpoint.models_core.screening.stepwise import stepwise_columns, stepwise_factors
from setpoint.models_core.surfaces.auto import AutoSpec
from setpoint.models_core.surfaces.base import SurfaceSpec
from setpoint.models_core.surfaces.kriging import KrigingSpec
from setpoint.models_core.surfaces.lssvr import LssvrSpec

REPEATS, TEST_POINTS, SEED = 50, 1000, 314
Design = Callable[[np.random.Generator], Floats]


@dataclass(frozen=True)
class Case:
    """Factors that are neither `active` nor `inert` are too weak to count either way.

    `shared_sd` is that of a further error, which the replicates of a setting have in common.
    """

    name: str
    mean: Callable[[Floats], Floats]
    sd: float
    design: Design
    active: set[int]
    inert: set[int]
    shared_sd: float = 0

    def draws(self, repeats: int) -> Iterator[tuple[Sample, Floats, Floats]]:
        """Samples, each with coded test settings and their true means."""
        for repeat in range(repeats):
            rng = np.random.default_rng([SEED, repeat, *self.name.encode()])
            u = self.design(rng)
            sample = sample_of(u, self.mean(u) + self.sd * rng.standard_normal(len(u)))
            shared = self.shared_sd * rng.standard_normal(len(sample.points))
            sample = sample.with_y(sample.y + shared[sample.points.index])
            test = latin_hypercube(TEST_POINTS, u.shape[1], rng)
            yield sample, sample.space.to_coded(test), self.mean(test)

    def score(self, kept: set[int]) -> list[float]:
        """Whether right, whether any active factor is missed, and the shares missed and falsely kept."""
        missed, false = self.active - kept, self.inert & kept
        shares = len(missed) / max(len(self.active), 1), len(false) / max(len(self.inert), 1)
        return [not missed and not false, bool(missed), *shares]


def hypercube(points: int, factors: int, most_replicates: int = 3) -> Design:
    def design(rng: np.random.Generator) -> Floats:
        counts = rng.integers(1, most_replicates + 1, points)
        return np.repeat(latin_hypercube(points, factors, rng), counts, axis=0)

    return design


def two_level(signs: Floats) -> Design:
    return lambda rng: (signs + 1) / 2


def nothing(u: Floats) -> Floats:
    return np.zeros(len(u))


def three_slopes(u: Floats) -> Floats:
    return 4 * u[:, 0] + 3 * u[:, 1] + 3 * u[:, 4]


def saddle(u: Floats) -> Floats:
    return 8 * (u[:, 0] - 0.5) * (u[:, 1] - 0.5) + 2 * u[:, 2]


def four_active(u: Floats) -> Floats:
    return friedman(u) - 5 * u[:, 4]


PAPER_GRID = {
    name: [
        Case(f"σ = {sd}, {points} points", mean, sd, hypercube(points, max(inert) + 1), active, inert)
        for sd in sds
        for points in (50, 100)
    ]
    for name, mean, sds, active, inert in [
        ("camel", camel, (0.5, 1), {0, 1}, {2, 3, 4, 5}),
        ("piston", piston, (0.05, 0.1), {1, 2}, {4, 5, 6}),
    ]
}
FRACTION = two_level(fracfact("a b c d abc abd acd bcd"))
OTHER_CASES = [
    Case("noise, 6 factors, 50 replicated points", nothing, 1, hypercube(50, 6), set(), set(range(6))),
    Case("noise, 6 factors, 30 runs", nothing, 1, hypercube(30, 6, 1), set(), set(range(6))),
    Case("noise, 20 factors, 60 runs", nothing, 1, hypercube(60, 20, 1), set(), set(range(20))),
    Case("noise, 2⁸⁻⁴ fraction", nothing, 1, FRACTION, set(), set(range(8))),
    Case("noise, Plackett-Burman, 11 factors", nothing, 1, two_level(pbdesign(11)), set(), set(range(11))),
    Case(
        "two act only together, 8 factors, 60 runs",
        saddle,
        0.3,
        hypercube(60, 8, 1),
        {0, 1, 2},
        {3, 4, 5, 6, 7},
    ),
    Case(
        "4 active among 20, 200 runs", four_active, 1, hypercube(200, 20, 1), {0, 1, 2, 3}, set(range(4, 20))
    ),
    Case("effects of 4σ, 3σ and 3σ, 2⁸⁻⁴ fraction", three_slopes, 1, FRACTION, {0, 1, 4}, {2, 3, 5, 6, 7}),
    Case(
        "polymer conversion, 20 runs",
        polymer_conversion,
        4.7,
        lambda rng: central_composite(),
        {0, 1, 2},
        set(),
    ),
    Case(
        "camel, replicates share most of their error", camel, 0.2, hypercube(50, 6), {0, 1}, {2, 3, 4, 5}, 0.5
    ),
    Case("a jump of 10σ, 6 factors, 60 runs", step, 0.3, hypercube(60, 6, 1), {0, 1}, {2, 3, 4, 5}),
]


def kept_by(rule: RuleName, sample: Sample, retune: bool = True) -> set[int]:
    """As the kind does it, but with no reduced model."""
    table, factors = table_of(sample.space.to_natural(sample.x), y=sample.y), sample.space.names
    [measured] = read_experiment(
        table, [FactorSpec(name=name) for name in factors], [ResponseSpec(name="y")]
    ).responses
    latent = latent_sample(measured, None, AutoSpec())
    verdict = RULES[rule].apply(
        Candidates.of(latent.measured.sample, latent.sample), LackOfFitOptions(retune=retune), silent
    )
    return {sample.space.index(factor.name) for factor in verdict.factors if factor.significant}


def kernel_rule(
    rule: RuleName, retune: bool, spec: SurfaceSpec, sample: Sample, test: Floats
) -> tuple[set[int], Floats, Floats]:
    """The kept factors, and the predictions of the full and the reduced model."""
    kept = sorted(kept_by(rule, sample, retune))
    reduced = spec.fit(sample.with_factors(kept)).mean(test[:, kept]) if kept else sample.y.mean()
    return set(kept), spec.fit(sample).mean(test), reduced


def stepwise(sample: Sample, test: Floats) -> tuple[set[int], Floats, Floats]:
    candidates = Candidates(sample)
    basis = candidates.basis("quadratic")
    full, reduced = (
        basis(test)[:, columns] @ np.linalg.lstsq(basis(sample.x)[:, columns], sample.y)[0]
        for columns in (slice(None), stepwise_columns(candidates, basis))
    )
    return set(stepwise_factors(candidates)), full, reduced


METHODS = {
    "evidence": partial(kernel_rule, "evidence", True, KrigingSpec()),
    "lack of fit": partial(kernel_rule, "lack_of_fit", True, LssvrSpec()),
    "lack of fit, not retuned": partial(kernel_rule, "lack_of_fit", False, LssvrSpec()),
    "stepwise": stepwise,
}


def cell_means(case: Case, method: str) -> Floats:
    scores = []
    for sample, test, truth in case.draws(REPEATS):
        kept, *predictions = METHODS[method](sample, test)
        scores.append([*case.score(kept), *(np.sqrt(np.mean((each - truth) ** 2)) for each in predictions)])
    return np.mean(scores, axis=0)


def paper_rows() -> Iterator[list[str]]:
    for process, cases in PAPER_GRID.items():
        for method in METHODS:
            cells = np.array([cell_means(case, method) for case in cases])
            right, any_missed, missed, false, full, reduced = cells.mean(axis=0)
            rates = [f"{missed:.3f} ({cells[:, 2].max():.3f})", f"{false:.3f} ({cells[:, 3].max():.3f})"]
            yield [
                process,
                method,
                f"{right:.1%}",
                f"{any_missed:.1%}",
                *rates,
                f"{full:.3g}",
                f"{reduced:.3g}",
            ]


def other_rows() -> Iterator[list[str]]:
    rules = partial(kept_by, "evidence"), lambda sample: set(stepwise_factors(Candidates(sample)))
    for case in OTHER_CASES:
        scores = np.mean(
            [[case.score(rule(draw[0])) for rule in rules] for draw in case.draws(2 * REPEATS)], axis=0
        )
        yield [case.name, *(f"{share:.0%}" for share in scores[:, :2].ravel())]


if __name__ == "__main__":
    rates = ["Miss rate (worst cell)", "False-alarm rate (worst cell)"]
    print_table(["Process", "Rule", "Right", "Any miss", *rates, "RMSE, full", "RMSE, reduced"], paper_rows())
    print()
    print_table(["Case", "Evidence: right", "Any miss", "Stepwise: right", "Any miss"], other_rows())
