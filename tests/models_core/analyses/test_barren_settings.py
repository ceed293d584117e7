from itertools import product

import numpy as np
import pytest

from setpoint.models_core.domain.model import PredictRequest
from setpoint.models_core.domain.table import Table
from setpoint.models_core.stored import load_model
from tests.support import analyse, codes, message

CUBE = np.array(list(product([-1.0, 1.0], repeat=3)))
CORNER = 7
HIGHEST = [{"name": "y", "goal": "maximize"}]


def composite(axial=1.682):
    return np.vstack([CUBE, axial * np.eye(3), -axial * np.eye(3), np.zeros((6, 3))])


def rising(x, seed=0):
    return 50 + 4 * x.sum(axis=1) + np.random.default_rng(seed).normal(0, 1, len(x))


def run(x, y, kind="optimize", responses=HIGHEST, more=None, **options):
    columns = dict(zip("abc", x.T, strict=False)) | (more or {})
    options.setdefault("factors", list(columns))
    return analyse(kind, Table.of(columns | {"y": y}), responses=responses, **options)


def outside(outcome, *points):
    model = load_model(outcome.models[outcome.result.model_id].model_dump_json())
    request = PredictRequest(points=[dict(zip(model.space.names, each, strict=True)) for each in points])
    return [each.extrapolated for each in model.predict(request).predictions]


@pytest.mark.parametrize("nothing", [np.nan, 0])
@pytest.mark.parametrize("axial", [1, 1.682])
def test_the_corner_that_gave_no_value_is_cut_off_at_the_other_runs(axial, nothing):
    x = composite(axial)
    y = rising(x)
    y[CORNER] = nothing
    outcome = run(x, y)
    assert sum(outcome.result.setting.values()) == pytest.approx(axial, abs=0.01)
    assert not outcome.result.extrapolated
    assert "row 8 " in message(outcome, "no_value_region")
    assert "gave no value" in message(outcome, "held_by_region")
    assert outside(outcome, *x.tolist()) == [row == CORNER for row in range(len(x))]
    assert run(x, y, region="box").result.extrapolated


def test_an_excluded_row_is_not_held_against_its_setting():
    x = composite()
    y = rising(x)
    y[CORNER] = np.nan
    outcome = run(x, y, exclude_rows=[CORNER + 1])
    assert "no_value_region" not in codes(outcome)
    assert sum(outcome.result.setting.values()) > 2.5


@pytest.mark.parametrize("jitter", [0, 0.01])
def test_a_blank_among_replicates_changes_nothing(jitter):
    x = np.tile(CUBE, (2, 1)) + np.random.default_rng(1).normal(0, jitter, (16, 3))
    y = rising(x)
    y[CORNER] = np.nan
    blank = run(x, y)
    assert "no_value_region" not in codes(blank)
    assert blank.result.setting == run(x, y, exclude_rows=[CORNER + 1]).result.setting
    y[CORNER + 8] = np.nan
    assert sum(run(x, y).result.setting.values()) < 1.1


@pytest.mark.parametrize("share", [0.01, 0.2, 0.8])
def test_scattered_blanks_in_history_change_nothing(share):
    rng = np.random.default_rng(2)
    x = rng.normal(0, 1, (600, 3))
    y = np.where(rng.random(600) < share, np.nan, rising(x))
    assert "no_value_region" not in codes(run(x, y, "fit", model="linear"))


def test_a_short_outage_of_the_gauge_in_drifting_history_changes_nothing():
    x = np.random.default_rng(6).normal(0, 0.1, (500, 3)).cumsum(axis=0)
    for start in range(20, 500, 100):
        y = rising(x)
        y[start : start + 6] = np.nan
        assert "no_value_region" not in codes(run(x, y, "fit", model="linear"))


def test_a_cluster_of_blanks_in_history_is_kept_away_from():
    x = np.random.default_rng(3).uniform(-1, 1, (600, 3))
    outcome = run(x, np.where(x.sum(axis=1) > 1.5, np.nan, rising(x)), model="linear")
    assert 1.3 < sum(outcome.result.setting.values()) < 1.6
    assert "no_value_region" in codes(outcome)


@pytest.mark.parametrize("kind", ["optimize", "window", "next-runs"])
def test_a_setting_amid_good_ones_gets_a_hole(kind):
    x = np.tile(np.array(list(product([-2.0, -1, 0, 1, 2], repeat=2))), (2, 1))
    y = 50 - (x**2).sum(axis=1) + np.random.default_rng(4).normal(0, 0.3, len(x))
    y[~x.any(axis=1)] = np.nan
    outcome = run(x, y, kind, [{"name": "y", "lower": 47, "goal": "maximize"}])
    result = outcome.result
    if kind == "window":
        settings = [[np.clip(0, each.low, each.high) for each in result.ranges]]
    else:
        settings = [list(each.setting.values()) for each in getattr(result, "runs", [result])]
    assert np.linalg.norm(settings, axis=1).min() > 0.499
    assert outside(outcome, [0, 0], [0.3, 0], [1, 0]) == [True, True, False]


def test_a_corner_may_fail_at_one_level_only():
    x, tool = np.tile(CUBE, (2, 1)), ["new"] * 8 + ["old"] * 8
    y = rising(x) + 3 * (np.arange(16) < 8)
    y[CORNER] = np.nan
    outcome = run(x, y, more={"tool": tool})
    assert outside(outcome, [1, 1, 1, "new"], [1, 1, 1, "old"]) == [True, False]
    assert not outcome.result.extrapolated


def test_one_response_is_enough_unless_it_was_only_sampled():
    x = composite()
    both = [*HIGHEST, {"name": "z", "lower": 0}]

    def fit(blank):
        z = np.where(np.isin(np.arange(20), blank), np.nan, rising(x, 5))
        return codes(run(x, rising(x), "fit", both, {"z": z}, factors=list("abc")))

    assert "no_value_region" in fit([CORNER])
    assert "no_value_region" not in fit(range(8, 19))


def test_neither_next_runs_nor_their_path_lead_into_the_corner():
    x = composite()
    y = rising(x) + 3 * x[:, 0]
    y[CORNER] = np.nan
    factors = [{"name": name, "low": -2, "high": 2} for name in "abc"]
    result = run(x, y, "next-runs", factors=factors).result
    assert result.path
    for setting in [*result.path, *(each.setting for each in result.runs)]:
        assert sum(setting.values()) < 1.683
