"""Kind `window`: the ranges within which parts stay good."""

from typing import Annotated

import numpy as np
from pydantic import Field

from setpoint.models_core.analyses.kind import Inputs, Kind, Outcome, ProcessResult, Sheet
from setpoint.models_core.analyses.process_request import (
    Outline,
    Process,
    SearchRequest,
    check_process,
    obtain_process,
)
from setpoint.models_core.analyses.sheets import quality_sheets, setting_sheets, with_ranges
from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.factors import MAX_FACTORS
from setpoint.models_core.domain.model import Confidence
from setpoint.models_core.domain.notices import InputError, Notice
from setpoint.models_core.domain.progress import Progress, stage, stages
from setpoint.models_core.domain.spec import Cell, Name, Number, Setting
from setpoint.models_core.optimize.region import Region
from setpoint.models_core.optimize.safest import require_limits, require_noise
from setpoint.models_core.optimize.window.assurance import window_confidence
from setpoint.models_core.optimize.window.balance import with_balance
from setpoint.models_core.optimize.window.confident import MOST_TRIALS, confident_window
from setpoint.models_core.optimize.window.demands import Demands, read_demands
from setpoint.models_core.optimize.window.largest import Window, least_conforming
from setpoint.models_core.optimize.window.maps import ConformanceMap, ConformanceProfile, conformance_plots
from setpoint.models_core.optimize.window.ranges import (
    WindowRange,
    leaves_tested_region,
    ranges_in_words,
    window_ranges,
)
from setpoint.models_core.optimize.window.search import Survey, find_window
from setpoint.models_core.predictive.assessment import Assessment, assess, percent, setting_in_words
from setpoint.models_core.predictive.process_model import extrapolation_notice

USUAL_CONFIDENCE = 0.9


class WindowRequest(SearchRequest):
    min_probability: float = Field(
        0.9,
        gt=0,
        le=0.999999,
        description="The least chance of a good part anywhere in the window.",
        examples=[0.6],
    )
    confidence: float | None = Field(
        None,
        ge=0.5,
        le=0.99,
        description="How sure you must be that the real process keeps to that throughout. Default: no demand.",
        examples=[0.9],
    )
    min_widths: dict[Name, Annotated[Number, Field(ge=0)]] = Field(
        default_factory=dict,
        max_length=MAX_FACTORS,
        description="By factor: the narrowest range that the plant can hold, in the factor's units.",
    )
    contain: Setting | None = Field(
        None, max_length=MAX_FACTORS, description="A setting that the window must include."
    )


class WindowResult(ProcessResult, Confidence):
    model_id: str
    feasible: bool = Field(description="Whether there is such a window.")
    min_probability: float
    confidence: float | None = Field(
        None,
        description="The probability that the true conformance is at least `min_probability` throughout. Where the "
        "`confidence` asked for is what leaves no window: the most that was found.",
    )
    ranges: list[WindowRange] = Field(description="For each numeric factor; empty when there is no window.")
    balance: str | None = Field(
        None,
        description="In a mixture: the component that makes up the total. Its range follows from the others'.",
    )
    volume: float | None = Field(description="The window's share of the box that was searched.")
    setting: Setting = Field(
        description="The window's middle, with the level of each categorical factor; with no window, `weakest`'s."
    )
    probability: float = Field(
        description="The least conformance in the window; with no window, the highest `min_probability` to be had."
    )
    limiting_response: str = Field(description="The response most likely to miss its limits at `weakest`.")
    weakest: Assessment = Field(description="The setting that `probability` is the conformance of.")
    profiles: list[ConformanceProfile]
    maps: list[ConformanceMap]

    def sheets(self) -> list[Sheet]:
        setting, responses, *rest = *setting_sheets(self, self.weakest, []), *quality_sheets(self)
        if not self.feasible:
            return [setting, responses, *rest]
        spans = {each.name: [each.low, each.high] for each in self.ranges}
        rows: list[list[Cell | bool | None]] = [
            [name, *spans.get(name, [value, value]), value] for name, value in self.setting.items()
        ]
        window = with_ranges(Sheet("Window", ["factor", "low", "high", "middle"], rows), "middle", self)
        marked = [
            [f"{name} (the balance)" if name == self.balance else name, *row] for name, *row in window.rows
        ]
        return [
            Sheet(window.title, window.columns, marked),
            Sheet("Responses at its weakest point", responses.columns, responses.rows),
            *rest,
        ]


def check(inputs: Inputs, request: WindowRequest) -> None:
    region, demands = _problem(check_process(inputs, request), request)
    with_balance(region, demands, region.anchor)


def _problem(outline: Outline, request: WindowRequest) -> tuple[Region, Demands]:
    require_limits(outline.specs, "A window")
    region = request.search_region(outline)
    return region, read_demands(region, request.min_widths, request.contain)


