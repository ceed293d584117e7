import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize

from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.linear.fractions import corners
from setpoint.models_core.linear.reml import reml


def with_constant(*columns):
    return np.column_stack([np.ones(len(columns[0])), *columns]).astype(float)


def t_test_p(fit, column):
    return fit.f_test([column])[3]


def test_ceramic_pipe(reference_data):
    data = pd.read_csv(reference_data / "plant/ceramic_pipe.csv")
    x = data[["A", "B", "P", "Q"]].to_numpy()
    first, second = np.triu_indices(4, 1)
    fit = reml(with_constant(x, x[:, first] * x[:, second], x**2), data.y.to_numpy(), [data.WP.to_numpy()])
    assert fit.variances == pytest.approx([1.417646, 0.075634], rel=1e-5)
    assert fit.coefficients[[1, 3]] == pytest.approx([4.557917, -4.973333], rel=1e-6)
    assert np.sqrt(fit.covariance.diagonal()[[1, 3]]) == pytest.approx([0.489312, 0.064822], rel=1e-5)
    assert fit.coefficient_df[[1, 3]] == pytest.approx([5, 28], rel=1e-5)
    assert t_test_p(fit, 5) == pytest.approx(0.218472, rel=1e-5)


def test_cake(reference_data):
    data = pd.read_csv(reference_data / "plant/cake.csv")
    matrix = with_constant(data.recipe == "B", data.recipe == "C", data.temperature)
    fit = reml(matrix, data.angle.to_numpy(), [data.batch.to_numpy()])
    assert fit.variances == pytest.approx([41.798, 20.707], abs=5e-4)
    assert fit.f_test([1, 2])[:3] == pytest.approx([0.2488, 2, 42], abs=1e-4)
    assert [fit.coefficients[3], fit.covariance[3, 3] ** 0.5] == pytest.approx(
        [0.1580317, 0.01621577], rel=1e-5
    )


def test_oxide(reference_data):
    data = pd.read_csv(reference_data / "plant/oxide.csv")
    groups = [data.lot.to_numpy(), data.wafer.to_numpy()]
    fit = reml(with_constant(data.source == 2), data.thickness.to_numpy(), groups)
    assert fit.variances == pytest.approx([119.893, 35.866, 12.569], abs=1e-3)
    assert fit.f_test([1])[:3] == pytest.approx([1.5261, 1, 6], abs=1e-4)


def unbalanced(seed, sds, rows=70):
    """Shuffled rows, with a factor for each level and one for the rows."""
    rng = np.random.default_rng(seed)
    groups, codes = [], np.zeros(rows, dtype=int)
    for count in (7, 3, 2)[: len(sds)]:
        groups.append(codes := codes * count + rng.choice(count, rows, p=rng.dirichlet(np.full(count, 4))))
    matrix = with_constant(*(rng.normal(size=100)[group] for group in groups), rng.normal(size=rows))
    errors = sum(rng.normal(0, sd, 100)[group] for sd, group in zip(sds, groups, strict=True))
    return matrix, matrix.sum(axis=1) + errors + rng.normal(size=rows), groups


class Plain:
    """The formulas as the textbook has them, on n × n matrices."""

    def __init__(self, matrix, y, groups, variances):
        parts = np.array([*(group[:, None] == group for group in groups), np.eye(len(y))])
        inverse = np.linalg.inv(np.tensordot(variances, parts, 1))
        self.covariance = np.linalg.inv(matrix.T @ inverse @ matrix)
        solve = self.covariance @ matrix.T @ inverse
        projection = inverse - inverse @ matrix @ solve
        self.coefficients, self.fitted = solve @ y, y - variances[-1] * projection @ y
        self.deviance = y @ projection @ y - sum(np.linalg.slogdet(m)[1] for m in (inverse, self.covariance))
        parts = parts[variances > 0]
        steps, self.slopes = projection @ parts, solve @ parts @ solve.T
        self.hessian = 2 * (y @ steps) @ (steps @ projection @ y).T - np.einsum("aij,bji->ab", steps, steps)

    def df(self, contrast):
        slopes = self.slopes @ contrast @ contrast
        return (contrast @ self.covariance @ contrast) ** 2 / (slopes @ np.linalg.solve(self.hessian, slopes))


@given(st.integers(0, 10**6), st.lists(st.sampled_from([0, 0.3, 1, 300]), min_size=1, max_size=3))
def test_it_is_the_plain_formula_at_its_minimum(seed, sds):
    data = unbalanced(seed, sds)
    fit = reml(*data)
    plain, each = Plain(*data, fit.variances), np.eye(len(fit.coefficients))
    for name in ("coefficients", "covariance", "fitted"):
        assert getattr(fit, name) == pytest.approx(getattr(plain, name), rel=1e-6, abs=1e-8)
    assert fit.coefficient_df == pytest.approx([plain.df(row) for row in each], rel=1e-3)
    search = minimize(
        lambda roots: Plain(*data, roots**2 + 1e-9).deviance, np.array([*sds, 1]) + 0.2, tol=1e-3
    )
    assert plain.deviance < search.fun + 1e-5


