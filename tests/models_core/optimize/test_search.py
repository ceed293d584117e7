import itertools

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import LinearConstraint, minimize

import setpoint
from benchmarks.tight_window import FACTORS, TightWindow
from setpoint.models_core.domain.constraints import Constraint
from setpoint.models_core.domain.factors import FactorSpec
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.space import Factor, FactorSpace
from setpoint.models_core.domain.tested_region import tested_region as region_of
from setpoint.models_core.optimize.region import Region
from setpoint.models_core.optimize.search import maximise
from tests.support import analyse

SPACE = FactorSpace(factors=tuple(Factor.spanning(name, 0, 10) for name in "abc"))
seeds = st.integers(0, 10**6)


def region(*constraints, shape="box", space=SPACE, tested=None, **options):
    specs = [FactorSpec(name=name, **options.get(name, {})) for name in space.names]
    return Region(space, specs, [Constraint(**each) for each in constraints], shape, tested)


def best_of(function, where, seed):
    def score(x, effort):
        return function(where.space.to_natural(x))

    return where.space.to_natural(maximise(score, where, np.random.default_rng(seed), tolerance=1e-7).best)


def bowl(seed):
    rng = np.random.default_rng(seed)
    centre, mixing = rng.uniform(-3, 13, 3), np.eye(3) + 0.4 * rng.standard_normal((3, 3))
    return lambda x: -np.sum(((x - centre) @ mixing) ** 2, axis=-1)


@given(seeds, st.booleans())
def test_linear_constraints_against_slsqp(seed, equality):
    function = bowl(seed)
    total = {"coefficients": {"a": 1, "b": 1, "c": 1}, "lower": 14 if equality else 5, "upper": 14}
    found = best_of(function, region(total, {"coefficients": {"a": 1, "b": -2}, "upper": 1}), seed)
    rows = [LinearConstraint([1, 1, 1], total["lower"], 14), LinearConstraint([1, -2, 0], ub=1)]
    exact = minimize(lambda x: -function(x), [4, 5, 5], bounds=[(0, 10)] * 3, constraints=rows, tol=1e-12)
    assert total["lower"] - 1e-7 <= found.sum() <= 14 + 1e-7
    assert found[0] - 2 * found[1] <= 1 + 1e-7
    assert function(found) == pytest.approx(-exact.fun, abs=1e-3)


@given(seeds)
def test_steps_and_integers_against_enumeration(seed):
    function = bowl(seed)
    limit = {"coefficients": {"a": 1, "b": 1}, "upper": 11.2}
    found = best_of(
        function, region(limit, a={"step": 0.5}, b={"type": "integer"}, c={"step": 0.3, "low": 1}), seed
    )
    grid = np.array(list(itertools.product(np.arange(21) / 2, range(11), 0.3 * np.arange(4, 34))))
    grid = grid[grid[:, 0] + grid[:, 1] <= 11.2]
    assert found == pytest.approx(grid[function(grid).argmax()])


@given(seeds)
def test_a_plane_peaks_on_the_sphere(seed):
    slope = np.random.default_rng(seed).standard_normal(3)
    found = best_of(lambda x: x @ slope, region(shape="sphere"), seed)
    assert found == pytest.approx(5 + 5 * slope / np.linalg.norm(slope), abs=0.01)


def test_a_fixed_factor_leaves_a_slice_of_the_sphere():
    assert best_of(lambda x: x[:, 0], region(shape="sphere", c={"fixed": 9}), 0) == pytest.approx(
        [8, 5, 9], abs=0.01
    )


def test_a_mixture_stays_in_its_plane():
    shares = 10 * np.random.default_rng(0).dirichlet([3, 3, 3], 40)
    where = region(shape="tested", tested=region_of(SPACE, SPACE.to_coded(shares), history=True)[0])
    assert best_of(lambda x: -np.sum((x - [6, 4, 3]) ** 2, axis=1), where, 0) == pytest.approx(
        [5, 3, 2], abs=0.01
    )


@given(seeds)
def test_each_level_gets_its_own_optimum(seed):
    space = FactorSpace(factors=(Factor.spanning("a", 0, 10), Factor.with_levels("tool", "ABCDE")))
    rng = np.random.default_rng(seed)
    centres, heights = rng.uniform(0, 10, 5), rng.permutation(5) / 10

    def function(x):
        level = x[:, 1].astype(int)
        return heights[level] - (x[:, 0] - centres[level]) ** 2

    best = max([0, 2, 3, 4], key=heights.__getitem__)
    found = best_of(function, region(space=space, tool={"levels": list("ACDE")}), seed)
    assert found == pytest.approx([centres[best], best], abs=0.01)


@given(seeds)
def test_the_highest_of_many_peaks(seed):
    def function(x):
        return np.sum(np.cos(2 * (x - 6.3)) - 0.04 * (x - 6.3) ** 2, axis=1)

    assert best_of(function, region(), seed) == pytest.approx([6.3] * 3, abs=0.01)


def test_one_response_with_a_peak_in_many_corners_is_searched_in_full():
    rng, names = np.random.default_rng(0), [f"x{place}" for place in range(10)]
    bends = rng.normal(size=(10, 10))
    np.fill_diagonal(bends, 0.1)

    def height(x):
        return np.vecdot(x @ bends, x) + 0.3 * x[..., 0]

    x = rng.uniform(-1, 1, (100, 10))
    table = pl.DataFrame(dict(zip(names, x.T, strict=True)) | {"y": rng.normal(height(x), 1e-3)})
    factors = [{"name": name, "low": -1, "high": 1} for name in names]
    responses = [{"name": "y", "goal": "maximize"}]
    model = setpoint.run("fit", table, factors=factors, responses=responses, model="quadratic").model
    highest = height(np.array(list(itertools.product([-1, 1], repeat=10)))).max()
    for seed in range(4):
        found = setpoint.run("optimize", model, region="box", seed=seed).result.responses[0].mean
        assert found == pytest.approx(highest, abs=0.05)


def test_the_conflicting_constraints_are_named():
    harmless = {"coefficients": {"c": 1}, "upper": 9}
    with pytest.raises(
        InputError, match=r"constraint 1 \(12 ≤ 1 × a \+ 1 × b\) and constraint 3 .* together"
    ) as error:
        region(
            {"coefficients": {"a": 1, "b": 1}, "lower": 12}, harmless, {"coefficients": {"a": 1}, "upper": 1}
        )
    assert "constraint 2" not in error.value.detail


def test_steps_that_miss_the_constraints_are_refused():
    where = region({"coefficients": {"a": 1}, "lower": 2.2, "upper": 2.8}, a={"step": 1})
    with pytest.raises(InputError, match="steps"):
        best_of(bowl(0), where, 0)


@pytest.mark.parametrize("seed", range(20))
def test_a_window_that_no_random_setting_finds(seed):
    process = TightWindow(seed)
    assert process.true_probability(np.random.default_rng(seed).random((2000, FACTORS))).max() < 0.01
    best = analyse("optimize", process.table, **process.request, model="polynomial", seed=seed).result
    assert best.probability > 0.9
    assert process.true_probability(np.array([list(best.setting.values())]))[0] > 0.9
