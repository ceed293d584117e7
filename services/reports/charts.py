"""Plotly's traces and layouts, as plain data."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

from setpoint.services.reports.view import Chart, Json

INK, GREY, BLUE, GREEN, RED, AMBER = "#1b2733", "#9aa7b4", "#1f63b5", "#1d7a55", "#c0392b", "#c77700"
PALE_BLUE = "rgba(31,99,181,0.14)"
_LONGEST_LABEL, _KEPT_END = 40, 12


def plain(text: object) -> str:
    """Plotly reads tags in its labels; this keeps them as text, and short enough to fit."""
    words = str(text)
    if len(words) > _LONGEST_LABEL:
        # The end holds the unit, or the number that tells similar names apart.
        words = f"{words[: _LONGEST_LABEL - _KEPT_END - 1]}…{words[-_KEPT_END:]}"
    return escape(words, quote=False)


def axis(title: str, **options: Any) -> Json:
    return {"title": {"text": plain(title)}, **options}


def named_ticks(names: Sequence[object]) -> Json:
    """Names at 0, 1, 2…: as categories, Plotly would merge those that are cut to the same text."""
    return {"tickvals": list(range(len(names))), "ticktext": list(map(plain, names)), "showgrid": False}


def chart(title: str, traces: list[Json], x: Json, y: Json, height: int = 300, **layout: Any) -> Chart:
    has_legend = any(trace["showlegend"] for trace in traces)
    return Chart(title, traces, {"xaxis": x, "yaxis": y, "showlegend": has_legend, **layout}, height)


def trace(type: str, x: Any, y: Any, name: str = "", **options: Any) -> Json:
    """Only a trace with a name is in the legend."""
    return {"type": type, "x": x, "y": y, "name": plain(name), "showlegend": bool(name), **options}


def line(x: Any, y: Any, name: str = "", colour: str = BLUE, dash: str = "solid", width: float = 2) -> Json:
    return trace("scatter", x, y, name, mode="lines", line={"color": colour, "dash": dash, "width": width})


def dots(
    x: Any, y: Any, name: str = "", colour: str = BLUE, labels: Iterable[object] = (), **marker: Any
) -> Json:
    style = {"color": colour, "size": 8, "line": {"color": "white", "width": 1}, **marker}
    return trace("scatter", x, y, name, mode="markers", marker=style, text=list(map(plain, labels)))


def star(x: Any, y: Any, name: str = "") -> Json:
    return dots([x], [y], name, INK, symbol="star", size=16) | {"cliponaxis": False}


def whiskers(
    middles: Sequence[float], lows: Sequence[float], highs: Sequence[float], colour: str = BLUE
) -> Json:
    return {
        "array": [high - middle for middle, high in zip(middles, highs, strict=True)],
        "arrayminus": [middle - low for middle, low in zip(middles, lows, strict=True)],
        "color": colour,
        "thickness": 2,
        "width": 5,
    }


def rules(along: str, values: Iterable[float | None], colour: str = RED, dash: str = "dash") -> list[Json]:
    """Lines right across a chart, at `values` of the axis `along`."""
    style = {"type": "line", "line": {"color": colour, "dash": dash, "width": 1.5}}
    return [_across(along, value, value) | style for value in values if value is not None]


def shade(along: str, low: float, high: float) -> Json:
    return _across(along, low, high) | {
        "type": "rect",
        "fillcolor": PALE_BLUE,
        "line": {"width": 0},
        "layer": "below",
    }


def _across(along: str, low: float, high: float) -> Json:
    other = "y" if along == "x" else "x"
    return {f"{along}0": low, f"{along}1": high, f"{other}ref": "paper", f"{other}0": 0, f"{other}1": 1}


def ranked_bars(
    title: str,
    names: Sequence[str],
    values: Sequence[float | None],
    x: Json,
    groups: Sequence[tuple[str, str]] | None = None,
    **layout: Any,
) -> Chart:
    """Bars from the top down. `groups` gives each its name in the legend and its colour."""
    groups = groups or [("", BLUE)] * len(names)
    traces = []
    for group in dict.fromkeys(groups):
        places = [at for at, own in enumerate(groups) if own == group]
        lengths = [values[at] for at in places]
        traces.append(
            trace("bar", lengths, places, group[0], orientation="h", width=0.66, marker={"color": group[1]})
        )
    y = named_ticks(names) | {"range": [len(names) - 0.4, -0.6], "zeroline": False}
    return chart(title, traces, x, y, max(180, 100 + 22 * len(names)), barmode="overlay", **layout)


def contours(x: Any, y: Any, z: Any, reach: Any, style: Json, limits: Sequence[float]) -> list[Json]:
    """Filled contours of `z`, veiled where `reach` is above 1, with red dashes at the `limits`."""
    labels = {"showlabels": True, "labelfont": {"size": 11, "color": INK}}
    filled: Json = {"contours": labels, "ncontours": 11, "line": {"color": "rgba(27,39,51,0.35)"}}
    return [
        trace("contour", x, y, z=z, showscale=False, **filled, **style),
        *([_boundary(x, y, reach, "<=", 1.001, width=0)] if reach.max() > 1.001 else []),
        *(
            _boundary(x, y, z, "=", limit, color=RED, dash="dash")
            for limit in limits
            if z.min() < limit < z.max()
        ),
    ]


def diamonds(x: Any, y: Any) -> Json:
    labels = (f"run {number}" for number in range(1, len(x) + 1))
    return dots(x, y, "", AMBER, labels, symbol="diamond", size=11) | {"cliponaxis": False}


def _boundary(x: Any, y: Any, z: Any, operation: str, value: float, **stroke: object) -> Json:
    """A line where `z` crosses `value`; an inequality also veils the side where it fails."""
    contours = {"type": "constraint", "operation": operation, "value": value}
    return trace(
        "contour",
        x,
        y,
        z=z,
        contours=contours,
        line=stroke,
        fillcolor="rgba(214,219,225,0.72)",
        hoverinfo="skip",
    )
