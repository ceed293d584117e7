from itertools import product

import numpy as np
import pytest
from scipy.stats import norm

from setpoint.models_core.domain.model import PredictRequest
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.table import Table
from setpoint.models_core.stored import load_model
from tests.support import analyse, clean_table

NOISE = 0.3
Y = [{"name": "y", "lower": 49, "upper": 51}]


def truth(a, b, humidity):
    """Humidity has no effect at a = 0.5, where b = −0.25 is on target."""
    return 50 + a + 2 * b + 3 * (a - 0.5) * (humidity - 50) / 20


def true_chance(setting, humidity):
    mean = truth(setting["a"], setting["b"], np.asarray(humidity))
    return np.mean(norm.cdf(51, mean, NOISE) - norm.cdf(49, mean, NOISE))


def crossed(seed=0):
    a, b, humidity = np.array(list(product([-1, 0, 1], [-1, 0, 1], [30, 40, 50, 60, 70])), dtype=float).T
    y = truth(a, b, humidity) + np.random.default_rng(seed).normal(0, NOISE, len(a))
    return Table.of({"a": a, "b": b, "humidity": humidity, "y": y})


def factors(**options):
    return ["a", "b", {"name": "humidity", "role": "covariate", **options}]


def model_of(outcome):
    return load_model(outcome.models[outcome.result.model_id].model_dump_json())


def chances(model, *points, **options):
    return [
        each.probability for each in model.predict(PredictRequest(points=list(points), **options)).predictions
    ]


@pytest.fixture(scope="module")
def model():
    return model_of(analyse("fit", crossed(), factors=factors(), responses=Y))


def test_the_robust_setting_is_found_and_the_covariate_is_not_set(model):
    result = analyse("optimize", stored=model).result
    assert result.setting == pytest.approx({"a": 0.5, "b": -0.25}, abs=0.08)
    assert result.covariates == {"humidity": None}
    assert result.probability == pytest.approx(true_chance(result.setting, [30, 40, 50, 60, 70]), abs=0.02)
    assert result.summary.endswith("This is across humidity, which varies as it did in the data.")
    assert result.summary.count("humidity") == 1
    assert not result.extrapolated


def test_the_setting_follows_todays_value(model):
    for today in (30, 70, 75):
        changes = [{"name": "a", "fixed": 0.0}, {"name": "humidity", "fixed": today}]
        outcome = analyse("optimize", stored=model, factors=changes)
        result = outcome.result
        assert truth(**result.setting, humidity=today) == pytest.approx(50, abs=0.3)
        assert result.covariates == {"humidity": today}
        assert result.summary.endswith(f"This is for humidity {today}.")
        assert result.extrapolated == (today == 75)
        assert chances(model_of(outcome), result.setting) == pytest.approx([result.probability])


def test_a_varying_covariate_gives_the_average_over_its_values_in_the_data(model):
    setting = {"a": 0.0, "b": 0.0}
    each = [setting | {"humidity": value} for value in (30, 40, 50, 60, 70)]
    first, *given, last = chances(model, setting, *each, setting | {"humidity": None})
    assert first == last == pytest.approx(np.mean(given), abs=1e-3)
    assert np.ptp(given) > 0.8


def test_a_covariate_with_an_sd_is_normal_about_its_value_or_its_mean(model):
    setting = {"a": 0.0, "b": 0.0}
    plain = model_of(
        analyse("fit", crossed(), factors=["a", "b", {"name": "humidity", "sd": 8}], responses=Y)
    )
    for value, options in ((58, {"fixed": 58}), (50, {})):
        found = chances(model, setting, factors=[{"name": "humidity", "sd": 8, **options}])
        assert found == pytest.approx(chances(plain, setting | {"humidity": value}))


def test_a_stored_model_can_take_the_role_later(model):
    plain = model_of(analyse("fit", crossed(), factors=["a", "b", "humidity"], responses=Y))
    later = analyse("optimize", stored=plain, factors=factors()).result
    assert later.setting == pytest.approx(analyse("optimize", stored=model).result.setting)


@pytest.mark.parametrize("given", [{}, {"humidity": 62.0}])
def test_draws_agree_with_the_integral_beside_wander(model, given):
    setting, wander = {"a": 0.0, "b": 0.0} | given, [{"name": "b", "sd": 0.1}]
    result = analyse("simulate", stored=model, factors=wander, setting=setting, draws=100_000).result
    assert result.probability == pytest.approx(result.integrated_probability, abs=0.006)
    assert result.covariates == {"humidity": given.get("humidity")}
    shares = {each.factor: each.share for each in result.variance_shares}
    assert shares.get("humidity", 0) == pytest.approx(0 if given else 1.125 / (1.125 + 0.04 + 0.09), abs=0.05)


