"""Sends signed webhooks (standardwebhooks.com), only to the hosts that the operator lists."""

import asyncio
import logging
import time
from datetime import UTC, datetime
from email.utils import mktime_tz, parsedate_tz
from http import HTTPStatus
from threading import Event, Thread
from typing import Any
from urllib.parse import urlsplit

import httpx
from pydantic_core import to_json
from sqlalchemy import Connection, Row
from standardwebhooks import Webhook

from setpoint.models_core.domain.notices import InputError
from setpoint.services.background import surviving
from setpoint.services.errors import SetupError
from setpoint.services.logs import log
from setpoint.services.store import webhooks
from setpoint.services.store.database import Database

# A receiver is a URL without its query.
_MOST_FOR_A_RECEIVER, _MOST_FOR_A_HOST = 4, 32
_PATIENCE_SECONDS = 10
_DEFAULT_PORTS = {"http": 80, "https": 443}
_SHORTEST_SECRET = 32


def require_listed(url: str, hosts: list[str]) -> None:
    """A host that is listed without a port allows only the standard ones."""
    try:
        # The parser that will send it, so that the two cannot disagree about the host.
        target = httpx.URL(url)
    except (httpx.InvalidURL, UnicodeError) as error:
        raise InputError("invalid_webhook", f"`webhook` is not a URL: {error}") from None
    if target.scheme not in _DEFAULT_PORTS or target.userinfo:
        raise InputError("invalid_webhook", "`webhook` must be an http or https URL, without a password.")
    place = target.netloc.decode()
    spellings = {place} if target.port else {place, f"{place}:{_DEFAULT_PORTS[target.scheme]}"}
    if spellings.isdisjoint(host.lower() for host in hosts):
        raise InputError(
            "webhook_host_not_allowed", f"Ask the operator to add '{place}' to SETPOINT_WEBHOOK_HOSTS."
        )


class WebhookSender:
    """Each delivery has a thread, and each receiver and host only a share of them."""

    def __init__(self, database: Database, hosts: list[str], secret: str) -> None:
        self._database = database
        self._hosts = hosts
        self._signer = _signer(secret)
        self._tls = httpx.create_ssl_context()
        self._sending: dict[Thread, str] = {}
        self._ended = Event()

    def send_webhooks(self) -> None:
        """Goes on for as long as deliveries end quickly, which makes room for more."""
        while self._start_due() and self._ended.wait(0.1):
            self._ended.clear()

    def _start_due(self) -> bool:
        with self._database.reading() as connection:
            due = webhooks.due(connection, _MOST_FOR_A_RECEIVER)
        self._sending = {thread: to for thread, to in self._sending.items() if thread.is_alive()}
        for webhook in due:
            if self._has_room(webhook.receiver) and self._take(webhook):
                thread = Thread(target=self._attempt, args=(webhook,), daemon=True)
                self._sending[thread] = webhook.receiver
                thread.start()
        return bool(due)

    def _has_room(self, receiver: str) -> bool:
        host = urlsplit(receiver).netloc
        on_host = [to for to in self._sending.values() if urlsplit(to).netloc == host]
        return len(on_host) < _MOST_FOR_A_HOST and on_host.count(receiver) < _MOST_FOR_A_RECEIVER

    def _take(self, webhook: Row[Any]) -> bool:
        with self._database.writing() as connection:
            return webhooks.take(connection, webhook)

    def _attempt(self, webhook: Row[Any]) -> None:
        with surviving("webhook"):
            try:
                require_listed(webhook.url, self._hosts)
                answer = asyncio.run(self._post(webhook))
                outcome = str(answer.status_code)
            except (httpx.HTTPError, InputError, TimeoutError) as error:
                answer, outcome = None, repr(error)
            level = logging.INFO if answer and answer.is_success else logging.WARNING
            log(
                "webhook_sent",
                level,
                job_id=webhook.id,
                attempt=webhook.attempts + 1,
                outcome=outcome,
            )
            with self._database.writing() as connection:
                _settle(connection, webhook, answer)
        self._ended.set()

    async def _post(self, webhook: Row[Any]) -> httpx.Response:
        body, now = webhook.event or _ending(webhook).decode(), datetime.now(UTC)
        headers = {
            "content-type": "application/json",
            "webhook-id": webhook.id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(webhook.id, now, body),
        }
        async with (
            # HTTPX's own timeouts start again at each byte.
            asyncio.timeout(_PATIENCE_SECONDS),
            httpx.AsyncClient(timeout=None, follow_redirects=False, verify=self._tls) as client,
            # Streamed, so that the receiver's answer is never read.
            client.stream("POST", webhook.url, content=body, headers=headers) as answer,
        ):
            return answer


def _settle(connection: Connection, webhook: Row[Any], answer: httpx.Response | None) -> None:
    if answer is None:
        webhooks.retry(connection, webhook)
    elif answer.is_success:
        webhooks.end(connection, webhook, "delivered")
    elif answer.status_code == HTTPStatus.GONE:
        webhooks.end(connection, webhook, "abandoned")
    else:
        webhooks.retry(connection, webhook, seconds_asked(answer.headers.get("retry-after", "")))


def seconds_asked(retry_after: str) -> float:
    """The header holds seconds or a date. Anything else asks for nothing."""
    if retry_after.isdecimal():
        return float(retry_after)
    try:
        return mktime_tz(date) - time.time() if (date := parsedate_tz(retry_after)) else 0
    except (ValueError, OverflowError):
        return 0


def _ending(webhook: Row[Any]) -> bytes:
    about = {
        "id": webhook.id,
        "kind": webhook.kind,
        "status": webhook.ending,
        "labels": webhook.labels,
    }
    ended_at = datetime.fromtimestamp(webhook.finished_at, UTC)
    return to_json({"type": f"analysis.{webhook.ending}", "timestamp": ended_at, "data": about})


def _signer(secret: str) -> Webhook:
    remedy = SetupError("Make SETPOINT_WEBHOOK_SECRET with `openssl rand -base64 32`.")
    if len(secret) < _SHORTEST_SECRET:
        raise remedy
    try:
        return Webhook(secret)
    except ValueError:
        raise remedy from None
