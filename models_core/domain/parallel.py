"""Spreads independent pieces of one job over the cores that the operator gives it."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import TypeVar

from setpoint.models_core.domain.progress import Progress, silent

Item = TypeVar("Item")
Value = TypeVar("Value")

# On so few, the time goes to Python rather than to native code, and threads only fight for the interpreter.
FEW_SETTINGS = 200

_cores = ContextVar("cores", default=1)


@contextmanager
def using_cores(count: int) -> Iterator[None]:
    token = _cores.set(count)
    try:
        yield
    finally:
        _cores.reset(token)


def parallel_map(
    work: Callable[[Item], Value],
    items: Sequence[Item],
    progress: Progress = silent,
    settings: int | None = None,
) -> list[Value]:
    """Results in order. Each item must carry its own seed, so that the numbers do not depend on the cores.

    `settings` is the number of distinct settings that the work fits or predicts from, where it does.
    """
    collected = []
    with parallel_results(work, items, settings) as values:
        for value in values:
            collected.append(value)
            progress(len(collected) / len(items))
    return collected


@contextmanager
def parallel_results(
    work: Callable[[Item], Value], items: Sequence[Item], settings: int | None = None
) -> Iterator[Iterator[Value]]:
    """`parallel_map` for a caller that may stop early. Work that has not begun by then is dropped."""
    cores = min(_cores.get(), len(items))
    if cores <= 1 or (settings is not None and settings <= FEW_SETTINGS):
        yield map(work, items)
        return
    # A map inside a map runs in line.
    with using_cores(1):
        context = copy_context()
    pool = ThreadPoolExecutor(cores)
    try:
        yield pool.map(lambda item: context.copy().run(work, item), items)
    finally:
        pool.shutdown(cancel_futures=True)
