"""Live servers for tests. Import the fixture that you need into your module or conftest."""

import atexit
import json
import os
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import pytest

from benchmarks.live import eventually, live_server
from benchmarks.stack import missing_programs
from tests.support import EXAMPLES, unavailable

POLYMER_CSV = (EXAMPLES / "polymer.csv").read_bytes()
POLYMER = json.loads((EXAMPLES / "polymer.json").read_bytes())
POINT = {"time": 45, "temperature": 85, "catalyst": 2.5}
# The environment of a server that knows only `fit`, `optimize` and the trial kinds.
TRIAL = {
    "PYTHONPATH": os.pathsep.join(
        [str(Path(__file__).with_name("trial")), *filter(None, [os.environ.get("PYTHONPATH")])]
    )
}


@cache
def _shared_server():
    # Pytest makes a fixture anew for each module that imports it, so the server is kept here.
    cleanup = ExitStack()
    atexit.register(cleanup.close)
    return cleanup.enter_context(live_server())


@pytest.fixture(scope="session")
def embedded():
    """One embedded server with default settings, shared by all tests. Create no key on it."""
    return _shared_server()


def require_stack():
    if missing := missing_programs():
        unavailable(f"{' and '.join(missing)} must be installed")


def polymer_request(server, **changes):
    return POLYMER | {"dataset": server.upload(POLYMER_CSV)} | changes


def problem(response, status, code):
    """Asserts that this is that problem, and returns its detail."""
    assert (response.status_code, response.json().get("code")) == (status, code), response.text
    assert response.headers["content-type"] == "application/problem+json"
    return response.json()["detail"]


def metric(server, name):
    lines = server.client.get("/metrics").text.splitlines()
    return next(float(line.split()[-1]) for line in lines if line.startswith(name))


def log_entries(program):
    """Over all of its starts."""
    return [json.loads(line) for line in program.log.read_text().splitlines() if line.startswith("{")]


def computing_process(journal, start=1):
    """The id of the process in which a trial job started for the `start`th time."""
    eventually(lambda: journal.exists() and len(journal.read_text().split()) >= start)
    return int(journal.read_text().split()[start - 1])
