"""Polynomial terms as data, and the model matrix that they give.

A term is a sorted tuple of factor indices: () is the constant, (0, 0) a square, (0, 1) an interaction.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, combinations, groupby, product
from typing import Literal

import numpy as np

from setpoint.models_core.domain.arrays import Floats, Ints
from setpoint.models_core.domain.space import FactorSpace

Term = tuple[int, ...]
# A column of the model matrix, as (factor, contrast) pairs.
Column = tuple[tuple[int, int], ...]
Order = Literal["linear", "interactions", "quadratic"]


def terms_of_order(space: FactorSpace, order: Order) -> list[Term]:
    """The constant, main effects, two-factor interactions, then squares.

    A mixture has those that span Scheffé's polynomial: the constant stands for its last component, and the
    components' products stand for their squares.
    """
    factors = range(len(space))
    terms: list[Term] = [(), *((index,) for index in factors)]
    if order != "linear":
        terms += combinations(factors, 2)
    if order == "quadratic":
        terms += [(index, index) for index in factors if not space.categorical[index]]
    return [term for term in terms if not _is_implied(space, term)] if space.components else terms


def _is_implied(space: FactorSpace, term: Term) -> bool:
    blend = [index for index in term if index in space.components]
    return blend == space.components[-1:] or is_square(tuple(blend))


def blending_terms(space: FactorSpace, terms: Sequence[Term]) -> list[Term]:
    """For a mixture: the terms, every component, and all that they contain, less those that the total implies."""
    parts = {part for term in terms for size in range(len(term) + 1) for part in combinations(term, size)}
    ordered = sorted(
        {(), *parts, *((index,) for index in space.components)},
        key=lambda term: (len(term), is_square(term), term),
    )
    rng = np.random.default_rng(0)
    basis = Basis(space, ordered)
    x = space.on_total(rng.uniform(-1, 1, (4 * len(basis) + 200, len(space))))
    for index in np.flatnonzero(space.categorical):
        x[:, index] = rng.integers(len(space.factors[index].levels), size=len(x))
    own = np.abs(np.linalg.qr(basis(x)).R.diagonal()) > 1e-9
    return [term for at, term in enumerate(ordered) if own[basis.owners == at].all()]


def is_square(term: Term) -> bool:
    return len(term) == 2 and term[0] == term[1]


def term_label(space: FactorSpace, term: Term) -> str:
    powers = [(space.names[index], len(list(repeats))) for index, repeats in groupby(term)]
    parts = [name + {1: "", 2: "²", 3: "³"}.get(power, f"^{power}") for name, power in powers]
    return " × ".join(parts) or "constant"


def contains(term: Term, part: Term) -> bool:
    """Whether the hierarchy needs `part` wherever `term` is."""
    return term != part and all(part.count(index) <= term.count(index) for index in part)


def contrasts(levels: Ints, count: int) -> Floats:
    """Sum-to-zero columns, one for each level after the first, which is −1 in all of them."""
    return np.vstack([-np.ones(count - 1), np.eye(count - 1)])[levels]


@lru_cache(maxsize=256)
def _layout(widths: tuple[int, ...], terms: tuple[Term, ...]) -> tuple[list[Column], Ints, Ints]:
    """The columns, the term that owns each, and the rows of [1, main effects] that multiply to give each."""
    starts = [1, *(1 + total for total in accumulate(widths))]
    owned = [
        (owner, tuple(zip(term, choice, strict=True)))
        for owner, term in enumerate(terms)
        for choice in product(*(range(widths[index]) for index in term))
    ]
    picks = np.zeros((max(1, *map(len, terms)), len(owned)), dtype=np.intp)
    for place, (_, column) in enumerate(owned):
        picks[: len(column), place] = [starts[index] + contrast for index, contrast in column]
    return [column for _, column in owned], np.array([owner for owner, _ in owned]), picks


class Basis:
    """The model matrix of some terms. A term with a categorical factor takes a column for each contrast."""

    def __init__(self, space: FactorSpace, terms: Sequence[Term]) -> None:
        self.space = space
        self.terms = list(terms)
        self.columns, self.owners, self._picks = _layout(space.contrast_counts, tuple(terms))
        self._numeric = not space.categorical.any()

    def __len__(self) -> int:
        return len(self.columns)

    def __call__(self, x: Floats) -> Floats:
        mains = x if self._numeric else self._expand_levels(x)
        source = np.empty((mains.shape[1] + 1, len(x)))
        source[0] = 1
        source[1:] = mains.T
        matrix = source[self._picks[0]]
        for pick in self._picks[1:]:
            matrix *= source[pick]
        return matrix.T

    def _expand_levels(self, x: Floats) -> Floats:
        return np.column_stack(
            [
                contrasts(x[:, index].astype(np.intp), len(factor.levels)) if factor.levels else x[:, index]
                for index, factor in enumerate(self.space.factors)
            ]
        )
