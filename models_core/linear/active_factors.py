"""The quadratic, averaged over which factors are active (Box and Meyer, 1993).

A model is a set of active factors, with either all their second-order terms or a few. Terms stay in whether or not
the runs can estimate them, so what the runs cannot tell stays uncertain.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag
from scipy.special import gammaln

from setpoint.models_core.domain.arrays import Flags, Floats, Ints, batches
from setpoint.models_core.domain.remembering import remembered
from setpoint.models_core.domain.sample import Sample
from setpoint.models_core.linear.ridge import LEAST_DF, VARIANCES, Centred, normalised, one_t
from setpoint.models_core.linear.support import candidate_terms
from setpoint.models_core.linear.terms import Basis, Term, is_square

# The prior's shares for no effect, for a few active factors, and for any number of them alike.
NONE, FEW, ANY = 0.33, 0.52, 0.15
# Up to three factors were chosen because they matter, so this share goes first to all being active. It falls with more.
ALL = 0.3
# Its shares for a few second-order terms; for all of them, small; and for all of them, as large as the slopes.
# The first row is for up to three factors. With more, the prior moves towards the second.
PROFILE_PRIORS = np.array([[0.25, 0.15, 0.6], [0.6, 0.25, 0.15]])
# As a share of a slope's variance. A square is never less where two levels have shown nothing of the centre.
SMALL = 1 / 6
USUAL_SECOND_ORDER, MOST_SHARE_SECOND_ORDER = 2.5, 0.3
# The search looks around every model whose posterior is within this log of the best, until its work runs out.
WINDOW = 4.5
MOST_SETS, MOST_WORK = 600, 2e8
MOST_SECOND_ORDER, EXTENSIONS = 5, 150
LEAST_WEIGHT, MOST_AVERAGED = 1e-4, 200
# Models of up to this many columns are weighed together.
SMALL_MODEL = 9
# Beyond this many columns, the spectra would take too much memory to keep.
MOST_SHARED_COLUMNS = 45
# Beyond this many terms, the equation leaves out those with less than this probability.
SHORT_EQUATION, NEGLIGIBLE = 66, 2e-3


@dataclass(frozen=True)
class ActiveFactors:
    """The posterior as one t distribution. `dispersion` is the coefficients' squared scale over the noise's.

    `inclusion` is each term's probability of being in the model, and `no_effect` that of no factor at all.
    """

    terms: list[Term]
    coefficients: Floats
    dispersion: Floats
    noise_variance: float
    df: float
    inclusion: Floats
    no_effect: float
    log_evidence: float


def prior_root(basis: Basis) -> Floats:
    """Times independent normals, gives coefficients that treat a categorical factor's levels alike."""
    if not basis.space.categorical.any():
        return np.eye(len(basis))
    counts = basis.space.contrast_counts
    roots = [np.linalg.cholesky((np.eye(count) * (count + 1) - 1) / count) for count in counts]
    by_term = ([np.eye(1), *(roots[index] for index in term)] for term in basis.terms)
    return block_diag(*(reduce(lambda left, right: np.kron(left, right), parts) for parts in by_term))


