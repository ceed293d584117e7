"""The evidence rule: keep the factors that the data's likelihood needs. It takes no replicates."""

from setpoint.models_core.domain.notices import Notice, listing
from setpoint.models_core.domain.progress import Progress
from setpoint.models_core.gp.runs import SHARED_ERROR_EVIDENCE, Runs
from setpoint.models_core.screening.candidates import Candidates
from setpoint.models_core.screening.elimination import Elimination, Fit
from setpoint.models_core.screening.f_tests import factor_p_values, holm
from setpoint.models_core.screening.lack_of_fit import LssvrLackOfFit, tuned_test
from setpoint.models_core.screening.replicates import has_pure_error, near_replicates, replicated_runs
from setpoint.models_core.screening.results import ScreenedFactor, Verdict
from setpoint.models_core.surfaces.lssvr import LssvrOptions

# With fewer distinct settings, F tests on a polynomial see effects that the kernel model cannot.
SMALL_DESIGN = 40
# With fewer, real effects cannot be told from an error that replicates share, and a miss is the worse mistake.
LEAST_MEANS = 16


def by_evidence(candidates: Candidates, options: LssvrOptions, progress: Progress) -> Verdict:
    elimination, fit, notices = _search(candidates, progress)
    stand_ins = elimination.stand_ins(fit)
    kept = fit.factors | {other for _, other in stand_ins}
    notices += [_confounded(candidates, stand_ins)] if stand_ins else []
    p_values = None
    if len(candidates.sample.points) < SMALL_DESIGN:
        p_values = factor_p_values(candidates)
        kept = kept if p_values is None else holm(p_values, kept)
        notices += [_few_runs(candidates)] if len(kept) < candidates.count else []
    evidence = elimination.evidence(elimination.widened(fit, kept))
    factors = [
        ScreenedFactor(
            name=name,
            significant=index in kept,
            evidence=max(evidence[index], 0),
            p_value=None if p_values is None else p_values[index],
        )
        for index, name in enumerate(candidates.names)
    ]
    factors.sort(
        key=lambda factor: (not factor.significant, -round(factor.evidence or 0, 6), factor.p_value or 0)
    )
    table, about_table = _reduced_table(candidates, sorted(kept), options)
    return Verdict(factors, table, notices + about_table, elimination.threshold)


def _search(candidates: Candidates, progress: Progress) -> tuple[Elimination, Fit, list[Notice]]:
    """On all the rows, unless factors were kept only to explain an error that replicates share."""
    runs = Runs.of(candidates.blocked)
    pooled = Elimination(runs, candidates.count)
    fit = pooled.search(progress)
    if fit.factors and runs.pure_error_df and len(runs) >= LEAST_MEANS:
        apart = Elimination(runs.means_only(), candidates.count)
        fewer = apart.search(among=fit.factors)
        gain = pooled.cost(fit) - apart.cost(fewer) - runs.pure_error_deviance
        if fewer.factors < fit.factors and gain > SHARED_ERROR_EVIDENCE:
            return apart, fewer, [_shared_error(candidates)]
    return pooled, fit, []


def _reduced_table(
    candidates: Candidates, kept: list[int], options: LssvrOptions
) -> tuple[LssvrLackOfFit | None, list[Notice]]:
    runs, search, name = (
        replicated_runs(candidates),
        options.search(candidates.sample),
        candidates.sample.name,
    )
    if has_pure_error(runs):
        return tuned_test(
            runs.factors([*kept, *range(candidates.count, runs.factor_count)]), search
        ).table(), []
    columns = [*kept, *range(candidates.count, len(candidates.blocked.space))]
    if len(runs) < len(candidates.sample):
        reason = "its replicates are identical (zero pure error)"
    elif kept and (near := near_replicates(candidates.blocked.with_factors(columns))):
        message = (
            f"'{name}' has no replicates. In its lack-of-fit table, runs that lie close together in the "
            f"significant factors stand in for them ({near.pure_error_df} df), which can hide lack of fit."
        )
        return tuned_test(near, search).table(), [Notice(code="near_replicates", message=message)]
    else:
        reason = "it has no replicates, and no runs that could stand in for them"
    message = f"'{name}' has no lack-of-fit table: {reason}. The screening does not need one."
    return None, [Notice(code="no_lack_of_fit", message=message)]


def _confounded(candidates: Candidates, stand_ins: list[tuple[int, int]]) -> Notice:
    pairs = listing(
        f"'{candidates.names[kept]}' from '{candidates.names[other]}'" for kept, other in stand_ins
    )
    message = (
        f"For '{candidates.sample.name}' the runs cannot tell {pairs}: either explains them as well, so both "
        "are kept. Add runs that vary them separately."
    )
    return Notice(code="confounded_factors", message=message)


def _shared_error(candidates: Candidates) -> Notice:
    message = (
        f"'{candidates.sample.name}' varies more between runs than its replicates and the factors explain, as "
        "when the replicates are parts from one set-up. The factors were judged against that larger scatter."
    )
    return Notice(code="shared_error", message=message)


def _few_runs(candidates: Candidates) -> Notice:
    message = (
        f"With {len(candidates.sample.points)} different settings, only large effects on "
        f"'{candidates.sample.name}' can show. A removable factor may still have a smaller one."
    )
    return Notice(code="few_runs", message=message)
