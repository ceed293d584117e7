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
        alike = {_likeness(test): test for test in self.tests}
        simulated = {likeness: self._simulated(test, parts) for likeness, test in alike.items()}
        found = [simulated[_likeness(test)] for test in self.tests]
        # The simulation leaves out the whole plots' error, which the formula has.
        return (
            [*found]
            if plan.plots is None
            else [one and min(one, other) for one, other in zip(formula, found, strict=True)]
        )

    @cached_property
    def _ends(self) -> list[float]:
        rate, change = self.plan.problem.options.failure_rates
        return [rate - change / 2, rate + change / 2]

    @cached_property
    def _enough_parts(self) -> int:
        rate = self.plan.problem.options.failure_rates[0]
        return ceil(ENOUGH_FAILURES * len(self.plan.model.basis) / (len(self.plan.x) * min(rate, 1 - rate)))

    def _df(self, test: TermTest) -> float:
        return KNOWN_VARIANCE_DF if self.plan.plots is None else test.df

    def _large_sample(self, test: TermTest, parts: int) -> float:
        """A run's log odds has the variance 1/(parts·p·(1 − p)), which is averaged over the two rates."""
        noise = np.sqrt(np.mean([1 / (parts * rate * (1 - rate)) for rate in self._ends]))
        return test.power(np.ptp(logit(self._ends)) / noise, self._df(test))

    def _simulated(self, test: TermTest, parts: int) -> float:
        plan, (low, high) = self.plan, logit(self._ends)
        matrix = np.hstack([plan.model.basis(plan.x), contrasts(plan.blocks, plan.problem.options.blocks)])
        rates, trials = expit(low + (high - low) * test.shares(matrix)), np.full(len(matrix), float(parts))
        draws = plan.problem.rng().binomial(parts, rates, (DRAWS, len(rates))).astype(float)
        p_values = [logistic(matrix, failures, trials).wald_test(test.columns)[2] for failures in draws]
        return float(np.mean(np.less(p_values, SIGNIFICANCE)))


def _likeness(test: TermTest) -> tuple[int, ...]:
    """Terms of one shape, whose variances are within a tenth or so, share a simulation."""
    return len(test.term), len(set(test.term)), len(test.columns), round(8 * np.log(test.variance))
