"""Which terms of the quadratic a design can estimate, and which it confounds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.sample import Sample
from setpoint.models_core.linear.least_squares import (
    MAX_CELLS,
    aliased_terms,
    at_centre,
    column_count,
    linear_fit,
    model_matrix,
)
from setpoint.models_core.linear.terms import Basis, Term, is_square, terms_of_order

# Averaging over sub-models costs the cube of this.
MOST_COLUMNS = 300
# On few rows the cost goes with the rows instead, so the whole quadratic in 30 factors is affordable.
MOST_CANDIDATE_COLUMNS, FEW_ROWS = 500, 200
# Stricter than for a polynomial that was asked for: nearly aliased terms only add noise.
NEAR_ALIAS_TOLERANCE = 1e-5
AMPLE_DF = 6


def level_counts(sample: Sample) -> list[int]:
    """Of each numeric factor."""
    ranked = np.sort(sample.points.x[:, ~sample.space.categorical], axis=0)
    return list((1 + (ranked[1:] != ranked[:-1]).sum(axis=0)).tolist())


def has_centre_points(sample: Sample) -> bool:
    """Several numeric factors at two levels, but for runs with all of them at the centre."""
    if sample.space.components:
        return False
    centre = at_centre(sample)
    corners = np.abs(sample.x[~centre][:, ~sample.space.categorical])
    return bool(corners.shape[1] > 1 and centre.any() and (np.abs(corners - 1) < 0.1).all())


def is_two_level(sample: Sample) -> bool:
    """Centre points aside."""
    few_levels = max(sample.space.contrast_counts) == 1 and not sample.space.components
    return few_levels and (max(level_counts(sample), default=2) == 2 or has_centre_points(sample))


def with_centre_term(sample: Sample) -> Sample:
    """Centre points show the squares only as their sum, which the textbook fits as one term."""
    spare = column_count(sample, terms_of_order(sample.space, "linear")) < len(sample)
    centred = replace(sample, centre_term=True)
    return (
        centred
        if spare and has_centre_points(sample) and _estimable(centred, [()], []) is not None
        else sample
    )


def supported_terms(sample: Sample, favoured: Sequence[Term] = ()) -> list[Term]:
    """The richest polynomial, up to the quadratic, that leaves a degree of freedom for the noise.

    Of terms that are aliased, the first stands for them all; `favoured` ones come first. Where the second-order
    terms do not all fit, it takes the squares or the interactions if those do, and else the favoured.
    """
    linear = terms_of_order(sample.space, "linear")
    linear_fit(sample)
    second = terms_of_order(sample.space, "quadratic")[len(linear) :]
    by_name = sorted(second, key=lambda term: sorted(sample.space.names[index] for index in term))
    squares = [] if has_centre_points(sample) else [term for term in by_name if is_square(term)]
    interactions = [term for term in by_name if not is_square(term)]
    first = [term for term in favoured if term in second and (squares or not is_square(term))]
    for extra in (squares + interactions, squares, interactions):
        if (kept := _estimable(sample, linear, list(dict.fromkeys(first + extra)))) and set(kept) - set(
            first
        ):
            return linear + [term for term in second if term in kept]
    kept = next(
        filter(None, (_estimable(sample, linear, first[: -n or None]) for n in range(len(first)))), []
    )
    return linear + [term for term in second if term in kept]


def _estimable(sample: Sample, base: list[Term], extra: Sequence[Term]) -> list[Term] | None:
    """Those of `extra` that the terms before them do not alias; None if they would leave nothing for the noise."""
    if (columns := column_count(sample, [*base, *extra])) > MAX_CELLS // len(sample):
        return None
    if columns > (MOST_CANDIDATE_COLUMNS if len(sample) <= FEW_ROWS else MOST_COLUMNS) and extra:
        return None
    basis = Basis(sample.space, [*base, *extra])
    matrix = model_matrix(sample, basis)
    gram, owners = (
        matrix.T @ matrix,
        np.r_[basis.owners, np.zeros(matrix.shape[1] - len(basis), dtype=np.intp)],
    )
    least = NEAR_ALIAS_TOLERANCE**2 * gram.diagonal().max()
    if columns < len(sample) and np.linalg.eigvalsh(gram)[0] > least:
        return list(extra)
    alike = (
        np.abs(np.abs(gram) - np.sqrt(np.outer(gram.diagonal(), gram.diagonal())))
        <= 1e-9 * gram.diagonal().max()
    )
    has_twin, crowded_out = alike.sum(axis=1) > 1, False
    kept = []
    for own, term in [
        (owners < len(base), ()),
        *((owners == at, term) for at, term in enumerate(extra, len(base))),
    ]:
        rows = gram[own]
        if np.linalg.eigvalsh(rows[:, own])[0] > least:
            gram -= rows.T @ np.linalg.solve(rows[:, own], rows)
            kept.append(term)
        elif not term:
            return None
        else:
            crowded_out |= not has_twin[own].all()
    # Where terms lose their place only for want of runs, which ones stay is arbitrary.
    spare = len(sample) - column_count(sample, base + kept[1:])
    return kept[1:] if spare >= (AMPLE_DF if crowded_out else 1) else None


def candidate_terms(sample: Sample) -> list[Term]:
    """The quadratic without its constant. Where that is too large, the interactions that the data favour least go."""
    space = sample.space
    # A prior needs no full rank, so it takes every component of a mixture and treats them alike.
    terms = terms_of_order(space.replace(mixture=None) if space.mixture else space, "quadratic")[1:]
    most = min(MOST_CANDIDATE_COLUMNS if len(sample) <= FEW_ROWS else MOST_COLUMNS, MAX_CELLS // len(sample))
    if column_count(sample, terms) <= most:
        return terms
    pairs = [term for term in terms if len(term) == 2 and not is_square(term)]
    room = most - column_count(sample, terms) + column_count(sample, pairs)
    strengths = _interaction_strengths(sample)
    pairs.sort(key=lambda pair: (-strengths[pair], sorted(space.names[index] for index in pair)))
    widths = np.cumsum(
        [space.contrast_counts[first] * space.contrast_counts[second] for first, second in pairs]
    )
    dropped = {pair for pair, width in zip(pairs, widths, strict=True) if width > room}
    return [term for term in terms if term not in dropped]


def _interaction_strengths(sample: Sample) -> Floats:
    """By (factor, factor): χ² of the pair's product, and by heredity a capped share of each one's own."""
    u = sample.space.to_unit(sample.x)
    u = (u - u.mean(axis=0)) / (u.std(axis=0) + 1e-12)
    y = (sample.y - sample.y.mean()) / (sample.y.std() or 1)
    mains = np.minimum((y @ u) ** 2 / len(y), 10)
    by_column = (u.T @ (u * y[:, None])) ** 2 / len(y) + mains + mains[:, None]
    starts = np.unique(sample.space.unit_owners, return_index=True)[1]
    return np.maximum.reduceat(np.maximum.reduceat(by_column, starts), starts, axis=1).round(6)


def unestimable_terms(sample: Sample, terms: Sequence[Term]) -> list[Term]:
    """The second-order ones among `terms` that are aliased, or for which the runs are too few."""
    if sample.space.components:
        terms = [term for term in terms_of_order(sample.space, "quadratic") if term in terms]
    if len(sample.points) * column_count(sample, terms) > MAX_CELLS // 100:
        sample = sample.thinned(MAX_CELLS // 100 // column_count(sample, terms))
    return [term for term in aliased_terms(sample, terms, NEAR_ALIAS_TOLERANCE) if len(term) > 1]
