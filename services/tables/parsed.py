"""A table before and after its cells are understood."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.notices import Notice
from setpoint.models_core.domain.spec import Record
from setpoint.models_core.domain.table import ColumnType
from setpoint.services.tables.options import DecimalMark
from setpoint.services.tables.plan_line import SheetPlan

if TYPE_CHECKING:
    import polars as pl

Role = Literal["factor", "response", "block", "bookkeeping"]


class StatedLimits(Record):
    """From rows above or below the runs. A suggestion: an analysis uses only the limits in its request."""

    lower: float | None = None
    target: float | None = None
    upper: float | None = None


class Column(Record):
    """A dataset's column."""

    name: str
    type: ColumnType
    missing: int = Field(description="How many of its cells hold no value.")
    bounds: int = Field(0, description="How many of its cells are bounds, such as `<0.05`.")
    role: Role = Field(description="A suggestion, from its name and the pattern of its values.")
    unit: str | None = Field(None, description="From a row of units, its name, or percent signs.")
    low: float | None = Field(None, description="Its smallest number.")
    high: float | None = Field(None, description="Its largest number.")
    levels: list[str] = Field(default_factory=list, description="Of text: its labels, if it has few.")
    limits: StatedLimits | None = Field(None, description="The limits that the file states for it.")


class Reading(Record):
    """How a file was read. What does not apply to its format is null."""

    format: Literal["csv", "workbook", "parquet", "json"]
    charset: str | None = None
    delimiter: str | None = None
    decimal: DecimalMark | None = None
    sheet: str | None = None
    sheets: list[str] = Field(default_factory=list, description="Every sheet of the workbook.")
    header_row: int | None = Field(None, description="The file's row of column names, from 1; 0 if none.")
    units_row: int | None = None


@dataclass(frozen=True)
class RawColumn:
    """`cells` are text, unless the file itself says that all are numbers or times.

    Where a file holds numbers among text, `stored` has them, with NaN at the other cells.
    """

    cells: "pl.Series"
    stored: Floats | None = None
    name: str = ""
    unit: str | None = None
    limits: StatedLimits | None = None


@dataclass(frozen=True)
class RawTable:
    columns: list[RawColumn]
    reading: Reading
    notices: list[Notice] = field(default_factory=list)
    plan: SheetPlan | None = None


@dataclass(frozen=True)
class ParsedTable:
    """The columns of `frame` are Float64, String, Datetime or numbers with bounds; null is the only missing value."""

    frame: "pl.DataFrame"
    columns: list[Column]
    reading: Reading
    notices: list[Notice]
    plan: SheetPlan | None = None
