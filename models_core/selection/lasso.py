"""B-K-Lasso: the Lasso in K random blocks of columns, then on the survivors, for Q bootstrap samples."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from models_core.domain.arrays import Floats, Ints

Singles = NDArray[np.float32]

# Columns join the Gram matrix this many at a time, so that its cost follows the answer and not the table.
WORKING_SET = 160
TOLERANCE = 1e-4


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


def split_lasso(x: Singles, y: Floats, weights: Floats, penalty: float, rounds: Iterator[Round]) -> Floats:
    """The coefficients of each round. They minimise ½ Σ w(y − a − xb)² + penalty·Σ|b|, with Σw = 1."""
    from sklearn import config_context

    with config_context(skip_parameter_validation=True):
        return np.array([_one_round(x, y, weights * one.counts, penalty, one.blocks) for one in rounds])


def _one_round(x: Singles, y: Floats, weights: Floats, penalty: float, blocks: list[Ints]) -> Floats:
    columns, target = _weighted(x, y, weights)
    survivors = np.concatenate(blocks)
    found = np.concatenate([_lasso(columns[block], target, penalty) for block in blocks])
    if len(blocks) > 1:
        survivors = survivors[found != 0]
        found = _lasso(columns[survivors], target, penalty)
    coefficients = np.zeros(len(columns))
    coefficients[survivors] = found
    return coefficients


def _weighted(x: Singles, y: Floats, weights: Floats) -> tuple[Singles, Singles]:
    """The drawn rows, centred and scaled so that plain products are weighted ones; a column to a row."""
    rows = np.flatnonzero(weights)
    share = (weights[rows] / weights.sum()).astype(np.float32)
    root = np.sqrt(share)
    drawn = x[rows]
    drawn -= share @ drawn
    drawn *= root[:, None]
    return np.ascontiguousarray(drawn.T), ((y[rows] - share @ y[rows]) * root).astype(np.float32)


def _lasso(columns: Singles, target: Singles, penalty: float) -> Singles:
    """Solves on the most promising columns, and adds others until none that is left out could enter."""
    coefficients = np.zeros(len(columns), dtype=np.float32)
    if 0 < len(columns) <= WORKING_SET:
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
    from sklearn.linear_model import enet_path

    path = enet_path(
        columns.T,
        target,
        l1_ratio=1.0,
        alphas=[penalty / len(target)],
        precompute=columns @ columns.T,
        Xy=columns @ target,
        coef_init=start,
        check_input=False,
        tol=TOLERANCE,
        max_iter=100_000,
    )
    return path[1][:, 0]
