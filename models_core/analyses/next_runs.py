"""Kind `next-runs`: the few runs that will most improve the answer, and whether any can."""

import re
from dataclasses import replace
from functools import partial

import numpy as np
from pydantic import Field

from setpoint.models_core.analyses.kind import Inputs, Kind, Outcome, ProcessResult, Sheet
from setpoint.models_core.analyses.later_runs import continued_columns, later_definition
from setpoint.models_core.analyses.process_request import (
    Outline,
    SearchRequest,
    check_process,
    obtain_process,
)
from setpoint.models_core.analyses.sheets import PlannedRun, PlannedRuns, quality_sheets, run_sheet
from setpoint.models_core.domain.factors import FactorSpec
from setpoint.models_core.domain.notices import Notice, name_key
from setpoint.models_core.domain.progress import Progress, stage
from setpoint.models_core.domain.spec import Cell, Setting
from setpoint.models_core.domain.tested_region import TestedRegion
from setpoint.models_core.optimize.goals import check_goals
from setpoint.models_core.optimize.next_runs.other_shapes import with_other_shapes
from setpoint.models_core.optimize.next_runs.outlook import (
    VERDICTS,
    Outlook,
    outlook_in_words,
    outlook_of,
)
from setpoint.models_core.optimize.next_runs.path import steepest_ascent
from setpoint.models_core.optimize.next_runs.plan import plan_next_runs
from setpoint.models_core.optimize.next_runs.yardstick import (
    conformance_yardstick,
    desirability_yardstick,
    limits_say_all,
)
from setpoint.models_core.optimize.region import Region
from setpoint.models_core.optimize.safest import require_noise
from setpoint.models_core.predictive.assessment import Assessment, assess, setting_in_words

# Within ranges that the user gave, runs may go this many times as far from the centre as those in hand.
GROWTH = 2.0


class NextRunsRequest(SearchRequest):
    count: int = Field(4, ge=1, le=100, description="How many runs to plan.", examples=[6])

    def run_region(self, process: Outline) -> Region:
        """Where runs may go: beyond the tested region if every range was stated, and `region` was not."""
        stated = all(
            factor.levels or factor.covariate or spec.fixed is not None or None not in (spec.low, spec.high)
            for factor, spec in zip(process.space.factors, process.factors, strict=True)
        )
        if not stated or "region" in self.model_fields_set:
            return self.search_region(process)
        tested = process.tested.replace(whitening=process.tested.whitening / GROWTH)
        if tested.ends is not None:
            tested = tested.replace(
                ends=tested.ends + (GROWTH - 1) * (tested.ends - tested.ends.mean(axis=0))
            )
        return self.search_region(replace(process, tested=tested))

    def region_within(self, process: Outline, factors: list[FactorSpec], ball: TestedRegion) -> Region:
        return self.replace(region="tested").search_region(replace(process, factors=factors, tested=ball))


class NextRunsResult(PlannedRuns, ProcessResult, Outlook):
    model_id: str
    runs: list[PlannedRun] = Field(description="In a shuffled order; a setting may come twice.")
    factors: list[str] = Field(description="The run sheet's factor columns, in order.")
    response_columns: list[str] = Field(description="The run sheet's empty columns.")
    best: Assessment = Field(description="Today's best setting.")
    contenders: list[Setting] = Field(description="Settings that could turn out to be the best.")
    path: list[Setting] = Field(
        default_factory=list,
        description="Steepest ascent: settings to try in turn, when the best lies beyond the ranges. Else empty.",
    )
    continued: dict[str, list[Cell]] = Field(
        default_factory=dict,
        description="By column, what each run in turn has in the data's other columns: run numbers that carry on, "
        "a new block, and factors that screening took out.",
    )

    def run_sheet(self) -> Sheet:
        return self._sheet(self.runs)

    def _sheet(self, runs: list[PlannedRun]) -> Sheet:
        plain = run_sheet(runs, self.factors, self.response_columns)
        first = {"run": [run.run for run in runs]} | self.continued
        rows = [[*(cells[at] for cells in first.values()), *row[1:]] for at, row in enumerate(plain.rows)]
        return Sheet(plain.title, [*first, *plain.columns[1:]], rows)

    def sheets(self) -> list[Sheet]:
        outlook = {
            "now": self.current,
            "after these runs": self.expected,
            "with unlimited runs": self.ceiling,
        }
        path = [PlannedRun(run=number, setting=each) for number, each in enumerate(self.path, 1)]
        ascent = replace(self._sheet(path), title="Steepest ascent")
        return [
            self.run_sheet(),
            Sheet("Outlook", ["when", self.yardstick], [[when, value] for when, value in outlook.items()]),
            *quality_sheets(self),
            *([ascent] if path else []),
        ]


