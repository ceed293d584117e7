"""Postgres, Redis, the API and workers on loopback, each started afresh with a password of its own."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

from benchmarks.live import SETPOINT, Program, Server, environment_with, live_server

_POSTGRES_READY = "ready to accept connections"


def postgres_programs() -> Path | None:
    """Debian keeps them off the PATH."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return Path(found).resolve().parent if found else None


def _pgbouncer() -> str | None:
    return shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")


def _unprivileged() -> dict[str, str]:
    """Postgres and PgBouncer refuse to run as root."""
    return {"user": "nobody"} if os.geteuid() == 0 else {}


def missing_programs() -> list[str]:
    found = {
        "Postgres": postgres_programs(),
        "Redis": shutil.which("redis-server"),
        "PgBouncer": _pgbouncer(),
    }
    return [name for name, path in found.items() if not path]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Postgres(Program):
    def __init__(self, folder: Path, user: str, password: str, database: str) -> None:
        programs, self.port = postgres_programs(), free_port()
        assert programs
        self.url = f"postgresql://{user}:{password}@127.0.0.1:{self.port}/{database}"
        (folder / "password").write_text(password)
        if owner := _unprivileged():
            shutil.chown(folder, "nobody")
        initdb = [programs / "initdb", "-D", "data", "-U", user, "-A", "scram-sha-256", "--pwfile=password"]
        subprocess.run(
            [*initdb, "--no-sync", "--no-locale", "-E", "UTF8"],
            cwd=folder,
            check=True,
            capture_output=True,
            **owner,
        )
        command = [
            str(programs / "postgres"),
            "-D",
            "data",
            "-h",
            "127.0.0.1",
            "-p",
            str(self.port),
            "-k",
            "",
        ]
        super().__init__(command, folder / "postgres.log", os.environ, **owner)
        first = self.url.rpartition("/")[0] + "/postgres"
        subprocess.run([programs / "createdb", f"--maintenance-db={first}", database], check=True)

    def start(self) -> None:
        super().start()
        self.await_output(_POSTGRES_READY)

    def stop(self) -> int:
        """Without waiting for its clients to leave."""
        self.process.send_signal(signal.SIGINT)
        return self.process.wait(60)


class PgBouncer(Program):
    """In transaction mode, handing each transaction another connection than the last."""

    def __init__(self, postgres: Postgres) -> None:
        folder, direct, port = postgres.log.parent, urlsplit(postgres.url), free_port()
        self.url = postgres.url.replace(f":{postgres.port}/", f":{port}/")
        (folder / "users").write_text(f'"{direct.username}" "{direct.password}"\n')
        (folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = scram-sha-256\nauth_file = users\npool_mode = transaction\n"
            "default_pool_size = 5\nserver_round_robin = 1\nserver_login_retry = 1\n"
        )
        super().__init__(
            [str(_pgbouncer()), "pgbouncer.ini"], folder / "pgbouncer.log", os.environ, **_unprivileged()
        )
        self.await_output("process up")


class Redis(Program):
    def __init__(self, folder: Path, command: Sequence[str], password: str) -> None:
        self.port = free_port()
        self.url = f"redis://:{password}@127.0.0.1:{self.port}/0"
        super().__init__(
            [*command, "--bind", "127.0.0.1", "--port", str(self.port)], folder / "redis.log", os.environ
        )

    def start(self) -> None:
        super().start()
        self.await_output("Ready to accept connections")


class Worker(Program):
    def await_ready(self) -> None:
        self.await_output("worker_ready" if "--queue" in self.command else "(?s)worker_ready.*worker_ready")


@dataclass
class Stack:
    postgres: Postgres
    redis: Redis
    server: Server
    _cleanup: ExitStack
    workers: list[Worker] = field(default_factory=list)

    def add_worker(self, *arguments: str) -> Worker:
        log = self.server.log.with_name(f"worker{len(self.workers)}.log")
        self.workers.append(worker := Worker([*SETPOINT, "worker", *arguments], log, self.server.environment))
        self._cleanup.callback(worker.stop)
        return worker


@contextmanager
def postgres_server(
    user: str = "setpoint", password: str = "", database: str = "setpoint"
) -> Iterator[Postgres]:
    with TemporaryDirectory() as folder:
        postgres = Postgres(Path(folder), user, password or secrets.token_hex(16), database)
        try:
            yield postgres
        finally:
            postgres.stop()


@contextmanager
def live_stack(
    workers: int = 1, environment: Mapping[str, str] = {}, pooled: bool = False, **settings: object
) -> Iterator[Stack]:
    """`pooled` puts PgBouncer in front of Postgres."""
    with ExitStack() as cleanup:
        postgres, password = cleanup.enter_context(postgres_server()), secrets.token_hex(16)
        folder = Path(cleanup.enter_context(TemporaryDirectory()))
        redis = Redis(folder, ["redis-server", "--save", "", "--requirepass", password], password)
        cleanup.callback(redis.kill)
        settings |= {"database_url": postgres.url, "broker_url": redis.url}
        if pooled:
            cleanup.callback((pooler := PgBouncer(postgres)).kill)
            settings["database_url"] = pooler.url
        subprocess.run(
            [*SETPOINT, "migrate"], env=environment_with(**settings), check=True, capture_output=True
        )
        stack = Stack(
            postgres, redis, cleanup.enter_context(live_server(environment=environment, **settings)), cleanup
        )
        for worker in [stack.add_worker() for _ in range(workers)]:
            worker.await_ready()
        yield stack
