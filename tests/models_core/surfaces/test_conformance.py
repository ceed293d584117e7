"""What every method must do. A surface joins by being in the catalogue."""

from typing import get_args

import numpy as np
import pytest

from benchmarks.processes import latin_hypercube
from setpoint.models_core.domain.experiment import read_experiment
from setpoint.models_core.domain.factors import FactorSpec
from setpoint.models_core.domain.table import Table
from setpoint.models_core.model.response import ModelledResponse
from setpoint.models_core.predictive.fitting import fit_responses, process_model
from setpoint.models_core.stored import load_model
from setpoint.models_core.surfaces.methods import ModelSpec
from tests.support import analyse, named

METHODS = [spec.model_fields["method"].default for spec in get_args(get_args(ModelSpec)[0])]
RNG = np.random.default_rng(3)
U = latin_hypercube(32, 2, RNG)
PROBES = RNG.uniform(0.1, 0.9, (40, 2))
NOISE = 0.15

pytestmark = pytest.mark.parametrize("method", METHODS)


def truth(u):
    return np.sin(3 * u[:, 0]) + 2 * (u[:, 1] - 0.4) ** 2 + u[:, 0] * u[:, 1]


Y = truth(U) + NOISE * RNG.standard_normal(len(U))


def fitted(method, columns, order=("a", "b")):
    factors, responses = [FactorSpec(name=name) for name in order], [ModelledResponse(name="y", model=method)]
    experiment = read_experiment(Table.of(columns), factors, responses)
    return process_model(experiment, factors, fit_responses(experiment, responses))


def intervals(model, **columns):
    points = [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
    forecast = model.predictive.at(model.space.encode(points))
    return np.vstack([forecast.mean, *forecast.intervals()])


@pytest.fixture
def plain(method):
    return fitted(method, {"a": U[:, 0], "b": U[:, 1], "y": Y})


def test_it_follows_the_process(plain):
    mean, lower, upper = intervals(plain, a=PROBES[:, 0], b=PROBES[:, 1])
    assert np.sqrt(np.mean((mean - truth(PROBES)) ** 2)) < NOISE
    assert 0.6 * 4 * NOISE < np.mean(upper - lower) < 2 * 4 * NOISE


def test_same_answer_in_any_units_and_order(method, plain):
    rows = np.random.default_rng(1).permutation(len(U))
    columns = {"y": 1e4 + 250 * Y[rows], "b": 1e-4 * U[rows, 1], "a": 101_325 + 20 * U[rows, 0]}
    other = intervals(
        fitted(method, columns, order=("b", "a")), a=101_325 + 20 * PROBES[:, 0], b=1e-4 * PROBES[:, 1]
    )
    assert (other - 1e4) / 250 == pytest.approx(intervals(plain, a=PROBES[:, 0], b=PROBES[:, 1]), abs=1e-5)


def test_stored_and_reloaded_unchanged(plain):
    before = intervals(plain, a=PROBES[:, 0], b=PROBES[:, 1])
    reloaded = load_model(plain.model_dump_json())
    assert intervals(reloaded, a=PROBES[:, 0], b=PROBES[:, 1]) == pytest.approx(before, rel=1e-12, abs=1e-12)
    assert reloaded.model_dump_json() == plain.model_dump_json()


def test_replicates_set_the_noise(method):
    u = np.repeat(U, 3, axis=0)
    y = truth(u) + 0.5 * np.random.default_rng(2).standard_normal(len(u))
    model = fitted(method, {"a": u[:, 0], "b": u[:, 1], "y": y})
    assert model.predictive.at(model.runs).sd.mean() == pytest.approx(0.5, rel=0.25)


def test_uncertainty_grows_away_from_the_data(plain):
    _, lower, upper = intervals(plain, a=[0.5, 1.3, 3.0], b=[0.5, 1.3, 3.0])
    inside, outside, far = upper - lower
    assert inside < outside < far


def test_mean_alone_is_the_predicted_mean(plain):
    surface = plain.responses[0].surface
    assert surface.mean(plain.runs) == pytest.approx(surface.predict(plain.runs).mean)


def test_it_serves_every_kind_with_a_categorical_factor(method):
    tool = np.array(["A", "B", "C"])[np.arange(len(U)) % 3]
    table = Table.of(
        {"a": U[:, 0], "tool": tool, "y": Y - 2 * (U[:, 1] - 0.4) ** 2 - U.prod(axis=1) + 2 * (tool == "B")}
    )
    request = {
        "factors": named("a", "tool"),
        "responses": [{"name": "y", "lower": 2.6}],
        "model": {"method": method},
    }
    outcome = analyse("fit", table, **request)
    assert outcome.result.responses[0].r2 > 0.9
    assert outcome.result.responses[0].cv_rmse < 0.4
    stored = outcome.models[outcome.result.model_id]
    best = analyse("optimize", stored=stored).result
    assert best.setting == {"a": pytest.approx(0.52, abs=0.15), "tool": "B"}
    drawn = analyse("simulate", stored=stored, setting=best.setting).result
    assert drawn.probability == pytest.approx(best.probability, abs=0.02)


def test_the_joint_covariance_has_the_pointwise_variances(plain):
    x, surface = np.vstack([PROBES, PROBES[:1] + 1e-4]) * 2 - 1, plain.responses[0].surface
    covariance = surface.covariance(x)
    assert covariance.diagonal() == pytest.approx(surface.predict(x).variance, rel=1e-6)
    assert covariance[0, -1] == pytest.approx(covariance[0, 0], rel=0.01)
    assert np.linalg.eigvalsh(covariance)[0] > -1e-9 * covariance.max()
