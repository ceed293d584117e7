import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.svm import SVC, SVR

from setpoint.models_core.ctq.calibration import RiskCalibration
from setpoint.models_core.ctq.folds import deal_folds, periods
from setpoint.models_core.ctq.options import CtqOptions
from setpoint.models_core.ctq.outcomes import MeasuredOutcome, PassFail
from setpoint.models_core.ctq.parts import row_ranks
from setpoint.models_core.ctq.patterns import Scaled
from setpoint.models_core.ctq.performance import detection
from setpoint.models_core.ctq.permutation_test import shuffles_across, shuffles_within
from setpoint.models_core.ctq.ranking import rank
from setpoint.models_core.ctq.refit import Refit
from setpoint.models_core.ctq.regression import fit_logistic, logistic, with_intercept
from setpoint.models_core.ctq.scaling import fit_scale
from setpoint.models_core.ctq.scorers import SCORERS, TreeStyle, _grow
from setpoint.models_core.ctq.training import Training

OPTIONS = CtqOptions(outcome={"name": "y"}, trees=20)


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def x(random):
    return (random.standard_normal((600, 6)) + random.standard_normal((600, 1))).astype(np.float32)


@pytest.fixture
def failures(x, random):
    return PassFail("y", (random.random(600) < logistic(x[:, 0] - 0.4 * x[:, 1] - 1.5)).astype(float), "1")


@pytest.fixture
def measured(x, random):
    return MeasuredOutcome("y", 100 + 3 * x[:, 0].astype(float) + random.standard_normal(600))


def test_scales_match_normal_scores_and_z_scores(random):
    column = random.lognormal(size=1000)
    normal_scores = stats.norm.ppf((stats.rankdata(column) - 0.5) / 1000)
    assert np.abs(fit_scale(column, "ranks").apply(column) - normal_scores).mean() < 0.015
    assert fit_scale(column, "zscore").apply(column) == pytest.approx(stats.zscore(column))
    assert fit_scale(column, "ranks").apply(np.array([np.nan])) == 0


def test_logistic_fit_matches_scikit_learn_even_when_the_classes_separate(x, failures):
    for y in (failures.y, (x[:, 0] > 2).astype(float)):
        peer = LogisticRegression(C=1, tol=1e-10, max_iter=1000).fit(x.astype(float), y)
        assert fit_logistic(with_intercept(x), y, 1) == pytest.approx(
            [*peer.intercept_, *peer.coef_[0]], abs=1e-3
        )


def test_evidence_is_the_score_test(x, failures):
    fitted = sm.GLM(failures.y, with_intercept(x[:, :1]), sm.families.Binomial()).fit()
    expected = [
        np.sqrt(fitted.score_test(exog_extra=x[:, [column]].astype(float))[0]).item() for column in (1, 2)
    ]
    z = Refit(x, failures).evidence([0])[0]
    assert z[1:3] == pytest.approx(expected, abs=0.05)
    assert z[0] == pytest.approx(0, abs=1e-6)


def test_t_test_ranks_as_scipy_does(x, failures):
    options = OPTIONS.replace(method="t_test", scale="zscore")
    t = stats.ttest_ind(x[failures.y == 1], x[failures.y == 0]).statistic
    assert rank(
        Training(Scaled.of(x.astype(float), np.zeros(6, bool), "zscore"), failures, options, 0), options
    ).order.tolist() == list(np.argsort(-abs(t)))


def test_stored_forest_scores_as_its_trees_do(x, measured):
    trees = _grow(x, measured, 20, 0, TreeStyle("best", 1 / 3, 3))
    standard = np.mean([tree.predict(x).ravel() for tree in trees], axis=0)
    expected = measured.y.mean() + measured.y.std() * standard
    assert SCORERS["forest"](x, measured, OPTIONS, 0).score(x) == pytest.approx(expected)


