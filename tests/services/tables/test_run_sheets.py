"""A run sheet goes out, through a spreadsheet, and comes back as the plan that it was."""

import csv
import io
import shutil
import subprocess
from itertools import product

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from benchmarks.harness import analyse
from setpoint.models_core.analyses.catalogue import load_kind
from setpoint.models_core.analyses.kind import Inputs
from setpoint.models_core.domain.notices import InputError, name_key
from setpoint.models_core.domain.progress import silent
from setpoint.services.reports import sheet_csv
from setpoint.services.reports.run_sheets import result_xlsx, run_sheet_csv, run_sheet_xlsx
from setpoint.services.tables import ReadOptions, TableLimits, append_rows, read_table, to_table
from setpoint.services.tables.spellings import tidy
from tests.support import unavailable

PLANS = 25
WRITERS = {"csv": run_sheet_csv, "xlsx": run_sheet_xlsx}
# What readers and spreadsheets take for something else.
TRAPS = ["pattern", "type", "lot", "yield", "Mean", "Total", "NA", "true", "007", "1.10", "1.1", "1e3", "1/2"]
TRAPS += [
    "Mar-1",
    "-",
    "+",
    "=1+1",
    "a,b",
    "a;b",
    'x "y"',
    "Zyklus",
    "t (s)",
    "温度",
    "1",
    "2",
    "m",
    "12 mm",
    "5%",
]
TEXT = st.sampled_from(TRAPS) | st.text("abÄß é_#'.:()019", min_size=1, max_size=8).filter(tidy)
UNITS = st.sampled_from([None, "s", "°C", "%", "mm/s", "µm", "Stück", "1/min"])
OWN = {"run", "standard order", "block", "whole plot", "parts"}


def distinct(least, most):
    return st.lists(TEXT, min_size=least, max_size=most, unique_by=lambda text: name_key(tidy(text)))


@st.composite
def factor(draw, name):
    low, step = draw(
        st.sampled_from([(-1.234, None), (0, 1), (40, 0.5), (1000, 125), (1e-6, 1e-6), (0.1, None)])
    )
    ranged = {"low": low, "high": low + 8 * (step or 0.3085), "step": step, "unit": draw(UNITS)}
    choice = st.fixed_dictionaries({"levels": st.just(["1", "2", "3"]) | distinct(2, 3)})
    return {"name": name} | draw(st.just(ranged) | choice | st.just({"type": "integer", "low": 1, "high": 5}))


@st.composite
def requests(draw):
    names = draw(distinct(6, 6).filter(lambda names: not OWN & set(map(name_key, names))))
    factors = [draw(factor(name)) for name in names[:2]]
    layout = draw(st.sampled_from(["plain", "blocks", "split plot", "mixture", "constraint", "extra"]))
    design, constraints = {"order": "linear"}, []
    if layout == "mixture":
        factors = [{"name": name, "role": "mixture", "unit": "%"} for name in names[:3]]
        design = {"type": "simplex_centroid", "total": 100}
    elif layout == "blocks":
        design = {"type": "full_factorial", "replicates": 2, "blocks": 2}
    elif layout == "split plot":
        factors[0]["hard_to_change"] = True
    elif layout == "constraint":
        factors = [{"name": name, "low": 0, "high": 1} for name in names[:2]]
        constraints = [{"coefficients": dict.fromkeys(names[:2], 1), "upper": 1.5}]
    elif layout == "extra":
        factors += [{"name": names[2], "role": "covariate"}, {"name": names[3], "fixed": 7}]
    kinds = [{"lower": 1.5, "upper": 99}, {"type": "count", "upper": 3}, {"type": "pass_fail", "fail": "NG"}]
    measured = names[4 : 4 + draw(st.integers(1, 2))]
    responses = [{"name": name, "unit": draw(UNITS)} | draw(st.sampled_from(kinds)) for name in measured]
    return {"factors": factors, "responses": responses, "constraints": constraints, "design": design}


def read(data):
    return read_table(data, ReadOptions(), TableLimits())


def saved_again(folder, files, format):
    """One call for all: LibreOffice takes far longer to start than to convert."""
    out = folder / format
    # Semicolons and Windows-1252, as a German Excel writes. Unasked, LibreOffice reads UTF-8 as that too.
    target = "csv:Text - txt - csv (StarCalc):59,34,1" if format == "csv" else format
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", target, "--outdir", out, *files]
    subprocess.run(command, check=True, capture_output=True)
    return [(out / f"{file.stem}.{format}").read_bytes() for file in files]


