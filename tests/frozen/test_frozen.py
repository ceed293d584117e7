"""Today's code opens the database of every release, predicts the same from its models, and shows its results."""

import gzip
import json
from pathlib import Path

import pytest
import schemathesis

from benchmarks.live import live_server
from setpoint.services.settings import Settings
from setpoint.services.store import analyses
from setpoint.services.store.database import SQLITE_FILE, Database
from tests.frozen.freeze import KEY

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/expected.json"))


def assert_holds(now, then):
    """Later versions may add fields."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert_holds(now[key], value)
    elif isinstance(then, list):
        for pair in zip(now, then, strict=True):
            assert_holds(*pair)
    else:
        assert now == (pytest.approx(then, rel=1e-6, abs=1e-9) if isinstance(then, float) else then)


def test_a_release_is_frozen():
    assert RELEASES


@pytest.fixture(scope="module", params=RELEASES, ids=lambda folder: folder.name)
def release(request, tmp_path_factory):
    """A server on a copy of its database, that copy's folder, and what it should answer."""
    folder = tmp_path_factory.mktemp("release")
    (folder / SQLITE_FILE).write_bytes(gzip.decompress((request.param / f"{SQLITE_FILE}.gz").read_bytes()))
    with live_server(data_dir=folder) as server:
        assert server.client.get("/v1/datasets").status_code == 401
        server.client.headers["Authorization"] = f"Bearer {KEY}"
        yield server, folder, json.loads((request.param / "expected.json").read_text())


def test_an_old_database_still_serves(release):
    server, _, expected = release
    api = server.client
    for case in expected["cases"]:
        answer = api.post(f"{case['model']}/predict", json={"points": case["points"]}).raise_for_status()
        assert_holds(answer.json()["predictions"], case["predictions"])
    for path, then in expected.get("documents", {}).items():
        assert_holds(api.get(path).raise_for_status().json(), then)
    for each in api.get("/v1/analyses?status=succeeded").json()["items"]:
        api.get(f"/v1/analyses/{each['kind']}/{each['id']}/report").raise_for_status()
    datasets = api.get("/v1/datasets?label=line:3").json()["items"]
    assert len(datasets) == len(expected["cases"])
    assert api.get(f"/v1/datasets/{datasets[-1]['id']}").json()["columns"][0]["name"] == "time"
    assert server.analyse("optimize", {"model_id": "line-3"})["status"] == "succeeded"
    assert server.poll({"kind": "fit", "id": expected["waiting"]}, wait=60)["status"] == "succeeded"


def test_an_old_result_keeps_its_values_and_is_as_todays_document_says(release):
    server, folder, _ = release
    api, database = server.client, Database(Settings(data_dir=folder, database_url=None, broker_url=None))
    schema = schemathesis.openapi.from_dict(api.get("/openapi.json").json())
    for each in api.get("/v1/analyses?status=succeeded").json()["items"]:
        answer = api.get(f"/v1/analyses/{each['kind']}/{each['id']}").raise_for_status()
        schema[f"/v1/analyses/{each['kind']}/{{id}}"]["GET"].validate_response(answer)
        with database.reading() as connection:
            _, stored = analyses.document(connection, each["kind"], each["id"])
        assert_holds(answer.json(), json.loads(bytes(stored)))
    database.engine.dispose()
