import json

import numpy as np
import pytest
import statsmodels.api as sm

from benchmarks.processes import camel, factor_names, latin_hypercube, table_of
from benchmarks.samples import sample_of
from benchmarks.studies.screening import OTHER_CASES, PAPER_GRID, kept_by
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.parallel import using_cores
from setpoint.models_core.domain.table import Table
from setpoint.models_core.gp.runs import Runs
from setpoint.models_core.screening import elimination, rules
from setpoint.models_core.screening.candidates import Candidates
from setpoint.models_core.screening.stepwise import stepwise_columns
from tests.support import EXAMPLES, analyse, clean_table, codes, message, named

both_rules = pytest.mark.parametrize("rule", ["evidence", "lack_of_fit"])
QUICK = {"method": "polynomial", "order": "linear"}
UNSATURATED = [case for case in OTHER_CASES if "Plackett" not in case.name]


def example(name, **changes):
    request = json.loads((EXAMPLES / f"{name}.json").read_text(encoding="utf-8"))
    return analyse("screen", clean_table(EXAMPLES / f"{name}.csv"), **request | changes)


def screen(table, factors, **request):
    return analyse(
        "screen", table, **{"factors": named(*factors), "responses": named("y"), "model": QUICK} | request
    )


def runs(points=40, factors=4, replicates=2, seed=0):
    """Settings, and standard normal noise for them."""
    rng = np.random.default_rng(seed)
    u = np.repeat(latin_hypercube(points, factors, rng), replicates, axis=0)
    return u, rng.standard_normal(len(u))


@both_rules
def test_printing_example_gives_models_that_optimize_accepts(rule):
    outcome = example("simulated_3d_printing", rule=rule)
    result, (warp, flash) = outcome.result, outcome.result.responses
    assert warp.significant == ["layer_height", "nozzle_temperature", "bed_temperature"]
    assert flash.significant == ["print_speed", "nozzle_temperature"]
    assert result.removable == ["infill", "cooling_time"]
    assert flash.factors[0].name == "nozzle_temperature"
    assert flash.lack_of_fit.anova[1].df == 50
    assert all(len(row) == len(sheet.columns) for sheet in result.sheets() for row in sheet.rows)
    for each in result, flash:
        best = analyse("optimize", stored=outcome.models[each.model_id]).result
        assert list(best.setting) == each.significant
        assert best.probability > 0.9


def test_a_small_quadratic_design_keeps_its_real_factors():
    outcome = example("polymer")
    conversion, activity = outcome.result.responses
    assert conversion.removable == []
    assert activity.removable == ["temperature"]
    assert "few_runs" in codes(outcome)


@pytest.mark.parametrize(
    "case", [*PAPER_GRID["camel"][::2], PAPER_GRID["piston"][1], *UNSATURATED], ids=lambda case: case.name
)
def test_the_default_rule_is_usually_right(case):
    repeats = 3 if "200 runs" in case.name else 10
    right = [case.score(kept_by("evidence", sample))[0] for sample, *_ in case.draws(repeats)]
    assert np.mean(right) >= 0.7


@both_rules
def test_noise_gives_no_factor_and_no_model(rule):
    u, noise = runs()
    outcome = screen(table_of(u, y=noise), factor_names(4), rule=rule)
    assert (outcome.result.significant, outcome.result.model_id, outcome.models) == ([], None, {})
    assert "No factor" in outcome.result.summary


@both_rules
def test_same_answer_in_any_units_and_order(rule):
    u, noise = runs()
    y, order = camel(u) + noise, np.random.default_rng(0).permutation(len(u))
    first = screen(table_of(u, y=y), factor_names(4), rule=rule).result.responses[0]
    other = screen(table_of(1e5 + 7 * u[order], y=1e-9 * y[order]), factor_names(4)[::-1], rule=rule)
    for ours, theirs in zip(first.factors, other.result.responses[0].factors, strict=True):
        assert vars(ours) == pytest.approx(vars(theirs), abs=1e-4)


