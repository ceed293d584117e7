"""Optimal split-plot designs, by annealed coordinate exchange (after Jones and Goos, 2007).

The information is XᵀV⁻¹X. Easy factors move one run at a time, and hard ones a whole plot at a time. Many starts
move together as one array.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from setpoint.models_core.designs.candidates import directions, moves
from setpoint.models_core.designs.exchange import RIDGE, Criterion
from setpoint.models_core.designs.problem import DesignProblem
from setpoint.models_core.designs.refinement import NEGLIGIBLE, STRIDES
from setpoint.models_core.designs.whole_plots import whitened
from setpoint.models_core.domain.arrays import Floats, Ints

# The first pass only scatters the runs of a plot, which start out alike.
TEMPERATURES = (100.0, *np.linspace(0.12, 0.01, 14), 0.0)
# While it is annealed, a factor moves only between its ends and its middle.
LONG_STRIDES = (1.0, 2.0)
MOST_POLISHING_PASSES = 12
# Work allowed for a pass of all the starts, in runs × factors × coefficients².
PASS_WORK = 4e7
MOST_STARTS = 48
FINALISTS = 4
# A move of a plot that keeps less of the log determinant than this is too near singular to judge.
LEAST_LOG_RATIO = -7.0


@dataclass(frozen=True)
class SplitPlotSearch:
    """`plots` (n,) gives each run's whole plot, and `blocks` (n, b) its block's columns.

    `columns` gives the model's rows (m, p) at settings (m, k), and `known` (p + b, p + b) is information in hand.
    """

    problem: DesignProblem
    columns: Callable[[Floats], Floats]
    plots: Ints
    blocks: Floats
    known: Floats
    criterion: Criterion

    def best(self, candidates: Floats, rng: np.random.Generator) -> Floats:
        """The runs (n, k) of the best design reached from random `candidates` (c, k)."""
        work = len(self.plots) * candidates.shape[1] * len(self.known) ** 2
        starts = int(np.clip(PASS_WORK // work, 2, MOST_STARTS))
        x = candidates[rng.integers(len(candidates), size=(starts, self.plots.max() + 1))[:, self.plots]]
        steps = directions(self.problem.region, rng)
        for temperature in TEMPERATURES:
            self._pass(x, steps, LONG_STRIDES, temperature, RIDGE, rng)
        losses = self.criterion.loss(self._information(x))
        x = x[losses.argsort()[: min(1 + starts // 8, FINALISTS)]]
        for _ in range(MOST_POLISHING_PASSES):
            self._pass(x, steps, STRIDES, 0, 1e-7, rng)
            least, losses = losses.min(), self.criterion.loss(self._information(x))
            if least - losses.min() < NEGLIGIBLE:
                break
        return x[losses.argmin()]

    def _pass(
        self,
        x: Floats,
        steps: Floats,
        strides: tuple[float, ...],
        heat: float,
        ridge: float,
        rng: np.random.Generator,
    ) -> None:
        """Moves each plot and each run of x (starts, n, k) once, in place."""
        hard, region, each = self.problem.hard, self.problem.region, np.arange(len(x))
        resets = (np.abs(steps[:, hard]) > 1e-9).any(axis=1)
        information = self._information(x) + ridge * np.eye(len(self.known))

        def take_the_best(runs: Ints, moved: Floats, gains: Floats) -> Ints:
            broken = region.constraint_violation(moved.reshape(-1, x.shape[2])).reshape(*gains.shape, -1)
            gains = np.where(broken.any(axis=2), -np.inf, gains + heat * rng.gumbel(size=gains.shape))
            # A tie, or rounding, is no reason to move.
            gains[:, 0] += 1e-7
            x[:, runs] = moved[each, (best := gains.argmax(axis=1))]
            return best

        for plot in rng.permutation(self.plots.max() + 1):
            runs = np.flatnonzero(self.plots == plot)
            moved = moves(region, x[:, runs], steps[resets], strides, hard)
            rows = self._rows(moved, runs)
            others = information - self._share(rows[:, 0])
            rows = rows[each, take_the_best(runs, moved, self._plot_gains(rows, _inverse(information)))]
            information = others + self._share(rows)
            if hard.all():
                continue
            inverse = _inverse(information)
            for place in rng.permutation(len(runs)):
                moved = moves(region, x[:, runs[[place]]], steps[~resets] * ~hard, strides, ~hard)
                new_rows = self._rows(moved, runs[[place]])[:, :, 0]
                new, old = self._as_exchange(rows, place, new_rows)
                best = take_the_best(runs[[place]], moved, self._gains(new, old, inverse))
                rows[:, place] = new_rows[each, best]
                for row, sign in ((new[each, best], 1), (old[:, 0], -1)):
                    solved = np.matvec(inverse, row)
                    inverse -= (
                        solved[:, :, None] * (solved / (sign + np.vecdot(solved, row))[:, None])[:, None]
                    )
            information = others + self._share(rows)

    def _plot_gains(self, rows: Floats, inverse: Floats) -> Floats:
        """The drop in loss, times p, for each move of a plot's `rows` (starts, moves, r, p), by Woodbury's identity."""
        rows = self._whitened(rows)
        if rows.shape[2] > rows.shape[3]:
            rows = np.asarray(np.linalg.qr(rows, mode="r"), dtype=float)
        both = np.concatenate([rows, np.broadcast_to(rows[:, :1], rows.shape)], axis=2)
        solved, signs = both @ inverse[:, None], np.diag(np.repeat([1.0, -1.0], rows.shape[2]))
        capacitance = signs + solved @ both.mT
        gains = np.linalg.slogdet(capacitance).logabsdet
        sound = gains > LEAST_LOG_RATIO
        if self.criterion.average_variance:
            capacitance[~sound] = signs
            drops = np.linalg.trace(np.linalg.solve(capacitance, solved @ solved.mT))
            gains = len(self.known) * drops / np.linalg.trace(inverse)[:, None]
        return np.where(sound, gains, -np.inf)

    def _as_exchange(self, rows: Floats, place: int, new_rows: Floats) -> tuple[Floats, Floats]:
        """Changing one of a plot's `rows` adds new·newᵀ − old·oldᵀ to the information, as if runs were independent."""
        ratio = self.problem.options.variance_ratio
        shared = ratio / (1 + ratio * rows.shape[1])
        old = (rows[:, place] - shared * rows.sum(axis=1))[:, None] / np.sqrt(1 - shared)
        return old + np.sqrt(1 - shared) * (new_rows - rows[:, place, None]), old

    def _gains(self, new: Floats, old: Floats, inverse: Floats) -> Floats:
        """On the scale of a plot's gains: the drop in loss, times the number of coefficients."""
        gains = self.criterion.gains(new, old, inverse)
        if self.criterion.average_variance:
            return len(self.known) * gains
        return np.where(gains > -0.99, np.log1p(gains.clip(-0.99)), -np.inf)

    def _rows(self, x: Floats, runs: Ints) -> Floats:
        rows = self.columns(x.reshape(-1, x.shape[-1])).reshape(*x.shape[:-1], -1)
        return np.concatenate(
            [rows, np.broadcast_to(self.blocks[runs], (*x.shape[:-1], self.blocks.shape[1]))], -1
        )

    def _whitened(self, rows: Floats) -> Floats:
        return whitened(rows, np.zeros(rows.shape[-2], dtype=np.intp), self.problem.options.variance_ratio)

    def _share(self, rows: Floats) -> Floats:
        """What one plot's rows (…, r, p) add to the information."""
        rows = self._whitened(rows)
        return rows.mT @ rows

    def _information(self, x: Floats) -> Floats:
        rows = whitened(
            self._rows(x, np.arange(len(self.plots))), self.plots, self.problem.options.variance_ratio
        )
        return rows.mT @ rows + self.known


def _inverse(information: Floats) -> Floats:
    return np.asarray(np.linalg.inv(information), dtype=float)
