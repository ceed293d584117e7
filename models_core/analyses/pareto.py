"""Kind `pareto`: what one goal costs in another."""

from dataclasses import replace
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from setpoint.models_core.analyses.kind import Inputs, Kind, Outcome, ProcessResult, Sheet
from setpoint.models_core.analyses.process_request import SearchRequest, check_process, obtain_process
from setpoint.models_core.analyses.sheets import quality_sheets, setting_sheets
from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.definition import units_of
from setpoint.models_core.domain.notices import InputError, Notice, find_name, listing
from setpoint.models_core.domain.progress import Progress, stage
from setpoint.models_core.domain.responses import MAX_RESPONSES, ResponseSpec
from setpoint.models_core.domain.spec import Cell, Name, Number, Record
from setpoint.models_core.domain.units import amount
from setpoint.models_core.optimize.criteria import Criterion, goal_criterion, loss_and_conformance
from setpoint.models_core.optimize.front import FrontSearch
from setpoint.models_core.optimize.goals import Goals, check_goals
from setpoint.models_core.optimize.objectives import LossObjective
from setpoint.models_core.optimize.safest import require_limits, require_noise, safest_settings
from setpoint.models_core.predictive.assessment import (
    Assessment,
    assess_each,
    chance_in_words,
    percent,
    setting_in_words,
)
from setpoint.models_core.predictive.process_model import extrapolation_notice

MOST_CRITERIA = 6
NEEDS_LIMITS = "The chance of a good part, in a trade-off or as a least value (`min_probability`),"


class ParetoRequest(SearchRequest):
    trade_off: Literal["goals", "loss_conformance"] | None = Field(
        None,
        description="The responses' goals (`goals`, the default), or the cost of being off target against the "
        "share of good parts (`loss_conformance`, the default with costs or with one response).",
    )
    between: list[Name] | None = Field(
        None,
        min_length=2,
        max_length=MOST_CRITERIA,
        description="The responses whose goals to trade. Default: all.",
    )
    cost: (
        Annotated[
            list[Annotated[list[Number], Field(max_length=MAX_RESPONSES)]], Field(max_length=MAX_RESPONSES)
        ]
        | None
    ) = Field(
        None,
        description="What being off target costs: a row and a column for each response.",
        examples=[[[0.1, 0.025], [0.025, 0.5]]],
    )
    min_probability: float | None = Field(
        None,
        gt=0,
        le=0.999999,
        description="Consider only settings with at least this chance of a good part.",
    )
    count: int = Field(81, ge=3, le=200, description="The most points to return.")

    @model_validator(mode="after")
    def _check_trade_off(self) -> Self:
        if self.between is not None and (self.cost is not None or self.trade_off == "loss_conformance"):
            raise ValueError(
                "`between` names goals to trade; it does not go with `cost` or `loss_conformance`."
            )
        if self.loss.cost is not None and self.trade_off == "goals":
            raise ValueError("`cost` is for the trade-off `loss_conformance`.")
        return self

    @property
    def loss(self) -> LossObjective:
        """Making it checks the cost matrix."""
        return LossObjective(cost=self.cost)

    def traded(self, specs: list[ResponseSpec]) -> list[int] | None:
        """The responses whose goals are traded; None for loss against conformance."""
        by_default = (
            self.trade_off is None and self.between is None and (self.cost is not None or len(specs) == 1)
        )
        if by_default or self.trade_off == "loss_conformance":
            return None
        names = [spec.name for spec in specs]
        chosen = list(dict.fromkeys(find_name(name, names, "response") for name in self.between or names))
        if not 2 <= len(chosen) <= MOST_CRITERIA:
            raise InputError(
                "bad_option",
                f"A trade-off takes 2 to {MOST_CRITERIA} different responses. Name them in `between`.",
            )
        return chosen


class TradedCriterion(Record):
    name: str = Field(description="A response, `expected loss` or `conformance`.")
    goal: str = Field(description="`maximize`, `minimize` or `target`.")
    target: float | None


class ParetoPoint(Assessment):
    values: list[float] = Field(description="For each of `criteria`; a response's is its mean.")


class ParetoResult(ProcessResult):
    model_id: str
    criteria: list[TradedCriterion]
    points: list[ParetoPoint] = Field(description="From the best on the first criterion to the worst.")
    compromise: int = Field(
        description="Index of the point whose worst criterion is nearest that criterion's best, among those "
        "whose means are within the limits, if any are."
    )

    def sheets(self) -> list[Sheet]:
        criteria = [each.name for each in self.criteria]
        columns = [
            "point",
            *self.points[0].setting,
            *criteria,
            "probability",
            "probability lower",
            "compromise",
        ]
        rows: list[list[Cell | bool | None]] = [
            [
                index + 1,
                *point.setting.values(),
                *point.values,
                point.probability,
                point.probability_lower,
                index == self.compromise,
            ]
            for index, point in enumerate(self.points)
        ]
        setting, responses, *rest = setting_sheets(self, self.points[self.compromise], [])
        return [
            Sheet("Trade-off", columns, rows, self.units),
            replace(setting, title="The compromise"),
            replace(responses, title="Responses at the compromise"),
            *rest,
            *quality_sheets(self),
        ]


