import json
from io import BytesIO

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from setpoint.models_core.analyses.kind import Sheet
from setpoint.models_core.domain.table import Table
from setpoint.services.parquet import from_parquet, rows_of, table_hash, to_parquet
from setpoint.services.reports.downloads import sheets_xlsx
from setpoint.services.tables import ReadOptions, TableLimits, append_rows, read_table, to_table
from tests.support import message

INF, NAN = np.inf, np.nan
CELLS = ["<0.05", 0.21, None, ">8064", "≤0.1"]
ENDS = [[-INF, 0.21, NAN, 8064, -INF], [0.05, 0.21, NAN, INF, 0.1]]


def read(data):
    return read_table(data if isinstance(data, bytes) else data.encode(), ReadOptions(), TableLimits())


def column(*cells):
    return read("\n".join(["run;y", *(f"{run};{cell}" for run, cell in enumerate(cells))]))


def page(table):
    return [row["y"] for row in rows_of(to_parquet(table.frame), 0, 100).to_dicts()]


def parquet():
    texts = [cell and str(cell) for cell in CELLS]
    pl.DataFrame({"run": range(5), "y": texts}).write_parquet(file := BytesIO())
    return file.getvalue()


FILES = {
    "csv": "run,y\n0,<0.05\n1,0.21\n2,\n3,>8064\n4,<=0.1\n",
    "decimal commas": "run;y\n0;< 0,05\n1;0,21\n2;\n3;＞8.064\n4;≤ 0,1\n",
    "json": json.dumps({"rows": [{"run": run, "y": cell} for run, cell in enumerate(CELLS)]}),
    "xlsx": sheets_xlsx([Sheet(title="t", columns=["run", "y"], rows=list(map(list, enumerate(CELLS))))]),
    "parquet": parquet(),
}


@pytest.mark.parametrize("form", FILES)
def test_bounds_survive_every_format_and_storing(form):
    parsed = read(FILES[form])
    described = parsed.columns[1]
    assert (described.type, described.missing, described.bounds, described.role) == (
        "number",
        1,
        3,
        "response",
    )
    assert "rows 1, 4 and 5" in message(parsed, "bounded_cells")
    table = to_table(from_parquet(to_parquet(parsed.frame)))
    np.testing.assert_array_equal(table.intervals("y"), ENDS)
    np.testing.assert_array_equal(table.numbers("y"), [NAN, 0.21, NAN, NAN, NAN])
    assert page(parsed) == CELLS
    assert table_hash(parsed.frame) == table_hash(read(FILES["csv"]).frame)


def test_the_cores_table_takes_bounds_among_numbers():
    table = Table.of({"y": CELLS, "x": [1, 2, 3, 4, "<5"], "site": ["<1", "A", "A", "B", "B"]})
    assert table.types == {"y": "number", "x": "number", "site": "text"}
    np.testing.assert_array_equal(table.intervals("y"), ENDS)
    np.testing.assert_array_equal(table.take(np.array([3, 1])).intervals("y"), [[8064, 0.21], [INF, 0.21]])
    assert table.labels("y") == ["<0.05", "0.21", None, ">8064", "≤0.1"]


def test_a_bound_changes_the_hash():
    assert len({table_hash(column(1, cell).frame) for cell in ("5", "<5", ">5", "<6")}) == 4


@pytest.mark.parametrize(
    ("cells", "expected", "unit"),
    [
        (["<0,05", "<0,05", "<0,05"], ["<0.05"] * 3, None),
        (["<0,5 mm", "2 mm", "3 mm"], ["<0.5", 2, 3], "mm"),
        (["97%", ">99,9%", "< −2"], [97, ">99.9", "<-2"], "%"),
    ],
)
def test_spellings_of_bounds(cells, expected, unit):
    table = column(*cells)
    assert (page(table), table.columns[1].type, table.columns[1].unit) == (expected, "number", unit)


@pytest.mark.parametrize("cells", [["<50", "≥50", "<50"], ["<5", "5-10", ">10", "5-10"]])
def test_classes_stay_text(cells):
    assert column(*cells).frame["y"].to_list() == cells


def test_a_bound_far_down_a_large_file():
    table = to_table(read("x,y\n" + "1.5,2.5\n" * 20_000 + "1.5,>9\n").frame)
    assert [ends[-1] for ends in table.intervals("y")] == [9, INF]


_CELLS = st.lists(st.sampled_from([None, 1.5, 7, "<0.5", "≤2"]), min_size=1, max_size=3)


@given(_CELLS, _CELLS, st.booleans())
def test_added_rows_keep_the_bounds_of_both_sides(first, more, lacks_column):
    def file(cells, start):
        return json.dumps([{"x": x, "y": cell} for x, cell in enumerate(cells, start)]).encode()

    table = read(file(first, 0))
    added = b'[{"x": 9}]' if lacks_column else file(more, 10)
    whole = append_rows(table.frame, added, ReadOptions(), TableLimits(), table.columns)
    expected = first + ([None] if lacks_column else more)
    assert (page(whole), whole.columns[1].missing) == (expected, expected.count(None))
