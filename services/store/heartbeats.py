"""Who was last heard of, and when: each worker's queues, and the API's sweep for lost jobs."""

from sqlalchemy import Connection, delete, func, insert, select, update

from setpoint.services.store.database import Now
from setpoint.services.store.schema import heartbeats

BEAT_SECONDS = 2.0
_LIVE_SECONDS = 5 * BEAT_SECONDS
_FORGOTTEN_SECONDS = 3600
_SWEEP = "sweep"
_WORKER = heartbeats.c.queue.is_not(None)


def beat(connection: Connection, worker_id: str, queue: str) -> None:
    if not connection.execute(update(heartbeats).filter_by(id=worker_id).values(seen_at=Now())).rowcount:
        connection.execute(
            delete(heartbeats).where(_WORKER, heartbeats.c.seen_at < Now() - _FORGOTTEN_SECONDS)
        )
        connection.execute(insert(heartbeats).values(id=worker_id, queue=queue, seen_at=Now()))


def leave(connection: Connection, worker_id: str) -> None:
    connection.execute(delete(heartbeats).filter_by(id=worker_id))


def live_workers(connection: Connection) -> dict[str, int]:
    """By queue."""
    live = _WORKER, heartbeats.c.seen_at >= Now() - _LIVE_SECONDS
    query = select(heartbeats.c.queue, func.count()).where(*live).group_by(heartbeats.c.queue)
    return dict(connection.execute(query).all())


def seconds_since_sweep(connection: Connection) -> float:
    return connection.execute(
        select(Now() - heartbeats.c.seen_at).where(heartbeats.c.id == _SWEEP)
    ).scalar_one()


def note_sweep(connection: Connection) -> None:
    connection.execute(update(heartbeats).filter_by(id=_SWEEP).values(seen_at=Now()))


def check_writable(connection: Connection) -> None:
    """Changes nothing."""
    connection.execute(update(heartbeats).filter_by(id=_SWEEP).values(seen_at=heartbeats.c.seen_at))
