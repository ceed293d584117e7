"""Layouts that a reader can take for something else without noticing."""

import io
import itertools

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from setpoint.models_core.domain.notices import InputError
from setpoint.services.tables import ReadOptions, TableLimits, append_rows, read_table
from tests.services.tables.test_formats import workbook, write_rows
from tests.support import codes, message

NAMES = ["proef", "stroom", "snelheid", "diepte", "breedte"]
RUNS = [
    [1, 140, 30, 2.14, 6.31],
    [2, 180, 30, 3.02, 7.85],
    [3, 140, 50, 1.66, 5.12],
    [4, 180, 50, 2.41, 6.48],
    [5, 160, 40, 2.35, 6.52],
    [6, 160, 40, 2.27, 6.39],
]
NUMBERS = np.array(RUNS)[:, 1:]


def encoded(data):
    if isinstance(data, list):
        data = "\n".join(",".join(map(str, row)) for row in data)
    return data.encode() if isinstance(data, str) else data


def read(data, **options):
    return read_table(encoded(data), ReadOptions(**options), TableLimits())


def append(first, more, **options):
    table = read(first)
    return append_rows(table.frame, encoded(more), ReadOptions(**options), TableLimits(), table.columns)


def rows(table):
    return list(map(list, table.frame.rows()))


def units(table):
    return {column.name: column.unit for column in table.columns}


def sheet(cells, *merges):
    def fill(book):
        page = write_rows(book.add_worksheet(), cells)
        for merge in merges:
            page.merge_range(*merge)

    return workbook(fill)


MEAN, SPREAD = ["gem.", *NUMBERS.mean(0).round(2)], ["st.afw.", *NUMBERS.std(0, ddof=1).round(2)]
MARGINS = {
    "a mean": ([], [MEAN]),
    "a mean and spread above": ([MEAN, SPREAD], []),
    "extremes": ([], [["最小", *NUMBERS.min(0)], ["最大", *NUMBERS.max(0)]]),
    "an unknown statistic last": ([], [MEAN, ["scheefheid", 0, 0, 0.41, 0.3]]),
    "three sigma": ([], [MEAN, ["3s", *(3 * NUMBERS.std(0, ddof=1)).round(2)]]),
    "of other runs": ([], [["gem.", 158, 41, 2.2, 6.6], ["st.afw.", 17, 9, 0.2, 0.4]]),
    "no labels": ([], [["", *MEAN[1:]], ["", *SPREAD[1:]]]),
    "labels beside the results": ([], [["", "", "Ø", *MEAN[3:]], ["", "", "σ", *SPREAD[3:]]]),
    "limits and statistics": ([["eis", "", "", ">2", "<7"]], [MEAN, SPREAD]),
    "settings with tolerances": ([], [["doel", 160, 40, 2.5, 6], ["marge", "±5", "±2", "±0.3", "±1"]]),
    "limits on every column": ([["onder", 100, 20, 1.5, 5], ["boven", 200, 60, 3.5, 8]], []),
}


@pytest.mark.parametrize("save", [encoded, sheet])
@pytest.mark.parametrize("case", MARGINS)
def test_statistics_and_limits_are_told_without_knowing_their_labels(case, save):
    above, below = MARGINS[case]
    table = read(save([NAMES, *above, *RUNS, *below]))
    assert (table.frame.columns, rows(table)) == (NAMES, RUNS)
    assert "rows_left_out" in codes(table)


def test_labels_to_the_right_of_the_statistics():
    runs = [run[1:] for run in RUNS]
    assert rows(read([[*NAMES[1:], ""], *runs, [*MEAN[1:], "gem."], [*SPREAD[1:], "st.afw."]])) == runs


def test_limits_above_runs_that_start_with_a_material():
    runs = [[["S235", "S355"][run[0] % 2], *run[1:]] for run in RUNS + RUNS[:4]]
    assert (
        rows(
            read(
                [NAMES, ["doel", "", "", 2.5, 6], ["onder", "", "", 1.5, 5], ["boven", "", "", 3.5, 8], *runs]
            )
        )
        == runs
    )


