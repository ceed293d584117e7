import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

from benchmarks.studies.confirmation import rates
from setpoint.models_core.domain.factors import FactorSpec
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.table import Table
from tests.support import EXAMPLES, analyse, clean_table, codes, message

POLYMER = clean_table(EXAMPLES / "polymer.csv")
REQUEST = json.loads((EXAMPLES / "polymer.json").read_text(encoding="utf-8")) | {
    "model": {"method": "polynomial"}
}
CENTRE = {"time": 45, "temperature": 85, "catalyst": 2.5}
GOOD = {"time": 42.6, "temperature": 90.8, "catalyst": 2.27}


@pytest.fixture(scope="module")
def model():
    return next(iter(analyse("optimize", POLYMER, **REQUEST).models.values()))


def parts(*pairs):
    return [{"conversion": conversion, "activity": activity} for conversion, activity in pairs]


def production(model, count=300, shift=0.0, jitter=0.0):
    """Simulated from the model itself. Activity moves by `shift` from row 201."""
    rng = np.random.default_rng(0)
    x = model.space.encode([GOOD]) + jitter * rng.standard_normal((count, 3))
    forecast = model.predictive.held_still.at(x)
    conversion, activity = forecast.mean + forecast.sd * rng.standard_normal((2, count))
    settings = dict(zip(GOOD, model.space.to_natural(x).T, strict=True))
    return settings | {"conversion": conversion, "activity": activity + shift * (np.arange(count) >= 200)}


def test_runs_that_match_the_model_can_miss_the_limits():
    result = analyse(
        "confirm", POLYMER, **REQUEST, setting=CENTRE, observations=parts((79, 60.4), (82, 60.6))
    ).result
    assert (result.model_agrees, result.in_spec, result.good_parts, result.drifted) == (True, False, 0, None)


def test_runs_within_the_limits_can_contradict_the_model(model):
    setting = {"time": 50, "temperature": 85, "catalyst": 3}
    result = analyse(
        "confirm", stored=model, setting=setting, observations=parts((94, 57), (92, 58), (95, 57.5))
    ).result
    assert (result.model_agrees, result.in_spec) == (False, True)
    assert [each.findings for each in result.responses] == [[], ["shift"]]
    assert result.conformance_lower == pytest.approx(0.05 ** (1 / 3))


def test_the_p_values_are_the_textbooks(model):
    new = np.array([55.1, 59.0, 56.2, 52.4])
    observations = [{"activity": value} for value in new.tolist()]
    outcome = analyse("confirm", stored=model, setting=GOOD, observations=observations)
    (found,) = outcome.result.responses
    formula = (
        "activity ~ (time + temperature + catalyst)**2 + I(time**2) + I(temperature**2) + I(catalyst**2)"
    )
    fit = smf.ols(formula, pd.DataFrame(POLYMER.values)).fit()
    at = fit.get_prediction(pd.DataFrame([GOOD]))
    t = (new.mean() - at.predicted_mean[0]) / np.sqrt(at.se_mean[0] ** 2 + fit.scale / 4)
    assert found.shift_p_value == pytest.approx(2 * stats.t.sf(abs(t), 10))
    assert found.scatter_p_value == pytest.approx(stats.f.sf(new.var(ddof=1) / fit.scale, 3, 10))
    assert "'conversion' is missing in every row" in message(outcome, "missing_response")


def test_a_limit_that_was_never_measured_is_not_passed(model):
    assert (
        analyse("confirm", stored=model, setting=GOOD, observations=[{"activity": 57}]).result.in_spec is None
    )


def test_false_alarms_are_rare_and_real_changes_are_found():
    for name, rate in rates(40):
        assert rate <= 0.15 if "no change" in name else rate >= 0.6, name


def test_steady_production_has_not_drifted(model):
    result = analyse("confirm", Table.of(production(model, 3000)), model).result
    assert (result.drifted, result.parts) == (False, 3000)
    assert len(result.responses[0].chart.rows) == 500


