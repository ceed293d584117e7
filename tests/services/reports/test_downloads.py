import csv
import io

import openpyxl
import pytest

from setpoint.models_core.analyses.kind import Sheet
from setpoint.services.reports import sheet_csv, sheets_xlsx
from setpoint.services.tables import ReadOptions, TableLimits, read_table
from tests.support import analyse, named

FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "{=1+1}", "http://example.com"]


def test_csv_text_cannot_start_a_formula_and_numbers_stay_numbers():
    data = sheet_csv(Sheet("t", FORMULAS, [[-1.5, 3.0, 1 / 3, None, "温度", "a,b"]]))
    header, row = csv.reader(io.StringIO(data.decode("utf-8-sig")))
    assert header == ["'=1+1", "'+A1", "'-2+3", "'@SUM(A1)", *FORMULAS[4:]]
    assert row == ["-1.5", "3", "0.3333333333333333", "", "温度", "a,b"]


def test_xlsx_text_is_text_and_titles_are_made_legal():
    titles = ["Terms of a/b: [long enough to be cut] one", "Terms of a/b: [long enough to be cut] two", "''"]
    book = openpyxl.load_workbook(
        io.BytesIO(sheets_xlsx([Sheet(title, FORMULAS, [[-1.5]]) for title in titles]))
    )
    header, row = book.active.rows
    assert [(cell.value, cell.data_type, cell.hyperlink) for cell in header] == [
        (text, "s", None) for text in FORMULAS
    ]
    assert row[0].value == -1.5
    assert len(book.sheetnames) == 3


@pytest.mark.parametrize("text", ["x" * 40_000, "😀" * 20_000], ids=["plain", "astral"])
def test_a_cell_too_long_for_excel_is_cut_and_its_row_is_whole(text):
    book = openpyxl.load_workbook(io.BytesIO(sheets_xlsx([Sheet("t", ["note", "y"], [[text, 2.5]])])))
    note, y = (cell.value for cell in book.active[2])
    assert (note[:9], note[-1], y) == (text[:9], "…", 2.5)
    assert len(note.encode("utf-16-le")) == 2 * 32_767


def filled_csv(sheets, values):
    header, *rows = sheet_csv(sheets[0]).decode().splitlines()
    return "\r\n".join([header, *(f"{row}{value}" for row, value in zip(rows, values, strict=True))]).encode()


def filled_xlsx(sheets, values):
    book, file = openpyxl.load_workbook(io.BytesIO(sheets_xlsx(sheets))), io.BytesIO()
    for row, value in enumerate(values, 2):
        book.active.cell(row, book.active.max_column).value = value or None
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize("fill", [filled_csv, filled_xlsx])
@pytest.mark.parametrize("runs_made", [0, 3, 100])
def test_a_run_sheet_uploads_as_it_is(fill, runs_made):
    factors = [
        {"name": "=1+1", "low": -1.234, "high": 1.234},
        {"name": "seed", "levels": ["-", "+"]},
        {"name": "die", "levels": ["007", "012"]},
    ]
    plan = analyse("design", factors=factors, responses=named("-depth")).result
    values = [at + 0.5 if at < runs_made else "" for at in range(len(plan.runs))]
    table = read_table(fill(plan.sheets(), values), ReadOptions(), TableLimits())
    assert table.frame.select(plan.factors).to_dicts() == [run.setting for run in plan.runs]
    assert table.frame["-depth"].to_list() == [value or None for value in values]
    assert [column.role for column in table.columns][-4:] == ["factor"] * 3 + ["response"]
