"""API keys. Only a hash is kept; a key is 256 random bits, so a fast hash is as safe as a slow one."""

import re
import secrets
from datetime import datetime
from hashlib import sha256

from sqlalchemy import Connection, func, insert, select, update

from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.spec import Record
from setpoint.services.errors import Conflict, NotFound
from setpoint.services.store import audit
from setpoint.services.store.audit import Caller
from setpoint.services.store.database import Now
from setpoint.services.store.resources import select_fields
from setpoint.services.store.schema import api_keys


class ApiKey(Record):
    name: str
    sha256: str
    read_only: bool
    created_at: datetime
    revoked_at: datetime | None


def new_secret() -> str:
    return f"sp_{secrets.token_urlsafe(32)}"


def digest(secret: str) -> str:
    return sha256(secret.encode()).hexdigest()


def create(connection: Connection, caller: Caller, name: str, read_only: bool) -> str:
    if not re.fullmatch(r"\w[\w .@-]{0,99}", name):
        raise InputError("invalid_name", "A key's name is up to 100 letters, digits, spaces and . _ @ -")
    # A name is never used twice, so that the audit log stays unambiguous.
    if connection.scalar(select(api_keys.c.name).where(api_keys.c.name == name)):
        raise Conflict("key_exists", f"There is, or was, a key named '{name}'. Choose another name.")
    secret = new_secret()
    connection.execute(insert(api_keys).values(name=name, sha256=digest(secret), read_only=read_only))
    audit.record(connection, caller, "key.created", name, "read-only" if read_only else "read-write")
    return secret


def revoke(connection: Connection, caller: Caller, name: str) -> None:
    revoked_at = func.coalesce(api_keys.c.revoked_at, Now())
    change = update(api_keys).where(api_keys.c.name == name).values(revoked_at=revoked_at)
    if not connection.execute(change).rowcount:
        raise NotFound("key", name)
    audit.record(connection, caller, "key.revoked", name)


def all_keys(connection: Connection) -> list[ApiKey]:
    rows = connection.execute(select_fields(api_keys, ApiKey).order_by(api_keys.c.created_at))
    return [ApiKey(**row._asdict()) for row in rows]
