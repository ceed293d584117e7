import csv
import os
from pathlib import Path

import pytest

from benchmarks.harness import analyse as analyse
from models_core.domain.table import Table

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples"


def unavailable(reason):
    """Skips for want of a program or data; fails where nothing may be skipped."""
    if os.environ.get("SETPOINT_NO_SKIP"):
        pytest.fail(reason)
    pytest.skip(reason)


def clean_table(path):
    """A well-formed CSV file, read without the service's reader."""
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    return Table.of(
        {name: _typed(cells) for name, cells in zip(header, zip(*rows, strict=True), strict=True)}
    )


def _typed(cells):
    try:
        return [float(cell or "nan") for cell in cells]
    except ValueError:
        return cells


def codes(outcome):
    return {notice.code for notice in outcome.notices}


def message(outcome, code):
    return " ".join(notice.message for notice in outcome.notices if notice.code == code)


def named(*names):
    return [{"name": name} for name in names]
