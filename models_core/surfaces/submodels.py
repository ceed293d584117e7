"""The posterior over a polynomial's sub-models that keep the hierarchy.

Half the prior is on the whole polynomial, and the rest is shared equally among the smaller sizes.
The coefficients have Zellner's g-prior, mixed over g.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import combinations, compress, product
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from models_core.domain.arrays import Flags, Floats, Ints
from models_core.surfaces.terms import Term, contains

MOST_ENUMERATED = 2000
CHAINS, BURN_IN, SWEEPS = 32, 3, 8
# The ratio g / runs. It reaches far enough that noise-free data are not shrunk.
G_RATIOS = 2.5 ** np.arange(-3.0, 38)
LEAST_UNEXPLAINED = 1e-15


@dataclass(frozen=True)
class Regression:
    """Correlations of the candidate columns, and last of y, once the constant and blocks are projected out."""

    correlations: Floats
    terms: tuple[Term, ...]
    owners: Ints
    df: int

    def log_evidence(self, unexplained: Floats, columns: NDArray[Any]) -> Floats:
        """For each model (rows) and g (columns), with Zellner and Siow's prior on g."""
        g = self.df * G_RATIOS
        log_prior = -0.5 * np.log(G_RATIOS) - 0.5 / G_RATIOS
        misfit = np.log1p(g * np.maximum(unexplained, LEAST_UNEXPLAINED)[:, None])
        return log_prior + 0.5 * ((self.df - columns[:, None]) * np.log1p(g) - self.df * misfit)


@dataclass(frozen=True)
class SubModels:
    """Least-squares fits, zero where a column is left out; `weights` are by model and g."""

    included: Flags
    slopes: Floats
    inverses: Floats
    unexplained: Floats
    weights: Floats


def posterior(regression: Regression, visiting_order: list[int]) -> Iterator[SubModels]:
    """Batches whose weights sum to 1 in all: every sub-model while that is cheap, else a Gibbs sample."""
    included = _hierarchical_models(regression.terms)
    if included is None or len(included) * len(regression.owners) ** 2 > 10**6:
        yield from sampled(regression, visiting_order)
    else:
        yield _enumerated(regression, included)


@cache
def _hierarchical_models(terms: tuple[Term, ...]) -> Flags | None:
    mains = [term for term in terms if len(term) == 1]
    models: list[set[Term]] = []
    for size in range(len(mains), -1, -1):
        for chosen in combinations(mains, size):
            allowed = [term for term in terms if len(term) > 1 and all((index,) in chosen for index in term)]
            if len(models) + 2 ** len(allowed) > MOST_ENUMERATED:
                return None
            models += [{*chosen, *compress(allowed, keep)} for keep in product((0, 1), repeat=len(allowed))]
    return np.array([[term in model for term in terms] for model in models])


def _enumerated(regression: Regression, included: Flags) -> SubModels:
    used = included[:, regression.owners]
    pairs = used[:, :, None] & used[:, None, :]
    gram, moments = regression.correlations[:-1, :-1], regression.correlations[-1, :-1]
    inverses = np.linalg.inv(np.where(pairs, gram, np.eye(len(gram)))) * pairs
    slopes = inverses @ moments
    unexplained = 1 - slopes @ moments
    sizes = included.sum(axis=1)
    log_prior = _log_prior(np.log(np.bincount(sizes)))
    evidence = regression.log_evidence(unexplained, used.sum(axis=1)) + log_prior[sizes, None]
    weights = np.exp(evidence - evidence.max())
    return SubModels(included, slopes, inverses, unexplained, weights / weights.sum())


def sampled(regression: Regression, visiting_order: list[int]) -> Iterator[SubModels]:
    """Chains side by side, each held as a swept matrix. They start full, so that no strong term is missed."""
    chains = _Chains(regression)
    rng = np.random.default_rng(0)
    for sweep in range(BURN_IN + SWEEPS):
        for term in visiting_order:
            chains.update(term, rng.logistic(size=CHAINS))
        if sweep >= BURN_IN:
            yield chains.snapshot(1 / (CHAINS * SWEEPS))


