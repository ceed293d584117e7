"""The textbook fits by maximum likelihood: logistic, Poisson and negative binomial, and normal on intervals.

Where the likelihood has no finite maximum, a small penalty gives one, and the fit says so.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.special import chdtrc, digamma, expit, log_expit, log_ndtr, xlog1py, xlogy

from setpoint.models_core.domain.arrays import Flags, Floats, Ints
from setpoint.models_core.domain.notices import InputError

MOST_STEPS = 200
# The search ends when a Newton step promises less log likelihood than this.
CONVERGED = 1e-11
# Towards a maximum at infinity the gains vanish, but each step still moves a linear predictor by 0.1 to 1.
RUNAWAY_STEP = 0.01


@dataclass(frozen=True)
class LikelihoodFit:
    """`coefficients` (p,) and `covariance` (p, p) are on the link's scale. `fitted` (n,) are rates or means.

    `df` are the residual degrees of freedom. `penalised` says that the plain maximum is infinite: a group of rows
    never fails, counts nothing, or is all censored. Logistic and Poisson fits then have Firth's correction.
    """

    coefficients: Floats
    covariance: Floats
    fitted: Floats
    deviance: float
    df: int
    penalised: bool

    def wald_test(self, columns: Sequence[int] | Ints) -> tuple[float, int, float]:
        """χ², its df, and p, for the hypothesis that these coefficients are all zero."""
        own = np.asarray(columns)
        estimates = self.coefficients[own]
        statistic = float(estimates @ np.linalg.solve(self.covariance[np.ix_(own, own)], estimates))
        return statistic, len(own), float(chdtrc(len(own), statistic))


@dataclass(frozen=True)
class PoissonFit(LikelihoodFit):
    """`negative_binomial` has the variance μ + μ²/`theta`. Without extra dispersion it is None and `theta` is infinite.

    With it, the Poisson fit's own standard errors and tests are too confident.
    """

    theta: float
    negative_binomial: LikelihoodFit | None


@dataclass(frozen=True)
class IntervalFit(LikelihoodFit):
    """`sigma` is the noise's standard deviation. No model is saturated here, so `deviance` is −2 log likelihood."""

    sigma: float


def logistic(matrix: Floats, failures: Floats, trials: Floats) -> LikelihoodFit:
    """The log odds of failing, on `matrix` (n, p), from `failures` (n,) out of `trials` (n,), which are 1 or more."""
    columns, unwhiten = _orthonormal(matrix)
    passes = trials - failures

    def rows(predictor: Floats) -> _Rows:
        fails, holds = expit(predictor), expit(-predictor)
        deviances = (
            xlogy(failures, failures / trials) - failures * log_expit(predictor)
            + xlogy(passes, passes / trials) - passes * log_expit(-predictor)
        )  # fmt: skip
        weights = trials * fails * holds
        return _Rows(
            2 * deviances, failures * holds - passes * fails, weights, fails, holds - fails, fails * holds
        )

    return _fit(columns, unwhiten, rows, np.log((failures + 0.5) / (passes + 0.5)))


def poisson(matrix: Floats, counts: Floats) -> PoissonFit:
    """The log of the mean count, on `matrix` (n, p), from `counts` (n,)."""
    columns, unwhiten = _orthonormal(matrix)
    fit = _fit(
        columns, unwhiten, lambda predictor: _count_rows(counts, predictor, np.inf), np.log(counts + 0.5)
    )
    theta, wider = _negative_binomial(columns, unwhiten, counts, fit)
    return PoissonFit(**vars(fit), theta=theta, negative_binomial=wider)


def interval_regression(matrix: Floats, lower: Floats, upper: Floats) -> IntervalFit:
    """The mean of a normal response, on `matrix` (n, p), from values known to lie from `lower` (n,) to `upper` (n,).

    The two are equal for an exact value, and one is infinite for a censored one. The search is over β/σ and 1/σ,
    in which the log likelihood is concave (Olsen).
    """
    columns, unwhiten = _orthonormal(matrix)
    recorded = (np.where(np.isinf(lower), upper, lower) + np.where(np.isinf(upper), lower, upper)) / 2
    widths = np.nan_to_num(upper - lower, posinf=0)
    if not np.ptp(recorded) + widths.max() > 0:
        raise InputError(
            "constant_response", "Every row has the same value or bound, so nothing can be fitted."
        )
    # The search starts from least squares on what was recorded, in units of its residuals.
    start = columns.T @ recorded
    offsets, blur = columns @ start, np.mean(widths**2) / 12 + 1e-16 * recorded.var()
    unit = np.sqrt(np.mean((recorded - offsets) ** 2) + blur)
    low, high, middle = ((each - offsets) / unit for each in (lower, upper, recorded))
    plain = _interval_likelihood(columns, low, high)
    origin = np.append(0 * start, 1)
    z_scores = np.vstack([np.column_stack([-columns, bound])[np.isfinite(bound)] for bound in (low, high)])
    found, finite = _maximum(plain, origin, z_scores)
    objective = plain
    if not finite:
        # As in Firth's correction, each row adds half its leverage of an observation, at what was recorded.
        prior = _exact_likelihood(columns, middle, np.vecdot(columns, columns) / 2, blur / unit**2)
        objective = _sum_of(plain, prior)
        found, _ = _maximum(objective, origin, z_scores)
    sigma, shift = unit / found[-1], found[:-1] / found[-1]
    jacobian = sigma * unwhiten @ np.column_stack([np.eye(len(shift)), -shift])
    return IntervalFit(
        coefficients=unwhiten @ (start + unit * shift),
        covariance=jacobian @ np.linalg.solve(objective(found).information, jacobian.T),
        fitted=offsets + unit * columns @ shift,
        deviance=2 * float(np.count_nonzero(_is_exact(low, high)) * np.log(unit) - plain(found).value),
        df=len(lower) - len(found),
        penalised=not finite,
        sigma=float(sigma),
    )


