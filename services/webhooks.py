"""Sends signed webhooks (standardwebhooks.com), only to the hosts that the operator lists."""

import logging
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from typing import Any

import httpx
from pydantic_core import to_json
from sqlalchemy import Row
from standardwebhooks import Webhook

from setpoint.models_core.domain.notices import InputError
from setpoint.services.errors import SetupError
from setpoint.services.logs import log
from setpoint.services.store import webhooks
from setpoint.services.store.database import Database

_AT_ONCE = 8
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
    def __init__(self, database: Database, hosts: list[str], secret: str) -> None:
        self._database = database
        self._hosts = hosts
        self._signer = _signer(secret)
        self._client = httpx.Client(timeout=_PATIENCE_SECONDS, follow_redirects=False)

    def send_webhooks(self) -> None:
        while due := self._due():
            with ThreadPoolExecutor(_AT_ONCE) as pool:
                list(pool.map(self._attempt, due))

    def _due(self) -> list[Row[Any]]:
        with self._database.reading() as connection:
            return list(webhooks.due(connection, _AT_ONCE))

    def _attempt(self, webhook: Row[Any]) -> None:
        with self._database.writing() as connection:
            if not webhooks.take(connection, webhook):
                return
        try:
            require_listed(webhook.url, self._hosts)
            answer = self._post(webhook)
            delivered, outcome = answer.is_success, str(answer.status_code)
        except (httpx.HTTPError, InputError) as error:
            delivered, outcome = False, repr(error)
        level = logging.INFO if delivered else logging.WARNING
        log("webhook_sent", level, job_id=webhook.analysis_id, attempt=webhook.attempts + 1, outcome=outcome)
        with self._database.writing() as connection:
            webhooks.settle(connection, webhook, delivered)

    def _post(self, webhook: Row[Any]) -> httpx.Response:
        body, now = _event(webhook), datetime.now(UTC)
        headers = {
            "content-type": "application/json",
            "webhook-id": webhook.analysis_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(webhook.analysis_id, now, body),
        }
        # Streamed, so that the receiver's answer is never read.
        with self._client.stream("POST", webhook.url, content=body, headers=headers) as answer:
            return answer


def _event(webhook: Row[Any]) -> bytes:
    about = {
        "id": webhook.analysis_id,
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
