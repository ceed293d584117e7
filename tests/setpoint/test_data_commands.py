"""`setpoint prune` and `setpoint backup`, beside a running server."""

import gzip
import json
import sqlite3
import stat
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner

from benchmarks.live import eventually, live_server
from setpoint.cli import main
from tests.e2e.fixtures import POINT, TRIAL, polymer_request, problem
from tests.support import ROOT


@pytest.fixture(scope="module")
def server():
    with live_server(environment=TRIAL) as server:
        yield server


def execute(path, script):
    with closing(sqlite3.connect(path, isolation_level=None, timeout=30)) as database:
        return [database.execute(statement).fetchall() for statement in script.split(";")][-1]


def test_a_backup_is_whole_and_private_and_overwrites_nothing(server, tmp_path):
    dataset = polymer_request(server)["dataset"]
    server.run("backup", copy := str(tmp_path / "backup.db"))
    with pytest.raises(subprocess.CalledProcessError):
        server.run("backup", copy)
    assert stat.S_IMODE(Path(copy).stat().st_mode) == 0o600
    assert (dataset,) in execute(copy, "SELECT id FROM datasets")


def test_prune_lists_and_then_deletes_what_is_old_and_unused(server):
    stale, predicting = (server.analyse("fit", polymer_request(server)) for _ in range(2))
    path = Path(server.environment["SETPOINT_DATA_DIR"], "setpoint.db")
    execute(path, "UPDATE datasets SET created_at = 0; UPDATE models SET created_at = 0")
    execute(path, "UPDATE analyses SET created_at = 0, finished_at = 0")

    def predict(analysis):
        return server.client.post(
            f"/v1/models/{analysis['result']['model_id']}/predict", json={"points": [POINT]}
        )

    predict(predicting)
    eventually(lambda: execute(path, "SELECT id FROM models WHERE used_at"))
    *listed, total = server.run("prune", "--older-than", "30", "--dry-run").splitlines()
    ids = {line.split("\t")[1] for line in listed}
    assert total.startswith("Would delete") and server.poll(stale)
    assert {stale["id"], stale["dataset_id"], stale["result"]["model_id"]} <= ids
    assert ids.isdisjoint({predicting["id"], predicting["dataset_id"], predicting["result"]["model_id"]})

    assert server.run("prune", "--older-than", "30").splitlines()[:-1] == listed
    problem(predict(stale), 404, "model_not_found")
    assert predict(predicting).is_success
    assert server.client.get("/v1/audit").json()["items"][0]["caller"] == "(command line)"


def test_a_model_that_the_command_line_reads_is_in_use(server):
    model = server.analyse("fit", polymer_request(server))["result"]["model_id"]
    folder = Path(server.environment["SETPOINT_DATA_DIR"])
    (request := folder / "request.json").write_text(json.dumps({"model_id": model}))
    server.run("run", "optimize", "--request", str(request))
    assert (model,) in execute(folder / "setpoint.db", "SELECT id FROM models WHERE used_at")


def test_prune_refuses_a_folder_with_no_database(server, tmp_path):
    with pytest.raises(subprocess.CalledProcessError):
        server.run("prune", "--older-than", "30", "--data-dir", str(tmp_path / "mistyped"))
    assert not (tmp_path / "mistyped").exists()


def test_no_command_but_migrate_upgrades_an_older_services_database(tmp_path):
    path = tmp_path / "setpoint.db"
    path.write_bytes(gzip.decompress((ROOT / "tests/frozen/0.1.0/setpoint.db.gz").read_bytes()))
    before = execute(path, "SELECT * FROM sqlite_master")

    def run(*arguments):
        return CliRunner().invoke(main, [*arguments, "--data-dir", str(tmp_path)])

    assert run("keys", "create", "new").exit_code == run("keys", "revoke", "new").exit_code == 0
    assert "revoked" in run("keys", "list").output
    assert run("export", "line-3", str(tmp_path / "model.c"), "--means-only").exit_code == 0
    listed = run("prune", "--older-than", "0", "--dry-run").output.splitlines()
    assert "setpoint migrate" in run("prune", "--older-than", "0").output
    assert execute(path, "SELECT * FROM sqlite_master") == before
    assert run("migrate").exit_code == 0 and execute(path, "SELECT * FROM sqlite_master") != before
    assert len(listed) > 1 and run("prune", "--older-than", "0", "--dry-run").output.splitlines() == listed
