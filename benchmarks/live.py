"""A live Setpoint, started as its operator would start it, for benchmarks and tests.

with live_server() as server:
    dataset = server.upload(Path("examples/polymer.csv").read_bytes())
    analysis = server.analyse("optimize", request | {"dataset": dataset})
"""

import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import httpx

SETPOINT = (sys.executable, "-m", "setpoint")
Value = TypeVar("Value")


def eventually(condition: Callable[[], Value], seconds: float = 120) -> Value:
    """The first true value of `condition`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Still not so after {seconds} s.")
        time.sleep(0.05)
    return value


def environment_with(**settings: object) -> dict[str, str]:
    """Ours, with only these SETPOINT_ variables: a developer's own database must never be touched."""
    ours = {name: value for name, value in os.environ.items() if not name.startswith("SETPOINT_")}
    return ours | {f"SETPOINT_{name.upper()}": str(value) for name, value in settings.items()}


class Program:
    """A process whose output goes to a file, and which can be started again."""

    def __init__(
        self, command: Sequence[str], log: Path, environment: Mapping[str, str], **options: Any
    ) -> None:
        self.command, self.log, self.environment = list(command), log, environment
        self._options = options
        self.start()

    def start(self) -> None:
        with self.log.open("ab") as log:
            self._log_start = log.tell()
            self.process = subprocess.Popen(
                self.command,
                stdout=log,
                stderr=log,
                env=self.environment,
                cwd=self.log.parent,
                **self._options,
            )

    def output(self) -> str:
        """Since the last start."""
        return self.log.read_bytes()[self._log_start :].decode(errors="replace")

    def await_output(self, pattern: str) -> re.Match[str]:
        eventually(lambda: re.search(pattern, self.output()) or self.process.poll() is not None)
        if not (found := re.search(pattern, self.output())):
            raise RuntimeError(f"{self.command} ended with:\n{self.output()}")
        return found

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def stop(self) -> int:
        self.process.terminate()
        try:
            return self.process.wait(30)
        finally:
            self.kill()


class Server(Program):
    url: str
    client: httpx.Client

    def await_ready(self) -> None:
        self.url = self.await_output(r"serving at (\S+) ")[1]
        self.client = httpx.Client(base_url=self.url, timeout=120, trust_env=False)
        self.client.get("/readyz").raise_for_status()

    def run(self, *arguments: str) -> str:
        """The output of another `setpoint` command on this server's database."""
        return subprocess.check_output([*SETPOINT, *arguments], env=self.environment, text=True).strip()

    def create_key(self, name: str, *options: str) -> str:
        """From now on the server refuses callers without a key."""
        return self.run("keys", "create", name, *options)

    def upload(self, data: bytes, **parameters: Any) -> str:
        return _accepted(self.client.post("/v1/datasets", content=data, params=parameters))["id"]

    def submit(self, kind: str, request: Mapping[str, Any], **parameters: Any) -> dict[str, Any]:
        return _accepted(self.client.post(f"/v1/analyses/{kind}", json=request, params=parameters))

    def poll(self, analysis: Mapping[str, Any], wait: float = 0) -> dict[str, Any]:
        return _accepted(self.client.get(f"/v1/analyses/{analysis['kind']}/{analysis['id']}?wait={wait}"))

    def analyse(self, kind: str, request: Mapping[str, Any]) -> dict[str, Any]:
        """The analysis once it has ended."""
        analysis = self.submit(kind, request, wait=60)
        while analysis["status"] in ("queued", "running"):
            analysis = self.poll(analysis, wait=60)
        return analysis


def _accepted(response: httpx.Response) -> dict[str, Any]:
    if response.is_error:
        raise RuntimeError(f"{response.status_code}: {response.text}")
    return response.json()


@contextmanager
def live_server(*arguments: str, environment: Mapping[str, str] = {}, **settings: object) -> Iterator[Server]:
    """`setpoint serve` on a free port, in a folder of its own. Settings are named as in `Settings`."""
    with TemporaryDirectory() as folder:
        variables = environment_with(**{"data_dir": Path(folder, "data"), **settings}) | dict(environment)
        server = Server([*SETPOINT, "serve", "--port", "0", *arguments], Path(folder, "serve.log"), variables)
        try:
            server.await_ready()
            yield server
        finally:
            server.stop()
