"""The ensemble rule `bma`: the richest polynomial that the design supports, averaged over its sub-models."""

import numpy as np

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.sample import Sample
from setpoint.models_core.linear.least_squares import NOISE_FREE, least_squares, model_matrix
from setpoint.models_core.linear.submodel_sampling import sampled
from setpoint.models_core.linear.submodels import G_RATIOS, LEAST_UNEXPLAINED, Regression, enumerated
from setpoint.models_core.linear.support import supported_terms
from setpoint.models_core.surfaces.polynomial import PolynomialSurface


def submodel_average(sample: Sample) -> PolynomialSurface:
    full = least_squares(sample, supported_terms(sample))
    if full.error_ss <= NOISE_FREE * sample.total_ss:
        return PolynomialSurface.of(full)

    level = sample.y.mean()
    matrix = np.column_stack(
        [model_matrix(sample, full.basis), sample.covariance.whiten((sample.y - level)[:, None])]
    )
    size = len(full.coefficients)
    always, optional = np.r_[0, len(full.basis) : size], np.r_[1 : len(full.basis)]
    always_inverse = np.linalg.inv(matrix[:, always].T @ matrix[:, always])
    rest = matrix[:, [*optional, size]]
    offsets = always_inverse @ (matrix[:, always].T @ rest)
    rest = rest - matrix[:, always] @ offsets
    lengths = np.linalg.norm(rest, axis=0)
    rest /= lengths
    candidates = tuple(full.basis.terms[1:])
    regression = Regression(rest.T @ rest, candidates, full.basis.owners[1:] - 1, len(sample) - len(always))
    # Visiting the terms by name makes the sample independent of the order of the factors.
    names = [sorted(sample.space.names[index] for index in term) for term in candidates]
    order = sorted(range(len(names)), key=lambda index: (-len(names[index]), names[index]))
    slopes, dispersion, noise, df, inclusion = _moments(regression, order)

    expand = np.zeros((size, len(optional)))
    expand[optional], expand[always] = np.eye(len(optional)), -offsets[:, :-1]
    expand /= lengths[:-1]
    coefficients = expand @ slopes * lengths[-1]
    coefficients[always] += offsets[:, -1]
    coefficients[0] += level
    dispersion = expand @ dispersion @ expand.T
    dispersion[np.ix_(always, always)] += always_inverse
    return PolynomialSurface(
        space=sample.space,
        terms=tuple(full.basis.terms),
        coefficients=coefficients,
        dispersion=dispersion,
        noise_variance=noise * lengths[-1] ** 2,
        df=df,
        choice="A polynomial, averaged over its sub-models.",
        inclusion=np.r_[1.0, inclusion.clip(0, 1)],
    )


def _moments(regression: Regression, order: list[int]) -> tuple[Floats, Floats, float, float, Floats]:
    """The mixture as one t: slopes, their dispersion, the noise variance, its df; each term's probability."""
    g = regression.df * G_RATIOS
    shrinkage = g / (1 + g)
    count = len(regression.owners)
    slopes, products, within = np.zeros(count), np.zeros((count, count)), np.zeros((count, count))
    inclusion = np.zeros(len(regression.terms))
    precision = precision_squared = 0.0
    # Moments are taken about the full fit, or they would cancel when the noise is small.
    origin = np.linalg.solve(regression.correlations[:-1, :-1], regression.correlations[-1, :-1])
    every = enumerated(regression)
    batches = [every] if every else sampled(regression, order)
    total = sum(models.weights.sum() for models in batches)
    for models in batches:
        weights = models.weights / total
        mass, lost = weights.sum(axis=1), weights @ (1 - shrinkage)
        gaps = models.slopes - origin
        slopes += mass @ gaps - lost @ models.slopes
        cross = (gaps.T * lost) @ models.slopes
        products += (gaps.T * mass) @ gaps - cross - cross.T
        products += (models.slopes.T * (weights @ (1 - shrinkage) ** 2)) @ models.slopes
        within += np.tensordot(mass - lost, models.inverses, 1)
        inclusion += mass @ models.included
        unexplained = np.maximum(models.unexplained, LEAST_UNEXPLAINED)[:, None]
        precisions = regression.df * (1 + g) / (1 + g * unexplained)
        precision += np.sum(weights * precisions)
        precision_squared += np.sum(weights * precisions**2) * (1 + 2 / regression.df)
    # The noise's precision is a mixture of gammas; one gamma with the same two moments gives the df.
    df = 2 * precision**2 / (precision_squared - precision**2)
    between = products - np.outer(slopes, slopes)
    return origin + slopes, within + between * precision, 1 / precision, df, inclusion
