import json
import os
import re
import socket
import subprocess
import sys
from dataclasses import replace

import openpyxl
import pytest
from click.testing import CliRunner

from benchmarks.live import environment_with
from setpoint.cli import main
from setpoint.models_core.analyses import optimize
from setpoint.models_core.domain.notices import InputError
from tests.e2e.fixtures import POINT, POLYMER, polymer_request
from tests.support import EXAMPLES

TABLE = str(EXAMPLES / "polymer.csv")
OPTIMIZE = ("run", "optimize", TABLE, "--request", str(EXAMPLES / "polymer.json"))


@pytest.fixture
def setpoint(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("DATABASE_URL", "BROKER_URL", "DATA_DIR"):
        monkeypatch.delenv(f"SETPOINT_{name}", raising=False)

    def invoke(*arguments, request=None, **settings):
        if request is not None:
            (tmp_path / "request.json").write_text(json.dumps(request))
            arguments += ("--request", "request.json")
        environment = {f"SETPOINT_{name.upper()}": value for name, value in settings.items()}
        return CliRunner().invoke(main, arguments, env=environment, catch_exceptions=False)

    return invoke


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "setpoint", *arguments]
    trace = subprocess.run(command, capture_output=True, text=True, check=True, env=environment_with()).stderr
    return {line.split("|")[-1].strip() for line in trace.splitlines()}


def test_help_imports_no_numerical_library():
    imported = imported_by("--help")
    assert "click" in imported and not imported & {"numpy", "scipy", "polars", "pydantic", "sqlalchemy"}


def test_run_imports_no_server_and_nothing_slow():
    imported = imported_by(*OPTIMIZE)
    assert "numpy" in imported
    assert not imported & {"scipy.stats", "sklearn", "plotly", "sqlalchemy", "fastapi", "celery"}


def test_run_prints_the_answer_and_writes_the_files(setpoint, tmp_path):
    ran = setpoint(*OPTIMIZE, "--report", "r.html", "--tables", "t.xlsx")
    analysis = json.loads(setpoint(*OPTIMIZE, "--json").stdout)
    assert ran.exit_code == 0 and analysis["result"]["summary"] in ran.stdout
    assert re.search(rf"time +{analysis['result']['setting']['time']:.2f} +min", ran.stdout)
    assert analysis["provenance"]["data_sha256"] in (tmp_path / "r.html").read_text(encoding="utf-8")
    assert openpyxl.load_workbook(tmp_path / "t.xlsx").sheetnames
    assert sorted(path.name for path in tmp_path.iterdir()) == ["r.html", "t.xlsx"]


def test_a_model_comes_from_a_saved_file_a_download_or_the_database(setpoint, embedded, tmp_path):
    setpoint("run", "fit", TABLE, "--save-model", "saved.json", request=POLYMER)
    model_id = embedded.analyse("fit", polymer_request(embedded))["result"]["model_id"]
    (tmp_path / "downloaded.json").write_bytes(embedded.client.get(f"/v1/models/{model_id}/file").content)
    runs = [
        setpoint("run", "simulate", "--json", *options, request={"setting": POINT} | more)
        for options, more in [
            (("--model", "saved.json"), {}),
            (("--model", "downloaded.json"), {}),
            (("--data-dir", embedded.environment["SETPOINT_DATA_DIR"]), {"model_id": model_id}),
        ]
    ]
    assert len({json.loads(run.stdout)["result"]["probability"] for run in runs}) == 1


def test_toml_and_reading_options(setpoint, tmp_path):
    (tmp_path / "r.toml").write_text('factors = [{name = "x"}]\nresponses = [{name = "y"}]\n')
    (tmp_path / "t.csv").write_text("x;y\n" + "".join(f"{x};1,{x}0{x % 2}\n" for x in range(8)))
    ran = setpoint(
        "run", "fit", "t.csv", "--request", "r.toml", "--read", "decimal=,", "--read", "header_row=1"
    )
    assert ran.exit_code == 0, ran.output


def test_users_text_is_neither_markup_nor_control_codes(setpoint):
    factors = [{"name": "time", "unit": "[bold]s[/x]\x1b[2J"}, *POLYMER["factors"][1:]]
    ran = setpoint("run", "optimize", TABLE, request=POLYMER | {"factors": factors})
    assert ran.exit_code == 0 and "[bold]s[/x]" in ran.stdout and "\x1b" not in ran.stdout


