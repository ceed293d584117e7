import gzip
import io
from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
import xlsxwriter

from setpoint.models_core.domain.notices import InputError
from setpoint.services.tables import ReadOptions, TableLimits, read_table
from setpoint.services.tables.roles import is_bookkeeping
from tests.support import EXAMPLES, message


def read(data, **options):
    return read_table(data, ReadOptions(**options), TableLimits())


def workbook(fill):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        fill(book)
    return file.getvalue()


def write_rows(sheet, rows, top=0, left=0):
    for at, row in enumerate(rows):
        sheet.write_row(top + at, left, row)
    return sheet


def roles(table, role):
    return [column.name for column in table.columns if column.role == role]


def test_a_workbook_as_an_engineer_lays_it_out():
    def fill(book):
        write_rows(book.add_worksheet("Notes"), [["Trial of the new die"], ["Line", 3]])
        rows = [
            ["lot", "die", "depth", "yield", "day"],
            [None, None, "mm"],
            ["007", None, 1.234],
            ["008", None, "2,5"],
        ]
        sheet = write_rows(book.add_worksheet("Data"), [*rows, ["009", "B", 3]], top=2, left=1)
        sheet.merge_range("B1:F1", "Die trial")
        sheet.merge_range("C5:C6", "A")
        sheet.write_column("E5", [0.798, 0.005], book.add_format({"num_format": "0.0%"}))
        sheet.write_formula("E7", "=1/0", None, "#DIV/0!")
        sheet.write_column("F5", [date(2024, 3, 1)] * 3, book.add_format({"num_format": "dd/mm/yy"}))

    table, day = read(workbook(fill)), datetime(2024, 3, 1)
    assert table.frame.rows() == [
        ("007", "A", 1.234, 79.8, day),
        ("008", "A", 2.5, 0.5, day),
        ("009", "B", 3, None, day),
    ]
    assert [column.unit for column in table.columns] == [None, None, "mm", "%", None]
    assert (table.reading.sheet, table.reading.header_row) == ("Data", 3)
    assert "#DIV/0!" in message(table, "unreadable_cells")
    assert "'Notes'" in message(table, "other_sheets")


def test_a_sheet_is_chosen_by_name_or_number():
    data = workbook(
        lambda book: [write_rows(book.add_worksheet(name), [[name], [1]]) for name in ("May", "June")]
    )
    assert read(data, sheet="june").frame.columns == read(data, sheet="2").frame.columns == ["June"]
    with pytest.raises(InputError, match="Did you mean 'June'"):
        read(data, sheet="Jume")


def test_a_far_off_cell_is_refused_before_the_sheet_is_loaded():
    data = workbook(lambda book: write_rows(book.add_worksheet(), [["x"], [1]]).write("XFD900000", "."))
    with pytest.raises(InputError, match="column XFD and row 900,000"):
        read(data)


def parquet(frame):
    file = io.BytesIO()
    frame.write_parquet(file)
    return file.getvalue()


def test_parquet_types():
    frame = pl.DataFrame(
        {
            "x": pl.Series([0.1, np.nan, np.inf], dtype=pl.Float32),
            "serial": [2**60, 2**60 + 1, None],
            "site": pl.Series(["A", "B", "A"], dtype=pl.Categorical),
            "good": [True, False, None],
            "day": [date(2024, 3, 1), None, None],
        }
    )
    table = read(parquet(frame))
    assert table.frame.rows()[:2] == [
        (0.1, str(2**60), "A", "true", datetime(2024, 3, 1)),
        (None, str(2**60 + 1), "B", "false", None),
    ]
    assert "'x' (row 3)" in message(table, "unreadable_cells")


