from itertools import combinations, combinations_with_replacement

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from setpoint.models_core.linear.fractions import least_aberration
from tests.models_core.designs.planning import coded, design, ranges
from tests.support import codes, message


def products(x, size, pick=combinations):
    return np.column_stack([x[:, list(term)].prod(axis=1) for term in pick(range(x.shape[1]), size)])


def quadratic(x):
    return np.column_stack([np.ones(len(x)), x, products(x, 2, combinations_with_replacement)])


def block_means(outcome, columns):
    blocks = np.array([run.block for run in sorted(outcome.result.runs, key=lambda run: run.standard_order)])
    return np.array([columns[blocks == block].mean(axis=0) for block in np.unique(blocks)])


def test_standard_order_changes_the_first_factor_fastest():
    assert coded(design(2, type="full_factorial")).tolist() == [[-1, -1], [1, -1], [-1, 1], [1, 1]]


@given(st.integers(1, 4), st.integers(2, 4), st.integers(1, 3), st.integers(0, 3))
def test_a_full_factorial_runs_every_combination(factors, levels, replicates, centres):
    x = coded(
        design(factors, type="full_factorial", levels=levels, replicates=replicates, centre_points=centres)
    )
    assert len(x) == replicates * levels**factors + centres
    counts = np.unique(x[: len(x) - centres], axis=0, return_counts=True)[1]
    assert counts.tolist() == [replicates] * levels**factors
    assert not x[len(x) - centres :].any()


@pytest.mark.parametrize(
    ("factors", "runs", "words"),
    # Words of length 3, 4 and 5 in the minimum-aberration fractions of Chen, Sun and Wu's catalogue (1993).
    [
        (7, 8, [7, 7, 0]),
        (6, 16, [0, 3, 0]),
        (9, 16, [4, 14, 8]),
        (7, 32, [0, 1, 2]),
        (9, 32, [0, 6, 8]),
        (10, 32, [0, 10, 16]),
        (11, 64, [0, 4, 14]),
        (15, 64, [0, 30, 60]),
    ],
)
def test_fractions_have_minimum_aberration(factors, runs, words):
    x = coded(design(factors, type="fractional_factorial", runs=runs))
    assert [int((np.abs(products(x, size).sum(axis=0)) == runs).sum()) for size in (3, 4, 5)] == words
    assert least_aberration(factors, runs.bit_length() - 1).word_lengths[3:6] == words


SMALLEST = {3: [8, 8, 8, 16, 16, 16, 16], 4: [16, 16, 16, 16, 32, 32, 32], 5: [16, 32, 64, 64, 128, 128, 128]}


@given(st.integers(5, 11), st.integers(3, 5))
def test_a_fraction_reaches_its_resolution_in_the_textbooks_runs(factors, resolution):
    outcome = design(factors, type="fractional_factorial", resolution=resolution)
    x, reached = coded(outcome), outcome.result.properties.resolution
    assert len(x) == SMALLEST[resolution][factors - 5]
    assert reached >= resolution
    assert not any(products(x, size).sum(axis=0).any() for size in range(1, reached))
    assert np.abs(products(x, reached).sum(axis=0)).max() == len(x)


def test_the_half_fraction_of_four_names_its_generator_and_aliases():
    result = design(4, type="fractional_factorial").result
    assert result.properties.generators == ["x4 = x1 × x2 × x3"]
    assert result.aliasing.groups == [["x1 × x2", "x3 × x4"], ["x1 × x3", "x2 × x4"], ["x1 × x4", "x2 × x3"]]


def test_resolution_three_warns_that_main_effects_are_aliased():
    outcome = design(3, type="fractional_factorial", runs=4)
    assert "x1 = x2 × x3" in message(outcome, "aliased_main_effects")
    assert "saturated" in codes(outcome)
    assert outcome.result.terms[0].power is None


