"""The classical plots of a small design: half-normal, Pareto, main effects and interactions."""

from collections.abc import Mapping
from itertools import cycle, groupby
from statistics import NormalDist

from setpoint.models_core.domain.spec import Cell
from setpoint.models_core.domain.units import with_unit
from setpoint.models_core.screening.effects import Effect, Effects, LevelMeans
from setpoint.services.reports.charts import (
    AMBER,
    BLUE,
    GREEN,
    GREY,
    INK,
    RED,
    axis,
    chart,
    dots,
    line,
    named_ticks,
    ranked_bars,
    rules,
)
from setpoint.services.reports.view import Chart, Json, Section
from setpoint.services.reports.wording import shown

_MOST_BARS, _MOST_FACTORS = 20, 12


def effects_section(name: str, found: Effects, units: Mapping[str, str]) -> Section:
    reading = "Effects that are only noise follow the grey line. " * bool(found.pseudo_standard_error)
    reading += "A steep line is a large effect, and lines that are not parallel show an interaction."
    mean = f"mean {with_unit(name, units.get(name))}"
    charts = [
        *_half_normal(found),
        *_pareto(found),
        *_main_effects(mean, found, units),
        *_interactions(mean, found, units),
    ]
    return Section(f"The effects on '{name}'", reading, charts)


def _standing(effect: Effect) -> tuple[str, str]:
    return ("active", BLUE) if effect.active else ("not shown to be active", GREY)


def _half_normal(found: Effects) -> list[Chart]:
    if not (error := found.pseudo_standard_error):
        return []
    effects = found.effects[::-1]
    scores = [NormalDist().inv_cdf(0.5 + (rank + 0.5) / (2 * len(effects))) for rank in range(len(effects))]
    traces = [line([0, scores[-1]], [0, error * scores[-1]], colour=GREY, width=1.5)]
    for standing in dict.fromkeys(map(_standing, effects)):
        own = [
            (score, each) for score, each in zip(scores, effects, strict=True) if _standing(each) == standing
        ]
        sizes = [abs(each.t or 0) * error for _, each in own]
        points = dots([score for score, _ in own], sizes, *standing, labels=[each.label for _, each in own])
        traces.append(
            points | ({"mode": "markers+text", "textposition": "middle left"} if standing[1] == BLUE else {})
        )
    return [chart("Half-normal plot", traces, axis("half-normal score"), axis("size of the effect"))]


def _pareto(found: Effects) -> list[Chart]:
    if not (effects := found.effects[:_MOST_BARS]):
        return []
    error = found.pseudo_standard_error
    sizes = [abs((each.t or 0) * error if error else each.effect) for each in effects]
    title = "Pareto chart" + ("; the dashes are Lenth's margin" if found.margin_of_error else "")
    margin = rules("x", [found.margin_of_error], INK)
    names, groups = [each.label for each in effects], list(map(_standing, effects))
    return [ranked_bars(title, names, sizes, axis("size of the effect"), groups, shapes=margin)]


def _means_line(means: LevelMeans, levels: list[Cell], label: str = "", colour: str = BLUE) -> Json:
    return line([levels.index(level) for level in means.levels], means.means, label, colour) | {
        "mode": "lines+markers"
    }


def _levels_axis(factor: str, levels: list[Cell]) -> Json:
    return axis(factor, **named_ticks([shown(level) for level in levels]), range=[-0.3, len(levels) - 0.7])


def _main_effects(title: str, found: Effects, units: Mapping[str, str]) -> list[Chart]:
    """All on one scale, so that their slopes compare."""
    mains = [each for each in found.level_means if not each.at]
    mains = sorted(mains, key=lambda each: min(each.means) - max(each.means))[:_MOST_FACTORS]
    means = [mean for each in mains for mean in each.means]
    margin = 0.08 * (max(means, default=0) - min(means, default=0)) or 1
    return [
        chart(
            f"Main effect of {each.factor}",
            [_means_line(each, list(each.levels))],
            _levels_axis(with_unit(each.factor, units.get(each.factor)), list(each.levels)),
            axis(title, range=[min(means) - margin, max(means) + margin]),
            220,
        )
        for each in mains
    ]


def _interactions(title: str, found: Effects, units: Mapping[str, str]) -> list[Chart]:
    charts, levels = [], {each.factor: list[Cell](each.levels) for each in found.level_means if not each.at}
    for (factor, other), lines in groupby(
        (each for each in found.level_means if each.at), lambda each: (each.factor, *each.at)
    ):
        traces = [
            _means_line(each, levels[factor], f"{other} {shown(each.at[other])}", colour)
            for each, colour in zip(lines, cycle((BLUE, AMBER, GREEN, RED, INK, GREY)))
        ]
        charts.append(
            chart(
                f"Interaction of {factor} and {other}",
                traces,
                _levels_axis(with_unit(factor, units.get(factor)), levels[factor]),
                axis(title),
                260,
            )
        )
    return charts
