"""What a kind adds to the parts that every report has."""

from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class Figure:
    """A number that the reader should take away. The first of a report is the largest."""

    label: str
    value: str
    note: str = ""


@dataclass(frozen=True)
class Chart:
    """`traces` and `layout` are Plotly's, in which users' text must pass through `charts.plain`."""

    title: str
    traces: list[Json]
    layout: Json
    height: int = 300
    note: str = ""


@dataclass(frozen=True)
class Section:
    """`reading` says how to read the charts."""

    title: str
    reading: str
    charts: list[Chart]


@dataclass(frozen=True)
class View:
    """With `run_sheet`, the result's first table is the answer, and comes before the charts."""

    title: str
    figures: list[Figure] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    run_sheet: bool = False