class _Models:
    """A model is a row of prior sds by term, zero where it lacks one. Scores are log posteriors, up to a constant."""

    def __init__(self, sample: Sample, basis: Basis) -> None:
        self.root = prior_root(basis) if sample.space.categorical.any() else None
        columns, self.owners, self.factor_count = basis(sample.x), basis.owners, len(sample.space)
        self.data = Centred.of(sample, columns if self.root is None else columns @ self.root)
        self.gram, self.moments = self.data.columns.T @ self.data.columns, self.data.y @ self.data.columns
        self.ends = np.array([(term[0], term[-1]) for term in basis.terms]).T
        two_levels = (np.abs(np.abs(sample.x) - 1) < 0.1).all(axis=0)
        unseen = np.array([is_square(term) and two_levels[term[0]] for term in basis.terms])
        slopes = np.arange(len(basis.terms)) < self.factor_count
        self.optional = ~slopes & ~unseen
        self.profiles = np.sqrt(np.maximum(np.array([[0], [SMALL], [1]]), slopes + SMALL * unseen))
        self.set_prior = _log_set_prior(self.factor_count)
        few = min(3 / self.factor_count, 1)
        self.profile_prior = np.log(np.array([few, 1 - few]) @ PROFILE_PRIORS)
        self.work = 0.0
        # A spectrum depends on the design alone, so it serves every response and every scale.
        self._known: dict[bytes, tuple[Floats, Floats]] | None = (
            remembered(self.gram.tobytes(), dict) if len(self.gram) <= MOST_SHARED_COLUMNS else None
        )

    def allowed(self, active: Flags) -> Flags:
        """From (..., factor) to (..., term)."""
        return active[..., self.ends[0]] & active[..., self.ends[1]]

    def of_sets(self, sets: Flags) -> tuple[Floats, Floats]:
        """Each set's models, by (set, profile, term), and their scores."""
        sds = np.where(self.allowed(sets)[:, None], self.profiles, 0.0)
        priors = self.profile_prior + self.set_prior[sets.sum(axis=1), None]
        priors[:, 0] += self._log_term_prior(sds[:, 0])
        return sds, priors + self._evidence(sds.reshape(-1, sds.shape[2])).reshape(priors.shape)

    def sparse_scores(self, sds: Floats) -> Floats:
        sizes = np.count_nonzero(sds[:, : self.factor_count], axis=1)
        return self.profile_prior[0] + self.set_prior[sizes] + self._log_term_prior(sds) + self._evidence(sds)

    def _log_term_prior(self, sds: Floats) -> Floats:
        possible = np.sum(self.allowed(sds > 0) & self.optional, axis=1)
        taken = np.count_nonzero(sds[:, self.optional], axis=1)
        share = np.minimum(USUAL_SECOND_ORDER / np.maximum(possible, 1), MOST_SHARE_SECOND_ORDER)
        return taken * np.log(share) + (possible - taken) * np.log1p(-share)

    def _evidence(self, sds: Floats) -> Floats:
        evidence = np.empty(len(sds))
        for models, used, own in self.by_size(sds):
            if used.shape[1] > len(self.data.y):
                # With more columns than rows, the rows' own covariance is the smaller matrix.
                columns = self.data.columns.T[used] * own[..., None]
                eigenvalues, axes = np.linalg.eigh(columns.mT @ columns)
                eigenvalues = eigenvalues * (eigenvalues > 1e-13 * eigenvalues[:, -1:])
                moments = self.data.y @ axes * np.sqrt(eigenvalues)
            else:
                eigenvalues, _, moments = self.spectra(used, own)
            by_variance = self.data.evidence(eigenvalues, moments)[0]
            peak = by_variance.max(axis=1)
            evidence[models] = peak + np.log(np.exp(by_variance - peak[:, None]).sum(axis=1))
            self.work += used.size * eigenvalues.shape[1] ** 2
        return evidence

    def by_size(self, sds: Floats) -> Iterator[tuple[Ints, Ints, Floats]]:
        """Models of about one size, in batches: their places, their columns, and those columns' sds.

        A batch costs more than a few columns do, so small models are filled up with columns whose sd is 0.
        """
        sds = sds[:, self.owners]
        present = sds > 0
        sizes, columns = present.sum(axis=1), np.argsort(~present, axis=1, kind="stable")
        sizes = np.maximum(sizes, min(SMALL_MODEL, sds.shape[1]))
        for size in set(sizes.tolist()):
            alike = (sizes == size).nonzero()[0]
            for part in batches(len(alike), size * max(size, len(VARIANCES))):
                models = alike[part]
                used = columns[models, :size]
                yield models, used, sds[models[:, None], used]

    def spectra(self, used: Ints, sds: Floats) -> tuple[Floats, Floats, Floats]:
        """By model: eigenvalues, their axes as coefficients, and y's moments along them."""
        if self._known is None:
            eigenvalues, axes = self._decomposed(used, sds)
        else:
            keys = _keys(np.hstack([used, sds]))
            if new := [place for place, key in enumerate(keys) if key not in self._known]:
                found = zip(*self._decomposed(used[new], sds[new]), strict=True)
                self._known.update(zip((keys[place] for place in new), found, strict=True))
            eigenvalues, axes = map(np.array, zip(*(self._known[key] for key in keys), strict=True))
        return eigenvalues, axes, (self.moments[used][:, None] @ axes)[:, 0] * (eigenvalues > 0)

    def _decomposed(self, used: Ints, sds: Floats) -> tuple[Floats, Floats]:
        gram = self.gram[used[:, :, None], used[:, None]] * (sds[:, :, None] * sds[:, None])
        eigenvalues, axes = np.linalg.eigh(gram)
        return eigenvalues * (eigenvalues > 1e-13 * eigenvalues[:, -1:]), axes * sds[:, :, None]

    def starts(self) -> Flags:
        """No factor, all of them, and the strongest few by their own terms, alone and beside all the others."""
        count, sds = self.factor_count, self.profiles[1, self.owners]
        sizes = self.gram.diagonal() + 1e-9 * self.gram.diagonal().max()
        inverse = np.linalg.inv(self.gram + np.diag(0.1 * sizes.mean() / sds**2))
        sets = [np.zeros((1, count), dtype=bool), np.ones((1, count), dtype=bool)]
        for strengths in (self.moments**2 / sizes, (inverse @ self.moments) ** 2 / inverse.diagonal()):
            by_factor = np.zeros(count)
            np.maximum.at(by_factor, self.ends[:, self.owners].ravel(), np.tile(strengths * sds, 2))
            by_factor = (by_factor / max(by_factor.max(), 1e-300)).round(8)
            cuts = np.sort(by_factor)[::-1][(count ** (np.arange(8) / 7)).round().astype(int) - 1]
            sets.append(by_factor >= cuts[:, None])
        return np.vstack(sets)


