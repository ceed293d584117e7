import json

import numpy as np
import pytest

from benchmarks.production import production
from benchmarks.studies.ctq import (
    DEFAULTS,
    drift_noise,
    drifting_lot_noise,
    lot_noise,
    small_noise,
    study,
    trend_noise,
    undated_drift_noise,
    unrelated,
)
from benchmarks.wafers import wafers
from setpoint.models_core.analyses.ctq import KIND
from setpoint.models_core.analyses.kind import Inputs
from setpoint.models_core.ctq.ranking import rank
from setpoint.models_core.ctq.validation import SWEEP_BLOCKS
from setpoint.models_core.domain.parallel import using_cores
from setpoint.models_core.domain.table import Table
from tests.support import EXAMPLES, analyse, codes


def numbers(outcome):
    return outcome.result.model_dump(exclude={"model_id"})


def test_the_example_gives_its_planted_causes():
    assert (EXAMPLES / "wafers.csv").read_text() == wafers().write_csv()
    table = Table.of(
        {column.name: column.to_numpy() for column in wafers().with_columns(made=np.arange(600))}
    )
    result = analyse("ctq", table, **json.loads((EXAMPLES / "wafers.json").read_text())).result
    assert {column.name: column.direction for column in result.ranking if column.selected} == {
        "etch_pressure": "raises",
        "etch_pressure_gauge_2": "raises",
        "anneal_temp": "lowers",
        "polish_time": "raises",
        "chamber = C": "raises",
    }
    assert {one.name: one.reason for one in result.dropped} == {
        "recipe_version": "constant",
        "spot_check": "missing",
        "wafer_id": "identifier",
    }
    assert min(result.validation.auc, result.validation.future.auc) > 0.7
    assert all(len(row) == len(sheet.columns) for sheet in result.sheets() for row in sheet.rows)


@pytest.mark.parametrize("balance", ["weights", "smote"])
def test_nothing_leaks_on_pure_noise(ctq, balance):
    outcomes = [ctq(small_noise(seed), balance=balance, folds=3) for seed in range(12)]
    assert np.mean([one.result.validation.auc for one in outcomes]) == pytest.approx(0.5, abs=0.08)
    assert sum("nothing_selected" in codes(one) for one in outcomes) >= 11
    assert sum("no_predictive_power" in codes(one) for one in outcomes) >= 10


@pytest.mark.parametrize(
    ("make", "column"),
    [(lot_noise, "lot"), (drift_noise, "made"), (drifting_lot_noise, "made"), (trend_noise, "made")],
)
def test_lots_and_drift_are_not_mistaken_for_causes(ctq, make, column):
    assert sum(study(make(seed), seed).findings.selected.any() for seed in range(10)) <= 2
    assert sum(bool(ctq(make(seed), exclude=[column], drift=False).result.selected) for seed in range(8)) >= 3


def test_parts_with_one_date_are_shuffled_together():
    days, random = np.arange(600) // 12, np.random.default_rng(0)
    tables = [
        unrelated(
            3 * random.normal(size=(50, 101))[days] + random.normal(size=(600, 101)),
            made=days.astype("datetime64[D]"),
        )
        for _ in range(10)
    ]
    assert sum(study(table, 0).findings.selected.any() for table in tables) <= 1


def test_lots_stay_in_one_fold(ctq):
    random = np.random.default_rng(0)
    lots = np.repeat(np.arange(60), 8)
    columns = {f"s{index}": random.normal(size=60)[lots] + random.normal(0, 0.1, 480) for index in range(30)}
    columns |= {"fail": lots % 4 == 0, "cassette": lots / 7}
    assert ctq(columns, exclude=["cassette"]).result.validation.auc > 0.9
    apart = ctq(columns, group="cassette").result
    assert (apart.validation.group, apart.selected) == ("cassette", [])
    assert apart.validation.auc < 0.7


