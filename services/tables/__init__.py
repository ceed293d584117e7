"""Tables from files as engineers save them."""

from services.tables.frames import to_table
from services.tables.options import ReadOptions, TableLimits
from services.tables.parsed import Column, ParsedTable, Reading
from services.tables.reader import append_rows, read_table

__all__ = [
    "Column",
    "ParsedTable",
    "ReadOptions",
    "Reading",
    "TableLimits",
    "append_rows",
    "read_table",
    "to_table",
]
