"""The outbox of webhooks. A row falls due when its analysis has ended, however it ended."""

from collections.abc import Sequence
from typing import Any, Literal

from sqlalchemy import Connection, Row, func, insert, select, update

from setpoint.services.records import UNFINISHED, WebhookDelivery
from setpoint.services.store.database import Now
from setpoint.services.store.resources import select_fields
from setpoint.services.store.schema import analyses, webhooks

# Seconds before each further attempt: about two days in all.
RETRY_DELAYS = (1, 5, 30, 120, 600, 1800, 3600, 7200, 18000, 36000, 86400)
_SENDING_SECONDS = 60


def add(connection: Connection, analysis_id: str, url: str) -> None:
    connection.execute(
        insert(webhooks).values(analysis_id=analysis_id, url=url, receiver=url.partition("?")[0])
    )


def find(connection: Connection, analysis_id: str) -> WebhookDelivery | None:
    query = select_fields(webhooks, WebhookDelivery).where(webhooks.c.analysis_id == analysis_id)
    row = connection.execute(query).first()
    return WebhookDelivery(**row._asdict()) if row else None


def due(connection: Connection, most_each: int) -> Sequence[Row[Any]]:
    """The first few for each receiver, so that one's backlog hides no other's."""
    about = analyses.c["kind", "labels", "finished_at"]
    order = webhooks.c.attempts, webhooks.c.due_at
    place = func.row_number().over(partition_by=webhooks.c.receiver, order_by=order)
    waiting = (
        select(webhooks, *about, analyses.c.status.label("ending"), place.label("place"))
        .join(analyses)
        .where(webhooks.c.status == "pending", webhooks.c.due_at <= Now())
        .where(analyses.c.status.not_in(UNFINISHED))
        .subquery()
    )
    first_few = select(waiting).where(waiting.c.place <= most_each)
    return connection.execute(first_few.order_by(waiting.c.place, waiting.c.attempts, waiting.c.due_at)).all()


def take(connection: Connection, webhook: Row[Any]) -> bool:
    """False if another process took this attempt first."""
    change = update(webhooks).filter_by(analysis_id=webhook.analysis_id, attempts=webhook.attempts)
    taken = change.values(attempts=webhook.attempts + 1, due_at=Now() + _SENDING_SECONDS)
    return connection.execute(taken).rowcount > 0


def end(connection: Connection, webhook: Row[Any], status: Literal["delivered", "abandoned"]) -> None:
    connection.execute(update(webhooks).filter_by(analysis_id=webhook.analysis_id).values(status=status))


def retry(connection: Connection, webhook: Row[Any], asked_seconds: float = 0) -> None:
    """No sooner than the receiver asked, up to the longest delay."""
    if webhook.attempts >= len(RETRY_DELAYS):
        end(connection, webhook, "abandoned")
        return
    delay = max(RETRY_DELAYS[webhook.attempts], min(asked_seconds, RETRY_DELAYS[-1]))
    connection.execute(
        update(webhooks).filter_by(analysis_id=webhook.analysis_id).values(due_at=Now() + delay)
    )
