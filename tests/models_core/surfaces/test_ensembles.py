from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.optimize import LinearConstraint, minimize

from benchmarks.processes import PROCESSES, dome, latin_hypercube, table_of
from benchmarks.samples import sample_of
from benchmarks.studies.next_runs_peer import SETPOINT, hartmann6
from benchmarks.studies.surfaces import summarised, trials
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.remembering import remembering_fits
from setpoint.models_core.domain.shared_error import RandomEffect
from setpoint.models_core.gp.jackknife import Jackknife
from setpoint.models_core.gp.runs import Runs
from setpoint.models_core.gp.tuning import Tuner
from setpoint.models_core.surfaces.auto import AutoSpec
from setpoint.models_core.surfaces.averaged import AveragedSpec
from setpoint.models_core.surfaces.blend import encompassing_p_values, encompassing_weights, stacking_weights
from setpoint.models_core.surfaces.comparison import Contest, ErrorSizes
from setpoint.models_core.surfaces.ensemble import EnsembleSpec
from setpoint.models_core.surfaces.kriging import KrigingSpec
from setpoint.models_core.surfaces.validation import folds_of, out_of_fold, validate
from tests.support import analyse, codes, named

BY_NAME = {process.name: process for process in PROCESSES}


def member_errors(seed):
    rng = np.random.default_rng(seed)
    return rng.standard_normal(25) + rng.uniform(0.2, 2, (4, 1)) * rng.standard_normal((4, 25))


@given(st.integers(0, 10**6))
def test_the_encompassing_test_is_a_regression_through_the_origin(seed):
    errors = member_errors(seed)
    others = errors[1:].mean(axis=0)
    t = sm.OLS(others, others - errors[0]).fit().tvalues[0]
    assert encompassing_p_values(errors)[0] == pytest.approx(stats.t.sf(t, 24))
    weights, adds = encompassing_weights(errors), encompassing_p_values(errors) < 0.05
    assert list(weights > 0) == list(
        adds if adds.sum() > 1 else np.arange(4) == np.sum(errors**2, axis=1).argmin()
    )


@given(st.integers(0, 10**6))
def test_stacking_solves_the_constrained_problem(seed):
    errors = member_errors(seed)
    on_simplex = {"bounds": [(0, 1)] * 4, "constraints": LinearConstraint(np.ones(4), 1, 1)}
    exact = minimize(
        lambda weights: np.sum((weights @ errors) ** 2), np.full(4, 0.25), **on_simplex, tol=1e-12
    )
    assert stacking_weights(errors) == pytest.approx(exact.x, abs=1e-4)


def test_replicates_share_a_fold():
    u = np.repeat(latin_hypercube(20, 2, np.random.default_rng(0)), 3, axis=0)
    folds = folds_of(sample_of(u, np.arange(60.0)), 5).reshape(20, 3)
    assert (folds == folds[:, :1]).all()
    assert list(np.bincount(folds[:, 0])) == [4] * 5


@pytest.mark.parametrize(
    ("name", "form", "words"),
    [("quadratic", "averaged", "cannot tell"), ("ridge", "ensemble", "Kriging has")],
)
def test_auto_says_what_it_took(name, form, words):
    rng = np.random.default_rng(0)
    u = BY_NAME[name].design(rng)
    surface = AutoSpec().fit(sample_of(u, BY_NAME[name].observe(u, rng)))
    assert surface.shape.form == form
    assert words in surface.choice


def test_auto_beats_the_quadratic_on_the_piston_and_covers():
    quadratic, auto = summarised(trials(BY_NAME["piston"], ["quadratic", "auto"], repeats=4))
    assert auto[0] < 0.75 * quadratic[0]
    assert 0.9 < auto[1] < 0.99


def replicated_dome(test_shift=0):
    rng = np.random.default_rng(0)
    u = np.repeat(latin_hypercube(16, 2, rng), 2, axis=0)
    y = dome(u) + 0.2 * rng.standard_normal(32)
    u[-4:] += test_shift
    y[-4:] += 10 * test_shift
    return table_of(u, y=y)


COMPARE = {"factors": named("x1", "x2"), "responses": named("y"), "test_rows": [29, 30, 31, 32]}


def test_test_rows_take_no_part_in_any_choice():
    methods = ["local_linear", {"method": "ensemble", "members": ["linear", "quadratic"], "rule": "stacking"}]
    first, second = (
        analyse("compare", replicated_dome(shift), **COMPARE, methods=methods).result.responses[0]
        for shift in (0, 3)
    )
    assert [each.out_of_fold for each in first.methods] == [each.out_of_fold for each in second.methods]
    assert first.encompassing == second.encompassing != []
    assert first.methods[0].test.rmse < second.methods[0].test.rmse


@pytest.mark.parametrize("rule", ["encompassing", "equal", "stacking"])
@pytest.mark.parametrize("points", [7, 12])
def test_an_ensemble_scores_as_if_it_were_fitted_afresh_without_each_run(rule, points):
    """On seven points, the quadratic can be validated on the whole but inside no fold."""
    rng = np.random.default_rng(points)
    u = latin_hypercube(points + 3, 2, rng)
    whole = sample_of(u, dome(u) + 0.2 * rng.standard_normal(len(u)))
    training, test = whole.rows(np.arange(points)), whole.rows(np.arange(points, len(u)))
    spec = EnsembleSpec(members=["linear", "quadratic", "rbf"], rule=rule)
    with remembering_fits():
        surface, plain = spec.fit(training), out_of_fold(spec, training, np.arange(points))
    score = Contest(training, test).score(spec, rule)
    assert vars(score.out_of_fold) == pytest.approx(vars(ErrorSizes.of(plain.errors)))
    assert vars(score.test) == pytest.approx(vars(ErrorSizes.of(test.y - surface.mean(test.x))))
    assert [vars(each) for each in score.members] == [pytest.approx(vars(each)) for each in surface.members]


