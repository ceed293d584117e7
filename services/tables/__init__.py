"""Tables from files as engineers save them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from setpoint.services.tables.options import ReadOptions, TableLimits
from setpoint.services.tables.parsed import Column, ParsedTable, Reading

if TYPE_CHECKING:
    from setpoint.services.tables.frames import to_table
    from setpoint.services.tables.reader import append_rows, read_frame, read_table

__all__ = [
    "Column",
    "ParsedTable",
    "ReadOptions",
    "Reading",
    "TableLimits",
    "append_rows",
    "read_frame",
    "read_table",
    "to_table",
]

_NEEDING_POLARS = {
    "to_table": "frames",
    "append_rows": "reader",
    "read_frame": "reader",
    "read_table": "reader",
}


def __getattr__(name: str) -> Any:
    """Polars is slow to import, and a process that only describes tables has no use for it."""
    if name not in _NEEDING_POLARS:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.{_NEEDING_POLARS[name]}"), name)
