"""The richest polynomial, up to the quadratic, that a design can support."""

from setpoint.models_core.domain.sample import Sample
from setpoint.models_core.linear.least_squares import MAX_CELLS, aliased_terms, column_count, linear_fit
from setpoint.models_core.linear.terms import Term, terms_of_order

# Averaging over sub-models costs the cube of this.
MOST_COLUMNS = 300
# Stricter than for a polynomial that was asked for: nearly aliased terms only add noise.
NEAR_ALIAS_TOLERANCE = 1e-5


def is_square(term: Term) -> bool:
    return len(term) == 2 and term[0] == term[1]


def supported_terms(sample: Sample) -> list[Term]:
    """Leaves a degree of freedom for the noise where it can. Squares outrank interactions."""
    linear = terms_of_order(sample.space, "linear")
    second = terms_of_order(sample.space, "quadratic")[len(linear) :]
    squares = [term for term in second if is_square(term) and len(set(sample.x[:, term[0]].tolist())) > 2]
    interactions = [term for term in second if not is_square(term)]
    everything = _estimable(sample, linear, interactions + squares)
    if everything and len(everything) == len(interactions + squares):
        return linear + everything
    linear_fit(sample)
    choices = [everything, _estimable(sample, linear, squares), _estimable(sample, linear, interactions)]
    return linear + max(choices, key=lambda terms: (sum(map(is_square, terms)), len(terms)))


def _estimable(sample: Sample, linear: list[Term], extra: list[Term]) -> list[Term]:
    columns = column_count(sample, linear + extra)
    if columns > MOST_COLUMNS or columns * len(sample) > MAX_CELLS:
        return []
    aliased = aliased_terms(sample, linear + extra, NEAR_ALIAS_TOLERANCE)
    kept = [term for term in extra if term not in aliased]
    if aliased and aliased_terms(sample, linear + kept, NEAR_ALIAS_TOLERANCE):
        return []
    return kept if column_count(sample, linear + kept) < len(sample) else []
