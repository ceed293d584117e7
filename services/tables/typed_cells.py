"""Columns from formats whose cells have types of their own: workbooks and JSON."""

from collections.abc import Sequence
from datetime import date, datetime, time, timedelta

import numpy as np
import polars as pl

from setpoint.models_core.domain.table import label_of
from setpoint.services.tables.parsed import RawColumn


class Percent(float):
    """A number that its sheet shows with a percent sign, as shown: 79.8 for 0.798."""


def text_of(cell: object) -> str:
    match cell:
        case None:
            return ""
        case bool():
            return str(cell).lower()
        case Percent():
            return f"{label_of(cell)}%"
        case float():
            return label_of(cell)
        case date() | time():
            return cell.isoformat()
        case timedelta():
            minutes, seconds = divmod(round(cell.total_seconds()), 60)
            return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(getattr(cell, "value", cell))


def column_of(cells: Sequence[object], name: str, unit: str | None = None) -> RawColumn:
    kinds = set(map(type, cells)) - {type(None)}
    if kinds == {float}:
        return RawColumn(pl.Series(cells, dtype=pl.Float64), None, name, unit)
    if kinds == {datetime}:
        return RawColumn(pl.Series(cells, dtype=pl.Datetime("us")), None, name, unit)
    stored = np.array([cell if isinstance(cell, float) else np.nan for cell in cells])
    return RawColumn(pl.Series(list(map(text_of, cells)), dtype=pl.String), stored, name, unit)
