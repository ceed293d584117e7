import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from benchmarks.processes import factor_names, table_of
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.gp.runs import Runs
from setpoint.models_core.screening.f_check import ks_distance, simulate_f
from setpoint.models_core.screening.lack_of_fit import tuned_test
from setpoint.models_core.surfaces.lssvr import LssvrOptions
from tests.models_core.gp.plain import averaging, lssvr_hat, lssvr_kernel, replicated_sample
from tests.support import analyse, codes, named

KERNELS = ["gaussian", "matern", "polynomial"]


def fixed_test(sample, **options):
    return tuned_test(Runs.of(sample), LssvrOptions(**options).search(sample))


@given(
    st.integers(0, 10**6),
    st.sampled_from(KERNELS),
    st.floats(0.2, 5),
    st.floats(0.1, 100),
    st.sampled_from([[0, 1, 2], [0, 2], [1], []]),
)
def test_fast_path_equals_the_matrix_formula(seed, kernel, h2, gamma, kept):
    sample = replicated_sample(seed)
    y, means = sample.y, averaging(sample)
    hat = lssvr_hat(lssvr_kernel(kernel, sample.space.to_unit(sample.x)[:, kept], h2), gamma)
    misfit = means - 2 * hat + hat @ hat
    full = fixed_test(sample, kernel=kernel, h2=h2, gamma=gamma)
    table = full.on(full.runs.factors(kept)).table()
    squares, dfs = [y @ misfit @ y, y @ (y - means @ y)], [misfit.trace(), len(y) - means.trace()]
    assert [row.sum_of_squares for row in table.anova] == pytest.approx(
        [*squares, np.sum((y - hat @ y) ** 2)], rel=1e-5, abs=1e-9
    )
    assert [row.df for row in table.anova[:2]] == pytest.approx(dfs, rel=1e-5, abs=1e-9)
    f = squares[0] / dfs[0] / (squares[1] / dfs[1])
    satterthwaite = misfit.trace() ** 2 / (misfit @ misfit).trace()
    assert table.adjusted_p_value == pytest.approx(stats.f.sf(f, satterthwaite, dfs[1]), abs=1e-4)


def refitted_f(sample, means, sd, replications):
    """Solves the LS-SVR's own linear system for each simulated experiment."""
    rows, kernel = len(sample), lssvr_kernel("gaussian", sample.space.to_unit(sample.x), 1)
    system = np.block(
        [[np.zeros((1, 1)), np.ones((1, rows))], [np.ones((rows, 1)), kernel + np.eye(rows) / 10]]
    )
    y = means[:, None] + sd * np.random.default_rng(1).standard_normal((rows, replications))
    solution = np.linalg.solve(system, np.vstack([np.zeros(replications), y]))
    averages, hat = averaging(sample) @ y, lssvr_hat(kernel, 10)
    misfit = np.sum((averages - solution[0] - kernel @ solution[1:]) ** 2, axis=0)
    dfs = (averaging(sample) - 2 * hat + hat @ hat).trace(), sample.points.pure_error_df
    return misfit / dfs[0] / (np.sum((y - averages) ** 2, axis=0) / dfs[1]), dfs


def f_check(sample, response=None, **request):
    u = sample.space.to_natural(sample.x)
    table = table_of(u, y=sample.y, truth=np.sin(4 * u[:, 0]))
    factors = named(*factor_names(u.shape[1]))
    return analyse(
        "f-check", table, factors=factors, responses=[{"name": "y", **(response or {})}], **request
    )


def test_simulated_f_has_the_law_of_refits():
    sample = replicated_sample(0, points=25)
    means = np.sin(2 * sample.points.x[:, 0])
    simulated = simulate_f(fixed_test(sample, h2=1, gamma=10), means / 0.2, 20_000, 0)
    for ours, truth in (simulated.at_means, means), (simulated.null, 0 * means):
        assert (
            stats.ks_2samp(ours, refitted_f(sample, truth[sample.points.index], 0.2, 20_000)[0]).pvalue > 0.01
        )


