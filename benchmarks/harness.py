"""Timing and tables. A benchmark module has `run() -> Iterable[Row]`."""

import csv
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from setpoint.models_core.analyses.catalogue import load_kind
from setpoint.models_core.analyses.kind import Inputs, Outcome
from setpoint.models_core.domain.model import StoredModel
from setpoint.models_core.domain.progress import silent
from setpoint.models_core.domain.table import Table

EXAMPLES = Path(__file__).parent.parent / "examples"


@dataclass(frozen=True)
class Row:
    """Seconds for Setpoint and for a peer on the same job; `note` says how their answers compare."""

    job: str
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None
    note: str = ""
    cli_seconds: float | None = None
    cli_megabytes: float | None = None


def clean_table(path: Path) -> Table:
    """A well-formed CSV file, read without the service's reader."""
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    return Table.of(
        {name: _typed(cells) for name, cells in zip(header, zip(*rows, strict=True), strict=True)}
    )


def _typed(cells: Sequence[str]) -> Sequence[float] | Sequence[str]:
    try:
        return [float(cell or "nan") for cell in cells]
    except ValueError:
        return cells


def analyse(
    kind_name: str, table: Table | None = None, stored: StoredModel | None = None, **request: Any
) -> Outcome:
    """Checks and runs a kind as the service does. `stored` is a model to start from."""
    kind = load_kind(kind_name)
    model_id = None if stored is None else "stored"
    parsed = kind.request.model_validate(request | ({"model_id": model_id} if model_id else {}))
    inputs = Inputs(table, stored, model_id)
    kind.check(inputs, parsed)
    return kind.run(inputs, parsed, silent)


def best_time(work: Callable[[], Any], repeats: int = 5) -> tuple[float, Any]:
    """The least wall time of some repeats, and the last value."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        value = work()
        times.append(time.perf_counter() - start)
    return min(times), value


def in_turns(ours: Callable[[], Any], theirs: Callable[[], Any], repeats: int) -> tuple[float, float]:
    """The least time of each. Taking turns exposes both to the same drift in the machine's speed."""
    pairs = [(best_time(ours, 1)[0], best_time(theirs, 1)[0]) for _ in range(repeats)]
    own, other = map(min, zip(*pairs, strict=True))
    return own, other


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
