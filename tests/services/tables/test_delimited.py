import csv
import io

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from setpoint.models_core.domain.notices import InputError
from setpoint.services.tables import ReadOptions, TableLimits, append_rows, read_table, regular_csv
from tests.support import EXAMPLES, clean_table, codes, message

POLYMER = (EXAMPLES / "polymer.csv").read_text()
HEADER, BODY = POLYMER.split("\n", 1)
EUROPEAN = POLYMER.replace(",", ";").replace(".", ",")


def read(text, limits=None, **options):
    data = text if isinstance(text, bytes) else text.encode()
    return read_table(data, ReadOptions(**options), limits or TableLimits())


def cells(text, **options):
    return read(text, **options).frame.to_dict(as_series=False)


def refusal(text, **options):
    with pytest.raises(InputError) as caught:
        read(text, **options)
    return caught.value


SAVED = {
    "semicolons and decimal commas": EUROPEAN,
    "tabs and decimal commas": EUROPEAN.replace(";", "\t"),
    "quoted decimal commas": '"' + EUROPEAN.strip().replace(";", '","').replace("\n", '"\n"') + '"',
    "spaces": POLYMER.replace(",", " "),
    "Excel's Unicode text": POLYMER.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "byte order mark": POLYMER.encode("utf-8-sig"),
    "old Mac line ends": POLYMER.replace("\n", "\r"),
    "separator line": "sep=;\n" + EUROPEAN,
    "title": "Polymer study, line 3\n\n" + POLYMER,
    "padded title": "Polymer study,,,,\nExported,2024-03-01,,,\n,,,,\n" + POLYMER,
    "units": f"{HEADER}\nmin,°C,%,%,\n{BODY}".encode("cp1252"),
    "units of one": f"{HEADER}\n-,-,-,-,-\n{BODY}",
    "group names": "Factors,,,Responses,\n" + POLYMER,
    "names on two rows": f"time,temperature,catalyst,Results,\n,,,conversion,activity\n{BODY}",
    "blank rows": POLYMER.replace("\n", "\n\n", 4) + ",,,,\n   \n",
    "trailing delimiter": POLYMER.replace("\n", ",\n"),
    "trailing delimiter on data only": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "stray spaces": POLYMER.replace(",", " , "),
    "totals and a note": POLYMER + "Mean,85,2.5,78.3,60.5\nMax,93,3.3,97,67.9\n\nChecked by: QA\n",
    "totals with no label": POLYMER + "900,1700,50,1566,1210.2\n",
    "limits above the runs": f"{HEADER}\nLSL,,,80,55\nTarget,,,100,57.5\nUSL,,,100,60\n{BODY}",
    "limits below decimal commas": EUROPEAN + "LSL;;;80;55\nUSL;;;100;60,0\n",
    "extremes alone": POLYMER + "Min,76.59,1.659,51,53.2\nMax,93.41,3.341,97,67.9\n",
    "means with no label": POLYMER + ",85,2.5,78.3,60.51\n",
    "subheadings": f"{HEADER}\nCube,,,,\n" + BODY.replace("\n36.59", "\nAxial runs\n36.59"),
    "Chinese commas": POLYMER.replace(",", "，"),
    "Minitab's column numbers": "C1,C2,C3,C4,C5\n" + POLYMER,
    "two exports joined": POLYMER.replace("\n36.59", f"\n{HEADER}\n36.59"),
    "code fence": f"```csv\n{POLYMER}```\n",
}


@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_gives_the_clean_table(way):
    clean = clean_table(EXAMPLES / "polymer.csv")
    assert cells(SAVED[way]) == {name: values.tolist() for name, values in clean.values.items()}


def test_the_reading_says_what_was_found():
    table = read("Versuch 3\nZeit;Höhe\nmin;mm\n1,5;2,5\n2,5;3\n".encode("cp1252"))
    reading = table.reading
    assert (reading.delimiter, reading.decimal, reading.header_row, reading.units_row) == (";", ",", 2, 3)
    assert [(column.name, column.unit) for column in table.columns] == [("Zeit", "min"), ("Höhe", "mm")]
    assert "Versuch 3" in message(table, "rows_above_header")