class _Chains:
    def __init__(self, regression: Regression) -> None:
        self.regression = regression
        terms = regression.terms
        self.needs = np.array([[contains(term, part) for part in terms] for term in terms])
        self.columns = [np.flatnonzero(regression.owners == index).tolist() for index in range(len(terms))]
        self.widths = np.bincount(regression.owners)
        self.log_prior = _log_prior(_log_model_counts(terms))
        full = regression.correlations[None].copy()
        for column in range(len(regression.owners)):
            _sweep(full, column)
        self.swept = np.repeat(full, CHAINS, axis=0)
        self.included = np.ones((CHAINS, len(terms)), dtype=bool)
        self.scores = self._score(self.swept[:, -1, -1], self.included)

    def _score(self, unexplained: Floats, included: Flags) -> Floats:
        evidence = self.regression.log_evidence(unexplained, included @ self.widths)
        peak = evidence.max(axis=1)
        return (
            peak + np.log(np.exp(evidence - peak[:, None]).sum(axis=1)) + self.log_prior[included.sum(axis=1)]
        )

    def update(self, term: int, thresholds: Floats) -> None:
        free = self.included[:, self.needs[term]].all(axis=1) & ~(self.included @ self.needs[:, term])
        if not free.any():
            return
        columns = self.columns[term]
        kept = np.array([*columns, -1])
        corner = self.swept[:, kept[:, None], kept]
        for place in range(len(columns)):
            _sweep(corner, place)
        proposed = self.included.copy()
        proposed[:, term] ^= True
        scores = self._score(corner[:, -1, -1], proposed)
        moving = np.flatnonzero(free & (scores - self.scores > thresholds))
        moved = self.swept[moving]
        for column in columns:
            _sweep(moved, column)
        self.swept[moving], self.included[moving], self.scores[moving] = (
            moved,
            proposed[moving],
            scores[moving],
        )

    def snapshot(self, weight: float) -> SubModels:
        used = self.included[:, self.regression.owners]
        unexplained = self.swept[:, -1, -1].copy()
        evidence = self.regression.log_evidence(unexplained, used.sum(axis=1))
        weights = np.exp(evidence - evidence.max(axis=1, keepdims=True))
        weights *= weight / weights.sum(axis=1, keepdims=True)
        inverses = self.swept[:, :-1, :-1] * (used[:, :, None] & used[:, None, :])
        return SubModels(self.included.copy(), self.swept[:, :-1, -1] * used, inverses, unexplained, weights)


def _sweep(matrices: Floats, index: int) -> None:
    """Goodnight's sweep, in place: brings a column into each regression, or takes it out again."""
    pivot = matrices[:, index, index, None].copy()
    row, column = matrices[:, index] / pivot, matrices[:, :, index].copy()
    matrices -= column[:, :, None] * row[:, None, :]
    matrices[:, index], matrices[:, :, index] = row, -column / pivot
    matrices[:, index, index] = 1 / pivot[:, 0]


def _log_prior(log_counts: Floats) -> Floats:
    """Of one model of each size, from the number of models of that size."""
    return np.r_[-log_counts[:-1], np.log(len(log_counts) - 1)]


def _log_model_counts(terms: tuple[Term, ...]) -> Floats:
    """The number of hierarchical models of each size; exact when all the factors have the same terms."""
    mains = sum(len(term) == 1 for term in terms)
    squares = sum(len(term) > len(set(term)) for term in terms)
    interactions = len(terms) - mains - squares
    chosen = np.arange(mains + 1)[:, None]
    allowed = np.ceil(
        squares * chosen / mains + interactions * chosen * (chosen - 1) / max(mains**2 - mains, 1)
    )
    rest = np.arange(len(terms) + 1) - chosen
    counts = _log_choose(mains, chosen) + _log_choose(allowed, np.clip(rest, 0, allowed))
    return np.logaddexp.reduce(np.where((rest >= 0) & (rest <= allowed), counts, -np.inf), axis=0)


def _log_choose(total: Floats | int, chosen: Floats | Ints) -> Floats:
    return gammaln(total + 1) - gammaln(chosen + 1) - gammaln(total - chosen + 1)
