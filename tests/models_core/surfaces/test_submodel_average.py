"""Model averaging against the plain sum over models, and the sampler against the enumeration."""

from collections import Counter
from itertools import compress, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.processes import dome, latin_hypercube
from benchmarks.samples import sample_of
from setpoint.models_core.linear import submodels
from setpoint.models_core.linear.submodels import G_RATIOS
from setpoint.models_core.linear.terms import Basis, terms_of_order
from setpoint.models_core.surfaces.submodel_average import submodel_average


def noisy_dome(seed, runs, factors):
    rng = np.random.default_rng(seed)
    u = latin_hypercube(runs, factors, rng)
    return sample_of(u, dome(u) + 0.5 * rng.standard_normal(runs))


@settings(max_examples=10)
@given(st.integers(0, 10**6))
def test_the_mean_is_the_plain_weighted_sum(seed):
    sample = noisy_dome(seed, 14, 2)
    terms, df = terms_of_order(sample.space, "quadratic")[1:], len(sample) - 1
    subsets = [list(compress(terms, keep)) for keep in product((0, 1), repeat=5)]
    models = [each for each in subsets if all((index,) in each for term in each for index in term)]
    counts, centred = Counter(map(len, models)), sample.y - sample.y.mean()
    weights, fits = [], []
    for model, ratio in product(models, G_RATIOS):
        matrix, g = Basis(sample.space, [(), *model])(sample.x), df * ratio
        fit = matrix @ np.linalg.lstsq(matrix, centred)[0]
        prior = (0.5 if len(model) == 5 else 0.1 / counts[len(model)]) * ratio**-0.5 * np.exp(-0.5 / ratio)
        unexplained = 1 - fit @ fit / (centred @ centred)
        weights.append(prior * (1 + g) ** ((df - len(model)) / 2) * (1 + g * unexplained) ** (-df / 2))
        fits.append(sample.y.mean() + g / (1 + g) * fit)
    assert submodel_average(sample).mean(sample.x) == pytest.approx(np.average(fits, axis=0, weights=weights))


def test_the_sampler_agrees_with_the_enumeration(monkeypatch):
    samples = [noisy_dome(seed, 45, 4) for seed in range(8)]
    exact = [submodel_average(sample) for sample in samples]
    monkeypatch.setattr(submodels, "_hierarchical_models", lambda terms: None)
    for sample, expected in zip(samples, exact, strict=True):
        sampled, estimate = submodel_average(sample), expected.predict(sample.x)
        assert 0 < np.abs(sampled.inclusion - expected.inclusion).mean() < 0.1
        assert np.mean(np.abs(sampled.mean(sample.x) - estimate.mean) / np.sqrt(estimate.variance)) < 0.25
        assert sampled.noise_variance == pytest.approx(expected.noise_variance, rel=0.05)


def test_the_sampler_does_not_depend_on_the_order_of_the_factors():
    sample = noisy_dome(0, 50, 6)
    shuffled = sample.with_factors([3, 0, 5, 1, 4, 2])
    assert submodel_average(shuffled).mean(shuffled.x) == pytest.approx(
        submodel_average(sample).mean(sample.x)
    )