@pytest.mark.parametrize(
    ("arguments", "change", "said"),
    [
        ((TABLE,), {"sead": 1}, "Did you mean 'seed'?"),
        ((TABLE,), {"factors": [{"name": "tme"}]}, "Did you mean 'time'?"),
        ((), {"dataset": "abc"}, "Give the data as a file"),
        ((), {"model_id": "abc"}, "There is no database"),
        (("--model", TABLE), {}, "is not a model"),
        ((TABLE, "--report", "missing/r.html"), {}, "no folder"),
        ((TABLE, "--save-model", "request.json"), {}, "overwritten"),
        ((TABLE, "--read", "decimals=,"), {}, "Did you mean 'decimal'?"),
    ],
)
def test_bad_input_exits_with_2_and_names_the_cause(setpoint, arguments, change, said):
    ran = setpoint("run", "optimize", *arguments, request=POLYMER | change)
    assert (ran.exit_code, ran.stdout) == (2, "") and said in ran.stderr


def test_a_failed_analysis_exits_with_1_and_still_prints_its_object(setpoint, monkeypatch):
    def refuse(*_):
        raise InputError("seen_late", "Only the computation could tell.")

    monkeypatch.setattr(optimize, "KIND", replace(optimize.KIND, run=refuse))
    ran = setpoint(*OPTIMIZE, "--json")
    assert ran.exit_code == 1 and "Only the computation" in ran.stderr
    assert json.loads(ran.stdout)["error"]["code"] == "seen_late"


def test_keys(setpoint):
    [key] = setpoint("keys", "create", "mes", "--read-only").stdout.splitlines()
    assert len(key) > 40
    assert setpoint("keys", "create", "mes").exit_code == setpoint("keys", "revoke", "nobody").exit_code == 2
    setpoint("keys", "revoke", "mes")
    assert setpoint("keys", "list").stdout.split()[:2] == ["mes", "read-only"]
    assert "revoked" in setpoint("keys", "list").stdout


@pytest.mark.parametrize(
    ("command", "settings", "said"),
    [
        ("worker", {}, "SETPOINT_BROKER_URL"),
        ("migrate", {"quick_jobs": "many"}, "SETPOINT_QUICK_JOBS"),
        ("migrate", {"broker_url": "redis://:secret@"}, "needs SETPOINT_DATABASE_URL"),
        ("migrate", {"database_url": "secret"}, "must look like"),
    ],
)
def test_a_wrong_setting_is_named_and_no_password_is_shown(setpoint, command, settings, said):
    ran = setpoint(command, **settings)
    assert ran.exit_code == 2 and said in ran.stderr and "secret" not in ran.stderr


def test_a_port_in_use(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        command = [sys.executable, "-m", "setpoint", "serve", "--port", str(taken.getsockname()[1])]
        ran = subprocess.run(command, cwd=tmp_path, env=environment_with(), capture_output=True, text=True)
    assert ran.returncode == 2 and "--port" in ran.stderr


@pytest.mark.parametrize("options", [(), ("--json",)])
def test_a_reader_that_leaves_loses_no_file_and_is_no_failure(tmp_path, options):
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "setpoint", *OPTIMIZE, *options, "--save-model", "model.json"]
    ran = subprocess.run(
        command, cwd=tmp_path, env=environment_with(), stdout=writing, stderr=subprocess.PIPE
    )
    os.close(writing)
    assert (ran.returncode, ran.stderr) == (0, b"") and (tmp_path / "model.json").exists()


@pytest.mark.parametrize(("code_page", "unit"), [("cp936", "温\\xb2"), ("cp1252", "\\u6e29²")])
def test_a_console_that_lacks_a_character(tmp_path, code_page, unit):
    factors = [{"name": "time", "unit": "温²"}, "temperature", "catalyst"]
    (tmp_path / "request.json").write_text(json.dumps(POLYMER | {"factors": factors}))
    command = [sys.executable, "-m", "setpoint", "run", "optimize", TABLE, "--request", "request.json"]
    environment = environment_with() | {"PYTHONIOENCODING": code_page}
    assert unit in subprocess.check_output(command, cwd=tmp_path, env=environment).decode(code_page)


def test_the_answer_is_printed_though_a_file_cannot_be_written(setpoint):
    ran = setpoint(
        "run", "design", "--save-model", "m.json", request={"factors": [{"name": "x", "low": 0, "high": 1}]}
    )
    assert ran.exit_code == 2 and "Run sheet" in ran.stdout and "made no model" in ran.stderr
