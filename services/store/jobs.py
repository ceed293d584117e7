"""The rules that make a job end exactly once, as a few conditional statements.

A claim takes a lease and an attempt number. Every later write names that attempt, so a worker that was
given up for lost changes nothing when it comes back. A message only says that a queue has work:
which job starts is decided here, so that the keys take turns.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, and_, bindparam, case, false, func, select, update

from setpoint.services.records import Failure, Provenance, versions
from setpoint.services.settings import Queue
from setpoint.services.spool import Payload
from setpoint.services.store import documents
from setpoint.services.store.database import Now
from setpoint.services.store.schema import analyses, heartbeats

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
    crashes: int
    kind: str
    checked: bool
    dataset_id: str | None
    model_id: str | None
    labels: dict[str, str]
    provenance: dict[str, Any]

    @property
    def held(self) -> ColumnElement[bool]:
        return and_(analyses.c.id == self.id, analyses.c.attempts == self.attempts, _RUNNING)


def claim(connection: Connection, queue: Queue, worker_id: str, lease_seconds: float) -> Claim | None:
    """The job whose turn it is. None if none waits: a duplicate message does nothing."""
    while (id := connection.scalar(_NEXT_IN_TURN, {"queue": queue})) is not None:
        lease = {"worker_id": worker_id, "started_at": Now(), "lease_until": Now() + lease_seconds}
        this = analyses.c.id == id
        # Another worker may have come first.
        if _change(
            connection,
            this & _QUEUED & (analyses.c.queue == queue),
            status="running",
            attempts=analyses.c.attempts + 1,
            **lease,
        ):
            # SQLite has RETURNING only since 3.35.
            return Claim(
                *connection.execute(select(*analyses.c[tuple(Claim.__annotations__)]).where(this)).one()
            )
    return None


def _next_in_turn() -> Select[Any]:
    """The oldest job of the key that has the fewest running, or else has waited longest for a start."""
    queue = bindparam("queue", type_=analyses.c.queue.type)
    waiting = select(analyses.c.caller, func.min(analyses.c.seq).label("oldest"))
    keys = waiting.where(_QUEUED, analyses.c.queue == queue).group_by(analyses.c.caller).subquery()
    other = analyses.alias()
    of_key = other.c.caller == keys.c.caller, other.c.queue == queue
    running = select(func.count()).where(*of_key, other.c.status == "running").scalar_subquery()
    last_start = select(func.max(other.c.started_at)).where(*of_key).scalar_subquery()
    query = select(analyses.c.id).join(keys, analyses.c.seq == keys.c.oldest)
    return query.order_by(running, func.coalesce(last_start, 0), keys.c.oldest).limit(1)


_NEXT_IN_TURN = _next_in_turn()


def should_yield(connection: Connection, job: Claim, queue: Queue, waited_seconds: float) -> bool:
    """Whether this job should stop, because its key has more than its share of the slots and another waits.

    Only one job yields at a time: the latest of the key that has most. A key's only job yields once at most,
    so that it ends.
    """
    in_queue = analyses.c.queue == queue
    overdue = _QUEUED & (analyses.c.published_at < Now() - waited_seconds)
    waiting = connection.scalars(select(analyses.c.caller).where(overdue, in_queue).distinct()).all()
    query = select(*analyses.c["id", "caller", "started_at"]).where(_RUNNING, in_queue)
    running = connection.execute(query).all() if waiting else []
    if not running:
        return False
    shares = Counter(each.caller for each in running)
    latest = max(running, key=lambda each: (shares[each.caller], each.started_at))
    excess = shares[latest.caller] - min(shares[caller] for caller in waiting)
    return latest.id == job.id and (excess >= 2 or (excess == shares[latest.caller] and job.attempts == 1))


def heartbeat(connection: Connection, job: Claim, progress: float, lease_seconds: float) -> bool:
    """False once the job is cancelled or belongs to another worker."""
    return _change(connection, job.held, progress=progress, lease_until=Now() + lease_seconds) > 0


def succeed(connection: Connection, job: Claim, summary: str, outcome: Payload) -> bool:
    """`outcome` is a JSON object of `result` and `notices`."""
    # After an upgrade, a job may be computed by a later version than the one that accepted it.
    provenance = Provenance(**job.provenance).replace(versions=versions()).model_dump()
    ending = {"status": "succeeded", "progress": 1, "finished_at": Now(), "provenance": provenance}
    if not _change(connection, job.held, summary=summary, **ending):
        return False
    documents.add(connection, job.id, "outcome", outcome)
    return True


def fail(connection: Connection, which: ColumnElement[bool], failure: Failure) -> int:
    return _change(connection, which, status="failed", error=failure.model_dump(), finished_at=Now())


def release(connection: Connection, job: Claim, queue: Queue) -> int:
    """Hands a sound job back; it does not count as a crash."""
    return _change(connection, job.held, queue=queue, **_BACK_IN_QUEUE)


def crash(connection: Connection, which: ColumnElement[bool]) -> int:
    """Queues the jobs again, unless they have crashed too often."""
    failed = fail(connection, which & (analyses.c.crashes >= MOST_CRASHES - 1), CRASHED)
    return failed + _change(connection, which, crashes=analyses.c.crashes + 1, **_BACK_IN_QUEUE)


def recover_expired(connection: Connection, lease_seconds: float) -> int:
    """A job whose worker lives on did not crash it: the worker lost touch with the job, as in an outage."""
    expired = _RUNNING & (analyses.c.lease_until < Now())
    seen_at = select(heartbeats.c.seen_at).where(heartbeats.c.id == analyses.c.worker_id).scalar_subquery()
    lives_on = seen_at > analyses.c.lease_until - lease_seconds / 2
    return _change(connection, expired & lives_on, **_BACK_IN_QUEUE) + crash(connection, expired)


def renew_all(connection: Connection, lease_seconds: float) -> None:
    """After a time in which no worker could renew its lease."""
    _change(connection, _RUNNING, lease_until=Now() + lease_seconds)


def acquit(connection: Connection, job: Claim) -> None:
    """Its worker was cut off and not dead, so the lease that ran out was no crash."""
    unfinished = (analyses.c.id == job.id) & (_QUEUED | _RUNNING)
    _change(connection, unfinished & (analyses.c.crashes > job.crashes), crashes=analyses.c.crashes - 1)


def recover_all(connection: Connection) -> int:
    """For a server that runs its own jobs and has just started: nothing can be running or published."""
    _change(connection, _QUEUED, published_at=None)
    return crash(connection, _RUNNING)


def unpublished(connection: Connection, queue: Queue, empty: bool, grace_seconds: float) -> Sequence[str]:
    """Waiting jobs with no message, oldest first.

    Any message starts the job whose turn it is, so a lost one matters only once the queue is empty.
    """
    lost = analyses.c.published_at < Now() - grace_seconds if empty else false()
    query = select(analyses.c.id).where(
        _QUEUED, analyses.c.queue == queue, analyses.c.published_at.is_(None) | lost
    )
    return connection.scalars(query.order_by(analyses.c.seq).limit(1000)).all()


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