def test_stored_machines_score_as_scikit_learn_does(x, failures, measured):
    margin = SVC(gamma="auto", class_weight="balanced").fit(x, failures.y).decision_function(x)
    assert SCORERS["svm"](x, failures, OPTIONS, 0).score(x) == pytest.approx(0.5 + margin / 2, abs=1e-6)
    standard = SVR(gamma="auto").fit(x, stats.zscore(measured.y)).predict(x)
    expected = measured.y.mean() + measured.y.std() * standard
    assert SCORERS["svm"](x, measured, OPTIONS, 0).score(x) == pytest.approx(expected, abs=0.02)


def test_auc_matches_scikit_learn_and_its_error_the_bootstrap(x, failures, random):
    failed, scores = failures.y == 1, x[:, 0].round(1).astype(float)
    found = detection(failed, scores[None], scores[None] > 0, np.arange(600), 0.1)
    resampled = [roc_auc_score(failed[rows], scores[rows]) for rows in random.integers(600, size=(300, 600))]
    assert found.auc == pytest.approx(roc_auc_score(failed, scores))
    assert found.auc_std_error == pytest.approx(np.std(resampled), rel=0.15)
    assert found.balanced_error == pytest.approx(
        (np.mean(scores[failed] <= 0) + np.mean(scores[~failed] > 0)) / 2
    )


def test_scores_that_point_the_wrong_way_give_the_failure_rate(x, failures):
    calibration = RiskCalibration.fit("y", -x[:, :1].T.astype(float), failures.y)
    assert calibration.estimate(np.array([-3.0, 3.0])) == pytest.approx(failures.y.mean())


def test_folds_keep_lots_whole_and_each_gets_both_classes(random):
    lots = np.repeat(np.arange(30), 4)
    outcome = PassFail("y", np.isin(np.arange(120), [0, 1, 2, 3, 9, 30, 31, 77, 118]).astype(float), "1")
    for _ in range(20):
        folds = deal_folds(outcome, lots, 5, random)
        assert (np.ptp(folds.reshape(30, 4), axis=1) == 0).all()
        assert set(folds[outcome.y == 1]) == set(folds[outcome.y == 0]) == set(range(5))


def test_periods_never_split_one_time():
    assert periods(np.array([0, 1, 1, 1, 1, 5, 6, 7, 8.0]), 3).tolist() == [0, 0, 0, 0, 0, 1, 2, 2, 2]


def test_shuffles_move_lots_whole_and_rotate_time(random):
    lots = np.repeat(np.arange(10), np.arange(1, 11))
    within = shuffles_within(lots, 5, random)
    assert (lots[within] == lots).all()
    for rows in shuffles_across(lots, within, False, random):
        assert len(set(zip(lots, lots[rows], strict=True))) == len(set(lots[rows])) == 10
    singles = np.arange(30)
    steps = np.diff(shuffles_across(singles, shuffles_within(singles, 20, random), True, random)) % 30
    assert set(map(tuple, steps)) == {(1,) * 29, (29,) * 29}


@given(st.integers(0, 10**6), st.integers(1, 60), st.integers(1, 6))
def test_rows_are_ranked_as_by_sorting_on_every_column(seed, rows, columns):
    x = np.random.default_rng(seed).choice([-1.5, -0.0, 0.0, 2.0, np.nan], (rows, columns))
    plain = np.unique(np.nan_to_num(x + 0.0, nan=np.inf), axis=0, return_inverse=True)[1]
    assert row_ranks(list(x.T)).tolist() == plain.ravel().tolist()


def test_a_logistic_fit_ends_at_the_same_place_from_any_start():
    random = np.random.default_rng(0)
    design = with_intercept(random.standard_normal((200, 3)))
    y = (random.random(200) < logistic(design @ [-2, 3, 0, 1])).astype(float)
    for start in 5 * random.standard_normal((10, 4)):
        assert fit_logistic(design, y, 1, start) == pytest.approx(fit_logistic(design, y, 1), abs=1e-4)
