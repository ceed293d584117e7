import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

from benchmarks.studies.ctq import outage_noise, study
from benchmarks.studies.ctq_patterns import CASES, over_range, twin_sensors
from setpoint.models_core.ctq.outcomes import PassFail
from setpoint.models_core.domain.model import PredictRequest
from setpoint.models_core.stored import load_model
from setpoint.services.reports.views.ctq import view
from tests.support import codes, message


@pytest.fixture
def random():
    return np.random.default_rng(7)


def sensors(random, rows=1000, count=15):
    return {f"s{index}": random.standard_normal(rows) for index in range(count)}


def effects(outcome):
    return {one.name: (one.direction, one.twin) for one in outcome.result.ranking if one.selected}


def predictions(outcome, *points):
    model = load_model(outcome.models[outcome.result.model_id].model_dump_json())
    return model.predict(PredictRequest(points=list(points))).predictions


@pytest.mark.parametrize("name", CASES)
def test_each_pattern_is_found(name):
    cases = [CASES[name](seed) for seed in range(100, 104)]
    found = [{one.name for one in study(case.table(), 0).ranked_columns() if one.selected} for case in cases]
    assert all(case.causes <= names for case, names in zip(cases, found, strict=True))
    assert sum(len(names - case.causes) for case, names in zip(cases, found, strict=True)) <= 2


def test_twins_are_reported_and_predicted_by_their_difference(ctq):
    outcome = ctq(twin_sensors(0).table())
    assert effects(outcome) == {"left": ("raises", "right"), "right": ("lowers", "left")}
    assert len(outcome.result.ranking) == 102
    assert "'left' and 'right'" in message(outcome, "twin_difference")
    apart, alike, alone = predictions(
        outcome, {"left": 202, "right": 199}, {"left": 206, "right": 206}, {"left": 202}
    )
    assert apart.risk > 5 * alike.risk
    assert (apart.extrapolated, alone.extrapolated) == (False, True)


def test_opposed_twins_in_other_units_that_part_either_way(ctq, random):
    level, gap = random.standard_normal((2, 1000))
    twins = {"a": np.exp(level + 0.15 * gap), "b": 900 - 40 * (level - 0.15 * gap)}
    outcome = ctq(sensors(random) | twins | {"fail": random.random(1000) < expit(4 * np.abs(gap) - 7)})
    assert effects(outcome) == {"a": ("raises_both_ways", "b"), "b": ("raises_both_ways", "a")}


def test_a_cause_with_a_twin_is_no_difference(ctq, random):
    columns = sensors(random, 6000, 4)
    columns |= {"twin": columns["s0"] + 0.5 * random.standard_normal(6000)}
    assert effects(ctq(columns | {"fail": 2 * columns["s0"] + random.logistic(size=6000) > 2})) == {
        "s0": ("raises", None)
    }


def test_null_is_a_blank_and_a_column_left_out_is_unknown(ctq):
    outcome = ctq(over_range(0).table())
    assert effects(outcome) == {"flow": ("raises_when_blank", None)}
    assert "'flow'" in message(outcome, "telling_blanks")
    blank, read, absent = predictions(outcome, {"flow": None}, {"flow": 0.0}, {})
    assert blank.risk > 0.3 > 0.08 > read.risk
    assert [one.extrapolated for one in (blank, read, absent)] == [False, False, True]


@pytest.mark.parametrize("measured", [False, True])
def test_a_sensor_that_is_often_over_range_is_kept_unless_the_request_limits_gaps(ctq, random, measured):
    columns = sensors(random)
    y = columns["s0"] + random.standard_normal(1000)
    columns |= {
        "s0": np.where(columns["s0"] > 0.5, np.nan, columns["s0"]),
        "fail": y if measured else y > 1.5,
    }
    assert ctq(columns).result.selected == ["s0"]
    assert [one.name for one in ctq(columns, max_missing=0.1).result.dropped] == ["s0"]


def test_outages_that_meet_a_run_of_failures_by_chance_are_no_cause():
    studies = [study(outage_noise(seed), seed) for seed in range(12)]
    assert sum(bool(one.training.patterns) for one in studies) >= 8
    assert sum(one.findings.selected.any() for one in studies) <= 1


def test_a_blanks_evidence_is_the_g_test(random):
    flags, y = random.random((200, 1)) < 0.2, (random.random(200) < 0.3).astype(float)
    table = stats.contingency.crosstab(flags[:, 0], y).count
    g = stats.chi2_contingency(table, correction=False, lambda_="log-likelihood").statistic
    assert PassFail("y", y, "1").flag_evidence(flags) ** 2 == pytest.approx([g])


def test_chambers_that_are_only_numbered(ctq, random):
    chamber = random.integers(1, 25, 1000)
    outcome = ctq(
        sensors(random)
        | {"chamber": chamber, "fail": random.random(1000) < np.where(chamber == 9, 0.5, 0.04)}
    )
    assert outcome.result.selected == ["chamber = 9"]
    bad, good = predictions(outcome, {"chamber": 9}, {"chamber": 15})
    assert bad.risk > 3 * good.risk


@pytest.mark.parametrize("outcome_is", ["any fault", "one of the classes"])
def test_columns_that_together_restate_the_outcome_are_dropped(ctq, random, outcome_is):
    columns = sensors(random)
    kind = random.integers(1, 5, 1000)
    if outcome_is == "any fault":
        failed = columns["s0"] + random.normal(size=1000) > 1.5
        kind *= failed & (random.random(1000) < 0.97)
    else:
        failed = columns["s0"] + random.normal(size=1000) > 0.5
        kind *= ~failed
    classes = {f"fault {number}": kind == number for number in range(1, 5)}
    outcome = ctq(columns | classes | {"fail": failed})
    assert {one.name: one.reason for one in outcome.result.dropped} == dict.fromkeys(
        classes, "restates_outcome"
    )
    assert outcome.result.selected[0] == "s0"
    if outcome_is == "one of the classes":
        assert "decides_outcome" in codes(ctq(columns | classes | {"fail": failed}, keep=list(classes)))


def test_rare_flags_that_cover_the_good_parts_by_chance_stay(ctq, random):
    flags = {f"alarm{index}": random.random(60) < 0.08 for index in range(300)}
    assert "dropped_restates_outcome" not in codes(ctq(flags | {"fail": np.arange(60) < 8}))


def test_a_total_of_other_columns_is_told(ctq, random):
    columns = sensors(random, 400)
    total = sum(columns[f"s{index}"] for index in range(5))
    assert "'s3'" in message(ctq(columns | {"fail": total}), "decides_outcome")
    assert "decides_outcome" not in codes(ctq(columns | {"fail": total + random.normal(size=400)}))


def test_the_report_says_how_a_column_acts(ctq):
    twins, blanks = (ctq(case(0).table()).result for case in (twin_sensors, over_range))
    assert "left (against right)" in str(view(None, twins, None))
    assert "flow (when blank)" in str(view(None, blanks, None))
    assert twins.sheets()[0].rows[0][-1] == "right"
