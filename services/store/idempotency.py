"""Lets a caller repeat a POST safely: the same key gives the same resource."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256

from sqlalchemy import Connection, delete, insert, select
from sqlalchemy.exc import IntegrityError

from setpoint.models_core.domain.notices import InputError
from setpoint.services.spool import Payload, sha256_of
from setpoint.services.store.audit import Caller
from setpoint.services.store.database import Database, Now
from setpoint.services.store.resources import new_id
from setpoint.services.store.schema import idempotency_keys

KEPT_SECONDS = 7 * 24 * 3600


@dataclass(frozen=True)
class Submission:
    """One POST. `content` is everything that must be the same when it is repeated under its key."""

    caller: Caller
    key: str | None = None
    content: tuple[Payload, ...] = ()

    def earlier_id(self, database: Database) -> str | None:
        """What this POST created when it was first sent."""
        if self.key is None:
            return None
        # Worked out here, so that no transaction waits for it.
        fingerprint = self._fingerprint
        query = select(idempotency_keys).filter_by(caller=self.caller.name, key=self.key)
        with database.reading() as connection:
            earlier = connection.execute(query).first()
        if earlier and earlier.fingerprint != fingerprint:
            raise InputError(
                "idempotency_key_reused", "This Idempotency-Key came with another request. Use a new key."
            )
        return earlier.resource_id if earlier else None

    def create_once(self, database: Database, create: Callable[[Connection, str], None]) -> str:
        """Calls `create` with a new id, unless a twin of this POST commits first. Returns the id that won."""
        id = new_id()
        try:
            with database.writing() as connection:
                self._remember(connection, id)
                create(connection, id)
        except IntegrityError:
            if (twin := self.earlier_id(database)) is None:
                raise
            return twin
        return id

    def _remember(self, connection: Connection, id: str) -> None:
        if self.key is not None:
            entry = {"caller": self.caller.name, "key": self.key, "fingerprint": self._fingerprint}
            connection.execute(insert(idempotency_keys).values(resource_id=id, **entry))

    @cached_property
    def _fingerprint(self) -> str:
        return sha256(b"".join(map(sha256_of, self.content))).hexdigest()


def forget_old_keys(connection: Connection) -> None:
    connection.execute(delete(idempotency_keys).where(idempotency_keys.c.created_at < Now() - KEPT_SECONDS))
