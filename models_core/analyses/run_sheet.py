"""The sheet that goes to the plant floor and, filled in, comes back as a dataset."""

from collections.abc import Sequence

from pydantic import Field

from models_core.analyses.kind import Sheet
from models_core.domain.spec import Record, Setting

BOOKKEEPING = ("run", "standard order", "block")


class PlannedRun(Record):
    run: int = Field(description="Its place in the run order, from 1.")
    setting: Setting = Field(description="Each factor's value, in its own units.")


def run_sheet(runs: Sequence[PlannedRun], factors: list[str], responses: list[str], *fields: str) -> Sheet:
    """`fields` of the runs come between the run's number and its setting."""
    kept = Sheet.of("Run sheet", runs, "run", *fields)
    rows = [
        [*row, *(run.setting[name] for name in factors), *[None] * len(responses)]
        for row, run in zip(kept.rows, runs, strict=True)
    ]
    return Sheet(kept.title, [*kept.columns, *factors, *responses], rows)