def check(inputs: Inputs, request: NextRunsRequest) -> None:
    outline = check_process(inputs, request)
    if not limits_say_all(outline.specs):
        check_goals(outline.specs)
    request.search_region(outline)


def run(inputs: Inputs, request: NextRunsRequest, progress: Progress) -> Outcome[NextRunsResult]:
    process = obtain_process(inputs, request, stage(progress, 0, 0.3))
    model, region, rng = process.model, request.search_region(process), np.random.default_rng(request.seed)
    require_noise(model.predictive, "Choosing runs")
    explorer, reach = with_other_shapes(model), request.run_region(process)
    yardstick = (
        conformance_yardstick(model, region, request.seed)
        if limits_say_all(model.specs)
        else desirability_yardstick(model, region, explorer, reach, request.seed)
    )
    prospects = plan_next_runs(
        model, explorer, reach, yardstick, request.count, rng, stage(progress, 0.4, 0.9)
    )
    forecast = model.predictive.at(yardstick.peaks[:1])
    path = steepest_ascent(
        model, explorer, region, process.factors, partial(request.region_within, process), yardstick, rng
    )
    outlook = outlook_of(model, explorer, forecast, yardstick, prospects, leads_on=len(path) > 0)
    summary = outlook_in_words(outlook, model)
    if len(path):
        summary += (
            " The model improves beyond the ranges: the steepest ascent (`path`) leads out from "
            f"{setting_in_words(model.space, path[0])}. "
            "If the plant allows its settings, run them in turn until the results stop improving."
        )
    definition, factors = later_definition(process, request), list(model.space.decode(yardstick.peaks[0]))
    continued = continued_columns(process, request, inputs.table, max(len(prospects.runs), len(path)))
    wanted = [*filter(None, [definition.block, request.time]), *(definition.group or ())]
    wanted += [
        *(spec.name for spec in definition.factors),
        *definition.count_columns,
        *definition.response_columns,
    ]
    given = set(map(name_key, ["run", *factors, *continued]))
    result = NextRunsResult(
        **vars(outlook),
        summary=summary,
        model_id=process.model_id,
        runs=[
            PlannedRun(run=number, setting=model.space.decode(x))
            for number, x in enumerate(prospects.runs, 1)
        ],
        definition=definition,
        factors=factors,
        continued=continued,
        response_columns=[name for name in dict.fromkeys(wanted) if name_key(name) not in given],
        best=assess(model, forecast),
        contenders=[model.space.decode(x) for x in prospects.contenders],
        path=[model.space.decode(x) for x in path],
    )
    futile = (
        []
        if result.more_runs_help
        else [Notice(code="more_runs_will_not_help", message=VERDICTS[outlook.limited_by])]
    )
    return process.outcome(result, futile, reworded=_without_advice_on_runs)


def _without_advice_on_runs(message: str) -> str:
    """Whether to add runs, and where, is what this result itself says."""
    return re.sub(r" Add (axial )?runs\b[^.]*\.$", "", message)


KIND = Kind(
    name="next-runs",
    purpose="Choose the next few runs, and say whether more runs can help.",
    request=NextRunsRequest,
    result=NextRunsResult,
    check=check,
    run=run,
    long=True,
    heavy_imports=("scipy.optimize",),
)
