"""Which lane a predict call is expected to suit."""

import json
import math

from setpoint.api.predictor import _MODERATE_SECONDS, _Costs, _read


def call(points, model="a", **options):
    return _read(model, json.dumps({"points": [{"x": 1}] * points, **options}).encode())


def test_a_call_is_judged_only_by_calls_like_it():
    costs = _Costs()
    costs.note(call(1), 0.001)
    assert (costs.expected(call(1)), costs.expected(call(20))) == (0.001, 0.02)
    for unlike in ({"model": "b"}, {"factors": [{"name": "x", "sd": 1}]}):
        assert costs.expected(call(1, **unlike)) == _MODERATE_SECONDS
        assert costs.expected(call(20, **unlike)) == math.inf
    assert costs.expected(call(10_000)) == math.inf


def test_one_slightly_slow_call_is_forgiven_but_not_two_nor_a_very_slow_one():
    costs, expected = _Costs(), []
    for seconds in (0.001, 0.05, 0.05, 0.001, 5):
        costs.note(call(1), seconds)
        expected.append(costs.expected(call(1)))
    assert expected == [0.001, 0.001, 0.05, 0.001, 5]
