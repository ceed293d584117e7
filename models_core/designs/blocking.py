"""Splits any design into blocks that disturb its effects as little as they can."""

import numpy as np

from setpoint.models_core.domain.arrays import Floats, Ints

# Work allowed for restarts, in pairs of runs looked at.
SEARCH_PAIRS = 30_000_000


def interchange(matrix: Floats, importance: Floats, parts: int, rng: np.random.Generator) -> Ints:
    """Each run's block. Swaps runs until the blocks' means of the model's columns differ least."""
    centred = matrix - matrix.mean(axis=0)
    left, singular, _ = np.linalg.svd(centred, full_matrices=False)
    # The orthonormal part guards the information as a whole; the weighted part puts main effects first.
    weighted = centred * importance / np.maximum(np.linalg.norm(centred, axis=0), 1e-9)
    columns = np.hstack([left[:, singular > 1e-9 * singular[0]], weighted])
    products = columns @ columns.T
    best, least = np.arange(len(matrix)) % parts, np.inf
    for _ in range(int(np.clip(SEARCH_PAIRS // len(matrix) ** 3, 1, 200))):
        imbalance, labels = _descend(products, rng.permutation(best), parts)
        if imbalance < least - 1e-9:
            best, least = labels, imbalance
        if least < 1e-9:
            break
    return best


def _descend(products: Floats, labels: Ints, parts: int) -> tuple[float, Ints]:
    """Least sum of squares of the blocks' totals. `pull` is each run's product with each block's total."""
    runs, own = np.arange(len(labels)), np.diag(products)
    pull = products @ np.eye(parts)[labels]
    for _ in range(20):
        before = labels.copy()
        for run in runs:
            here = labels[run]
            change = pull[run, labels] - pull[run, here] + pull[:, here] - pull[runs, labels]
            change += own[run] + own - 2 * products[run]
            other = change.argmin()
            if change[other] < -1e-9:
                there = labels[other]
                pull[:, here] += products[other] - products[run]
                pull[:, there] += products[run] - products[other]
                labels[run], labels[other] = there, here
        if (labels == before).all():
            break
    return float(pull[runs, labels].sum()), labels
