"""What a kind adds to the parts that every report has."""

from dataclasses import dataclass, field
from typing import Any, Literal

from setpoint.models_core.analyses.kind import Sheet

Json = dict[str, Any]
Tone = Literal["", "good", "doubtful", "bad"]


@dataclass(frozen=True)
class Figure:
    """A number that the reader should take away. `tone` colours it as good or bad news."""

    label: str
    value: str
    note: str = ""
    tone: Tone = ""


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
    """A report opens with the `figures` and `tables`, which stand in for the result's own of the same titles.

    With `run_sheet`, the result's first table is the answer, and comes before the charts.
    """

    title: str
    figures: list[Figure] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    tables: list[Sheet] = field(default_factory=list)
    run_sheet: bool = False
