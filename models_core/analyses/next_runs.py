"""Kind `next-runs`: the few runs that will most improve the answer, and whether any can."""

import numpy as np
from pydantic import Field

from setpoint.models_core.analyses.kind import Inputs, Kind, Outcome, Result, Sheet
from setpoint.models_core.analyses.process_request import (
    Process,
    SearchRequest,
    check_process,
    obtain_process,
)
from setpoint.models_core.analyses.sheets import PlannedRun, run_sheet
from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.notices import Notice
from setpoint.models_core.domain.progress import Progress, stage
from setpoint.models_core.domain.responses import ResponseSpec
from setpoint.models_core.domain.spec import Setting
from setpoint.models_core.optimize.goals import Goals, check_goals, goal_of
from setpoint.models_core.optimize.next_runs.contenders import conformance_utility, desirability_utility
from setpoint.models_core.optimize.next_runs.outlook import VERDICTS, Outlook, outlook_in_words, outlook_of
from setpoint.models_core.optimize.next_runs.plan import Yardstick, plan_next_runs
from setpoint.models_core.optimize.objectives import DesirabilityObjective
from setpoint.models_core.optimize.optimum import find_optimum
from setpoint.models_core.optimize.region import Region
from setpoint.models_core.optimize.safest import require_noise, safest_settings
from setpoint.models_core.predictive.assessment import Assessment, assess


class NextRunsRequest(SearchRequest):
    count: int = Field(4, ge=1, le=100, description="How many runs to plan.", examples=[6])


class NextRunsResult(Result, Outlook):
    model_id: str
    runs: list[PlannedRun] = Field(description="In a shuffled order; a setting may come twice.")
    factors: list[str] = Field(description="The run sheet's factor columns, in order.")
    response_columns: list[str] = Field(description="The run sheet's empty columns.")
    best: Assessment = Field(description="Today's best setting.")
    contenders: list[Setting] = Field(description="Settings that could turn out to be the best.")

    def sheets(self) -> list[Sheet]:
        outlook = {
            "now": self.current,
            "after these runs": self.expected,
            "with unlimited runs": self.ceiling,
        }
        return [
            run_sheet(self.runs, self.factors, self.response_columns),
            Sheet("Outlook", ["when", self.yardstick], [[when, value] for when, value in outlook.items()]),
        ]


def check(inputs: Inputs, request: NextRunsRequest) -> None:
    outline = check_process(inputs, request)
    if not _limits_say_all(outline.specs):
        check_goals(outline.specs)
    request.search_region(outline)


def _limits_say_all(specs: list[ResponseSpec]) -> bool:
    return any(spec.limited for spec in specs) and all(spec.limited or not goal_of(spec) for spec in specs)


def run(inputs: Inputs, request: NextRunsRequest, progress: Progress) -> Outcome[NextRunsResult]:
    process = obtain_process(inputs, request, stage(progress, 0, 0.3))
    model, region, rng = process.model, request.search_region(process), np.random.default_rng(request.seed)
    require_noise(model.predictive, "Choosing runs")
    yardstick, peaks = _yardstick(process, region, request.seed)
    prospects = plan_next_runs(model, region, peaks, yardstick, request.count, rng, stage(progress, 0.4, 0.9))
    forecast = model.predictive.at(peaks[:1])
    outlook = outlook_of(model, forecast, yardstick, prospects)
    result = NextRunsResult(
        **vars(outlook),
        summary=outlook_in_words(outlook, model),
        model_id=process.model_id,
        runs=[
            PlannedRun(run=number, setting=model.space.decode(x))
            for number, x in enumerate(prospects.runs, 1)
        ],
        factors=list(model.space.decode(peaks[0])),
        response_columns=[
            *model.space.decode_covariates(peaks[0]),
            *(column for spec in model.specs if not spec.formula for column in spec.columns or [spec.name]),
        ],
        best=assess(model, forecast),
        contenders=[model.space.decode(x) for x in prospects.contenders],
    )
    futile = (
        []
        if result.more_runs_help
        else [Notice(code="more_runs_will_not_help", message=VERDICTS[outlook.limited_by])]
    )
    return process.outcome(result, futile)


def _yardstick(process: Process, region: Region, seed: int) -> tuple[Yardstick, Floats]:
    """With today's best settings on it."""
    model, rng = process.model, np.random.default_rng(seed)
    if _limits_say_all(model.specs):
        yardstick = Yardstick(
            "conformance", lambda forecast: forecast.probability, conformance_utility(model)
        )
        return yardstick, safest_settings(model, region, rng).x
    goals = Goals(model, region, seed)
    yardstick = Yardstick(
        "desirability", lambda forecast: goals.desirability(forecast.mean), desirability_utility(goals)
    )
    return yardstick, find_optimum(goals, DesirabilityObjective(), rng).x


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
