"""Docker Compose reads the file; its commands and settings then run natively, with loopback addresses."""

import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import tomllib
from contextlib import ExitStack
from pathlib import Path

import pytest

from benchmarks.live import Server, environment_with
from benchmarks.stack import Redis, Worker, free_port, postgres_programs, postgres_server
from tests.e2e.fixtures import polymer_request, problem, require_stack
from tests.support import ROOT, unavailable

DOCKERFILE = (ROOT / "Dockerfile").read_text()


def compose_client():
    for command in (["docker-compose"], ["docker", "compose"]):
        if (
            shutil.which(command[0])
            and subprocess.run([*command, "version"], capture_output=True).returncode == 0
        ):
            return command
    return unavailable("Docker Compose must be installed")


def configuration(folder, **variables):
    """Read from a copy, away from any .env of the developer's."""
    shutil.copy(ROOT / "docker-compose.yml", folder)
    (folder / ".env").write_text("".join(f"{name}={value}\n" for name, value in variables.items()))
    environment = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}
    command = [*compose_client(), "config", "--format", "json"]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


@pytest.fixture
def services(tmp_path):
    passwords = {name: secrets.token_hex(16) for name in ("POSTGRES_PASSWORD", "REDIS_PASSWORD")}
    read = configuration(tmp_path, SETPOINT_MAX_UPLOAD_MB=1, **passwords)
    assert read.returncode == 0, read.stderr
    return json.loads(read.stdout)["services"]


@pytest.mark.parametrize(
    ("given", "missing"), [("POSTGRES_PASSWORD", "REDIS_PASSWORD"), ("REDIS_PASSWORD", "POSTGRES_PASSWORD")]
)
def test_there_is_no_default_password(tmp_path, given, missing):
    read = configuration(tmp_path, **{given: "x"})
    assert read.returncode != 0 and missing in read.stderr


def test_only_the_api_is_published_and_only_on_loopback(services):
    published = {
        name: [port["host_ip"] for port in each["ports"]]
        for name, each in services.items()
        if "ports" in each
    }
    assert published == {"api": ["127.0.0.1"]}


def test_the_image_is_not_root_and_is_built_from_every_package():
    assert re.findall(r"^USER (\S+)", DOCKERFILE, re.MULTILINE) == ["10001"]
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    copied = re.findall(r"^!(\S+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    assert set(project["tool"]["setuptools"]["package-dir"].values()) <= set(copied)


def test_its_commands_and_settings_make_a_working_service(services, tmp_path):
    require_stack()
    [entry_point] = json.loads(re.search(r"^ENTRYPOINT (.*)", DOCKERFILE, re.MULTILINE)[1])
    programs = os.pathsep.join(
        [str(Path(sys.executable).parent), str(postgres_programs()), os.environ["PATH"]]
    )
    with ExitStack() as cleanup:
        given = services["postgres"]["environment"]
        postgres = cleanup.enter_context(
            postgres_server(*(given[f"POSTGRES_{name}"] for name in ("USER", "PASSWORD", "DB")))
        )
        redis = Redis(tmp_path, services["redis"]["command"], "")
        cleanup.callback(redis.kill)
        moves = {"postgres:5432": f"127.0.0.1:{postgres.port}", "redis:6379": f"127.0.0.1:{redis.port}"}
        moves |= {"5432": str(postgres.port), "8000": str(free_port())}

        def moved(text):
            return re.sub(rf"\b({'|'.join(moves)})\b", lambda found: moves[found[0]], text)

        def native(name):
            settings = {key: moved(value) for key, value in services[name]["environment"].items()}
            return [entry_point, *map(moved, services[name]["command"])], environment_with() | settings | {
                "PATH": programs
            }

        def healthy(name):
            command = list(map(moved, services[name]["healthcheck"]["test"][1:]))
            return (
                subprocess.run(command, env=os.environ | {"PATH": programs}, capture_output=True).returncode
                == 0
            )

        def start(program, name, log):
            command, environment = native(name)
            cleanup.callback((started := program(command, tmp_path / log, environment)).stop)
            return started

        assert healthy("postgres") and not healthy("api")
        command, environment = native("migrate")
        subprocess.run(command, env=environment, check=True)
        api, worker = start(Server, "api", "api.log"), start(Worker, "worker", "worker.log")
        api.await_ready()
        assert healthy("api")

        # It does not listen on loopback alone, so even a local caller needs a key.
        problem(api.client.get("/v1/datasets"), 401, "key_required")
        api.client.headers["Authorization"] = f"Bearer {api.create_key('mes')}"
        assert api.analyse("optimize", polymer_request(api))["status"] == "succeeded"
        problem(api.client.post("/v1/datasets", content=b"1" * (2**20 + 1)), 413, "too_large")
        assert (worker.stop(), api.stop()) == (0, 0)
