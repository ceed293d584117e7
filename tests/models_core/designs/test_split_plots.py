from itertools import combinations_with_replacement, groupby, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import setpoint
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.linear.reml import reml
from tests.models_core.designs.planning import design, ranges
from tests.support import codes, message


def split(count, hard):
    return [factor | {"hard_to_change": place < hard} for place, factor in enumerate(ranges(count))]


def runs_of(result):
    x = np.array([list(run.setting.values()) for run in result.runs])
    return x, np.array([run.whole_plot for run in result.runs])


def model_matrix(x, order):
    first, second = np.triu_indices(x.shape[1], 1)
    parts = [np.ones((len(x), 1)), x, x[:, first] * x[:, second], x**2]
    return np.hstack(parts[: {"linear": 2, "interactions": 3, "quadratic": 4}[order]])


def information(matrix, plots, ratio=1):
    return matrix.mT @ np.linalg.inv(np.eye(len(plots)) + ratio * (plots[:, None] == plots)) @ matrix


def check_plots(result, hard):
    """Each whole plot is one stretch of the run sheet, in one block, at one hard setting."""
    stretches = [(plot, list(runs)) for plot, runs in groupby(result.runs, lambda run: run.whole_plot)]
    assert [plot for plot, _ in stretches] == list(range(1, result.strata[0].count + 1))
    for _, runs in stretches:
        assert len({(run.block, *(run.setting[name] for name in hard)) for run in runs}) == 1


@pytest.mark.parametrize("ratio", [0.2, 1, 10])
def test_an_orthogonal_design_is_found_and_has_the_textbooks_errors(ratio):
    result = design(split(5, 2), runs=32, whole_plots=8, order="interactions", variance_ratio=ratio).result
    check_plots(result, ["x1", "x2"])
    assert [(each.name, each.count, each.error_df) for each in result.strata] == [
        ("whole plot", 8, 4),
        ("subplot", 32, 12),
    ]
    for term in result.terms:
        among = term.term in ("x1", "x2", "x1 × x2")
        assert (term.stratum, term.df) == (("whole plot", 4) if among else ("subplot", 12))
        assert term.standard_error**2 == pytest.approx((1 + 4 * ratio * among) / 32)


@pytest.mark.parametrize(
    ("type", "ratio"), [("d_optimal", 1), ("d_optimal", 8), ("i_optimal", 1), ("i_optimal", 8)]
)
def test_no_design_on_the_grid_is_better(type, ratio):
    levels, plots = (-1, 0, 1), np.repeat(np.arange(4), 2)
    kinds = [
        [[hard, easy] for easy in pair]
        for hard in levels
        for pair in combinations_with_replacement(levels, 2)
    ]
    every = np.reshape(list(combinations_with_replacement(kinds, 4)), (-1, 2))
    informations = information(
        model_matrix(every, "quadratic").reshape(-1, 8, 6), plots, ratio
    ) + 1e-9 * np.eye(6)
    region = model_matrix(np.array(list(product(np.arange(-0.99, 1, 0.02), repeat=2))), "quadratic")

    def loss(informations):
        if type == "d_optimal":
            return np.linalg.det(informations) ** (-1 / 6)
        return np.linalg.trace(np.linalg.inv(informations) @ (region.T @ region)) / len(region)

    result = design(
        split(2, 1), type=type, runs=8, whole_plots=4, order="quadratic", variance_ratio=ratio
    ).result
    x, plots = runs_of(result)
    found = loss(information(model_matrix(x, "quadratic"), plots, ratio))
    assert found <= 1.001 * loss(informations).min()
    stated = (
        result.prediction_variance.average if type == "i_optimal" else 1 / 8 / result.properties.d_efficiency
    )
    assert stated == pytest.approx(found, rel=0.005)


@pytest.mark.parametrize(
    "options", [{"runs": 30, "whole_plots": 8}, {"type": "box_behnken", "whole_plots": 7}]
)
def test_the_power_is_that_of_the_reml_tests(options):
    result = design(split(3, 1), effect_size=3, **options).result
    x, plots = runs_of(result)
    matrix, rng = model_matrix(x, "quadratic"), np.random.default_rng(0)
    coefficients = np.array([0, *[1.5] * 6, *[3] * 3])
    draws = (matrix @ coefficients + rng.normal(size=9)[plots] + rng.normal(size=len(x)) for _ in range(500))
    fits = [reml(matrix, y, [plots]) for y in draws]
    found = [np.mean([fit.f_test([column])[3] < 0.05 for fit in fits]) for column in range(1, 10)]
    assert [term.power for term in result.terms] == pytest.approx(found, abs=0.1)
    assert result.strata[0].power == result.terms[0].power < result.strata[1].power


