"""What a quadratic leaves out. A process that bends is never quite a parabola, and the more it bends, the less so.

The third-order terms have a normal prior whose sizes follow from the quadratic's own. They stay in whether or not the
runs can estimate them: through three levels every curve is a parabola, and the doubt lies between those levels.
"""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
from scipy.special import expit

from setpoint.models_core.domain.arrays import Flags, Floats
from setpoint.models_core.domain.sample import Sample
from setpoint.models_core.linear.ridge import Centred, normalised, one_t
from setpoint.models_core.linear.terms import Basis, Term

# The prior's sds, as multiples of `third_order_sds`: the usual one, and one for a sharp bend. They are equally likely.
STRETCHES = (1.0, 3.0)
# A curve may turn over at the middle level and show little bend. Its cube has this variance, times slope × square.
S_SHAPE = 0.05
MOST_FACTORS, MOST_TERMS = 10, 60
# As shares of the noise variance that the quadratic found, which includes what it misses.
NOISE_SHARES = 2.0 ** np.arange(-14, 2.1, 0.5)
# The quadratic's terms are estimated again, under a prior this many times as wide as they were found to be.
WIDE = 2.0
# In noise sd: a coefficient that is this sure adds about 1% to the variance of a part.
LEAST_DOUBT = 0.25


@dataclass(frozen=True)
class ThirdOrder:
    """The posterior of all the coefficients, the constant first, as one t. `covariance` is its squared scale.

    `log_odds` are those against the quadratic alone. `doubt` is the covariance that the third order adds to the
    quadratic's own fit, were it left out of the mean. It is 0 for the terms that add next to none.
    """

    coefficients: Floats
    covariance: Floats
    noise_variance: float
    df: float
    log_odds: float
    doubt: Floats


def third_order_sds(basis: Basis, sizes: Floats) -> dict[Term, float]:
    """The largest, by term, from the `sizes` of the quadratic's coefficients after its constant.

    A third derivative is a share of the second ones, which grows as they rival the slopes.
    """
    space = basis.space
    slopes, hessian = np.zeros(len(space)), np.zeros((len(space), len(space)))
    for owner, size in zip(basis.owners[1:].tolist(), sizes.tolist(), strict=True):
        term = basis.terms[owner]
        (slopes if len(term) == 1 else hessian)[term] = size
    bends = ((hessian + hessian.T) * np.outer(~space.categorical, ~space.categorical)) ** 2
    totals = bends.sum(axis=1)
    factors = np.sort(np.argsort(-totals, kind="stable")[: min(np.count_nonzero(totals), MOST_FACTORS)])
    terms = list(combinations_with_replacement(factors.tolist(), 3))
    if not terms:
        return {}
    changes, ends = slopes**2 + totals, np.array(terms).T
    variances = np.mean(
        [
            bends[i, j] * np.sqrt((bends[i, k] + bends[j, k]) / (changes[i] + changes[j]))
            for i, j, k in (ends, ends[[1, 2, 0]], ends[[2, 0, 1]])
        ],
        axis=0,
    )
    # Taylor's coefficient is the derivative over the factorials of the powers.
    sds = np.sqrt(variances) / np.array([1, 2, 6])[(ends[0] == ends[1]) * 1 + (ends[1] == ends[2])]
    sds = np.hypot(sds, (ends[0] == ends[2]) * np.sqrt(S_SHAPE * slopes * hessian.diagonal())[ends[0]])
    least = np.sort(sds)[-MOST_TERMS:][0] * (1 - 1e-6)
    return {term: sd for term, sd in zip(terms, sds.tolist(), strict=True) if sd >= least and sd}


def third_order(sample: Sample, basis: Basis, sds: Floats, count: int, noise: float) -> ThirdOrder:
    """`sds` are for the columns after the constant; the last `count` are of the third order."""
    data = Centred.of(sample, basis(sample.x)[:, 1:])
    third = np.arange(len(sds)) >= len(sds) - count
    priors = sds * np.where(third, np.array([0, *STRETCHES])[:, None], WIDE)
    noises = noise * (NOISE_SHARES if sample.known_noise is None else np.ones(1))
    # The triangle has the rows' cross-products, in no more rows than columns.
    triangle = np.linalg.qr(np.column_stack([data.columns, data.y])).R
    # From here on by (prior, noise, axis).
    columns, y = triangle[:, :-1] * priors[:, None], triangle[:, -1]
    eigenvalues, axes = np.linalg.eigh(columns.mT @ columns)
    eigenvalues, moments = eigenvalues.clip(min=0)[:, None], (y @ columns)[:, None] @ axes
    totals = noises[:, None] + eigenvalues
    along = moments / totals
    squares = np.sum((y - along @ (columns @ axes).mT) ** 2, axis=2) / noises + np.sum(along**2, axis=2)
    unseen = noises[:, None] / totals
    # The prior is even in the noise sd, so that runs which cannot tell do not make the process precise.
    evidence = (np.log(unseen).sum(axis=2) - squares - (len(sample) - 2) * np.log(noises)) / 2
    log_odds = np.logaddexp.reduce(evidence[1:], axis=None) - np.logaddexp.reduce(evidence[0])
    log_odds -= np.log(len(STRETCHES))

    weights, axes = normalised(evidence[1:]), (priors[:, :, None] * axes)[1:]
    means = along[1:] @ axes.mT
    mean = np.tensordot(weights, means)
    gaps = (means - mean).reshape(-1, len(mean))
    within = (axes * (weights[:, None] @ unseen[1:])) @ axes.mT
    covariance = within.sum(axis=0) + (gaps.T * weights.ravel()) @ gaps
    found, df, _ = one_t(weights.sum(axis=0), noises, len(sample) * 1e3)

    # The constant is y's mean less the columns' means times their slopes.
    expand = np.vstack([-data.means[:-1], np.eye(len(mean))])
    doubt = _doubt(covariance, mean, third, sds, expit(log_odds))
    if (telling := third & (doubt.diagonal() > LEAST_DOUBT**2 * noise)).sum() < count:
        doubt = _doubt(covariance, mean, telling, sds, expit(log_odds)) * np.outer(*[telling | ~third] * 2)
    doubt = expand @ doubt @ expand.T
    # A t's squared scale is below its variance, by as much for the coefficients as for the noise.
    covariance *= found / (weights.sum(axis=0) @ noises)
    coefficients, covariance = expand @ mean, expand @ covariance @ expand.T
    coefficients[0] += data.means[-1]
    covariance[0, 0] += found / data.precision
    return ThirdOrder(coefficients, covariance, found, min(df, len(sample) - 1), float(log_odds), doubt)


def _doubt(covariance: Floats, mean: Floats, third: Flags, sds: Floats, probability: float) -> Floats:
    """What the runs could have shown counts only as far as they speak for it. What they could not counts in full."""
    sds = sds[third]
    left, axes = np.linalg.eigh(covariance[np.ix_(third, third)] / np.outer(sds, sds))
    left = left.clip(min=1e-14)
    # How every coefficient moves with an error along each axis.
    moves = covariance[:, third] / sds @ axes / left
    shift = moves @ (mean[third] / sds @ axes)
    shares = probability + (1 - probability) * np.minimum(left, 1)
    return (moves * left * shares) @ moves.T + probability * np.outer(shift, shift)
