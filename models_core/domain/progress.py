"""Progress reports, as the fraction of the work that is done."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

Progress = Callable[[float], None]
Item = TypeVar("Item")


def silent(fraction: float) -> None:
    """Progress that nobody watches."""


def stage(progress: Progress, start: float, end: float) -> Progress:
    """Progress of a part of the work that runs from `start` to `end` of the whole."""
    return lambda fraction: progress(start + fraction * (end - start))


def stages(items: Sequence[Item], progress: Progress) -> Iterator[tuple[Item, Progress]]:
    """Each item with the progress of its own equal share."""
    for index, item in enumerate(items):
        yield item, stage(progress, index / len(items), (index + 1) / len(items))
        progress((index + 1) / len(items))
