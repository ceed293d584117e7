"""B-K-Lasso: the Lasso in K random blocks of columns, then on the survivors, for Q bootstrap samples."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from setpoint.models_core.domain.arrays import Floats, Ints

Singles = NDArray[np.float32]

# Beyond this width, columns join the Gram matrix a few at a time: its cost follows the answer, not the table.
WIDEST_GRAM = 400
WORKING_SET = 160
# Narrow blocks are solved together, up to this many columns.
WIDEST_JOINT_GRAM = 600
TOLERANCE = 1e-4
# From this width, it pays to stop the descent early and leap towards its end.
NARROWEST_LEAP = 150
ROUGH_TOLERANCE = 1e-2
MOST_SOLVES = 15


@dataclass(frozen=True)
class Round:
    """A bootstrap sample, as the number of times that each row was drawn, and a split of the columns."""

    counts: Ints
    blocks: list[Ints]


def draw_rounds(strata: Ints, columns: int, samples: int, blocks: int, seed: int) -> Iterator[Round]:
    """Rows are drawn within strata, so that no sample lacks failures. One sample is the data as they are."""
    random = np.random.default_rng(seed)
    members = [np.flatnonzero(strata == stratum) for stratum in np.unique(strata)]
    for _ in range(samples):
        drawn = members if samples == 1 else [random.choice(rows, len(rows)) for rows in members]
        counts = np.bincount(np.concatenate(drawn), minlength=len(strata))
        yield Round(counts, np.array_split(random.permutation(columns), min(blocks, columns)))


def split_lasso(x: Singles, y: Floats, weights: Floats, penalty: float, rounds: Iterable[Round]) -> Floats:
    """The coefficients of each round. They minimise ½ Σ w(y − a − xb)² + penalty·Σ|b|, with Σw = 1."""
    from sklearn import config_context

    columns = np.ascontiguousarray(x.T)
    with config_context(skip_parameter_validation=True):
        return np.array([_one_round(columns, y, weights * one.counts, penalty, one.blocks) for one in rounds])


def _one_round(columns: Singles, y: Floats, weights: Floats, penalty: float, blocks: list[Ints]) -> Floats:
    sample = _Sample(weights)
    target = sample.weigh(y[None].astype(np.float32))[0]
    survivors, kept = [], []
    width = max(map(len, blocks))
    together = WIDEST_JOINT_GRAM // width if width < NARROWEST_LEAP else 1
    for first in range(0, len(blocks), together):
        some = blocks[first : first + together]
        weighted = [sample.weigh(columns[block]) for block in some]
        for block, own, found in zip(some, weighted, _lassos(weighted, target, penalty), strict=True):
            survivors.append(block[found != 0])
            kept.append(own[found != 0])
    coefficients = np.zeros(len(columns))
    final = found[found != 0] if len(blocks) == 1 else _lasso(np.vstack(kept), target, penalty)
    coefficients[np.concatenate(survivors)] = final
    return coefficients


class _Sample:
    def __init__(self, weights: Floats) -> None:
        self.rows = np.flatnonzero(weights)
        self.shares = (weights[self.rows] / weights.sum()).astype(np.float32)
        self.roots = np.sqrt(self.shares)

    def weigh(self, columns: Singles) -> Singles:
        """The drawn rows, centred and scaled so that plain products are weighted ones."""
        drawn = columns.take(self.rows, axis=1, mode="wrap")  # The mode that skips the bounds check.
        drawn -= (drawn @ self.shares)[:, None]
        drawn *= self.roots
        return drawn


def _lassos(blocks: list[Singles], target: Singles, penalty: float) -> list[Singles]:
    """Each block's own Lasso. Narrow ones are solved as one, since a call costs more than their descent."""
    if len(blocks) == 1:
        return [_lasso(blocks[0], target, penalty)]
    ends = np.cumsum([len(block) for block in blocks]).tolist()
    gram, pull = np.zeros((ends[-1], ends[-1]), dtype=np.float32), np.empty(ends[-1], dtype=np.float32)
    places = [slice(*pair) for pair in pairwise([0, *ends])]
    for block, place in zip(blocks, places, strict=True):
        gram[place, place], pull[place] = block @ block.T, block @ target
    squares = len(blocks) * float(target @ target)
    found = _sweep(gram, pull, squares, penalty, np.zeros_like(pull), TOLERANCE / len(blocks))
    return [found[place] for place in places]


