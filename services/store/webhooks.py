"""The outboxes of webhooks. An analysis's falls due when it has ended, however it ended, and a line's at once."""

from collections.abc import Sequence
from typing import Any, Literal

from sqlalchemy import Connection, Row, Select, Table, Update, func, insert, null, select, update

from setpoint.services.records import UNFINISHED, WebhookDelivery
from setpoint.services.store.database import Now
from setpoint.services.store.resources import new_id, select_fields
from setpoint.services.store.schema import analyses, line_webhooks, webhooks

# Seconds before each further attempt: about two days in all.
RETRY_DELAYS = (1, 5, 30, 120, 600, 1800, 3600, 7200, 18000, 36000, 86400)
_SENDING_SECONDS = 60


def add(connection: Connection, analysis_id: str, url: str) -> None:
    connection.execute(insert(webhooks).values(analysis_id=analysis_id, **_address(url)))


def add_for_line(connection: Connection, line: int, url: str, event: str) -> None:
    connection.execute(insert(line_webhooks).values(id=new_id(), line=line, event=event, **_address(url)))


def find(connection: Connection, analysis_id: str) -> WebhookDelivery | None:
    query = select_fields(webhooks, WebhookDelivery).where(webhooks.c.analysis_id == analysis_id)
    row = connection.execute(query).first()
    return WebhookDelivery(**row._asdict()) if row else None


def due(connection: Connection, most_each: int) -> Sequence[Row[Any]]:
    """The first few for each receiver, so that one's backlog hides no other's. Only a line's has an `event`."""
    about = analyses.c["id", "kind", "labels", "finished_at"]
    ended = (
        select(webhooks, *about, analyses.c.status.label("ending"), null().label("event"))
        .join(analyses)
        .where(analyses.c.status.not_in(UNFINISHED))
    )
    return [
        *_first_few(connection, webhooks, ended, most_each),
        *_first_few(connection, line_webhooks, select(line_webhooks), most_each),
    ]


def _first_few(connection: Connection, outbox: Table, query: Select[Any], count: int) -> Sequence[Row[Any]]:
    order = outbox.c.attempts, outbox.c.due_at
    place = func.row_number().over(partition_by=outbox.c.receiver, order_by=order)
    waiting = (
        query.add_columns(place.label("place"))
        .where(outbox.c.status == "pending", outbox.c.due_at <= Now())
        .subquery()
    )
    first_few = select(waiting).where(waiting.c.place <= count)
    return connection.execute(first_few.order_by(waiting.c.place, waiting.c.attempts, waiting.c.due_at)).all()


def take(connection: Connection, webhook: Row[Any]) -> bool:
    """False if another process took this attempt first."""
    change = _update(webhook).filter_by(attempts=webhook.attempts)
    taken = change.values(attempts=webhook.attempts + 1, due_at=Now() + _SENDING_SECONDS)
    return connection.execute(taken).rowcount > 0


def end(connection: Connection, webhook: Row[Any], status: Literal["delivered", "abandoned"]) -> None:
    connection.execute(_update(webhook).values(status=status))


def retry(connection: Connection, webhook: Row[Any], asked_seconds: float = 0) -> None:
    """No sooner than the receiver asked, up to the longest delay."""
    if webhook.attempts >= len(RETRY_DELAYS):
        end(connection, webhook, "abandoned")
        return
    delay = max(RETRY_DELAYS[webhook.attempts], min(asked_seconds, RETRY_DELAYS[-1]))
    connection.execute(_update(webhook).values(due_at=Now() + delay))


def _update(webhook: Row[Any]) -> Update:
    if webhook.event is None:
        return update(webhooks).filter_by(analysis_id=webhook.id)
    return update(line_webhooks).filter_by(id=webhook.id)


def _address(url: str) -> dict[str, str]:
    return {"url": url, "receiver": url.partition("?")[0]}
