"""Published analyses of public experiments."""

from itertools import combinations

import numpy as np
import pytest

from tests.support import analyse, clean_table, message, named

QUADRATIC = {"method": "polynomial"}


def anova(fit):
    return {row.source: row for row in fit.least_squares.anova}


def test_chemreact_with_blocks(reference_data):
    table = clean_table(reference_data / "chemreact.csv")
    request = {"factors": named("Time", "Temp"), "responses": named("Yield"), "block": "Block"}
    [fit] = analyse("fit", table, **request, model=QUADRATIC).result.responses
    assert [fit.r2, fit.lack_of_fit.f, fit.lack_of_fit.p_value] == pytest.approx(
        [0.9981, 0.5307, 0.6851], abs=5e-5
    )
    assert fit.stationary_point.nature == "maximum"
    assert fit.stationary_point.setting == pytest.approx({"Time": 86.86148, "Temp": 176.67190}, abs=1e-5)


@pytest.mark.parametrize("method", ["auto", "polynomial", "mrr1", "mrr2", "kriging"])
def test_predictions_average_over_blocks(reference_data, method):
    table = clean_table(reference_data / "chemreact.csv")
    request = {"factors": [{"name": "Time", "fixed": 85}, {"name": "Temp", "fixed": 175}], "block": "Block"}
    result = analyse(
        "optimize", table, **request, responses=[{"name": "Yield", "lower": 80}], model=method
    ).result
    # The centre points average 84.07 in one block and 79.67 in the other.
    assert result.responses[0].mean == pytest.approx(81.87, abs=0.25)


def test_chemical_process(reference_data):
    table = clean_table(reference_data / "chemical_process_ccd.csv")
    result = analyse(
        "fit", table, factors=named("time", "temperature"), responses=named("yield"), model=QUADRATIC
    ).result
    assert [(each.centre, each.half_range) for each in result.coding] == [(85, 5), (175, 5)]
    coded = (np.array(list(result.responses[0].stationary_point.setting.values())) - [85, 175]) / 5
    assert coded == pytest.approx([0.38923, 0.30585], abs=1e-5)


def test_ceramic(reference_data):
    table = clean_table(reference_data / "nist_ceramic.csv")
    names = table.names[:5]
    model = QUADRATIC | {"terms": [list(term) for size in (1, 2, 3) for term in combinations(names, size)]}
    [fit] = analyse(
        "fit", table, factors=named(*names), responses=named("strength"), model=model
    ).result.responses
    assert [fit.r2, fit.rmse, anova(fit)["direction"].f] == pytest.approx(
        [0.9951266, 17.81632, 992.790], rel=1e-6
    )


def test_insulation_with_a_categorical_factor(reference_data):
    table = clean_table(reference_data / "as-saved" / "minitab_factorial_insulation.csv")
    request = {"factors": named("Material", "InjPress", "InjTemp"), "responses": named("Strength")}
    [fit] = analyse("fit", table, **request, model=QUADRATIC | {"order": "interactions"}).result.responses
    assert anova(fit)["Model"].f == pytest.approx(6.021635, abs=1e-6)


def test_real_typing_errors_are_named(reference_data):
    table = clean_table(reference_data / "as-saved" / "r_export_typos_polymer.csv")
    outcome = analyse(
        "fit", table, factors=named("time", "temp", "catalyst"), responses=named("conversion", "activity")
    )
    assert "'conversion' in row 17 (35)" in message(outcome, "outlier") + message(outcome, "influential_run")
    assert "'activity' in row 20 (38.9)" in message(outcome, "wild_value")
    assert [fit.runs for fit in outcome.result.responses] == [20, 19]


def test_sheet_metal_has_a_valid_covariance_everywhere(reference_data):
    table = clean_table(reference_data / "sheet_metal_replicated.csv")
    responses = [{"name": name, "spread": {}} for name in ("Y1", "Y2")]
    [model] = analyse("fit", table, factors=named("X1", "X2"), responses=responses).models.values()
    covariances = model.predictive.at(np.random.default_rng(0).uniform(-3, 3, (200, 2))).covariance()
    assert (np.linalg.eigvalsh(covariances) > 0).all()
