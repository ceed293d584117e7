import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from scipy.stats import norm

from benchmarks.studies.cheapest import CASES
from setpoint.models_core.domain.formula import parse_formula
from setpoint.models_core.domain.model import PredictRequest
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.responses import ResponseSpec
from setpoint.models_core.stored import load_model
from tests.support import EXAMPLES, analyse, clean_table, codes

POLYMER = clean_table(EXAMPLES / "polymer.csv")
FACTORS = ["time", "temperature", "catalyst"]
COST = {"name": "cost", "formula": "0.5 * time + 0.1 * [temperature] + 4 * catalyst^2", "goal": "minimize"}
ACTIVITY = {"name": "activity", "lower": 56}
POINT = {"time": 44, "temperature": 85, "catalyst": 2.3}


def cost_at(setting):
    return 0.5 * setting["time"] + 0.1 * setting["temperature"] + 4 * setting["catalyst"] ** 2


def run(kind, *responses, factors=FACTORS, **request):
    return analyse(kind, POLYMER, factors=factors, responses=list(responses), **request)


def model_of(outcome):
    (model,) = outcome.models.values()
    return load_model(model.model_dump_json())


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1 + 2 * 3 - 4 / 8", 6.5),
        ("8 / 4 / 2 - 1 - 1", -1),
        ("-a^2 + 2 ** -1", -8.5),
        ("2^3^2", 512),
        ("max(1, a, 2) * min(a, .5e1) + sqrt(16) + LOG(exp(2))", 15),
        ("[b [°C]] × (a − 1) + 温度", 15),
    ],
)
def test_a_formula_reads_as_on_paper(text, value):
    columns = {"a": np.array([3.0]), "b [°C]": np.array([7.0]), "温度": np.array([1.0])}
    assert parse_formula(text).values(columns, 1) == pytest.approx([value])


TREES = st.recursive(
    st.integers(1, 9).map(lambda number: (str(number), number)),
    lambda inner: st.tuples(inner, inner).flatmap(
        lambda pair: st.sampled_from(
            [
                (f"({pair[0][0]} - {pair[1][0]})", pair[0][1] - pair[1][1]),
                (f"{pair[0][0]} * -{pair[1][0]}", -pair[0][1] * pair[1][1]),
                (f"max({pair[0][0]}, {pair[1][0]})", max(pair[0][1], pair[1][1])),
            ]
        )
    ),
    max_leaves=12,
)


@given(TREES)
def test_any_formula_has_the_value_of_its_tree(tree):
    assert parse_formula(tree[0]).values({}, 1) == pytest.approx([tree[1]])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("2 * super plasticiser", "brackets"),
        ("0,01 * time", "decimals with a point"),
        ("(1 + time", "needs '\\)'"),
        ("sqr(time)", "Did you mean 'sqrt'"),
        ("log(time, 2)", "character 9"),
        ("time.real", "character 5"),
        ("__import__('os')", "no function"),
        (" ", "ends where"),
        ("(" * 500 + "1" + ")" * 500, "nested"),
        ("-" * 500 + "1", "nested"),
        ("1" + "^1" * 500, "nested"),
        ("1" + "+1" * 3000, "at most 4000"),
    ],
    ids=lambda value: value[:20],
)
def test_anything_else_is_refused_with_its_place(text, words):
    with pytest.raises(ValidationError, match=words):
        ResponseSpec(name="cost", formula=text)


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"formula": "tme"}, "unknown_factor"),
        ({"formula": "log(time - 45)"}, "formula_undefined"),
        ({"formula": "9^9^9^9"}, "formula_undefined"),
        ({"name": "time"}, "duplicate_name"),
        ({"name": "activity"}, "duplicate_name"),
    ],
)
def test_a_formula_must_fit_the_factors(change, code):
    with pytest.raises(InputError) as refusal:
        run("optimize", ACTIVITY, COST | change)
    assert refusal.value.code == code


def test_the_default_is_the_cheapest_setting_that_conforms():
    outcome = run("optimize", COST, ACTIVITY)
    result, model = outcome.result, model_of(outcome)
    assert result.objective == "goals"
    assert 0.95 <= result.probability < 0.951
    cost = result.responses[0]
    assert [cost.mean, cost.prediction_lower, cost.sd] == pytest.approx([cost_at(result.setting)] * 2 + [0])
    assert f"'cost' {cost.mean:.5g}" in result.summary
    x = np.random.default_rng(0).uniform(-1.7, 1.7, (20_000, 3))
    x = x[~model.extrapolated(x) & (model.predictive.probability(x) >= 0.95)]
    assert cost.mean <= min(cost_at(model.space.decode(point)) for point in x)


def test_limits_that_leave_no_room_are_met_as_nearly_as_can_be():
    tight = {"name": "activity", "lower": 58, "upper": 60}
    outcome, safest = run("optimize", COST, tight), run("optimize", tight).result
    assert outcome.result.probability == pytest.approx(safest.probability, abs=0.006)
    assert cost_at(outcome.result.setting) < cost_at(safest.setting)
    assert "no room for the goal for 'cost'" in outcome.result.summary
    assert "min_probability_not_met" in codes(outcome)