def test_a_mean_below_shuffled_run_numbers():
    assert rows(read([NAMES, *RUNS[::-1], MEAN])) == RUNS[::-1]


def test_statistics_below_named_samples():
    samples = [
        [name, *run[1:]]
        for name, run in zip(["links", "rechts", "voor", "achter", "top", "voet"], RUNS, strict=True)
    ]
    assert rows(read([NAMES, *samples, MEAN, SPREAD])) == samples


@pytest.mark.parametrize(
    ("margin", "depth", "width"),
    [
        ([["doel", "", "", 2.5, 6], ["marge", "", "", "±0.3", "+/- 10%"]], (2.2, 2.5, 2.8), (5.4, 6, 6.6)),
        ([["eis", "", "", "≥2", "5.5 - 7"]], (2, None, None), (5.5, None, 7)),
        ([["boven", "", "", 3.5, 8], ["onder", "", "", 1.5, ""]], (1.5, None, 3.5), (None, None, 8)),
        ([["USL", "", "", 3.5, ""]], (None, None, 3.5), None),
        ([["doel", "", "", 2.5, 6.6], ["marge", "", "", 0.1, 0.2]], None, None),
        ([["laagste", *NUMBERS.min(0)], ["hoogste", *NUMBERS.max(0)]], None, None),
        ([["LCL", "", "", 1.5, 5], ["UCL", "", "", 3.5, 8]], None, None),
    ],
)
def test_limits_are_offered_only_where_they_are_plain(margin, depth, width):
    table = read([NAMES, *margin, *RUNS])
    assert rows(table) == RUNS
    assert [one.limits and tuple(dict(one.limits).values()) for one in table.columns] == [None] * 3 + [
        depth,
        width,
    ]


@pytest.mark.parametrize(
    "last",
    [
        ["controle", 160, 40, 2.33, 6.41],
        ["6b", 160, 40, "", ""],
        ["", 160, 40, 2.3, 6.6],
        ["herhaling", *RUNS[2][1:]],
    ],
)
def test_a_last_run_with_a_name_of_its_own_stays(last):
    assert read([NAMES, *RUNS, last]).frame.height == 7


@given(st.integers(0, 2**32), st.sampled_from(["numbers", "codes", "types", "none"]), st.integers(1, 3))
def test_a_last_centre_point_is_never_a_mean(seed, labels, responses):
    random = np.random.default_rng(seed)
    x = np.array([*itertools.product([-1, 1], repeat=3), (0, 0, 0)])
    y = (50 + x @ random.normal(0, 3, (3, responses)) + random.normal(0, 0.3, (9, responses))).round(1)
    first = {
        "numbers": range(1, 10),
        "codes": [f"R{at}" for at in range(9)],
        "types": ["cube"] * 8 + ["centre"],
    }
    runs = [[*np.r_[10 * setting + 100, result]] for setting, result in zip(x, y, strict=True)]
    if labels in first:
        runs = [[label, *run] for label, run in zip(first[labels], runs, strict=True)]
    assert read([list("abcdefg")[: len(runs[0])], *runs]).frame.height == 9


@given(st.lists(st.sampled_from([10, 20, 30]), min_size=4, max_size=12))
def test_named_runs_with_coarse_values_all_stay(values):
    runs = [[f"site {letter}", value] for letter, value in zip("abcdefghijkl", values, strict=False)]
    assert rows(read([["site", "y"], *runs])) == runs


UNITS = ["", "A", "cm/min", "mm", "mm"]


@pytest.mark.parametrize("save", [encoded, sheet])
@pytest.mark.parametrize("count", [1, 2, 6])
@pytest.mark.parametrize("gap", [[], [[""] * 5]])
def test_units_are_found_above_any_number_of_runs(save, count, gap):
    table = read(save([["Lasproef"], ["Datum:", "week 12"], [], NAMES, *gap, UNITS, *RUNS[:count]]))
    assert (rows(table), units(table)) == (
        RUNS[:count],
        {n: u or None for n, u in zip(NAMES, UNITS, strict=True)},
    )


