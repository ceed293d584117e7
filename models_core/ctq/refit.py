"""An ordinary regression on a few columns, and the evidence for every other column given those.

The Lasso shrinks strong causes, and their correlated neighbours take up what is left. Without the shrinkage
the neighbours fall back, and weak causes stand out from less noise.
"""

from statistics import NormalDist

import numpy as np

from setpoint.models_core.ctq.lasso import Singles
from setpoint.models_core.ctq.outcomes import PartOutcome
from setpoint.models_core.ctq.regression import with_intercept
from setpoint.models_core.ctq.scaling import fit_scale
from setpoint.models_core.domain.arrays import Floats, Ints

SHORTLIST = 40
# The number of idle columns that are expected to reach the entry threshold.
CHANCE_ENTRIES = 0.5
MOST_CELLS_REMEMBERED = 4_000_000


class Refit:
    """With `times`, every regression has a trend in it: two things that both rise with time prove nothing."""

    def __init__(self, x: Singles, outcome: PartOutcome, times: Floats | None = None) -> None:
        self.x = x.astype(float)
        self.outcome = outcome
        self.entry = -NormalDist().inv_cdf(CHANCE_ENTRIES / 2 / x.shape[1])
        self.most_leaders = min(SHORTLIST, x.shape[1], max(1, outcome.rarest // 3))
        self._trend = [] if times is None else [fit_scale(times, "zscore").apply(times)]
        self._squares = self.x**2
        self._coefficients = np.zeros(x.shape[1] + 2)
        self._fits: dict[frozenset[int], tuple[Floats, Floats, Floats, Floats]] = {}

    def evidence(self, leaders: list[int]) -> tuple[Floats, Floats]:
        """Each column's |z| in the score test for adding it to `leaders`, and their model's residuals."""
        return self._score_tests(leaders, self.x, self._squares)

    def _score_tests(self, leaders: list[int], x: Floats, squares: Floats) -> tuple[Floats, Floats]:
        design, residuals, variances, inverse = self._fit(frozenset(leaders))
        products = np.vstack([design.T * variances, residuals]) @ x
        shared = products[:-1]
        explained = inverse @ shared
        scores = products[-1] - residuals @ design @ explained
        information = variances @ squares
        # The floor keeps a copy of a leader, which has nothing left to add, from dividing 0 by 0.
        left = np.maximum(information - (shared * explained).sum(axis=0), 1e-6 * information + 1e-12)
        return np.abs(scores) / np.sqrt(left), residuals

    def _fit(self, leaders: frozenset[int]) -> tuple[Floats, Floats, Floats, Floats]:
        """The design, residuals, variances and inverse information. The same few sets are asked for often."""
        if leaders in self._fits:
            return self._fits[leaders]
        design = with_intercept(np.column_stack([self.x[:, sorted(leaders)], *self._trend]))
        # The last fit had a leader more or fewer, so it is a good start.
        places = np.array([0, *(1 + one for one in sorted(leaders)), *[-1] * len(self._trend)])
        start = self._coefficients[places] if self._coefficients.any() else None
        self._coefficients[places], residuals, variances = self.outcome.regress(design, start)
        inverse = np.linalg.pinv((design.T * variances) @ design, hermitian=True).astype(float)
        if len(self._fits) * design.size < MOST_CELLS_REMEMBERED:
            self._fits[leaders] = design, residuals, variances, inverse
        return design, residuals, variances, inverse

    def forward(self, shortlist: Ints) -> list[int]:
        """The columns that enter one by one."""
        leaders: list[int] = []
        x, squares = self.x[:, shortlist], self._squares[:, shortlist]
        while True:
            z = self._score_tests(leaders, x, squares)[0]
            best = strongest(z, np.arange(len(z)))
            if z[best] < self.entry or len(leaders) == self.most_leaders:
                return leaders
            leaders.append(int(shortlist[best]))

    def contests(self, leaders: list[int]) -> dict[int, Floats]:
        """Every column's evidence for each leader's place. A leader that later ones made idle is left out."""
        found = {one: self.evidence([other for other in leaders if other != one])[0] for one in leaders}
        ordered = sorted(leaders, key=lambda leader: -found[leader][leader])
        if len(ordered) > 1 and found[ordered[-1]][ordered[-1]] < self.entry:
            return self.contests(ordered[:-1])
        return {leader: found[leader] for leader in ordered}


def strongest(z: Floats, shortlist: Ints) -> int:
    """Equal columns differ by rounding alone; the first of them wins."""
    return int(shortlist[z[shortlist].round(6).argmax()])
