"""Webhooks, to receivers that the test starts."""

import base64
import secrets
import time
from contextlib import contextmanager
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread

import pytest
from standardwebhooks import Webhook

from benchmarks.live import eventually, live_server
from setpoint.services.webhooks import seconds_asked
from tests.e2e.fixtures import TRIAL, problem
from tests.e2e.line_fixtures import new_line, polymer_parts, post_parts

SECRET = base64.b64encode(secrets.token_bytes(32)).decode()


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.calls.append((body, dict(self.headers)))
        if self.path.startswith("/slow"):
            self.server.released.wait()
        status, headers = self.server.answers.pop(0) if self.server.answers else (204, {})
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()

    do_GET = do_POST


@contextmanager
def receiving():
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as receiver:
        receiver.calls, receiver.answers, receiver.place = [], [], f"127.0.0.1:{receiver.server_port}"
        receiver.released = Event()
        Thread(target=receiver.serve_forever, daemon=True).start()
        yield receiver
        receiver.shutdown()


@pytest.fixture(scope="module")
def world():
    with receiving() as listed, receiving() as unlisted:
        with live_server(environment=TRIAL, webhook_hosts=listed.place, webhook_secret=SECRET) as server:
            yield server, listed, unlisted
        assert unlisted.calls == []


def delivered(server, job):
    return eventually(lambda: (webhook := server.poll(job)["webhook"])["status"] == "delivered" and webhook)


def test_a_webhook_is_signed_and_retried_and_follows_no_redirect(world):
    server, listed, unlisted = world
    listed.answers.append((307, {"location": f"http://{unlisted.place}/"}))
    job = server.submit("trial", {"labels": {"lot": "7"}}, webhook=f"http://{listed.place}/done")
    assert delivered(server, job)["attempts"] == 2
    events = [Webhook(SECRET).verify(body, headers) for body, headers in listed.calls]
    assert events[0] == events[1] and events[0]["type"] == "analysis.succeeded"
    assert events[0]["data"] == {
        "id": job["id"],
        "kind": "trial",
        "status": "succeeded",
        "labels": {"lot": "7"},
    }
    assert {headers["webhook-id"] for _, headers in listed.calls} == {job["id"]}
    assert unlisted.calls == []


def test_every_ending_is_announced(world):
    server, listed, _ = world
    listed.calls.clear()
    failed = server.submit("trial", {"act": "refuse"}, webhook=f"http://{listed.place}/")
    cancelled = server.submit("trial-long", {"seconds": 60.0}, webhook=f"http://{listed.place}/")
    delivered(server, failed)
    assert server.poll(cancelled)["webhook"]["attempts"] == 0
    server.client.post(f"/v1/analyses/trial-long/{cancelled['id']}/cancel")
    delivered(server, cancelled)
    assert [Webhook(SECRET).verify(*call)["type"] for call in listed.calls] == [
        "analysis.failed",
        "analysis.cancelled",
    ]


def test_a_slow_receiver_holds_up_no_other(world):
    server, listed, _ = world
    slow = [
        server.submit("trial", {}, webhook=f"http://{listed.place}/slow?job={number}", wait=60)
        for number in range(20)
    ]
    delivered(server, server.submit("trial", {}, webhook=f"http://{listed.place}/"))
    assert sum(server.poll(job)["webhook"]["attempts"] > 0 for job in slow) < 20
    listed.released.set()
    for job in slow:
        delivered(server, job)


def test_gone_ends_the_attempts_and_retry_after_delays_them(world):
    server, listed, _ = world
    listed.answers.append((410, {}))
    gone = server.submit("trial", {}, webhook=f"http://{listed.place}/")
    eventually(lambda: server.poll(gone)["webhook"]["status"] == "abandoned", seconds=20)
    assert server.poll(gone)["webhook"]["attempts"] == 1

    listed.answers.append((429, {"retry-after": "3"}))
    delivered(server, server.submit("trial", {}, webhook=f"http://{listed.place}/"))
    first, second = (int(headers["webhook-timestamp"]) for _, headers in listed.calls[-2:])
    assert second - first >= 3


def test_a_lines_alarms_are_announced_once_until_its_webhook_is_removed(world):
    server, listed, unlisted = world
    listed.calls.clear()
    listed.answers.append((500, {}))
    line, parts = (
        new_line(server, "watched", f"http://{listed.place}/alarm"),
        polymer_parts(80, shift_from=60),
    )
    new_line(server, "watched", max_move={"time": 5})
    alarms = post_parts(server, line, parts)["alarms"]
    assert alarms and not post_parts(server, line, parts)["alarms"]
    eventually(lambda: 'setpoint_line_webhooks{status="delivered"} 1' in server.client.get("/metrics").text)
    first, second = (Webhook(SECRET).verify(*call) for call in listed.calls)
    assert first == second and first["type"] == "line.alarm"
    assert (first["data"]["line"], first["data"]["alarms"]) == ("watched", alarms)

    def with_webhook(url):
        return server.client.put(line, json={"model_id": first["data"]["model_id"]}, params={"webhook": url})

    problem(with_webhook(f"http://{unlisted.place}/"), 422, "webhook_host_not_allowed")
    assert with_webhook("").json()["webhook"] is None


def test_retry_after_may_be_a_date_or_nonsense():
    assert seconds_asked(formatdate(time.time() + 600, usegmt=True)) == pytest.approx(600, abs=30)
    assert [seconds_asked(text) for text in ("", "soon", "-1", "nan", "1 Jan 99999 00:00 GMT")] == [0] * 5


@pytest.mark.parametrize(
    ("url", "code"),
    [
        ("http://{unlisted}/", "webhook_host_not_allowed"),
        ("http://{unlisted}/#{listed}", "webhook_host_not_allowed"),
        ("http://{listed}@{unlisted}/", "invalid_webhook"),
        ("ftp://{listed}/", "invalid_webhook"),
        ("http://{listed}x/", "invalid_webhook"),
    ],
)
def test_only_listed_hosts_are_accepted(world, url, code):
    server, listed, unlisted = world
    webhook = url.format(listed=listed.place, unlisted=unlisted.place)
    problem(server.client.post("/v1/analyses/trial", json={}, params={"webhook": webhook}), 422, code)
