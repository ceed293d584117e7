"""B-K-Lasso against loops of scikit-learn's Lasso, and the whole default job.

Runs on SECOM if SETPOINT_REFERENCE_DATA is set, and otherwise on simulated data of its shape.
"""

import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Lasso

from benchmarks.harness import Row, best_time
from benchmarks.production import production, run_ctq, secom
from models_core.domain.arrays import Floats
from models_core.selection.lasso import Round, draw_rounds, split_lasso
from models_core.selection.options import CtqOptions
from models_core.selection.parts import read_parts
from models_core.selection.ranking import Training


def peer_loop(x: Floats, y: Floats, penalty: float, rounds: list[Round], precompute: bool) -> Floats:
    """The same bootstrap samples and blocks. The classes are already equal, so it needs no weights."""
    lasso = Lasso(penalty, precompute=precompute, copy_X=False)
    found = np.zeros((len(rounds), x.shape[1]))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for coefficients, one in zip(found, rounds, strict=True):
            rows = np.repeat(np.arange(len(x)), one.counts)
            sample, target = np.asfortranarray(x[rows]), y[rows]
            kept = np.concatenate(
                [block[lasso.fit(sample[:, block], target).coef_ != 0] for block in one.blocks]
            )
            coefficients[kept] = lasso.fit(sample[:, kept], target).coef_
    return found


def agreement(ours: Floats, theirs: Floats) -> str:
    same = np.mean((ours != 0) == (theirs != 0))
    return f"{np.count_nonzero(ours) / len(ours):.0f} columns a round; {same:.2%} of choices the same"


def run() -> Iterator[Row]:
    public = secom()
    table, name = (public, "SECOM") if public else (production(0, 1567, 442).table(), "simulated 1,567 × 442")
    options = CtqOptions(outcome={"name": "fail"}, scale="zscore", balance="smote")
    parts = read_parts(table, options)
    training = Training(parts.x, parts.outcome, options, seed=0)
    x, outcome = training.balanced_x, training.balanced
    y, rounds = outcome.standard("zscore"), list(draw_rounds(outcome.classes, x.shape[1], 50, 10, seed=0))

    # The first penalty keeps about 150 columns a round on SECOM, as the paper did; the second is the default.
    loops = []
    for penalty in (0.01, training.penalty):
        seconds, ours = best_time(partial(split_lasso, x, y, outcome.weights, penalty, rounds), 3)
        job = f"B-K-Lasso, Q = 50, K = 10, penalty {penalty:.2g}, {name} after SMOTE"
        for precompute, peer, repeats in ((True, "Lasso(precompute=True)", 2), (False, "Lasso", 1)):
            loop = partial(peer_loop, x.astype(float), y, penalty, rounds, precompute)
            peer_seconds, theirs = best_time(loop, repeats)
            loops.append(peer_seconds)
            yield Row(job, seconds, f"scikit-learn {peer} loop", peer_seconds, agreement(ours, theirs))

    seconds, _ = best_time(lambda: run_ctq(table), 1)
    note = f"5 folds × 4 repeats; as long as {seconds / loops[0]:.1f} of the first peer loop"
    yield Row(f"ctq with defaults, {name}", seconds, note=note)
