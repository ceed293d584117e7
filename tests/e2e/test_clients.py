"""A plant's own HTTP clients and proxies."""

import http.client
import json
import re
import shutil
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest

from benchmarks.live import live_server
from tests.e2e.fixtures import POINT, POLYMER_CSV, TRIAL, polymer_request, problem
from tests.support import EXAMPLES, unavailable


def connect(server):
    return socket.create_connection((server.client.base_url.host, server.client.base_url.port), timeout=30)


def test_javas_default_client_uploads_optimises_and_predicts(embedded):
    if not shutil.which("javac"):
        unavailable("a JDK must be installed")
    program = Path(__file__).with_name("clients") / "UseClient.java"
    analysis, answer = json.loads(subprocess.check_output(["java", program, embedded.url, EXAMPLES]))
    assert analysis["result"]["probability"] > 0.5
    assert answer["predictions"][0]["probability"] == pytest.approx(
        analysis["result"]["probability"], abs=0.01
    )


@pytest.mark.parametrize("chunked", [False, True])
def test_an_offer_of_http_2_is_declined_wherever_the_packets_end(embedded, chunked):
    framing, body = b"Content-Length: %d" % len(POLYMER_CSV), POLYMER_CSV
    if chunked:
        framing, body = b"Transfer-Encoding: chunked", b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body)
    head = (
        b"POST /v1/datasets?name=h2c HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: h2c\r\n"
    )
    message = head + framing + b"\r\n\r\n" + body
    with connect(embedded) as line:
        for end in (0, 10, len(head), len(message) - len(body), len(message) - 9):
            line.sendall(message[:end])
            time.sleep(0.02)
            line.sendall(message[end:])
            (answer := http.client.HTTPResponse(line)).begin()
            assert {"name": "h2c", "row_count": 20}.items() <= json.load(answer).items()


def test_a_header_without_end_is_cut_off(embedded):
    with connect(embedded) as line, pytest.raises(ConnectionError):
        line.sendall(b"GET /healthz HTTP/1.1\r\nX-Long: " + b"a" * 50_000_000)
    with connect(embedded) as line, suppress(ConnectionError):
        line.sendall(b"CONNECT /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert line.recv(100).startswith(b"HTTP/1.1 400")


def test_predict_refuses_an_option_in_the_query(embedded):
    refused = embedded.client.post("/v1/models/x/predict?sketch=true", json={"points": [POINT]})
    assert "'sketch'" in problem(refused, 422, "invalid_request")


@pytest.fixture(scope="module")
def prefixed():
    with live_server(environment=TRIAL, path_prefix="/plant/setpoint/") as server:
        server.client.headers["Authorization"] = f"Bearer {server.create_key('mes')}"
        yield server


@pytest.mark.parametrize("start", ["", "/plant/setpoint"], ids=["stripped", "passed on"])
def test_under_a_path_prefix(prefixed, start):
    api, request = prefixed.client, polymer_request(prefixed)
    location = api.post(f"{start}/v1/analyses/fit", json=request).headers["location"]
    assert location.startswith("/plant/setpoint/v1/analyses/fit/")
    predict = (
        f"{start}/v1/models/{api.get(location, params={'wait': 60}).json()['result']['model_id']}/predict"
    )
    viewer = {"Authorization": f"Bearer {prefixed.create_key(f'viewer{len(start)}', '--read-only')}"}
    assert api.post(predict, json={"points": [POINT]}, headers=viewer).is_success
    problem(api.get(f"{start}/v1/models?labels=a:b"), 422, "invalid_request")
    for path in ("/v1/datasets", "/metrics"):
        problem(api.get(start + path, headers={"Authorization": ""}), 401, "key_required")

    assert api.get(f"{start}/openapi.json").json()["servers"] == [{"url": "/plant/setpoint"}]
    assets = re.findall(r'(?:src|href)="([^"]+)"', api.get(f"{start}/docs").text)
    assert assets and all(
        asset.startswith("/plant/setpoint/") and api.get(asset).is_success for asset in assets
    )
    assert (
        api.get(f"{start}/").is_success
        and api.get("/plant/setpoint").headers["location"] == "/plant/setpoint/"
    )
