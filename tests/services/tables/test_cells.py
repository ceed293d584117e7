from datetime import datetime

import numpy as np
import polars as pl
import pytest

from setpoint.models_core.domain.notices import InputError
from setpoint.services.tables import ReadOptions, TableLimits, append_rows, numbers, read_table, to_table
from tests.support import codes, message


def read(text, **options):
    return read_table(text.encode(), ReadOptions(**options), TableLimits())


def column(*cells, delimiter="\t", **options):
    rows = [f"{number}{delimiter}{cell}" for number, cell in enumerate(cells)]
    return read("\n".join([f"run{delimiter}x", *rows]), **options)


def values(*cells, **options):
    return column(*cells, **options).frame["x"].to_list()


@pytest.mark.parametrize(
    ("cell", "number"),
    [
        ("−1.5", -1.5),
        ("–0.707", -0.707),
        ("(1.5)", -1.5),
        ("1.5-", -1.5),
        ("+3", 3),
        ("１２．５", 12.5),
        ("1,5E-03", 0.0015),
        ("1,234.5", 1234.5),
        ("1.234,5", 1234.5),
        ("1\u00a0234,5", 1234.5),
        ("1'234.5", 1234.5),
        ("1,234,567", 1234567),
        ("0,125", 0.125),
        ("79.8 %", 79.8),
    ],
)
def test_spellings_of_numbers(cell, number):
    assert values(7, cell, 9) == [7, number, 9]


@pytest.mark.parametrize("cell", ["", "*", ".", "•", "NA", "n/a", "NaN", "-", "null"])
def test_spellings_of_missing(cell):
    table = column(7, cell, 9)
    assert table.frame["x"].to_list() == [7, None, 9]
    assert (table.columns[1].missing, table.notices) == (1, [])


@pytest.mark.parametrize(
    "cell", ["#DIV/0!", "#WERT!", "#N/A", "inf", "1e999", "<LOD", "<<5", "10³", "1-2", "1,2,3", "5 6"]
)
def test_what_is_no_number_is_missing_and_named(cell):
    table = column(7, cell, 9)
    assert table.frame["x"].to_list() == [7, None, 9]
    assert f"'{cell}' in row 2" in message(table, "unreadable_cells")


def test_a_bad_reading_far_down_leaves_the_column_numbers():
    table = column(*[1.5] * 899, "Bad Input", *[2.5] * 100)
    assert (table.columns[1].type, table.columns[1].missing) == ("number", 1)
    assert "'Bad Input' in row 900" in message(table, "unreadable_cells")


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "113", "114"],
        ["NA", "EU", "NA"],
        ["12345678901234567891", "12345678901234567892"],
        ["-", "+", "-"],
        ["5", "10", "control", "5", "10", "control"],
        ["1A", "2A", "3A"],
        ["5 mm", "2 cm", "1 m"],
        ["1.2.3", "1.2.4"],
    ],
)
def test_text_stays_as_typed(cells):
    assert values(*cells) == cells


@pytest.mark.parametrize(
    ("cell", "delimiter"), [('"1,234"', ","), ("1,234", "\t"), ("1,234", ";"), ("1.234", ";")]
)
def test_an_unsettled_mark_is_refused_with_the_remedy(cell, delimiter):
    with pytest.raises(InputError, match=r"Column 'x', row 2, holds '1.234'.*`decimal`"):
        column(7, cell, delimiter=delimiter)


def test_a_mark_is_settled_by_the_option_the_column_or_the_file():
    assert values(7, "1,234", decimal=",") == [7, 1.234]
    assert values(7, "1,234", decimal=".") == [7, 1234]
    assert values("7,5", "1,234") == [7.5, 1.234]
    assert read("x;y\n1.234;2,5\n7;3\n").frame["x"].to_list() == [1234, 7]


def test_units_in_cells():
    for cells, unit in [(["5 mm", "7.5 mm"], "mm"), (["$5", "$7.5"], "$"), (["5%", "7.5%"], "%")]:
        table = column(*cells)
        assert (table.frame["x"].to_list(), table.columns[1].unit) == ([5, 7.5], unit)


def test_a_fraction_among_percentages_is_not_guessed():
    assert values("79.8%", "0.81", "83", "0") == [79.8, None, 83, 0]


