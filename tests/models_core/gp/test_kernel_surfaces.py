from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import RBFInterpolator
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern

from benchmarks.processes import PROCESSES, Process, camel, dome, even, hypercube, latin_hypercube, piston
from benchmarks.samples import mean_at, sample_of
from benchmarks.studies.kernels import error_and_coverage, interval
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.sample import Sample
from setpoint.models_core.domain.space import Factor, FactorSpace
from setpoint.models_core.surfaces.kriging import KrigingSpec
from setpoint.models_core.surfaces.lssvr import LssvrSpec
from setpoint.models_core.surfaces.rbf import RbfSpec
from tests.models_core.gp.plain import lssvr_hat, lssvr_kernel, replicated_sample

SPECS = [
    KrigingSpec(),
    KrigingSpec(kernel="gaussian", trend="linear", tuning="leave_one_out"),
    RbfSpec(),
    RbfSpec(smooth=True),
    LssvrSpec(),
    LssvrSpec(kernel="polynomial"),
]
every_spec = pytest.mark.parametrize("spec", SPECS, ids=repr)
every_method = pytest.mark.parametrize("spec", [KrigingSpec(), RbfSpec(), LssvrSpec()], ids=repr)


def coverage(spec, process, repeats):
    return error_and_coverage(spec, process, repeats, seed=3)[1]


def test_kriging_equals_scikit_learn_at_the_same_tuning():
    sample = replicated_sample(0, points=25)
    surface = KrigingSpec().fit(sample)
    *lengths, process_sd, noise_sd = (parameter.value for parameter in surface.tuning().parameters)
    kernel = ConstantKernel(process_sd**2) * Matern(lengths, nu=2.5) + ConstantKernel(1e6)
    oracle = GaussianProcessRegressor(kernel, alpha=noise_sd**2, optimizer=None)
    new = np.random.default_rng(0).uniform(-1, 1, (30, 3))
    to_unit = sample.space.to_unit
    mean, sd = oracle.fit(to_unit(sample.x), sample.y).predict(to_unit(new), return_std=True)
    estimate = surface.predict(new)
    assert estimate.mean == pytest.approx(mean, abs=1e-5)
    assert (estimate.variance > sd**2).all()
    assert estimate.variance.mean() < 2.5 * np.mean(sd**2)
    rows = np.arange(len(sample))
    refits = [
        oracle.fit(to_unit(sample.x[rows != row]), sample.y[rows != row]).predict(to_unit(sample.x[[row]]))[0]
        for row in rows
    ]
    assert surface.residuals(sample).left_out == pytest.approx(sample.y - refits, abs=1e-5)


def test_rbf_equals_scipy_and_takes_the_c_with_the_least_refit_error():
    sample = replicated_sample(1, points=15, noise=0.02)
    surface, points = RbfSpec().fit(sample), sample.points
    u, rows = sample.space.to_unit(points.x), np.arange(len(points))

    def oracle(c, keep):
        return RBFInterpolator(u[keep], points.means[keep], kernel="multiquadric", epsilon=1 / c, degree=0)

    def refit_error(c):
        errors = [oracle(c, rows != row)(u[[row]])[0] - points.means[row] for row in rows]
        return np.sqrt(np.average(np.square(errors), weights=points.counts))

    curve, new = surface.tuning().curve, np.random.default_rng(0).uniform(-1, 1, (20, 3))
    assert curve.scores == pytest.approx([refit_error(c) for c in curve.values], rel=0.01)
    c = curve.values[np.argmin(curve.scores)]
    assert surface.mean(new) == pytest.approx(oracle(c, rows)(sample.space.to_unit(new)), abs=1e-4)
    assert surface.mean(points.x) == pytest.approx(points.means, abs=1e-5)


@given(
    st.integers(0, 10**6),
    st.sampled_from(["gaussian", "matern", "polynomial"]),
    st.floats(0.2, 5),
    st.floats(0.1, 1000),
)
def test_lssvr_equals_its_hat_matrix(seed, kernel, h2, gamma):
    sample = replicated_sample(seed)
    hat = lssvr_hat(lssvr_kernel(kernel, sample.space.to_unit(sample.x), h2), gamma)
    surface = LssvrSpec(kernel=kernel, h2=h2, gamma=gamma).fit(sample)
    residuals = surface.residuals(sample)
    assert surface.mean(sample.x) == pytest.approx(hat @ sample.y, abs=1e-6)
    assert residuals.left_out == pytest.approx(
        (sample.y - hat @ sample.y) / (1 - hat.diagonal()), rel=1e-4, abs=1e-6
    )
    assert residuals.model_df == pytest.approx(hat.trace())


