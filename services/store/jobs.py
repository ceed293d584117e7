"""The rules that make a job end exactly once, as a few conditional statements.

A claim takes a lease and an attempt number. Every later write names that attempt, so a worker that was
given up for lost changes nothing when it comes back.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, and_, case, func, or_, select, update

from setpoint.services.records import Failure, Provenance, versions
from setpoint.services.settings import Queue
from setpoint.services.store.database import Now
from setpoint.services.store.schema import analyses

MOST_CRASHES = 3
CRASHED = Failure(
    code="crashed",
    detail=f"The computation was interrupted {MOST_CRASHES} times. The operator's log has the cause.",
)

_QUEUED = analyses.c.status == "queued"
_RUNNING = analyses.c.status == "running"
_BACK_IN_QUEUE = {"status": "queued", "progress": 0, "published_at": None, "lease_until": None}


@dataclass(frozen=True)
class Claim:
    id: str
    attempts: int
    kind: str
    request: str
    dataset_id: str | None
    model_id: str | None
    labels: dict[str, str]
    provenance: dict[str, Any]

    @property
    def held(self) -> ColumnElement[bool]:
        return and_(analyses.c.id == self.id, analyses.c.attempts == self.attempts, _RUNNING)


def claim(connection: Connection, id: str, queue: Queue, lease_seconds: float) -> Claim | None:
    """None if the job was cancelled, or taken already: a duplicate message does nothing."""
    row = connection.execute(
        update(analyses)
        .where(analyses.c.id == id, analyses.c.queue == queue, _QUEUED)
        .values(
            status="running",
            attempts=analyses.c.attempts + 1,
            started_at=Now(),
            lease_until=Now() + lease_seconds,
        )
        .returning(*(analyses.c[name] for name in Claim.__annotations__))
    ).first()
    return Claim(*row) if row else None


def heartbeat(connection: Connection, job: Claim, progress: float, lease_seconds: float) -> bool:
    """False once the job is cancelled or belongs to another worker."""
    return _change(connection, job.held, progress=progress, lease_until=Now() + lease_seconds) > 0


def succeed(connection: Connection, job: Claim, summary: str, result: str, notices: str) -> bool:
    # After an upgrade, a job may be computed by a later version than the one that accepted it.
    provenance = Provenance(**job.provenance).replace(versions=versions()).model_dump()
    ending = {"status": "succeeded", "progress": 1, "finished_at": Now(), "provenance": provenance}
    return _change(connection, job.held, summary=summary, result=result, notices=notices, **ending) > 0


def fail(connection: Connection, which: ColumnElement[bool], failure: Failure) -> int:
    return _change(connection, which, status="failed", error=failure.model_dump(), finished_at=Now())


def release(connection: Connection, job: Claim, queue: Queue) -> int:
    """Hands a sound job back; it does not count as a crash."""
    return _change(connection, job.held, queue=queue, **_BACK_IN_QUEUE)


def crash(connection: Connection, which: ColumnElement[bool]) -> int:
    """Queues the jobs again, unless they have crashed too often."""
    failed = fail(connection, which & (analyses.c.crashes >= MOST_CRASHES - 1), CRASHED)
    return failed + _change(connection, which, crashes=analyses.c.crashes + 1, **_BACK_IN_QUEUE)


def recover_expired(connection: Connection) -> int:
    return crash(connection, _RUNNING & (analyses.c.lease_until < Now()))


def recover_all(connection: Connection) -> int:
    """For a server that runs its own jobs and has just started: nothing can be running or published."""
    _change(connection, _QUEUED, published_at=None)
    return crash(connection, _RUNNING)


def unpublished(connection: Connection, queue: Queue, empty: bool, grace_seconds: float) -> Sequence[str]:
    """Waiting jobs with no message, oldest first.

    Age alone shows nothing in a busy queue. A message is lost if the queue is empty, or if a job that was
    published later has started.
    """
    in_queue = analyses.c.queue == queue
    latest_started = select(func.max(analyses.c.published_at)).where(_RUNNING, in_queue).correlate(None)
    horizon = Now() if empty else latest_started.scalar_subquery()
    lost = or_(analyses.c.published_at.is_(None), analyses.c.published_at < horizon - grace_seconds)
    query = select(analyses.c.id).where(_QUEUED, in_queue, lost).order_by(analyses.c.seq).limit(1000)
    return connection.scalars(query).all()


def mark_published(connection: Connection, ids: Sequence[str], published: bool) -> None:
    _change(connection, analyses.c.id.in_(ids) & _QUEUED, published_at=Now() if published else None)


@dataclass(frozen=True)
class Backlog:
    queued: int
    running: int
    oldest_seconds: float


def backlog(connection: Connection, queue: Queue) -> Backlog:
    waited = case((_QUEUED, Now() - analyses.c.created_at))
    query = select(func.count(waited), func.count(case((_RUNNING, 1))), func.coalesce(func.max(waited), 0))
    return Backlog(*connection.execute(query.where(_QUEUED | _RUNNING, analyses.c.queue == queue)).one())


def _change(connection: Connection, which: ColumnElement[bool], **values: Any) -> int:
    return connection.execute(update(analyses).where(which).values(**values)).rowcount