def test_an_f_test_pools_unequal_degrees_of_freedom():
    data = unbalanced(1, [1, 1])
    fit, columns = reml(*data), [1, 2, 3]
    plain = Plain(*data, fit.variances)
    block, estimates = plain.covariance[1:, 1:], plain.coefficients[1:]
    each = np.array([plain.df(np.append(0, vector)) for vector in np.linalg.eigh(block)[1].T])
    mean = (each / (each - 2)).sum()
    expected = [estimates @ np.linalg.solve(block, estimates) / 3, 3, 2 * mean / (mean - 3)]
    assert np.ptp(each) > 10 and fit.f_test(columns)[:3] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_statsmodels_agrees(seed):
    matrix, y, (lots, wafers) = unbalanced(seed, [2, 1], rows=150)
    frame = pd.DataFrame({"y": y, "lot": lots, "wafer": wafers} | dict(zip("abc", matrix.T[1:], strict=True)))
    model = sm.MixedLM.from_formula(
        "y ~ a + b + c", frame, groups="lot", re_formula="1", vc_formula={"w": "0 + C(wafer)"}
    )
    with warnings.catch_warnings(action="ignore"):
        theirs = model.fit(method="bfgs", gtol=1e-9)
    fit = reml(matrix, y, [lots, wafers % 3])
    assert fit.variances == pytest.approx([theirs.cov_re.iloc[0, 0], *theirs.vcomp, theirs.scale], rel=1e-4)
    assert fit.coefficients == pytest.approx(theirs.fe_params.to_numpy(), rel=1e-4)
    assert fit.fitted == pytest.approx(theirs.fittedvalues.to_numpy(), abs=1e-4)


@pytest.mark.parametrize(("plot_sd", "lost_runs"), [(1, 0), (3, 0), (1, 7), (0.5, 7)])
def test_an_idle_whole_plot_factor_is_significant_one_time_in_twenty(plot_sd, lost_runs):
    rng = np.random.default_rng(0)
    kept = rng.permutation(32)[lost_runs:]
    x, plots = corners(5)[kept], kept // 4
    matrix = with_constant(x[:, :4], x[:, 0] * x[:, 2])
    draws = (2 * x[:, 0] + rng.normal(0, plot_sd, 8)[plots] + rng.normal(size=len(x)) for _ in range(1000))
    assert 0.03 <= np.mean([t_test_p(reml(matrix, y, [plots]), 3) < 0.05 for y in draws]) <= 0.07


def test_groups_that_add_nothing_leave_least_squares():
    matrix, y, [lots] = unbalanced(0, [0])
    residuals = sm.OLS(y, np.column_stack([matrix[:, 2], np.eye(7)[lots]])).fit().resid
    y = matrix.sum(axis=1) + residuals
    plain = sm.OLS(y, matrix).fit()
    for groups in ([], [lots], [np.arange(len(y))], [lots, lots]):
        fit = reml(matrix, y, groups)
        assert fit.variances == pytest.approx([*np.zeros(len(groups)), plain.scale])
        assert fit.covariance == pytest.approx(plain.cov_params())
        assert [t_test_p(fit, 1), *fit.coefficient_df] == pytest.approx([plain.pvalues[1], 67, 67, 67])


def test_a_factor_with_one_whole_plot_at_each_level_cannot_be_tested():
    x = corners(4)
    fit = reml(with_constant(x[:, :2]), np.random.default_rng(0).normal(size=16), [x[:, 0] > 0])
    assert np.isnan(t_test_p(fit, 1)) and fit.coefficient_df[2] == pytest.approx(13)


def test_tied_replicates_leave_the_fit_of_the_groups_means():
    rng = np.random.default_rng(0)
    matrix, y, plots = with_constant(rng.normal(size=9)), rng.normal(size=9), np.repeat(np.arange(9), 4)
    fit, plain = reml(matrix[plots], y[plots], [plots]), sm.OLS(y, matrix).fit()
    assert fit.variances == pytest.approx([plain.scale, 0], abs=1e-4)
    assert t_test_p(fit, 1) == pytest.approx(plain.pvalues[1], rel=1e-3)


@pytest.mark.parametrize("slope", [0, 3])
def test_an_exact_fit(slope):
    matrix, _, groups = unbalanced(0, [1, 1])
    fit = reml(matrix, slope * matrix[:, 1], groups)
    assert [*fit.coefficients, *fit.variances] == pytest.approx([0, slope, 0, 0, 0, 0, 0], abs=1e-9)


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e30, 0), (1, 1e7)])
def test_units_change_nothing(scale, shift):
    matrix, y, groups = unbalanced(2, [1, 1])
    fit, other = reml(matrix, y, groups), reml(matrix * [1, 1e6, 1, 1e-6], scale * y + shift, groups)
    assert other.variances / scale**2 == pytest.approx(fit.variances, rel=1e-5)
    assert other.coefficient_df == pytest.approx(fit.coefficient_df, rel=1e-4)


def test_aliased_terms_are_refused():
    matrix, y, groups = unbalanced(0, [1])
    with pytest.raises(InputError, match="told apart"):
        reml(matrix[:, [0, 1, 1]], y, groups)
