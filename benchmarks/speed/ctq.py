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
from setpoint.models_core.ctq.lasso import Round, draw_rounds, split_lasso
from setpoint.models_core.ctq.options import CtqOptions
from setpoint.models_core.ctq.parts import read_parts
from setpoint.models_core.ctq.training import Training
from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.parallel import using_cores

PEERS = {"Lasso(precompute=True)": True, "Lasso": False}


def peer_loop(x: Floats, y: Floats, penalty: float, rounds: list[Round], precompute: bool) -> Floats:
    """The same bootstrap samples and blocks. The classes are already equal, so it needs no weights."""
    lasso = Lasso(penalty, precompute=precompute, copy_X=False)
    found = np.zeros((len(rounds), x.shape[1]))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for coefficients, one in zip(found, rounds, strict=True):
            rows = np.repeat(np.arange(len(x)), one.counts)
            sample, target = np.asfortranarray(x[rows]), y[rows]
            kept = one.blocks[0]
            if len(one.blocks) > 1:
                kept = np.concatenate(
                    [block[lasso.fit(sample[:, block], target).coef_ != 0] for block in one.blocks]
                )
            coefficients[kept] = lasso.fit(sample[:, kept], target).coef_
    return found


def agreement(ours: Floats, theirs: Floats) -> str:
    """Among near copies the Lasso's choice is all but free, so two solvers do not agree on every one."""
    shared = np.count_nonzero(ours * theirs) / np.logical_or(ours, theirs).sum()
    return f"{np.count_nonzero(ours) / len(ours):.0f} columns a round; {shared:.1%} of all choices shared"


def run() -> Iterator[Row]:
    public = secom()
    table, name = (public, "SECOM") if public else (production(0, 1567, 442).table(), "simulated 1,567 × 442")
    options = CtqOptions(outcome={"name": "fail"}, scale="zscore", balance="smote")
    parts = read_parts(table, options)
    training = Training(parts.scaled, parts.outcome, options, seed=0)
    x, outcome = training.balanced_x, training.balanced
    y = outcome.standard("zscore")

    # A penalty of 0.01 keeps about 150 columns a round on SECOM, as the paper did.
    loops = []
    for method, blocks, penalty in (
        ("B-K-Lasso, Q = 50, K = 10", 10, 0.01),
        ("B-K-Lasso, Q = 50, K = 10", 10, training.penalty),
        ("Bootstrap Lasso, Q = 50", 1, training.penalty),
    ):
        rounds = list(draw_rounds(outcome.classes, x.shape[1], 50, blocks, seed=0))
        seconds, ours = best_time(partial(split_lasso, x, y, outcome.weights, penalty, rounds), 3)
        job = f"{method}, penalty {penalty:.2g}, {name} after SMOTE"
        for peer, precompute in PEERS.items():
            loop = partial(peer_loop, x.astype(float), y, penalty, rounds, precompute)
            peer_seconds, theirs = best_time(loop, 3 if precompute else 1)
            loops.append(peer_seconds)
            yield Row(job, seconds, f"scikit-learn {peer} loop", peer_seconds, agreement(ours, theirs))

    alone, first = best_time(partial(run_ctq, table), 1)
    note = (
        f"{first.result.validation.repeats} repeats; as long as {alone / loops[0]:.1f} of the first peer loop"
    )
    yield Row(f"ctq with defaults, {name}", alone, note=note)
    with using_cores(2):
        seconds, second = best_time(partial(run_ctq, table), 1)
    same = first.result.model_dump(exclude={"model_id"}) == second.result.model_dump(exclude={"model_id"})
    note = (
        f"{alone / seconds:.1f} times as fast as on one core; {'the same' if same else 'DIFFERENT'} numbers"
    )
    yield Row(f"ctq with defaults, {name}, two cores", seconds, note=note)
