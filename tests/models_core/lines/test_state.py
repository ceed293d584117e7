from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from setpoint.models_core.domain.model import PredictRequest
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.lines.bank import LOT_VARIANCES, MOTIONS, Bank, Innovation
from setpoint.models_core.lines.baseline import Baseline
from setpoint.models_core.lines.specs import Part, RecipeRequest
from setpoint.models_core.lines.state import LineState
from tests.models_core.lines.support import Bench

CENTRE = {"x1": 0.0, "x2": 0.0, "x3": 0.0}


def level(value, sd=1.0):
    return lambda _, rng: {"y1": value + sd * rng.normal()}


@pytest.fixture(scope="module")
def ragged(coupled):
    """With missing responses and covariates, bounds, a wild value and a step."""
    parts = coupled.held()[:80]
    for number, part in enumerate(parts):
        measured = {name: value + 40 * (number == 20 or number > 50) for name, value in part.measured.items()}
        measured |= {"y2": None} if number % 5 == 0 else {"y1": "<45"} if number % 7 == 0 else {}
        parts[number] = part.replace(measured=measured, setting=part.setting if number % 3 else CENTRE)
    return parts, coupled.line.advance(coupled.line.start(), parts)


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.sets(st.integers(0, 80), min_size=1, max_size=6))
def test_any_batches_give_the_same_bits_through_json(coupled, ragged, cuts):
    (parts, whole), state, alarms, readings = ragged, coupled.line.start(), [], []
    for start, end in pairwise([0, *sorted(cuts), len(parts)]):
        state, raised, read = coupled.line.advance(state, parts[start:end])
        state = LineState.model_validate_json(state.model_dump_json())
        alarms, readings = alarms + raised, readings + read
    assert (state, alarms, readings) == whole
    assert state.part_count == 80 and {"shift", "no_good_setting"} <= {alarm.code for alarm in alarms}


def test_nothing_changes_a_state_and_it_does_not_grow(coupled):
    parts = coupled.held()
    state = coupled.line.advance(coupled.line.start(), parts[:70])[0]
    before = state.model_dump_json()
    later = coupled.line.advance(state, parts[70:] * 4)[0]
    coupled.line.recipe(state, RecipeRequest(lot="new"))
    coupled.line.status(state)
    assert state.model_dump_json() == before
    assert later != state and len(later.model_dump_json()) < 1.1 * len(before)


@pytest.mark.parametrize("index", [0, 3, 6, 9])
def test_each_filter_is_the_gaussian_process_that_it_stands_for(steady, index):
    baseline, count, rng = Baseline(steady.model), 30, np.random.default_rng(index)
    bank, motion = Bank(baseline), MOTIONS[index]
    bank.prior = 1.0 * (np.arange(bank.shape[1]) == index) * np.ones((1, 2, 1)) / 2
    bank.lot_log_prior = np.where(np.arange(len(LOT_VARIANCES)) == 5, 0, -1e9)[None, None]
    state, y = bank.start(), rng.normal(size=count)
    expected = baseline.at(rng.uniform(-1, 1, (count, 3)), np.zeros((count, 3), dtype=bool))
    lots = np.array(list("aaaabbbbabababccccaaddddddddee"))
    for row in range(count):
        bank.step(state, lots[row])
        innovation = Innovation(
            bank, state, expected.features[row], expected.noise[row], expected.wander[row]
        )
        forecast = innovation.forecast(state.weights)
        innovation.learn(y[row, None], np.array([1e15]), np.array([1e6]), np.zeros(1), np.ones(1))

    times, features = np.arange(count), expected.features[:, 0]
    swing = motion.sd**2 * motion.memory ** np.abs(times[:, None] - times)
    shown = np.tri(count) if motion.wear else np.eye(count)
    covariance = (
        features @ baseline.prior[0] @ features.T
        + motion.walk**2 * (1 + np.minimum.outer(times, times))
        + shown @ swing @ shown.T
        + LOT_VARIANCES[5] * (lots[:, None] == lots)
        + np.diag(motion.noise * expected.noise[:, 0])
    )
    gains = np.linalg.solve(covariance[:-1, :-1], covariance[:-1, -1])
    assert np.ravel(forecast) == pytest.approx(
        [gains @ y[:-1], covariance[-1, -1] - gains @ covariance[:-1, -1]]
    )


