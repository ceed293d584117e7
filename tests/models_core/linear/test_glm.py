import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog, minimize
from scipy.special import expit
from scipy.stats import binom, norm
from statsmodels.tools.numdiff import approx_hess

from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.linear.glm import interval_regression, logistic, poisson

SEEDS = st.integers(0, 10**6)


def settings(seed, rows):
    rng = np.random.default_rng(seed)
    return rng, sm.add_constant(np.column_stack([rng.uniform(-1, 1, rows), np.arange(rows) % 2]))


def errors(fit):
    return np.sqrt(fit.covariance.diagonal())


def test_ingots(reference_data):
    data = pd.read_csv(reference_data / "plant/ingots.csv")
    fit = logistic(
        sm.add_constant(data[["heat", "soak"]].to_numpy()), *data[["not_ready", "tested"]].to_numpy().T
    )
    assert [*fit.coefficients, errors(fit)[1]] == pytest.approx(
        [-5.559166, 0.0820308, 0.0567713, 0.0237345], rel=1e-5
    )
    assert not fit.penalised


def test_wave_solder(reference_data):
    data = pd.read_csv(reference_data / "plant/wave_solder.csv").to_numpy()
    fit = poisson(sm.add_constant(np.repeat(2 * data[:, 3:] - 3, 3, axis=0)), data[:, :3].ravel())
    assert fit.coefficients[[0, 1, 3]] == pytest.approx([3.136363, 0.325619, 0.614375], abs=1e-6)
    assert [fit.deviance, fit.df, fit.theta] == pytest.approx([491.776, 40, 2.9595], rel=2e-5)


def test_motors(reference_data):
    data = pd.read_csv(reference_data / "plant/motors.csv")
    lower = np.log(data.hours.str.lstrip(">").to_numpy(dtype=float))
    upper = np.where(data.hours.str.startswith(">"), np.inf, lower)
    fit = interval_regression(sm.add_constant(data.temperature.to_numpy()), lower, upper)
    assert [*fit.coefficients, fit.sigma] == pytest.approx([16.491549, -0.04654115, 0.626017], rel=1e-6)
    assert not fit.penalised


def check_against(fit, theirs):
    assert fit.coefficients == pytest.approx(theirs.params, rel=1e-5, abs=1e-7)
    assert fit.covariance == pytest.approx(theirs.cov_params(), rel=1e-4, abs=1e-8)
    assert [fit.deviance, fit.df, *fit.fitted] == pytest.approx(
        [theirs.deviance, theirs.df_resid, *theirs.mu], rel=1e-5
    )
    test = theirs.wald_test(np.eye(3)[1:], scalar=True)
    assert fit.wald_test([1, 2]) == pytest.approx([test.statistic, 2, test.pvalue], rel=1e-3)


@given(SEEDS)
def test_statsmodels_agrees_on_failures(seed):
    rng, matrix = settings(seed, 60)
    trials = rng.integers(1, 12, 60)
    failures = rng.binomial(trials, expit(matrix @ [-1, 1.5, 0.5]))
    theirs = sm.GLM(np.column_stack([failures, trials - failures]), matrix, sm.families.Binomial()).fit(
        tol=1e-12
    )
    check_against(logistic(matrix, failures, trials), theirs)


@given(SEEDS, st.sampled_from([1, 4, 12]))
def test_statsmodels_agrees_on_counts(seed, level):
    rng, matrix = settings(seed, 80)
    counts = rng.poisson(np.exp(matrix @ [level, 0.9, -0.6]) * rng.gamma(1.5, 1 / 1.5, 80))
    fit = poisson(matrix, counts)
    check_against(fit, sm.GLM(counts, matrix, sm.families.Poisson()).fit(tol=1e-12))
    wider = [
        sm.GLM(counts, matrix, sm.families.NegativeBinomial(alpha=share / fit.theta)).fit(tol=1e-13)
        for share in (1, 0.999, 1.001)
    ]
    check_against(fit.negative_binomial, wider[0])
    assert wider[0].llf > max(wider[1].llf, wider[2].llf)


def test_counts_no_wider_than_poissons_have_no_theta():
    rng, matrix = settings(0, 50)
    fit = poisson(matrix, rng.binomial(10, 0.5, 50))
    assert (fit.theta, fit.negative_binomial) == (np.inf, None)


def separated(matrix, fails):
    """Whether some direction has no part on its wrong side, by linear programming."""
    signed = matrix * np.where(fails, 1, -1)[:, None]
    return -linprog(-signed.sum(axis=0), -signed, np.zeros(len(signed)), bounds=(-1, 1)).fun > 1e-7


def test_firths_correction_is_used_just_where_the_classes_are_separated():
    verdicts = []
    for seed in range(150):
        rng, matrix = settings(seed, 14)
        fails = rng.binomial(1, expit(matrix @ [-1, 3, 1]))
        verdicts.append(separated(matrix, fails))
        assert logistic(matrix, fails, np.ones(14)).penalised == verdicts[-1]
    assert 30 < sum(verdicts) < 120


@given(SEEDS, st.sampled_from([-2, 0, 2]))
def test_firths_fit_has_the_highest_penalised_likelihood(seed, edge):
    _, matrix = settings(seed, 20)
    fails = (matrix[:, 1] > edge).astype(float)

    def loss(coefficients):
        rates = expit(matrix @ coefficients)
        information = (matrix.T * rates * (1 - rates)) @ matrix
        return -binom.logpmf(fails, 1, rates).sum() - np.linalg.slogdet(information)[1] / 2

    fit = logistic(matrix, fails, np.ones(20))
    assert fit.penalised and fit.coefficients == pytest.approx(minimize(loss, np.zeros(3)).x, abs=2e-3)


