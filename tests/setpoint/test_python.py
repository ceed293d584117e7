import shutil
import subprocess
import sys
import typing

import numpy as np
import pandas as pd
import polars as pl
import pytest

import setpoint
from benchmarks.browser import chromium, chromium_path
from setpoint.models_core.analyses.catalogue import KIND_NAMES, load_kind
from tests.e2e.fixtures import POINT, POLYMER, polymer_request
from tests.support import EXAMPLES, ROOT, unavailable
from tests.test_docs import script_of

TABLE = EXAMPLES / "polymer.csv"
QUADRATIC = POLYMER | {"model": {"method": "polynomial"}}


@pytest.fixture(scope="module")
def best():
    return setpoint.run("optimize", TABLE, **POLYMER)


def numbers(result):
    return result.model_dump(mode="json", exclude={"model_id"})


def test_importing_loads_nothing_else():
    program = "import sys; known = set(sys.modules); import setpoint; print(*set(sys.modules) - known)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["setpoint"]


def test_the_numbers_are_the_services(embedded, best):
    served = embedded.analyse("optimize", polymer_request(embedded))
    answer = embedded.client.post(
        f"/v1/models/{served['result'].pop('model_id')}/predict", json={"points": [POINT]}
    )
    assert numbers(best.result) == served["result"]
    assert [notice.model_dump() for notice in best.notices] == served["notices"]
    assert best.model.predict(POINT).model_dump()["predictions"] == answer.json()["predictions"]


def test_a_files_units_reach_the_result_unless_the_request_gives_its_own(embedded, tmp_path):
    names, *rows = TABLE.read_text().splitlines()
    (path := tmp_path / "units.csv").write_text("\n".join([names, "min,°C,g,%,-", *rows]), encoding="utf-8")
    request = {
        "factors": ["Time", {"name": "temperature", "unit": "deg C"}, {"name": "catalyst", "unit": ""}],
        "responses": [{"name": "conversion", "lower": 80}],
        "model": {"method": "polynomial"},
    }
    local = setpoint.run("optimize", path, **request)
    assert local.result.units == {"Time": "min", "temperature": "deg C", "conversion": "%"}
    assert " min, " in local.summary and local.model.responses[0].unit == "%"
    served = embedded.analyse("optimize", request | {"dataset": embedded.upload(path.read_bytes())})
    assert served["result"] | {"model_id": None} == numbers(local.result) | {"model_id": None}
    assert served["request"]["responses"] == local.record.request["responses"] == request["responses"]
    assert "conversion (%)" in setpoint.run("capability", path, responses=request["responses"]).report()


def test_rows_and_limits_in_another_unit_are_refused(tmp_path):
    def saved(heading):
        names, *rows = TABLE.read_text().splitlines()
        (path := tmp_path / "rows.csv").write_text(
            "\n".join([heading.format(names), *rows]), encoding="utf-8"
        )
        return path

    def refusal(*arguments, **request):
        with pytest.raises(setpoint.InputError) as raised:
            setpoint.run(*arguments, **request)
        assert raised.value.code == "unit_differs"
        return raised.value.detail

    own = saved("{}\nmin,°C,%,%,-")
    model = setpoint.run("fit", own, **POLYMER, model="quadratic").model
    expected = setpoint.run("confirm", own, model=model).result.responses
    bracketed = "time (minutes),temperature ({}),catalyst,conversion (%),activity"
    for heading in ("{}\nminutes,deg C,wt%,%,-", bracketed.format("℃"), "{}"):
        assert setpoint.run("confirm", saved(heading), model=model).result.responses == expected
    for heading in (bracketed.format("°F"), "{}\nmin,°F,%,%,-"):
        detail = refusal("confirm", other := saved(heading), model=model)
        assert "'temperature' is in °C in the model" in detail and "is in °F" in detail
    assert setpoint.run("confirm", other, model=model, factors=[{"name": "temperature", "unit": ""}]).result
    hot = [{"name": "temperature", "unit": "°C"}]
    assert "is in °F" in refusal("capability", other, responses=hot)
    assert "is in °F" in refusal("fit", other, factors=hot, responses=["activity"])
    assert "in h in this request" in refusal("optimize", model, factors=[{"name": "time", "unit": "h"}])


@pytest.mark.parametrize(
    "read", [str, pd.read_csv, pl.read_csv, lambda path: pd.read_csv(path).convert_dtypes()]
)
def test_a_frame_gives_what_its_file_gives(best, read):
    analysis = setpoint.run("optimize", read(TABLE), **POLYMER)
    assert numbers(analysis.result) == numbers(best.result)
    assert analysis.record.provenance == best.record.provenance


