import numpy as np
import pytest

from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.table import Table
from tests.support import codes, message


def dropped(outcome):
    return {one.name: one.reason for one in outcome.result.dropped}


@pytest.mark.parametrize("classifier", ["blend", "svm"])
def test_twenty_good_parts_and_four_bad(ctq, line, classifier):
    few = {name: values[:24] for name, values in line.items()} | {"fail": np.arange(24) < 4}
    outcome = ctq(few, balance="smote", classifier=classifier)
    assert outcome.result.validation.folds == 4
    assert {"fewer_folds", "fewer_neighbours", "few_parts", "nothing_selected"} <= codes(outcome)


@pytest.mark.parametrize(
    ("changes", "options", "code", "words"),
    [
        ({"fail": ["pass"] * 300}, {}, "one_class", "'pass' (300)"),
        ({"fail": [np.nan] * 300}, {}, "one_class", "no value"),
        ({"fail": np.arange(300) < 3}, {}, "too_few_parts", "'1' (3)"),
        ({"fail": ["ok", "NG", "NG?"] * 100}, {}, "too_many_labels", "'NG?' (100)"),
        ({"fail": ["A", "B"] * 150}, {}, "fail_label_required", "`fail`"),
        (
            {"fail": ["ok", "bad"] * 150},
            {"outcome": {"name": "fail", "fail": "badd"}},
            "unknown_label",
            "'bad'",
        ),
        ({}, {"outcome": {"name": "fial"}}, "unknown_column", "'fail'"),
        ({}, {"exclude": ["s00"]}, "unknown_column", "'s0'"),
        ({}, {"exclude": [f"s{index}" for index in range(12)]}, "no_usable_columns", "No column"),
        ({}, {"group": "fail"}, "duplicate_name", "'fail'"),
        ({"site": ["a", "b"] * 150}, {"group": "site"}, "too_few_lots", "'site'"),
        ({"site": ["a", "b"] * 150}, {"time": "site"}, "not_a_time", "'site'"),
        ({"s1": np.full(300, np.inf)}, {}, "number_too_large", "'s1'"),
    ],
)
def test_refusals_name_the_cause(ctq, line, changes, options, code, words):
    with pytest.raises(InputError) as refusal:
        ctq(line | changes, **options)
    assert refusal.value.code == code
    assert words in refusal.value.detail


def test_a_table_past_the_limit_is_refused_unread(ctq):
    types = dict.fromkeys(["fail", *map(str, range(3000))], "number")
    with pytest.raises(InputError, match="20,000,000 cells"):
        ctq(Table(types, {}, 10_000))


@pytest.mark.parametrize(
    ("bad", "good", "given", "fail"),
    [("NG", "OK", None, "NG"), (1, -1, None, "1"), (0, 1, "0.0", "0"), ("不良", "良", "不良", "不良")],
)
def test_any_two_labels(ctq, line, bad, good, given, fail):
    labels = [bad if failed else good for failed in line["fail"]]
    result = ctq(line | {"fail": labels}, outcome={"name": "fail", "fail": given}).result
    assert (result.outcome.fail, result.outcome.failures) == (fail, line["fail"].sum())
    assert (result.ranking[0].name, result.ranking[0].direction) == ("s0", "raises")


def test_a_failing_label_is_the_failure_however_common_and_however_spelt(ctq, line):
    labels = np.where(line["fail"], "PASS", ["FAIL", "FAIL", "Fail"] * 100)
    result = ctq(line | {"fail": labels}).result
    assert (result.outcome.fail, result.outcome.failures) == ("FAIL", (~line["fail"]).sum())
    assert (result.ranking[0].name, result.ranking[0].direction) == ("s0", "lowers")


def test_a_guess_between_two_common_labels_is_told(ctq, line):
    assert "'B'" in message(ctq(line | {"fail": np.where(line["s0"] > 0.3, "B", "A")}), "fail_label_assumed")


def test_bounds_count_at_their_limits(ctq, line):
    def bounded(values):
        return [">1" if value > 1 else value for value in values]

    result = ctq(line | {"s0": bounded(line["s0"]), "fail": bounded(line["s0"] + line["s1"])}).result
    assert (set(result.selected), result.outcome.rows) == ({"s0", "s1"}, 300)


def test_the_common_label_may_be_the_failing_one(ctq, line):
    result = ctq(line, outcome={"name": "fail", "fail": "0"}).result
    assert (result.ranking[0].name, result.ranking[0].direction) == ("s0", "lowers")
    assert result.validation.balanced_error < 0.3


def test_rounding_noise_is_constant_but_a_fine_instrument_is_not(ctq, line):
    outcome = ctq(line | {"flat": [0.3, 0.3, 0.30000001, 0.3] * 75, "s0": 1e7 + line["s0"] / 100})
    assert dropped(outcome) == {"flat": "constant"}
    assert "'flat'" in message(outcome, "dropped_constant")
    assert outcome.result.selected == ["s0"]


@pytest.mark.parametrize("copies", [1, 11])
def test_equal_columns_are_all_reported_as_a_group(ctq, line, copies):
    twins = {f"twin{index}": (-1) ** index * line["s0"] for index in range(copies)}
    result = ctq(line | twins).result
    (group,) = result.groups
    assert set(result.selected) == set(group.members) == {"s0", *twins}
    assert (group.frequency, group.selected) == (1, True)