@both_rules
def test_categorical_factors(rule):
    u, noise = runs(points=48, factors=2)
    tool, shift = np.repeat(np.arange(48) % 3, 2), np.repeat(np.arange(48) // 12, 2)
    labels = {"tool": np.array(list("ABC"))[tool], "shift": np.array(list("WXYZ"))[shift]}
    table = table_of(u, **labels, y=np.sin(5 * u[:, 0]) + (tool == 1) + 0.15 * noise)
    assert screen(table, ["x1", "x2", *labels], rule=rule).result.significant == ["x1", "tool"]


@both_rules
def test_a_shift_between_complete_blocks_hides_nothing(rule):
    u, noise = runs()
    day = np.arange(len(u)) % 2
    table = table_of(u, day=day, y=np.sin(5 * u[:, 0]) + 30 * day + 0.2 * noise)
    response = screen(table, factor_names(4), rule=rule, block="day").result.responses[0]
    assert response.significant == ["x1"]
    pure_error = response.lack_of_fit.anova[1]
    assert (pure_error.df, pure_error.mean_square) == (39, pytest.approx(0.04, rel=0.4))


def test_a_factor_that_only_follows_the_blocks_is_not_blamed():
    u, noise = runs(points=60, replicates=1)
    day = (u[:, 1] + 0.2 * u[:, 3] > 0.6).astype(float)
    table = table_of(u, day=day, y=u[:, 0] + 3 * day + 0.1 * noise)
    assert screen(table, factor_names(4), block="day").result.significant == ["x1"]


def test_a_transform_is_screened_on_its_own_scale():
    u, noise = runs(points=60, replicates=1)
    table = table_of(u, y=np.exp(12 * u[:, 0] + u[:, 1] + 0.2 * noise))
    outcome = screen(table, factor_names(4), responses=[{"name": "y", "transform": "log"}])
    assert outcome.result.significant == ["x1", "x2"]


def test_a_factor_that_acts_as_a_fast_wave_is_found():
    u, noise = runs(points=50, replicates=1)
    table = table_of(u, y=10 * u[:, 0] + 1.5 * np.sin(19 * u[:, 1]) + 0.5 * noise)
    assert screen(table, factor_names(4)).result.significant == ["x1", "x2"]


@pytest.mark.parametrize(
    "mean",
    [lambda u: 4 * u[:, 0] + 0.4 * np.cos(12 * u[:, 3]), lambda u: camel(u) + 0.5 * u[:, 2], lambda u: 0],
)
def test_scouting_on_a_third_of_the_settings_changes_no_verdict(mean, monkeypatch):
    rng = np.random.default_rng(3)
    u = latin_hypercube(240, 4, rng)
    runs = Runs.of(sample_of(u, mean(u) + 0.5 * rng.standard_normal(len(u))))
    plain = elimination.Elimination(runs)
    monkeypatch.setattr(elimination, "MANY_SETTINGS", len(u))
    scouted = elimination.Elimination(runs)
    assert scouted.search().factors == plain.search().factors
    assert scouted.evidence(scouted.search()) == pytest.approx(
        plain.evidence(plain.search()), abs=1.5, rel=0.02
    )


def test_an_error_that_replicates_share_is_not_blamed_on_factors():
    u, noise = runs(points=50, factors=6, replicates=3)
    outcomes = [
        screen(table_of(u, y=camel(u) + 0.5 * np.repeat(set_ups, 3) + 0.1 * noise), factor_names(6))
        for set_ups in np.random.default_rng(1).standard_normal((4, 50))
    ]
    assert [outcome.result.significant for outcome in outcomes] == [["x1", "x2"]] * 4
    assert any("one set-up" in message(outcome, "shared_error") for outcome in outcomes)


@both_rules
def test_same_numbers_on_several_cores(rule):
    u, noise = runs(points=220)
    table = table_of(u, y=camel(u) + noise)
    alone = screen(table, factor_names(4), rule=rule).result.responses[0]
    with using_cores(3):
        shared = screen(table, factor_names(4), rule=rule).result.responses[0]
    assert shared.replace(model_id=alone.model_id) == alone


def test_twin_factors_are_both_kept():
    u, noise = runs()
    outcome = screen(table_of(u, twin=2 * u[:, 0], y=np.sin(5 * u[:, 0]) + 0.2 * noise), ["x1", "x2", "twin"])
    assert outcome.result.significant == ["x1", "twin"]
    assert "'twin'" in message(outcome, "confounded_factors")


def test_without_replicates_close_runs_stand_in_for_them():
    u, noise = runs(points=80, replicates=1)
    outcome = screen(table_of(u, y=np.sin(5 * u[:, 0]) + 0.2 * noise), factor_names(4))
    assert outcome.result.significant == ["x1"]
    assert "near_replicates" in codes(outcome)
    assert outcome.result.responses[0].lack_of_fit.anova[1].mean_square == pytest.approx(0.04, rel=0.6)


@pytest.mark.parametrize(("replicates", "words"), [(1, "no replicates"), (3, "zero pure error")])
def test_lack_of_fit_rule_says_why_it_cannot_run(replicates, words):
    u, _ = runs(replicates=replicates)
    table = table_of(u, y=camel(u))
    with pytest.raises(InputError, match=f"{words}.*`rule: evidence`"):
        screen(table, factor_names(4), rule="lack_of_fit")
    assert screen(table, factor_names(4)).result.significant == ["x1", "x2"]


def test_lack_of_fit_rule_keeps_everything_when_a_factor_is_missing():
    u, noise = runs()
    hidden = np.repeat(np.random.default_rng(1).standard_normal(40), 2)
    outcome = screen(table_of(u, y=hidden + 0.05 * noise), factor_names(4), rule="lack_of_fit")
    assert outcome.result.removable == []
    assert "even with every factor" in message(outcome, "lack_of_fit")


def test_a_long_history_is_screened_on_a_part(monkeypatch):
    monkeypatch.setattr(rules, "MOST_POINTS", 100)
    u, noise = runs(points=600, replicates=1)
    outcome = screen(table_of(u, y=camel(u) + 0.5 * noise), factor_names(4))
    assert outcome.result.significant == ["x1", "x2"]
    assert "100 of its 600" in message(outcome, "screened_on_subset")
    assert len(outcome.models[outcome.result.model_id].runs) == 600


def test_a_model_that_cannot_be_fitted_does_not_lose_the_screening():
    u, noise = runs()
    model = {"method": "polynomial", "terms": [["x1"], ["x4"]]}
    outcome = screen(table_of(u, y=u[:, 0] + 0.1 * noise), factor_names(4), model=model)
    assert (outcome.result.significant, outcome.result.model_id) == (["x1"], None)
    assert "x4" in message(outcome, "no_reduced_model")


def test_too_few_runs_are_refused():
    with pytest.raises(InputError, match="at least 5 runs"):
        screen(Table.of({"a": [0, 1, 0, 1], "y": [1, 2, 3, 5]}), ["a"])


@pytest.mark.parametrize("seed", range(5))
def test_stepwise_ends_where_statsmodels_would_change_nothing(seed):
    u, noise = runs(seed=seed)
    candidates = Candidates(sample_of(u, camel(u) + noise))
    basis, y = candidates.basis("quadratic"), candidates.sample.y
    columns, inside = basis(candidates.sample.x), stepwise_columns(candidates, basis)
    assert sm.OLS(y, columns[:, inside]).fit().pvalues[1:].max() <= 0.10
    for outside in columns[:, ~inside].T:
        assert sm.OLS(y, np.column_stack([columns[:, inside], outside])).fit().pvalues[-1] >= 0.05


@pytest.mark.parametrize("wave", [0, 0.5])
def test_giving_up_steep_entries_early_leaves_the_evidence_as_it_is(wave, monkeypatch):
    rng = np.random.default_rng(4)
    u = latin_hypercube(60, 4, rng)
    runs = Runs.of(sample_of(u, 3 * u[:, 0] + wave * np.cos(14 * u[:, 1]) + 0.2 * rng.standard_normal(60)))

    def evidence():
        search = elimination.Elimination(runs)
        return search.evidence(search.search())

    quick = evidence()
    monkeypatch.setattr(
        elimination.Elimination, "_challenge", lambda own, kept, start, _: own._tune(kept, start)
    )
    assert quick == pytest.approx(evidence(), abs=0.5)
    assert (quick[1] > elimination.THRESHOLD) == bool(wave)


def test_a_factor_that_changes_only_the_spread_is_kept_and_named_as_such():
    exact = 0
    for seed in range(6):
        u, noise = runs(points=150, replicates=1, seed=seed)
        table = table_of(u, y=5 * u[:, 0] + np.exp(2.5 * u[:, 2] - 2) * noise)
        result = screen(table, factor_names(4)).result
        assert "x3" not in result.removable
        if result.summary.startswith("'y' depends on 'x1', and changes its spread with 'x3'."):
            assert [each.name for each in result.responses[0].factors if each.spread_only] == ["x3"]
            exact += 1
    assert exact >= 4
