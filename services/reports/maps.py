"""Pictures of a process model around one setting: its responses, and the chance of a good part."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.model import StoredModel
from setpoint.models_core.domain.notices import listing
from setpoint.models_core.domain.spec import Setting
from setpoint.models_core.domain.units import named_amount, with_unit
from setpoint.models_core.predictive.process_model import ProcessModel
from setpoint.models_core.predictive.quadrature import Effort
from setpoint.services.reports.charts import (
    INK,
    axis,
    chart,
    contours,
    diamonds,
    dots,
    line,
    named_ticks,
    rules,
    shade,
    star,
)
from setpoint.services.reports.mixture_plots import READING, Blends
from setpoint.services.reports.view import Chart, Json, Section
from setpoint.services.reports.wording import setting_value

Ranges = Mapping[str, tuple[float, float]]
Height = Callable[[Floats], Floats]

_GRID = 41
_MOST_RESPONSES = 8
_MOST_RUNS_SHOWN = 200
# Green is kept for a chance that a plant could live with.
_CHANCES = [[0, "#f3cfca"], [0.45, "#fbeee4"], [0.65, "#fdf3d0"], [0.85, "#d5e9cf"], [1, "#48ab7e"]]
_BLUES = [[0, "#f7fafd"], [0.5, "#b4d0ec"], [1, "#5b97d6"]]
_VEILED = "Grey areas lie outside what the runs covered, where the model is a guess."


def chance_maps(
    model: StoredModel | None, setting: Setting, window: Ranges | None = None, planned: Sequence[Setting] = ()
) -> list[Section]:
    if not isinstance(model, ProcessModel) or not model.predictive.has_probability:
        return []
    around = _Slices(model, setting, window or {}, planned)

    def chance(x: Floats) -> Floats:
        return 100 * model.predictive.probability(x, Effort.SEARCH)

    style = {"colorscale": _CHANCES, "zmin": 0, "zmax": 100}
    charts = around.pictures("Chance of a good part (%)", chance, 3, style)
    marks = "The star is the setting, and small dots are the runs."
    marks += " The box is the window." * bool(window) + " Orange diamonds are the next runs." * bool(planned)
    marks += f" {READING}" * bool(model.space.components)
    return [
        Section("Where good parts are likely", f"Green is likely, and red is not. {marks} {_VEILED}", charts)
    ]


def response_maps(model: StoredModel | None, setting: Setting | None = None) -> list[Section]:
    """Without a setting, the other factors are held at the middle of their ranges."""
    if not isinstance(model, ProcessModel):
        return []
    around, charts = _Slices(model, setting, {}), []
    for index, spec in enumerate(model.specs[:_MOST_RESPONSES]):

        def mean(x: Floats, index: int = index) -> Floats:
            return np.concatenate(
                [part.mean_alone[0] for part in model.predictive.alone(index).in_batches(x, Effort.SEARCH)]
            )

        limits = [limit for limit in (spec.lower, spec.upper) if limit is not None]
        name, pairs = with_unit(spec.name, spec.unit), 3 if len(model.specs) == 1 else 1
        charts += around.pictures(name, mean, pairs, {"colorscale": _BLUES}, limits)
    reading = "Each predicted response, over the factors that move it most. Small dots are the runs."
    reading += " Red dashes are the limits." * any(spec.limited for spec in model.specs)
    reading += f" {READING}" * bool(model.space.components)
    return [Section("How the responses change", f"{reading} {_VEILED}", charts)]


class _Slices:
    """Cuts through the factor space along one or two factors, with the others held."""

    def __init__(
        self, model: ProcessModel, setting: Setting | None, window: Ranges, planned: Sequence[Setting] = ()
    ) -> None:
        self._model, self._space, self._window, self._marked = model, model.space, window, setting is not None
        ends = self._space.coded_ends
        middle = np.where(self._space.categorical, 0, ends.mean(axis=0))
        if mixture := self._space.mixture:
            middle = np.where(np.isin(self._space.names, mixture.components), model.runs.mean(axis=0), middle)
        self._point = middle if setting is None else self._space.encode([setting])[0]
        self._planned = self._space.to_natural(self._space.encode(planned)) if planned else None
        shown = np.vstack([ends, self._point, *(self._space.encode([run]) for run in planned)])
        self._ends = np.array([shown.min(axis=0), shown.max(axis=0)])

    def _steps(self, factor: int, count: int) -> Floats:
        low, high = self._ends[:, factor]
        return np.linspace(low, high, len(self._space.factors[factor].levels) or count)

    def _cut(self, axes: Sequence[int], count: int) -> Floats:
        grids = np.meshgrid(*(self._steps(factor, count) for factor in axes))
        x = np.tile(self._point, (grids[0].size, 1))
        x[:, axes] = np.column_stack([grid.ravel() for grid in grids])
        return x

    def pictures(
        self, name: str, height: Height, most_pairs: int, style: Json, limits: Sequence[float] = ()
    ) -> list[Chart]:
        """A mixture's components cannot be cut along one by one, so they have pictures of their own."""
        charts = [self.picture(name, height, axes, style, limits) for axes in self.views(height, most_pairs)]
        if not self._space.components:
            return charts
        planned = self._space.encode([]) if self._planned is None else self._space.to_coded(self._planned)
        blends = Blends(self._model, self._point, self._marked, self._window, planned)
        return blends.charts(name, height, style, limits, self._held) + charts

    def views(self, height: Height, most_pairs: int) -> list[list[int]]:
        """Pairs of the numeric factors that move `height` most; with no such pair, single factors."""
        movable = np.flatnonzero(~self._space.varying).tolist()
        ranked = sorted(movable, key=lambda factor: -np.ptp(height(self._cut([factor], 7))))
        ranked = [factor for factor in ranked if factor not in self._space.components]
        numeric = [factor for factor in ranked if not self._space.categorical[factor]]
        pairs = [sorted(pair) for pair in combinations(numeric[:3], 2)][:most_pairs]
        return pairs or [[factor] for factor in ranked[:4]]

    def picture(
        self, name: str, height: Height, axes: list[int], style: Json, limits: Sequence[float] = ()
    ) -> Chart:
        x = self._cut(axes, _GRID)
        if len(axes) == 1:
            return self._curve(name, height(x), axes[0], limits)
        across, up = (self._natural(factor, self._steps(factor, _GRID)) for factor in axes)
        z = height(x).reshape(_GRID, _GRID)
        reach = self._model.tested.beyond(x)
        if mixture := self._space.mixture:
            sums = self._space.to_natural(x) @ np.isin(self._space.names, mixture.components)
            reach = np.maximum(reach, sums / mixture.total if mixture.rest else 0)
        traces = [*contours(across, up, z, reach.reshape(_GRID, _GRID), style, limits), *self._marks(axes)]
        x_axis, y_axis = (
            self._axis(factor) | {"range": [steps[0], steps[-1]]}
            for factor, steps in zip(axes, (across, up), strict=True)
        )
        drawn = chart(name, traces, x_axis, y_axis, 320, shapes=self._box(axes))
        return replace(drawn, note=self._held(axes))

    def _curve(self, name: str, heights: Floats, factor: int, limits: Sequence[float]) -> Chart:
        steps, own = self._natural(factor, self._steps(factor, _GRID)), self._space.factors[factor]
        traces = [dots(steps, heights, size=11) if own.levels else line(steps, heights)]
        if self._planned is not None:
            at = self._planned[:, factor]
            traces.append(diamonds(at, np.interp(at, steps, heights)))
        shapes = rules("y", limits) + rules(
            "x", [self._space.to_natural(self._point)[factor]] * self._marked, INK, "dot"
        )
        shapes += [shade("x", *self._window[own.name])] if own.name in self._window else []
        x_axis = self._axis(factor) | (named_ticks(own.levels) if own.levels else {})
        return replace(chart(name, traces, x_axis, axis(name), shapes=shapes), note=self._held([factor]))

    def _natural(self, factor: int, coded: Floats) -> Floats:
        return self._space.centres[factor] + coded * self._space.half_ranges[factor]

    def _axis(self, factor: int) -> Json:
        own = self._space.factors[factor]
        return axis(with_unit(own.name, own.unit))

    def _held(self, axes: list[int]) -> str:
        held = [
            named_amount(
                factor.name,
                setting_value(factor.decode(self._point[index]), factor.high - factor.low),
                factor.unit,
            )
            for index, factor in enumerate(self._space.factors)
            if index not in axes and not self._space.varying[index]
        ]
        return f"at {listing(held, 6)}" if held else ""

    def _marks(self, axes: list[int]) -> list[Json]:
        runs = np.unique(self._space.to_natural(self._model.runs)[:, axes], axis=0)
        marks = [dots(runs[:, 0], runs[:, 1], colour="#66778a", size=6) | {"cliponaxis": False}] * (
            len(runs) <= _MOST_RUNS_SHOWN
        )
        if self._planned is not None:
            marks.append(diamonds(*self._planned[:, axes].T))
        across, up = self._space.to_natural(self._point)[axes]
        return marks + [star(across, up)] * self._marked

    def _box(self, axes: list[int]) -> list[Json]:
        across, up = (self._window.get(self._space.names[factor]) for factor in axes)
        if across is None or up is None:
            return []
        corners = {"x0": across[0], "x1": across[1], "y0": up[0], "y1": up[1]}
        return [{"type": "rect", "line": {"color": INK, "width": 2}, **corners}]
