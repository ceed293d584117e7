from itertools import combinations

from models_core.analyses.pareto import ParetoRequest, ParetoResult, TradedCriterion
from models_core.domain.model import StoredModel
from services.reports.at_setting import against_limits, chance_figures, factor_spec, setting_figures
from services.reports.charts import axis, chart, dots, star
from services.reports.view import Chart, Figure, Json, Section, View
from services.reports.wording import number, with_unit

_MOST_CHARTS = 6


def view(request: ParetoRequest, result: ParetoResult, model: StoredModel | None) -> View:
    points, chosen = result.points, result.points[result.compromise]
    criteria = [
        (_axis(each), [point.values[at] for point in points]) for at, each in enumerate(result.criteria)
    ]
    names = [each.name for each in result.criteria]
    labels = [f"point {place}" for place, _ in enumerate(points, 1)]

    def scatter(title: str, across: tuple[Json, list[float]], up: tuple[Json, list[float]]) -> Chart:
        (x_axis, x), (y_axis, y) = across, up
        return chart(
            title,
            [dots(x, y, labels=labels), star(x[result.compromise], y[result.compromise])],
            x_axis,
            y_axis,
        )

    pairs = list(combinations(range(len(names)), 2))[:_MOST_CHARTS]
    fronts = [
        scatter(f"{names[up]} against {names[across]}", criteria[across], criteria[up])
        for across, up in pairs
    ]
    if chosen.probability is not None and "conformance" not in names:
        chances = (
            axis("chance of a good part", tickformat=".0%"),
            [point.probability or 0 for point in points],
        )
        fronts.append(scatter("Chance of a good part", criteria[0], chances))
    numeric = [name for name, value in chosen.setting.items() if not isinstance(value, str)][:_MOST_CHARTS]
    paths = [
        scatter(
            name,
            criteria[0],
            (
                axis(with_unit(name, factor_spec(name, model).unit)),
                [float(point.setting[name]) for point in points],
            ),
        )
        for name in numeric
    ]
    lead = chance_figures(chosen.probability, "at the compromise") or [
        Figure("Settings to choose from", str(len(points)))
    ]
    reading = "No dot can gain on one count without losing on another. The star is the compromise."
    return View(
        "The trade-off",
        [*lead, *setting_figures(chosen.setting, model)],
        [
            Section("What one goal costs in another", reading, fronts),
            Section("The settings behind it", "How each factor moves along the trade-off.", paths),
            against_limits(chosen.responses, model, "At the compromise"),
        ],
    )


def _axis(criterion: TradedCriterion) -> Json:
    is_target = criterion.goal == "target" and criterion.target is not None
    aim = f"target {number(criterion.target or 0, 8)}" if is_target else criterion.goal
    return axis(f"{criterion.name} ({aim})")
