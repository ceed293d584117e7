"""The posterior over a polynomial's sub-models that keep the hierarchy.

Half the prior is on the whole polynomial, and the rest is shared equally among the smaller sizes.
The coefficients have Zellner's g-prior, mixed over g.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations, compress, product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from setpoint.models_core.domain.arrays import Flags, Floats, Ints
from setpoint.models_core.linear.terms import Term

MOST_ENUMERATED = 2000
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

    @cached_property
    def _by_g(self) -> tuple[Floats, Floats, Floats]:
        g = self.df * G_RATIOS
        column_cost = 0.5 * np.log1p(g)
        return g, column_cost, self.df * column_cost - 0.5 * np.log(G_RATIOS) - 0.5 / G_RATIOS

    def log_evidence(self, unexplained: Floats, columns: NDArray[Any]) -> Floats:
        """For each model (rows) and g (columns), with Zellner and Siow's prior on g."""
        g, column_cost, base = self._by_g
        misfit = np.log(1 + g * np.maximum(unexplained, LEAST_UNEXPLAINED)[:, None])
        return base - columns[:, None] * column_cost - 0.5 * self.df * misfit


@dataclass(frozen=True)
class SubModels:
    """Least-squares fits, zero where a column is left out; `weights` are by model and g."""

    included: Flags
    slopes: Floats
    inverses: Floats
    unexplained: Floats
    weights: Floats


def enumerated(regression: Regression) -> SubModels | None:
    """Every sub-model, or None where that is not cheap."""
    included = _hierarchical_models(regression.terms)
    if included is None or len(included) * len(regression.owners) ** 2 > 10**6:
        return None
    return _fit_all(regression, included)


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


def _fit_all(regression: Regression, included: Flags) -> SubModels:
    used = included[:, regression.owners]
    pairs = used[:, :, None] & used[:, None, :]
    gram, moments = regression.correlations[:-1, :-1], regression.correlations[-1, :-1]
    inverses = np.linalg.inv(np.where(pairs, gram, np.eye(len(gram)))) * pairs
    slopes = inverses @ moments
    unexplained = 1 - slopes @ moments
    sizes = included.sum(axis=1)
    log_prior = np.log(np.where(included.all(axis=1), included.shape[1], 1) / np.bincount(sizes)[sizes])
    evidence = regression.log_evidence(unexplained, used.sum(axis=1)) + log_prior[:, None]
    weights = np.exp(evidence - evidence.max())
    return SubModels(included, slopes, inverses, unexplained, weights)
