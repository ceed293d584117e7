"""The first line of a run sheet, which holds its plan in a form that no spreadsheet alters."""

import re
import zlib
from base64 import urlsafe_b64decode, urlsafe_b64encode

from pydantic import Field

from setpoint.models_core.domain.definition import Definition
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.spec import Record

TITLE = "Setpoint run sheet - keep this line"
# A workbook of all the tables has the line on a hidden sheet, so that its first sheet starts with the names.
PLAN_SHEET = "Setpoint plan"
_PREFIX = "plan_"
# Below the 32,767 characters that a cell holds.
_CELL_CHARACTERS = 30_000
_MOST_BYTES = 2**22


class SheetPlan(Record):
    """What a run sheet says of itself."""

    analysis_id: str | None = Field(max_length=100, description="The analysis that planned the runs.")
    definition: Definition
    columns: dict[str, str] = Field(description="The column that each heading stands for.")
    runs: list[int] = Field(description="The numbers of the planned runs.")
    levels: dict[str, list[str]] = Field(
        description="By categorical factor, its level in each of those runs."
    )


def plan_line(plan: SheetPlan) -> list[str]:
    packed = urlsafe_b64encode(zlib.compress(plan.model_dump_json(exclude_defaults=True).encode())).decode()
    starts = range(0, len(packed), _CELL_CHARACTERS)
    return [TITLE, *(_PREFIX + packed[start : start + _CELL_CHARACTERS] for start in starts)]


def read_plan_line(line: str) -> SheetPlan | None:
    """`line` is a file's first, with any delimiter between its cells."""
    # A byte order mark that was read in another encoding may come first.
    if TITLE not in line[: len(TITLE) + 10]:
        return None
    packed = "".join(re.findall(rf"\b{_PREFIX}([\w=-]*)", line, re.ASCII))
    try:
        return SheetPlan.model_validate_json(
            zlib.decompressobj().decompress(urlsafe_b64decode(packed), _MOST_BYTES)
        )
    except (ValueError, zlib.error):
        raise InputError(
            "damaged_run_sheet",
            "The first line of this run sheet held its plan, and has been changed. Delete that line, or copy "
            "it from a new download.",
        ) from None
