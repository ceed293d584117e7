"""Spreads independent pieces of one job over the cores that the operator gives it."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from models_core.domain.progress import Progress, silent

Item = TypeVar("Item")
Value = TypeVar("Value")

# Pool threads start with the default, so a map inside a map runs in line.
_cores = ContextVar("cores", default=1)


@contextmanager
def using_cores(count: int) -> Iterator[None]:
    token = _cores.set(count)
    try:
        yield
    finally:
        _cores.reset(token)


def parallel_map(
    work: Callable[[Item], Value], items: Sequence[Item], progress: Progress = silent
) -> list[Value]:
    """Results in order. Each item must carry its own seed, so that the numbers do not depend on the cores."""
    cores = min(_cores.get(), len(items))
    values = []
    with ThreadPoolExecutor(max(cores, 1)) as pool:
        for value in pool.map(work, items) if cores > 1 else map(work, items):
            values.append(value)
            progress(len(values) / len(items))
    return values
