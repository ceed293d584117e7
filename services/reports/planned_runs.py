"""Where planned runs lie."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from setpoint.models_core.analyses.sheets import PlannedRun
from setpoint.models_core.domain.factors import FactorSpec
from setpoint.models_core.domain.notices import listing
from setpoint.models_core.domain.spec import Cell
from setpoint.models_core.domain.units import with_unit
from setpoint.services.reports.charts import axis, chart, dots, named_ticks
from setpoint.services.reports.mixture_plots import CORNERS, triangle
from setpoint.services.reports.view import Chart, Json, Section
from setpoint.services.reports.wording import number


def run_maps(runs: Sequence[PlannedRun], factors: Sequence[FactorSpec]) -> Section:
    varied = [factor for factor in factors if len({run.setting.get(factor.name) for run in runs}) > 1]
    charts = [_run_map(runs, across, up) for across, up in combinations(varied[:3], 2)]
    if len(three := [factor for factor in varied if factor.role == "mixture"]) == 3:
        process = [factor for factor in varied if factor.role != "mixture"]
        charts = [_blend_map(runs, three), *(_run_map(runs, three[0], each) for each in process[:2])]
    return Section("Where the runs lie", "A larger dot is several runs.", charts)


def _blend_map(runs: Sequence[PlannedRun], three: list[FactorSpec]) -> Chart:
    numbers = defaultdict(list)
    for run in runs:
        numbers[tuple(float(run.setting[factor.name]) for factor in three)].append(run.run)
    amounts = np.array(list(numbers))
    lows = amounts.min(axis=0)
    spare = (amounts[0] - lows).sum()
    x, y = ((amounts - lows) / spare @ CORNERS).T
    labels = [f"{factor.name} {number(low + spare)}" for factor, low in zip(three, lows, strict=True)]
    return triangle("The blends", [_run_dots(x, y, list(numbers.values()))], labels)


def _run_dots(x: Sequence[Cell], y: Sequence[Cell], numbers: list[list[int]]) -> Json:
    sizes = [min(30, 9 * len(own) ** 0.5) for own in numbers]
    return dots(x, y, labels=(f"run {listing(own)}" for own in numbers), size=sizes, opacity=1)


def _run_map(runs: Sequence[PlannedRun], across: FactorSpec, up: FactorSpec) -> Chart:
    numbers = defaultdict(list)
    for run in runs:
        numbers[run.setting[across.name], run.setting[up.name]].append(run.run)
    x, x_axis = _placed(across, [place[0] for place in numbers])
    y, y_axis = _placed(up, [place[1] for place in numbers])
    marks = _run_dots(x, y, list(numbers.values()))
    return chart(f"{up.name} and {across.name}", [marks], x_axis, y_axis, 270)


def _placed(factor: FactorSpec, values: list[Cell]) -> tuple[Sequence[Cell], Json]:
    titled = axis(with_unit(factor.name, factor.unit))
    if not isinstance(values[0], str):
        ends = [end for end in (factor.low, factor.high) if end is not None]
        return values, titled | {"autorangeoptions": {"include": ends}}
    levels = sorted(set(values))
    return [levels.index(value) for value in values], titled | named_ticks(levels) | {
        "range": [-0.5, len(levels) - 0.5]
    }
