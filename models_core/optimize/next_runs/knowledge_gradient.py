"""Picks runs one at a time by the knowledge gradient: the expected worth of the best setting, once they are in."""

from dataclasses import dataclass

import numpy as np

from setpoint.models_core.domain.arrays import Floats, batches
from setpoint.models_core.domain.progress import Progress, stages
from setpoint.models_core.optimize.next_runs.contenders import Beliefs, Utility

OUTCOMES = 64
SHORTLIST = 40


@dataclass
class Learning:
    """What the runs picked so far might show. The first `contenders` of the beliefs' settings could be chosen.

    `shifts` move the contenders' means, by (response, outcome, contender); `covariances` are what then remains.
    """

    beliefs: Beliefs
    contenders: int
    utility: Utility
    shifts: Floats
    covariances: Floats

    @classmethod
    def of(cls, beliefs: Beliefs, contenders: int, utility: Utility) -> "Learning":
        shifts = np.zeros((len(beliefs.covariances), OUTCOMES, contenders))
        return cls(beliefs, contenders, utility, shifts, beliefs.covariances.copy())

    def pick(self, count: int, rng: np.random.Generator, progress: Progress) -> list[int]:
        picked = []
        for _ in stages(range(count), progress):
            surprises = rng.standard_normal((len(self.shifts), OUTCOMES // 2))
            surprises = np.hstack([surprises, -surprises]) / np.sqrt(
                np.mean(surprises**2, axis=1, keepdims=True)
            )
            picked.append(self._best_run(surprises))
            self._learn(picked[-1], surprises)
        return picked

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
        runs = np.argsort(-told, kind="stable")
        runs = np.r_[runs[: SHORTLIST // 2], runs[SHORTLIST // 2 :: 1 + 2 * len(runs) // SHORTLIST]]
        means = (moments.mean[:, None, chosen] + self.shifts)[:, None]
        gains = 1e-6 * told[runs]
        for part in batches(len(runs), self.shifts.size):
            moves = sway[:, runs[part], None]
            left = np.maximum(total[:, None] - moves**2, moments.scatter[:, None, None, chosen])
            gains[part] += (
                self.utility(means + moves * surprises[:, None, :, None], left).max(axis=2).mean(axis=1)
            )
        return int(runs[gains.argmax()])

    def _learn(self, run: int, surprises: Floats) -> None:
        sway = self._sway()[:, run]
        self.shifts += surprises[..., None] * sway[:, None, : self.contenders]
        self.covariances -= sway[:, :, None] * sway[:, None]
