from setpoint.models_core.analyses.kind import Sheet
from setpoint.models_core.analyses.window import WindowRequest, WindowResult
from setpoint.models_core.domain.model import StoredModel
from setpoint.models_core.domain.units import with_unit
from setpoint.models_core.optimize.window.maps import ConformanceProfile
from setpoint.models_core.optimize.window.rounding import inwards
from setpoint.services.reports.at_setting import against_limits, factor_spec
from setpoint.services.reports.charts import INK, axis, chart, line, rules, shade
from setpoint.services.reports.maps import Ranges, chance_maps
from setpoint.services.reports.opening import (
    bound_figures,
    chance_figure,
    ppk_figures,
    quality_figures,
    tables_at,
)
from setpoint.services.reports.view import Chart, Section, View
from setpoint.services.reports.wording import is_typed


def view(request: WindowRequest, result: WindowResult, model: StoredModel | None) -> View:
    ranges = {each.name: (each.low, each.high) for each in result.ranges}
    label = "Least chance in the window" if result.feasible else "Best chance to be had"
    figures = [chance_figure(label, result.probability), *bound_figures(result)]
    if result.confidence is not None:
        note = "that it truly holds throughout" if result.feasible else "the most to be had"
        figures.append(chance_figure("Confidence", result.confidence, note))
    figures += [*ppk_figures(result.weakest.responses), *quality_figures(result)]
    alone = f", and '{result.balance}' makes up the total" if result.balance else " alone"
    reading = f"Each curve moves one factor{alone}. The dashes are the chance asked for"
    reading += (
        ", and the band is the window, which holds even when all factors move at once." if ranges else "."
    )
    profiles = [_profile(each, result.min_probability, ranges, result) for each in result.profiles]
    return View(
        "The operating window" if result.feasible else "No operating window",
        figures,
        [
            *chance_maps(model, result.setting, ranges),
            Section("Room for each factor", reading, profiles),
            against_limits(
                result.weakest.responses, result, "At the window's weakest point" if ranges else None
            ),
        ],
        _tables(result),
    )


def _tables(result: WindowResult) -> list[Sheet]:
    if not result.feasible:
        return tables_at(result, result.weakest)
    # An edge that is rounded outwards would promise more than was found.
    ranges = [
        each
        if each.low == each.high or (is_typed(each.low) and is_typed(each.high))
        else each.replace(**dict(zip(("low", "high"), inwards(each.low, each.high), strict=True)))
        for each in result.ranges
    ]
    return result.replace(ranges=ranges).sheets()


def _profile(profile: ConformanceProfile, least: float, ranges: Ranges, result: WindowResult) -> Chart:
    band = [shade("x", *ranges[profile.factor])] if profile.factor in ranges else []
    return chart(
        profile.factor,
        [line(profile.values, profile.probabilities)],
        axis(with_unit(profile.factor, factor_spec(profile.factor, result).unit)),
        axis("chance of a good part", tickformat=".0%", range=[0, 1.02]),
        250,
        shapes=[*band, *rules("y", [least], INK)],
    )