def test_any_plan_comes_back_from_libreoffice_as_it_was(tmp_path):
    if not shutil.which("soffice"):
        unavailable("LibreOffice must be installed")
    plans = []

    @settings(
        max_examples=PLANS,
        derandomize=True,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(requests())
    def draw_plans(request):
        plans.append((load_kind("design").request(**request), analyse("design", **request).result))

    draw_plans()
    files, expected = [], []
    for (at, plan), (format, write) in product(enumerate(plans), WRITERS.items()):
        files.append(tmp_path / f"{format}{at}.{format}")
        files[-1].write_bytes(write(plan[1], None))
        expected.append(plan)
    for plan in plans:
        assert_same_plan(read(result_xlsx(plan[1], None)), *plan)
    again = [saved_again(tmp_path, files, format) for format in WRITERS]
    for plan, file, *copies in zip(expected, files, *again, strict=True):
        for data in (file.read_bytes(), *copies):
            assert_same_plan(read(data), *plan)


def assert_same_plan(table, request, result):
    definition, columns = table.plan.definition, {column.name: column for column in table.columns}
    assert (definition.factors, definition.responses) == (request.factors, request.responses)
    assert definition.constraints == request.constraints
    assert (definition.block is not None) == (request.design.blocks > 1)
    assert (definition.group is not None) == request.factors[0].hard_to_change
    for specs, role in ((request.factors, "factor"), (request.responses, "response")):
        assert [(columns[spec.name].role, columns[spec.name].unit) for spec in specs if spec.unit] == [
            (role, spec.unit) for spec in specs if spec.unit
        ]
        assert {name for name, column in columns.items() if column.role == role} == {
            spec.name for spec in specs
        }
    for name in result.factors:
        planned = [run.setting[name] for run in result.runs]
        assert table.frame[name].to_list() == (
            planned if isinstance(planned[0], str) else pytest.approx(planned, rel=1e-9)
        )


FACTORS = [{"name": name, "low": 10, "high": 20, "unit": "s"} for name in "abcd"]
RESPONSES = [{"name": "gap", "lower": 8, "upper": 12}]
ORDER = {"method": "polynomial", "order": "linear"}


def filled(data, seed=0, made=1000):
    rows, rng = list(csv.reader(io.StringIO(data.decode("utf-8-sig")))), np.random.default_rng(seed)
    a, b = ([name[:1] for name in rows[1]].index(name, -5) for name in "ab")
    for row in rows[2 : 2 + made]:
        row[-1] = f"{float(row[a]) - float(row[b]) / 2 + rng.normal(0, 0.3):.2f}"
    csv.writer(file := io.StringIO()).writerows(rows)
    return file.getvalue().encode()


def added(table, data):
    return append_rows(table.frame, data, ReadOptions(), TableLimits(), table.columns)


def ask(name, inputs, **request):
    kind = load_kind(name)
    return kind.run(inputs, kind.request(**request), silent)


@pytest.fixture(scope="module")
def sheet():
    design = {"type": "full_factorial", "blocks": 2, "centre_points": 1}
    return run_sheet_csv(analyse("design", factors=FACTORS, responses=RESPONSES, design=design).result, None)


@pytest.mark.parametrize("via", ["dataset", "screen"])
def test_next_runs_after_blocks_or_a_screening_count_in_the_refit(sheet, via):
    table = read(filled(sheet))
    data, study = (
        Inputs(to_table(table.frame)),
        {"factors": FACTORS, "responses": RESPONSES, "block": "block"},
    )
    if via == "dataset":
        result = ask("next-runs", data, **study, model=ORDER, count=2).result
    else:
        screened = ask("screen", data, **study, model=ORDER)
        assert screened.result.removable == ["c", "d"]
        id = screened.result.model_id
        result = ask("next-runs", Inputs(None, screened.models[id], id), model_id=id, count=2).result
    for file, lines in ((run_sheet_csv(result, None), 2), (sheet_csv(result.sheets()[0]), 1)):
        rows = list(csv.reader(io.StringIO(file.decode("utf-8-sig"))))
        csv.writer(text := io.StringIO()).writerows(
            [*rows[:lines], *([*row[:-1], 10.1] for row in rows[lines:])]
        )
        whole = added(table, text.getvalue().encode()).frame
        assert whole["block"].to_list()[-3:] == [2, 3, 3]
        refit = load_kind("fit").request(**study).experiment(Inputs(to_table(whole)))
        assert len(refit.x) == table.frame.height + 2


def test_a_sheet_that_comes_again_fuller_or_corrected_replaces_its_rows(sheet):
    whole = read(filled(sheet))
    assert added(read(filled(sheet, made=5)), filled(sheet)).frame.equals(whole.frame)
    mistyped = read(filled(sheet).replace(f",{whole.frame['gap'][3]:.2f}\r".encode(), b",99\r", 1))
    corrected = added(mistyped, filled(sheet))
    assert corrected.frame.equals(whole.frame)
    assert "A result changed in row 4." in corrected.notices[-1].message


def test_a_corrected_setting_replaces_its_row_too(sheet):
    lines = filled(sheet).split(b"\n")
    cells = lines[5].split(b",")
    lines[5] = b",".join([*cells[:3], b"12.5", *cells[4:]])
    corrected = added(read(filled(sheet)), b"\n".join(lines)).frame
    assert (corrected.height, corrected["a"][3]) == (18, 12.5)


def test_a_plan_that_is_run_again_adds_new_blocks(sheet):
    twice = added(read(filled(sheet)), filled(sheet, seed=1)).frame
    assert twice["block"].value_counts().sort("block").rows() == [(1, 9), (2, 9), (3, 9), (4, 9)]


def test_statistics_below_a_run_sheet_are_no_runs(sheet):
    table = read(filled(sheet) + b"Mean,,,15,15,15,15,7.5\r\n")
    assert table.frame.height == 18


def test_failures_are_counted_out_of_the_planned_parts():
    result = analyse(
        "design", factors=FACTORS[:2], responses=[{"name": "cracked", "type": "pass_fail"}]
    ).result
    assert read(run_sheet_csv(result, None)).plan.definition.responses[0].out_of == "parts"


def test_next_runs_test_as_many_parts_as_the_earlier_ones():
    rows = "".join(f"{a},20,{a // 2 + again}\n" for a in (0, 5, 10, 15) for again in (0, 1))
    data = Inputs(to_table(read(f"a,parts,cracked\n{rows}".encode()).frame))
    study = {"factors": [{"name": "a"}], "responses": [{"name": "cracked", "out_of": "parts"}]}
    result = ask("next-runs", data, **study, model=ORDER, count=2).result
    assert read(run_sheet_csv(result, None)).frame["parts"].to_list() == [20, 20]


def test_a_changed_first_line_is_refused(sheet):
    with pytest.raises(InputError, match="Delete that line"):
        read(sheet.replace(b"plan_eJ", b"plan_eK"))
    assert read(sheet.partition(b"\n")[2]).frame.height == 18