def test_the_noise_study_scales_with_the_noise():
    outcome = analyse(
        "compare", replicated_dome(), **COMPARE, methods=["quadratic"], noise_multiples=[1, 20, 40]
    )
    mean, sd = outcome.result.responses
    low, high, higher = mean.noise_study[0].rmse
    assert low < high
    assert higher == pytest.approx(2 * high, rel=0.15)
    assert sd.noise_study[0].rmse[2] == pytest.approx(2 * sd.noise_study[0].rmse[1])
    assert "test_setting_seen" not in codes(outcome)


def test_test_rows_must_exist():
    with pytest.raises(InputError, match="row 99, but the dataset has 32"):
        analyse("compare", replicated_dome(), **COMPARE | {"test_rows": [99]})


def test_auto_finds_a_narrow_peak_that_later_runs_crowd_around():
    rng = np.random.default_rng(0)
    peak = np.array([0.2, 0.15, 0.48, 0.28, 0.31, 0.66])
    shortfalls = []
    for _ in range(8):
        u = np.vstack([latin_hypercube(30, 6, rng), rng.normal(peak, 0.1, (12, 6)).clip(0, 1)])
        setting = SETPOINT.pick(u, rng.normal(hartmann6(u), 0.1))
        shortfalls.append(3.32 - hartmann6(setting)[0])
    # The crowd comes last, so it can also be read as a drift.
    assert np.sum(np.less(shortfalls, 0.5)) >= 6


@pytest.mark.parametrize("grouped", [False, True])
def test_dividing_rows_out_of_a_normal_posterior_is_the_fit_without_them(grouped):
    rng = np.random.default_rng(1)
    u = latin_hypercube(60, 2, rng)
    sample = sample_of(u, rng.normal(dome(u), 0.3))
    if grouped:
        sample = replace(sample, shared=(RandomEffect("lot", np.arange(60) // 4, ratio=2.0),))
    averaged, kept = AveragedSpec().fit(sample), np.arange(60) >= 8

    def ridge(rows):
        whitened = rows.covariance.whiten(np.column_stack([averaged.basis(rows.x), rows.y]))
        dispersion = np.linalg.inv(whitened[:, :-1].T @ whitened[:, :-1] + np.eye(len(averaged.basis)))
        return {"coefficients": dispersion @ whitened[:, :-1].T @ whitened[:, -1], "dispersion": dispersion}

    found = averaged.replace(**ridge(sample)).leaving_out(sample)(~kept)
    expected = averaged.replace(**ridge(sample.rows(kept))).predict(sample.x[~kept])
    assert found.mean == pytest.approx(expected.mean)
    assert found.variance == pytest.approx(expected.variance)


@pytest.mark.parametrize("span", [None, 0, 5.0], ids=["independent", "lots", "drift"])
def test_kriging_without_some_rows_equals_a_fit_to_the_others_at_the_same_tuning(span):
    rng = np.random.default_rng(1)
    u = np.repeat(latin_hypercube(30, 2, rng), 2, axis=0)
    sample = sample_of(u, rng.normal(dome(u), 0.3))
    if span is not None:
        effect = RandomEffect("lot", np.arange(60) // 4, 2.0, np.arange(15.0) if span else None, span)
        sample = replace(sample, shared=(effect,))
    whole, held = KrigingSpec().fit(sample), np.arange(60) < 8
    fixed = whole.replace(log_covariance=0 * whole.log_covariance)
    expected = fixed.replace(runs=whole.runs.points(np.arange(4, 30))).mean(sample.x[held])
    assert fixed.leaving_out(sample)(held).mean == pytest.approx(expected, abs=1e-6)


def test_kriging_without_some_rows_follows_the_tuning_that_the_others_would_give():
    rng, tuner, errors = np.random.default_rng(4), Tuner(tolerance=1e-5), []
    for _ in range(3):
        u = BY_NAME["Friedman"].design(rng)
        runs = Runs.of(sample_of(u, BY_NAME["Friedman"].observe(u, rng)))
        whole = tuner.tune(runs, np.ones((50, 1)))
        for held in np.arange(50) % 10 == np.arange(10)[:, None]:
            rest = tuner.tune(
                runs.points(np.flatnonzero(~held)), np.ones((45, 1)), whole.process.logs
            ).process
            means = [
                Jackknife(whole.process, share * np.linalg.inv(whole.curvature)).without(held)[0]
                for share in (2, 0)
            ]
            errors.append(
                [rest.correlations(runs.u[held])[1] @ rest.alpha + rest.beta, *means] - runs.y[held]
            )
    afresh, stepped, unmoved = np.hstack(errors)
    assert np.std(stepped - afresh) < 0.7 * np.std(unmoved - afresh)
    assert np.std(stepped) == pytest.approx(np.std(afresh), rel=0.04)
    assert np.std(unmoved) < 0.95 * np.std(afresh)


@pytest.mark.parametrize("name", ["quadratic-30", "piston", "ridge"])
def test_validation_from_the_whole_fit_agrees_with_fitting_each_fold_afresh(name):
    rng = np.random.default_rng(2)
    u = BY_NAME[name].design(rng)
    sample = sample_of(u, BY_NAME[name].observe(u, rng))
    quick, afresh = (
        validate(AutoSpec(), sample, whole).rmse()[0] for whole in (AutoSpec().fit(sample), None)
    )
    assert quick == pytest.approx(afresh, rel=0.15)
