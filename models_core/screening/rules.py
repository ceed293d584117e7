"""The two screening rules, and one response put through either."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from setpoint.models_core.domain.notices import InputError, Notice
from setpoint.models_core.domain.progress import Progress
from setpoint.models_core.screening.candidates import Candidates
from setpoint.models_core.screening.evidence import by_evidence
from setpoint.models_core.screening.removal import LackOfFitOptions, by_lack_of_fit, testable_runs
from setpoint.models_core.screening.results import ScreenedResponse, Verdict
from setpoint.models_core.screening.stepwise import stepwise_factors

RuleName = Literal["evidence", "lack_of_fit"]
# The search's time is cubic in the number of distinct settings.
MOST_POINTS = 1000
LEAST_RUNS = 5


@dataclass(frozen=True)
class Rule:
    check: Callable[[Candidates], object]
    apply: Callable[[Candidates, LackOfFitOptions, Progress], Verdict]


def _require_runs(candidates: Candidates) -> None:
    if len(candidates.blocked) < LEAST_RUNS:
        raise InputError(
            "too_few_runs",
            f"Screening needs at least {LEAST_RUNS} runs, and '{candidates.sample.name}' has "
            f"{len(candidates.sample)}. Add runs.",
        )


RULES: dict[RuleName, Rule] = {
    "evidence": Rule(_require_runs, by_evidence),
    "lack_of_fit": Rule(testable_runs, by_lack_of_fit),
}


def screen_response(
    candidates: Candidates, rule: Rule, options: LackOfFitOptions, names: list[str], progress: Progress
) -> tuple[ScreenedResponse, list[Notice]]:
    """`names` are the factors in the order to list them in."""
    used = candidates.thinned(MOST_POINTS)
    verdict, stepwise = rule.apply(used, options, progress), stepwise_factors(used)
    kept = {factor.name for factor in verdict.factors if factor.significant}
    response = ScreenedResponse(
        name=candidates.sample.name,
        significant=[name for name in names if name in kept],
        removable=[name for name in names if name not in kept],
        factors=verdict.factors,
        threshold=verdict.threshold,
        steps=verdict.steps,
        lack_of_fit=verdict.lack_of_fit,
        full_lack_of_fit=verdict.full_lack_of_fit,
        stepwise=None if stepwise is None else [name for name in names if used.names.index(name) in stepwise],
    )
    return response, verdict.notices + ([] if used is candidates else [_thinned(candidates, used)])


def _thinned(candidates: Candidates, used: Candidates) -> Notice:
    message = (
        f"'{candidates.sample.name}' was screened on {len(used.sample):,} of its {len(candidates.sample):,} "
        "rows, spread over its range, so a very small effect may be missed. The reduced model uses every row."
    )
    return Notice(code="screened_on_subset", message=message)