def run(inputs: Inputs, request: WindowRequest, progress: Progress) -> Outcome[WindowResult]:
    process = obtain_process(inputs, request, stage(progress, 0, 0.3))
    region, demands = _problem(process, request)
    predictive, rng = process.model.predictive, np.random.default_rng(request.seed)
    require_noise(predictive, "A window")
    least, asked = request.min_probability, request.confidence
    if demands.contain is None:
        # A higher threshold, least widths and a mixture's balance all go by the peak.
        needs_peak = asked or demands.least_widths.any() or region.space.components
        survey = Survey.of(
            process.model, region, np.inf if needs_peak else predictive.log_odds_for(least), rng
        )
    else:
        survey = Survey.at(predictive, demands.contain[None])
    point = survey.x[0]
    region, demands = with_balance(region, demands, point)
    highest = predictive.at(point[None]).log_odds[0]

    trials = stages(range(MOST_TRIALS), stage(progress, 0.5, 0.95))

    def largest(threshold: float, search: Progress) -> Window | None:
        if highest < threshold and not demands.least_widths.any():
            return None
        return find_window(predictive, region, threshold, demands, survey, rng, search)

    def holding(threshold: float) -> Window | None:
        found = largest(threshold, next(trials)[1])
        return found if found and found.audit.holds else None

    window = largest(predictive.log_odds_for(least), stage(progress, 0.4, 0.5 if asked else 0.95))
    if window is None and demands.least_widths.any():
        raise InputError(
            "empty_region",
            "The region and constraints leave no room for ranges that wide (`min_widths`). Ask for narrower ones.",
        )
    confidence = None
    if window and window.audit.holds:
        window, confidence = (
            confident_window(window, holding, highest, least, asked, rng)
            if asked
            else (window, window_confidence(window.need, window.edges, least))
        )
    if window:
        point = least_conforming(window, rng)
    feasible = confidence is not None and confidence >= (asked or 0)
    return _outcome(process, request, region, window if feasible else None, point, confidence)


def _outcome(
    process: Process,
    request: WindowRequest,
    region: Region,
    window: Window | None,
    point: Floats,
    confidence: float | None,
) -> Outcome[WindowResult]:
    model = process.model
    weakest = assess(model, model.predictive.at(point[None]))
    assert weakest.probability is not None and weakest.limiting_response is not None
    chance = f"{percent(weakest.probability)}, limited by '{weakest.limiting_response}'"
    if window is None or confidence is None:
        middle, summary = point, _no_window(process, request, point, chance, confidence)
        notices = [Notice(code="no_window", message=summary)]
    else:
        middle = region.balanced(region.box.snap(window.need.settings(window.edges.mean(axis=0)[None])))[0]
        summary = (
            f"Keep {ranges_in_words(window)}. Throughout, the chance of a good part is at least "
            f"{100 * request.min_probability:g}%; '{weakest.limiting_response}' is the first to give way. "
            f"That is true of the real process, at every setting at once, with {_sure(confidence)} confidence."
            + " For a surer window, ask for more (`confidence`)."
            * (request.confidence is None and confidence < USUAL_CONFIDENCE)
        )
        notices = [extrapolation_notice("Part of the window")] if leaves_tested_region(model, window) else []
    profiles, maps = conformance_plots(model.predictive, region, middle)
    result = WindowResult(
        summary=summary,
        model_id=process.model_id,
        feasible=window is not None,
        min_probability=request.min_probability,
        confidence=confidence,
        ranges=window_ranges(window) if window else [],
        balance=None if region.balance is None else process.space.names[region.balance],
        volume=float(np.prod(np.diff(window.edges, axis=0) / window.need.ranges)) if window else None,
        setting=process.space.decode(middle),
        probability=weakest.probability,
        probability_lower=weakest.probability_lower,
        probability_without_wild=weakest.probability_without_wild,
        limiting_response=weakest.limiting_response,
        weakest=weakest,
        profiles=profiles,
        maps=maps,
    )
    return process.outcome(result, notices)


def _sure(confidence: float) -> str:
    """Rounded down, and never a certainty."""
    return f"{min(int(100 * confidence + 1e-9), 99)}%"


def _no_window(
    process: Process, request: WindowRequest, point: Floats, chance: str, confidence: float | None
) -> str:
    opening = f"There is no window in which the chance of a good part stays above {100 * request.min_probability:g}%"
    if request.confidence is not None and confidence is not None:
        return (
            f"{opening} with {100 * request.confidence:g}% confidence. The most that these runs give is "
            f"{_sure(confidence)}: add runs, or ask for less."
        )
    if any(request.min_widths.values()):
        return f"{opening}. The best that can be had throughout ranges as wide as asked (`min_widths`) is {chance}."
    if request.contain is not None:
        return f"{opening}. At the setting that it must contain, the chance is {chance}."
    return f"{opening}. The best that can be had is {chance}, at {setting_in_words(process.space, point)}."


KIND = Kind(
    name="window",
    purpose="Find the ranges of settings within which parts stay good.",
    request=WindowRequest,
    result=WindowResult,
    check=check,
    run=run,
    long=True,
    heavy_imports=("scipy.optimize",),
)
