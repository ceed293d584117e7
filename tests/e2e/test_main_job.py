"""The same suite on the embedded server, and on Postgres, Redis and a Celery worker, with and without PgBouncer."""

import io
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import openpyxl
import psutil
import pytest

from benchmarks.live import eventually, live_server
from benchmarks.stack import live_stack
from tests.e2e.fixtures import (
    POINT,
    POLYMER,
    POLYMER_CSV,
    TRIAL,
    computing_process,
    polymer_request,
    problem,
    require_stack,
)
from tests.support import EXAMPLES, analyse, clean_table

SETTINGS = {"quick_jobs": 1, "max_memory_mb": 700, "max_job_seconds": 10, "quick_seconds": 2}


@pytest.fixture(scope="module", params=["embedded", "postgres", "pgbouncer"])
def server(request):
    if request.param == "embedded":
        with live_server(environment=TRIAL, **SETTINGS) as server:
            yield server
    else:
        require_stack()
        with live_stack(environment=TRIAL, pooled=request.param == "pgbouncer", **SETTINGS) as stack:
            yield stack.server


@pytest.fixture
def api(server):
    return server.client


def address(analysis):
    return f"/v1/analyses/{analysis['kind']}/{analysis['id']}"


def predict(api, model, **more):
    return api.post(f"/v1/models/{model}/predict", json={"points": [POINT]} | more)


def test_upload_optimise_poll_predict(server, api):
    uploaded = api.post("/v1/datasets?name=polymer", content=POLYMER_CSV)
    dataset = uploaded.json()
    assert (uploaded.status_code, dataset["name"], dataset["row_count"]) == (201, "polymer", 20)
    assert api.get(uploaded.headers["location"]).json() == dataset

    submitted = api.post("/v1/analyses/optimize", json=POLYMER | {"dataset": dataset["id"]})
    assert submitted.status_code == 202
    analysis = api.get(submitted.headers["location"], params={"wait": 60}).json()
    assert (analysis["status"], analysis["progress"], analysis["error"]) == ("succeeded", 1, None)
    assert analysis["provenance"]["data_sha256"] == dataset["sha256"]

    result, direct = analysis["result"], analyse("optimize", clean_table(EXAMPLES / "polymer.csv"), **POLYMER)
    assert list(result["setting"].items()) == list(direct.result.setting.items())
    assert result["probability"] == direct.result.probability

    [prediction] = predict(api, result["model_id"], points=[result["setting"]]).json()["predictions"]
    means = [[response["mean"] for response in each["responses"]] for each in (prediction, result)]
    assert means[0] == pytest.approx(means[1])
    assert 0.3 < prediction["probability"] < 1


def test_a_job_that_ends_within_the_wait_answers_200_and_one_that_does_not_202(server, api, tmp_path):
    assert api.post("/v1/analyses/trial?wait=60", json={"seed": 7}).status_code == 200
    (hold := tmp_path / "hold").touch()
    slow = api.post("/v1/analyses/trial?wait=0.05", json={"hold": str(hold)})
    assert slow.status_code == 202
    hold.unlink()
    assert server.poll(slow.json(), wait=60)["status"] == "succeeded"


def test_progress_is_relayed_and_a_running_job_protects_its_dataset(server, api, tmp_path):
    (hold := tmp_path / "hold").touch()
    dataset = server.upload(POLYMER_CSV)
    analysis = server.submit("trial", {"hold": str(hold), "dataset": dataset})
    assert eventually(lambda: server.poll(analysis)["progress"]) == 0.5
    problem(api.delete(f"/v1/datasets/{dataset}"), 409, "dataset_in_use")
    problem(api.delete(address(analysis)), 409, "analysis_unfinished")
    problem(api.get(f"{address(analysis)}/report"), 409, "no_result")
    hold.unlink()
    assert server.poll(analysis, wait=60)["status"] == "succeeded"


def test_cancel_stops_native_code_within_two_seconds(server, api, tmp_path):
    analysis = server.submit("trial-long", {"act": "spin", "journal": str(tmp_path / "journal")})
    waiting = server.submit("trial-long", {"journal": str(tmp_path / "never")})
    child = computing_process(tmp_path / "journal")
    assert api.post(f"{address(waiting)}/cancel").json()["status"] == "cancelled"
    assert api.post(f"{address(analysis)}/cancel").json()["status"] == "cancelled"
    eventually(lambda: not psutil.pid_exists(child), seconds=2)

    finished = server.analyse("trial-long", {})
    assert not (tmp_path / "never").exists()
    assert api.post(f"{address(finished)}/cancel").json()["status"] == "succeeded"