def test_json_rows():
    table = read(b'{"rows": [{"x": 1.234, "lot": "007"}, {"lot": "8", "x": "*", "good": true}, {"x": 2}]}')
    assert table.frame.rows() == [(1.234, "007", None), (None, "8", "true"), (2, None, None)]


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (workbook(lambda book: book.add_worksheet()), "empty_table"),
        (workbook(lambda book: book.add_worksheet())[:900], "bad_workbook"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), "bad_workbook"),
        (parquet(pl.DataFrame({"x": [1.5]}))[:-20], "bad_parquet"),
        (parquet(pl.DataFrame({"x": [[1]]})), "nested_column"),
        (b'{"rows": []}', "empty_table"),
        (b'{"data": [{"x": 1}]}', "bad_json"),
        (b'{"rows": [{"x": 1},]}', "bad_json"),
        (b'{"rows": [{"x": 1, "x": 2}]}', "bad_json"),
        (b'{"rows": [{"x": [1]}]}', "bad_json"),
        (b'{"rows": [{"x": "\\ud800"}]}', "bad_json"),
        (b"[" * 100_000, "bad_json"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(data, code):
    with pytest.raises(InputError) as caught:
        read(data)
    assert caught.value.code == code


def test_a_mixtures_components_are_factors_and_measured_shares_are_not():
    rows = [
        (a, b, 100 - a - b, 150 + 50 * (b % 2))
        for a, b in zip(range(3, 50, 4), (7, 30, 2, 41, 19, 8, 33, 25, 1, 12, 44, 5), strict=True)
    ]
    recipes = "resin,filler,solvent,heat,gloss\n" + "".join(
        f"{a},{b},{c},{heat},{a * b / 7:.2f}\n" for a, b, c, heat in rows
    )
    assert roles(read(recipes.encode()), "response") == ["gloss"]
    fractions = "heat,gas,oil,char\n" + "".join(
        f"{150 + 50 * (at % 2)},{a},{b},{c}\n" for at, (a, b, c, _) in enumerate(rows)
    )
    assert roles(read(fractions.encode()), "factor") == ["heat"]


@pytest.mark.parametrize(
    ("label", "role"), [(lambda at: at // 6, "bookkeeping"), (lambda at: at % 10, "factor")]
)
def test_labels_that_never_return_in_a_log_are_not_a_factor(label, role):
    rows = "".join(
        f"2026-03-13 06:{at:02},L{label(at)},{180 + at * 7 % 31},{at * 13 % 47}\n" for at in range(60)
    )
    assert "Charge" in roles(read(f"Zeit,Charge,heat,yield\n{rows}".encode()), role)


def test_roles_of_the_examples():
    polymer, ink = (read((EXAMPLES / name).read_bytes()) for name in ("polymer.csv", "printing_ink.csv"))
    assert roles(polymer, "factor") == ["time", "temperature", "catalyst"]
    assert roles(polymer, "response") == ["conversion", "activity"]
    assert roles(ink, "response") == ["y1", "y2", "y3"]
    assert roles(read((EXAMPLES / "simulated_3d_printing.csv").read_bytes()), "response") == ["warp", "flash"]


@pytest.fixture
def as_saved(reference_data):
    return lambda name: read((reference_data / "as-saved" / name).read_bytes())


def test_minitab_exports(as_saved):
    assert roles(as_saved("minitab_ccd_ovality.csv"), "bookkeeping") == [
        "StdOrder",
        "RunOrder",
        "PtType",
        "Blocks",
    ]
    table = as_saved("minitab_factorial_insulation.csv")
    assert roles(table, "bookkeeping") == ["StdOrder", "RunOrder", "CenterPt", "Blocks"]
    data = pd.DataFrame(table.frame.to_dicts())
    fit = smf.ols("Strength ~ (Material + InjPress + InjTemp) ** 2", data).fit()
    assert fit.fvalue == pytest.approx(6.021635, abs=1e-6)


def test_excel_export_with_errors_and_dashes(as_saved):
    table = as_saved("excel_errors_endash_ccd.csv")
    assert table.frame.shape == (13, 14)
    assert table.frame.row(0)[2:] == (-0.707, -0.707, 9.17, 1.12, 1, None, 9.17, "-", "+", "+", 1.164, 79.8)
    assert "m g, D-tartaric acid" in message(table, "unreadable_cells")


def test_r_export_keeps_its_typing_errors(as_saved):
    table = as_saved("r_export_typos_polymer.csv")
    assert (table.frame["conversion"][16], table.frame["activity"][19]) == (35, 38.9)
    assert (roles(table, "factor"), roles(table, "block")) == (["time", "temp", "catalyst"], ["Block"])


def test_merged_cells_hold_for_every_row(as_saved):
    frame = as_saved("chinese_merged_cells_catalyst.xlsx").frame
    assert frame.height == 114
    assert frame["催化剂组合编号"].to_list()[:6] == ["A1"] * 5 + ["A2"]
    assert sum(frame.null_count().row(0)) == 0


def test_secom_agrees_with_numpy(reference_data):
    data = gzip.decompress((reference_data / "secom.csv.gz").read_bytes())
    frame = read(data).frame
    expected = np.genfromtxt(io.BytesIO(data), delimiter=",", skip_header=1)[:, 1:]
    np.testing.assert_array_equal(frame.drop("time").to_numpy(), expected)
    assert frame["time"][0] == datetime(2008, 7, 19, 11, 55)


def test_a_run_sheets_whole_plot_is_not_a_factor():
    assert is_bookkeeping("whole plot")
    assert not is_bookkeeping("plot size")


@pytest.mark.parametrize("stepped", [0, 3, 7])
def test_a_log_with_one_stepped_input_has_one_response(stepped):
    rng = np.random.default_rng(stepped)
    values = rng.normal(50, 5, (120, 9)).round(2)
    values[:, stepped] = rng.choice([3, 7, 28], 120)
    log = pd.DataFrame(values, columns=[*"abcdefgh", "strength"]).to_csv(index=False)
    assert roles(read(log.encode()), "response") == ["strength"]


@pytest.mark.parametrize("sensors", [4, 60])
def test_what_is_measured_after_a_logs_verdict_is_no_factor(sensors):
    rng = np.random.default_rng(0)
    log = pd.DataFrame(rng.normal(50, 5, (120, sensors)).round(2)).add_prefix("s")
    log["check"] = rng.choice(["OK", "NG"], 120, p=[0.9, 0.1])
    first = read(log[["check", *log.columns[:-1]]].to_csv(index=False).encode())
    assert roles(first, "response") == ["check"]
    log = log.assign(weight=rng.normal(12, 1, 120).round(2), pits=rng.poisson(0.5, 120), shift=[1, 2, 3] * 40)
    assert roles(read(log.to_csv(index=False).encode()), "response") == ["check", "weight", "pits"]


def test_a_replicated_design_keeps_its_many_responses():
    runs = pd.DataFrame([(a, b) for a in (1, 2, 3) for b in (10, 20)] * 8, columns=["a", "b"])
    runs[[*"pqrst"]] = np.random.default_rng(0).normal(50, 5, (48, 5)).round(2)
    assert roles(read(runs.to_csv(index=False).encode()), "response") == [*"pqrst"]


def test_a_column_can_be_read_as_another_type():
    table = read(b"cavity,depth\n1,2.5\n2,broken\n1,lost\n2,2.7\n", as_text=["cavity"], as_number=["depth"])
    assert table.frame.rows() == [("1", 2.5), ("2", None), ("1", None), ("2", 2.7)]
