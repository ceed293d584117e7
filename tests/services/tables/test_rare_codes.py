"""The notices and refusals in reading a file that other tests know only by their words."""

from datetime import datetime
from io import BytesIO

import openpyxl
import polars as pl
import pytest

from setpoint.models_core.domain.notices import InputError
from setpoint.services.tables import ReadOptions, TableLimits, append_rows, read_table
from setpoint.services.tables.plan_line import TITLE
from tests.support import message


def read(text, **options):
    return read_table(
        text if isinstance(text, bytes) else text.encode(), ReadOptions(**options), TableLimits()
    )


def wide(*cells):
    return "\n".join(",".join(cell.format(at) for at in range(25)) for cell in cells)


@pytest.mark.parametrize(
    ("code", "words", "text", "options"),
    [
        ("decimal_assumed", "'1.234'", "x\ty\n1.234\t1\n2.345\t2\n", {}),
        ("mixed_decimals", "both decimal points and commas", "x;y\n1,5;1\n2.5;2\n3,5;3\n", {}),
        ("more_notices", "5 more columns", wide("c{}", *"123456789", "<1"), {}),
        ("na_is_text", "'site'", "site,y\nEU,1\nNA,2\nAS,3\n", {}),
        ("numeric_names", "Row 1", "1,2\n3,4\n5,6\n", {"header_row": 1}),
        ("units_row", "'bar'", "pressure,time\nbar,s\n1,2\n3,4\n", {}),
    ],
)
def test_a_notice_is_given(code, words, text, options):
    assert words in message(read(text, **options), code)


def added(data):
    first = read("pressure,y\nbar,g\n1,2\n3,4\n")
    return append_rows(first.frame, data, ReadOptions(), TableLimits(), first.columns)


def dated_parquet():
    pl.DataFrame({"pressure": [datetime(2024, 1, 2)], "y": [5.0]}).write_parquet(file := BytesIO())
    return file.getvalue()


def two_sheets():
    book, file = openpyxl.Workbook(), BytesIO()
    for sheet in (book.create_sheet("runs"), book.create_sheet("runs ")):
        sheet.append(["x"])
        sheet.append([1])
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize(
    ("code", "words", "work"),
    [
        ("ambiguous_decimal", "'1,234'", lambda: read("x;y\n1,234;1\n2,345;2\n")),
        ("ambiguous_sheet", "Spell it exactly", lambda: read(two_sheets(), sheet="Runs")),
        ("column_type_differs", "'pressure'", lambda: added(dated_parquet())),
        ("damaged_run_sheet", "has been changed", lambda: read(f"{TITLE},plan_abcd\nx,y\n1,2\n")),
        ("unit_differs", "in MPa", lambda: added(b"pressure,y\nMPa,g\n5,6\n7,8\n")),
    ],
)
def test_a_file_is_refused(code, words, work):
    with pytest.raises(InputError, match=words) as caught:
        work()
    assert caught.value.code == code


def test_added_rows_without_a_block_are_a_new_one():
    first = read("block,x,y\n1,1,2\n1,2,4\n2,1,3\n2,2,5\n")
    whole = append_rows(first.frame, b"x,y\n1,7\n2,9\n", ReadOptions(), TableLimits(), first.columns)
    assert "a new one: 3" in message(whole, "new_block")
