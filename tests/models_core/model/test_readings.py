"""Columns that mean something other than they seem to, and what few runs may claim of them."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from benchmarks.processes import central_composite, table_of
from benchmarks.sparse_processes import factorial
from benchmarks.studies import held_out_processes
from benchmarks.studies.scales import pass_fail
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.pass_fail import later_failures, names_passes
from tests.support import analyse, codes

DESIGN = 2 * central_composite() - 1


def run(x, y, kind="optimize", name="y", more=None, **response):
    factors = [f"x{at + 1}" for at in range(x.shape[1])]
    return analyse(
        kind,
        table_of(x, **{name: y}, **(more or {})),
        factors=factors,
        responses=[{"name": name, **response}],
    )


def model_of(outcome):
    return outcome.models[outcome.result.model_id]


@pytest.mark.parametrize(
    ("name", "wishes"),
    [("good parts", {}), ("y", {"goal": "maximize"}), ("y", {"lower": 45}), ("y", {"fail": 0})],
)
def test_a_count_of_passes_gives_what_its_failures_give(name, wishes):
    failures = np.random.default_rng(0).binomial(50, expit(-2 + 1.5 * DESIGN[:, 0]))
    tested = {"more": {"n": np.full(len(DESIGN), 50)}, "out_of": "n"}
    plain, turned = run(DESIGN, failures, **tested), run(DESIGN, 50 - failures, name=name, **tested, **wishes)
    assert turned.result.setting["x1"] < -0.8
    assert turned.result.probability == pytest.approx(plain.result.probability, abs=0.01)
    batches = [{name: 50, "n": 50}, {name: 49, "n": 50}]
    checked = analyse("confirm", stored=model_of(turned), setting=turned.result.setting, observations=batches)
    assert checked.result.responses[0].out_of_limits == 1


def test_names_of_passes():
    assert all(map(names_passes, ["good", "ok_count", "Parts passed"]))
    assert not any(map(names_passes, ["not ok", "parts not good", "n_nok", "leaks", "y"]))


def test_a_later_label_is_never_taken_for_a_pass_in_doubt():
    assert later_failures(["OK", "scrap", "NG", "rework"], "NG", "y").tolist() == [0, 1, 1, 1]
    assert later_failures(["A", "B"], "B", "y").tolist() == [0, 1]
    for labels in (["1"], ["OK", "hold"], ["A", "C"]):
        with pytest.raises(InputError, match="may be a pass or a failure"):
            later_failures(labels, "NG", "y")
    assert later_failures(["true", "false", "1.0"], "1", "y", passing="0").tolist() == [1, 0, 1]
    for label, fail, passing in (("C", "B", "A"), ("false", "F", "P")):
        with pytest.raises(InputError, match=f"its pass '{passing}'"):
            later_failures([label], fail, "y", passing)


def test_passes_show_no_more_than_their_number_allows():
    x = np.tile(DESIGN, (2, 1))
    found = run(x, np.where(x[:, 0] > 0.5, "NG", "OK")).result
    assert found.probability_lower <= 0.1 ** (1 / len(x)) + 1e-12


def test_zeros_and_ones_under_a_limit_of_two_are_a_count():
    y = np.random.default_rng(0).binomial(1, 0.4, len(DESIGN))
    assert model_of(run(DESIGN, y, upper=2)).responses[0].scale.type != "pass_fail"


def test_a_grade_on_its_limit_is_good():
    x = np.tile(DESIGN, (3, 1))
    y = np.round(np.random.default_rng(0).normal(4, 0.2, len(x)))
    y[0] = 3
    assert run(x, y, name="surface grade", lower=4).result.probability > 0.85


def test_whole_readings_that_a_plane_meets_are_not_noiseless():
    x = factorial(4)
    outcome = run(x, 20 + 2 * x[:, 0] + x[:, 1], lower=22.9)
    assert "resolution_found" in codes(outcome)
    assert outcome.result.probability < 0.9


def test_two_slipped_decimals_are_both_found():
    y = np.random.default_rng(0).normal(50 + 3 * DESIGN[:, 0])
    y[[2, 11]] *= 10
    assert run(DESIGN, y, "fit").result.responses[0].wild_rows == [3, 12]


def test_one_wild_value_leaves_the_lower_bound_unsure_how_often_they_come():
    y = np.random.default_rng(0).normal(50 + 3 * DESIGN[:, 0])
    y[2] *= 10
    # Clopper and Pearson's 90% bound for no failure in so many parts.
    assert run(DESIGN, y, lower=40).result.probability_lower <= 0.1 ** (1 / len(y))


def test_a_slip_in_a_count_is_wild():
    y = np.random.default_rng(0).poisson(np.exp(2 + 0.5 * DESIGN[:, 0]))
    y[4] = 900
    assert run(DESIGN, y, "fit", type="count").result.responses[0].wild_rows == [5]


def test_a_limit_at_zero_does_not_make_an_impurity_negative():
    y = np.exp(np.random.default_rng(0).normal(-2 + DESIGN[:, 0], 0.3))
    both, one = (run(DESIGN, y, name="impurity", upper=0.1, **lower).result for lower in ({"lower": 0}, {}))
    assert both.probability == pytest.approx(one.probability, abs=0.01)


def test_confirm_takes_no_unknown_verdict_for_a_pass():
    case = pass_fail(np.random.default_rng(0))
    with pytest.raises(InputError, match="may be a pass or a failure"):
        case.run("confirm", setting={"x1": 1, "x2": 0, "x3": 0}, observations=[{"y": "maybe"}] * 3)


def test_failures_out_of_a_blank_are_refused_and_not_taken_for_a_failed_run():
    case = held_out_processes.leak_test(np.random.default_rng(0))
    parts = np.r_[np.nan, case.columns["parts"][1:]]
    with pytest.raises(InputError, match="row 1, but 'parts'") as refusal:
        replace(case, columns={**case.columns, "parts": parts}).run()
    assert refusal.value.code == "missing_parts"
