import numpy as np
import pytest

from benchmarks.plants import ONE_RESPONSE
from benchmarks.studies.lines import IN_CONTROL, delays, false_alarms
from tests.models_core.lines.support import ORIGIN, Bench, line_on, noisy, plane
from tests.support import codes


def standing(bench):
    return [alarm.code for alarm in bench.status.alarms]


def test_lots_and_autocorrelation_raise_few_alarms():
    assert false_alarms(ONE_RESPONSE, IN_CONTROL["Lots and autocorrelation"], range(4)).total() < 4


def test_a_step_of_two_sigma_is_found_within_ten_parts():
    assert np.mean(list(delays(ONE_RESPONSE, 2, 1, range(8)))) < 10


def test_a_shift_is_raised_once_names_its_part_and_ends(model):
    bench = Bench(line_on(model)).make(100, ORIGIN, noisy(plane)).make(20, ORIGIN, noisy(plane, -7))
    [alarm] = bench.status.alarms
    assert bench.alarms == [alarm] and (alarm.code, alarm.part, alarm.response) == ("shift", "101", "y")
    assert "shifted down" in alarm.message and "shift" in codes(bench.recipe())
    assert not standing(bench.make(20, ORIGIN, noisy(plane, -7)))
    assert bench.make(10, ORIGIN, noisy(plane)).raised == ["shift", "shift"]


def test_scatter_stands_until_it_is_gone(model):
    bench = Bench(line_on(model, responses=[{"name": "y", "lower": -9, "upper": 9}]))
    bench.make(150, ORIGIN, noisy(plane)).make(200, ORIGIN, lambda _, rng: {"y": 2.2 * rng.normal()})
    assert bench.raised.count("scatter") == 1 and standing(bench) == ["scatter"]
    assert bench.status.responses[0].sd == pytest.approx(2.2, rel=0.15)
    assert not standing(bench.make(300, ORIGIN, noisy(plane)))


def test_scatter_that_was_there_from_the_first_part_is_beyond_the_model(model):
    bench = Bench(line_on(model)).make(200, ORIGIN, lambda _, rng: {"y": 2 * rng.normal()})
    assert bench.raised.count("scatter") == 1


def test_no_good_setting_is_about_the_best_setting_and_ends_with_the_cause(model):
    bench = Bench(line_on(model, min_probability=0.9)).make(50, ORIGIN, noisy(plane))
    assert "no_good_setting" not in bench.make(50, ORIGIN, noisy(plane, 7)).raised
    bench.follow(10, noisy(plane, 18))
    assert bench.raised.count("no_good_setting") == 1 and "no_good_setting" in codes(bench.recipe())
    bench.follow(14, noisy(plane))
    assert "no_good_setting" not in standing(bench)


@pytest.mark.parametrize("gain", [0.4, 2.5])
def test_wrong_slopes_are_reported_and_allowed_for(model, gain):
    def mean(setting):
        return gain * plane(setting)

    bench = Bench(line_on(model)).make(50, ORIGIN, noisy(mean))
    for shift in (4, -4, 3, -3):
        recipes = bench.follow(12, noisy(mean, shift), count=3)
    assert bench.raised.count("model_misfit") == 1
    assert mean(recipes[-1].setting) == pytest.approx(3, abs=0.8)


def test_a_reading_holds_the_forecast_made_before_its_part(model):
    bench = Bench(line_on(model)).make(500, ORIGIN, noisy(plane)).make(1, ORIGIN, lambda *_: {})
    *points, missing = (each.responses[0] for each in bench.readings)
    assert np.std([each.error for each in points]) == pytest.approx(1, abs=0.07)
    assert all((each.lower < each.value < each.upper) == (abs(each.error) < 3) for each in points)
    assert (missing.value, missing.error) == (None, None) and missing.upper == pytest.approx(3, abs=0.4)
