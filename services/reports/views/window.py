from setpoint.models_core.analyses.window import WindowRequest, WindowResult
from setpoint.models_core.domain.model import StoredModel
from setpoint.models_core.optimize.window.maps import ConformanceProfile
from setpoint.services.reports.at_setting import MOST_FIGURES, against_limits, factor_spec, value_of
from setpoint.services.reports.charts import GREEN, INK, axis, chart, line, rules, shade
from setpoint.services.reports.maps import Ranges, chance_maps
from setpoint.services.reports.view import Chart, Figure, Section, View
from setpoint.services.reports.wording import percent, with_unit


def view(request: WindowRequest, result: WindowResult, model: StoredModel | None) -> View:
    ranges = {each.name: (each.low, each.high) for each in result.ranges}
    label = "Least chance in the window" if result.feasible else "Best chance to be had"
    figures = [Figure(label, percent(result.probability))]
    if result.confidence is not None:
        note = "that it truly holds throughout" if result.feasible else "the most to be had"
        figures.append(Figure("Confidence", percent(result.confidence), note))
    for name, value in result.setting.items() if len(result.setting) <= MOST_FIGURES else ():
        spec, ends = factor_spec(name, model), dict.fromkeys(ranges.get(name, [value]))
        figures.append(Figure(name, " to ".join(value_of(spec, end) for end in ends), spec.unit or ""))
    alone = f", and '{result.balance}' makes up the total" if result.balance else " alone"
    reading = f"Each curve moves one factor{alone}. The dashes are the chance asked for"
    reading += (
        ", and the band is the window, which holds even when all factors move at once." if ranges else "."
    )
    profiles = [_profile(each, result.min_probability, ranges, model) for each in result.profiles]
    return View(
        "The operating window" if result.feasible else "No operating window",
        figures,
        [
            *chance_maps(model, result.setting, ranges),
            Section("Room for each factor", reading, profiles),
            against_limits(
                result.weakest.responses, model, "At the window's weakest point" if ranges else None
            ),
        ],
    )


def _profile(profile: ConformanceProfile, least: float, ranges: Ranges, model: StoredModel | None) -> Chart:
    band = [shade("x", *ranges[profile.factor])] if profile.factor in ranges else []
    return chart(
        profile.factor,
        [line(profile.values, profile.probabilities, colour=GREEN)],
        axis(with_unit(profile.factor, factor_spec(profile.factor, model).unit)),
        axis("chance of a good part", tickformat=".0%", range=[0, 1.02]),
        250,
        shapes=[*band, *rules("y", [least], INK)],
    )