def test_chinese_windows_text():
    text = "温度,压力,收率\n250,1.5,79.8\n275,2.5,83.1\n"
    assert cells(text.encode("gb18030")) == {"温度": [250, 275], "压力": [1.5, 2.5], "收率": [79.8, 83.1]}


def test_an_accent_far_down_a_file_is_kept():
    assert cells("site,y\n" + "Lyon,1.5\n" * 30_000 + "Orléans,2\n")["site"][-1] == "Orléans"


def test_overrides():
    assert cells("温度!y\n1!2\n".encode("shift_jis"), charset="shift_jis", delimiter="!") == {
        "温度": [1],
        "y": [2],
    }
    assert cells("a,b\nc,d\n1,2\n", header_row=2) == {"c": [1], "d": [2]}
    assert cells("a,1\nb,2\n", header_row=0) == {"column 1": ["a", "b"], "column 2": [1, 2]}


def test_a_file_without_names_loses_no_row():
    table = read("1,5;2,5\n3,5;4,5\n")
    assert table.frame.rows() == [(1.5, 2.5), (3.5, 4.5)]
    assert "no_header" in codes(table)


def test_names_that_are_numbers():
    assert cells("sample,400,410\nA,0.1,0.2\nB,0.3,0.4\n")["410"] == [0.2, 0.4]


def test_numbered_replicates_take_their_groups_name():
    assert list(cells("speed,depth,,\n,1,2,3\n5,7,8,9\n6,4,5,6\n")) == [
        "speed",
        "depth 1",
        "depth 2",
        "depth 3",
    ]


def test_one_column_with_decimal_commas():
    assert cells("depth\n1,5\n2\n2,25\n") == {"depth": [1.5, 2, 2.25]}


def test_r_leaves_its_row_names_unnamed():
    assert cells('"x" "y"\n"1" 5 7.5\n"2" 6 8.5\n') == {"column 1": [1, 2], "x": [5, 6], "y": [7.5, 8.5]}


def test_semicolons_in_notes_are_not_the_delimiter():
    assert cells("a,note\n1,x;y\n2,p;q\n3,r;s\n")["note"] == ["x;y", "p;q", "r;s"]


def test_a_last_centre_point_is_no_row_of_totals():
    assert len(cells("a,b\n-1,-1\n1,-1\n-1,1\n1,1\n0,0\n")["a"]) == 5
    assert len(cells("a,b,y\n1,4,\n3,4,\n1,6,\n3,6,\n2,5,\n")["a"]) == 5


def test_a_level_named_like_a_summary_is_kept():
    assert cells("grade,y\naverage,1\ngood,2\naverage,3\n")["y"] == [1, 2, 3]
    assert cells("speed,y\nmin,1\nmid,2\nmax,3\n")["y"] == [1, 2, 3]
    assert cells("speed,y\n10,1\n20,2\nmax,3\n")["y"] == [1, 2, 3]
    assert cells("site,y\nN,1\nS,2\nE,\n")["site"] == ["N", "S", "E"]


def test_a_lot_guarded_from_excel_keeps_its_zeros():
    assert cells('lot,y\n="007",1\n="012",2\n')["lot"] == ["007", "012"]


def test_repeated_names_are_told_apart():
    table = read("t,T ,t (2)\n1,2,3\n4,5,6\n")
    assert table.frame.columns == ["t", "T (3)", "t (2)"]
    assert "T (3)" in message(table, "duplicate_columns")


def test_names_are_never_patterns_or_markup():
    names = ["<script>", "=1+1", "^a.*$", "*"]
    data = (",".join(names) + "\n1,2,3,a\n5,6,7,b\n").encode()
    frame = append_rows(read(data).frame, data, ReadOptions(), TableLimits()).frame
    assert frame.to_dicts()[3] == dict(zip(names, [5, 6, 7, "b"], strict=True))


@pytest.mark.parametrize("rows_before", [1, 100])
def test_an_extra_field_is_refused_with_its_line(rows_before):
    error = refusal("x,y\n" + "1,2\n" * rows_before + "3,4,5\n6,7\n")
    assert error.code == "uneven_rows"
    assert f"Line {rows_before + 2} " in error.detail


