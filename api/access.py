"""Who may call. Keys are checked in memory, against a copy that is never more than a moment old."""

import asyncio
import re
import time
from collections.abc import Mapping
from ipaddress import ip_address

from starlette.concurrency import run_in_threadpool
from starlette.types import Scope

from setpoint.api.prefix import route_path
from setpoint.api.problems import Forbidden, Unauthorized
from setpoint.services.store import keys
from setpoint.services.store.database import Database
from setpoint.services.store.keys import ApiKey

# Everything else is documentation, the workbench's static page, or a health probe.
GUARDED_PATHS = ("/v1", "/metrics")
PREDICT_PATH = re.compile(r"/v1/models/([^/]+)/predict")
_RECIPE_PATH = re.compile(r"/v1/lines/[^/]+/recipe")
LOCAL_CALLER = "(local)"

_FRESH_SECONDS = 0.25
_LOOPBACK_HOST = re.compile(r"(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?", re.IGNORECASE)
_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip", "via")
_MAKE_A_KEY = "Make a key with `setpoint keys create NAME`, and send it as `Authorization: Bearer KEY`."


class Access:
    """`own_secret` is a key that lives only in this process, for its calls to itself."""

    def __init__(self, database: Database, address: str, own_secret: str) -> None:
        self._database = database
        self._on_loopback = ip_address(address).is_loopback
        self._own_digest = keys.digest(own_secret)
        self._keys: dict[str, ApiKey] = {}
        self._read_at = float("-inf")
        self._reading: asyncio.Task[None] | None = None

    async def admit(self, scope: Scope, headers: Mapping[str, str]) -> str:
        """The caller's name."""
        scheme, _, secret = headers.get("authorization", "").partition(" ")
        digest = keys.digest(secret.strip()) if scheme.lower() == "bearer" else None
        if digest == self._own_digest:
            return "(setpoint)"
        # An unknown key may have been made this instant.
        if time.monotonic() - self._read_at > _FRESH_SECONDS or (digest and digest not in self._keys):
            await self._refresh()
        # Revoked keys count: revoking the last one must not open the door.
        if not self._keys and self._on_loopback:
            _require_local(headers)
            return LOCAL_CALLER
        return self._holder(digest, scope)

    def _holder(self, digest: str | None, scope: Scope) -> str:
        if digest is None:
            raise Unauthorized("key_required", f"This service needs an API key. {_MAKE_A_KEY}")
        key = self._keys.get(digest)
        if key is None or key.revoked_at:
            raise Unauthorized("invalid_key", f"The API key is unknown or revoked. {_MAKE_A_KEY}")
        if key.read_only and not _changes_nothing(scope):
            raise Forbidden(
                "read_only_key", "This key may only read, predict and get recipes. Use a read-write key."
            )
        return key.name

    async def _refresh(self) -> None:
        """All who ask meanwhile share one query, and its failure too."""
        if self._reading is None or self._reading.done():
            self._reading = asyncio.create_task(run_in_threadpool(self._read_keys))
        await asyncio.shield(self._reading)

    def _read_keys(self) -> None:
        with self._database.reading() as connection:
            self._keys = {key.sha256: key for key in keys.all_keys(connection)}
        self._read_at = time.monotonic()


def _changes_nothing(scope: Scope) -> bool:
    path = route_path(scope)
    return scope["method"] in ("GET", "HEAD") or bool(
        PREDICT_PATH.fullmatch(path) or _RECIPE_PATH.fullmatch(path)
    )


def _require_local(headers: Mapping[str, str]) -> None:
    """Without keys, neither a web page from elsewhere nor a proxy may speak for a local user."""
    host = headers.get("host", "")
    if not _LOOPBACK_HOST.fullmatch(host) or any(name in headers for name in _PROXY_HEADERS):
        raise Forbidden("foreign_host", f"Until a key exists, only localhost is served. {_MAKE_A_KEY}")
    if headers.get("origin", f"http://{host}") != f"http://{host}":
        raise Forbidden(
            "foreign_origin", f"Until a key exists, other sites' pages are refused. {_MAKE_A_KEY}"
        )
