"""The two screening rules, and one response put through either."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from setpoint.models_core.domain.experiment import Measured
from setpoint.models_core.domain.notices import InputError, Notice
from setpoint.models_core.domain.progress import Progress
from setpoint.models_core.domain.sample import Sample
from setpoint.models_core.model.diagnostics import scale_notices, small_effects
from setpoint.models_core.model.latent import Latent
from setpoint.models_core.model.spread import LEAST_RESIDUALS, spread_of_residuals
from setpoint.models_core.predictive.fitting import AUTO
from setpoint.models_core.screening.candidates import Candidates
from setpoint.models_core.screening.effects import effects_of
from setpoint.models_core.screening.evidence import by_evidence
from setpoint.models_core.screening.removal import LackOfFitOptions, by_lack_of_fit, testable_runs
from setpoint.models_core.screening.replicates import require_measurements
from setpoint.models_core.screening.results import ScreenedResponse, Verdict
from setpoint.models_core.screening.stepwise import stepwise_factors
from setpoint.models_core.surfaces.auto import POLYNOMIAL
from setpoint.models_core.surfaces.averaged import CLEAR
from setpoint.models_core.surfaces.polynomial import equation_of
from setpoint.models_core.surfaces.validation import fit_once

RuleName = Literal["evidence", "lack_of_fit"]
# The search's time is cubic in the number of distinct settings.
MOST_POINTS = 1000
LEAST_RUNS = 5


@dataclass(frozen=True)
class Rule:
    check: Callable[[Measured], object]
    apply: Callable[[Candidates, LackOfFitOptions, Progress], Verdict]


def _require_runs(measured: Measured) -> None:
    if len(sample := Candidates(measured.sample).blocked) < LEAST_RUNS:
        raise InputError(
            "too_few_runs",
            f"Screening needs at least {LEAST_RUNS} runs, and '{sample.name}' has {len(sample)}. Add runs.",
        )


def _require_replicates(measured: Measured) -> None:
    require_measurements(measured)
    testable_runs(Candidates.of(measured.sample))


RULES: dict[RuleName, Rule] = {
    "evidence": Rule(_require_runs, by_evidence),
    "lack_of_fit": Rule(_require_replicates, by_lack_of_fit),
}


def screen_response(
    latent: Latent, shown: Sample, rule: Rule, options: LackOfFitOptions, progress: Progress
) -> tuple[ScreenedResponse, list[Notice]]:
    """`shown` holds the response on the scale that the request gave, for the textbook's tests and tables."""
    candidates, names = Candidates.of(shown, latent.sample), shown.space.names
    used = candidates.thinned(MOST_POINTS)
    verdict, stepwise = rule.apply(used, options, progress), stepwise_factors(used)
    of_mean = {factor.name for factor in verdict.factors if factor.significant}
    of_spread = _spread_factors(used, of_mean) - of_mean if rule is RULES["evidence"] else set()
    kept = of_mean | of_spread
    averaged = fit_once(POLYNOMIAL, used.latent)
    second = [term for term, strength in averaged.strengths().items() if len(term) == 2 and strength > CLEAR]
    small = dict(zip(used.names, small_effects(used.latent, second).tolist(), strict=True))
    response = ScreenedResponse(
        **vars(effects_of(used.sample, averaged, [used.names.index(name) for name in of_mean])),
        name=candidates.sample.name,
        significant=[name for name in names if name in kept],
        removable=[name for name in names if name not in kept],
        factors=[
            each.replace(
                significant=each.name in kept,
                spread_only=each.name in of_spread,
                small=small[each.name] and each.name not in kept and (each.probability or 0) < 0.3,
            )
            for each in verdict.factors
        ],
        threshold=verdict.threshold,
        steps=verdict.steps,
        lack_of_fit=verdict.lack_of_fit,
        full_lack_of_fit=verdict.full_lack_of_fit,
        stepwise=None if stepwise is None else [name for name in names if used.names.index(name) in stepwise],
    )
    return response, [*verdict.notices, *scale_notices(latent)] + (
        [] if used is candidates else [_thinned(candidates, used)]
    )


def _spread_factors(used: Candidates, of_mean: set[str]) -> set[str]:
    """Those that the noise changes with, once the factors `of_mean` have explained what they can."""
    sample = used.latent
    if sample.known_noise is not None or len(sample) < LEAST_RESIDUALS or len(of_mean) == len(used.names):
        return set()
    reduced = sample.with_factors(
        [at for at, name in enumerate(used.names) if name in of_mean or not of_mean]
    )
    spread = spread_of_residuals(sample, fit_once(AUTO, reduced).residuals(reduced))
    equation = spread and equation_of(spread.surface)
    return {used.names[index] for term in equation.terms for index in term} if equation else set()


def _thinned(candidates: Candidates, used: Candidates) -> Notice:
    message = (
        f"'{candidates.sample.name}' was screened on {len(used.sample):,} of its {len(candidates.sample):,} "
        "rows, spread over its range, so a very small effect may be missed. The model on the factors that matter "
        "uses every row."
    )
    return Notice(code="screened_on_subset", message=message)
