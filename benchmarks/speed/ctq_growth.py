"""How the time and memory of `ctq` grow. One repeat and no comparisons, so that fixed costs hide little."""

import tracemalloc
from collections.abc import Iterator
from functools import partial

from benchmarks.harness import Row, best_time
from benchmarks.production import production, run_ctq


def run() -> Iterator[Row]:
    run_ctq(production(0, 200, 50).table(), repeats=1, trees=10)
    times = []
    for rows, columns, rate in ((1500, 500, 0.07), (15_000, 500, 0.07), (1500, 5000, 0.07), (60, 5000, 0.3)):
        table = production(0, rows, columns, failure_rate=rate).table()
        job = partial(run_ctq, table, repeats=1, comparison_repeats=0)
        times.append(best_time(job, 1)[0])
        tracemalloc.start()
        job(bootstrap_samples=2, trees=10)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        note = f"{times[-1] / times[0]:.1f} times the first; {peak / 1e6:.0f} MB of arrays at most"
        yield Row(f"ctq, 5 folds, {rows:,} × {columns:,}", times[-1], note=note)
