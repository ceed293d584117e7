"""JSON of the form {"rows": [{...}]}."""

import json
import re
from typing import Any

from setpoint.models_core.domain.notices import InputError
from setpoint.services.tables.options import TableLimits
from setpoint.services.tables.parsed import RawTable, Reading
from setpoint.services.tables.spellings import tidy
from setpoint.services.tables.typed_cells import column_of

JSON_START = re.compile(rb'(\xef\xbb\xbf)?\s*((//|```).*\s*)?(\{\s*["}]|\[\s*[\[{\]])')
_FORM = 'Send {"rows": [{"column": value, ...}, ...]}.'


def read_json(data: bytes, limits: TableLimits) -> RawTable:
    rows = _rows(data)
    names = list(dict.fromkeys(name for row in rows for name in row))
    limits.check(len(rows), len(names))
    try:
        columns = [column_of(_cells(rows, name), tidy(name.encode().decode())) for name in names]
    except UnicodeError:
        raise InputError("bad_json", "The JSON holds half of a Unicode surrogate pair. Remove it.") from None
    return RawTable(columns, Reading(format="json"))


def _rows(data: bytes) -> list[dict[str, Any]]:
    try:
        document = json.loads(data, parse_int=_whole_number, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise InputError("bad_json", f"The JSON cannot be read: {error}. {_FORM}") from None
    rows = document.get("rows") if isinstance(document, dict) else document
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise InputError("bad_json", f"The JSON has no list of rows, each an object. {_FORM}")
    return rows


def _whole_number(digits: str) -> float | str:
    """A serial number too long for a float keeps its digits."""
    return float(digits) if len(digits) <= 15 else digits


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        seen: set[str] = set()
        for name, _ in pairs:
            if name in seen:
                raise ValueError(f"an object has the key {name[:100]!r} twice")
            seen.add(name)
    return members


def _cells(rows: list[dict[str, Any]], name: str) -> list[object]:
    cells = [row.get(name) for row in rows]
    if {list, dict} & set(map(type, cells)):
        row = next(at for at, cell in enumerate(cells, 1) if isinstance(cell, list | dict))
        raise InputError(
            "bad_json", f"Column {name!r}, row {row}, holds a list or an object. Give one value."
        )
    return cells
