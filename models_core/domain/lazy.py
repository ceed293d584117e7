"""A cached property that threads can compute side by side."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

Value = TypeVar("Value")


class Lazy(cached_property[Value]):
    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else vars(instance).setdefault(self.attrname, self.func(instance))


def lazy(compute: Callable[[Any], Value]) -> cached_property[Value]:
    """Before Python 3.12, `cached_property` holds one lock for all the instances of a class."""
    return Lazy(compute)
