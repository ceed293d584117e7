"""Every analysis kind. Naming one imports nothing, so the command line starts quickly."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from setpoint.models_core.analyses.kind import Kind

KIND_NAMES: tuple[str, ...] = (
    "fit",
    "optimize",
    "simulate",
    "compare",
    "screen",
    "f-check",
    "ctq",
    "design",
    "window",
    "pareto",
    "confirm",
    "next-runs",
    "capability",
)


def load_kind(name: str) -> "Kind[Any, Any]":
    """The `KIND` of the module beside this one that bears the name."""
    return import_module(f"{__package__}.{name.replace('-', '_')}").KIND


def all_kinds() -> "list[Kind[Any, Any]]":
    return [load_kind(name) for name in KIND_NAMES]