def test_a_window_holds_across_the_covariate_and_gives_it_no_range(model):
    result = analyse("window", stored=model).result
    assert [each.name for each in result.ranges] == list(result.setting) == ["a", "b"]
    for a, b in product(*((each.low, each.high) for each in result.ranges)):
        assert true_chance({"a": a, "b": b}, [30, 40, 50, 60, 70]) > 0.8
    assert result.sheets()[2].rows[0][:2] == ["humidity", "varies as in the data"]


def test_next_runs_leave_the_covariate_to_be_recorded(model):
    result = analyse("next-runs", stored=model, count=3).result
    sheet = result.sheets()[0]
    assert sheet.columns == ["run", "a", "b", "humidity", "y"]
    assert [row[3] for row in sheet.rows] == [None] * 3


def test_a_trade_off_sets_only_controls(model):
    result = analyse("pareto", stored=model, count=3).result
    assert all(list(point.setting) == ["a", "b"] for point in result.points)
    assert "across humidity" in result.summary


def test_confirm_uses_the_covariate_where_it_is_known(model):
    rng = np.random.default_rng(1)
    humidity = rng.choice([30.0, 40, 50, 60, 70], 200)
    y, setting = truth(0, 0, humidity) + rng.normal(0, NOISE, 200), {"a": 0.0, "b": 0.0}

    def check(**columns):
        table = Table.of({"y": y, **columns})
        return analyse("confirm", table, model, setting=setting, measured_settings=True).result

    assert check(humidity=humidity).model_agrees
    assert check().model_agrees
    assert check().responses[0].scatter_ratio == pytest.approx(1, abs=0.15)
    assert not check(humidity=100 - humidity).model_agrees


def test_a_categorical_covariate_varies_by_its_shares_in_the_data():
    rng = np.random.default_rng(2)
    a, supplier = rng.uniform(-1, 1, 120), rng.permutation(["p"] * 60 + ["q"] * 40 + ["r"] * 20)
    gain = np.select([supplier == "p", supplier == "q"], [0, 3], -3)
    table = Table.of(
        {"a": a, "supplier": list(map(str, supplier)), "y": 50 + gain * (a + 0.4) + rng.normal(0, 0.3, 120)}
    )
    outcome = analyse(
        "optimize", table, factors=["a", {"name": "supplier", "role": "covariate"}], responses=Y
    )
    assert outcome.result.setting == pytest.approx({"a": -0.4}, abs=0.08)
    mixed, *given = chances(model_of(outcome), {"a": 0.0}, *({"a": 0.0, "supplier": each} for each in "pqr"))
    assert mixed == pytest.approx(np.average(given, weights=[3, 2, 1]), abs=1e-3)


def test_covariates_keep_their_correlation_and_the_region_follows_them():
    rng = np.random.default_rng(3)
    inside = rng.normal(20, 3, 400)
    outside, a = inside + rng.normal(0, 0.5, 400), (inside - 20) / 3 + rng.normal(0, 0.2, 400)
    table = Table.of(
        {"a": a, "inside": inside, "outside": outside, "y": 50 + inside - outside + rng.normal(0, 0.3, 400)}
    )
    specs = ["a", *({"name": name, "role": "covariate"} for name in ("inside", "outside"))]
    model = model_of(analyse("fit", table, factors=specs, responses=Y, model="linear"))
    warm = {"inside": 26, "outside": 26}
    points = [{"a": 0}, {"a": 2} | warm, {"a": 0} | warm]
    found = model.predict(PredictRequest(points=points)).predictions
    assert found[0].responses[0].sd == pytest.approx(np.hypot(0.5, 0.3), rel=0.1)
    assert [each.extrapolated for each in found] == [False, False, True]


def test_what_cannot_be_meant_is_refused(model):
    with pytest.raises(InputError, match="'humidity', which varies"):
        analyse(
            "optimize", stored=model, constraints=[{"coefficients": {"a": 1, "humidity": 1}, "upper": 50}]
        )
    with pytest.raises(InputError, match="nothing to set"):
        analyse("optimize", stored=model, factors=[{"name": name, "role": "covariate"} for name in "ab"])


def test_the_connector_is_pulled_off_hardest_near_taguchis_choice(reference_data):
    table = clean_table(reference_data / "plant" / "connector_taguchi.csv")
    specs = [*"ABCD", *({"name": name, "role": "covariate"} for name in "EFG")]
    result = analyse("optimize", table, factors=specs, responses=[{"name": "Pof", "lower": 16}]).result
    assert list(result.setting) == list("ABCD")
    assert 1.5 < result.setting["A"] < 3 and result.setting["C"] > 2
