"""Moves the runs of a good design off the candidates' grid, while that improves it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from setpoint.models_core.designs.candidates import best_moves, move_count
from setpoint.models_core.designs.exchange import Criterion
from setpoint.models_core.domain.arrays import Floats, Ints, batches
from setpoint.models_core.optimize.region import Region

# In half-ranges. Runs stay on multiples of the least, which keeps the run sheet's numbers short.
STRIDES = (0.05, 0.15, 1.0, 2.0)
MOST_ROUNDS = 25
# Work allowed for all rounds, in moves × coefficients².
ROUND_WORK = 4e10
# A round that improves the criterion by less than this share is the last.
NEGLIGIBLE = 1e-4


@dataclass(frozen=True)
class Refinement:
    """`columns` gives the model's rows at some settings, as they would be for the runs that it is told."""

    region: Region
    steps: Floats
    columns: Callable[[Floats, Ints], Floats]
    known: Floats
    criterion: Criterion

    def refined(self, x: Floats) -> tuple[float, Floats]:
        """The design's loss, and its runs."""
        x, runs = x.copy(), np.arange(len(x))
        rows = self.columns(x, runs)
        loss = self._loss(rows)
        width = move_count(self.region, self.steps, STRIDES) * rows.shape[1]
        for _ in range(int(np.clip(ROUND_WORK // (width * rows.size), 2, MOST_ROUNDS))):
            information = rows.T @ rows + self.known + 1e-7 * np.eye(len(self.known))
            inverse = np.asarray(np.linalg.inv(information), dtype=float)
            proposed = np.vstack(
                [self._best_moves(x, rows, runs[part], inverse) for part in batches(len(x), width)]
            )
            self._take_those_that_help(x, rows, proposed, inverse)
            before, loss = loss, self._loss(rows)
            if before - loss < NEGLIGIBLE:
                break
        return loss, x

    def _loss(self, rows: Floats) -> float:
        return float(self.criterion.loss(rows.T @ rows + self.known))

    def _best_moves(self, x: Floats, rows: Floats, runs: Ints, inverse: Floats) -> Floats:
        def gains(settings: Floats, origins: Ints) -> Floats:
            return self.criterion.gains(self.columns(settings, runs[origins]), rows[runs], inverse, origins)

        return best_moves(self.region, x[runs], self.steps, STRIDES, gains)[0]

    def _take_those_that_help(self, x: Floats, rows: Floats, proposed: Floats, inverse: Floats) -> None:
        """In place. Each move was judged alone, so it is judged again after those before it."""
        new_rows = self.columns(proposed, np.arange(len(x)))
        for run in np.flatnonzero((proposed != x).any(axis=1)):
            if self.criterion.gains(new_rows[run], rows[run], inverse) > 1e-7:
                for row, sign in ((new_rows[run], 1), (rows[run], -1)):
                    solved = inverse @ row
                    inverse = inverse - solved[:, None] * (solved / (sign + solved @ row))
                x[run], rows[run] = proposed[run], new_rows[run]