def test_a_short_row_is_named():
    assert ": 3." in message(read("x,y,z\n1,2,3\n4,5\n6,7,8\n"), "short_rows")


@pytest.mark.parametrize(
    ("text", "options", "code"),
    [
        (b"", {}, "empty_table"),
        (" \n,,\n", {}, "empty_table"),
        ("x,y\n", {}, "empty_table"),
        ("x,y\n1,5,2\n2,5,4\n", {}, "uneven_rows"),
        ("<html>\n<table>\n", {}, "unknown_format"),
        ('x,y\n1,2\n3,"4\n5,6\n', {}, "bad_quotes"),
        (b"\x89PNG\r\n\x1a\n" + bytes(200), {}, "unknown_format"),
        ("x\n1\n", {"charset": "klingon"}, "bad_charset"),
        ("x\n1\n", {"header_row": 9}, "bad_header_row"),
        ("x\n" + "1\n" * 11, {"limits": TableLimits(rows=10)}, "table_too_large"),
        ("x,y,z\n1,2,3\n", {"limits": TableLimits(columns=2)}, "table_too_large"),
        ("x,y\n" + "1.5,2\n" * 30_000, {"limits": TableLimits(cells=1000)}, "table_too_large"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_refusals(text, options, code):
    assert refusal(text, **options).code == code


def test_twenty_thousand_columns():
    rows = [[f"s{at}" for at in range(20_000)], ["1"] * 20_000, ["2.5"] * 20_000]
    assert read("\n".join(map(",".join, rows))).frame.sum_horizontal().to_list() == [20_000, 50_000]


@pytest.mark.parametrize(("delimiter", "mark"), [(",", "."), (";", ","), ("\t", ".")])
@pytest.mark.parametrize("stray", ["", "NA", "NaN", "inf", "Bad Input", "*", "1.234", " 7", "1e3", '5" pipe'])
def test_the_quick_way_agrees_with_the_plain_way(monkeypatch, delimiter, mark, stray):
    values = np.random.default_rng(0).normal(50, 9, (100, 2)).round(2)
    rows = [
        [str(at + 100), *(str(value).replace(".", mark) for value in row), "NA"]
        for at, row in enumerate(values)
    ]
    rows[90][:2] = ["007", stray]
    text = "\n".join(map(delimiter.join, [["lot", "x", "y", "site"], *rows]))
    plain = read(text)
    monkeypatch.setattr(regular_csv, "SMALLEST", 0)
    quick = read(text)
    assert_frame_equal(quick.frame, plain.frame, check_exact=True)
    assert (quick.columns, quick.reading, codes(quick)) == (plain.columns, plain.reading, codes(plain))
    assert quick.frame["lot"][90] == "007"


@given(
    st.lists(st.lists(st.floats(-1e9, 1e9), min_size=3, max_size=3), min_size=1, max_size=8),
    st.sampled_from([(",", "."), (",", ","), (";", ","), ("\t", ","), ("|", ".")]),
)
def test_numbers_come_back_exactly(rows, style):
    delimiter, mark = style
    file = io.StringIO()
    written = [[repr(value).replace(".", mark) for value in row] for row in rows]
    csv.writer(file, delimiter=delimiter).writerows([["a", "b", "c"], *written])
    assert read(file.getvalue(), decimal=mark).frame.rows() == list(map(tuple, rows))


PIECES = [
    *',,;\t\n\n\n" ',
    "1",
    "2.5",
    "1,234",
    "a",
    "mm",
    "%",
    "-",
    "Total",
    "2024-01-02",
    "#N/A",
    "\0",
    "é",
]


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=30).map("".join), min_size=10, max_size=10))
def test_any_text_gives_a_table_or_a_clear_refusal(texts):
    for text in texts:
        try:
            frame = read(text).frame
        except InputError as error:
            assert error.detail.endswith(".")
        else:
            assert frame.height > 0
            assert set(frame.dtypes) <= {pl.Float64(), pl.String(), pl.Datetime("us")}
