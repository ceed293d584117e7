from itertools import combinations_with_replacement

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from setpoint.models_core.designs.exchange import Criterion, _Starts
from tests.models_core.designs.planning import coded, design, ranges
from tests.support import codes


def test_d_optimal_finds_the_hadamard_design():
    x = coded(design(11, type="d_optimal", order="linear", runs=12))
    assert np.array_equal(x.T @ x, 12 * np.eye(11))


@pytest.mark.parametrize(("type", "counts"), [("d_optimal", [4, 4, 4]), ("i_optimal", [3, 6, 3])])
def test_one_factor_gets_the_known_optimal_weights(type, counts):
    levels, found = np.unique(coded(design(1, type=type, runs=12)), return_counts=True)
    assert (levels.tolist(), found.tolist()) == ([-1, 0, 1], counts)


def test_six_runs_for_a_quadratic_reach_box_and_drapers_optimum():
    def determinant(x):
        return np.linalg.det(np.column_stack([np.ones(6), x, x**2, x.prod(axis=1)])) ** 2

    shift = (4 - np.sqrt(13)) / 3
    best = np.array([[-1, -1], [1, -1], [-1, 1], [-shift, -shift], [1, 3 * shift], [3 * shift, 1]])
    found = coded(design(2, type="d_optimal", order="quadratic", runs=6))
    assert (determinant(found) / determinant(best)) ** (1 / 6) > 0.999


def test_a_mixture_gets_scheffes_lattice():
    factors = [{"name": name, "low": 0, "high": 1} for name in "abc"]
    total = {"coefficients": dict.fromkeys("abc", 1), "lower": 1, "upper": 1}
    outcome = design(factors, [total], type="d_optimal", order="quadratic", runs=12)
    lattice = {tuple((a + b) / 2) for a, b in combinations_with_replacement(np.eye(3), 2)}
    assert set(map(tuple, coded(outcome).round(6))) == lattice
    assert "tied_terms" in codes(outcome)


@settings(max_examples=12)
@given(
    st.lists(st.integers(-3, 3), min_size=3, max_size=3).filter(any),
    st.floats(-0.5, 2),
    st.sampled_from([None, 0.25]),
    st.sampled_from(["d_optimal", "i_optimal"]),
)
def test_every_run_keeps_to_the_constraints_and_steps(weights, upper, step, type):
    factors = [factor | {"step": step} for factor in ranges(3)]
    constraint = {"coefficients": dict(zip(["x1", "x2", "x3"], weights, strict=True)), "upper": upper}
    outcome = design(factors, [constraint], type=type, runs=14)
    x = coded(outcome)
    assert x.shape == (14, 3)
    assert np.abs(x).max() <= 1
    assert (x @ weights).max() <= upper + 1e-8
    assert step is None or not (x % step).any()
    assert outcome.result.properties.error_df == 4


def test_each_criterion_wins_on_its_own_measure():
    d, i = (design(3, type=type, runs=18).result for type in ("d_optimal", "i_optimal"))
    assert d.properties.d_efficiency > i.properties.d_efficiency
    assert i.prediction_variance.average < d.prediction_variance.average


def test_blocks_cost_an_optimal_design_little():
    plain, blocked = (design(3, type="d_optimal", runs=24, blocks=blocks).result for blocks in (1, 4))
    assert np.bincount([run.block for run in blocked.runs]).tolist() == [0, 6, 6, 6, 6]
    assert blocked.properties.d_efficiency > 0.96 * plain.properties.d_efficiency


@pytest.mark.parametrize("average_variance", [False, True])
def test_an_exchange_matches_trying_every_candidate(average_variance):
    candidates = np.random.default_rng(0).standard_normal((40, 5))
    criterion, rows = Criterion(average_variance), np.arange(9)

    def information(chosen):
        return candidates[chosen].T @ candidates[chosen]

    state = _Starts(candidates, np.linalg.inv(information(rows))[None], criterion)
    for run in range(9):
        losses = [criterion.loss(information([*np.delete(rows, run), new])) for new in range(40)]
        rows[run] = state.replace(rows[run : run + 1], np.zeros((1, 40)))[0]
        assert rows[run] == np.argmin(losses)
