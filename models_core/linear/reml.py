"""The textbook mixed model: REML for nested random intercepts, with Satterthwaite's degrees of freedom.

The rows are read once, into group means and the scatter within groups. Each step of the search then costs only as
much as there are groups. A ratio is a component's variance over the residual's, which is profiled out.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from scipy.linalg import lapack
from scipy.special import fdtrc

from setpoint.models_core.domain.arrays import Flags, Floats, Ints
from setpoint.models_core.domain.notices import InputError

# The least residual sd, as a share of that of least squares. It keeps the ratios finite when replicates are tied.
LEAST_RESIDUAL = 1e-5
# The search is over the log of each level's expected mean square over the next one's, which is 0 for no variance.
# The deviance is nearly quadratic in these logs.
LARGEST_LOG = 45.0
LONGEST_STEP = 3.0
DIFFERENCE_STEP = 1e-6
MOST_STEPS = 100
# A Newton step that promises less deviance than this is not taken.
CONVERGED = 1e-10


@dataclass(frozen=True)
class Satterthwaite:
    """How uncertain a contrast's estimated variance is.

    `slopes` (k, p, p) are the covariance's derivatives along independent directions of the ratios, each scaled to a
    standard error of √2. `unknown` (p, p) is its derivative along those that cannot be estimated.
    """

    covariance: Floats
    slopes: Floats
    unknown: Floats
    residual_df: int

    def df(self, contrasts: Floats) -> Floats:
        """(m,) for contrasts (m, p). NaN where the variance rests on a component that cannot be estimated."""
        variances = np.vecdot(contrasts @ self.covariance, contrasts)
        shares = np.vecdot(contrasts @ self.slopes, contrasts) / variances
        known = np.abs(np.vecdot(contrasts @ self.unknown, contrasts)) < 1e-8 * variances
        return np.where(known, 1 / (1 / self.residual_df + np.square(shares).sum(axis=0)), np.nan)

    def joint_df(self, columns: Ints) -> float:
        """Of the F test of these coefficients. As in lmerTest, it matches the mean of independent squared t's."""
        rows = np.eye(len(self.covariance))[columns]
        each = self.df(np.linalg.eigh(rows @ self.covariance @ rows.T).eigenvectors.T @ rows)
        if not np.ptp(each) > 1e-4 * each.max():
            return float(each.mean())
        return 2.0 if each.min() <= 2 else float(2 + len(each) / (1 / (each - 2)).sum())


@dataclass(frozen=True)
class MixedFit:
    """`variances` (groups + 1,) ends with the residual's. `fitted` (n,) includes the groups' predicted effects.

    `coefficients` and `coefficient_df` are (p,), and `covariance` is (p, p). Where the terms use up every degree of
    freedom among some groups, their variance is given as 0, and the terms that it would test have NaN for df and p.
    """

    variances: Floats
    coefficients: Floats
    covariance: Floats
    coefficient_df: Floats
    fitted: Floats
    satterthwaite: Satterthwaite = field(repr=False)

    def f_test(self, columns: Sequence[int] | Ints) -> tuple[float, int, float, float]:
        """F, its numerator and denominator df, and p, for the hypothesis that these coefficients are all zero."""
        own = np.asarray(columns)
        estimates, df = self.coefficients[own], self.satterthwaite.joint_df(own)
        f = float(estimates @ np.linalg.solve(self.covariance[np.ix_(own, own)], estimates)) / len(own)
        return f, len(own), df, float(fdtrc(len(own), df, f))


def reml(matrix: Floats, y: Floats, groups: Sequence[Ints]) -> MixedFit:
    """Fits y (n,) on `matrix` (n, p), with a random intercept for each of `groups` (n,), outermost first.

    An inner group's codes need only differ within its outer group: wafer 1 of two lots is two wafers.
    """
    sums = _GroupSums.of(matrix, y, groups)
    at_zero = _Profile.of(sums, np.zeros(len(groups)))
    absorbed = at_zero.traces < 1e-9 * len(y)
    # A grouping that repeats the one outside it, or the rows, adds nothing.
    counts = np.array([0, *sums.counts])
    free = ~absorbed & (np.diff(counts) > 0) & (counts[1:] < len(y))
    best, hessian = _minimum(sums, at_zero, free)

    to_columns = sums.unwhiten[:-1, :-1] / sums.unwhiten[-1, -1]
    variance = best.rss / sums.residual_df
    covariance = variance * to_columns @ best.dispersion @ to_columns.T
    reach = to_columns @ best.dispersion
    growth = variance * reach @ best.scatters[:, :-1, :-1] @ reach.T
    slopes = growth - covariance * (best.squares / best.rss)[:, None, None]
    # As in lmerTest, a variance at zero counts as known.
    inside = best.logs > 0
    curvatures, directions = np.linalg.eigh(hessian[inside][:, inside])
    scaled = directions[:, curvatures > 1e-5] / np.sqrt(curvatures[curvatures > 1e-5])
    satterthwaite = Satterthwaite(
        covariance,
        np.einsum("ak,kij->aij", scaled.T @ best.chain[inside], slopes),
        growth[absorbed].sum(axis=0),
        sums.residual_df,
    )
    in_units = sums.unwhiten @ best.to_residual / sums.unwhiten[-1, -1]
    effects = best.effects @ best.to_residual / sums.unwhiten[-1, -1]
    return MixedFit(
        variances=np.append(best.ratios, 1) * variance / sums.unwhiten[-1, -1] ** 2,
        coefficients=-in_units[:-1],
        covariance=covariance,
        coefficient_df=satterthwaite.df(np.eye(len(covariance))),
        fitted=effects[sums.innermost] - matrix @ in_units[:-1],
        satterthwaite=satterthwaite,
    )


