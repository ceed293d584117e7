from dataclasses import dataclass, field
from itertools import combinations

from setpoint.models_core.analyses.pareto import ParetoRequest, ParetoResult, TradedCriterion
from setpoint.models_core.domain.model import StoredModel
from setpoint.models_core.domain.units import with_unit
from setpoint.services.reports.at_setting import (
    against_limits,
    factor_spec,
    response_spec,
)
from setpoint.services.reports.charts import axis, chart, dots, rules, star
from setpoint.services.reports.opening import (
    figures_at,
    tables_at,
)
from setpoint.services.reports.view import Chart, Figure, Json, Section, View
from setpoint.services.reports.wording import number

_MOST_CHARTS = 6
_CHANCE = "chance of a good part"


@dataclass(frozen=True)
class _Quantity:
    """What changes along the front: a criterion, the chance of a good part, or a factor."""

    name: str
    axis: Json
    values: list[float]
    limits: list[float] = field(default_factory=list)


def view(request: ParetoRequest, result: ParetoResult, model: StoredModel | None) -> View:
    points, chosen = result.points, result.points[result.compromise]
    criteria = [
        _criterion(each, [point.values[at] for point in points], result)
        for at, each in enumerate(result.criteria)
    ]
    pairs = list(combinations(criteria, 2))[:_MOST_CHARTS]
    if chosen.probability is not None and all(each.name != _CHANCE for each in criteria):
        pairs.append((criteria[0], _chance([point.probability or 0 for point in points])))
    fronts = [_scatter(across, up, result.compromise) for across, up in pairs if len(points) > 1]
    paths = [_scatter(criteria[0], factor, result.compromise) for factor in _moving_factors(result)]
    figures = [
        *figures_at(result, chosen, "at the compromise"),
        Figure("Settings to choose from", str(len(points))),
    ]
    reading = "No dot can gain on one count without losing on another. The star is the compromise."
    reading += " Red dashes are limits." * any(each.limits for each in criteria)
    return View(
        "The trade-off",
        figures,
        [
            Section("What one goal costs in another", reading, fronts),
            Section("The settings behind it", "The factors that move along the trade-off.", paths),
            against_limits(chosen.responses, result, "At the compromise"),
        ],
        tables_at(result, chosen, "The compromise", "Responses at the compromise"),
    )


def _criterion(criterion: TradedCriterion, values: list[float], result: ParetoResult) -> _Quantity:
    if criterion.name == "conformance" and all(0 <= value <= 1 for value in values):
        return _chance(values)
    spec = response_spec(criterion.name, result)
    is_target = criterion.goal == "target" and criterion.target is not None
    aim = f"target {number(criterion.target or 0, 8)}" if is_target else criterion.goal
    # A limit far from the front would squeeze it into a corner.
    crossed = [
        end for end in (spec.lower, spec.upper) if end is not None and min(values) <= end <= max(values)
    ]
    return _Quantity(spec.name, axis(f"{with_unit(spec.name, spec.unit)}: {aim}"), values, crossed)


def _chance(values: list[float]) -> _Quantity:
    return _Quantity(_CHANCE, axis(_CHANCE, tickformat=".1~%"), values)


def _moving_factors(result: ParetoResult) -> list[_Quantity]:
    moving = []
    for name in result.points[0].setting:
        values = [value for point in result.points if not isinstance(value := point.setting[name], str)]
        if len(set(values)) > 1:
            moving.append(_Quantity(name, axis(with_unit(name, factor_spec(name, result).unit)), values))
    return moving[:_MOST_CHARTS]


def _scatter(across: _Quantity, up: _Quantity, compromise: int) -> Chart:
    labels = (f"point {place}" for place, _ in enumerate(up.values, 1))
    marks = [
        dots(across.values, up.values, labels=labels),
        star(across.values[compromise], up.values[compromise]),
    ]
    limits = rules("x", across.limits) + rules("y", up.limits)
    return chart(f"{up.name} against {across.name}", marks, across.axis, up.axis, shapes=limits)
