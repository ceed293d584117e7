"""The statistics of a fit, against statsmodels and SciPy."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.outliers_influence import variance_inflation_factor

from benchmarks.processes import latin_hypercube, table_of
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.table import Table
from tests.support import analyse, codes, named


def fit_of(table, factors, response=None, **request):
    outcome = analyse(
        "fit", table, factors=named(*factors), responses=[{"name": "y", **(response or {})}], **request
    )
    return outcome.result.responses[0], outcome


@settings(max_examples=8)
@given(st.integers(0, 10**6))
def test_polynomial_statistics_agree_with_statsmodels(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({name: np.r_[-1, 1, rng.uniform(-1, 1, 34)] for name in "ab"})
    frame["tool"], frame["day"] = rng.permutation(list("PQR") * 12), rng.permutation(list("MT") * 18)
    frame["y"] = (
        frame.a + frame.a * frame.b + (frame.tool == "Q") + (frame.day == "T") + rng.standard_normal(36)
    )
    oracle = smf.ols("y ~ C(day, Sum) + (a + b + C(tool, Sum))**2 + I(a**2) + I(b**2)", frame).fit()
    table = Table.of({name: list(column) for name, column in frame.items()})
    fit, _ = fit_of(table, ["a", "b", "tool"], block="day", model="quadratic")

    influence = oracle.get_influence()
    press = np.sum(influence.resid_press**2)
    assert [fit.r2, fit.adjusted_r2, fit.predicted_r2, fit.rmse] == pytest.approx(
        [oracle.rsquared, oracle.rsquared_adj, 1 - press / oracle.centered_tss, np.sqrt(oracle.scale)]
    )
    ours = {term.label: term for term in fit.terms}
    for label, theirs in {"constant": "Intercept", "a": "a", "a × b": "a:b", "b²": "I(b ** 2)"}.items():
        term = ours[label]
        assert [term.coefficient, term.std_error, term.p_value] == pytest.approx(
            [oracle.params[theirs], oracle.bse[theirs], oracle.pvalues[theirs]]
        )
    assert ours["a"].vif == pytest.approx(
        variance_inflation_factor(oracle.model.exog, oracle.model.exog_names.index("a"))
    )
    assert ours["tool [Q]"].coefficient == pytest.approx(oracle.params["C(tool, Sum)[S.Q]"])
    anova, expected = {row.source: row for row in fit.least_squares.anova}, sm.stats.anova_lm(oracle, typ=3)
    for source, theirs in {
        "tool": "C(tool, Sum)",
        "a × tool": "a:C(tool, Sum)",
        "Blocks": "C(day, Sum)",
    }.items():
        row = anova[source]
        assert [row.sum_of_squares, row.df, row.f, row.p_value] == pytest.approx(list(expected.loc[theirs]))
    assert anova["Model"].f == pytest.approx(oracle.fvalue)
    assert [each.row for each in fit.residuals] == list(range(1, 37))
    assert [each.residual for each in fit.residuals] == pytest.approx(list(oracle.resid))
    assert [each.studentised for each in fit.residuals] == pytest.approx(
        list(influence.resid_studentized_external)
    )
    assert [each.cooks_distance for each in fit.residuals] == pytest.approx(list(influence.cooks_distance[0]))


def test_the_spread_is_a_gamma_glm():
    rng = np.random.default_rng(0)
    u = latin_hypercube(40, 2, rng)
    y = np.exp(1.5 * u[:, :1]) * rng.standard_normal((40, 3))
    fit, _ = fit_of(table_of(u, a=y[:, 0], b=y[:, 1], c=y[:, 2]), ["x1", "x2"], {"columns": list("abc")})
    oracle = sm.GLM(
        y.var(axis=1, ddof=1), sm.add_constant(u), sm.families.Gamma(sm.families.links.Log())
    ).fit(scale=1.0)
    assert [term.coefficient for term in fit.spread.terms] == pytest.approx(list(oracle.params), abs=1e-3)
    assert fit.spread_p_value == pytest.approx(
        stats.chi2.sf(oracle.null_deviance - oracle.deviance, 2), rel=1e-3
    )


@pytest.mark.parametrize("method", ["local_linear", "kriging", "quadratic"])
def test_the_spread_by_any_method_is_unbiased(method):
    rng = np.random.default_rng(1)
    u = np.repeat(latin_hypercube(120, 1, rng), 3, axis=0)
    sd = np.exp(2 * u[:, 0])
    _, outcome = fit_of(
        table_of(u, y=sd * rng.standard_normal(len(u))), ["x1"], {"spread": {"model": method}}, model="linear"
    )
    [model] = outcome.models.values()
    assert np.mean(model.predictive.at(model.space.to_coded(u)).sd[0] / sd) == pytest.approx(1, abs=0.12)


def test_box_cox_finds_the_logarithm():
    rng = np.random.default_rng(0)
    u = latin_hypercube(60, 1, rng)
    table = table_of(u, y=np.exp(4 * u[:, 0] + 0.2 * rng.standard_normal(60)))
    plain, outcome = fit_of(table, ["x1"], model="linear")
    assert "transform_suggested" in codes(outcome)
    profile, y = plain.least_squares.box_cox, table.numbers("y")

    def likelihood(power):
        return sm.OLS(stats.boxcox(y, power), sm.add_constant(u)).fit().llf + (power - 1) * np.log(y).sum()

    expected = np.array([likelihood(power) for power in profile.powers])
    assert profile.log_likelihoods == pytest.approx(expected - expected.max(), abs=1e-6)
    transformed, _ = fit_of(table, ["x1"], {"transform": "box_cox"}, model="linear")
    assert transformed.power == 0
    assert transformed.terms[1].coefficient == pytest.approx(4, abs=0.2)


def test_a_transform_names_the_row_that_it_cannot_take():
    with pytest.raises(InputError, match="is -2 in row 3"):
        fit_of(Table.of({"x": [4, 3, 2, 1], "y": [1, 2, -2, 3]}), ["x"], {"transform": "log"})


def test_reduction_keeps_the_hierarchy():
    rng = np.random.default_rng(0)
    u = 2 * latin_hypercube(60, 3, rng) - 1
    table = table_of(u, y=5 * u[:, 0] * u[:, 1] + 0.3 * rng.standard_normal(60))
    fit, outcome = fit_of(table, ["x1", "x2", "x3"], model={"method": "polynomial", "reduce": 0.001})
    assert [term.label for term in fit.terms] == ["constant", "x1", "x2", "x1 × x2"]
    assert "terms_dropped" in codes(outcome)


@pytest.mark.parametrize(
    ("first", "second", "nature"),
    [(-1, -2, "maximum"), (1, 2, "minimum"), (1, -2, "saddle"), (-1, -0.01, "ridge")],
)
def test_canonical_analysis(first, second, nature):
    u = latin_hypercube(12, 2, np.random.default_rng(0))
    along, across = (u - [0.3, 0.6]) @ [1, 1], (u - [0.3, 0.6]) @ [1, -1]
    fit, _ = fit_of(table_of(u, y=7 + first * along**2 + second * across**2), ["x1", "x2"], model="quadratic")
    point = fit.stationary_point
    assert (point.nature, point.value, point.setting) == (
        nature,
        pytest.approx(7),
        pytest.approx({"x1": 0.3, "x2": 0.6}),
    )


def test_each_response_can_have_its_own_terms():
    rng = np.random.default_rng(0)
    table = table_of(u := latin_hypercube(15, 2, rng), a=u[:, 0] + rng.random(15), b=u[:, 1] + rng.random(15))
    responses = [{"name": "a", "model": {"method": "polynomial", "terms": [["x1"]]}}, {"name": "b"}]
    fits = analyse(
        "fit", table, factors=named("x1", "x2"), responses=responses, model="interactions"
    ).result.responses
    assert [len(fit.terms) for fit in fits] == [2, 4]
