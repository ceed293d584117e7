"""The predictive distribution against SciPy, statsmodels and brute force."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from benchmarks.processes import factor_names, latin_hypercube, table_of
from setpoint.models_core.domain.model import PredictRequest
from setpoint.models_core.predictive.monte_carlo import PartSampler
from tests.support import analyse, codes, named

LINEAR = {"method": "polynomial", "order": "linear"}


def fitted(u, responses, factors=None, model=LINEAR, prior=None, **columns):
    factors = factors or named(*factor_names(u.shape[1]))
    [process] = analyse(
        "fit", table_of(u, **columns), factors=factors, responses=responses, model=model, prior=prior
    ).models.values()
    return process


def predicted(model, point, **request):
    points = [dict(zip(model.space.names, point, strict=True))]
    return model.predict(PredictRequest(points=points, **request)).predictions[0]


def draws(model, point, count=400_000):
    return (
        PartSampler(model.predictive, model.space.to_coded(np.array(point)))
        .draw(count, np.random.default_rng(0))
        .T
    )


@settings(max_examples=30)
@given(st.integers(0, 10**6), st.integers(1, 7), st.sampled_from(["independent", "jeffreys"]))
def test_least_squares_gives_the_multivariate_t(seed, count, prior):
    rng = np.random.default_rng(seed)
    u = latin_hypercube(2 * count + 5, 2, rng)
    y = u @ rng.standard_normal((2, count)) + rng.standard_normal((len(u), count)) @ rng.standard_normal(
        (count, count)
    )
    matrix, point = sm.add_constant(u), np.r_[1, rng.random(2)]
    coefficients = np.linalg.lstsq(matrix, y)[0]
    errors, df = y - matrix @ coefficients, len(u) - 3 - (count - 1) * (prior == "jeffreys")
    shape = (1 + point @ np.linalg.solve(matrix.T @ matrix, point)) * errors.T @ errors / df
    centre, sds = point @ coefficients, np.sqrt(np.diag(shape))
    lower, upper = centre - rng.uniform(0, 3, count) * sds, centre + rng.uniform(0.5, 3, count) * sds
    responses = [{"name": f"y{i}", "lower": lower[i], "upper": upper[i]} for i in range(count)]
    model = fitted(u, responses, prior=prior, **{f"y{i}": y[:, i] for i in range(count)})

    expected = stats.multivariate_t(centre, shape, df).cdf(
        upper, lower_limit=lower, maxpts=50_000, random_state=0
    )
    assert predicted(model, point[1:]).probability == pytest.approx(expected, abs=0.001)
    covariance = model.predictive.at(model.space.to_coded(point[None, 1:])).covariance()[0]
    assert covariance == pytest.approx(shape * df / (df - 2), rel=1e-5)


def test_intervals_are_the_textbooks():
    rng = np.random.default_rng(0)
    u = latin_hypercube(12, 2, rng)
    y = u[:, 0] + rng.standard_normal(12)
    frame = sm.OLS(y, sm.add_constant(u)).fit().get_prediction([1, 0.2, 1.4]).summary_frame().iloc[0]
    prediction = predicted(fitted(u, named("y"), y=y), [0.2, 1.4])
    [response] = prediction.responses
    assert [response.mean, response.prediction_lower, response.prediction_upper] == pytest.approx(
        [frame["mean"], frame["obs_ci_lower"], frame["obs_ci_upper"]]
    )
    assert (prediction.probability, response.probability, prediction.extrapolated) == (None, None, True)


@pytest.mark.parametrize("input_noise", [0, 0.08])
def test_mixed_models_transforms_and_wander_agree_with_draws(input_noise):
    rng = np.random.default_rng(1)
    u = latin_hypercube(24, 2, rng)
    noise = rng.multivariate_normal([0, 0], [[1, 0.7], [0.7, 1]], 24)
    columns = {
        "a": np.exp(3 * u[:, 0] + 0.2 * noise[:, 0]),
        "b": 8 * (u[:, 0] - u[:, 1]) ** 2 + 0.1 * noise[:, 1],
    }
    responses = [
        {"name": "a", "lower": 3, "upper": 6, "transform": "log"},
        {"name": "b", "upper": 0.25, "model": {"method": "polynomial"}},
    ]
    model = fitted(u, responses, [{"name": name, "sd": input_noise} for name in factor_names(2)], **columns)
    parts, prediction = draws(model, [0.5, 0.45]), predicted(model, [0.5, 0.45])
    within = np.column_stack([(parts[:, 0] >= 3) & (parts[:, 0] <= 6), parts[:, 1] <= 0.25])
    assert prediction.probability == pytest.approx(within.all(axis=1).mean(), abs=0.003)
    for response, values, good in zip(prediction.responses, parts.T, within.T, strict=True):
        assert response.probability == pytest.approx(good.mean(), abs=0.003)
        assert response.mean == pytest.approx(values.mean(), abs=0.03 * values.std())
        tails = [np.mean(values < response.prediction_lower), np.mean(values > response.prediction_upper)]
        assert tails == pytest.approx([0.025, 0.025], abs=0.002)
    covariance = model.predictive.at(model.space.to_coded(np.array([[0.5, 0.45]]))).covariance()[0]
    assert covariance == pytest.approx(np.cov(parts.T), rel=0.1)


def test_wander_is_seen_in_parts_per_million():
    rng = np.random.default_rng(0)
    u = latin_hypercube(2000, 2, rng)
    table = table_of(u, y=3 * u[:, 0] + 4 * u[:, 1] + 0.001 * rng.standard_normal(2000))
    request = {"factors": [{"name": name, "sd": 0.02} for name in factor_names(2)], "model": LINEAR}
    responses = [{"name": "y", "upper": 3.5 + 4.2 * 0.1}]
    result = analyse("simulate", table, **request, responses=responses, setting={"x1": 0.5, "x2": 0.5}).result
    assert result.ppm == pytest.approx(1e6 * stats.norm.sf(4.2), rel=0.2)
    assert [each.share for each in result.variance_shares] == pytest.approx([0.36, 0.64, 0], abs=0.02)


def test_wander_moves_the_optimum_from_a_peak_to_a_plateau():
    def truth(u):
        return 10 * np.exp(-(((u[:, 0] - 0.2) / 0.05) ** 2)) + 9.3 * np.exp(-(((u[:, 0] - 0.7) / 0.22) ** 4))

    rng = np.random.default_rng(0)
    u = np.linspace(0, 1, 200)[:, None]
    table, responses = table_of(u, y=truth(u) + 0.25 * rng.standard_normal(200)), [{"name": "y", "lower": 9}]
    steady = analyse("optimize", table, factors=named("x1"), responses=responses)
    stored = steady.models[steady.result.model_id]
    wandering = analyse("optimize", stored=stored, factors=[{"name": "x1", "sd": 0.03}]).result
    assert steady.result.setting["x1"] == pytest.approx(0.2, abs=0.015)
    assert wandering.setting["x1"] == pytest.approx(0.7, abs=0.07)
    assert wandering.model_id != "stored"
    settings = wandering.setting["x1"] + 0.03 * rng.standard_normal((200_000, 1))
    brute_force = np.mean(truth(settings) + 0.25 * rng.standard_normal(200_000) > 9)
    assert wandering.probability == pytest.approx(brute_force, abs=0.07)
    drawn = analyse(
        "simulate",
        stored=stored,
        factors=[{"name": "x1", "sd": 0.03}],
        setting=wandering.setting,
        draws=200_000,
    )
    assert wandering.probability == pytest.approx(drawn.result.probability, abs=0.003)


def test_the_correlation_follows_the_setting():
    rng = np.random.default_rng(0)
    u = np.repeat(latin_hypercube(30, 1, rng), 8, axis=0)
    correlation, (first, second) = 1.8 * u[:, 0] - 0.9, rng.standard_normal((2, len(u)))
    model = fitted(u, named("a", "b"), a=first, b=correlation * first + np.sqrt(1 - correlation**2) * second)
    low, high = model.predictive.correlation(model.space.to_coded(np.array([[0.1], [0.9]])))[:, 0, 1]
    assert low < -0.25 < 0.25 < high


def test_limits_of_a_request_replace_the_stored_ones():
    u = np.linspace(0, 1, 9)[:, None]
    model = fitted(
        u, [{"name": "y", "lower": 0, "upper": 0.4, "target": 0.1}], y=u[:, 0] + 0.01 * (-1) ** np.arange(9)
    )
    assert predicted(model, [0.5]).probability < 0.001
    assert predicted(model, [0.5], responses=[{"name": "Y", "lower": 0.45}]).probability > 0.99


def test_a_cliff_is_not_taken_for_a_slope():
    rng = np.random.default_rng(0)
    u = latin_hypercube(60, 2, rng)
    table = table_of(u, y=5.0 * (u[:, 0] > 0.5) + 0.2 * rng.standard_normal(60))
    outcome = analyse(
        "optimize", table, factors=named("x1", "x2"), responses=[{"name": "y", "lower": 2, "upper": 3}]
    )
    assert outcome.result.probability < 0.5
    assert "low_probability" in codes(outcome)


def test_a_sketch_is_near_the_exact_prediction():
    rng = np.random.default_rng(1)
    u = latin_hypercube(20, 3, rng)
    factors = [{"name": name, "sd": 0.05} for name in factor_names(3)]
    y = u @ [1, 2, -1] + 0.2 * rng.standard_normal(20)
    model = fitted(u, [{"name": "y", "lower": 0.7, "upper": 1.3}], factors, y=y)
    for point in rng.uniform(0.2, 0.8, (10, 3)):
        exact, sketch = predicted(model, point), predicted(model, point, sketch=True)
        assert 0 < abs(sketch.probability - exact.probability) < 0.02
        assert sketch.responses[0].mean == pytest.approx(exact.responses[0].mean, abs=0.02)