@pytest.mark.parametrize(
    "cell",
    [
        "2024-03-15 14:30",
        "2024-03-15T15:30:00.000+01:00",
        "2024/3/15 14:30:00",
        "15.03.2024 14:30",
        "15/03/24 14:30",
        "3/15/2024 2:30 PM",
        "15-Mar-24 14:30",
        "15Mar2024:14:30:00",
        "March 15, 2024 2:30 pm",
        "2024年3月15日 14:30",
    ],
)
def test_spellings_of_times(cell):
    assert values(cell, "NA", cell) == [datetime(2024, 3, 15, 14, 30), None, datetime(2024, 3, 15, 14, 30)]


def test_day_and_month_are_never_guessed():
    table = column("01/02/2024", "03/04/2024")
    assert table.columns[1].type == "text"
    assert "date_order" in message(table, "ambiguous_dates")
    assert values("01/02/2024", date_order="month_first") == [datetime(2024, 1, 2)]
    assert values("01/02/2024", "13/02/2024")[0] == datetime(2024, 2, 1)


def test_the_cores_table():
    table = to_table(read("x,site,day\n1.5,A,2024-01-02\n,,\n*,,2024-01-03\n").frame)
    assert table.types == {"x": "number", "site": "text", "day": "time"}
    np.testing.assert_array_equal(table.numbers(" X"), [1.5, np.nan])
    assert table.labels("site") == ["A", None]
    assert table.values["day"][1] == np.datetime64("2024-01-03")


def append(first, more, limits=None):
    table = read(first)
    return append_rows(table.frame, more.encode(), ReadOptions(), limits or TableLimits(), table.columns)


def test_added_rows_keep_the_tables_names_types_and_units():
    table = append(
        "lot,depth,note\n,mm,\n007,1.5,\n008,2,\n", '{"rows": [{"DEPTH ": "2,5", "lot": 113, "note": "ok"}]}'
    )
    assert table.frame.rows() == [("007", 1.5, None), ("008", 2, None), ("113", 2.5, "ok")]
    assert table.columns[1].unit == "mm"


def test_added_rows_may_lack_a_column_or_hold_a_bad_cell():
    table = append("x,y,z\n1,2,3\n", "y,x\n5,oops\n")
    assert table.frame.rows() == [(1, 2, 3), (None, 5, None)]
    assert codes(table) == {"columns_absent", "unreadable_cells"}


@pytest.mark.parametrize(
    ("first", "more"),
    [("5 mm", "0.2 in"), ("79.8%", "0.81"), ("0.798", "81%")],
    ids=["units", "%", "fractions"],
)
def test_added_rows_on_another_scale_are_refused(first, more):
    with pytest.raises(InputError, match=r"Column 'y' .* same unit"):
        append(f"x,y\n1,{first}\n2,{first}\n", f"x,y\n3,{more}\n4,{more}\n")


def test_added_rows_may_spell_a_unit_otherwise_or_leave_it_out():
    table = append("t,y\n°C,%\n80,0.5\n90,0.7\n", "t,y\ndeg C,\n85,0.6\n95,0.8\n")
    assert table.frame["y"].to_list() == [0.5, 0.7, 0.6, 0.8]


def test_added_rows_lose_their_totals_too():
    assert append("x,y\n1,2\n", "x,y\n1,2\n2,4\n3,5\n6,11\n").frame["y"].to_list() == [2, 2, 4, 5]


def test_a_filled_run_sheet_may_bring_its_run_numbers():
    assert append("x,y\n1,2\n", "run,x,y\n1,3,4\n").frame.rows() == [(1, 2, None), (3, 4, 1)]


def test_added_rows_are_refused_for_a_strange_column_or_past_the_limit():
    with pytest.raises(InputError, match="Did you mean 'depth'"):
        append("x,depth\n1,2\n", "x,dpth\n3,4\n")
    with pytest.raises(InputError, match="more than 2 rows"):
        append("x\n1\n2\n", "x\n3\n", TableLimits(rows=2))


def test_three_decimals_read_at_once_agree_with_the_study_of_each_cell():
    rng = np.random.default_rng(0)
    texts = [f"{x:{sign}.3f}" for x in rng.uniform(-999, 999, 2000) for sign in "+-"]
    cells = pl.Series([*texts, "0.125", "7.000", "007", "012.345", "1.2345", "1000.125"])
    quick, plain = numbers.Readings.of(cells), numbers._study(cells)
    for name in plain.columns:
        np.testing.assert_array_equal(getattr(quick, name), plain[name].to_numpy())