@dataclass(frozen=True)
class _GroupSums:
    """Of the q = p + 1 columns [matrix, y] @ `unwhiten`, which are orthonormal over the rows.

    `means` (g, q) and `sizes` (g,) are of the innermost groups, and `within` (q, q) is the scatter about those means.
    For each level, `parents` gives each group's outer group, in sorted order, and `starts` where each of those begins.
    """

    within: Floats
    means: Floats
    sizes: Ints
    parents: list[Ints]
    starts: list[Ints]
    innermost: Ints
    unwhiten: Floats
    residual_df: int

    @classmethod
    def of(cls, matrix: Floats, y: Floats, groups: Sequence[Ints]) -> Self:
        rows, width = len(y), matrix.shape[1] + 1
        if rows < width:
            raise InputError("too_few_rows", f"{width - 1} coefficients need more than {rows} rows.")
        order, codes, parents = _nested(groups, rows)
        innermost = np.empty_like(codes)
        innermost[order] = codes
        sizes = np.bincount(codes)
        columns = np.empty((width, rows))
        columns[:-1], columns[-1] = matrix.T, y
        if (innermost != codes).any():
            columns = columns.take(order, axis=1)
        means = np.add.reduceat(columns, sizes.cumsum() - sizes, axis=1) / sizes
        for column, mean in zip(columns, means, strict=True):
            column -= mean.repeat(sizes)
        within = _triangle(columns.T)
        root = _triangle(np.vstack([within, (means * np.sqrt(sizes)).T]))
        lengths = np.linalg.norm(root, axis=0)
        if (np.abs(root.diagonal()) <= 1e-11 * lengths)[:-1].any():
            raise InputError("aliased_terms", "Some terms cannot be told apart. Leave one of them out.")
        floor = max(LEAST_RESIDUAL * abs(root[-1, -1]), 1e-13 * lengths[-1], 1e-120)
        within[-1, -1], root[-1, -1] = np.hypot(within[-1, -1], floor), np.hypot(root[-1, -1], floor)
        unwhiten = lapack.dtrtri(root)[0]
        within = within @ unwhiten
        starts = [outer.searchsorted(np.arange(outer[-1] + 1)) for outer in parents]
        return cls(
            within.T @ within,
            means.T @ unwhiten,
            sizes,
            parents,
            starts,
            innermost,
            unwhiten,
            rows - width + 1,
        )

    @property
    def counts(self) -> list[int]:
        return [len(outer) for outer in self.parents]


def _nested(groups: Sequence[Ints], rows: int) -> tuple[Ints, Ints, list[Ints]]:
    """The rows sorted by group; in that order each one's innermost group; and by level each group's outer one."""
    order = np.lexsort(groups[::-1]) if len(groups) else np.arange(rows)
    codes, begins, parents = np.zeros(rows, dtype=np.intp), np.arange(rows) == 0, []
    for group in groups:
        labels = group[order]
        begins[1:] |= labels[1:] != labels[:-1]
        parents.append(codes[begins])
        codes = begins.cumsum() - 1
    return order, codes, parents


def _triangle(columns: Floats) -> Floats:
    """R of the QR decomposition. It may overwrite `columns`."""
    return np.triu(lapack.dgeqrf(columns, overwrite_a=True)[0][: columns.shape[1]])


@dataclass(frozen=True)
class _Profile:
    """The REML deviance at some ratios, with V = I + Σ ratio·ZZᵀ and A = [matrix, y], whitened.

    By level, `scatters` are UᵀU for U = ZᵀV⁻¹A, `traces` are tr(PZZᵀ) and `squares` are |ZᵀPy|². `chain` is the
    ratios' Jacobian, by log. A @ `to_residual` is y − Xβ, and `effects` are A's predicted group effects.
    """

    logs: Floats
    ratios: Floats
    chain: Floats
    deviance: float
    gradient: Floats
    rss: float
    dispersion: Floats
    to_residual: Floats
    effects: Floats
    scatters: Floats
    traces: Floats
    squares: Floats

    @classmethod
    def of(cls, sums: _GroupSums, logs: Floats) -> Self:
        per_row = np.array(sums.counts) / len(sums.innermost)
        scales = np.exp(logs[::-1].cumsum()[::-1]) * per_row
        ratios = -np.expm1(-logs) * scales
        places = np.arange(len(logs))
        chain = (places[:, None] == places) * scales + (places[:, None] > places) * ratios
        products, log_determinant, levels = _weigh_outwards(sums, ratios)
        effects, scatters, traces = _predict_inwards(sums, ratios, levels)
        root, failed = lapack.dpotrf(products)
        inverse, last = lapack.dtrtri(root)[0], root[-1, -1]
        dispersion, to_residual = inverse[:-1, :-1] @ inverse[:-1, :-1].T, inverse[:, -1] * last
        traces -= (scatters[:, :-1, :-1] * dispersion).sum(axis=(1, 2))
        squares = scatters @ to_residual @ to_residual
        log_roots = np.log(np.abs(root.diagonal()) + 1e-150)
        deviance = log_determinant + 2 * (log_roots[:-1].sum() + sums.residual_df * log_roots[-1])
        gradient = chain @ (traces - sums.residual_df * squares / last**2)
        return cls(
            logs, ratios, chain, np.inf if failed else deviance, gradient, last**2,
            dispersion, to_residual, effects, scatters, traces, squares,
        )  # fmt: skip


