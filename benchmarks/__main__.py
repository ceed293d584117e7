"""`python -m benchmarks [NAME ...]` runs the named modules of `benchmarks/speed`, or all of them, on one thread."""

import os
import pkgutil
import sys
from importlib import import_module

# Read once, when NumPy and the peers load.
os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", MKL_NUM_THREADS="1")

from benchmarks import speed
from benchmarks.harness import Row, duration, print_table


def cells(row: Row) -> list[str]:
    command_line = (
        "" if row.cli_seconds is None else f"{duration(row.cli_seconds)}, {row.cli_megabytes:,.0f} MB"
    )
    ratio = "" if row.peer_seconds is None else f"{float(f'{row.peer_seconds / row.seconds:.2g}'):,g}"
    return [
        row.job,
        duration(row.seconds),
        command_line,
        row.peer,
        duration(row.peer_seconds),
        ratio,
        row.note,
    ]


names = sys.argv[1:] or [module.name for module in pkgutil.iter_modules(speed.__path__)]
print_table(
    ["Job", "Setpoint", "CLI, peak memory", "Peer", "Peer's time", "Peer ÷ Setpoint", "Note"],
    (cells(row) for name in names for row in import_module(f"{speed.__name__}.{name}").run()),
)