def check(inputs: Inputs, request: ParetoRequest) -> None:
    outline = check_process(inputs, request)
    check_goals(outline.specs)
    request.loss.check(outline.specs)
    if request.traded(outline.specs) is None or request.min_probability is not None:
        require_limits(outline.specs, NEEDS_LIMITS)
    request.search_region(outline)


def run(inputs: Inputs, request: ParetoRequest, progress: Progress) -> Outcome[ParetoResult]:
    process = obtain_process(inputs, request, stage(progress, 0, 0.2))
    model = process.model
    goals, traded = Goals(model, request.search_region(process), request.seed), request.traded(process.specs)
    safest = None
    if traded is None or request.min_probability is not None:
        require_limits(model.specs, NEEDS_LIMITS)
        require_noise(model.predictive, "The chance of a good part")
        safest = safest_settings(model, goals.region, np.random.default_rng(request.seed))
    criteria = (
        loss_and_conformance(goals, request.loss)
        if traded is None
        else [goal_criterion(goals, i) for i in traded]
    )
    front = FrontSearch(goals, criteria, request.min_probability, safest).front(
        request.count, stage(progress, 0.2, 1)
    )
    points = [
        ParetoPoint(**vars(assessment), values=values)
        for forecast in model.predictive.in_batches(front.x)
        for assessment, values in zip(
            assess_each(model, forecast),
            np.transpose([each.value(forecast) for each in criteria]).tolist(),
            strict=True,
        )
    ]
    unmet = _unmet(points[0], request.min_probability)
    compromise = min(
        range(len(points)), key=lambda i: (_off_limits(points[i], model.specs), front.regrets[i])
    )
    setting = setting_in_words(model.space, front.x[compromise])
    result = ParetoResult(
        summary=unmet or _summary(criteria, points, compromise, setting, units_of(*model.specs)),
        model_id=process.model_id,
        criteria=[TradedCriterion(name=each.name, goal=each.goal, target=each.target) for each in criteria],
        points=points,
        compromise=compromise,
    )
    notices = [Notice(code="min_probability_not_met", message=unmet)] if unmet else []
    if outside := [number for number, point in enumerate(points, 1) if point.extrapolated]:
        notices.append(extrapolation_notice(f"Point {listing(outside)}"))
    return process.outcome(result, notices)


def _off_limits(point: ParetoPoint, specs: list[ResponseSpec]) -> bool:
    return any(
        (spec.lower is not None and each.mean < spec.lower)
        or (spec.upper is not None and each.mean > spec.upper)
        for each, spec in zip(point.responses, specs, strict=True)
    )


def _summary(
    criteria: list[Criterion], points: list[ParetoPoint], compromise: int, setting: str, units: dict[str, str]
) -> str:
    spans, values = [], []
    for each, column in zip(criteria, np.array([point.values for point in points]).T, strict=True):
        low, high, chosen = (
            percent(value) if each.name == "conformance" else _told_apart(value, column)
            for value in (min(column), max(column), column[compromise])
        )
        name, unit = (
            "the chance of a good part" if each.name == "conformance" else each.name,
            units.get(each.name),
        )
        spans.append(f"{name} from {low} to {amount(name, high, unit)}")
        # The chance has a sentence of its own.
        values += [f"{name} {amount(name, chosen, unit)}"] * (each.name != "conformance")
    if len(points) == 1:
        opening = f"There is nothing to trade: one setting, {setting}, is the best on every count"
    else:
        opening = f"{len(points)} settings trade {listing(spans)}. The compromise is {setting}"
    chosen_point = points[compromise]
    closing = (
        ""
        if chosen_point.probability is None
        else f" The chance of a good part there is {chance_in_words(chosen_point)}."
    )
    return f"{opening}, with {listing(values)}.{closing}"


def _told_apart(value: float, among: Floats) -> str:
    """With more digits where the values lie close together, as on a tight tolerance."""
    closeness = np.abs(among).max() / np.ptp(among) if np.ptp(among) else 1000
    return f"{value:.{int(np.clip(3 + np.log10(closeness), 4, 10))}g}"


def _unmet(best: ParetoPoint, least: float | None) -> str | None:
    if least is None or best.probability is None or best.probability >= least:
        return None
    return (
        f"No setting reaches the {100 * least:g}% asked for (`min_probability`). The one shown comes nearest, with "
        f"{percent(best.probability)}, limited by '{best.limiting_response}'."
    )


KIND = Kind(
    name="pareto",
    purpose="Show the trade-off between goals, or between loss and the share of good parts.",
    request=ParetoRequest,
    result=ParetoResult,
    check=check,
    run=run,
    long=True,
    heavy_imports=("scipy.optimize",),
)
