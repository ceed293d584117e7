"""Lots, set-ups, whole plots and drift."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from benchmarks.processes import central_composite, table_of
from benchmarks.samples import sample_of
from benchmarks.sparse_processes import factorial
from benchmarks.studies.real_series import SERIES
from benchmarks.studies.shared_error import (
    SIMULATIONS,
    autoregressive,
    blocks,
    drift,
    flat,
    lots,
    machines,
    quadratic,
)
from benchmarks.truth import Case, trials
from setpoint.models_core.domain.model import PredictRequest
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.table import Table
from setpoint.models_core.surfaces.validation import folds_of, held_out
from tests.models_core.linear.test_active_factors import effects
from tests.support import analyse, clean_table, codes, message


def components(case, **options):
    [fit] = case.run("fit", **options).result.responses
    return {each.name: each.sd for each in fit.variance_components}


def model_of(outcome):
    return outcome.models[outcome.result.model_id]


@pytest.mark.parametrize(
    "name", ["6 blocks of sd 1.5, column", "6 blocks of sd 0, named", "25 lots, hidden", "Drift, no effect"]
)
def test_the_quote_comes_true(name):
    quoted, true, _ = trials(SIMULATIONS[name], 16).mean(axis=0)
    # With one setting in each lot, the quote also allows for a curve that the lots may hide.
    assert (-0.17 if "lots" in name else -0.13) < quoted - true < 0.1


@pytest.mark.parametrize(("told", "name"), [("named", "lot"), ("column", "lot"), ("hidden", "set_up")])
def test_lots_are_found_however_they_are_told(told, name):
    case = lots(1.5, told, np.random.default_rng(3))
    assert components(case) == {name: pytest.approx(1.5, rel=0.35), "part": pytest.approx(0.5, rel=0.15)}
    assert list(components(case, group=[], drift=False)) == ["part"]
    assert "not the setting, limits the yield" in message(case.run(), "limited_by_shared_error")


@pytest.mark.parametrize(
    "method",
    [
        "quadratic",
        "kriging",
        "local_linear",
        "mrr1",
        "mrr2",
        "rbf",
        "lssvr",
        {"method": "ensemble", "rule": "bma"},
    ],
)
def test_every_method_counts_the_error_of_a_new_block(method):
    case = blocks(6, 3, "named", np.random.default_rng(0))
    y = case.columns["y"] - quadratic(case.x)
    model = model_of(case.run("fit", model=method))
    forecast = model.predictive.at(model.space.to_coded(np.zeros((1, 3))))
    assert forecast.sd[0, 0] == pytest.approx(y.std(), rel=0.3)
    # Six blocks leave their mean, and so the surface's level, this unsure.
    assert forecast.model_variance.item() > 0.6 * y.var() / 6


def test_several_parts_from_one_set_up_do_not_pass_for_separate_runs():
    rng, settings, misses = np.random.default_rng(0), central_composite()[:15], []
    u = np.repeat(settings, 5, axis=0)
    for _ in range(30):
        y = 3 * u[:, 0] + np.repeat(rng.standard_normal(15), 5) + 0.3 * rng.standard_normal(75)
        model = model_of(Case(u, {"y": y}, {}, None).run("fit"))
        forecast = model.predictive.at(model.space.to_coded(settings))
        misses.append(
            np.mean((forecast.mean[0] - 3 * settings[:, 0]) ** 2 + 1.09) / np.mean(forecast.scale**2)
        )
    assert 0.7 < np.median(misses) < 1.4


def test_wafers_within_lots_and_a_drift_are_told_apart():
    rng, count = np.random.default_rng(0), 900
    x, lot, wafer = rng.uniform(-1, 1, (count, 3)), np.arange(count) // 15, np.arange(count) // 5
    shared = rng.normal(0, 1.5, 60)[lot] + rng.normal(0, 0.8, 180)[wafer]
    case = Case(x, {"y": rng.normal(quadratic(x) + shared, 0.4), "lot": lot, "wafer": wafer % 3}, {}, None)
    expected = {"lot": 1.5, "wafer": 0.8, "part": 0.4}
    for options in ({"group": ["lot", "wafer"]}, {}):
        assert components(case, **options) == pytest.approx(expected, rel=0.2)
    assert list(components(drift(quadratic, 1.5, rng))) == ["drift", "part"]


def test_sorting_by_the_response_or_adding_grades_changes_nothing():
    rng = np.random.default_rng(0)
    x = rng.normal(0, 0.5, (200, 3))
    y = rng.normal(quadratic(x))
    order = np.argsort(y)
    grades = np.array(list("ABCD"))[np.searchsorted(np.quantile(y, [0.25, 0.5, 0.75]), y)]
    plain, other = (
        Case(x[rows], {"y": y[rows], **more}, {"lower": 11}, None).run().result
        for rows, more in ((slice(None), {}), (order, {"grade": grades[order]}))
    )
    assert other.probability == pytest.approx(plain.probability, abs=1e-6)


def test_a_design_drifts_only_along_a_time_column():
    rng = np.random.default_rng(0)
    x = rng.permutation(np.tile(factorial(3), (5, 1)))
    y = rng.normal(2 * x[:, 0] + np.linspace(-3, 3, 40), 0.3)
    assert list(components(Case(x, {"y": y}, {}, None))) == ["part"]
    timed = Case(x, {"y": y, "Run order": np.arange(40)}, {}, None)
    assert list(components(timed)) == ["drift", "part"]
    # A drift takes up some of the noise too.
    assert 0.1 < components(timed)["part"] < 0.45


@pytest.mark.parametrize("extra", ["date", "expiry", "wear"])
def test_a_column_that_hides_the_order_of_the_rows_does_not_hide_their_drift(extra):
    case = drift(flat, 1.5, np.random.default_rng(0))
    rows = np.arange(len(case.x))
    if extra == "wear":
        case = replace(case, x=np.column_stack([case.x, rows / len(rows)]))
    else:
        days = 4 * rows // len(rows) if extra == "date" else np.random.default_rng(0).permutation(rows)
        case = replace(case, columns=case.columns | {"date": days})
    found = components(case)
    assert found["drift"] > found["part"]


@pytest.mark.parametrize("options", [{"group": "lot"}, {}])
def test_a_coarse_gauge_does_not_hide_the_lots(options):
    rng, lot = np.random.default_rng(0), np.arange(180) // 6
    x = rng.uniform(-1, 1, (30, 3))[lot]
    y = np.round(rng.normal(20 + 3 * x[:, 0] + rng.normal(0, 0.8, 30)[lot], 0.3))
    found = components(Case(x, {"y": y, **({"lot": lot} if options else {})}, {}, None), **options)
    assert np.linalg.norm(list(found.values())) == pytest.approx(0.854, rel=0.3)
    assert found["part"] == pytest.approx(0.3, rel=0.4)


def test_of_crossed_groups_the_stronger_is_taken():
    rng = np.random.default_rng(0)
    x, lot, shift = rng.uniform(-1, 1, (120, 3)), rng.integers(10, size=120), rng.integers(6, size=120)
    y = rng.normal(quadratic(x) + rng.normal(0, 2, 10)[lot] + 1.5 * (shift - 2.5) / 1.7, 0.3)
    outcome = Case(x, {"y": y, "lot": lot, "shift": shift}, {}, None).run("fit")
    assert [each.name for each in outcome.result.responses[0].variance_components] == ["lot", "part"]
    assert "'shift'" in message(outcome, "crossed_groups")


def test_folds_hold_whole_groups_and_history_is_predicted_from_its_past():
    rng = np.random.default_rng(0)
    sample, (lot, _, wander) = sample_of(rng.random((100, 2)), rng.random(100)), effects(rng, 100)
    folds = folds_of(replace(sample, shared=(lot,)), 4)
    assert len(set(zip(lot.levels, folds, strict=True))) == lot.level_count
    folds = folds_of(history := replace(sample, shared=(wander,)), 10)
    assert (np.diff(folds[np.argsort(wander.levels)]) >= 0).all()
    assert held_out(history, folds).mean() == pytest.approx(0.6, abs=0.05)


def test_a_drift_alone_is_no_effect():
    outcome = drift(flat, 1.5, np.random.default_rng(1)).run()
    assert outcome.notices[0].code in ("no_effect", "inconclusive", "not_predictive")
    assert "down the rows" in message(outcome, "drift_found")


def test_the_noisy_machine_is_not_recommended():
    assert "D" not in {machines(np.random.default_rng(seed)).run().result.setting["x2"] for seed in range(8)}


def test_a_split_plot_fits_from_its_own_run_sheet():
    factors = [
        {"name": name, "low": -1, "high": 1, "hard_to_change": name == "oven"} for name in ("oven", "b", "c")
    ]
    sheet = analyse(
        "design", factors=factors, responses=["y"], design={"runs": 32, "whole_plots": 8}
    ).result.sheets()[0]
    columns, rng = (
        dict(zip(sheet.columns, map(np.array, zip(*sheet.rows, strict=True)), strict=True)),
        np.random.default_rng(0),
    )
    columns["y"] = rng.normal(2 * columns["b"] + rng.normal(0, 2, 9)[columns["whole plot"]], 0.3)
    for request in ({}, {"block": "whole plot"}, {"block": "whole plot", "model": "quadratic"}):
        [fit] = analyse(
            "fit", Table.of(columns), factors=["oven", "b", "c"], responses=["y"], **request
        ).result.responses
        tests = {row.source: row for row in fit.mixed_model.anova}
        assert fit.variance_components[0].name == "whole plot"
        assert tests["oven"].error_df < 7 < tests["b"].error_df
        assert tests["b"].p_value < 1e-6 < 0.05 < tests["oven"].p_value


@pytest.mark.parametrize(
    ("file", "request_", "variances", "tests"),
    [
        (
            "ceramic_pipe",
            {"factors": list("ABPQ"), "group": "WP"},
            [1.417646, 0.075634],
            {"A × B": {"p_value": 0.218472}},
        ),
        (
            "cake",
            {"factors": ["recipe", "temperature"], "group": "batch", "model": "linear"},
            [41.798, 20.707],
            {"recipe": {"f": 0.2488, "error_df": 42}},
        ),
        (
            "oxide",
            {"factors": [{"name": "source", "type": "categorical"}], "group": ["lot", "wafer"]},
            [119.893, 35.866, 12.569],
            {"source": {"f": 1.5261, "error_df": 6}},
        ),
    ],
)
def test_published_mixed_models(reference_data, file, request_, variances, tests):
    table = clean_table(reference_data / f"plant/{file}.csv")
    found = analyse("fit", table, responses=table.names[-1:], **request_).result.responses[0].mixed_model
    assert [each.variance for each in found.variances] == pytest.approx(variances, rel=1e-4)
    for row in found.anova:
        expected = tests.get(row.source, {})
        assert {name: getattr(row, name) for name in expected} == pytest.approx(expected, rel=2e-4)
    assert set(tests) <= {row.source for row in found.anova}


@pytest.mark.parametrize("series", [SERIES[2], SERIES[5]], ids=lambda each: each.response)
def test_intervals_cover_later_rows_of_real_history(reference_data, series):
    coverage, _, _, wrong, error, _ = np.mean(
        [series.scores(*split) for split in series.splits(reference_data)], axis=0
    )
    assert (coverage >= 0.88, wrong, error < 1) == (True, 0, True)


def test_a_recipe_heavier_than_any_row_is_not_tested(reference_data):
    table = clean_table(reference_data / "plant/concrete.csv")
    *factors, strength = table.names
    outcome = analyse(
        "optimize",
        table,
        factors=factors,
        responses=[{"name": strength, "goal": "maximize"}],
        model="quadratic",
    )
    heaviest = sum(table.numbers(name) for name in factors[:-1]).max()
    assert sum(outcome.result.setting[name] for name in factors[:-1]) <= heaviest + 1e-3
    heavy = {
        name: table.numbers(name).mean() + 35 * (name not in ("Age", "Superplasticizer")) for name in factors
    }
    assert sum(heavy[name] for name in factors[:-1]) > heaviest
    assert model_of(outcome).predict(PredictRequest(points=[heavy])).predictions[0].extrapolated


@pytest.mark.parametrize("source", ["history", "experiment", "lots"])
def test_confirm_expects_autocorrelation_and_lots(source):
    rng = np.random.default_rng(0)

    def rows(count, shift=0, correlated=True):
        x, lot = rng.normal(0, 0.5, (count, 3)), np.arange(count) // 10
        errors = autoregressive((count,), 0.6 * correlated, rng)
        if source == "lots":
            errors = rng.normal(rng.normal(0, 1, count)[lot], 0.5)
        return table_of(
            x,
            y=quadratic(x) + errors + shift * (np.arange(count) >= count / 2),
            **({"lot": lot} if source == "lots" else {}),
        )

    fit = partial(analyse, "fit", factors=["x1", "x2", "x3"], responses=["y"])
    model = model_of(fit(rows(400, correlated=source == "history")))
    assert sum(analyse("confirm", rows(150), model).result.drifted for _ in range(30)) <= 4
    assert analyse("confirm", rows(150, shift=4), model).result.drifted


def test_bad_groups_and_times_are_named():
    case = lots(1, "column", np.random.default_rng(0))
    with pytest.raises(InputError, match="Did you mean 'lot'"):
        case.run(group="lots")
    with pytest.raises(InputError, match="'x1' is named twice"):
        case.run(group="x1")
    assert "drift_found" not in codes(case.run(drift=False))


def test_lots_blame_no_row_and_do_not_pass_for_no_effect():
    assert not codes(lots(1.5, "named", np.random.default_rng(6)).run()) & {"influential_run", "no_effect"}


def test_lots_are_not_blamed_for_parts_that_a_goal_gives_up():
    rng = np.random.default_rng(0)
    x, lot = rng.random(120), np.arange(120) // 6
    table = Table.of(
        {"x": x, "lot": lot, "y": 10 * x + rng.normal(0, 0.6, 20)[lot] + rng.normal(0, 0.2, 120)}
    )

    def run(lower, **options):
        responses = [{"name": "y", "lower": lower}, {"name": "cost", "formula": "x", "goal": "minimize"}]
        return analyse("optimize", table, factors=["x"], responses=responses, group=["lot"], **options)

    held = run(5)
    assert held.result.probability == pytest.approx(0.95, abs=0.002)
    assert "limited_by_shared_error" not in codes(held) | codes(run(5, objective={"type": "desirability"}))
    assert "limited_by_shared_error" in codes(run(9.3))


@pytest.mark.parametrize("later", [np.arange(2.0, 10), np.full(8, np.nan)], ids=["own blocks", "blank"])
def test_a_few_later_runs_beside_one_large_block_do_not_make_a_good_model_look_useless(later):
    rng = np.random.default_rng(0)
    x = np.vstack([rng.uniform(-1, 1, (32, 3)), rng.uniform(0.7, 1, (8, 3))])
    columns = {"y": rng.normal(x @ [3, 2, -1], 0.3), "block": np.r_[np.ones(32), later]}
    fit = Case(x, columns, {}, np.ones, {"group": "block"}).run("fit").result.responses[0]
    assert fit.cv_rmse < 0.5
    assert {each.group for each in fit.residuals} == set(range(1, 2 + len(np.unique(later))))
