"""Power for a pass/fail response: that of each term's Wald test in the logistic regression."""

from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property
from math import ceil

import numpy as np
from pydantic import Field
from scipy.special import expit, logit

from setpoint.models_core.designs.options import MAX_PARTS_PER_RUN
from setpoint.models_core.designs.plan import Plan
from setpoint.models_core.designs.power import SIGNIFICANCE, USUAL_POWER, TermTest
from setpoint.models_core.designs.whole_plots import whitened
from setpoint.models_core.domain.arrays import Floats, Ints
from setpoint.models_core.domain.spec import Record
from setpoint.models_core.linear.glm import logistic
from setpoint.models_core.linear.terms import contrasts

# With fewer failures than this for each coefficient, the large-sample formula promises too much.
ENOUGH_FAILURES = 5
DRAWS = 400
# The largest fit worth simulating, in runs × coefficients².
MOST_FIT_WORK = 2e5
# Stands for the infinite degrees of freedom of a χ² test.
KNOWN_VARIANCE_DF = 1e7


class PassFailPlan(Record):
    """What the power for a pass/fail response assumes."""

    failure_rate: float
    failure_change: float
    parts_per_run: int = Field(description="As requested, or else `parts_needed`.")
    parts_needed: int = Field(
        description="In each run, for 80% power on every main effect that can be tested."
    )


@dataclass(frozen=True)
class _Case:
    """One term's `columns` are active, and give the runs these failure `rates` (n,).

    With one part in each run, that is as hard to find as `effect_size` standard deviations of a measurement.
    """

    columns: Ints
    rates: Floats
    effect_size: float


@dataclass(frozen=True)
class PassFailPower:
    plan: Plan
    tests: list[TermTest]

    @cached_property
    def assumed(self) -> PassFailPlan:
        options = self.plan.problem.options
        mains = [test for test in self.tests if len(test.term) == 1 and self._df(test)]
        needed = bisect_left(
            range(MAX_PARTS_PER_RUN),
            True,
            lo=min(self._enough_parts, MAX_PARTS_PER_RUN),
            key=lambda parts: all(self._large_sample(test, parts) >= USUAL_POWER for test in mains),
        )
        rate, change = options.failure_rates
        return PassFailPlan(
            failure_rate=rate,
            failure_change=change,
            parts_per_run=options.parts_per_run or needed,
            parts_needed=needed,
        )

    def powers(self) -> list[float | None]:
        """By term. None where it cannot be tested, or where failures are few and the model is too large to simulate."""
        parts, plan = self.assumed.parts_per_run, self.plan
        formula = [self._large_sample(test, parts) if self._df(test) else None for test in self.tests]
        if parts >= self._enough_parts:
            return formula
        if len(plan.x) * len(plan.model.basis) ** 2 > MOST_FIT_WORK:
            return [None] * len(self.tests)
        simulated = {likeness: self._simulated(case, parts) for likeness, case in self._cases.items()}
        found = [simulated[self._likeness(test)] for test in self.tests]
        # The simulation leaves out the whole plots' error, which the formula has.
        return (
            [*found]
            if plan.plots is None
            else [one and min(one, other) for one, other in zip(formula, found, strict=True)]
        )

    @cached_property
    def _matrix(self) -> Floats:
        plan = self.plan
        return np.hstack([plan.model.basis(plan.x), contrasts(plan.blocks, plan.problem.options.blocks)])

    @cached_property
    def _cases(self) -> dict[tuple[int, ...], _Case]:
        """The change may raise the rate or lower it. The direction that is harder to find counts."""
        rate, change = self.plan.problem.options.failure_rates
        ends = logit([rate - change / 2, rate + change / 2])
        return {
            likeness: min(
                self._case(test, *ends), self._case(test, *ends[::-1]), key=lambda case: case.effect_size
            )
            for likeness, test in {self._likeness(test): test for test in self.tests}.items()
        }

    def _case(self, test: TermTest, start: float, end: float) -> _Case:
        rates = expit(start + (end - start) * test.shares(self._matrix))
        rows = self._matrix * np.sqrt(rates * (1 - rates))[:, None]
        if self.plan.plots is not None:
            rows = whitened(rows, self.plan.plots, self.plan.problem.options.variance_ratio)
        covariance = np.linalg.inv(rows.T @ rows)[np.ix_(test.columns, test.columns)]
        noncentrality = (end - start) ** 2 * test.effect @ np.linalg.solve(covariance, test.effect)
        return _Case(test.columns, rates, float(np.sqrt(noncentrality * test.variance)))

    def _likeness(self, test: TermTest) -> tuple[int, ...]:
        """Terms of one shape share their case, if they are about as precise and divide the runs alike."""
        shape = len(test.term), len(set(test.term)), len(test.columns)
        return (
            *shape,
            round(8 * np.log(test.variance)),
            round(12 * abs(test.shares(self._matrix).mean() - 0.5)),
        )

    @cached_property
    def _enough_parts(self) -> int:
        rate = self.plan.problem.options.failure_rates[0]
        return ceil(ENOUGH_FAILURES * len(self.plan.model.basis) / (len(self.plan.x) * min(rate, 1 - rate)))

    def _df(self, test: TermTest) -> float:
        return KNOWN_VARIANCE_DF if self.plan.plots is None else test.df

    def _large_sample(self, test: TermTest, parts: int) -> float:
        return test.power(self._cases[self._likeness(test)].effect_size * np.sqrt(parts), self._df(test))

    def _simulated(self, case: _Case, parts: int) -> float:
        trials = np.full(len(case.rates), float(parts))
        draws = self.plan.problem.rng().binomial(parts, case.rates, (DRAWS, len(trials))).astype(float)
        p_values = [logistic(self._matrix, failures, trials).wald_test(case.columns)[2] for failures in draws]
        return float(np.mean(np.less(p_values, SIGNIFICANCE)))