def test_names_merged_down_over_the_units():
    runs = [[run[0], "S235", *run[1:]] for run in RUNS]
    table = read(
        sheet([["", "", *NAMES[1:]], ["", "", *UNITS[1:]], *runs], ("A1:A2", "proef"), ("B1:B2", "staal"))
    )
    assert (rows(table), list(units(table).items())[:3]) == (
        runs,
        [("proef", None), ("staal", None), ("stroom", "A")],
    )


@pytest.mark.parametrize("save", [encoded, sheet])
@pytest.mark.parametrize(
    ("upper", "lower", "expected"),
    [
        (
            "run,current,speed,bead [mm],",
            ",[A],cm/min,depth,width",
            "run current:A speed:cm/min depth:mm width:mm",
        ),
        (
            "run,current,speed,bead,",
            ",(A),(cm/min),d (mm),w (in)",
            "run current:A speed:cm/min d_(mm):mm w_(in):in",
        ),
        (
            "Weld,Arc,Travel,Root,Bead",
            "number,current,speed,depth,width",
            "Weld_number Arc_current Travel_speed Root_depth Bead_width",
        ),
        (
            "run,current,speed,depth,width",
            ",Amp,ipm,mil,thou",
            "run current:Amp speed:ipm depth:mil width:thou",
        ),
    ],
)
def test_two_rows_of_heading(save, upper, lower, expected):
    table = read(save([upper.split(","), lower.split(","), *RUNS]))
    found = [name.replace(" ", "_") + (f":{unit}" if unit else "") for name, unit in units(table).items()]
    assert (rows(table), " ".join(found)) == (RUNS, expected)


@pytest.mark.parametrize("save", [encoded, sheet])
@pytest.mark.parametrize("start", [0, 2, 5])
def test_an_analysis_beside_the_runs(save, start):
    side = [[""] * 3] * start + [
        ["Regressie", "", ""],
        ["term", "b", "p"],
        ["stroom", 0.02, 0.001],
        ["snelheid", -0.03, 0.004],
    ]
    lines = itertools.zip_longest([NAMES, *RUNS], side)
    table = read(save([[*(left or [""] * 5), "", *(right or [""] * 3)] for left, right in lines]))
    assert (table.frame.columns, rows(table)) == (NAMES, RUNS)
    assert "'Regressie'" in message(table, "cells_beside_table")


def test_a_list_of_figures_beside_the_runs():
    side = [["kengetal", "waarde"], *([label, 1.5] for label in "abcdefgh")]
    lines = itertools.zip_longest([NAMES, *RUNS], side)
    assert rows(read([[*(left or [""] * 5), "", *right] for left, right in lines])) == RUNS


def test_printed_text_with_spaces():
    runs = [["A1", "S235 J2 N", 140, 2.14], ["A2", "S355 K2", 180, 3.02], ["A3", "DC01", 160, 2.3]]
    assert rows(read("Line 4\n\n" + printed(["lot", "steel type", "current", "depth"], "<", runs))) == runs


def test_named_columns_beyond_an_empty_one_are_part_of_the_table():
    assert rows(read([[*row[:3], "", *row[3:]] for row in [NAMES, *RUNS]])) == RUNS


@pytest.mark.parametrize(
    "title", ["Welds, bay 2, robot A, steel, thin sheet", "a,b,c,d,e,f,g", "Welds, bay 2"]
)
def test_a_title_with_commas(title):
    table = read([[title], NAMES, *RUNS])
    assert (table.frame.columns, rows(table)) == (NAMES, RUNS)


def printed(names, align, runs=RUNS):
    return "\n".join("".join(f"{cell!s:{align}12}" for cell in row) for row in [names, *runs])


