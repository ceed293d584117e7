"""A Gibbs sample of sub-models, where they are too many to enumerate."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
from scipy.special import gammaln

from setpoint.models_core.domain.arrays import Flags, Floats, Ints
from setpoint.models_core.linear.submodels import Regression, SubModels
from setpoint.models_core.linear.terms import Term, contains

CHAINS = 32
# Sweeps of burn-in under each prior, and sweeps that count.
BURN_IN, SWEEPS = 2, 8


def sampled(regression: Regression, visiting_order: list[int]) -> list[SubModels]:
    """Chains side by side, each held as a swept matrix. They start whole, so that no strong term is missed.

    The prior makes the whole polynomial a peak that chains would stick at. So they leave it under a flat prior,
    and its extra weight is added afterwards, from its exact evidence.
    """
    chains, rng = _Chains(regression), np.random.default_rng(0)
    by_size = -_log_model_counts(regression.terms)
    whole, whole_score = chains.snapshot(), chains.scores[0] + by_size[-1]
    batches, scores = [], []
    for sweep in range(2 * BURN_IN + SWEEPS):
        if sweep == BURN_IN:
            chains.use_prior(by_size)
        for term, thresholds in zip(
            visiting_order, rng.logistic(size=(len(visiting_order), CHAINS)), strict=True
        ):
            chains.update(term, thresholds)
        if sweep >= 2 * BURN_IN:
            batches.append(chains.snapshot())
            scores.append(chains.scores.copy())
    total = _log_total_evidence(
        np.vstack([each.included for each in batches]), np.concatenate(scores), chains.needs
    )
    extra = SWEEPS * (len(regression.terms) - 1) * np.exp(min(whole_score - total, 100))
    return [*batches, replace(whole, weights=extra * whole.weights)]


def _log_total_evidence(included: Flags, scores: Floats, needs: Flags) -> float:
    """Gelfand and Dey's estimate, against terms drawn independently wherever the hierarchy allows them."""
    allowed = ~(~included @ needs.T)
    rates = (included.sum(axis=0) + 0.1) / (allowed.sum(axis=0) + 0.2)
    densities = included @ np.log(rates) + (allowed & ~included) @ np.log1p(-rates)
    return float(np.log(len(scores)) - np.logaddexp.reduce(densities - scores))


class _Chains:
    def __init__(self, regression: Regression) -> None:
        self.regression = regression
        terms = regression.terms
        self.needs = _needs(terms)
        # A term may change where this sum over the included terms is the number of its parts.
        self.ties, self.part_counts = self.needs * 1.0 - self.needs.T, self.needs.sum(axis=1)
        self.columns = [np.flatnonzero(regression.owners == index).tolist() for index in range(len(terms))]
        self.widths = np.bincount(regression.owners)
        self.log_prior = np.zeros(len(terms) + 1)
        full = regression.correlations[None].copy()
        for column in range(len(regression.owners)):
            _sweep(full, column)
        self.swept = np.repeat(full, CHAINS, axis=0)
        self.included = np.ones((CHAINS, len(terms)), dtype=bool)
        self.scores = self._score(self.swept[:, -1, -1], self.included)

    def use_prior(self, by_size: Floats) -> None:
        self.log_prior = by_size
        self.scores = self._score(self.swept[:, -1, -1], self.included)

    def _score(self, unexplained: Floats, included: Flags) -> Floats:
        evidence = self.regression.log_evidence(unexplained, included @ self.widths)
        peak = evidence.max(axis=1)
        return (
            peak + np.log(np.exp(evidence - peak[:, None]).sum(axis=1)) + self.log_prior[included.sum(axis=1)]
        )

    def update(self, term: int, thresholds: Floats) -> None:
        free = self.included @ self.ties[term] == self.part_counts[term]
        if not np.count_nonzero(free):
            return
        proposed = self.included.copy()
        proposed[:, term] ^= True
        scores = self._score(self._unexplained_after(self.columns[term]), proposed)
        moving = (free & (scores - self.scores > thresholds)).nonzero()[0]
        if not len(moving):
            return
        moved = self.swept[moving]
        for column in self.columns[term]:
            _sweep(moved, column)
        self.swept[moving], self.included[moving] = moved, proposed[moving]
        self.scores[moving] = scores[moving]

    def _unexplained_after(self, columns: list[int]) -> Floats:
        """Sweeps only the corner of each matrix that decides it."""
        corner, last = self.swept, columns[0]
        if len(columns) > 1:
            kept = np.array([*columns, -1])
            corner, last = self.swept[:, kept[:, None], kept], 0
            for place in range(1, len(columns)):
                _sweep(corner, place)
        return corner[:, -1, -1] - corner[:, -1, last] * corner[:, last, -1] / corner[:, last, last]

    def snapshot(self) -> SubModels:
        used = self.included[:, self.regression.owners]
        unexplained = self.swept[:, -1, -1].copy()
        evidence = self.regression.log_evidence(unexplained, used.sum(axis=1))
        weights = np.exp(evidence - evidence.max(axis=1, keepdims=True))
        weights /= weights.sum(axis=1, keepdims=True)
        inverses = self.swept[:, :-1, :-1] * (used[:, :, None] & used[:, None, :])
        return SubModels(self.included.copy(), self.swept[:, :-1, -1] * used, inverses, unexplained, weights)


@lru_cache(maxsize=16)
def _needs(terms: tuple[Term, ...]) -> Flags:
    """By (term, part): whether the hierarchy needs the part wherever the term is."""
    return np.array([[contains(term, part) for part in terms] for term in terms])


def _sweep(matrices: Floats, index: int) -> None:
    """Goodnight's sweep, in place: brings a column into each regression, or takes it out again."""
    pivot = matrices[:, index, index, None].copy()
    row, column = matrices[:, index] / pivot, matrices[:, :, index].copy()
    matrices -= column[:, :, None] * row[:, None, :]
    matrices[:, index], matrices[:, :, index] = row, -column / pivot
    matrices[:, index, index] = 1 / pivot[:, 0]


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