class _Local(NamedTuple):
    """A log likelihood at a point, its gradient, and the negative of its Hessian."""

    value: float
    gradient: Floats
    information: Floats


_Objective = Callable[[Floats], _Local]


def _maximum(objective: _Objective, point: Floats, predictors: Floats) -> tuple[Floats, bool]:
    """Newton's method with step halving. Also whether the maximum is finite, judged by `predictors` @ the last step."""
    here = objective(point)
    for _ in range(MOST_STEPS):
        _, step, failed = lapack.dposv(here.information, here.gradient)
        if failed:
            break
        promise, reach = step @ here.gradient, np.abs(predictors @ step).max()
        if promise < CONVERGED:
            return (point + step, True) if reach < RUNAWAY_STEP else (point, False)
        for halvings in range(50):
            there = objective(trial := point + step / 2**halvings)
            # So near the maximum, rounding can hide the gain.
            if there.value > here.value or (
                promise < 1e-5 and reach < RUNAWAY_STEP and there.value > -np.inf
            ):
                break
        else:
            break
        point, here = trial, there
    return point, False


def _orthonormal(matrix: Floats) -> tuple[Floats, Floats]:
    """Q (n, p) and R⁻¹ (p, p), so that no search depends on the columns' units."""
    columns, triangle = np.linalg.qr(np.asarray(matrix, dtype=float))
    if (
        len(matrix) < matrix.shape[1]
        or (np.abs(triangle.diagonal()) <= 1e-11 * np.linalg.norm(triangle, axis=0)).any()
    ):
        raise InputError("aliased_terms", "Some terms cannot be told apart. Leave one of them out.")
    return columns, lapack.dtrtri(triangle)[0]


class _Rows(NamedTuple):
    """Each row's deviance, and its log likelihood's slope and curvature by the linear predictor.

    For Firth's correction, `skews` is the slope of the log curvature, and `bends` minus half the slope of that.
    """

    deviances: Floats
    scores: Floats
    weights: Floats
    fitted: Floats
    skews: Floats | float
    bends: Floats | float


def _fit(
    columns: Floats, unwhiten: Floats, rows_at: Callable[[Floats], _Rows], start: Floats
) -> LikelihoodFit:
    def plain(point: Floats) -> _Local:
        rows = rows_at(columns @ point)
        return _Local(-rows.deviances.sum() / 2, rows.scores @ columns, (columns.T * rows.weights) @ columns)

    def firth(point: Floats) -> _Local:
        """Adds the log of Jeffreys' prior, ½ log det(information)."""
        rows = rows_at(columns @ point)
        span, triangle = np.linalg.qr(columns * np.sqrt(rows.weights)[:, None])
        leverages = np.vecdot(span, span)
        value = np.log(np.abs(triangle.diagonal()) + 1e-300).sum() - rows.deviances.sum() / 2
        weights = rows.weights + leverages * rows.bends
        return _Local(
            value, (rows.scores + leverages * rows.skews / 2) @ columns, (columns.T * weights) @ columns
        )

    point, finite = _maximum(plain, start @ columns, columns)
    if not finite:
        point, _ = _maximum(firth, start @ columns, columns)
    rows = rows_at(columns @ point)
    covariance = _covariance(columns, unwhiten, rows.weights)
    deviance = max(float(rows.deviances.sum()), 0.0)
    return LikelihoodFit(
        unwhiten @ point, covariance, rows.fitted, deviance, len(columns) - len(point), not finite
    )


def _covariance(columns: Floats, unwhiten: Floats, weights: Floats) -> Floats:
    return unwhiten @ np.linalg.solve((columns.T * weights) @ columns, unwhiten.T)