def test_before_any_part_the_recipe_is_the_models_own_prediction(coupled):
    recipe = Bench(coupled.line).recipe(given={"x4": 0.5})
    [own] = coupled.model.predict(PredictRequest(points=[recipe.setting | {"x4": 0.5}])).predictions
    assert recipe.probability == pytest.approx(own.probability) and recipe.changed
    assert recipe.responses[1].prediction_upper == pytest.approx(own.responses[1].prediction_upper)
    assert Bench(coupled.line).status.setting is None


def test_the_offset_and_the_capability_are_those_of_the_parts(steady):
    [status] = Bench(steady.line).make(400, CENTRE, level(0.5, 0.6)).status.responses
    [own] = steady.model.predict(PredictRequest(points=[CENTRE])).predictions[0].responses
    assert (status.mean, status.sd, status.ppk) == pytest.approx((0.5, 0.6, 2.5 / 1.8), rel=0.2)
    assert status.offset == pytest.approx(status.mean - own.mean) and status.measured_count == 400


def test_a_slope_is_corrected_as_the_setting_moves(steady):
    bench, measure = Bench(steady.line), lambda setting, rng: {"y1": 15.8 * setting["x1"] + rng.normal()}
    for x1 in [-1.0, 1.0] * 15:
        bench.make(5, CENTRE | {"x1": x1}, measure)
    forecasts = np.array([each.responses[0].forecast for each in bench.readings])
    assert abs(forecasts[0] + 15.8) > 0.5 and forecasts[[-10, -5]] == pytest.approx([-15.8, 15.8], abs=0.35)


def test_a_lot_that_returns_is_remembered_and_a_new_one_is_uncertain(steady):
    bench = Bench(steady.line)
    for lot, offset in zip("abcdef", [1, -2, 0, 1.5, -2, 2], strict=True):
        bench.make(20, CENTRE, level(offset), lot)
    back, new = bench.recipe(lot="e"), bench.recipe(lot="g")
    assert np.dot([15, 12, -9], list(back.setting.values())) == pytest.approx(2, abs=0.6)
    assert back.probability > 0.98 and 0.8 < new.probability < 0.94


@pytest.mark.parametrize("garbage", [[1e100], [-9999.0] * 2, [1e100] * 30, [1e100, -1e100] * 3])
def test_the_state_recovers_from_garbage(steady, garbage):
    bench = Bench(steady.line).make(60, CENTRE, level(0))
    for value in garbage:
        bench.make(1, CENTRE, level(value, 0)).recipe()
    [status] = bench.make(250, CENTRE, level(0)).status.responses
    assert abs(status.mean) < 0.5 and 0.8 < status.sd < 1.4


@pytest.mark.parametrize("slip", [30.0, 1e11])
def test_a_setting_that_must_be_a_slip_teaches_nothing(steady, slip):
    slipped, blank = (Bench(steady.line).make(60, CENTRE, level(0)) for _ in range(2))
    recipe = slipped.make(1, CENTRE | {"x1": slip}, lambda *_: {"y1": 0.0}).recipe()
    assert abs(recipe.setting["x1"]) <= 1 and slipped.readings[-1].responses[0].wild
    blank.make(1, CENTRE, lambda *_: {})
    assert slipped.make(9, CENTRE, level(0)).state == blank.make(9, CENTRE, level(0)).state


def test_the_correlation_is_learnt_from_the_parts(coupled):
    def measure(_, rng):
        shared = rng.normal()
        return {"y1": 1.5 * shared, "y2": -1.5 * shared + 0.1 * rng.normal()}

    status = Bench(coupled.line).make(600, CENTRE | {"x4": 0.0}, measure).status
    assert 1 - status.probability < 1.4 * max(1 - each.probability for each in status.responses)


@pytest.mark.parametrize(
    ("change", "code", "words"),
    [
        ({"setting": {"x1": 0.0}}, "missing_factor", "'x2'"),
        ({"setting": CENTRE | {"x3": "hot"}}, "not_numeric", "'hot'"),
        ({"measured": {"y7": 1.0}}, "unknown_response", "'y1'"),
        ({"measured": {"y1": "n/a"}}, "not_numeric", "'n/a'"),
        ({"measured": {"y1": "<1e200"}}, "number_too_large", "'y1'"),
        ({"measured": {"y1": 1.0, "Y1": 2.0}}, "duplicate_name", "twice"),
    ],
)
def test_a_bad_part_is_named_with_its_cause(steady, change, code, words):
    good = Part(id=1, setting=CENTRE, measured={"Y1 ": 0.0})
    with pytest.raises(InputError, match=f"Part 'B2': .*{words}") as raised:
        steady.line.check([good, good.replace(id="B2", **change)])
    assert raised.value.code == code
