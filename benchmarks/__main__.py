"""`python -m benchmarks [NAME ...]` runs the named modules of `benchmarks/speed`, or all of them."""

import pkgutil
import sys
from importlib import import_module

from benchmarks import speed
from benchmarks.harness import Row, duration, print_table


def cells(row: Row) -> list[str]:
    ratio = "" if row.peer_seconds is None else f"{row.peer_seconds / row.seconds:.2f}"
    return [row.job, duration(row.seconds), row.peer, duration(row.peer_seconds), ratio, row.note]


names = sys.argv[1:] or [module.name for module in pkgutil.iter_modules(speed.__path__)]
print_table(
    ["Job", "Setpoint", "Peer", "Peer's time", "Peer ÷ Setpoint", "Note"],
    (cells(row) for name in names for row in import_module(f"{speed.__name__}.{name}").run()),
)