def test_the_predicted_conformance_is_that_of_all_the_parts_counted(model):
    # Two settings take turns in a rhythm that an even selection of the rows would miss.
    x = model.space.encode([GOOD, CENTRE])[np.arange(999) % 2]
    rows = dict(zip(GOOD, model.space.to_natural(x).T, strict=True))
    rows |= dict(zip(model.predictive.names, model.predictive.at(x).mean, strict=True))
    rows["activity"][1:400:2] = np.nan
    result = analyse("confirm", Table.of(rows), model).result
    assert result.parts == 799
    assert result.probability == pytest.approx(model.predictive.probability(x[:2]) @ [500, 299] / 799)


def test_the_models_notices_are_not_taken_for_the_new_rows(model):
    outcome = analyse("confirm", Table.of(production(model, 20)), model)
    assert message(outcome, "lack_of_fit").startswith("In the runs behind the model: ")


def test_a_step_is_placed_in_time_whatever_the_order_of_the_rows(model):
    rows = production(model, shift=2.0) | {"stamp": np.datetime64("2026-01-01") + np.arange(300)}
    backwards = Table.of({name: column[::-1] for name, column in rows.items()})
    found = analyse("confirm", Table.of(rows), model).result
    assert found.drifted
    assert found.responses[0].agrees
    assert found.responses[1].change_row == pytest.approx(201, abs=3)
    assert (
        analyse("confirm", backwards, model, time="stamp").result.responses[1].change_row
        == 301 - found.responses[1].change_row
    )


def test_wander_counts_for_set_points_and_not_for_readings(model):
    rows = production(model, jitter=0.7)
    input_noise = [
        {"name": name, "sd": 0.7 * half}
        for name, half in zip(GOOD, model.space.half_ranges.tolist(), strict=True)
    ]

    wandering = model.amended([FactorSpec(**each) for each in input_noise])

    def scatter(**request):
        return analyse("confirm", Table.of(rows), model, **request).result.responses[1].scatter_ratio

    sds = [
        predictive.at(model.space.encode([GOOD])).sd[1, 0]
        for predictive in (wandering.predictive, model.predictive)
    ]
    assert scatter(setting=GOOD) == pytest.approx(sds[0] / sds[1], rel=0.12)
    assert scatter(setting=GOOD, factors=input_noise) == pytest.approx(1, abs=0.15)
    assert scatter(factors=input_noise, measured_settings=True) == scatter()


def test_a_transformed_response_is_judged_on_its_own_scale():
    request = REQUEST | {"responses": [{"name": "conversion", "transform": {"type": "log"}}]}
    for value, agrees in ((80, True), (0, False)):
        outcome = analyse(
            "confirm", POLYMER, **request, setting=CENTRE, observations=[{"conversion": value}] * 2
        )
        assert (outcome.result.model_agrees, outcome.result.in_spec) == (agrees, None)


def test_kriging_is_confirmed_too_and_a_far_setting_is_flagged():
    request = REQUEST | {"model": {"method": "kriging"}, "observations": parts((80, 60))}
    assert analyse("confirm", POLYMER, **request, setting=CENTRE).result.model_agrees
    assert "extrapolated" in codes(analyse("confirm", POLYMER, **request, setting=CENTRE | {"time": 90}))


@pytest.mark.parametrize(
    ("table", "change", "code"),
    [
        (None, {"setting": GOOD}, "missing_option"),
        (None, {"setting": GOOD, "observations": [{"activty": 1}]}, "unknown_response"),
        (None, {"setting": GOOD, "observations": [{"activity": None}]}, "too_few_runs"),
        (None, {"setting": {"time": 45}, "observations": [{"activity": 1}]}, "missing_factor"),
        ({"activity": [57.0]}, {}, "missing_factor"),
        ({"other": [57.0]}, {"setting": GOOD}, "too_few_runs"),
        ({"activity": [57.0], "lot": ["a"]}, {"setting": GOOD, "time": "lot"}, "not_numeric"),
        ({"activity": [57.0]}, {"setting": GOOD, "observations": [{"activity": 1}]}, "conflicting_sources"),
    ],
)
def test_bad_input_is_named(model, table, change, code):
    with pytest.raises(InputError) as refusal:
        analyse("confirm", table and Table.of(table), model, **change)
    assert refusal.value.code == code