SPACED = ["proef", "las stroom", "snelheid", "diepte 1", "breedte"]
PROSE = 'Report 7, "welds", issued 3 May\n\n' + "Steel, 3 mm, as rolled; see notes 1, 2\n" * 70 + "\n"


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (printed(SPACED, "<"), SPACED),
        (printed(SPACED, ">").replace(".", ","), SPACED),
        (PROSE + printed(SPACED, ">").replace("\n", "\n" + "=" * 60 + "\n", 1), SPACED),
        (printed(["proef", "stroom bron", *NAMES[2:]], "<"), ["proef", "stroom bron", *NAMES[2:]]),
        (
            " ".join(NAMES)
            + "\n"
            + "".join(" ".join(map(str, run)) + " " * (run[0] % 3) + "\n" for run in RUNS),
            NAMES,
        ),
    ],
    ids=["left", "right", "below prose", "one space between names", "trailing spaces"],
)
def test_columns_set_apart_by_spaces(text, names):
    table = read(text)
    assert (table.frame.columns, rows(table), table.reading.delimiter) == (names, RUNS, " ")


def test_a_gap_in_printed_columns_stays_in_its_column():
    assert rows(read(printed(NAMES, ">", [*RUNS, [7, 150, 35, "", 6.1]])))[-1] == [7, 150, 35, None, 6.1]


@pytest.mark.parametrize("runs", [RUNS, [["a", "b", "c", "d", run[4]] for run in RUNS]])
def test_names_of_two_words_between_single_spaces_are_refused(runs):
    with pytest.raises(InputError, match="7 words for 5 columns"):
        read("\n".join(" ".join(map(str, row)) for row in [SPACED, *runs]))


@pytest.mark.parametrize(
    "text",
    [
        "rpm;feed;size\n1500;0,5;2.125\n900;0,7;2.250\n",
        "feed;size\n0,5;2,12\n0,7;2.250\n0,9;2,31\n",
        "rpm\tfeed\tsize\n1500\t0.5\t2,125\n900\t0.7\t2,250\n",
    ],
)
def test_a_mark_that_the_file_gives_reason_to_doubt_is_refused(text):
    with pytest.raises(InputError, match=r"Column 'size'.*`decimal`"):
        read(text)
    assert read(text, decimal="," if "\t" in text else ".").frame["size"][1] == 2.25


def test_thousands_stay_thousands_beside_an_order_number_or_their_own_hundreds():
    assert read("job;feed;rpm\n48113;0,5;1.500\n48114;0,7;2.250\n").frame["rpm"].to_list() == [1500, 2250]
    assert read("load;feed;rpm\n2000;0,5;950\n800;0,7;2.250\n").frame["rpm"].to_list() == [950, 2250]


@pytest.mark.parametrize(
    ("names", "charset"),
    [
        ("Zkouška;Teplota;Rychlost vstřiku;Tloušťka;Smrštění", "cp1250"),
        ("Próba;Prędkość;Ciśnienie;Grubość;Wydajność", "cp1250"),
        ("Опыт;Температура;Давление;Время;Выход", "cp1251"),
        ("実験;温度;圧力;時間;収率", "cp932"),
        ("실험;온도;압력;시간;수율", "cp949"),
        ("试验;温度;压力;时间;收率", "gb18030"),
        ("Ensayo;Presión;Tamaño;Duración;Año", "cp1252"),
        ("Essai;Température;Durée;Épaisseur;Matière", "cp1252"),
        ("Run;Oven (°C);Film (µm);Gap (µm);Die (°C)", "cp1252"),
        ("Nr;Größe;Höhe;T;B", "cp1252"),
        ("试验;温度;压力;厚度µ;收率", "gb18030"),
        ("试验;温度;〰;ㄱ〱;收率", "utf-16"),
        ("Prova;Velocità (m/s);Umidità (°C);Densità;Peso", "cp1252"),
        ("Forsøg;Tryk;Højde;Længde;Måling", "cp1252"),
    ],
)
def test_windows_encodings(names, charset):
    text = "\n".join([names, *(";".join(map(str, run)) for run in RUNS * 20)])
    assert read(text.encode(charset)).frame.columns == names.split(";")


def test_formulas_that_were_never_calculated_are_named():
    cells = [["x", "y", "ratio"], [1, 4, "=B2/A2"], [2, 6, "=B3/A3"]]
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in cells:
        book.active.append(row)
    book.save(file)
    for data in (file.getvalue(), sheet(cells)):
        table = read(data)
        assert table.frame["ratio"].to_list() == [None, None]
        assert "C2 and C3" in message(table, "uncalculated_formulas")


