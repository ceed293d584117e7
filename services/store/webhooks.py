"""The outbox of webhooks. A row falls due when its analysis has ended, however it ended."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row, insert, select, update

from setpoint.services.records import UNFINISHED, WebhookDelivery
from setpoint.services.store.database import Now
from setpoint.services.store.resources import select_fields
from setpoint.services.store.schema import analyses, webhooks

# Seconds before each further attempt: about two days in all.
RETRY_DELAYS = (1, 5, 30, 120, 600, 1800, 3600, 7200, 18000, 36000, 86400)
_SENDING_SECONDS = 60


def add(connection: Connection, analysis_id: str, url: str) -> None:
    connection.execute(insert(webhooks).values(analysis_id=analysis_id, url=url))


def find(connection: Connection, analysis_id: str) -> WebhookDelivery | None:
    query = select_fields(webhooks, WebhookDelivery).where(webhooks.c.analysis_id == analysis_id)
    row = connection.execute(query).first()
    return WebhookDelivery(**row._asdict()) if row else None


def due(connection: Connection, most: int) -> Sequence[Row[Any]]:
    about = analyses.c["kind", "labels", "finished_at"]
    return connection.execute(
        select(webhooks, *about, analyses.c.status.label("ending"))
        .join(analyses)
        .where(webhooks.c.status == "pending", webhooks.c.due_at <= Now())
        .where(analyses.c.status.not_in(UNFINISHED))
        .order_by(webhooks.c.attempts, webhooks.c.due_at)
        .limit(most)
    ).all()


def take(connection: Connection, webhook: Row[Any]) -> bool:
    """False if another process took this attempt first."""
    change = update(webhooks).filter_by(analysis_id=webhook.analysis_id, attempts=webhook.attempts)
    taken = change.values(attempts=webhook.attempts + 1, due_at=Now() + _SENDING_SECONDS)
    return connection.execute(taken).rowcount > 0


def settle(connection: Connection, webhook: Row[Any], delivered: bool) -> None:
    change = update(webhooks).filter_by(analysis_id=webhook.analysis_id)
    if delivered or webhook.attempts >= len(RETRY_DELAYS):
        connection.execute(change.values(status="delivered" if delivered else "abandoned"))
    else:
        connection.execute(change.values(due_at=Now() + RETRY_DELAYS[webhook.attempts]))
