"""The `design` kind: which runs to make."""

from collections import Counter
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from setpoint.models_core.analyses.kind import Inputs, Kind, Outcome, Request, Result, Sheet
from setpoint.models_core.analyses.sheets import BOOKKEEPING, PlannedRun, PlannedRuns, run_sheet
from setpoint.models_core.designs import evaluation
from setpoint.models_core.designs.choice import MODELS, chosen_plan
from setpoint.models_core.designs.evaluation import (
    WHOLE_PLOT,
    Aliasing,
    PlannedTerm,
    PredictionVariance,
    Stratum,
)
from setpoint.models_core.designs.families import FAMILIES
from setpoint.models_core.designs.notices import design_notices
from setpoint.models_core.designs.options import MAX_DESIGN_FACTORS, DesignOptions
from setpoint.models_core.designs.pass_fail_power import PassFailPlan, PassFailPower
from setpoint.models_core.designs.plan import Plan
from setpoint.models_core.designs.power import term_tests
from setpoint.models_core.designs.problem import DesignProblem
from setpoint.models_core.domain.constraints import MAX_CONSTRAINTS, Constraint
from setpoint.models_core.domain.definition import Definition, units_of
from setpoint.models_core.domain.factors import FactorSpec
from setpoint.models_core.domain.notices import InputError, name_key, quoted
from setpoint.models_core.domain.progress import Progress
from setpoint.models_core.domain.responses import MAX_RESPONSES, ResponseSpec
from setpoint.models_core.domain.spec import Record

PARTS = "parts"


class DesignRequest(Request):
    factors: list[FactorSpec] = Field(
        min_length=1,
        max_length=MAX_DESIGN_FACTORS,
        description="Each with a range (`low` and `high`), levels (`levels`), or a value to hold (`fixed`).",
        examples=[[{"name": "time", "low": 40, "high": 50}, {"name": "temperature", "low": 80, "high": 90}]],
    )
    responses: list[ResponseSpec] = Field(
        default_factory=list,
        max_length=MAX_RESPONSES,
        description="Each gets an empty column in the run sheet.",
    )
    constraints: list[Constraint] = Field(
        default_factory=list, max_length=MAX_CONSTRAINTS, description="Every run keeps to these."
    )
    design: DesignOptions = Field(default_factory=lambda: DesignOptions(), description="Its type and size.")

    @property
    def planned_factors(self) -> list[FactorSpec]:
        """A covariate with no range, levels or value is only recorded."""
        return [
            spec
            for spec in self.factors
            if spec.role != "covariate" or (spec.low, spec.high, spec.levels, spec.fixed) != (None,) * 4
        ]

    @property
    def response_columns(self) -> list[str]:
        """Those to fill in: what is recorded, then what is measured."""
        stated = Definition(factors=self.factors, responses=self.responses)
        return [
            *(spec.name for spec in self.factors if spec not in self.planned_factors),
            *(name for name in stated.count_columns if name != PARTS),
            *stated.response_columns,
        ]

    @property
    def has_pass_fail(self) -> bool:
        return any(spec.is_pass_fail for spec in self.responses)

    @property
    def has_measurement(self) -> bool:
        return not self.has_pass_fail or any(
            not (spec.is_pass_fail or spec.formula) for spec in self.responses
        )

    @model_validator(mode="after")
    def _check_pass_fail_options(self) -> Self:
        for option in ("failure_rate", "failure_change", "parts_per_run"):
            if getattr(self.design, option) is not None and not self.has_pass_fail:
                raise ValueError(f"The option '{option}' needs a response of type 'pass_fail'.")
        return self


class DesignRun(PlannedRun):
    standard_order: int = Field(description="Its place before the runs were shuffled.")
    block: int
    whole_plot: int | None = Field(
        None, description="Set the hard-to-change factors afresh when this changes."
    )
    parts: int | None = Field(None, description="How many to pass or fail, with such a response.")


class DesignProperties(Record):
    order: str = Field(description="The polynomial that power and prediction variance are worked out for.")
    error_df: int = Field(
        description="Degrees of freedom left to estimate the noise, within whole plots if any."
    )
    d_efficiency: float = Field(description="|XᵀX|^(1/p) / runs: 1 for an orthogonal two-level design.")
    resolution: int | None = Field(description="Of a fractional factorial.")
    generators: list[str] = Field(description="Of a fractional factorial.")
    alpha: float | None = Field(
        description="Of a central composite design: the axial distance over the cube's."
    )


class DesignResult(PlannedRuns, Result):
    type: str = Field(description="The type of design.")
    reason: str | None = Field(description="Why that type was chosen, when the request named none.")
    factors: list[str] = Field(description="The run sheet's factor columns, in order.")
    response_columns: list[str] = Field(description="The run sheet's empty columns.")
    runs: list[DesignRun] = Field(description="In the order to make them.")
    properties: DesignProperties
    terms: list[PlannedTerm]
    strata: list[Stratum] = Field(
        default_factory=list, description="Of a split-plot design: whole plots, then runs."
    )
    pass_fail: PassFailPlan | None = Field(None, description="With a response of that type.")
    aliasing: Aliasing
    prediction_variance: PredictionVariance

    def run_sheet(self) -> Sheet:
        own = [
            "standard_order",
            "block",
            *["whole_plot"] * bool(self.strata),
            *[PARTS] * bool(self.pass_fail),
        ]
        return run_sheet(self.runs, self.factors, self.response_columns, *own)

    def sheets(self) -> list[Sheet]:
        aliases = Sheet("Aliases", ["terms"], [[" = ".join(group)] for group in self.aliasing.groups])
        strata = Sheet.of("Strata", self.strata, "name", "count", "error_df", "power")
        test = ["stratum", "df"] if self.strata else []
        both = self.pass_fail and any(term.power != term.pass_fail_power for term in self.terms)
        powers = ["power", "pass_fail_power"] if both else ["power"]
        return [
            self.run_sheet(),
            Sheet.of("Power", self.terms, "term", "standard_error", *powers, *test),
            *(sheet for sheet in (strata, aliases) if sheet.rows),
        ]


