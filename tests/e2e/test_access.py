"""No open door. The tests run in order: first with no key created, then with keys."""

import re
import socket
from pathlib import Path

import pytest

from benchmarks.live import eventually, live_server
from tests.e2e.fixtures import POINT, POLYMER_CSV, TRIAL, log_entries, polymer_request, problem

PUBLIC = {"/healthz", "/readyz"}


@pytest.fixture(scope="module")
def server():
    with live_server(
        environment=TRIAL, quick_jobs=1, max_queued_jobs=3, max_upload_mb=1, max_request_mb=1
    ) as server:
        yield server


@pytest.fixture(scope="module")
def keys(server):
    made = {"mes": server.create_key("mes"), "viewer": server.create_key("viewer", "--read-only")}
    server.client.headers.update(bearer(made["mes"]))
    return made


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def every_operation(server):
    for path, operations in server.client.get("/openapi.json").json()["paths"].items():
        for method in operations:
            if path not in PUBLIC:
                yield method.upper(), re.sub(r"\{\w+\}", "x", path)


@pytest.mark.parametrize(
    ("headers", "code"),
    [
        ({"Host": "plant.example"}, "foreign_host"),
        ({"Host": "localhost.plant.example"}, "foreign_host"),
        ({"X-Forwarded-For": "192.0.2.1"}, "foreign_host"),
        ({"Origin": "http://plant.example"}, "foreign_origin"),
        ({"Origin": "http://127.0.0.1:1"}, "foreign_origin"),
        ({"Origin": "null"}, "foreign_origin"),
    ],
)
def test_with_no_key_created_only_local_callers_are_served(server, headers, code):
    for method, path in every_operation(server):
        problem(server.client.request(method, path, headers=headers), 403, code)
    assert server.client.get("/v1/datasets", headers={"Origin": server.url}).status_code == 200


def test_every_route_refuses_a_missing_or_wrong_key(server, keys):
    operations = list(every_operation(server))
    assert len(operations) > 30
    for method, path in operations:
        refused = server.client.request(method, path, headers={"Authorization": ""})
        assert "setpoint keys create" in problem(refused, 401, "key_required")
        assert refused.headers["www-authenticate"] == "Bearer"
        problem(server.client.request(method, path, headers=bearer(keys["mes"][:-1])), 401, "invalid_key")


def test_pages_and_probes_need_no_key_and_no_internet(server, keys):
    for path in (*PUBLIC, "/", "/docs", "/openapi.json"):
        assert server.client.get(path, headers={"Authorization": ""}).status_code == 200
    assets = re.findall(r'(?:src|href)="([^"]+)"', server.client.get("/docs").text)
    assert assets and all(asset.startswith("/") and server.client.get(asset).is_success for asset in assets)


def test_the_key_is_checked_before_the_body_is_read(server, keys):
    with socket.create_connection(
        (server.client.base_url.host, server.client.base_url.port), timeout=30
    ) as line:
        line.sendall(b"POST /v1/datasets HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1000\r\n\r\n")
        assert line.recv(100).startswith(b"HTTP/1.1 401")


def test_a_read_only_key_reads_and_predicts_and_changes_nothing(server, keys):
    model, viewer = (
        server.analyse("fit", polymer_request(server))["result"]["model_id"],
        bearer(keys["viewer"]),
    )
    assert server.client.post(
        f"/v1/models/{model}/predict", json={"points": [POINT]}, headers=viewer
    ).is_success
    problem(server.client.delete(f"/v1/models/{model}", headers=viewer), 403, "read_only_key")
    for method, path in every_operation(server):
        answer = server.client.request(method, path, headers=viewer)
        assert (answer.status_code == 403) == (
            method != "GET" and not path.endswith(("/predict", "/recipe"))
        ), (
            method,
            path,
        )


def test_bodies_past_the_limit_are_refused_however_they_are_sent(server, keys):
    large = b"1\n" * 2**19 + b"1"
    assert "1 MB" in problem(server.client.post("/v1/datasets", content=large), 413, "too_large")
    problem(server.client.post("/v1/datasets", content=iter([large])), 413, "too_large")
    problem(server.client.post("/v1/datasets", files={"file": large}), 413, "too_large")
    problem(server.client.post("/v1/analyses/fit", content=iter([large])), 413, "too_large")
    problem(server.client.post("/v1/models/x/predict", content=iter([large])), 413, "too_large")


def test_each_key_has_its_own_queue_limit_and_idempotency_keys(server, keys, tmp_path):
    (hold := tmp_path / "hold").touch()
    running = server.submit("trial-long", {"hold": str(hold)})
    eventually(lambda: server.poll(running)["status"] == "running")
    same = {"Idempotency-Key": "1"}
    mine = server.client.post("/v1/analyses/trial-long", json={}, headers=same).json()
    for _ in range(2):
        server.submit("trial-long", {})
    refused = server.client.post("/v1/analyses/trial-long", json={})
    problem(refused, 429, "too_many_jobs")
    assert refused.headers["retry-after"]

    theirs = server.client.post(
        "/v1/analyses/trial-long", json={}, headers=same | bearer(server.create_key("lab"))
    )
    assert theirs.status_code == 202 and theirs.json()["id"] != mine["id"]
    hold.unlink()
    server.poll(theirs.json(), wait=60)


def test_the_audit_log_and_the_log_say_who_did_what(server, keys, tmp_path):
    job = server.submit("trial", {"seconds": 60.0})
    address = f"/v1/analyses/trial/{job['id']}"
    eventually(lambda: server.poll(job)["status"] == "running")
    server.client.post(f"{address}/cancel", headers={"X-Request-Id": "shift-7"})
    server.client.delete(address)
    entries = server.client.get("/v1/audit", params={"subject": job["id"]}).json()["items"]
    assert [(entry["caller"], entry["action"]) for entry in entries[::-1]] == [
        ("mes", f"analysis.{deed}") for deed in ("submitted", "cancelled", "deleted")
    ]
    assert entries[1]["request_id"] == "shift-7"
    logged = log_entries(server)
    assert any(entry.get("request_id") == "shift-7" and entry["caller"] == "mes" for entry in logged)
    assert any(entry.get("job_id") == job["id"] and entry.get("request_id") for entry in logged)


def test_metrics_count_requests_by_route(server, keys):
    problem(server.client.post("/v1/models/x/predict"), 404, "model_not_found")
    assert 'setpoint_requests_total{route="predict",status="404"}' in server.client.get("/metrics").text


def test_no_key_is_stored_or_logged_in_clear(server, keys):
    server.upload(POLYMER_CSV)
    written = [server.log, *Path(server.environment["SETPOINT_DATA_DIR"]).iterdir()]
    assert not any(key.encode() in path.read_bytes() for key in keys.values() for path in written)
    assert keys["mes"] not in server.run("keys", "list")


def test_revoking_every_key_locks_the_door(server, keys):
    for line in server.run("keys", "list").splitlines():
        server.run("keys", "revoke", line.split("\t")[0])
    eventually(lambda: server.client.get("/v1/datasets").status_code == 401, seconds=3)
    problem(server.client.get("/v1/datasets", headers=bearer(keys["viewer"])), 401, "invalid_key")
    problem(server.client.get("/v1/datasets", headers={"Authorization": ""}), 401, "key_required")