def test_a_quick_job_passes_long_ones_and_the_time_limit_fails_one_alone(server, tmp_path):
    spinning = server.submit("trial-long", {"act": "spin", "journal": str(tmp_path / "journal")})
    behind = server.submit("trial-long", {"seed": 3})
    computing_process(tmp_path / "journal")
    assert server.analyse("trial", {"seed": 2})["result"]["square"] == 4
    assert [server.poll(each)["status"] for each in (spinning, behind)] == ["running", "queued"]

    failed = server.poll(spinning, wait=60)
    assert (failed["status"], failed["error"]["code"], failed["attempts"]) == ("failed", "time_limit", 1)
    assert "10 s" in failed["error"]["detail"]
    assert server.poll(behind, wait=60)["result"]["square"] == 9


def test_a_quick_job_that_turns_out_long_makes_way(server, tmp_path):
    (hold := tmp_path / "hold").touch()
    slow = server.submit("trial", {"hold": str(hold), "seed": 5})
    quick = server.submit("trial", {})
    eventually(lambda: server.poll(slow)["attempts"] == 2)
    hold.unlink()
    assert server.poll(slow, wait=60)["result"]["square"] == 25
    assert server.poll(quick, wait=60)["status"] == "succeeded"


@pytest.mark.parametrize(
    ("act", "code", "attempts"),
    [
        ("hog", "memory_limit", 1),
        ("crash", "crashed", 3),
        ("refuse", "refused_on_request", 1),
        ("raise", "internal_error", 1),
    ],
)
def test_a_failing_job_fails_alone_with_its_reason(server, act, code, attempts):
    failed = server.analyse("trial", {"act": act})
    assert (failed["status"], failed["error"]["code"], failed["attempts"]) == ("failed", code, attempts)
    assert failed["result"] is None and "secret" not in failed["error"]["detail"]
    assert server.analyse("trial", {"seed": 4})["result"]["square"] == 16


def test_many_long_polls_wait_at_once_without_holding_up_other_requests(server, api, tmp_path):
    (hold := tmp_path / "hold").touch()
    analysis = server.submit("trial-long", {"hold": str(hold)})
    # More than there are request threads or database connections.
    with ThreadPoolExecutor(60) as pool:
        polls = [pool.submit(server.poll, analysis, 60) for _ in range(60)]
        time.sleep(0.5)
        assert api.get("/v1/datasets").status_code == 200
        assert not any(poll.done() for poll in polls)
        hold.unlink()
        assert {poll.result()["status"] for poll in polls} == {"succeeded"}


def test_a_repeated_post_makes_one_resource_even_in_a_race(api):
    key, labels = {"Idempotency-Key": uuid.uuid4().hex}, {"race": uuid.uuid4().hex}
    with ThreadPoolExecutor(8) as pool:
        answers = pool.map(
            lambda _: api.post("/v1/analyses/trial", json={"labels": labels}, headers=key), range(8)
        )
        assert len({answer.json()["id"] for answer in answers}) == 1
    assert len(api.get("/v1/analyses", params={"label": f"race:{labels['race']}"}).json()["items"]) == 1
    problem(api.post("/v1/analyses/trial", json={"seed": 1}, headers=key), 422, "idempotency_key_reused")

    key = {"Idempotency-Key": uuid.uuid4().hex}
    first, again = (api.post("/v1/datasets", files={"file": POLYMER_CSV}, headers=key) for _ in range(2))
    assert first.json() == again.json()
    problem(api.post("/v1/datasets", content=b"a,b\n1,2\n", headers=key), 422, "idempotency_key_reused")


def test_lists_are_paged_and_filtered_by_labels(server, api):
    lot = f"lot:{uuid.uuid4().hex}"
    ids = [server.upload(POLYMER_CSV, label=[lot, f"line:{index % 2}"]) for index in range(5)]
    first = api.get("/v1/datasets", params={"label": lot, "limit": 3}).json()
    server.upload(POLYMER_CSV, label=lot)
    second = api.get("/v1/datasets", params={"label": lot, "limit": 3, "cursor": first["next"]}).json()
    assert [item["id"] for item in first["items"] + second["items"]] == ids[::-1]
    assert second["next"] is None
    odd = api.get("/v1/datasets", params={"label": [lot, "line:1"]}).json()["items"]
    assert [item["id"] for item in odd] == [ids[3], ids[1]]


