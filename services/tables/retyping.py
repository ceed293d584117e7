"""A stored table with one of its text columns read as numbers."""

from dataclasses import replace

import polars as pl

from setpoint.models_core.domain.notices import InputError, find_name
from setpoint.services.tables.column_types import typed
from setpoint.services.tables.options import DecimalMark, ReadOptions
from setpoint.services.tables.parsed import ParsedTable, RawColumn, RawTable
from setpoint.services.tables.roles import describe


def with_numbers(table: ParsedTable, name: str, decimal: DecimalMark | None) -> ParsedTable:
    """As `as_number` reads it from a file. The file's own decimal mark settles `1,234`, unless one is given."""
    old = table.columns[find_name(name, table.frame.columns, "column")]
    if old.type != "text":
        raise InputError(
            "column_type_differs", f"Column '{old.name}' does not hold text. Name one that does."
        )
    # Polars takes a name such as ^a$ for a pattern, so the cells go without theirs.
    cells = table.frame.get_column(old.name).alias("")
    raw = RawTable([RawColumn(cells, name=old.name, unit=old.unit)], table.reading)
    read = typed(raw, ReadOptions(decimal=decimal), {old.name: "number"})
    [new] = read.columns
    if not new.cells.count():
        raise InputError("column_type_differs", f"Column '{old.name}' holds no numbers. Name another.")
    frame = pl.DataFrame({each.name: each for each in table.frame} | {old.name: new.cells})
    [described] = describe(
        pl.DataFrame({old.name: new.cells}), {old.name: new.unit}, {}, {old.name: old.role}
    )
    columns = [described if column is old else column for column in table.columns]
    return replace(table, frame=frame, columns=columns, notices=[*table.notices, *read.notices])