@every_method
def test_interval_at_conflicting_replicates_includes_the_noise(spec):
    surface = spec.fit(sample_of(np.array([[0], [0.5], [0.5], [1]]), np.array([0, 1, 3, 0.0])))
    (lower,), (upper,) = interval(surface, np.array([[0.5]]))
    assert lower < 1 and upper > 3
    assert 0.5 < surface.noise_variance < 4


@every_spec
def test_same_answer_in_any_units_and_order_and_after_reloading(spec):
    sample = replicated_sample(2, points=20)
    u, new = sample.space.to_natural(sample.x), np.random.default_rng(0).random((10, 3))
    order, columns = np.random.default_rng(1).permutation(len(u)), [2, 0, 1]
    surface = spec.fit(sample)
    other = spec.fit(sample_of(101325 + 20 * u[order][:, columns], 5 + 1e-6 * sample.y[order]))
    expected = np.array(interval(surface, new))
    assert (np.array(interval(other, 101325 + 20 * new[:, columns])) - 5) * 1e6 == pytest.approx(
        expected, abs=1e-4
    )
    reloaded = type(surface).model_validate_json(surface.model_dump_json())
    assert np.array_equal(interval(reloaded, new), expected)


@every_method
def test_uncertainty_grows_along_every_factor_even_an_inert_one(spec):
    surface = spec.fit(replicated_sample(3, points=30))
    for axis in np.eye(3):
        inside, near, far = surface.predict(np.outer([0, 2, 6], axis)).variance
        assert inside < near < far
        assert far > 4 * inside


def test_a_row_with_little_weight_barely_counts():
    u = np.linspace(0, 1, 21)[:, None]
    y = np.sin(3 * u[:, 0]) + 0.02 * np.random.default_rng(0).standard_normal(21)
    y[10] += 5
    sample = replace(sample_of(u, y), weights=np.where(np.arange(21) == 10, 1e-6, 1))
    surface = KrigingSpec().fit(sample)
    assert mean_at(surface, u[[10]]) == pytest.approx(np.sin(1.5), abs=0.03)
    assert np.sqrt(surface.noise_variance) == pytest.approx(0.02, rel=0.4)
    scaled = KrigingSpec().fit(replace(sample, weights=100 * sample.weights))
    assert scaled.noise_variance == pytest.approx(100 * surface.noise_variance)


@every_method
def test_levels_have_no_order(spec):
    rng = np.random.default_rng(0)
    space = FactorSpace(factors=(Factor.spanning("t", -1, 1), Factor.with_levels("tool", "ABC")))
    x = np.column_stack([rng.uniform(-1, 1, 45), np.arange(45) % 3])
    y = x[:, 0] ** 2 + 2 * (x[:, 1] == 1) + 0.02 * rng.standard_normal(45)
    means = spec.fit(Sample.of(space, x, y)).mean(np.array([[0.0, 0], [0, 1], [0, 2]]))
    assert means == pytest.approx([0, 2, 0], abs=0.1)


@every_spec
def test_a_factor_may_be_constant_inside_a_fold(spec):
    u = np.column_stack([np.linspace(0, 1, 12), np.arange(12) == 5])
    fold = sample_of(u, np.sin(3 * u[:, 0])).rows(u[:, 1] == 0)
    assert mean_at(spec.fit(fold), u * [1, 0]) == pytest.approx(np.sin(3 * u[:, 0]), abs=0.05)


@pytest.mark.parametrize("kernel", ["matern", "gaussian"])
def test_noise_free_runs_are_interpolated(kernel):
    u = latin_hypercube(100, 2, np.random.default_rng(0))
    surface = KrigingSpec(kernel=kernel).fit(sample_of(u, camel(u)))
    assert mean_at(surface, u) == pytest.approx(camel(u), abs=5e-3)
    assert surface.noise_variance < 1e-4


