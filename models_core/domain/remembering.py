"""Work that one job would otherwise do twice. Nothing is remembered from one job to the next."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

Value = TypeVar("Value")
_known: ContextVar[dict[Hashable, Any] | None] = ContextVar("known", default=None)


@contextmanager
def remembering_fits() -> Iterator[None]:
    token = _known.set({} if (known := _known.get()) is None else known)
    try:
        yield
    finally:
        _known.reset(token)


def remembered(key: Hashable, compute: Callable[[], Value]) -> Value:
    """Computed once within `remembering_fits`, and every time outside it."""
    if (known := _known.get()) is None:
        return compute()
    if key not in known:
        known[key] = compute()
    return known[key]