def test_identifiers_are_never_causes(ctq, line):
    place = np.argsort(np.argsort(line["s0"]))
    identifiers = {
        "counter": 7_000_000 + place,
        "with gaps": np.cumsum(np.random.default_rng(0).integers(1, 6, 300))[place],
        "stamp": 45_000 + place / 24,
        "code": [f"SN{number}" for number in place],
        "Wafer ID": place // 25,
    }
    outcome = ctq(line | identifiers)
    assert dropped(outcome) == dict.fromkeys(identifiers, "identifier")
    assert "'counter'" in message(outcome, "dropped_identifier")
    assert "counter" not in dropped(ctq(line | identifiers, keep=["counter"]))


def test_whole_number_readings_are_not_identifiers(ctq, line):
    readings = {f"count{power}": np.round(line["s1"] * 10**power) for power in range(6)}
    assert not dropped(ctq(line | readings | {"lot_size": readings["count1"], "fluid": readings["count1"]}))


def test_columns_that_restate_the_outcome_are_dropped(ctq, line):
    failed = line["fail"]
    copies = {
        "passed": ~failed,
        "bin": np.where(failed, "scrap", "ship"),
        "defects": failed * (1 + np.arange(300) % 9),
        "noisy copy": failed + line["s1"] / 100,
        "final weight": np.where(failed, np.nan, line["s2"]),
    }
    outcome = ctq(line | copies, max_missing=0.5)
    assert dropped(outcome) == dict.fromkeys(copies, "restates_outcome")
    assert "dropped_restates_outcome" in codes(outcome)
    assert outcome.result.selected == ["s0"]


def test_copies_and_grades_of_a_measured_outcome_are_dropped(ctq, line):
    y = line["s0"] + line["s1"]
    copies = {"percent": 100 * y, "in spec": y > 0, "ratio": np.exp(-y)}
    assert dropped(ctq(line | copies | {"fail": y})) == dict.fromkeys(copies, "restates_outcome")


def test_a_measurement_that_decides_the_outcome_is_kept_with_a_notice(ctq, line):
    outcome = ctq(line | {"fail": line["s0"] > 1})
    assert outcome.result.selected == ["s0"]
    assert "'s0'" in message(outcome, "decides_outcome")


def test_copied_rows_do_not_leak(ctq, line):
    noise = line | {"fail": np.arange(300) % 5 == 0}
    outcome = ctq({name: np.tile(values, 3) for name, values in noise.items()}, classifier="forest")
    assert "repeated_rows" in codes(outcome)
    assert outcome.result.validation.auc < 0.62
    assert outcome.result.selected == []


def test_rows_without_an_outcome_are_named(ctq, line):
    outcome = ctq(line | {"fail": np.where(np.arange(300) == 6, np.nan, line["fail"])})
    assert "row 7" in message(outcome, "rows_left_out")
    assert outcome.result.outcome.rows == 299


def test_failures_all_at_the_end_leave_no_future_test(ctq, line):
    outcome = ctq(line | {"fail": np.arange(300) > 280, "hour": range(300)}, time="hour")
    assert outcome.result.validation.future is None
    assert "no_future_test" in codes(outcome)


@pytest.mark.parametrize("classifier", ["blend", "svm", "linear"])
@pytest.mark.parametrize("y", [np.arange(40) % 5 == 0, np.r_[1, 2, np.zeros(38)]])
def test_one_column_that_one_row_varies(ctq, classifier, y):
    result = ctq({"rare": np.arange(40) == 7, "fail": y}, classifier=classifier).result
    assert (result.selected, result.validation.feature_count) == ([], 1)


@pytest.mark.parametrize(("name", "bad"), [("tool_id", 2), ("Machine ID", "M2"), ("chamberId", 2)])
def test_the_label_of_a_tool_can_be_a_cause(ctq, line, name, bad):
    tools = np.where(line["s0"] > 0.7, bad, np.array([1, 3, 4] * 100).astype(type(bad)))
    outcome = ctq(line | {name: tools}, exclude=["s0"])
    assert outcome.result.selected == [f"{name} = {bad}"]


def test_times_and_lots_are_found_despite_gaps_and_rivals(ctq, line):
    made = np.arange(300).astype("datetime64[h]")
    columns = {
        "day": made.astype("datetime64[D]"),
        "made": np.where(np.arange(300) == 4, np.datetime64("NaT"), made),
        "shipped": np.where(line["fail"], np.datetime64("NaT"), made + 9),
        "resin_lot": np.arange(300) // 100,
        "wafer_lot": np.where(np.arange(300) == 8, np.nan, np.arange(300) // 10),
        "mean_lot": line["s1"].round(1),
        "defects_per_lot": (20 * line["s2"]).round(),
    }
    outcome = ctq(line | columns)
    assert (outcome.result.validation.time, outcome.result.validation.group) == ("made", "wafer_lot")
    assert outcome.result.outcome.rows == 298
    assert {"time_assumed", "group_assumed", "rows_left_out"} <= codes(outcome)


def test_two_bad_lots_do_not_convict_every_sensor_that_differs_between_lots(ctq, line):
    lots, random = np.arange(300) // 15, np.random.default_rng(0)
    columns = {f"s{index}": line[f"s{index}"] + 2 * random.normal(size=20)[lots] for index in range(12)}
    columns |= {"fail": np.isin(lots, [3, 11]) & (random.random(300) < 0.8), "lot": lots}
    assert ctq(columns, exclude=["lot"], drift=False).result.selected
    outcome = ctq(columns)
    assert (outcome.result.selected, outcome.result.validation.group) == ([], None)
    assert "'lot'" in message(outcome, "lots_split")