def test_where_nothing_fails_or_is_counted_half_of_one_is():
    matrix, trials = np.array([[1.0, 0], [1, 1]]), np.array([40, 9])
    assert logistic(matrix, np.array([0, 0]), trials).fitted == pytest.approx(0.5 / (trials + 1))
    for counts in (np.array([0, 0, 0, 0, 0, 0]), np.array([0, 0, 0, 1, 30, 4])):
        fit = poisson(np.repeat(matrix, 3, axis=0), counts)
        assert fit.penalised and fit.fitted[::3] == pytest.approx(
            [0.5 / 3, (counts.sum() + 0.5) / 3], rel=1e-4
        )
    assert fit.negative_binomial.penalised and fit.negative_binomial.fitted == pytest.approx(
        fit.fitted, rel=1e-4
    )


@given(SEEDS)
def test_intervals_have_the_plain_likelihoods_maximum_and_curvature(seed):
    rng, matrix = settings(seed, 60)
    y = matrix @ [1, 2, -1] + rng.normal(0, 0.7, 60)
    coarse = rng.random(60) < 0.5
    lower = np.where(y < -0.5, -np.inf, np.where(y > 2, 2, np.where(coarse, np.floor(y), y)))
    upper = np.where(y > 2, np.inf, np.where(y < -0.5, -0.5, np.where(coarse, np.ceil(y), y)))

    def loss(point):
        law = matrix @ point[:3], np.exp(point[3])
        chances = norm.cdf(upper, *law) - norm.cdf(lower, *law)
        return -np.log(np.where(lower == upper, norm.pdf(lower, *law), chances) + 1e-300).sum()

    fit, best = interval_regression(matrix, lower, upper), minimize(loss, [1, 2, -1, 0])
    assert [*fit.coefficients, np.log(fit.sigma), fit.deviance] == pytest.approx(
        [*best.x, 2 * best.fun], abs=1e-4
    )
    assert fit.covariance == pytest.approx(
        np.linalg.inv(approx_hess(best.x, loss))[:3, :3], rel=1e-3, abs=1e-5
    )


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-12, 0), (1e20, 0), (1, 1e8)])
def test_exact_values_give_least_squares_in_any_units(scale, shift):
    rng, matrix = settings(0, 30)
    y = scale * (matrix @ [1, 2, -1] + rng.normal(size=30)) + shift
    fit, theirs = interval_regression(matrix, y, y), sm.OLS(y, matrix).fit()
    assert fit.coefficients / theirs.params == pytest.approx(1)
    assert errors(fit) / theirs.bse == pytest.approx(np.sqrt(27 / 30))
    assert fit.deviance == pytest.approx(-2 * theirs.llf)


def test_a_level_that_is_always_censored_is_put_a_little_beyond_its_bound():
    rng, matrix = settings(0, 24)
    y = 5 + rng.normal(size=24)
    hidden = matrix[:, 2] == 1
    fit = interval_regression(matrix, np.where(hidden, -np.inf, y), np.where(hidden, 0, y))
    assert fit.penalised and fit.sigma == pytest.approx(y[~hidden].std(), rel=0.2)
    assert -3 * fit.sigma < fit.fitted[hidden].mean() < -fit.sigma and fit.wald_test([2])[2] < 0.001


def test_a_gauge_too_coarse_to_show_any_noise_gives_no_zero_sigma():
    _, matrix = settings(0, 24)
    fit = interval_regression(matrix, 3 * matrix[:, 2] - 0.5, 3 * matrix[:, 2] + 0.5)
    assert fit.penalised and 0.1 < fit.sigma < 0.3 and fit.coefficients == pytest.approx([0, 0, 3], abs=1e-6)


@given(SEEDS, st.integers(4, 12), st.floats(-6, 6))
def test_every_small_table_has_a_finite_answer(seed, rows, level):
    rng, matrix = settings(seed, rows)
    predictor = matrix @ [level, *rng.normal(0, 3, 2)]
    y, bounds = predictor + rng.normal(size=rows), rng.normal(size=rows)
    counts = poisson(matrix, rng.poisson(np.exp(y)))
    fits = [
        logistic(matrix, rng.binomial(3, expit(predictor)), np.full(rows, 3)),
        counts,
        counts.negative_binomial or counts,
        interval_regression(matrix, np.where(y < bounds, -np.inf, y), np.maximum(y, bounds)),
        interval_regression(
            matrix, np.where(y < bounds, -np.inf, bounds), np.where(y < bounds, bounds, np.inf)
        ),
        interval_regression(matrix, np.floor(y), np.ceil(y)),
    ]
    for fit in fits:
        assert (
            np.isfinite([*fit.coefficients, fit.deviance]).all()
            and (np.linalg.eigvalsh(fit.covariance) > 0).all()
        )


def test_what_cannot_be_fitted_is_refused():
    _, matrix = settings(0, 8)
    with pytest.raises(InputError, match="told apart"):
        poisson(matrix[:, [0, 1, 1]], np.arange(8))
    with pytest.raises(InputError, match="same value or bound"):
        interval_regression(matrix, np.full(8, -np.inf), np.full(8, 0.05))