def _lasso(columns: Singles, target: Singles, penalty: float) -> Singles:
    """Solves on the most promising columns, and adds others until none that is left out could enter."""
    coefficients = np.zeros(len(columns), dtype=np.float32)
    if 0 < len(columns) <= WIDEST_GRAM:
        return _descend(columns, target, penalty, coefficients)
    working = np.empty(0, dtype=np.intp)
    residual = target
    while len(entering := _entering(np.abs(columns @ residual), working, penalty)):
        working = np.concatenate([working, entering])
        chosen = columns[working]
        coefficients[working] = _descend(chosen, target, penalty, coefficients[working])
        residual = target - coefficients[working] @ chosen
    return coefficients


def _entering(pull: Singles, working: Ints, penalty: float) -> Ints:
    pull[working] = 0
    strongest = np.argsort(-pull)[:WORKING_SET]
    return strongest[pull[strongest] > penalty]


def _descend(columns: Singles, target: Singles, penalty: float, start: Singles) -> Singles:
    """Coordinate descent always has the last word, so a poor leap costs time but not accuracy."""
    gram, pull, squares = columns @ columns.T, columns @ target, float(target @ target)
    if len(columns) >= NARROWEST_LEAP:
        start = _leap(gram, pull, penalty, _sweep(gram, pull, squares, penalty, start, ROUGH_TOLERANCE))
    return _sweep(gram, pull, squares, penalty, start, TOLERANCE)


def _sweep(
    gram: Singles, pull: Singles, squares: float, penalty: float, start: Singles, tolerance: float
) -> Singles:
    """Given the products, scikit-learn takes only the target's sum of `squares` from the rows. One row will do."""
    from sklearn.linear_model import enet_path

    path = enet_path(
        np.zeros((1, len(pull)), dtype=np.float32),
        np.sqrt([squares], dtype=np.float32),
        l1_ratio=1.0,
        alphas=[penalty],
        precompute=gram,
        Xy=pull,
        coef_init=start,
        check_input=False,
        do_screening=False,
        tol=tolerance,
        max_iter=100_000,
    )
    return path[1][:, 0]


def _leap(gram: Singles, pull: Singles, penalty: float, rough: Singles) -> Singles:
    """Descent crawls among near copies. Given the signs, the Lasso is a linear system: solve, mend, repeat."""
    from scipy.linalg.lapack import sposv

    def loss(coefficients: Singles) -> float:
        return coefficients @ (gram @ coefficients / 2 - pull) + penalty * np.abs(coefficients).sum()

    signs, found = np.sign(rough), rough
    for _ in range(MOST_SOLVES):
        active = np.flatnonzero(signs)
        if not len(active):
            break
        system = gram.take(active, axis=0).take(active, axis=1)
        system.flat[:: len(active) + 1] *= 1 + 1e-5  # Exact copies would make it singular.
        _, solved, failed = sposv(system.T, pull[active] - penalty * signs[active], overwrite_a=True)
        if failed:
            break
        if (flipped := solved * signs[active] < 0).any():
            signs[active[flipped]] = 0
            continue
        found = np.zeros_like(rough)
        found[active] = solved
        left = pull - gram @ found
        entering = (signs == 0) & (np.abs(left) > penalty * (1 + TOLERANCE))
        if not entering.any():
            break
        signs[entering] = np.sign(left[entering])
    return min(rough, found, key=loss)