def _count_rows(counts: Floats, predictor: Floats, theta: float) -> _Rows:
    """Negative binomial; Poisson for an infinite `theta`."""
    means = np.exp(predictor.clip(-300, 300))
    excess, inflation = counts - means, 1 + means / theta
    # A ratio within rounding of zero would have no logarithm.
    pull = excess if np.isinf(theta) else xlog1py(counts + theta, (excess / (means + theta)).clip(1e-15 - 1))
    deviances = np.where(
        predictor < 40 + np.log1p(counts.max()), 2 * (xlogy(counts, counts / means) - pull), np.inf
    )
    return _Rows(
        deviances, excess / inflation, means / inflation * (1 + counts / theta) / inflation, means, 1.0, 0.0
    )


def _negative_binomial(
    columns: Floats, unwhiten: Floats, counts: Floats, fit: LikelihoodFit
) -> tuple[float, LikelihoodFit | None]:
    """θ is where its score is zero, with the coefficients refitted at each."""
    from scipy.optimize import brentq

    # Firth's correction amounts to adding half of each row's leverage to its count.
    span = np.linalg.qr(columns * np.sqrt(fit.fitted)[:, None]).Q
    padded = counts + fit.penalised * np.vecdot(span, span) / 2

    def refitted(theta: float) -> LikelihoodFit:
        return _fit(
            columns, unwhiten, lambda predictor: _count_rows(padded, predictor, theta), np.log(fit.fitted)
        )

    def score(log_theta: float) -> float:
        theta = np.exp(log_theta)
        means = refitted(theta).fitted
        terms = (
            digamma(counts + theta)
            - digamma(theta)
            - np.log1p(means / theta)
            - (counts - means) / (means + theta)
        )
        return float(theta * terms.sum())

    least, most = np.log(1e-4), np.log(1e4 * (1 + counts.max()))
    if not counts.any() or np.square(counts - fit.fitted).sum() <= counts.sum() or score(most) >= 0:
        return np.inf, None
    theta = float(np.exp(brentq(score, least, most, xtol=1e-8) if score(least) > 0 else least))
    wider = refitted(theta)
    # By the expected information, as in the textbooks.
    covariance = _covariance(columns, unwhiten, wider.fitted / (1 + wider.fitted / theta))
    deviance = float(_count_rows(counts, np.log(wider.fitted), theta).deviances.sum())
    return theta, replace(wider, covariance=covariance, deviance=deviance, penalised=fit.penalised)


def _is_exact(low: Floats, high: Floats) -> Flags:
    """Rounding would swamp the probability of an interval any narrower."""
    return high - low < 1e-6


def _interval_likelihood(columns: Floats, low: Floats, high: Floats) -> _Objective:
    exact = _is_exact(low, high)
    bounds = np.stack([low[~exact], high[~exact]])
    # (2, m, p + 1): each bound's z-score is its row of this, times the point.
    by_point = np.stack(
        [np.column_stack([-columns[~exact], np.where(np.isinf(each), 0, each)]) for each in bounds]
    )

    def of_intervals(point: Floats) -> _Local:
        finite_z = by_point @ point
        z = np.where(np.isinf(bounds), bounds, finite_z)
        # The lower tail keeps its digits, so an interval above the mean is mirrored.
        far, near = log_ndtr(np.where(z[0] > 0, -z[::-1], z))
        log_chances = near + np.log(-np.expm1(far - near).clip(max=-1e-300))
        slopes = np.exp((-(z**2) / 2 - np.log(2 * np.pi) / 2 - log_chances).clip(max=100)) * [[-1], [1]]
        scores = (slopes[..., None] * by_point).sum(axis=0)
        curvature = ((by_point.mT * (slopes * finite_z)[:, None]) @ by_point).sum(axis=0)
        return _Local(log_chances.sum(), scores.sum(axis=0), scores.T @ scores + curvature)

    return _sum_of(
        _exact_likelihood(columns[exact], low[exact], np.ones(np.count_nonzero(exact)), 0), of_intervals
    )


def _exact_likelihood(columns: Floats, values: Floats, weights: Floats, blur: float) -> _Objective:
    """Of weighted normal values, each of which is itself uncertain by the variance `blur`."""
    rows, count, last = np.column_stack([-columns, values]), weights.sum(), np.eye(columns.shape[1] + 1)[-1]
    products = (rows.T * weights) @ rows + count * blur * np.diag(last)

    def of_values(point: Floats) -> _Local:
        precision = point[-1]
        if precision <= 0:
            return _Local(-np.inf, point, products)
        value = count * np.log(precision / np.sqrt(2 * np.pi)) - point @ products @ point / 2
        return _Local(
            value,
            count / precision * last - products @ point,
            products + count / precision**2 * np.diag(last),
        )

    return of_values


def _sum_of(first: _Objective, second: _Objective) -> _Objective:
    def total(point: Floats) -> _Local:
        one = first(point)
        if one.value == -np.inf:
            return one
        other = second(point)
        return _Local(
            one.value + other.value, one.gradient + other.gradient, one.information + other.information
        )

    return total