def test_a_formula_that_gave_zero_or_no_text_is_a_value():
    def fill(book):
        page = write_rows(book.add_worksheet(), [["x", "excess"], [1], [2]])
        page.write_formula("B2", "=A2-1", None, 0)
        page.write_formula("B3", "=A3-1", None, 1)

    table = read(workbook(fill))
    assert (table.frame["excess"].to_list(), table.notices) == ([0, 1], [])


MORE = [[7, 150, 35, 2.2, 6.4], [8, 170, 45, 2.4, 6.6]]


@pytest.mark.parametrize(
    ("sent", "there"),
    [(RUNS, 6), (RUNS + MORE, 6), (MORE + RUNS[::-1], 6), (RUNS[3:] + MORE, 3), (RUNS[5:], 1)],
)
def test_rows_that_are_there_already_are_not_added_again(sent, there):
    table = append([NAMES, *RUNS], [NAMES, *sent])
    assert rows(table) == RUNS + [row for row in sent if row in MORE]
    assert message(table, "rows_already_there").startswith(f"{there} of ")
    assert rows(append([NAMES, *RUNS], [NAMES, *sent], copies="keep")) == RUNS + sent


def test_true_repeats_are_added():
    same_result = [NAMES[1:], RUNS[4][1:], MORE[0][1:]]
    assert append([row[1:] for row in [NAMES, *RUNS]], same_result).frame.height == 8
    first, second = (
        [
            ["run", "current", "speed", "leak"],
            *([*run[:3], leak] for run, leak in zip(RUNS, leaks, strict=True)),
        ]
        for leaks in ("001000", "001010")
    )
    assert append(first, second).frame.height == 12


SHARED = {
    "moulding_with_statistics.csv": (18, 12),
    "short_statistics_labels.csv": (8, 6),
    "nominal_and_tolerance_rows.csv": (8, 6),
    "below_detection.csv": (8, 6),
    "blank_above_units.csv": (8, 6),
    "names_merged_down.xlsx": (18, 12),
    "analysis_beside_data.xlsx": (8, 4),
    "trailing_spaces.txt": (4, 3),
    "title_with_commas.csv": (4, 3),
    "name_with_a_space.txt": (5, 4),
}


@pytest.fixture
def misread(reference_data):
    return lambda name: (reference_data / "misread" / name).read_bytes()


def test_reference_files(misread):
    assert {name: read(misread(name)).frame.shape for name in SHARED} == SHARED
    assert "Ciśnienie" in read(misread("polish_cp1250.csv")).frame.columns
    assert units(read(misread("groups_and_units.xlsx")))["Nachdruck"] == "bar"
    assert units(read(misread("unit_on_the_group.xlsx")))["Masse"] == "°C"
    assert units(read(misread("names_in_two_words.xlsx")))["Melt temperature"] is None
    assert read(misread("nominal_and_tolerance_rows.csv")).columns[4].limits.upper == 12.6
    with pytest.raises(InputError, match="'Verzug'"):
        read(misread("point_among_commas.csv"))


def test_reference_rows_added(misread):
    first = misread("moulding.csv")
    assert append(first, misread("moulding_one_more_run.csv")).frame.height == 19
    assert append(first, misread("moulding_grown.csv")).frame.height == 22
    with pytest.raises(InputError, match="in bar, but the added rows are in MPa"):
        append(first, misread("moulding_one_more_run_in_mpa.csv"))


def test_nist_deposition(misread):
    frame = read(misread("nist_deposition.dat")).frame
    p, h = frame["CodedPress"].to_numpy(), frame["CodedH2/WF6"].to_numpy()
    fit = np.linalg.lstsq(np.column_stack([np.ones(11), p, h, p * h]), frame["Uniformity"].to_numpy())[0]
    assert fit == pytest.approx([5.9273, -1.9097, -0.2241, 1.6862], abs=1e-4)
