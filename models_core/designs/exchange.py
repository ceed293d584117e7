"""Picks the runs of an optimal design from candidates, by annealed Fedorov exchange.

Many starts move together as one array, and each exchange is a rank-two update, so that a step costs
two products with the candidate matrix however many runs there are.
"""

from dataclasses import dataclass

import numpy as np

from setpoint.models_core.domain.arrays import Floats, Ints

# Noise added to the gains in each pass over the runs, which lets a start climb out of a poor optimum.
TEMPERATURES = (0.06, 0.05, 0.04, 0.03, 0.02, 0.01, 0.0, 0.0)
# A random start is often singular.
RIDGE = 1e-2
# An exchange that keeps less of the determinant than this is too near singular to judge.
LEAST_RATIO = 1e-2
_SIGNS = np.array([[1], [-1]], dtype="float32")


@dataclass(frozen=True)
class Criterion:
    """The model's columns are orthonormal over the region, so the average variance is the inverse's trace."""

    average_variance: bool

    def loss(self, information: Floats) -> Floats:
        """The logarithm of what is minimised, for a stack of information matrices."""
        size = information.shape[-1]
        guarded = information + 1e-9 * np.eye(size)
        if self.average_variance:
            return np.log(np.abs(np.trace(np.linalg.inv(guarded), axis1=-2, axis2=-1)))
        return -np.linalg.slogdet(guarded).logabsdet / size

    def gains(self, new: Floats, old: Floats, inverse: Floats, pairs: Ints | slice = slice(None)) -> Floats:
        """The share by which the criterion improves when row `new` replaces row `old`, for information `inverse`⁻¹.

        Where many new rows share an old one, `pairs` gives its place for each.
        """
        solved_new, solved_old, old = new @ inverse, (old @ inverse)[pairs], old[pairs]
        variances = [np.vecdot(solved_new, new), np.vecdot(solved_old, old), np.vecdot(new, solved_old)]
        if not self.average_variance:
            return determinant_ratio(*variances) - 1
        squares = [(solved_new, solved_new), (solved_old, solved_old), (solved_new, solved_old)]
        drop = trace_drop(variances, [np.vecdot(*each) for each in squares])
        return drop / np.trace(inverse, axis1=-2, axis2=-1)[..., None]


def determinant_ratio(new: Floats, old: Floats, cross: Floats) -> Floats:
    """Of an exchange, from fᵀM⁻¹f at the new run, at the old one, and between them."""
    ratio = 1 + new
    ratio *= 1 - old
    ratio += cross * cross
    return ratio


def trace_drop(variances: list[Floats], squares: list[Floats]) -> Floats:
    """How far an exchange lowers tr M⁻¹. Each list is (new, old, cross); `squares` are of fᵀM⁻²f."""
    (new, old, cross), (new_square, old_square, cross_square) = variances, squares
    ratio = determinant_ratio(new, old, cross)
    drop = (1 - old) * new_square + 2 * cross * cross_square - (1 + new) * old_square
    return np.where(ratio > LEAST_RATIO, drop / np.maximum(ratio, LEAST_RATIO), -np.inf)


def exchange(
    candidates: Floats, known: Floats, runs: int, criterion: Criterion, starts: int, rng: np.random.Generator
) -> Ints:
    """The distinct designs reached, as rows of `candidates`, best first. `known` is the information already in hand."""
    rows = rng.integers(len(candidates), size=(starts, runs))
    gumbel: Floats = rng.gumbel(size=(starts + runs, len(candidates))).astype("float32")
    # Among many runs, one exchange gains little.
    cooling = min(1, 2 * len(known) / runs)
    for temperature in TEMPERATURES:
        chosen = candidates[rows]
        information = chosen.mT @ chosen + known + RIDGE * np.eye(len(known))
        if not temperature:
            # Without noise a start only settles, and the worse half will not overtake.
            better = np.argsort(criterion.loss(information))[: max(len(rows) // 2, 2)]
            rows, information = rows[better], information[better]
        state = _Starts(candidates, np.asarray(np.linalg.inv(information), dtype=float), criterion)
        noise = cooling * temperature * gumbel
        for run, shift in enumerate(rng.permutation(runs)):
            rows[:, run] = state.replace(rows[:, run], noise[shift : shift + len(rows)])
    losses = criterion.loss(candidates[rows].mT @ candidates[rows] + known)
    # Mirror images of one design differ in loss only by the sampling of the region.
    return rows[np.unique(losses.round(3), return_index=True)[1]]


class _Starts:
    """In single precision, which is enough for one pass: each pass begins afresh."""

    def __init__(self, candidates: Floats, inverse: Floats, criterion: Criterion) -> None:
        self.rows: Floats = candidates.astype("float32")
        self.columns = np.ascontiguousarray(self.rows.T)
        self.inverse: Floats = inverse.astype("float32")
        self.each = np.arange(len(inverse))
        solved = self._project(self.inverse)
        self.variances = np.einsum("spc,pc->sc", solved, self.columns)
        self.squares = np.einsum("spc,spc->sc", solved, solved) if criterion.average_variance else None
        self.scale = len(self.columns) / np.trace(self.inverse, axis1=1, axis2=2)[:, None]

    def replace(self, old: Ints, noise: Floats) -> Ints:
        """Exchanges one run of each start for the candidate that gains most."""
        solved = np.matvec(self.inverse, self.rows[old])
        cross, leverage = solved @ self.columns, self.variances[self.each, old, None]
        if self.squares is None:
            gains = determinant_ratio(self.variances, leverage, cross)
        else:
            cross_square = np.matvec(self.inverse, solved) @ self.columns
            squares = [self.squares, self.squares[self.each, old, None], cross_square]
            gains = self.scale * trace_drop([self.variances, leverage, cross], squares)
        gains += noise
        new = gains.argmax(axis=1)
        # Most starts keep their run, and need no update.
        if len(moved := (new != old).nonzero()[0]):
            self._update(moved, new[moved], solved[moved], leverage[moved], cross[moved, new[moved], None])
        return new

    def _update(self, starts: Ints, new: Ints, solved: Floats, leverage: Floats, cross: Floats) -> None:
        """The last three are M⁻¹f and fᵀM⁻¹f at the old run, and the product between it and the new one."""
        before, shrink = self.inverse[starts], np.abs(1 + self.variances[starts, new, None]) ** -0.5
        added, overlap = np.matvec(before, self.rows[new]) * shrink, cross * shrink
        removed = (solved - added * overlap) / np.sqrt(np.maximum(1 - leverage + overlap**2, 1e-4))
        vectors = np.concatenate([removed, added], axis=1).reshape(len(starts), 2, -1)
        signed, along = vectors * _SIGNS, self._project(vectors)
        self.inverse[starts] = after = before + vectors.mT @ signed
        if self.squares is not None:
            change = self._project(signed @ (before + after)) * along
            self.squares[starts] += change[:, 0] + change[:, 1]
        along *= along
        self.variances[starts] += along[:, 0] - along[:, 1]

    def _project(self, vectors: Floats) -> Floats:
        return (vectors.reshape(-1, len(self.columns)) @ self.columns).reshape(*vectors.shape[:2], -1)
