"""What the user must be told about a design."""

from collections.abc import Iterator

import numpy as np

from setpoint.models_core.designs.evaluation import WHOLE_PLOT, Aliasing, PlannedTerm, with_own_effect
from setpoint.models_core.designs.pass_fail_power import PassFailPlan
from setpoint.models_core.designs.plan import Plan
from setpoint.models_core.domain.notices import Notice, listing, quoted
from setpoint.models_core.linear.terms import term_label

LOW_POWER = 0.5


def design_notices(
    plan: Plan, aliases: Aliasing, terms: list[PlannedTerm], pass_fail: PassFailPlan | None, measured: bool
) -> list[Notice]:
    return [
        *plan.layout.notices,
        *_settings(plan),
        *_aliases(plan, aliases),
        *_testability(plan, terms, measured),
        *(_power(plan, with_own_effect(plan, terms)) if measured else []),
        *(_pass_fail_power(pass_fail, with_own_effect(plan, terms)) if pass_fail else []),
    ]


def _settings(plan: Plan) -> Iterator[Notice]:
    space, box = plan.problem.space, plan.problem.region.box
    if (outside := np.abs(box.clip(plan.x) - plan.x) > 1e-9).any():
        lows, highs = space.decode(plan.x.min(axis=0)), space.decode(plan.x.max(axis=0))
        names = [space.names[index] for index in np.flatnonzero(outside.any(axis=0))]
        spans = listing(f"'{name}' from {lows[name]:g} to {highs[name]:g}" for name in names)
        yield Notice(
            code="outside_ranges",
            message=f"{outside.any(axis=1).sum()} runs lie outside the stated ranges, taking {spans}. If the "
            "process cannot go there, keep the axial runs within the ranges (`axial: face_centred` or "
            "`axial: inscribed`).",
        )
    if (moved := np.abs(plan.ideal - plan.x).max(axis=0) > 0.02).any():
        yield Notice(
            code="rounded_to_steps",
            message=f"Runs were moved onto the steps of {quoted(space.names[i] for i in np.flatnonzero(moved))}, "
            "so the design is not quite the textbook's. The figures are for the runs as listed.",
        )


def _aliases(plan: Plan, aliases: Aliasing) -> Iterator[Notice]:
    space = plan.problem.space
    if plan.model.lost:
        message = (
            f"These runs cannot estimate {plan.lost_terms}. Allow more runs or fewer blocks to get them."
        )
        yield Notice(code="aliased_terms", message=message)
    if plan.model.impossible:
        names = listing(term_label(space, term) for term in plan.model.impossible)
        message = (
            f"The constraints or steps tie {names} to the other terms, so no runs could estimate them apart."
        )
        yield Notice(code="tied_terms", message=message)
    elif mixed := [group for group in aliases.groups if group[0] in space.names]:
        yield Notice(
            code="aliased_main_effects",
            message="Some main effects cannot be told from interactions (they are aliased), such as "
            f"{' = '.join(mixed[0][:3])}. Allow more runs unless interactions can be ruled out.",
        )


def _testability(plan: Plan, terms: list[PlannedTerm], measured: bool) -> Iterator[Notice]:
    untested = [each.term for each in terms if not each.df]
    if plan.plots is not None and untested:
        yield Notice(
            code="untestable_terms",
            message="Nothing is left to estimate the noise "
            f"{'within' if plan.model.whole_plot_df else 'between'} the whole plots from, so {listing(untested)} "
            "can be estimated but not tested. "
            f"Ask for more {'runs (`runs`)' if plan.model.whole_plot_df else 'whole plots (`whole_plots`)'}.",
        )
    elif untested and measured:
        yield Notice(
            code="saturated",
            message="The design has as many effects to estimate as runs, so nothing is left to estimate the "
            "noise from. "
            "Add runs, replicates or centre points.",
        )


def _power(plan: Plan, terms: list[PlannedTerm]) -> Iterator[Notice]:
    if weak := [each for each in terms if each.power is not None and each.power < LOW_POWER]:
        more = "whole plots" if any(each.stratum == WHOLE_PLOT for each in weak) else "runs or replicates"
        yield Notice(
            code="low_power",
            message=f"An effect of {plan.problem.options.effect_size:g} standard deviations would more likely be "
            f"missed than found in {listing(each.term for each in weak)}. Add {more} if one that small matters.",
        )


def _pass_fail_power(assumed: PassFailPlan, terms: list[PlannedTerm]) -> Iterator[Notice]:
    weak = [each.term for each in terms if (each.pass_fail_power or 0) < LOW_POWER]
    if weak and assumed.parts_per_run < assumed.parts_needed:
        yield Notice(
            code="too_few_parts",
            message=f"With {assumed.parts_per_run:,} parts in each run (`parts_per_run`), too few will fail to "
            "be likely to show "
            f"a change of {100 * assumed.failure_change:g} points in the percentage that fails from "
            f"{listing(weak)}. The main effects need "
            f"{assumed.parts_needed:,}. A measurement, if one can be had, needs far fewer.",
        )