def _weigh_outwards(sums: _GroupSums, ratios: Floats) -> tuple[Floats, float, list[tuple[Floats, Floats]]]:
    """AᵀV⁻¹A, log det V, and by level the groups' means (g, q) and their precisions (g,) about the outer group."""
    products, log_determinant, levels = sums.within.copy(), 0.0, []
    means, weights = sums.means, sums.sizes.astype(float)
    for level in reversed(range(len(ratios))):
        inflation = 1 + ratios[level] * weights
        log_determinant += np.log(inflation).sum()
        weights = weights / inflation
        levels.append((means, weights))
        if level:
            totals = np.add.reduceat(weights, sums.starts[level])
            outer = np.add.reduceat(means * weights[:, None], sums.starts[level]) / totals[:, None]
            deviations = means - outer[sums.parents[level]]
            products += (deviations.T * weights) @ deviations
            means, weights = outer, totals
    return products + (means.T * weights) @ means, log_determinant, levels[::-1]


def _predict_inwards(
    sums: _GroupSums, ratios: Floats, levels: list[tuple[Floats, Floats]]
) -> tuple[Floats, Floats, Floats]:
    """The innermost groups' summed effects (g, q); and by level UᵀU (k, q, q) and tr(ZᵀV⁻¹Z) (k,)."""
    width = len(sums.within)
    effects, variances = np.zeros((1, width)), np.zeros(1)
    scatters, traces = np.empty((len(ratios), width, width)), np.empty(len(ratios))
    for level, (means, weights) in enumerate(levels):
        if level:
            effects, variances = effects[sums.parents[level]], variances[sums.parents[level]]
        scores = (means - effects) * weights[:, None]
        scatters[level], traces[level] = scores.T @ scores, weights @ (1 - weights * variances)
        kept = 1 - ratios[level] * weights
        effects, variances = effects + ratios[level] * scores, kept * (ratios[level] + kept * variances)
    return effects, scatters, traces


def _minimum(sums: _GroupSums, at_zero: _Profile, free: Flags) -> tuple[_Profile, Floats]:
    """The least deviance, and its Hessian by the logs. Unbalanced data can have a second minimum at zero."""
    # The search starts from each level's mean square, and that within groups.
    between = at_zero.squares / np.maximum(at_zero.traces, 1e-9)
    within = sums.within[-1, -1] / max(len(sums.innermost) - len(sums.sizes), 1)
    start = np.zeros(len(free))
    start[free] = -np.diff(np.log(np.append(between[free], within) + 1e-30)).clip(-LARGEST_LOG, -1)
    found, hessian = _newton(sums, _Profile.of(sums, start), free)
    for level in np.flatnonzero(found.logs):
        on_edge = (
            _Profile.of(sums, found.logs * (np.arange(len(free)) != level)) if len(free) > 1 else at_zero
        )
        if on_edge.gradient[level] > 0:
            other = _newton(sums, on_edge, free)
            if other[0].deviance < found.deviance:
                found, hessian = other
    return found, hessian


def _newton(sums: _GroupSums, here: _Profile, free: Flags) -> tuple[_Profile, Floats]:
    """Projected onto ratios of zero or more, with step halving."""
    hessian = np.zeros((len(free), len(free)))
    for _ in range(MOST_STEPS):
        moving = np.flatnonzero(free & ((here.logs > 0) | (here.gradient < 0)))
        for level in moving:
            nudged = _Profile.of(sums, here.logs + DIFFERENCE_STEP * np.eye(len(free))[level])
            hessian[level] = (nudged.gradient - here.gradient) / DIFFERENCE_STEP
        curvatures, directions = np.linalg.eigh(hessian[moving][:, moving])
        step = np.zeros(len(free))
        step[moving] = -directions @ (here.gradient[moving] @ directions / np.abs(curvatures).clip(1e-4))
        if -step @ here.gradient < CONVERGED:
            break
        step *= min(1, LONGEST_STEP / np.abs(step).max())
        trials = (
            _Profile.of(sums, (here.logs + step / 2**halvings).clip(0, LARGEST_LOG)) for halvings in range(20)
        )
        if (better := next((trial for trial in trials if trial.deviance < here.deviance), None)) is None:
            break
        here = better
    return here, hessian
