"""The compiled C, the recalculated workbook and the Structured Text give the numbers of `predict`."""

import math
import re
from functools import cache
from io import BytesIO

import openpyxl
import pytest
from blark.parse import parse_source_code

from setpoint.models_core.export.surfaces import FORMS
from setpoint.models_core.surfaces.base import Surface
from setpoint.services.export.structured_text import LONGEST_INITIALISER
from tests.services.export import targets
from tests.services.export.agreement import Export, c_gaps, structured_text_gap
from tests.services.export.cases import CASES, HOSTILE, METHODS, released_models

AGREEMENT = 1e-9
# Their lattices make workbooks that are slow to recalculate, or too large.
WANDERING = ("wander", "wander_kriging", "mixture_wander")
STILL = [name for name in CASES if name not in WANDERING]
NOT_VALID = {
    "an unknown level": ("polynomial", [101_340, 1e-4, 3], [101_340, 1e-4, "b?"]),
    "no number": ("polynomial", [math.nan, 1e-4, 0], [None, 1e-4, "A"]),
    "off the total": ("mixture", [30, 30, 30, 170], [30, 30, 30, 170]),
    "a root of less than 0": ("formulas", [101_340, -1e-6, 0, 0], [101_340, -1e-6, "A", "2"]),
}


@cache
def model(name):
    return CASES[name]()


@cache
def export(name, format):
    return Export.of(model(name), format, name)


def released(format, **options):
    return {
        f"released{number}": Export.of(each, format, f"released{number}", **options)
        for number, each in enumerate(released_models())
    }


def beyond_agreement(gaps):
    return {name: gap for name, gap in gaps.items() if not gap <= AGREEMENT}


def test_every_form_of_surface_has_an_export_and_a_case():
    own = {form for form, kind in Surface.forms.items() if kind.__module__.startswith("setpoint.")}
    tried = {response.surface.form for name in CASES for response in model(name).every_response}
    assert own == set(FORMS) == tried


@pytest.mark.parametrize("format", ["c", "st", "xlsx"])
@pytest.mark.parametrize("method", METHODS)
def test_a_method_exports_its_interval_and_chance(method, format):
    about = export(method, format).about
    assert about.output_names == [
        "mean_y",
        "sd_y",
        "lower_y",
        "upper_y",
        "chance_y",
        "probability",
        "extrapolated",
    ]
    assert not any(output.loose for output in about.program.outputs)


def test_c_agrees(tmp_path):
    exports = {name: export(name, "c") for name in CASES} | released("c")
    assert beyond_agreement(c_gaps(exports, tmp_path, 12)) == {}
    reasons = {omission.reason for each in exports.values() for omission in each.about.program.omissions}
    assert all("by a search" in reason for reason in reasons)


@pytest.mark.parametrize("name", [*STILL, "wander"])
def test_structured_text_agrees(name):
    assert structured_text_gap(export(name, "st"), 2 if name == "wander" else 8) <= AGREEMENT


def test_blark_parses_structured_text():
    """Blark reads some 50 lines a second, so it gets one of each kind of line, and all the comments."""
    text = export("names", "st").file.decode()
    comments = "\n".join(line for line in text.splitlines() if line.lstrip().startswith("(*"))
    code = re.sub(r":= \[\n.*?\];", ":= [1.0E-5, -2.5];", export("formulas", "st").file.decode(), flags=re.S)
    seen, lines = set(), []
    for line in code.splitlines():
        kind = frozenset(re.findall(r"[A-Z_]{2,}|[^\w\s]+", line))
        if kind not in seen or lines[-1].endswith("DO") or not re.match(r"\s*[vc]\d+\S* :", line):
            lines.append(line)
        seen.add(kind)
    units = parse_source_code("\n".join([comments, *lines])).transform().items
    assert [str(unit.name) for unit in units] == [
        f"formulas_{each}" for each in ("normal_cdf", "predict", "self_test")
    ]


def test_a_plc_that_keeps_its_variables_takes_a_new_models_tables():
    refitted = Export.of(CASES["kriging"](seed=1), "st", "kriging")
    old, new = (targets.plc(each.file)["kriging_predict"]() for each in (export("kriging", "st"), refitted))
    setting = {"in_pressure": 101_340, "in_gap": 1e-4, "in_tool": 1}
    expected = new(**setting).upper_y
    new.filled = old(**setting).filled
    for table in vars(new).values():
        if isinstance(table, list) and len(table) > LONGEST_INITIALISER:
            table[:] = [7.0] * len(table)
    assert new(**setting).upper_y == expected


