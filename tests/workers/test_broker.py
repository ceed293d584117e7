"""Broker addresses, against real Redis servers."""

import os
import subprocess
from contextlib import ExitStack

import pytest
import redis
from kombu import pools

from benchmarks.live import Program
from benchmarks.stack import Redis, free_port
from setpoint.services.dispatch import BrokerDown
from setpoint.services.errors import SetupError
from setpoint.workers.broker import CeleryBroker
from tests.e2e.fixtures import require_stack


@pytest.fixture(autouse=True)
def no_earlier_connections():
    """Kombu shares them between addresses that differ only in their TLS options."""
    pools.reset()


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    """Redis, with a second port for TLS under a certificate for 127.0.0.1 alone, and a Sentinel of it."""
    require_stack()
    folder, tls_port, sentinel_port = tmp_path_factory.mktemp("redis"), free_port(), free_port()
    make = "req -x509 -newkey rsa:2048 -nodes -keyout key -out certificate -subj /CN=redis"
    subprocess.run(
        ["openssl", *make.split(), "-addext", "subjectAltName=IP:127.0.0.1"], cwd=folder, check=True
    )
    tls = f"--tls-port {tls_port} --tls-cert-file certificate --tls-key-file key --tls-auth-clients no"
    with ExitStack() as cleanup:
        server = Redis(
            folder, ["redis-server", "--save", "", "--requirepass", "secret", *tls.split()], "secret"
        )
        cleanup.callback(server.kill)
        (folder / "sentinel.conf").write_text(
            f"bind 127.0.0.1\nport {sentinel_port}\nrequirepass watcher\n"
            f"sentinel monitor plant 127.0.0.1 {server.port} 1\nsentinel auth-pass plant secret\n"
        )
        sentinel = Program(
            ["redis-server", "sentinel.conf", "--sentinel"], folder / "sentinel.log", os.environ
        )
        cleanup.callback(sentinel.kill)
        sentinel.await_output(r"\+monitor")
        yield {
            "plain": server.url,
            "tls": f"rediss://:secret@127.0.0.1:{tls_port}/0",
            "misnamed": f"rediss://:secret@localhost:{tls_port}/0",
            "certificate": folder / "certificate",
            "sentinels": ";".join(
                f"sentinel://:secret@127.0.0.1:{port}/0" for port in (free_port(), sentinel_port)
            ),
        }


@pytest.mark.parametrize(
    "url",
    [
        "{plain}",
        "{tls}?ssl_ca_certs={certificate}",
        "{tls}?ssl_cert_reqs=none",
        "{sentinels}?master_name=plant&sentinel_password=watcher",
    ],
)
def test_a_job_reaches_redis_whatever_celery_is_told_elsewhere(servers, url, monkeypatch):
    for name in ("CELERY_BROKER_URL", "CELERY_BROKER_WRITE_URL"):
        monkeypatch.setenv(name, "memory://")
    broker = CeleryBroker(url.format(**servers))
    broker.publish("job", "quick")
    assert not broker.is_empty("quick")
    with redis.from_url(servers["plain"]) as client:
        assert client.delete("setpoint.quick") == 1


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("{tls}", "certificate is not trusted"),
        ("{misnamed}?ssl_ca_certs={certificate}", "certificate is not trusted"),
        ("{tls}?ssl_ca_certs=absent.pem", "names no file"),
        ("{plain}99", "database's number"),
        ("{plain}x", "cannot be used"),
        ("{plain}?nonsense=1", "cannot be used"),
        ("{sentinels}", "master_name"),
        ("{sentinels}?master_name=plant", "refuses the password"),
        ("{sentinels}?master_name=plan&sentinel_password=watcher", "master's name"),
        ("redis://127.0.0.1:port/0", "must look like"),
        ("memory://", "must look like"),
        ("secret", "must look like"),
    ],
)
def test_an_address_that_can_never_work_is_refused(servers, url, cause):
    with pytest.raises(SetupError, match=cause) as refusal:
        CeleryBroker(url.format(**servers)).check_settings()
    assert "secret" not in str(refusal.value)


def test_a_broker_that_is_away_may_come_back():
    broker = CeleryBroker(f"redis://127.0.0.1:{free_port()}/0")
    broker.check_settings()
    with pytest.raises(BrokerDown, match="does not answer"):
        broker.publish("job", "quick")
