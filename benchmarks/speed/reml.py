"""One REML fit of a quadratic in three factors, with a random intercept for lots of about 20 parts."""

from collections.abc import Iterator

import gpboost
import numpy as np

from benchmarks.harness import Row, in_turns
from setpoint.models_core.linear.reml import MixedFit, reml

LOT_SIZE = 20


def compared(rows: int, repeats: int) -> Row:
    rng = np.random.default_rng(0)
    x, lots = rng.uniform(-1, 1, (rows, 3)), np.sort(rng.integers(rows // LOT_SIZE, size=rows))
    matrix = np.column_stack([np.ones(rows), x, x * np.roll(x, 1, axis=1), x**2])
    y = matrix @ rng.normal(size=10) + rng.normal(0, 1.5, rows)[lots] + rng.normal(0, 0.5, rows)

    def ours() -> MixedFit:
        return reml(matrix, y, [lots])

    def theirs() -> gpboost.GPModel:
        model = gpboost.GPModel(group_data=lots, likelihood="gaussian", num_parallel_threads=1)
        return model.fit(y=y, X=matrix)

    seconds, peer_seconds = in_turns(ours, theirs, repeats)
    peer_variance = np.ravel(theirs().get_cov_pars())[1]
    note = f"lot variance {ours().variances[0]:.4f}; the peer's, by maximum likelihood, {peer_variance:.4f}"
    return Row(f"REML with Satterthwaite's df, {rows:,} rows", seconds, "GPBoost", peer_seconds, note)


def run() -> Iterator[Row]:
    yield compared(5_000, 30)
    yield compared(200_000, 5)