@given(st.integers(2, 50))
def test_plackett_burman_is_orthogonal_in_the_next_multiple_of_four(factors):
    x = coded(design(factors, type="plackett_burman"))
    assert len(x) == 4 * (factors // 4 + 1)
    assert np.array_equal(x.T @ x, len(x) * np.eye(factors))
    assert not x.sum(axis=0).any()


def test_twelve_run_plackett_burman_aliases_interactions_by_a_third():
    aliasing = design(7, type="plackett_burman", runs=12).result.aliasing
    assert (aliasing.main_with_main, aliasing.main_with_second_order) == pytest.approx((0, 1 / 3))


@given(st.integers(4, 20))
def test_definitive_screening_keeps_main_effects_clear(factors):
    outcome = design(factors, type="definitive_screening")
    x = coded(outcome)
    assert len(x) == 2 * (factors + factors % 2) + 1
    assert not (x.T @ products(x, 2, combinations_with_replacement)).any()
    assert not products(x, 2).sum(axis=0).any()
    assert np.linalg.matrix_rank(np.column_stack([np.ones(len(x)), x, x**2])) == 2 * factors + 1


def test_definitive_screening_takes_a_category_in_any_place_and_spends_a_budget():
    factors = [{"name": "tool", "levels": ["old", "new"]}, *ranges(5)]
    runs = design(factors, type="definitive_screening", runs=18).result.runs
    assert sorted(run.setting["tool"] for run in runs) == ["new"] * 9 + ["old"] * 9
    assert {run.setting["x5"] for run in runs} == {-1, 0, 1}


@given(st.integers(2, 7), st.sampled_from(["rotatable", "inscribed"]))
def test_a_central_composite_is_rotatable_in_box_and_hunters_runs(factors, axial):
    outcome = design(factors, type="central_composite", axial=axial)
    x = coded(outcome)
    assert len(x) == [13, 20, 31, 32, 53, 92][factors - 2]
    points = np.random.default_rng(0).standard_normal((20, factors))
    rows = quadratic(points / np.linalg.norm(points, axis=1, keepdims=True))
    assert np.ptp(np.vecdot(rows @ np.linalg.inv(quadratic(x).T @ quadratic(x)), rows)) < 1e-9
    assert ("outside_ranges" in codes(outcome)) == (axial == "rotatable")


def test_axial_runs_beyond_the_ranges_are_named_in_natural_units():
    factors = [{"name": "time", "low": 40, "high": 50}, {"name": "heat", "low": 80, "high": 90}]
    assert "'time' from 37.9289 to 52.0711" in message(
        design(factors, type="central_composite"), "outside_ranges"
    )


@given(st.integers(2, 5), st.integers(1, 6), st.integers(1, 2))
def test_an_orthogonal_composite_has_uncorrelated_squares(factors, centres, replicates):
    options = {"axial": "orthogonal", "centre_points": centres, "replicates": replicates}
    assert design(factors, type="central_composite", **options).result.aliasing.second_order == 0


@given(st.integers(3, 6), st.sampled_from([2, 3]), st.integers(1, 3))
def test_a_blocked_composite_is_orthogonal_to_its_blocks(factors, blocks, centres):
    outcome = design(factors, type="central_composite", blocks=blocks, centre_points=centres)
    assert np.ptp(block_means(outcome, quadratic(coded(outcome))), axis=0).max() < 1e-9


@pytest.mark.parametrize(("factors", "runs"), [(3, 15), (4, 27), (5, 46), (6, 54), (7, 62)])
def test_box_behnken_has_its_published_runs_and_no_corner(factors, runs):
    x = coded(design(factors, type="box_behnken"))
    assert len(x) == runs
    assert (x == 0).any(axis=1).all()
    assert np.linalg.matrix_rank(quadratic(x)) == (factors + 1) * (factors + 2) // 2


@pytest.mark.parametrize(("factors", "blocks"), [(4, 3), (5, 2)])
def test_box_behnken_finds_its_orthogonal_blocks(factors, blocks):
    outcome = design(factors, type="box_behnken", blocks=blocks)
    assert np.ptp(block_means(outcome, quadratic(coded(outcome))), axis=0).max() < 1e-9


@pytest.mark.parametrize(
    ("factors", "blocks", "replicates"), [(3, 2, 1), (5, 4, 1), (6, 8, 1), (3, 4, 2), (2, 3, 3)]
)
def test_factorial_blocks_spare_main_effects_and_interactions(factors, blocks, replicates):
    outcome = design(factors, type="full_factorial", blocks=blocks, replicates=replicates)
    x = coded(outcome)
    means = block_means(outcome, np.hstack([x, products(x, 2)]))
    assert len(means) == blocks
    assert not means.any()


def test_an_interaction_lost_to_blocks_is_named():
    outcome = design(2, type="full_factorial", blocks=2)
    assert outcome.result.aliasing.groups == [["block", "x1 × x2"]]
    assert "x1 × x2" in message(outcome, "aliased_terms")


@pytest.mark.parametrize(("factors", "runs"), [(1, 5), (2, 12), (4, 30)])
def test_a_latin_hypercube_takes_each_stratum_once(factors, runs):
    x = coded(design(factors, type="latin_hypercube", runs=runs))
    assert np.allclose(np.sort(x, axis=0), np.linspace(-1, 1, runs)[:, None])