@cache
def _log_set_prior(count: int) -> Floats:
    """Of one set, by its size. Most of a few factors are active, and about four of many."""
    sizes, share = np.arange(count + 1), min(4 / (count + 2), 0.8)
    sets = np.exp(gammaln(count + 1) - gammaln(sizes + 1) - gammaln(count - sizes + 1))
    few = share**sizes * (1 - share) ** (count - sizes) / (1 - (1 - share) ** count)
    whole = ALL * min(3 / count, 1) ** 2
    return np.log(
        (1 - whole) * np.where(sizes == 0, NONE, FEW * few + ANY / count / sets) + whole * (sizes == count)
    )


def _keys(rows: NDArray[Any]) -> list[bytes]:
    return list(np.ascontiguousarray(rows).view(f"V{rows.itemsize * rows.shape[1]}").ravel().tolist())


def _unseen(rows: Flags, seen: set[bytes]) -> Ints:
    """The places of the rows that are new, which then count as seen."""
    new = {key: place for place, key in enumerate(_keys(np.packbits(rows, axis=1))) if key not in seen}
    seen.update(new)
    return np.array(list(new.values()), dtype=np.intp)


def _leading(scores: Floats, count: int) -> Flags:
    """The best so many, and any that tie with them: the order of the factors must not decide between aliases."""
    return scores >= np.sort(scores)[-max(count, 1) :][0] - 1e-6