def test_the_types_that_pandas_has():
    x = np.arange(12.0)
    frame = pd.DataFrame(
        {
            "machine": pd.Categorical(["007", "b"] * 6),
            "warm": [True, True, False, False] * 3,
            "at": pd.date_range("2024-03-01", periods=12, tz="Asia/Tokyo", unit="s"),
            "held": pd.to_timedelta(x, unit="s"),
            7: pd.array([None, *range(11)], dtype="Int64"),
            "y": [None, *(1 + 2 * x[1:-1] + 1e-3 * np.cos(x[1:-1] ** 2)), "23"],
        },
        index=pd.Index(x.astype("float32"), name="x"),
    )
    request = {"factors": ["x", "machine", "warm"], "responses": ["y"]}
    model = setpoint.run("fit", frame, **request, model={"method": "polynomial", "order": "linear"}).model
    assert [factor.levels and sorted(factor.levels) for factor in model.factors] == [
        None,
        ["007", "b"],
        ["false", "true"],
    ]
    for points in (frame, pl.DataFrame({"x": x, "machine": ["b"] * 12, "warm": [True] * 12})):
        means = [each.responses[0].mean for each in model.predict(points).predictions]
        assert means == pytest.approx(1 + 2 * x, abs=0.01)


def test_a_request_may_hold_arrays_tuples_and_numpy_numbers(best):
    frame = pd.read_csv(TABLE)
    responses = tuple(
        {key: np.array(value)[()] for key, value in each.items()} for each in POLYMER["responses"]
    )
    factors = frame[["time", "temperature", "catalyst"]].columns
    analysis = setpoint.run("optimize", frame, factors=factors, responses=responses, seed=np.int64(0))
    assert analysis.result.setting == best.result.setting
    assert best.model.predict(frame.loc[3, factors]) == best.model.predict(frame[3:4])


def test_a_model_is_saved_opened_and_passed_on(best, tmp_path):
    best.model.save(tmp_path / "model.json")
    opened = setpoint.load(tmp_path / "model.json")
    assert opened.predict([POINT]) == best.model.predict(POINT)
    for again in (setpoint.run("optimize", opened), setpoint.run("optimize", model=best.model)):
        assert again.result.probability == pytest.approx(best.result.probability)
    stricter = setpoint.run("optimize", opened, responses=[{"name": "conversion", "lower": 95}])
    assert (stricter.model.responses[0].lower, opened.responses[0].lower) == (95, 80)


def test_a_design_has_no_model_and_its_sheet_is_saved(tmp_path):
    plan = setpoint.run(
        "design", factors=[{"name": name, "low": 0, "high": 1} for name in "ab"], responses=["y"]
    )
    plan.save_tables(tmp_path / "runs.csv")
    assert plan.model is None and pl.read_csv(tmp_path / "runs.csv").height == len(plan.result.runs)


@pytest.mark.parametrize(
    ("kind", "table", "change", "said"),
    [
        ("optimise", TABLE, {}, "Did you mean 'optimize'?"),
        ("fit", TABLE, {"factors": ["tme"]}, "Did you mean 'time'?"),
        ("fit", TABLE, {"responses": [{"name": "activity", "lower": np.nan}]}, "finite"),
        ("fit", TABLE, {"seed": object()}, "cannot hold"),
        ("fit", TABLE, {"read": {"sheat": 2}}, "Did you mean 'sheet'?"),
        ("fit", np.eye(3), {}, "not a ndarray"),
        ("fit", pd.DataFrame(np.eye(2), columns=["a", "a"]), {}, "two columns named 'a'"),
        ("fit", pd.DataFrame(), {}, "no "),
        ("optimize", None, {"model_id": "abc"}, "Give the model itself"),
        ("design", TABLE, {}, "takes no table"),
    ],
)
def test_bad_input_names_its_cause(kind, table, change, said):
    with pytest.raises(setpoint.InputError, match=said):
        setpoint.run(kind, table, **POLYMER | change)


def test_a_notebook_shows_the_report_with_its_plots():
    if not chromium_path():
        unavailable("Chromium is not installed")
    factors = [{"name": "time", "unit": '"></iframe><b id="escaped">'}, "temperature", "catalyst"]
    analysis = setpoint.run("optimize", TABLE, **QUADRATIC | {"factors": factors})
    with chromium() as browser:
        page = browser.new_page()
        page.set_content(analysis._repr_html_())
        report = page.frame_locator("iframe")
        report.locator(".chart").first.scroll_into_view_if_needed()
        report.locator(".chart svg").first.wait_for()
        assert report.locator(".answer").inner_text()[:30] == analysis.summary[:30]
        assert page.locator("#escaped").count() == report.locator("#escaped").count() == 0


def test_run_is_typed_for_every_kind():
    declared = [overload.__annotations__ for overload in typing.get_overloads(setpoint.run)]
    results = {each["kind"]: each["return"].partition(",")[0] for each in declared}
    for name in KIND_NAMES:
        assert results.get(f"Literal['{name}']") == f"Analysis[{load_kind(name).result.__name__}", name


def test_the_manual_runs(tmp_path, monkeypatch, capsys):
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(script_of(ROOT / "docs" / "python.md", "python"), names)
    assert names["window"].result.feasible and names["window"].summary in capsys.readouterr().out
