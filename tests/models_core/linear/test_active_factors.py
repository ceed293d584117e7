"""The average over active factors, and the rows' covariance, against their plain formulas."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.processes import latin_hypercube
from benchmarks.samples import sample_of
from benchmarks.sparse_processes import DESIGNS, factorial, few_active
from setpoint.models_core.domain import shared_error
from setpoint.models_core.domain.shared_error import RandomEffect, RowCovariance
from setpoint.models_core.linear import active_factors, ridge
from setpoint.models_core.linear.support import supported_terms
from setpoint.models_core.linear.terms import Basis, terms_of_order
from setpoint.models_core.surfaces.averaged import AveragedSpec


def effects(rng, count):
    lots = np.unique(rng.integers(8, size=count), return_inverse=True)[1]
    wafers = np.unique(2 * lots + rng.integers(2, size=count), return_inverse=True)[1]
    times, order = np.unique(rng.integers(60, size=count) * 1.0, return_inverse=True)
    ratios = rng.lognormal(0, 1.5, 3)
    return (
        RandomEffect("lot", lots, ratios[0]),
        RandomEffect("wafer", wafers, ratios[1]),
        RandomEffect("drift", order, ratios[2], times, rng.uniform(1, 30)),
    )


def dense(weights, shared):
    return np.diag(1 / weights) + sum(each.ratio * each.correlation() for each in shared)


@pytest.mark.parametrize("most_dense", [0, 1000])
@given(st.integers(0, 10**6), st.sets(st.integers(0, 2), min_size=1))
def test_the_sparse_covariance_is_the_dense_one(most_dense, seed, kinds):
    rng = np.random.default_rng(seed)
    shared = tuple(effect for at, effect in enumerate(effects(rng, 40)) if at in kinds)
    weights, columns = rng.uniform(0.3, 3, 40), rng.standard_normal((40, 3))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(shared_error, "MOST_DENSE_LEVELS", most_dense)
        fast, plain = RowCovariance(weights, shared), dense(weights, shared)
    whitened = fast.whiten(columns)
    assert whitened.T @ whitened == pytest.approx(columns.T @ np.linalg.solve(plain, columns))
    assert weights[:, None] * fast.conditional(columns) == pytest.approx(np.linalg.solve(plain, columns))
    assert fast.log_determinant == pytest.approx(np.linalg.slogdet(plain)[1])
    assert sum(each.scatter(columns) for each in shared) == pytest.approx(
        columns.T @ (plain - np.diag(1 / weights)) @ columns
    )
    if kinds in ({0}, {1}):
        assert fast.leverage() == pytest.approx(1 - np.linalg.inv(plain).diagonal() / weights)


@settings(max_examples=6)
@given(st.integers(0, 10**6))
def test_the_average_is_the_plain_sum_over_models(seed):
    rng = np.random.default_rng(seed)
    u = latin_hypercube(16, 2, rng)
    sample = sample_of(u, 2 * u[:, 0] + 2 * u[:, 0] * u[:, 1] + 0.5 * rng.standard_normal(16))
    sample = replace(sample, shared=effects(rng, 16)[:1])
    terms = terms_of_order(sample.space, "quadratic")[1:]
    columns, errors = Basis(sample.space, terms)(sample.x), dense(sample.weights, sample.shared)
    sparse, small, dense_prior = active_factors.PROFILE_PRIORS[0]
    share, logs, fits, actives = active_factors.MOST_SHARE_SECOND_ORDER, [], [], []
    for active in product((False, True), repeat=2):
        allowed = np.array([all(active[index] for index in term) for term in terms])
        profiles = [
            ([1, 1, *[size] * 3], prior) for size, prior in ((active_factors.SMALL, small), (1, dense_prior))
        ]
        for taken in map(np.array, product((0, 1), repeat=3)):
            if (taken <= allowed[2:]).all():
                profiles.append(
                    ([1, 1, *taken], sparse * np.where(taken, share, 1 - share)[allowed[2:]].prod())
                )
        for (variances, prior), (t, log_t) in product(
            profiles, zip(ridge.VARIANCES[:16], ridge.LOG_PRIOR, strict=False)
        ):
            kernel = t * columns * (allowed * variances) @ columns.T
            inverse = np.linalg.inv(kernel + errors)
            level = inverse.sum(axis=0) @ sample.y / inverse.sum()
            squares = (sample.y - level) @ inverse @ (sample.y - level)
            volume = np.linalg.slogdet(inverse)[1] - np.log(inverse.sum())
            set_prior = active_factors._log_set_prior(2)[sum(active)]
            logs.append(set_prior + np.log(prior) + log_t + volume / 2 - 7.5 * np.log(squares))
            fits.append(level + kernel @ inverse @ (sample.y - level))
            actives.append(active)
    surface, weights = AveragedSpec().fit(sample), ridge.normalised(np.array(logs))
    assert surface.activity == pytest.approx(weights @ actives, abs=2e-3)
    assert surface.mean(sample.x) == pytest.approx(weights @ fits, abs=2e-3)


def test_the_order_of_the_factors_changes_nothing_even_among_aliases():
    x, rng = DESIGNS["2⁶⁻²"](), np.random.default_rng(0)
    sample, order = sample_of(x, rng.normal(few_active(6, rng, 4, 2)(x))), [3, 0, 5, 1, 4, 2]
    probes = rng.uniform(-1, 1, (20, 6))
    first, second = (
        AveragedSpec().fit(sample).predict(probes),
        AveragedSpec().fit(sample.with_factors(order)).predict(probes[:, order]),
    )
    assert second.mean == pytest.approx(first.mean, abs=1e-6)
    assert second.variance == pytest.approx(first.variance, rel=1e-6)


def test_a_factorial_is_unsure_of_its_centre():
    x = factorial(4)
    surface = AveragedSpec().fit(
        sample_of(x, np.random.default_rng(0).normal(3 * x[:, 0] - 2 * x[:, 1], 0.3))
    )
    corner, centre = surface.predict(np.array([[1.0] * 4, [0.0] * 4])).variance
    assert centre > 20 * corner


def test_three_active_factors_are_found_among_thirty():
    rng = np.random.default_rng(0)
    x, process = 2 * latin_hypercube(60, 30, rng) - 1, few_active(30, rng)
    surface = AveragedSpec().fit(sample_of(x, rng.normal(process(x))))
    assert list(np.array(surface.activity) > 0.5) == list(process.active)


def test_one_aliased_interaction_leaves_the_others_in_the_classical_table():
    x = factorial(4, [0, 1, 2])
    interactions = [
        term for term in supported_terms(sample_of(x, x[:, 0]), favoured=[(2, 4)]) if len(term) == 2
    ]
    # I = ABCE pairs six of the ten interactions, and the favoured one stands for its pair.
    assert len(interactions) == 7
    assert (2, 4) in interactions and (0, 1) not in interactions