def test_the_self_tests_catch_a_changed_number(tmp_path):
    def damaged(format):
        coefficient = repr(float(model("polynomial").responses[0].surface.coefficients[0])).encode()
        return export("polynomial", format).file.replace(coefficient, coefficient + b" + 1.0E-6")

    assert targets.compiled({"polynomial": damaged("c")}, tmp_path).polynomial_self_test() >= 12
    for source, fails in ((export("polynomial", "st").file, False), (damaged("st"), True)):
        test = targets.plc(source)["polynomial_self_test"]()
        assert [test().done for _ in range(13)] == [False] * 11 + [True] * 2
        assert bool(test.failures) == fails


def test_code_gives_no_number_where_predict_would_refuse(tmp_path):
    library = targets.compiled({name: export(name, "c").file for name, *_ in NOT_VALID.values()}, tmp_path)
    for name, row, _ in NOT_VALID.values():
        [in_c] = targets.run_c(library, name, export(name, "c").file, [row])
        assert (in_c.pop("valid"), in_c.pop("extrapolated")) == (0, 1)
        assert all(map(math.isnan, in_c.values()))
        if not math.isnan(row[0]):
            [on_plc] = targets.run_structured_text(name, export(name, "st").file, [row])
            assert on_plc.pop("extrapolated") and not any(on_plc.values())


@pytest.fixture(scope="module")
def recalculated(tmp_path_factory):
    """By key: the export, the setting typed into it, and its sheets."""
    exports = {name: export(name, "xlsx") for name in STILL}
    exports["wander"] = Export.of(model("wander"), "xlsx", means_only=True)
    exports["released"] = Export.of(released_models()[-1], "xlsx")
    typed = {name: (each, each.settings(1)[0]) for name, each in exports.items()}
    typed |= {why: (exports[name], dict(enumerate(cells))) for why, (name, _, cells) in NOT_VALID.items()}
    vector = list(openpyxl.load_workbook(BytesIO(exports["kriging"].file))["Tests"].columns)[4][2:5]
    typed["third vector"] = exports["kriging"], {cell.row: cell.value for cell in vector}
    typed["a level as a number"] = exports["auto"], {"pressure": 101_340, "gap": 1e-4, "tool": 1}
    books = [targets.typed_into(each.file, setting.values()) for each, setting in typed.values()]
    sheets = targets.recalculated(books, tmp_path_factory.mktemp("workbooks"))
    return {key: (*own, *found) for (key, own), found in zip(typed.items(), sheets, strict=True)}


@pytest.mark.parametrize("name", [*STILL, "wander", "released", "a level as a number"])
def test_the_workbook_agrees(name, recalculated):
    own, setting, sheet, _ = recalculated[name]
    assert own.gap([setting], [targets.outputs_on(sheet)]) <= AGREEMENT


@pytest.mark.parametrize("why", NOT_VALID)
def test_the_workbook_gives_no_number_where_predict_would_refuse(why, recalculated):
    outputs = targets.outputs_on(recalculated[why][2])
    assert (outputs.pop("valid"), outputs.pop("extrapolated")) == (0, 1)
    assert not any(isinstance(value, float) for value in outputs.values())


def test_the_workbook_checks_the_test_vector_that_is_typed_in(recalculated):
    assert recalculated["third vector"][3][-1][2:] == ["", "", "agrees", *[""] * 9]


def test_the_workbook_shows_its_first_test_vector_before_any_calculation():
    own = export("kriging", "xlsx")
    book = openpyxl.load_workbook(BytesIO(own.file), data_only=True)
    rows = [list(row) for row in book["Model"].values]
    assert own.gap([{row[0]: row[1] for row in rows[3:6]}], [targets.outputs_on(rows)]) <= AGREEMENT


def test_names_stay_text_in_cells():
    book = openpyxl.load_workbook(BytesIO(export("names", "xlsx").file))
    assert [cell.value for cell in book["Model"]["A"][3 : 3 + len(HOSTILE)]] == HOSTILE
    formulas = [cell.value for sheet in book for row in sheet.rows for cell in row if cell.data_type == "f"]
    assert formulas and not {"=1+1", "=A1"} & set(formulas)


@pytest.mark.parametrize("format", ["c", "st"])
def test_names_stay_comments_in_code(format):
    own = export("names", format)
    words = ["x_error_end_var", "a_b", "factor_3", "1_1", "c", "time", "time_7", "pragma_it_s_n", "int"]
    assert own.about.input_names == [f"in_{word}" for word in words]
    assert own.about.output_names[0::4][:3] == ["mean_sum_a1", "mean_sum_a1_2", "mean_response_3"]
    text = own.file.decode()
    code = re.sub(r"/\*.*?\*/" if format == "c" else r"\(\*.*?\*\)", "", text)
    assert "温度 °C" in text and "\u202e" not in text and "??" not in text
    assert code.isascii() and not re.search("""["'$\\\\]|#error""", code)
