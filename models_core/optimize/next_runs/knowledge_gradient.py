"""Picks runs one at a time by the knowledge gradient: the expected worth of the best setting, once they are in."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from setpoint.models_core.domain.arrays import Flags, Floats, batches
from setpoint.models_core.domain.progress import Progress, stages
from setpoint.models_core.optimize.next_runs.contenders import Beliefs, Utility

OUTCOMES = 64
SHORTLIST = 16
# A new setting also tests the surface's shape, so a repeat must promise twice as much.
REPEAT_WORTH = 0.5


@dataclass
class Learning:
    """What the runs picked so far might show. The first `contenders` of the beliefs' settings could be chosen.

    `shifts` move the contenders' means, by (response, outcome, contender); `covariances` are what then remains.
    `worth` discounts each setting's gain as a run, and falls to `repeat_worth` once it is picked.
    """

    beliefs: Beliefs
    contenders: int
    utility: Utility
    shifts: Floats
    covariances: Floats
    worth: Floats
    repeat_worth: float = REPEAT_WORTH

    @classmethod
    def of(cls, beliefs: Beliefs, contenders: int, utility: Utility) -> "Learning":
        shifts = np.zeros((len(beliefs.covariances), OUTCOMES, contenders))
        return cls(beliefs, contenders, utility, shifts, beliefs.covariances.copy(), np.ones(len(beliefs.x)))

    def rule_out_repeats(self, already_run: Flags) -> None:
        self.worth[already_run], self.repeat_worth = 0, 0

    def pick(self, count: int, rng: np.random.Generator, progress: Progress) -> list[int]:
        picked = []
        for _ in stages(range(count), progress):
            surprises = self.surprises(rng)
            picked.append(self._best_run(surprises))
            self.learn(picked[-1], surprises)
        return picked

    def surprises(self, rng: np.random.Generator) -> Floats:
        """By (response, outcome): how many standard deviations off a run's result may be."""
        quantiles = ndtri((np.arange(OUTCOMES) + 0.5) / OUTCOMES)
        return rng.permuted(np.tile(quantiles / quantiles.std(), (len(self.shifts), 1)), axis=1)

    @property
    def variances(self) -> Floats:
        return self.covariances.diagonal(axis1=1, axis2=2).clip(min=0)

    def _sway(self) -> Floats:
        """By (response, run, setting): how far a run's result, one standard deviation off, moves the mean."""
        return self.covariances / np.sqrt(self.variances + self.beliefs.moments.scatter)[..., None]

    def _best_run(self, surprises: Floats) -> int:
        moments, chosen = self.beliefs.moments, slice(self.contenders)
        sway, total = self._sway()[..., chosen], (self.variances + moments.scatter)[:, None, chosen]
        # What a run tells about the contenders makes a shortlist, and decides when no result could change the choice.
        told = np.mean(sway**2 / total, axis=(0, 2))
        allowed = np.flatnonzero(self.worth) if self.worth.any() else np.arange(len(told))
        ranked = allowed[np.argsort(-told[allowed], kind="stable")]
        runs = np.unique(
            np.r_[allowed[:SHORTLIST], ranked[:SHORTLIST], ranked[:: 1 + len(ranked) // SHORTLIST]]
        )
        means = (moments.mean[:, None, chosen] + self.shifts)[:, None]
        gains, kept = np.empty(len(runs)), self.utility(means[:, 0], total).argmax(axis=1)
        # In parts that stay in the processor's cache.
        for part in batches(len(runs), 32 * self.shifts.size):
            moves = sway[:, runs[part], None]
            left = np.maximum(total[:, None] - moves**2, moments.scatter[:, None, None, chosen])
            values = self.utility(means + moves * surprises[:, None, :, None], left)
            # Against keeping the choice that each outcome had led to, which takes out most of the sampling error.
            gains[part] = (values.max(axis=2) - values[:, np.arange(OUTCOMES), kept]).mean(axis=1)
        return int(runs[((gains + 1e-6 * told[runs]) * np.maximum(self.worth[runs], 1e-9)).argmax()])

    def learn(self, run: int, surprises: Floats) -> None:
        sway = self._sway()[:, run]
        self.worth[run] = self.repeat_worth
        self.shifts += surprises[..., None] * sway[:, None, : self.contenders]
        self.covariances -= sway[:, :, None] * sway[:, None]