def test_the_future_is_scored_from_the_past_alone(ctq):
    """Each period has a cause of its own, which random folds can learn and the past cannot."""
    x = np.random.default_rng(0).standard_normal((900, 6))
    columns = {f"s{index}": x[:, index] for index in range(6)}
    outcome = ctq(
        columns | {"fail": x[range(900), np.arange(900) // 150] > 0.8, "hour": range(900)}, time="hour"
    )
    validation = outcome.result.validation
    assert [(one.past_rows, one.rows) for one in validation.future.periods] == [
        (150 * k, 150) for k in range(1, 6)
    ]
    assert validation.future.auc == pytest.approx(0.5, abs=0.07)
    assert "worse_in_future" in codes(outcome)


def test_planted_causes_are_found():
    named, right, listed, by_t_test = [], [], [], []
    for seed in range(6):
        data = production(seed)
        found = study(data.table(), seed)
        selected = np.flatnonzero(found.findings.selected)
        named.append(np.isin(data.causes, selected).sum())
        right += np.isin(data.families[selected], data.families[data.causes]).tolist()
        listed += np.isin(found.ranking.order[:8], data.causes).tolist()
        by_t_test += np.isin(
            rank(found.training, DEFAULTS.replace(method="t_test")).order[:8], data.causes
        ).tolist()
    assert np.mean(named) >= 6
    assert np.mean(right) >= 0.9
    assert sum(listed) > sum(by_t_test)


@pytest.mark.parametrize("balance", ["weights", "smote"])
def test_a_cause_with_a_window_is_found_and_one_with_a_tail_is_not_called_so(ctq, balance):
    random = np.random.default_rng(0)
    columns = {f"s{index}": random.standard_normal(1000) for index in range(60)}
    columns["fail"] = (np.abs(columns["s0"] - 0.3) > 1.8) | (columns["s1"] > 1.6)
    columns["s0"] = np.where(random.random(1000) < 0.05, np.nan, 200 + 10 * columns["s0"])
    outcome = ctq(columns, balance=balance, max_features=5)
    found = {one.name: (one.direction, one.centre) for one in outcome.result.ranking if one.selected}
    assert found == {"s0": ("raises_both_ways", pytest.approx(203, abs=2)), "s1": ("raises", None)}
    assert "two_sided" in codes(outcome)
    assert outcome.result.validation.auc > 0.9


def test_rows_can_be_left_out(ctq, line):
    assert ctq(line, exclude_rows=[*range(1, 51)]).result.outcome.rows == 250


def test_a_measured_outcome_with_a_peak(ctq, line):
    best = ctq(line | {"fail": 90 - line["s0"] ** 2 + np.cos(np.arange(300))}).result.ranking[0]
    assert (best.name, best.selected, best.direction) == ("s0", True, "lowers_both_ways")


def test_sixty_rows_by_five_thousand_columns(ctq):
    data = production(0, 60, 5000, causes=1, effects=(8, 8), failure_rate=0.4)
    result = ctq(data.table(), folds=3).result
    assert data.names[data.causes[0]] in result.selected
    assert len(result.ranking) == 5000


@pytest.mark.parametrize("classifier", ["blend", "extra_trees", "forest", "svm", "linear"])
@pytest.mark.parametrize("paper", [{}, {"scale": "zscore", "balance": "smote", "method": "bk_lasso"}])
def test_every_classifier_learns_both_kinds_of_outcome(ctq, line, classifier, paper):
    result = ctq(line, classifier=classifier, max_features=3, **paper).result
    assert result.selected == ["s0"]
    assert result.validation.auc > 0.8
    measured = ctq(
        line | {"fail": 2 * line["s0"] - line["s1"]}, classifier=classifier, max_features=3, **paper
    ).result
    assert measured.selected == ["s0", "s1"]
    assert (measured.validation.auc, measured.validation.roc) == (None, [])
    assert measured.validation.r2 > 0.8


def test_comparisons_share_their_folds(ctq, line):
    baselines = ["bk_lasso", "lasso", "k_split_lasso", "bootstrap_lasso", "t_test"]
    validation = ctq(line, comparison_repeats=1, baselines=baselines, sweep=True).result.validation
    assert [one.method for one in validation.by_method] == ["bk_lasso_refit", *baselines]
    assert [one.feature_count for one in validation.by_feature_count] == [2, 5, 10, 12]
    assert tuple(one.blocks for one in validation.by_blocks) == SWEEP_BLOCKS
    assert validation.by_method[0].auc == validation.by_feature_count[-1].auc == validation.auc
    assert all(one.auc > 0.8 for one in validation.by_method + validation.by_blocks)


def test_repeats_fall_as_failures_grow_and_effort_leaves_the_stored_model_alone(ctq, line):
    assert [
        ctq(line | {"fail": np.arange(300) < count}, repeats=None).result.validation.repeats
        for count in (20, 150)
    ] == [4, 2]
    thin, full = (ctq(line, trees=200, validation_effort=effort) for effort in (0.2, 1))
    assert (
        thin.result.validation.auc
        != full.result.validation.auc
        == pytest.approx(thin.result.validation.auc, abs=0.015)
    )
    assert len(thin.models[thin.result.model_id].scorer.forest.roots) == 200


def test_the_curves_agree_with_the_figures(ctq, line):
    result = ctq(line, repeats=3).result
    false_alarms, recalls = np.array([[one.false_alarm_rate, one.recall] for one in result.validation.roc]).T
    assert np.trapezoid(recalls, false_alarms) == pytest.approx(result.validation.auc, abs=0.002)
    assert np.interp(0.1, false_alarms, recalls) == pytest.approx(result.validation.recall, abs=0.02)
    assert result.validation.precision_recall[-1].recall == 1


def test_a_log_without_times_does_not_blame_sensors_that_merely_drift(ctq):
    found, blind = (ctq(undated_drift_noise(0), drift=drift, trees=10) for drift in (None, False))
    assert blind.result.selected and not found.result.selected
    assert "drift_found" in {notice.code for notice in found.notices} and found.result.validation.future


@pytest.mark.parametrize("by", ["fail", "s0"])
def test_a_sorted_table_is_not_taken_to_drift(ctq, line, by):
    rows = np.argsort(line[by], kind="stable")
    result = ctq({name: cells[rows] for name, cells in line.items()}, trees=10).result
    assert result.selected == ["s0"] and result.validation.future is None


def test_order_and_cores_change_nothing(ctq, line):
    rows = np.random.default_rng(1).permutation(300)
    with using_cores(2):
        reordered = ctq({name: line[name][rows] for name in reversed(line)})
    assert numbers(reordered) == numbers(ctq(line))


def test_units_change_nothing(ctq, line):
    first, second = ctq(line).result, ctq(line | {"s0": 101_325 + line["s0"], "s1": 1e-9 * line["s1"]}).result
    assert [one.name for one in first.ranking] == [one.name for one in second.ranking]
    assert first.validation.auc == pytest.approx(second.validation.auc, abs=1e-3)


def test_progress_rises_in_small_steps(line):
    seen = []
    request = KIND.request(outcome={"name": "fail"}, trees=10, bootstrap_samples=2)
    KIND.run(Inputs(Table.of(line)), request, seen.append)
    steps = np.diff([0, *seen, 1])
    assert 0 <= steps.min() <= steps.max() < 0.1