def _search_sets(models: _Models) -> tuple[Floats, Floats]:
    """Best first, by adding, dropping or swapping a factor."""
    count, seen = models.factor_count, set[bytes]()
    flips = np.eye(count, dtype=bool)
    fresh = (np.arange(2**count)[:, None] >> np.arange(count)) % 2 == 1 if count <= 5 else models.starts()
    sets, waiting, found = np.empty((0, count), dtype=bool), np.empty(0), []
    best = -np.inf
    while True:
        if len(fresh := fresh[_unseen(fresh, seen)]):
            found.append(models.of_sets(fresh))
            sets, waiting = (
                np.vstack([sets, fresh]),
                np.r_[waiting, np.logaddexp.reduce(found[-1][1], axis=1)],
            )
        best, spent = max(best, waiting.max()), len(seen) > MOST_SETS or models.work > MOST_WORK
        chosen = _leading(waiting, 48 // count) & (waiting >= best - (1e-6 if spent else WINDOW))
        if len(seen) == 2**count or not chosen.any():
            return np.vstack([sds for sds, _ in found]), np.vstack([scores for _, scores in found])
        fresh = (sets[chosen][:, None] ^ flips).reshape(-1, count)
        for leader in sets[(waiting >= best - 1e-6) & (not spent)]:
            if min(leader.sum(), (~leader).sum()) <= 5:
                fresh = np.vstack(
                    [fresh, (leader ^ flips[leader][:, None] ^ flips[~leader]).reshape(-1, count)]
                )
        waiting[chosen] = -np.inf


def _search(models: _Models) -> tuple[Floats, Floats]:
    """The sets; then, in the likeliest, second-order terms are added one at a time."""
    by_set, set_scores = _search_sets(models)
    sds, scores = [by_set.reshape(-1, by_set.shape[2])], [set_scores.ravel()]
    parents, promise, best = by_set[:, 0], np.logaddexp.reduce(set_scores, axis=1), set_scores.max()
    for _ in range(MOST_SECOND_ORDER):
        free = models.allowed(parents > 0) & models.optional & (parents == 0)
        order = np.argsort(-promise)
        affordable = np.searchsorted(np.cumsum(free.sum(axis=1)[order]), EXTENSIONS) + 1
        chosen = _leading(promise, int(affordable)) & (promise > best - 2 * WINDOW)
        parent, term = np.nonzero(free & chosen[:, None])
        if not len(term):
            break
        parents = parents[parent]
        parents[np.arange(len(term)), term] = 1
        parents = parents[_unseen(parents > 0, set())]
        promise = models.sparse_scores(parents)
        best = max(best, promise.max())
        sds.append(parents)
        scores.append(promise)
    return np.vstack(sds), np.concatenate(scores)


def average_over_active_factors(sample: Sample) -> ActiveFactors:
    basis = Basis(sample.space, candidate_terms(sample))
    models = _Models(sample, basis)
    sds, scores = _search(models)
    weights = normalised(scores)
    inclusion = np.r_[1.0, (weights @ (sds > 0)).clip(0, 1)]
    no_effect = min(weights[~sds.any(axis=1)].sum(), 1)
    likely = _leading(scores, MOST_AVERAGED) & (weights >= LEAST_WEIGHT * weights.max())
    slopes, covariance, noise, df, level_variance = _moments(models, sds[likely], normalised(scores[likely]))

    kept = (inclusion >= NEGLIGIBLE) | (len(inclusion) <= SHORT_EQUATION)
    kept[: 1 + len(sample.space)] = True
    used = kept[np.r_[0, basis.owners + 1]]
    # The constant is y's mean less the columns' means times their slopes.
    expand = np.vstack([-models.data.means[:-1], np.eye(len(basis)) if models.root is None else models.root])
    expand = expand[used] * used[1:]
    coefficients, covariance = expand @ slopes, expand @ covariance @ expand.T
    coefficients[0] += models.data.means[-1]
    covariance[0, 0] += level_variance
    return ActiveFactors(
        terms=[term for term, keep in zip([(), *basis.terms], kept, strict=True) if keep],
        coefficients=coefficients,
        dispersion=covariance / noise,
        noise_variance=noise,
        df=df,
        inclusion=inclusion[kept],
        no_effect=float(no_effect),
        log_evidence=float(np.logaddexp.reduce(scores)),
    )


def _moments(models: _Models, sds: Floats, weights: Floats) -> tuple[Floats, Floats, float, float, float]:
    """The slopes with their squared scale, the noise variance with its df, and the squared scale of y's mean."""
    size = len(models.gram)
    means, within = np.zeros((len(sds), size)), np.zeros(size**2)
    shares, noises = np.empty((2, len(sds), len(VARIANCES)))
    for places, used, own in models.by_size(sds):
        eigenvalues, axes, moments = models.spectra(used, own)
        evidence, noises[places], df = models.data.evidence(eigenvalues, moments)
        share = np.exp(evidence - evidence.max(axis=1, keepdims=True))
        share /= share.sum(axis=1, keepdims=True)
        shrinkage = VARIANCES[:, None] / (1 + VARIANCES[:, None] * eigenvalues[:, None])
        by_variance = (shrinkage * moments[:, None]) @ axes.mT
        mean = share[:, None] @ by_variance
        means[places[:, None], used] = mean[:, 0]
        shares[places] = share * weights[places, None]
        gaps, conditional = by_variance - mean, (shares[places] * noises[places])[:, None] @ shrinkage
        covariance = (axes * conditional) @ axes.mT + (gaps.mT * shares[places][:, None]) @ gaps
        within += np.bincount((used[:, :, None] * size + used[:, None]).ravel(), covariance.ravel(), size**2)
    noise, matched, factor = one_t(shares, noises, df)
    # The covariance keeps its variance. Weighted as the noise is, it is not ruled by a few noisy models.
    factor *= noise / factor / np.sum(shares * noises)
    between_factor = 1 - 2 / max(matched, LEAST_DF)
    slopes = weights @ means
    between = ((means - slopes).T * weights) @ (means - slopes)
    level_variance = np.sum(shares * noises) / models.data.precision
    return (
        slopes,
        factor * within.reshape(size, size) + between_factor * between,
        noise,
        matched,
        factor * level_variance,
    )
