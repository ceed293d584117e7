from dataclasses import replace

import numpy as np
import pytest
from scipy.special import ndtr, ndtri

from benchmarks.processes import table_of
from benchmarks.studies.window_confidence import SIMULATIONS, trials
from benchmarks.studies.windows import CASES
from setpoint.models_core.domain.rough_normal import rough_ndtr
from setpoint.models_core.optimize.window.assurance import SELECTION
from setpoint.models_core.predictive.confidence import QUANTILE, confidences, conformance_draws
from tests.support import analyse, codes

DOME = "A dome, 16 runs"


def test_the_confidence_is_that_of_the_textbook_posterior_over_the_whole_window():
    rng = np.random.default_rng(0)
    u = rng.random((14, 2))
    y = u @ [6, 3] + rng.normal(0, 0.5, 14)
    responses, model = [{"name": "y", "lower": 2, "upper": 7}], {"method": "polynomial", "order": "linear"}
    request = {"factors": ["x1", "x2"], "responses": responses, "model": model, "region": "box", "group": []}
    result = analyse("window", table_of(u, y=y), **request).result
    design = np.c_[np.ones(14), u]
    coefficients, (squares,), *_ = np.linalg.lstsq(design, y)
    sds = np.sqrt(squares / rng.chisquare(11, (50_000, 1)))
    drawn = coefficients + sds * rng.multivariate_normal(
        np.zeros(3), np.linalg.inv(design.T @ design), 50_000
    )
    first, second = result.ranges
    means = (
        drawn @ np.array([[1, a, b] for a in (first.low, first.high) for b in (second.low, second.high)]).T
    )
    share = np.mean((ndtr((7 - means) / sds) - ndtr((2 - means) / sds)).min(axis=1) >= 0.9)
    assert result.confidence == pytest.approx(ndtr(SELECTION * ndtri(share)), abs=0.02)
    assert f"with {int(100 * result.confidence)}% confidence" in result.summary


def test_a_confident_window_truly_holds_and_has_no_slack():
    stated, holds, loose = trials(DOME, 0.9, range(8)).T
    assert 0.9 <= stated.min() <= stated.max() < 0.93
    assert holds.sum() >= 6
    assert not loose.any()


def test_with_steps_the_edges_stay_on_them():
    case = replace(SIMULATIONS[DOME](0), request={"confidence": 0.8}, factor_options={"step": 0.05})
    result = case.solve(1)[0]
    ends = np.array([[each.low, each.high] for each in result.ranges]) / 0.05
    assert ends == pytest.approx(ends.round())
    assert result.confidence >= 0.8


def test_a_confidence_that_the_runs_cannot_give_is_no_window():
    u = np.linspace(0, 1, 8)[:, None]
    table = table_of(u, y=u[:, 0] + 0.2 * np.array([1, -1, -1, 1, 1, -1, -1, 1]))
    request = {"factors": ["x1"], "responses": [{"name": "y", "lower": 0.35}]}
    plain, sure = (analyse("window", table, **request, confidence=asked) for asked in (None, 0.99))
    assert plain.result.feasible
    assert not sure.result.feasible
    assert plain.result.confidence < sure.result.confidence < 0.99
    assert "with 99% confidence" in sure.result.summary
    assert "no_window" in codes(sure)


@pytest.mark.parametrize("response", [{"type": "pass_fail"}, {"type": "count", "upper": 2}])
def test_verdicts_and_counts_get_confident_windows_too(response):
    rng = np.random.default_rng(1)
    u = np.repeat(np.linspace(0, 1, 8), 40)[:, None]
    counts = rng.poisson(np.exp(5 * u[:, 0] - 5 + 3 * ("upper" in response)))
    table = table_of(u, y=counts if "upper" in response else np.minimum(counts, 1))
    request = {"factors": ["x1"], "responses": [{"name": "y", **response}]}
    plain, sure = (analyse("window", table, **request, confidence=asked).result for asked in (None, 0.9))
    assert 0.3 < plain.confidence < 0.7
    assert sure.confidence >= 0.9
    assert sure.ranges[0].high < plain.ranges[0].high


def test_the_rough_normal_tail_is_within_its_stated_error():
    z = np.linspace(-9, 9, 1001, dtype=np.float32)
    assert rough_ndtr(z) == pytest.approx(ndtr(z), abs=1e-3)
    assert np.diff(rough_ndtr(z)).min() >= 0
    for reach, error in ((3, 0.04), (5, 0.3)):
        assert rough_ndtr(z[z >= -reach]) == pytest.approx(ndtr(z[z >= -reach]), rel=error, abs=0)
    assert rough_ndtr(np.array([-np.inf, -1e30, 1e30, np.inf], dtype=np.float32)).tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize("seed", range(3))
def test_draws_that_their_bounds_decide_need_no_integral(seed):
    result, model, _ = replace(CASES[0], request={"model": "quadratic"}).solve(seed)
    x = model.space.encode([result.setting, result.weakest.setting, dict.fromkeys(result.setting, 0.5)])
    plain = [np.quantile(conformance_draws(model.predictive.at(each[None])), QUANTILE) for each in x]
    bounds = [each.probability_lower for each in confidences(model.predictive.at(x))]
    assert bounds == pytest.approx(np.minimum(plain, model.predictive.probability(x)), abs=1e-3)