def test_a_limit_on_a_formula_is_a_hard_constraint():
    budget = COST | {"goal": None, "upper": 50}
    result = run("optimize", {"name": "activity", "goal": "maximize"}, budget).result
    assert 49.9 < cost_at(result.setting) <= 50 + 1e-6


def test_a_value_on_its_limit_is_within_it():
    budget = {"name": "cost", "formula": "0.1 * time + 0.2", "upper": 4.6}
    result = run("simulate", budget, ACTIVITY, setting=POINT).result
    assert result.responses[0].probability == 1
    assert result.integrated_probability == pytest.approx(
        run("simulate", ACTIVITY, setting=POINT).result.integrated_probability
    )


def test_wander_reaches_a_formula():
    cycle = {"name": "cycle", "formula": "2 * time + 5", "upper": 96}
    model = model_of(run("fit", "activity", cycle, factors=[{"name": "time", "sd": 1}, *FACTORS[1:]]))
    found = model.predict(PredictRequest(points=[POINT], assess=True)).predictions[0].responses[1]
    expected = [93, 2, norm.cdf(1.5), 93 + 2 * 1.96]
    assert [found.mean, found.sd, found.probability, found.prediction_upper] == pytest.approx(
        expected, rel=0.005
    )


@pytest.mark.parametrize("prior", ["independent", "jeffreys"])
def test_a_formula_changes_nothing_for_the_fitted_responses(prior):
    conversion = {"name": "conversion", "lower": 75}
    plain, known = (
        model_of(run("fit", conversion, *cost, ACTIVITY, prior=prior))
        .predict(PredictRequest(points=[POINT]))
        .predictions[0]
        for cost in ([], [COST])
    )
    assert known.probability == pytest.approx(plain.probability)
    assert known.responses[::2] == plain.responses


def test_a_stored_model_takes_a_new_formula_or_new_prices():
    model = model_of(run("fit", ACTIVITY)).amended(responses=[ResponseSpec(**COST)])
    dearer = model.amended(responses=[ResponseSpec(name="cost", formula="sqrt(time)")])
    means = [
        each.predict(PredictRequest(points=[POINT])).predictions[0].responses[1].mean
        for each in (model, dearer)
    ]
    assert means == pytest.approx([cost_at(POINT), 44**0.5])
    with pytest.raises(InputError, match="no finite value at time -1"):
        dearer.predict(PredictRequest(points=[POINT | {"time": -1}]))


def test_the_trade_off_has_the_formulas_own_values():
    points = run("pareto", COST, ACTIVITY, count=4).result.points
    assert [each.values[0] for each in points] == pytest.approx([cost_at(each.setting) for each in points])


def test_a_window_keeps_to_a_formulas_limit_and_uses_its_room():
    budget = {"name": "cost", "formula": "time + temperature", "upper": 130}
    result = run("window", budget, {"name": "activity", "lower": 30}, region="box").result
    time, temperature, _ = result.ranges
    assert 129.9 < time.high + temperature.high <= 130
    assert time.high - time.low == pytest.approx(temperature.high - temperature.low, rel=0.03)


def test_nobody_is_asked_to_measure_a_formula():
    factors = [{"name": name, "low": 1, "high": 2} for name in FACTORS]
    plan = analyse("design", None, factors=factors, responses=[COST, ACTIVITY])
    assert (
        plan.result.response_columns
        == run("next-runs", COST, ACTIVITY).result.response_columns
        == ["activity"]
    )


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("fit", {}),
        ("screen", {}),
        ("f-check", {"replications": 1000}),
        ("compare", {"methods": ["linear", "quadratic"]}),
        ("confirm", {"setting": POINT, "observations": [{"activity": 58}]}),
    ],
)
def test_kinds_that_judge_measurements_pass_over_a_formula(kind, options):
    assert [each.name for each in run(kind, COST, ACTIVITY, **options).result.responses] == ["activity"]


def test_the_cheapest_recipe_is_near_the_true_one_and_truly_good():
    _, true, excess = np.mean([CASES[0].trial(seed) for seed in range(100, 106)], axis=0)
    assert true >= 0.92
    assert excess <= 0.05


def test_the_cheapest_concrete_that_reaches_40_mpa(reference_data):
    table = clean_table(reference_data / "plant/concrete.csv")
    *parts, age, strength = table.names
    prices = [0.11, 0.06, 0.055, 0.0002, 2.94, 0.01, 0.006]
    cost = {"name": "cost", "formula": " + ".join(map("{} * [{}]".format, prices, parts)), "goal": "minimize"}
    result = analyse(
        "optimize",
        table,
        factors=[*parts, {"name": age, "fixed": 28}],
        responses=[{"name": strength, "lower": 40}, cost],
    ).result
    assert result.probability >= 0.95
    assert result.responses[1].mean < 62