def test_added_rows_make_a_new_dataset(server, api):
    parent = server.upload(b"lot,y\n007,1.5\n008,\n", name="lots", label="line:3")
    child = api.post(f"/v1/datasets/{parent}/rows", json={"rows": [{"lot": "009", "y": 2}]}).json()
    assert (child["name"], child["labels"], child["row_count"]) == ("lots", {"line": "3"}, 3)
    assert api.get(f"/v1/datasets/{parent}").json()["row_count"] == 2
    page = api.get(f"/v1/datasets/{child['id']}/rows?limit=2").json()
    assert page["rows"] == [{"lot": "007", "y": 1.5}, {"lot": "008", "y": None}]
    last = api.get(f"/v1/datasets/{child['id']}/rows", params={"cursor": page["next"]}).json()
    assert last == {"rows": [{"lot": "009", "y": 2}], "next": None}


def test_a_model_outlives_its_dataset_and_analysis(server, api):
    labels = {"line": uuid.uuid4().hex}
    request = polymer_request(server, labels=labels)
    analysis = server.analyse("optimize", request)
    model = analysis["result"]["model_id"]
    before = predict(api, model).json()
    assert api.delete(f"/v1/datasets/{request['dataset']}").status_code == 204
    assert api.get(f"{address(analysis)}/report").status_code == 200
    assert api.delete(address(analysis)).status_code == 204
    problem(api.get(address(analysis)), 404, "analysis_not_found")

    assert predict(api, model).json() == before
    assert server.analyse("optimize", {"model_id": model})["status"] == "succeeded"
    assert [item["id"] for item in api.get(f"/v1/models?label=line:{labels['line']}").json()["items"]] == [
        model
    ]
    assert api.delete(f"/v1/models/{model}").status_code == 204
    problem(predict(api, model), 404, "model_not_found")


def test_a_name_moves_from_model_to_model_and_the_moves_are_recorded(server, api):
    old, new = (
        server.analyse("fit", polymer_request(server, model={"method": "polynomial", "order": order}))[
            "result"
        ]["model_id"]
        for order in ("linear", "quadratic")
    )
    for model in (old, new):
        assert api.put("/v1/model-names/line-3", json={"model_id": model}).json()["model_id"] == model
        assert predict(api, "line-3").json() == predict(api, model).json()
    described = api.get("/v1/models/line-3").json()
    assert (described["id"], described["names"], described["factors"][0]["name"]) == (new, ["line-3"], "time")
    assert server.analyse("optimize", {"model_id": "line-3"})["provenance"]["model_id"] == new
    problem(api.delete(f"/v1/models/{new}"), 409, "model_named")

    assert api.delete("/v1/model-names/line-3").status_code == 204
    problem(predict(api, "line-3"), 404, "model_not_found")
    entries = api.get("/v1/audit?subject=line-3").json()["items"]
    deeds = [(entry["action"], entry["detail"]) for entry in entries]
    assert deeds == [("name.deleted", None), ("name.moved", new), ("name.moved", old)]


@pytest.mark.parametrize("count", [1000, 6000])
def test_a_batch_gives_the_numbers_of_one_point(server, api, count):
    model = server.analyse("fit", polymer_request(server))["result"]["model_id"]
    [one] = predict(api, model).json()["predictions"]
    many = predict(api, model, points=[POINT] * count).json()["predictions"]
    assert len(many) == count
    assert many[-1]["probability"] == pytest.approx(one["probability"])
    assert (
        "'tim'" in predict(api, model, points=[{"tim": 1, "temperature": 85, "catalyst": 2.5}] * count).text
    )


def test_a_point_in_the_wrong_units_is_flagged(server, api):
    model = server.analyse("fit", polymer_request(server))["result"]["model_id"]
    answer = predict(api, model, points=[POINT, dict.fromkeys(POINT, 0)]).json()
    assert [each["extrapolated"] for each in answer["predictions"]] == [False, True]
    assert "extrapolated" in [notice["code"] for notice in answer["notices"]]


def test_report_and_tables(server, api):
    analysis = server.analyse("optimize", polymer_request(server))
    report = api.get(f"{address(analysis)}/report")
    assert report.headers["content-type"].startswith("text/html")
    assert analysis["provenance"]["data_sha256"] in report.text
    tables = api.get(f"{address(analysis)}/tables").json()
    workbook = openpyxl.load_workbook(io.BytesIO(api.get(f"{address(analysis)}/tables.xlsx").content))
    assert len(workbook.sheetnames) == len(tables)
    assert tables[0]["columns"][0] in api.get(f"{address(analysis)}/tables.csv").text
    problem(api.get(f"{address(analysis)}/tables.csv?sheet=99"), 422, "unknown_sheet")
