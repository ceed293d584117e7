"""What a caller may say about a file, and how large a table may be."""

from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.spec import Name, Spec

DecimalMark = Literal[".", ","]
DateOrder = Literal["day_first", "month_first"]


class ReadOptions(Spec):
    """Each option is found from the file unless given."""

    sheet: str | None = Field(
        None, min_length=1, max_length=100, description="A workbook's sheet, by name or by number from 1."
    )
    header_row: int | None = Field(
        None, ge=0, le=1000, description="The file's row of column names, from 1; 0 if it has none."
    )
    delimiter: str | None = Field(
        None,
        pattern=r"^(tab|[\t !#-/:-@\\^|~])$",
        description="The character between fields, or `tab`.",
        examples=[";"],
    )
    decimal: DecimalMark | None = Field(None, description="The decimal mark, which settles `1,234`.")
    charset: str | None = Field(
        None, min_length=1, max_length=40, description="A text file's encoding.", examples=["shift_jis"]
    )
    date_order: DateOrder | None = Field(None, description="Settles dates such as `01/02/2024`.")
    as_number: list[Name] = Field(
        default_factory=list,
        max_length=100,
        description="Columns to read as numbers; words count as missing.",
    )
    as_text: list[Name] = Field(
        default_factory=list, max_length=100, description="Columns to read as labels."
    )
    copies: Literal["skip", "keep"] | None = Field(
        None, description="In adding rows: `keep` adds those that seem to be in the dataset already too."
    )


@dataclass(frozen=True)
class TableLimits:
    rows: int = 10_000_000
    columns: int = 20_000
    cells: int = 60_000_000

    def check(self, rows: int, columns: int) -> None:
        if rows <= self.rows and columns <= self.columns and rows * columns <= self.cells:
            return
        sizes = (
            ("rows", rows, self.rows),
            ("columns", columns, self.columns),
            ("cells", rows * columns, self.cells),
        )
        what, most = next((what, most) for what, count, most in sizes if count > most)
        raise InputError(
            "table_too_large",
            f"The table has more than {most:,} {what}, which is the limit. Send a part of it.",
        )