@pytest.mark.parametrize(
    "effect",
    [
        lambda a, b: 20 * (a - 0.5) ** 2,
        lambda a, b: 1.5 * np.sin(12 * a),
        lambda a, b: 20 * (a - 0.5) * (b - 0.5),
    ],
    ids=["bowl", "wave", "saddle"],
)
@pytest.mark.parametrize("points", [80, 400])
def test_an_effect_with_no_overall_slope_is_not_tuned_away(effect, points):
    def truth(u):
        return 10 * u[:, 0] + effect(u[:, 1], u[:, 2])

    rng = np.random.default_rng(0)
    for _ in range(4):
        u, new = rng.random((2, points, 8))
        surface = KrigingSpec().fit(sample_of(u, truth(u) + 0.5 * rng.standard_normal(points)))
        assert np.std(mean_at(surface, new) - truth(new)) < 0.6


@pytest.mark.parametrize(("factors", "points", "frequency"), [(1, 40, 30), (1, 100, 60), (2, 120, 14)])
def test_fine_ripples_are_not_taken_for_noise(factors, points, frequency):
    def truth(u):
        return np.sin(frequency * u).prod(axis=1)

    rng = np.random.default_rng(10)
    for _ in range(3):
        u, new = latin_hypercube(points, factors, rng), rng.random((300, factors))
        surface = KrigingSpec().fit(sample_of(u, truth(u) + 0.1 * rng.standard_normal(points)))
        assert np.std(mean_at(surface, new) - truth(new)) < 0.5 * np.std(truth(new))


@pytest.mark.parametrize("spec", [KrigingSpec(), KrigingSpec(tuning="leave_one_out"), LssvrSpec()], ids=repr)
def test_an_error_that_replicates_share_counts_as_noise(spec):
    rng = np.random.default_rng(100)
    u = np.repeat(latin_hypercube(40, 2, rng), 3, axis=0)
    y = dome(u) + np.repeat(0.5 * rng.standard_normal(40), 3) + 0.15 * rng.standard_normal(120)
    surface = spec.fit(sample_of(u, y))
    assert np.sqrt(surface.noise_variance) == pytest.approx(np.hypot(0.5, 0.15), rel=0.25)
    assert np.std(mean_at(surface, u) - dome(u)) < 0.35


def test_copied_rows_are_not_taken_for_proof_of_no_noise():
    rng = np.random.default_rng(0)
    u = np.repeat(rng.random((30, 1)), 3, axis=0)
    y = u[:, 0] + np.repeat(0.1 * rng.standard_normal(30), 3)
    assert KrigingSpec().fit(sample_of(u, y)).noise_variance > 0.005


@pytest.mark.parametrize("process", PROCESSES[1:], ids=lambda process: process.name)
def test_kriging_intervals_cover(process):
    assert 0.92 < coverage(KrigingSpec(), process, 40) < 0.98


def test_kriging_intervals_cover_with_many_idle_factors():
    noise = Process("noise", lambda u: np.zeros(len(u)), even(1), hypercube(60, 20))
    assert 0.92 < coverage(KrigingSpec(), noise, 40) < 0.98


@pytest.mark.parametrize("spec", [RbfSpec(), LssvrSpec()], ids=repr)
def test_smoother_intervals_cover(spec):
    assert 0.92 < coverage(spec, PROCESSES[3], 20) < 0.98


def test_kriging_uses_every_row_of_a_long_history():
    rng = np.random.default_rng(0)
    u, new = rng.random((6000, 7)), rng.random((500, 7))
    sample = sample_of(u, piston(u) + 0.02 * rng.standard_normal(6000))
    surface = KrigingSpec().fit(sample)
    # 1,200 rows alone give about 0.006.
    assert np.std(mean_at(surface, new) - piston(new)) < 0.0045
    assert np.sqrt(surface.noise_variance) == pytest.approx(0.02, rel=0.07)


@pytest.mark.parametrize(
    ("spec", "points", "words"),
    [
        (KrigingSpec(), 2, "3 different settings"),
        (KrigingSpec(trend="quadratic"), 7, "8 different settings"),
        (RbfSpec(), 2, "3 different settings"),
        (RbfSpec(), 2001, "at most 2,000"),
        (LssvrSpec(), 2001, "at most 2,000"),
    ],
)
def test_sizes_out_of_reach_are_refused_at_once(spec, points, words):
    with pytest.raises(InputError, match=words):
        spec.check(replicated_sample(0, points, factors=2))


def test_leave_one_out_tuning_refuses_a_trend_that_rests_on_one_run():
    u = np.column_stack([np.linspace(0, 1, 12), np.arange(12) == 5])
    with pytest.raises(InputError, match="single run"):
        KrigingSpec(trend="linear", tuning="leave_one_out").fit(sample_of(u, np.sin(3 * u[:, 0])))