@given(
    st.sampled_from([None, "d_optimal"]),
    st.lists(st.booleans(), min_size=3, max_size=3).filter(any),
    st.fixed_dictionaries(
        {"blocks": st.integers(1, 3), "replicates": st.integers(1, 2), "centre_points": st.integers(0, 2)}
    ),
    st.booleans(),
)
def test_steps_categories_constraints_and_blocks_hold(type, flags, options, constrained):
    factors = [
        {"name": "heat", "low": 100, "high": 200, "step": 10},
        {"name": "time", "low": 1, "high": 9},
        {"name": "tool", "levels": ["a", "b", "c"]},
    ]
    factors = [factor | {"hard_to_change": flag} for factor, flag in zip(factors, flags, strict=True)]
    limit = [{"coefficients": {"heat": 1, "time": 10}, "upper": 250}] * constrained
    outcome = design(factors, limit, type=type, **options)
    check_plots(outcome.result, [factor["name"] for factor in factors if factor["hard_to_change"]])
    assert not codes(outcome) & {"aliased_terms", "untestable_terms"}
    for setting in (run.setting for run in outcome.result.runs):
        assert (
            setting["heat"] % 10 == 0
            and setting["heat"] + 10 * setting["time"] <= (250 if limit else 290) + 1e-6
        )


def test_a_component_of_a_mixture_may_be_hard_to_change():
    factors = [{"name": name, "low": 0, "high": 1, "hard_to_change": name == "a"} for name in "abc"]
    outcome = design(factors, [{"coefficients": dict.fromkeys("abc", 1), "lower": 1, "upper": 1}], runs=18)
    check_plots(outcome.result, ["a"])
    assert runs_of(outcome.result)[0].sum(axis=1) == pytest.approx(1) and "aliased_terms" not in codes(
        outcome
    )


def test_a_factorial_has_a_whole_plot_for_each_hard_setting_and_replicate():
    once, twice = (design(split(4, 1), type="full_factorial", replicates=count) for count in (1, 2))
    assert [each.error_df for each in twice.result.strata] == [2, 19] and twice.result.strata[0].count == 4
    assert [term.term for term in once.result.terms if term.power is None] == ["x1"]
    assert "`whole_plots`" in message(once, "untestable_terms")
    halved = design(split(4, 1), type="full_factorial", whole_plots=4).result
    check_plots(halved, ["x1"])
    assert [term.standard_error for term in halved.terms[1:]] == pytest.approx([0.25] * 9)


def test_plots_are_shuffled_and_so_are_their_runs():
    results = [design(split(3, 1), type="full_factorial", seed=seed).result for seed in range(8)]
    assert len({(result.runs[0].setting["x1"]) for result in results}) == 2
    assert len({(result.runs[0].setting["x2"]) for result in results}) == 2


def test_the_run_sheet_and_the_report_have_the_whole_plots():
    plan = setpoint.run("design", factors=split(3, 1), responses=["y"], design={"runs": 24, "whole_plots": 8})
    sheet = plan.result.sheets()[0]
    assert sheet.columns == ["run", "standard order", "block", "whole plot", "x1", "x2", "x3", "y"]
    assert [row[3] for row in sheet.rows] == sorted(list(range(1, 9)) * 3)
    assert "Whole plot power" in plan.report() and "Subplot power" in plan.report()


@pytest.mark.parametrize(
    ("factors", "options", "said"),
    [
        (ranges(3), {"whole_plots": 4}, "hard_to_change"),
        (split(4, 2), {"whole_plots": 4, "order": "quadratic"}, "at least 6 whole plots"),
        (split(3, 1), {"whole_plots": 12, "runs": 12}, "needs 14 runs"),
        (split(3, 1), {"whole_plots": 7, "replicates": 2}, "shared equally"),
        (split(3, 2), {"whole_plots": 3, "type": "full_factorial"}, "takes 4 to 7 whole plots"),
        (split(3, 1), {"type": "latin_hypercube"}, "of its own"),
        (split(16, 1), {"order": "quadratic"}, "at most 150"),
        ([*split(2, 1), {"name": "Whole Plot", "low": 0, "high": 1}], {}, "two columns"),
    ],
)
def test_what_cannot_be_planned_is_refused(factors, options, said):
    with pytest.raises(InputError, match=said):
        design(factors, **options)
