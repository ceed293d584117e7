"""What is costly for a user's input is done in a child, and holds up nobody else."""

import json
import os
import time
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait

import httpx
import psutil
import pytest

from benchmarks.live import eventually, live_server
from benchmarks.load import pending
from setpoint.api.lanes import MOST_WAITING
from setpoint.api.predictor import LONG_LINE
from tests.e2e.fixtures import TRIAL, computing_process, problem


@pytest.fixture(scope="module")
def server():
    with live_server(environment=TRIAL, quick_seconds=600) as server:
        server.client.headers.update(key_of(server, "mes"))
        yield server


def key_of(server, name):
    return {"Authorization": f"Bearer {server.create_key(name)}"}


@pytest.fixture
def predict(server):
    """The address of a new model, whose points say how it is to misbehave."""
    job = server.analyse("trial", {})
    [model] = [
        each for each in server.client.get("/v1/models").json()["items"] if each["analysis_id"] == job["id"]
    ]
    return f"/v1/models/{model['id']}/predict"


def test_predictions_that_are_given_up_stop_and_hold_up_no_other(server, predict, tmp_path):
    endless = {"points": [{"act": "spin", "journal": str(tmp_path / "journal")}] * 20, "sketch": True}
    with pending([server.client.build_request("POST", predict, json=endless) for _ in range(45)]):
        children = [computing_process(tmp_path / "journal", start) for start in (1, 2)]
        assert server.client.post(predict, json={"points": [{}]}).is_success
        assert (
            server.client.get("/readyz").is_success and server.analyse("trial", {})["status"] == "succeeded"
        )
        assert server.process.pid not in children and all(map(psutil.pid_exists, children))
    eventually(lambda: not any(map(psutil.pid_exists, children)), seconds=10)
    assert server.client.post(predict, json=endless | {"points": [{}] * 20}).is_success
    assert len((tmp_path / "journal").read_text().split()) == 2


def test_a_call_that_only_looked_quick_is_moved_out_of_the_way(server, predict, tmp_path):
    for _ in range(3):
        server.client.post(predict, json={"points": [{}]}).raise_for_status()
    endless = {"points": [{"act": "spin", "journal": str(tmp_path / "journal")}]}
    with pending([server.client.build_request("POST", predict, json=endless)]):
        first = computing_process(tmp_path / "journal")
        assert server.client.post(predict, json={"points": [{}]}).is_success
        assert not psutil.pid_exists(first)


def test_quick_calls_that_are_given_up_do_not_pile_up(server, predict, tmp_path):
    api, hold, journal = server.client, tmp_path / "hold", tmp_path / "journal"
    for _ in range(3):
        api.post(predict, json={"points": [{}]}).raise_for_status()
    hold.touch()
    held = api.build_request("POST", predict, json={"points": [{"hold": str(hold), "journal": str(journal)}]})
    noted = api.build_request("POST", predict, json={"points": [{"journal": str(journal)}]})
    with pending([held]):
        computing_process(journal)
        with pending([noted] * 150):
            time.sleep(1)
        time.sleep(1)
        hold.unlink()
        api.post(predict, json={"points": [{}]}).raise_for_status()
    assert 1 < len(journal.read_text().split()) <= 1 + LONG_LINE


def test_a_result_that_can_never_be_stored_does_not_run_without_end(server):
    assert server.analyse("trial", {"new_model_id": "taken"})["status"] == "succeeded"
    clash = server.poll(server.submit("trial", {"new_model_id": "taken"}), wait=30)
    assert (clash["status"], clash["attempts"]) == ("failed", 3) and clash["error"]["code"] == "crashed"


def test_calls_that_go_together_each_get_their_own_answer(server, predict):
    def call(number):
        point = {"act": "refuse"} if number % 5 == 0 else {"risk": number}
        return server.client.post(predict, json={"points": [point]}).json()

    with ThreadPoolExecutor(16) as pool:
        answers = [each.get("code") or each["predictions"][0]["risk"] for each in pool.map(call, range(200))]
    assert answers == [number if number % 5 else "refused_on_request" for number in range(200)]
    problem(server.client.post(predict, json={"points": [{"act": "raise"}]}), 500, "internal_error")


def test_a_key_may_keep_only_so_many_requests_waiting(server, predict, tmp_path):
    held = {"points": [{"hold": str(hold := tmp_path / "hold")}] * 20}
    hold.touch()
    api = httpx.Client(
        base_url=server.url, headers=server.client.headers, limits=httpx.Limits(), timeout=60, trust_env=False
    )
    with api, ThreadPoolExecutor(MOST_WAITING + 1) as pool:
        calls = [pool.submit(api.post, predict, json=held) for _ in range(MOST_WAITING + 1)]
        first, rest = wait(calls, return_when=FIRST_COMPLETED)
        hold.unlink()
    problem(first.pop().result(), 429, "too_many_requests")
    assert [call.result().status_code for call in rest] == [200] * MOST_WAITING


def test_a_slow_check_is_left_to_the_job(server):
    problem(server.client.post("/v1/analyses/trial", json={"refuse_after": 0.0}), 422, "refused_by_check")
    failed = server.analyse("trial", {"refuse_after": 3.0})
    assert (failed["status"], failed["error"]["code"]) == ("failed", "refused_by_check")


def test_large_bodies_and_results_pass_through_without_staying_in_memory(server):
    def peak_megabytes(work):
        process = psutil.Process(server.process.pid)
        with ThreadPoolExecutor(4) as pool:
            before = peak = process.memory_info().rss
            calls = [pool.submit(work) for _ in range(4)]
            while wait(calls, timeout=0.005).not_done:
                peak = max(peak, process.memory_info().rss)
        return [call.result() for call in calls], (peak - before) / 2**20

    padding = os.urandom(15_000_000).hex()
    body = json.dumps({"padding": padding}).encode()
    answers, growth = peak_megabytes(
        lambda: server.client.post("/v1/analyses/trial?wait=60", content=body).json()
    )
    assert all(each["request"]["padding"] == each["result"]["padding"] == padding for each in answers)
    # Kept whole, the four answers alone would take 240.
    assert growth < 80


def test_pages_of_rows_join_up_across_blocks(server):
    dataset = server.upload(b"n,lot\n" + b"".join(b"%d,L%d\n" % (n, n % 7) for n in range(12_345)))
    address = f"/v1/datasets/{dataset}/rows"
    for start, limit in (
        (0, 1),
        (4999, 2),
        (5000, 5000),
        (4000, 10_000),
        (12_344, 5),
        (12_345, 5),
        (10**12, 5),
    ):
        page = server.client.get(address, params={"cursor": start, "limit": limit}).json()
        end = min(start + limit, 12_345)
        assert page["rows"] == [{"n": n, "lot": f"L{n % 7}"} for n in range(start, end)]
        assert page["next"] == (str(end) if end < 12_345 else None)


def test_a_small_job_passes_another_keys_heavy_ones_which_still_end(server, tmp_path):
    (hold := tmp_path / "hold").touch()
    heavy = [
        server.submit("trial", {"hold": str(hold), "journal": str(tmp_path / "journal")}) for _ in range(10)
    ]
    computing_process(tmp_path / "journal", start=2)
    small = server.client.post(
        "/v1/analyses/trial?wait=60", json={"seed": 3}, headers=key_of(server, "lab")
    ).json()
    assert small["result"]["square"] == 9
    hold.unlink()
    ended = [server.poll(job, wait=60) for job in heavy]
    assert {job["status"] for job in ended} == {"succeeded"}
    assert [job["attempts"] for job in ended] == [1, 2, *[1] * 8]