def check(inputs: Inputs, request: DesignRequest) -> DesignProblem:
    own = [*BOOKKEEPING, *([WHOLE_PLOT] if any(spec.hard_to_change for spec in request.factors) else [])]
    own += [PARTS] if request.has_pass_fail else []
    columns = [*own, *(spec.name for spec in request.planned_factors), *request.response_columns]
    if twice := [name for name, count in Counter(map(name_key, columns)).items() if count > 1]:
        raise InputError(
            "duplicate_name",
            f"The run sheet would have two columns named {quoted(twice)}, capitals aside; its own are {quoted(own)}. "
            "Rename one.",
        )
    if not request.planned_factors:
        raise InputError("nothing_to_vary", "Every factor is a covariate. Add one that can be set.")
    problem = DesignProblem.of(request.planned_factors, request.constraints, request.design, request.seed)
    if request.design.type is not None:
        FAMILIES[request.design.type].check(problem)
    return problem


def run(inputs: Inputs, request: DesignRequest, progress: Progress) -> Outcome[DesignResult]:
    problem, named = check(inputs, request), request.design.type
    plan, reason = chosen_plan(problem) if named is None else (Plan.of(problem, named), None)
    progress(0.8)
    tests, aliasing = term_tests(plan), evaluation.aliasing(plan)
    pass_fail = PassFailPower(plan, tests) if request.has_pass_fail else None
    assumed, powers = (pass_fail.assumed, pass_fail.powers()) if pass_fail else (None, None)
    terms = evaluation.planned_terms(plan, tests, powers, request.has_measurement)
    result = DesignResult(
        summary=" ".join(
            filter(None, [_summary(plan), _parts_sentence(assumed) if assumed else None, reason])
        ),
        units=units_of(*request.factors, *request.responses),
        type=plan.type,
        reason=reason,
        definition=_definition(plan, request, assumed.parts_per_run if assumed else 1),
        factors=[spec.name for spec in request.planned_factors],
        response_columns=request.response_columns,
        runs=_runs(plan, request, assumed.parts_per_run if assumed else None),
        properties=DesignProperties(
            order=plan.layout.order,
            error_df=plan.model.error_df,
            d_efficiency=evaluation.d_efficiency(plan),
            resolution=plan.layout.resolution,
            generators=plan.layout.generators,
            alpha=plan.layout.alpha,
        ),
        terms=evaluation.with_own_effect(plan, terms),
        strata=evaluation.strata(plan, terms),
        pass_fail=assumed,
        aliasing=aliasing,
        prediction_variance=evaluation.prediction_variance(plan),
    )
    return Outcome(result, design_notices(plan, aliasing, terms, assumed, request.has_measurement))


def _definition(plan: Plan, request: DesignRequest, parts: int) -> Definition:
    """Where a run has several parts, a pass/fail column counts the failures among them."""
    responses = [
        spec.replace(out_of=PARTS)
        if parts > 1 and spec.is_pass_fail and spec.fail is None and spec.out_of is None
        else spec
        for spec in request.responses
    ]
    return Definition(
        factors=request.factors,
        responses=responses,
        constraints=request.constraints,
        block="block" if plan.problem.options.blocks > 1 else None,
        group=None if plan.plots is None else [WHOLE_PLOT],
    )


def _runs(plan: Plan, request: DesignRequest, parts: int | None) -> list[DesignRun]:
    settings = [plan.problem.space.decode(point) | plan.problem.held for point in plan.x]
    order = plan.run_order()
    plots = None if plan.plots is None else np.cumsum(np.diff(plan.plots[order], prepend=-1) != 0)
    return [
        DesignRun(
            run=number,
            standard_order=index + 1,
            block=plan.blocks[index] + 1,
            whole_plot=None if plots is None else plots[number - 1],
            parts=parts,
            setting={spec.name: settings[index][spec.name] for spec in request.planned_factors},
        )
        for number, index in enumerate(order, 1)
    ]


def _summary(plan: Plan) -> str:
    blocks = plan.problem.options.blocks
    size, left = f"{len(plan.x)} runs", f"{plan.model.error_df} degrees of freedom left for the noise."
    if plan.plots is not None:
        hard = quoted(
            name for name, hard in zip(plan.problem.space.names, plan.problem.hard, strict=True) if hard
        )
        size += f" in {plan.plots.max() + 1} whole plots"
        left = (
            f"{plan.model.whole_plot_df} degrees of freedom left for the noise among whole plots and "
            f"{plan.model.error_df} within them. Set {hard} afresh for each whole plot, even to the same value."
        )
    size += f" in {blocks} blocks" if blocks > 1 else ""
    title = plan.title[0].upper() + plan.title[1:]
    return f"{title} of {size}, for {MODELS[plan.layout.order]}, with {left}"


def _parts_sentence(assumed: PassFailPlan) -> str:
    low, high = (100 * (assumed.failure_rate + side * assumed.failure_change / 2) for side in (-1, 1))
    return (
        f"Count the failures among {assumed.parts_per_run:,} part{'s' * (assumed.parts_per_run > 1)} in each run; "
        f"the power is for telling {low:.4g}% of failures from {high:.4g}%."
    )


KIND = Kind(
    name="design",
    purpose="Plan the runs of an experiment.",
    request=DesignRequest,
    result=DesignResult,
    check=check,
    run=run,
    heavy_imports=("pydoe", "scipy.stats", "scipy.optimize"),
)
