"""The evidence rule: keep the factors that are probably active. It takes no replicates.

The evidence is that of the averaged quadratic, which `fit` stands on. Where the runs can show other shapes, it is
that of a kernel model.
"""

import numpy as np
from scipy.special import expit, logit

from setpoint.models_core.domain.notices import Notice, listing
from setpoint.models_core.domain.progress import Progress
from setpoint.models_core.domain.sample import Sample
from setpoint.models_core.gp.runs import Runs
from setpoint.models_core.linear.terms import Term, term_label
from setpoint.models_core.screening.candidates import Candidates
from setpoint.models_core.screening.effects import SIGNIFICANCE, effects_of
from setpoint.models_core.screening.elimination import Elimination, threshold_for
from setpoint.models_core.screening.lack_of_fit import LssvrLackOfFit, tuned_test
from setpoint.models_core.screening.replicates import has_pure_error, near_replicates, replicated_runs
from setpoint.models_core.screening.results import ScreenedFactor, Verdict
from setpoint.models_core.surfaces.auto import POLYNOMIAL, can_show_other_shapes
from setpoint.models_core.surfaces.averaged import ACTIVE, AveragedSurface
from setpoint.models_core.surfaces.lssvr import LssvrOptions
from setpoint.models_core.surfaces.validation import fit_once

# With fewer distinct settings, the quadratic sees effects that the kernel model cannot.
SMALL_DESIGN = 40
# Columns this alike are aliases, and their joint effect counts from this many standard errors on.
ALIASED, CLEAR_TOGETHER = 0.95, 3.0
# A design with at most this many contrasts to spare beyond its main effects is saturated.
SPARE_CONTRASTS = 2
Aliases = list[tuple[int, Term]]


def by_evidence(candidates: Candidates, options: LssvrOptions, progress: Progress) -> Verdict:
    sample, threshold = candidates.latent, threshold_for(candidates.count)
    evidence, aliases, kept = np.zeros(candidates.count), Aliases(), set[int]()
    flexible = can_show_other_shapes(sample)
    if not flexible or len(sample.points) < SMALL_DESIGN:
        averaged = fit_once(POLYNOMIAL, sample)
        evidence = threshold + 2 * (logit(np.clip(averaged.activity, 1e-15, 1 - 1e-15)) - logit(ACTIVE))
        kept, aliases = active_factors(sample, averaged)
    if flexible:
        elimination = Elimination(Runs.of(sample))
        fit = elimination.search(progress)
        aliases += [(first, (other,)) for first, other in elimination.stand_ins(fit)]
        kept |= fit.factors | {term[0] for _, term in aliases if len(term) == 1}
        own = np.array(elimination.evidence(elimination.widened(fit, frozenset(kept))))
        # What the search as a whole rejected is not probable, however one factor looks beside the others.
        evidence = np.maximum(
            evidence, np.where([index in kept for index in range(len(own))], own, own.clip(max=threshold - 1))
        )
    factors = [
        ScreenedFactor(
            name=name,
            significant=index in kept,
            probability=expit((evidence[index] - threshold) / 2 + logit(ACTIVE)),
            evidence=max(evidence[index], 0),
        )
        for index, name in enumerate(candidates.names)
    ]
    factors.sort(
        key=lambda factor: (
            not factor.significant,
            -round(factor.evidence or 0, 6),
            -round(factor.probability or 0, 6),
        )
    )
    table, notices = _reduced_table(candidates, sorted(kept), options)
    if len(sample.points) < SMALL_DESIGN and len(kept) < candidates.count:
        notices.insert(0, _few_runs(sample))
    return Verdict(
        factors, table, [*([_confounded(sample, aliases)] if aliases else []), *notices], threshold
    )


def active_factors(sample: Sample, averaged: AveragedSurface) -> tuple[set[int], Aliases]:
    """Those that are probably active, and those whose main effect is plain but might be an alias's instead."""
    kept = {index for index, probability in enumerate(averaged.activity) if probability > ACTIVE}
    count, basis = len(sample.space), averaged.basis
    # There, any main effect could be an interaction of others instead, and the posterior hedges. Lenth's test does not.
    if len(sample.points) - 1 <= count + SPARE_CONTRASTS:
        mains = [each for each in effects_of(sample, averaged, kept).effects if len(each.term) == 1]
        kept |= {sample.space.index(each.term[0]) for each in mains if (each.p_value or 1) < SIGNIFICANCE}
    columns = basis(sample.points.x)
    columns = columns - columns.mean(axis=0)
    sizes, aliases = np.linalg.norm(columns, axis=0) + 1e-9, Aliases()
    for column in np.flatnonzero((basis.owners > 0) & (basis.owners <= count)):
        factor, alike = int(basis.owners[column]) - 1, columns[:, column] @ columns / sizes[column] / sizes
        shares = np.where(np.abs(alike) > ALIASED, alike * sizes, 0)
        if not (
            others := [
                basis.terms[owner] for owner in np.unique(basis.owners[shares != 0]) if owner != factor + 1
            ]
        ):
            continue
        if abs(shares @ averaged.coefficients) > CLEAR_TOGETHER * np.sqrt(
            abs(shares @ averaged.coefficient_covariance @ shares)
        ):
            kept.add(factor)
        aliases += [(factor, term) for term in others]
    return kept, [(factor, term) for factor, term in aliases if factor in kept and set(term) <= kept]


def _reduced_table(
    candidates: Candidates, kept: list[int], options: LssvrOptions
) -> tuple[LssvrLackOfFit | None, list[Notice]]:
    runs, search, name = (
        replicated_runs(candidates),
        options.search(candidates.sample),
        candidates.sample.name,
    )
    columns = [*kept, *range(candidates.count, len(candidates.blocked.space))]
    if candidates.latent.known_noise:
        reason = "its values are not exact measurements"
    elif has_pure_error(runs):
        return tuned_test(
            runs.factors([*kept, *range(candidates.count, runs.factor_count)]), search
        ).table(), []
    elif len(runs) < len(candidates.sample):
        reason = "its replicates are identical (zero pure error)"
    elif kept and (near := near_replicates(candidates.blocked.with_factors(columns))):
        message = (
            f"'{name}' has no replicates. In its lack-of-fit table, runs that lie close together in the "
            "factors that matter stand in for them, which can hide a poor fit."
        )
        return tuned_test(near, search).table(), [Notice(code="near_replicates", message=message)]
    else:
        reason = "it has no replicates, and no runs that could stand in for them"
    message = f"'{name}' has no lack-of-fit table: {reason}. The screening does not need one."
    return None, [Notice(code="no_lack_of_fit", message=message)]


def _confounded(sample: Sample, aliases: Aliases) -> Notice:
    labels = ((sample.space.names[factor], term_label(sample.space, term)) for factor, term in aliases)
    pairs = listing(
        f"'{first}' from '{other}'"
        for first, other in {frozenset(pair): pair for pair in reversed(list(labels))}.values()
    )
    message = (
        f"For '{sample.name}' the runs cannot tell {pairs}: either explains them as well, so both are kept. "
        "Add runs that vary them separately."
    )
    return Notice(code="confounded_factors", message=message)


def _few_runs(sample: Sample) -> Notice:
    message = (
        f"With {len(sample.points)} different settings, only large effects on '{sample.name}' can show. "
        "A factor that was not kept may still have a smaller one."
    )
    return Notice(code="few_runs", message=message)
