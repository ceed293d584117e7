"""A mixture's own pictures: contours over the triangle of three components, and each component's trace."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import cycle, product

import numpy as np

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.predictive.process_model import ProcessModel
from setpoint.services.reports.charts import (
    AMBER,
    BLUE,
    GREEN,
    GREY,
    INK,
    RED,
    axis,
    chart,
    contours,
    diamonds,
    dots,
    line,
    plain,
    rules,
    star,
)
from setpoint.services.reports.view import Chart, Json
from setpoint.services.reports.wording import number

READING = (
    "Each corner of a triangle is the blend richest in that component. A trace adds more of one component, "
    "and takes it from the others in proportion."
)
# Shares times these are places in the picture.
CORNERS = np.array([[0.5, np.sqrt(0.75)], [0, 0], [1, 0]])
_GRID, _TRACE_POINTS, _MOST_TRACES, _MOST_RUNS_SHOWN = 51, 41, 12, 200


def triangle(title: str, traces: list[Json], labels: Sequence[str]) -> Chart:
    """`traces` are in the places of `CORNERS`. A frame hides what their contours draw outside it."""
    top = CORNERS[0, 1]
    cover = line([0, 0.5, 1, 1.01, 1.01, -0.01, -0.01], [0, top, 0, 0, top + 0.01, top + 0.01, 0], width=0)
    outline = line([0, 1, 0.5, 0], [0, 0, top, 0], colour=INK, width=1)
    frame = [
        each | {"hoverinfo": "skip"} for each in (cover | {"fill": "toself", "fillcolor": "white"}, outline)
    ]
    notes = [
        {"x": x, "y": y, "text": plain(label), "showarrow": False, "xanchor": side, "yshift": shift}
        for (x, y), label, side, shift in zip(
            CORNERS, labels, ("center", "left", "right"), (17, -17, -17), strict=True
        )
    ]
    across = {"visible": False, "range": [-0.06, 1.06]}
    up = {"visible": False, "range": [-0.12, top + 0.12], "scaleanchor": "x"}
    return chart(title, [*frame, *traces], across, up, 340, annotations=notes)


@dataclass(frozen=True)
class Blends:
    """Recipes around the coded `point`, with the process factors held. `marked` draws it, and `planned` are coded."""

    model: ProcessModel
    point: Floats
    marked: bool
    window: Mapping[str, tuple[float, float]]
    planned: Floats

    @cached_property
    def _lows(self) -> Floats:
        """In the factors' own units, like `_amounts`."""
        space = self.model.space
        return space.to_natural(np.vstack([space.coded_ends[0], self.point, self.planned]).min(axis=0))

    @cached_property
    def _amounts(self) -> Floats:
        return self.model.space.to_natural(self.point)

    def charts(
        self,
        name: str,
        height: Callable[[Floats], Floats],
        style: Json,
        limits: Sequence[float],
        held: Callable[[list[int]], str],
    ) -> list[Chart]:
        """The triangle is that of the three components whose traces move most. `held` words the other factors."""
        space = self.model.space
        paths = {index: self._path(index) for index in space.components}
        heights = {index: height(path) for index, path in paths.items()}
        ranked = sorted(paths, key=lambda index: -np.ptp(heights[index]))
        styles = cycle(product(("solid", "dash"), (BLUE, AMBER, GREEN, INK, GREY, RED)))
        lines = [
            line(
                space.to_natural(paths[index])[:, index] - self._amounts[index],
                heights[index],
                space.names[index],
                colour,
                dash,
            )
            for index, (dash, colour) in zip(sorted(ranked[:_MOST_TRACES]), styles, strict=False)
        ]
        shapes = rules("y", limits) + rules("x", [0], INK, "dot")
        traces = chart(
            f"{name}: traces", lines, axis("more of the component"), axis(name), 340, shapes=shapes
        )
        charts = [replace(traces, note=held([]))]
        # With none of the three to share out, the triangle would be a point.
        richest = max(ranked, key=lambda index: self._amounts[index] - self._lows[index])
        three = sorted(ranked[:3] if richest in ranked[:3] else [*ranked[:2], richest])
        if len(three) == 3:
            charts.insert(0, replace(self._ternary(name, height, three, style, limits), note=held(three)))
        return charts

    def _path(self, index: int) -> Floats:
        """Piepel's direction, as far as the ranges of the runs go."""
        space, own = self.model.space, self.model.space.factors[index]
        others = [other for other in space.components if other != index]
        spare = (self._amounts - self._lows)[others]
        shares = (
            spare / spare.sum()
            if spare.sum() > 1e-9 * own.half_range
            else np.full(len(others), 1 / len(others))
        )
        highs = np.maximum(space.to_natural(space.coded_ends[1]), self._amounts)
        room = ((highs - self._amounts)[others] / np.maximum(shares, 1e-12))[shares > 1e-12].min()
        fall, rise = (
            min(self._amounts[index] - self._lows[index], room),
            min(highs[index] - self._amounts[index], spare.sum()),
        )
        direction = np.zeros(len(space))
        direction[others], direction[index] = -shares, 1
        return space.to_coded(self._amounts + np.outer(np.linspace(-fall, rise, _TRACE_POINTS), direction))

    def _ternary(
        self,
        name: str,
        height: Callable[[Floats], Floats],
        three: list[int],
        style: Json,
        limits: Sequence[float],
    ) -> Chart:
        space, lows = self.model.space, self._lows[three]
        spare = (self._amounts[three] - lows).sum()
        across, up = np.linspace(0, 1, _GRID), np.linspace(0, CORNERS[0, 1], _GRID)
        x, y = (grid.ravel() for grid in np.meshgrid(across, up))
        first = y / CORNERS[0, 1]
        # Places outside the triangle take a blend on its edge, so that they stretch no colour scale.
        shares = np.column_stack([first, 1 - x - first / 2, x - first / 2]).clip(min=0)
        natural = np.tile(self._amounts, (len(x), 1))
        natural[:, three] = lows + spare * shares / shares.sum(axis=1, keepdims=True)
        coded = space.to_coded(natural)
        beyond = np.maximum(
            self.model.tested.beyond(coded), 1 + (coded - space.coded_ends[1])[:, three].max(axis=1)
        )
        z, beyond = (each.reshape(_GRID, _GRID) for each in (height(coded), beyond))
        labels = [
            f"{space.names[index]} {number(low + spare)}" for index, low in zip(three, lows, strict=True)
        ]
        return triangle(name, [*contours(across, up, z, beyond, style, limits), *self._marks(three)], labels)

    def _marks(self, three: list[int]) -> list[Json]:
        space = self.model.space

        def places(natural: Floats) -> Floats:
            spare = natural[:, three] - self._lows[three]
            spare = spare[spare.sum(axis=1) > 1e-9 * space.sum_slopes.max()]
            return (spare / spare.sum(axis=1, keepdims=True) @ CORNERS).T

        runs = np.unique(places(space.to_natural(self.model.runs)), axis=1)
        marks = [dots(runs[0], runs[1], colour="#66778a", size=6)] * (runs.shape[1] <= _MOST_RUNS_SHOWN)
        ranged = [index for index in three if space.names[index] in self.window]
        if len(ranged) >= 2:
            # The balance has the widest range, and any third component takes its part.
            ranged.sort(key=lambda index: np.ptp(self.window[space.names[index]]))
            corners = np.tile(self._amounts, (5, 1))
            for index, ends in zip(ranged[:2], ([0, 1, 1, 0, 0], [0, 0, 1, 1, 0]), strict=True):
                corners[:, index] = np.array(self.window[space.names[index]])[ends]
            (last,) = set(three) - set(ranged[:2])
            corners[:, last] -= (corners - self._amounts).sum(axis=1)
            x, y = places(corners)
            marks.append(line(x, y, colour=INK))
        if len(self.planned):
            marks.append(diamonds(*places(space.to_natural(self.planned))))
        x, y = places(self._amounts[None])[:, 0]
        return marks + [star(x, y)] * self.marked