@pytest.mark.parametrize("given_truth", [False, True])
def test_f_check_agrees_with_refits(given_truth):
    sample = replicated_sample(0, points=25)
    response = {"true_means": "truth", "true_sd": 0.3} if given_truth else {}
    checked = f_check(sample, response, lssvr={"h2": 1, "gamma": 10}, replications=20_000).result.responses[0]
    hat = lssvr_hat(lssvr_kernel("gaussian", sample.space.to_unit(sample.x), 1), 10)
    means = np.sin(4 * sample.space.to_natural(sample.x)[:, 0]) if given_truth else hat @ sample.y
    sd = 0.3 if given_truth else np.sqrt(sample.points.pure_error_ss / sample.points.pure_error_df)
    (around, dfs), (null, _) = (refitted_f(sample, each, sd, 20_000) for each in (means, 0 * means))
    noncentrality = np.sum((means - hat @ means) ** 2) / sd**2
    predictive, critical = stats.ncf(*dfs, noncentrality), stats.f.isf(0.05, *dfs)
    assert checked.noncentrality == pytest.approx(noncentrality)
    assert checked.rejection_rate == pytest.approx(np.mean(null > critical), abs=0.006)
    assert checked.rejection_rate_at_means == pytest.approx(np.mean(around > critical), abs=0.015)
    assert checked.simulated_p_value == pytest.approx(np.mean(null > checked.lack_of_fit.f), abs=0.015)
    assert checked.ks_distance == pytest.approx(stats.kstest(around, predictive.cdf).statistic, abs=0.015)
    curves = checked.densities
    assert curves.theoretical == pytest.approx(predictive.pdf(curves.f), abs=0.01)
    assert np.trapezoid(curves.simulated, curves.f) == pytest.approx(0.99, abs=0.01)
    assert curves.running_gap[-1] == pytest.approx(
        np.mean(np.subtract(curves.simulated, curves.theoretical) ** 2)
    )


@pytest.mark.parametrize(
    ("h2", "gamma", "verdict", "words"),
    [
        (1e4, 1e-3, "accurate", "table's p-values can be trusted"),
        (0.01, 1, "conservative", "too large"),
        (0.01, 100, "liberal", "cannot be trusted"),
    ],
)
def test_f_check_says_whether_to_trust_the_p_values(h2, gamma, verdict, words):
    outcome = f_check(replicated_sample(0, points=25), lssvr={"h2": h2, "gamma": gamma})
    checked = outcome.result.responses[0]
    assert (checked.verdict, checked.adjusted_verdict) == (verdict, "accurate")
    assert words in outcome.result.summary
    assert ("liberal_f_test" in codes(outcome)) == (verdict == "liberal")


def test_f_check_refuses_what_it_cannot_simulate():
    sample = replicated_sample(0)
    with pytest.raises(InputError, match="no replicates"):
        f_check(sample.rows(np.unique(sample.points.index, return_index=True)[1]))
    with pytest.raises(InputError, match="one setting has one true mean"):
        f_check(sample, {"true_means": "y"})
    with pytest.raises(InputError, match="too small"):
        f_check(sample, {"true_sd": 1e-50})


@given(st.integers(0, 10**6), st.integers(1, 600), st.floats(0.5, 2))
def test_the_ks_distance_is_scipys(seed, count, scale):
    draws = scale * np.random.default_rng(seed).standard_normal(count)
    assert ks_distance(draws, stats.norm.cdf) == pytest.approx(stats.kstest(draws, "norm").statistic)


@pytest.mark.parametrize("ripple", [0, 0.4])
@pytest.mark.parametrize("factors", [1, 3])
def test_stopping_at_a_width_that_is_too_narrow_changes_nothing(factors, ripple, monkeypatch):
    rng = np.random.default_rng(factors)
    u = np.repeat(rng.random((40, factors)), 2, axis=0)
    y = 3 * u.sum(axis=1) + ripple * np.sin(25 * u[:, 0]) + 0.05 * rng.standard_normal(len(u))
    request = {"factors": named(*factor_names(factors)), "responses": named("y"), "replications": 100}
    quick = analyse("f-check", table_of(u, y=y), **request).result
    monkeypatch.setattr("setpoint.models_core.screening.lack_of_fit._too_narrow", lambda *_: False)
    assert quick == analyse("f-check", table_of(u, y=y), **request).result
