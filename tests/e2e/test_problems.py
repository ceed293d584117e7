"""Bad input gets a problem that names the cause."""

import json

import pytest

from setpoint.models_core.analyses.catalogue import KIND_NAMES
from tests.e2e.fixtures import POLYMER_CSV, polymer_request, problem


@pytest.fixture
def api(embedded):
    return embedded.client


@pytest.fixture(scope="module")
def polymer(embedded):
    return polymer_request(embedded)


@pytest.mark.parametrize("kind", KIND_NAMES)
@pytest.mark.parametrize(
    ("body", "code"),
    [
        (b"", "invalid_json"),
        (b"\xff\xfe\x00", "invalid_json"),
        (b'{"seed": NaN}', "invalid_json"),
        (b'{"labels": {"\\ud800": "x"}}', "invalid_json"),
        (b'{"labels": {"a\\u0000": "x"}}', "invalid_json"),
        (b"[" * 5000, "invalid_json"),
        (b'{"seed": 1e999}', "invalid_request"),
        (b'{"seed": 99999999999999999999999}', "invalid_request"),
        (b"[]", "invalid_request"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_json_that_breaks_other_servers(api, kind, body, code):
    problem(api.post(f"/v1/analyses/{kind}", content=body), 422, code)


@pytest.mark.parametrize("kind", KIND_NAMES)
def test_an_empty_request_is_refused_at_once(api, kind):
    assert api.post(f"/v1/analyses/{kind}", json={}).status_code == 422


@pytest.mark.parametrize(
    ("change", "code", "named"),
    [
        ({"sead": 1}, "invalid_request", "Did you mean 'seed'?"),
        ({"factors": [{"name": "temperatur"}]}, "unknown_column", "Did you mean 'temperature'?"),
        (
            {"responses": [{"name": "activity", "lower": 2, "upper": 1}]},
            "invalid_request",
            "responses[0]: Response",
        ),
        ({"model": {"method": "krigging"}}, "invalid_request", "Did you mean 'kriging'?"),
        ({"model": {"order": "linear"}}, "invalid_request", "model: 'method' is required."),
        ({"constraints": [{"coefficients": {"time": 1}, "lower": 99}]}, "empty_region", "constraint 1"),
        ({"objective": {"type": "loss", "cost": [[1, 5], [5, 1]]}}, "invalid_request", "semi-definite"),
        ({"dataset": "nothing"}, "dataset_not_found", "'nothing'"),
        ({"factors": [{"name": "time", "low": 1e999}]}, "invalid_request", "factors[0].low"),
    ],
)
def test_the_fault_is_named_at_once(api, polymer, change, code, named):
    body = json.dumps(polymer | change).replace("Infinity", "1e999")
    assert named in problem(api.post("/v1/analyses/optimize", content=body), 422, code)


def test_a_request_on_a_large_table_is_checked_at_once_too(embedded, api):
    rows = b"".join(
        b"%d,%d,%d" % (row % 7, row % 5, row % 7 + row % 3) + b",1" * 97 + b"\n" for row in range(105)
    )
    header = ",".join(["speed", "heat", "y", *(f"sensor{number}" for number in range(97))])
    request = {
        "dataset": embedded.upload(header.encode() + b"\n" + rows * 100),
        "responses": [{"name": "y"}],
        "model": {"method": "polynomial", "order": "linear"},
    }
    refused = api.post("/v1/analyses/fit", json=request | {"factors": [{"name": "sped"}]})
    assert "Did you mean 'speed'?" in problem(refused, 422, "unknown_column")
    [fitted] = embedded.analyse("fit", request | {"factors": [{"name": "speed"}]})["result"]["responses"]
    assert fitted["terms"][1]["coefficient"] == pytest.approx(1)


def test_a_backslash_before_u0000_is_not_a_nul(api, polymer):
    labels = {"path": "C:\\u0000"}
    assert api.post("/v1/analyses/fit", json=polymer | {"labels": labels}).json()["labels"] == labels


def test_a_flood_of_faults_gets_a_short_answer(api, polymer):
    factors = [{"name": 1, "low": "x" * 10_000}] * 50
    detail = problem(
        api.post("/v1/analyses/fit", json=polymer | {"factors": factors}), 422, "invalid_request"
    )
    assert len(detail) < 1000 and "90 more faults" in detail


@pytest.mark.parametrize(
    ("method", "path", "status", "code"),
    [
        ("GET", "/v1/nothing", 404, "not_found"),
        ("POST", "/v1/analyses/optimise", 404, "not_found"),
        ("PUT", "/v1/datasets", 405, "method_not_allowed"),
        ("GET", "/v1/datasets/x", 404, "dataset_not_found"),
        ("GET", "/v1/datasets/%00", 422, "invalid_request"),
        ("GET", "/v1/analyses?kind=%00", 422, "invalid_request"),
        ("GET", "/v1/analyses/fit/x?wait=61", 422, "invalid_request"),
        ("GET", "/v1/analyses/fit/x?wait=nan", 422, "invalid_request"),
        ("GET", "/v1/datasets?cursor=99999999999999999999", 422, "invalid_request"),
        ("POST", "/v1/datasets?decimals=,", 422, "invalid_request"),
        ("POST", "/v1/datasets?label=line:1&label=line:2", 422, "invalid_request"),
        ("GET", "/v1/analyses?kind=optimise", 422, "unknown_kind"),
        ("GET", "/v1/datasets/", 404, "not_found"),
        ("DELETE", "/v1/datasets/x?force=1", 422, "invalid_request"),
        ("POST", "/v1/datasets", 422, "empty_table"),
        ("POST", "/v1/analyses/fit/x/cancel", 404, "analysis_not_found"),
    ],
)
def test_bad_addresses(api, method, path, status, code):
    problem(api.request(method, path), status, code)


def test_a_misspelt_filter_is_not_ignored(api):
    assert "Did you mean 'label'?" in problem(api.get("/v1/models?labels=line:3"), 422, "invalid_request")


def test_json_may_start_with_a_byte_order_mark(api, polymer):
    assert api.post("/v1/analyses/fit", content=json.dumps(polymer).encode("utf-8-sig")).status_code == 202


def test_uploads_take_a_form_and_the_readers_options(api):
    named = api.post("/v1/datasets", files={"file": ("lot 7.csv", POLYMER_CSV)}).json()
    assert (named["name"], named["row_count"]) == ("lot 7.csv", 20)
    problem(api.post("/v1/datasets", files={"file": POLYMER_CSV}, data={"sheet": "2"}), 422, "invalid_form")
    dataset = api.post("/v1/datasets?decimal=,&delimiter=%3B&header_row=1", content=b"a;b\n1,234;2\n").json()
    assert api.get(f"/v1/datasets/{dataset['id']}/rows").json()["rows"] == [{"a": 1.234, "b": 2}]


def test_webhooks_are_off_until_the_operator_lists_a_host(api, polymer):
    refused = api.post("/v1/analyses/fit", json=polymer, params={"webhook": f"{api.base_url}/healthz"})
    assert "SETPOINT_WEBHOOK_HOSTS" in problem(refused, 422, "webhook_host_not_allowed")
