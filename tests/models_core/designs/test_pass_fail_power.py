import numpy as np
import pytest
from scipy.special import expit, logit

import setpoint
from setpoint.models_core.linear.glm import logistic
from tests.models_core.designs.planning import ranges
from tests.models_core.designs.test_split_plots import model_matrix, runs_of, split
from tests.support import codes, message

LEAK = {"name": "leaks", "type": "pass_fail"}


def design(factors, responses=(LEAK,), **options):
    return setpoint.run("design", factors=factors, responses=responses, design=options)


def share_found(matrix, columns, shares, assumed):
    """By simulation, where each run has its share of the change in the log odds."""
    low, high = logit(assumed.failure_rate + assumed.failure_change * np.array([-0.5, 0.5]))
    trials, rng = np.full(len(matrix), assumed.parts_per_run), np.random.default_rng(7)
    fits = (
        logistic(matrix, rng.binomial(trials, expit(low + (high - low) * shares)), trials) for _ in range(500)
    )
    return np.mean([fit.wald_test(columns)[2] < 0.05 for fit in fits])


@pytest.mark.parametrize(
    ("count", "options"),
    [
        (3, {"type": "box_behnken"}),
        (3, {"type": "box_behnken", "failure_rate": 0.15, "failure_change": 0.2, "parts_per_run": 8}),
        (4, {"runs": 30, "failure_rate": 0.05, "failure_change": 0.07}),
        (5, {"type": "fractional_factorial", "runs": 16, "failure_rate": 0.03, "failure_change": 0.015}),
        (4, {"type": "d_optimal", "order": "linear", "runs": 150, "failure_rate": 0.7, "parts_per_run": 1}),
    ],
)
def test_the_power_is_that_of_the_logistic_tests(count, options):
    result = design(ranges(count), **options).result
    matrix = model_matrix(runs_of(result)[0], result.properties.order)
    for column in (1, -1):
        shares = (matrix[:, column] - matrix[:, column].min()) / np.ptp(matrix[:, column])
        found = min(share_found(matrix, [column], each, result.pass_fail) for each in (shares, 1 - shares))
        term = result.terms[column - (column > 0)]
        assert found - 0.1 < term.power == term.pass_fail_power < found + 0.07


def test_a_category_takes_two_levels_apart_and_the_third_between():
    result = design([{"name": "tool", "levels": ["a", "b", "c"]}], type="full_factorial").result
    found = share_found(
        np.column_stack([np.ones(3), np.eye(3)[:, 1:]]), [1, 2], np.array([0, 0.5, 1]), result.pass_fail
    )
    assert result.terms[0].power == pytest.approx(found, abs=0.07)


def test_by_default_there_are_just_enough_parts():
    enough = design(ranges(3), type="full_factorial", failure_change=0.06)
    parts = enough.result.pass_fail.parts_needed
    fewer, few = (
        design(ranges(3), type="full_factorial", failure_change=0.06, parts_per_run=count)
        for count in (parts - 1, 3)
    )
    assert enough.result.terms[0].power >= 0.8 > fewer.result.terms[0].power and not enough.notices
    assert f"need {parts}" in message(few, "too_few_parts") and "low_power" not in codes(few)
    sheet = enough.result.sheets()[0]
    assert {row[sheet.columns.index("parts")] for row in sheet.rows} == {parts}


def test_a_measurement_beside_it_keeps_its_own_power():
    both, alone = (design(split(3, 1), responses, runs=24) for responses in ([LEAK, "width"], ["width"]))
    assert [term.power for term in both.result.terms] == [term.power for term in alone.result.terms]
    assert 0.8 <= both.result.terms[0].pass_fail_power < both.result.terms[1].pass_fail_power
    assert "pass fail power" in both.result.sheets()[1].columns
    assert "Power for pass or fail" in both.report() and "pass or fail" not in alone.report()


def test_few_failures_in_a_large_model_promise_nothing():
    plan = design(ranges(11), type="fractional_factorial", resolution=5, parts_per_run=1)
    assert {term.power for term in plan.result.terms} == {None} and "too_few_parts" in codes(plan)


@pytest.mark.parametrize(
    ("responses", "options", "said"),
    [
        (["width"], {"parts_per_run": 5}, "needs a response of type 'pass_fail'"),
        ([LEAK], {"failure_rate": 0.05, "failure_change": 0.1}, "must be below 0.1"),
        ([LEAK, "Parts"], {}, "two columns"),
    ],
)
def test_options_that_cannot_apply_are_refused(responses, options, said):
    with pytest.raises(setpoint.InputError, match=said):
        design(ranges(2), responses, **options)
