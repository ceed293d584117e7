import re
from itertools import combinations, product

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import setpoint
from setpoint.models_core.domain.factors import FactorSpec
from setpoint.models_core.domain.mixture import Mixture
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.space import Factor, FactorSpace
from setpoint.models_core.optimize.region import Region

X, ABC = ["x1", "x2", "x3"], list("abc")
POLYNOMIAL = {"method": "polynomial"}
HIGHEST = [{"name": "y", "goal": "maximize"}]


def codes(analysis):
    return {notice.code for notice in analysis.notices}


def components(names, **options):
    return [{"name": name, "role": "mixture", **options} for name in names]


def strength(a, b, c):
    """In shares. Its peak is 16 at (0.5, 0.3, 0.2)."""
    return 16 - 20 * ((a - 0.5) ** 2 + (b - 0.3) ** 2 + (c - 0.2) ** 2)


def blends(count=30, total=1, seed=0, noise=0.1):
    rng = np.random.default_rng(seed)
    shares = np.vstack([np.eye(3), rng.dirichlet([1, 1, 1], count - 3)])
    y = strength(*shares.T) + rng.normal(0, noise, count)
    return pl.DataFrame(dict(zip(ABC, shares.T * total, strict=True)) | {"y": y})


def total_of(setting, names=ABC):
    return sum(setting[name] for name in names)


def refusal(*arguments, **options):
    with pytest.raises(InputError) as raised:
        setpoint.run(*arguments, **options)
    return raised.value


def test_yarn_gives_cornells_values(reference_data):
    table = reference_data / "plant" / "yarn.csv"
    analysis = setpoint.run("fit", table, factors=X, responses=["elongation"])
    found = analysis.result.responses[0].least_squares
    assert [term.term for term in found.terms] == [[name] for name in X] + [
        list(pair) for pair in combinations(X, 2)
    ]
    assert [term.coefficient for term in found.terms] == pytest.approx([11.7, 9.4, 16.4, 19, 11.4, -9.6])
    assert (found.rmse**2, found.r2) == pytest.approx((0.72889, 0.95136), abs=1e-5)
    squares = {row.source: row.sum_of_squares for row in found.anova}
    assert squares["Linear blending"] + squares["Nonlinear blending"] == pytest.approx(squares["Model"])
    assert "mixture_found" in codes(analysis)
    best = setpoint.run(
        "optimize", table, factors=X, responses=[{"name": "elongation", "goal": "maximize"}], model=POLYNOMIAL
    )
    assert list(best.result.setting.values()) == pytest.approx([0.294, 0, 0.706], abs=1e-3)
    assert best.result.responses[0].mean == pytest.approx(17.38, abs=0.005) and "at_bound" not in codes(best)


def test_pesticide_is_a_mixture_though_its_thirds_are_rounded(reference_data):
    table = reference_data / "plant" / "pesticide_mixture.csv"
    terms = setpoint.run("fit", table, factors=X, responses=["y"], model=POLYNOMIAL).result.responses[0].terms
    published = [48.8934, 50.3832, 65.3751, -0.6644, -16.1130, -16.9186]
    assert [term.coefficient for term in terms] == pytest.approx(published, abs=5e-4)


def process_table():
    rng = np.random.default_rng(1)
    amounts = [10, 5, 20] + 65 * rng.dirichlet([1, 1, 1], 60)
    table = pl.DataFrame(dict(zip(ABC, amounts.T, strict=True)))
    table = table.with_columns(heat=rng.uniform(150, 200, 60), tool=rng.choice(["p", "q"], 60))
    y = strength(*amounts.T / 100) + amounts[:, 0] * table["heat"].to_numpy() / 2000 + rng.normal(0, 0.2, 60)
    return table.with_columns(y=y + (table["tool"] == "q").to_numpy())


def columns_of(terms, table):
    def values(name):
        return table[name].to_numpy() if name != "tool" else np.where(table[name] == "q", 1.0, -1.0)

    return np.column_stack([np.prod([values(name) for name in term.term], axis=0) for term in terms])


@pytest.mark.parametrize(
    "model", [POLYNOMIAL, POLYNOMIAL | {"order": "linear"}, POLYNOMIAL | {"terms": [ABC, ["heat"]]}]
)
def test_scheffes_form_with_process_factors_agrees_with_statsmodels(model):
    from statsmodels.api import OLS

    table = process_table()
    result = setpoint.run(
        "fit", table, factors=[*ABC, "heat", "tool"], responses=["y"], model=model, group=[]
    ).result
    fit = result.responses[0]
    assert all(
        term.term and len({*term.term} & {*ABC}) == sum(name in ABC for name in term.term)
        for term in fit.terms
    )
    oracle = OLS(table["y"].to_numpy(), columns_of(fit.terms, table)).fit()
    assert [term.coefficient for term in fit.terms] == pytest.approx(oracle.params, rel=1e-5)
    assert [term.std_error for term in fit.terms] == pytest.approx(oracle.bse, rel=1e-5)
    assert fit.r2 == pytest.approx(1 - oracle.ssr / oracle.centered_tss)
    coded = table.with_columns((pl.col(each.name) - each.centre) / each.half_range for each in result.coding)
    assert coded.select(ABC).sum_horizontal().to_numpy() == pytest.approx(1)
    oracle = OLS(table["y"].to_numpy(), columns_of(fit.terms, coded)).fit()
    assert [term.coded_coefficient for term in fit.terms] == pytest.approx(oracle.params, rel=1e-6)
    assert [term.p_value for term in fit.terms[:3]] == [None] * 3
    assert [term.p_value for term in fit.terms[3:]] == pytest.approx(oracle.pvalues[3:], abs=1e-8)


@pytest.mark.parametrize("model", [{"method": "auto"}, POLYNOMIAL | {"reduce": 0.05}])
def test_the_equation_gives_the_models_own_predictions(model):
    table = process_table()
    fit = setpoint.run(
        "fit",
        table,
        factors=[*ABC, "heat", "tool"],
        responses=[{"name": "y", "transform": "none"}],
        model=model,
        group=[],
    ).result.responses[0]
    values = columns_of(fit.terms, table) @ [term.coefficient for term in fit.terms]
    assert values == pytest.approx([run.fitted for run in fit.residuals])


def test_the_stationary_point_lies_in_the_simplex():
    fit = setpoint.run(
        "fit", blends(noise=1e-4), factors=ABC, responses=["y"], model=POLYNOMIAL
    ).result.responses[0]
    assert list(fit.stationary_point.setting.values()) == pytest.approx([0.5, 0.3, 0.2], abs=1e-3)
    assert (fit.stationary_point.nature, len(fit.stationary_point.axes)) == ("maximum", 2)


def test_the_order_of_the_components_does_not_matter():
    first, second = (
        setpoint.run("optimize", blends(), factors=names, responses=HIGHEST).result
        for names in (ABC, ABC[::-1])
    )
    assert first.setting == pytest.approx(second.setting, abs=2e-3)
    assert first.responses[0].mean == pytest.approx(second.responses[0].mean, abs=1e-3)


@pytest.mark.parametrize("region", ["tested", "box"])
@pytest.mark.parametrize("steps", [(None, None, None), (5, 5, 5), (3, None, None), (7, 2, 1), (4, 6, 10)])
def test_the_best_recipe_keeps_its_total_and_its_steps(steps, region):
    factors = [{"name": name, "step": step} for name, step in zip(ABC, steps, strict=True)]
    result = setpoint.run(
        "optimize", blends(total=100), factors=factors, responses=HIGHEST, region=region
    ).result
    assert total_of(result.setting) == pytest.approx(100, abs=1e-7)
    assert all(not step or result.setting[name] % step == 0 for name, step in zip(ABC, steps, strict=True))
    a, b = np.meshgrid(*(np.arange(0, 101, step or 1) for step in steps[:2]))
    settable = (a + b <= 100) & ((100 - a - b) % (steps[2] or 1) == 0)
    highest = strength(a / 100, b / 100, 1 - (a + b) / 100)[settable].max()
    assert strength(*(value / 100 for value in result.setting.values())) > highest - 0.02
    assert sum(map(float, re.findall(r"\b[abc] ([\d.]*\d)", result.summary))) == pytest.approx(100, abs=1e-9)


@settings(max_examples=25)
@given(st.lists(st.sampled_from([0, 0.5, 1, 5]), min_size=2, max_size=10), st.integers(0, 1000))
def test_rounding_keeps_the_total(steps, seed):
    names = [f"x{at}" for at in range(len(steps))]
    space = FactorSpace(
        factors=tuple(Factor.spanning(name, 0, 100) for name in names),
        mixture=Mixture(components=tuple(names), total=100),
    )
    region = Region(
        space, [FactorSpec(name=name, step=step or None) for name, step in zip(names, steps, strict=True)]
    )
    x = region.sample(50, np.random.default_rng(seed))
    assert space.to_natural(x).sum(axis=1) == pytest.approx(100, abs=1e-8)
    assert region.contains(x).all() and region.box.snap(x) == pytest.approx(x)


def test_ranges_or_steps_that_miss_the_total_are_refused():
    options = {"table": blends(total=100), "responses": HIGHEST}
    error = refusal("optimize", factors=[{"name": name, "low": 40} for name in ABC], **options)
    assert "the mixture's total" in error.detail
    assert (
        refusal("optimize", factors=[{"name": name, "step": 3} for name in ABC], **options).code
        == "empty_region"
    )


def test_next_runs_keep_the_total():
    factors = [{"name": name, "step": 0.05} for name in ABC]
    runs = setpoint.run("next-runs", blends(12, noise=1), factors=factors, responses=HIGHEST).result.runs
    assert runs and [total_of(run.setting) for run in runs] == pytest.approx([1] * len(runs))


def test_predict_takes_typed_thirds_and_refuses_another_total():
    model = setpoint.run("fit", blends(), factors=ABC, responses=["y"]).model
    typed, exact = model.predict([dict.fromkeys(ABC, 0.33), dict.fromkeys(ABC, 1 / 3)]).predictions
    assert typed.responses[0].mean == pytest.approx(exact.responses[0].mean) and not typed.extrapolated
    with pytest.raises(InputError, match=r"sum to 1, but setting 1 has 1\.27"):
        model.predict([{"a": 0.5, "b": 0.5, "c": 0.27}])


def test_wander_in_one_component_changes_the_shares_of_all():
    setting = {"a": 0.2, "b": 0.2, "c": 0.6}
    factors = ["a", "b", {"name": "c", "sd": 0.03}]
    model = setpoint.run("fit", blends(noise=1e-3), factors=factors, responses=["y"], model=POLYNOMIAL).model
    dosed = np.array([0.2, 0.2, 0.6]) + np.outer(np.random.default_rng(0).normal(0, 0.03, 100_000), [0, 0, 1])
    truth = strength(*dosed.T / dosed.sum(axis=1))
    assert model.predict([setting]).predictions[0].responses[0].sd == pytest.approx(truth.std(), rel=0.03)


def test_some_of_the_components_may_not_exceed_the_whole():
    table = blends().with_columns(y=pl.col("y") / 100 + pl.col("a") + pl.col("b"), lot=np.arange(30) % 7)
    linear = POLYNOMIAL | {"order": "linear"}
    analysis = setpoint.run(
        "optimize", table, factors=["a", "b"], responses=HIGHEST, region="box", model=linear
    )
    assert total_of(analysis.result.setting, "ab") == pytest.approx(
        1, abs=1e-4
    ) and "part_of_mixture" in codes(analysis)
    with pytest.raises(InputError, match="at most 1"):
        analysis.model.predict([{"a": 0.7, "b": 0.7}])
    free = [{"name": name, "role": "control"} for name in "ab"]
    overruled = setpoint.run("optimize", table, factors=free, responses=HIGHEST, region="box", model=linear)
    assert total_of(overruled.result.setting, "ab") == pytest.approx(2)


def test_a_mistyped_recipe_is_named():
    table = blends().with_columns(a=pl.col("a") + 0.3 * (pl.int_range(30) == 9))
    assert "row 10 (1.3)" in refusal("fit", table, factors=ABC, responses=["y"]).detail
    grams = table.with_columns(pl.col(*ABC) * 250)
    assert "row 10 (325)" in refusal("fit", grams, factors=ABC, responses=["y"]).detail
    assert refusal("fit", table, factors=components(ABC), responses=["y"]).code == "off_total"
    assert (
        setpoint.run("fit", table, factors=ABC, responses=["y"], exclude_rows=[10]).result.mixture.total == 1
    )


@pytest.mark.parametrize("total", [100, 2400])
def test_amounts_logged_with_weighing_error_are_a_mixture(total):
    rng = np.random.default_rng(0)
    table = blends(60, total).with_columns(
        *(pl.col(name) * rng.normal(1, 0.015, 60) for name in ABC), heat=rng.normal(200, 5, 60)
    )
    best = setpoint.run("optimize", table, factors=["heat", *ABC], responses=HIGHEST, region="box")
    assert total_of(best.result.setting) == pytest.approx(total) and "mixture_found" in codes(best)
    assert strength(*(best.result.setting[name] / total for name in ABC)) > 15.9
    assert setpoint.run("confirm", table, model=best.model).result.model_agrees
    mistyped = table.with_columns(a=pl.col("a") + 0.3 * total * (pl.int_range(60) == 9))
    assert "row 10 (" in refusal("fit", mistyped, factors=ABC, responses=["y"]).detail
    assert "row 10 has" in refusal("confirm", mistyped, model=best.model).detail


def test_two_settings_that_move_against_each_other_are_no_mixture_though_they_sum_to_about_100():
    rng = np.random.default_rng(0)
    heat, damp = rng.multivariate_normal([60, 40], [[1, -0.85], [-0.85, 1]], 40).T
    table = pl.DataFrame({"heat": heat, "damp": damp, "y": rng.normal(heat + damp, 0.1)})
    for factors in (["heat", "damp"], ["heat"]):
        assert setpoint.run("fit", table, factors=factors, responses=["y"]).result.mixture is None
    resin = rng.uniform(30, 70, 40)
    table = table.with_columns(a=rng.normal(resin, 0.5), b=rng.normal(100 - resin, 0.5))
    assert setpoint.run("fit", table, factors=["a", "b"], responses=["y"]).result.mixture.total == 100


@pytest.mark.parametrize("units, found", [("kg kg kg", True), ("°C °C °C", False), ("kg bar s", False)])
def test_only_amounts_in_one_unit_can_have_been_weighed(units, found):
    rng = np.random.default_rng(0)
    names = [f"{name} ({unit})" for name, unit in zip(ABC, units.split(), strict=True)]
    table = blends(40, 600).with_columns(pl.col("a") + rng.normal(0, 8, 40).clip(min=0))
    table = table.rename(dict(zip(ABC, names, strict=True)))
    assert bool(setpoint.run("fit", table, factors=names, responses=["y"]).result.mixture) == found


def test_factors_whose_sum_merely_varies_little_are_no_mixture():
    rng = np.random.default_rng(0)
    table = pl.DataFrame({name: rng.normal(1000, 1, 20) for name in [*ABC, "y"]})
    assert setpoint.run("fit", table, factors=ABC, responses=["y"]).result.mixture is None
    assert (
        refusal(
            "fit", blends(), factors=[*components("ab"), {"name": "c", "role": "control"}], responses=["y"]
        ).code
        == "not_a_mixture"
    )


def test_simplex_designs_are_the_textbooks():
    def shares(**design):
        runs = setpoint.run("design", factors=components(ABC), design=design).result.runs
        return sorted(tuple(round(6 * value, 6) for value in run.setting.values()) for run in runs)

    lattice = [(0, 0, 6), (0, 3, 3), (0, 6, 0), (3, 0, 3), (3, 3, 0), (6, 0, 0)]
    assert shares(type="simplex_lattice") == shares(type="d_optimal", order="quadratic", runs=6) == lattice
    assert shares(type="simplex_centroid") == sorted([*lattice, (2, 2, 2)])
    assert len(shares(type="simplex_lattice", degree=3)) == 10


BOUNDED = [
    {"name": "a", "role": "mixture", "low": 20, "high": 70, "step": 1},
    {"name": "b", "role": "mixture", "low": 10, "high": 45, "step": 5},
    {"name": "c", "role": "mixture", "step": 0.5},
]


@pytest.mark.parametrize(
    ("factors", "design"),
    [
        (components(ABC), {}),
        (components(ABC, low=0.1), {"type": "simplex_centroid", "replicates": 2}),
        (components(ABC, step=0.1), {"type": "simplex_lattice", "degree": 3, "centre_points": 2}),
        (components(ABC), {"type": "latin_hypercube", "runs": 15}),
        (BOUNDED, {"total": 100, "blocks": 2}),
        ([*BOUNDED, {"name": "heat", "low": 150, "high": 200, "hard_to_change": True}], {"total": 100}),
        ([*components(ABC), {"name": "tool", "levels": ["p", "q"]}], {}),
    ],
)
def test_a_mixture_goes_from_plan_to_sheet_to_best_recipe(factors, design):
    plan, total = (
        setpoint.run("design", factors=factors, responses=["y"], design=design),
        design.get("total", 1),
    )
    sheet = plan.result.sheets()[0]
    table = pl.DataFrame(sheet.rows, schema=sheet.columns, orient="row")
    assert table.select(ABC).sum_horizontal().to_numpy() == pytest.approx(total, abs=1e-9)
    assert not codes(plan) & {"tied_terms", "aliased_terms"}
    noise = np.random.default_rng(0).normal(0, 0.05, len(table))
    table = table.with_columns(y=strength(*table.select(ABC).to_numpy().T / total) + noise)
    names = [factor["name"] for factor in factors]
    best = setpoint.run("optimize", table, factors=names, responses=HIGHEST).result.setting
    assert total_of(best) == pytest.approx(total) and strength(*(best[name] / total for name in ABC)) > 15.9


def test_a_held_component_leaves_the_rest_to_the_others():
    factors = [*components(ABC), {"name": "d", "role": "mixture", "fixed": 0.04}]
    runs = setpoint.run("design", factors=factors).result.runs
    assert [total_of(run.setting) for run in runs] == pytest.approx([0.96] * len(runs))


@pytest.mark.parametrize(
    ("factors", "design", "words"),
    [
        (components(ABC, low=10, high=60), {}, "design.total"),
        (components(ABC, high=0.3), {}, "between 0 and 0.9"),
        (components("a"), {}, "two or more"),
        (components(ABC, high=0.6), {"type": "simplex_lattice"}, "upper bounds"),
        (components(ABC), {"type": "central_composite"}, "i_optimal"),
    ],
)
def test_a_plan_that_cannot_keep_the_total_is_refused(factors, design, words):
    assert words in refusal("design", factors=factors, design=design).detail


@pytest.mark.parametrize(
    ("step", "options"),
    [
        (None, {}),
        (1, {"min_widths": {"a": 5, "b": 4}}),
        (None, {"confidence": 0.9, "contain": {"a": 55, "b": 25, "c": 20}}),
    ],
)
def test_a_window_ranges_all_components_but_the_balance(step, options):
    factors, limited = [{"name": name, "step": step} for name in ABC], [{"name": "y", "lower": 15}]
    analysis = setpoint.run("window", blends(total=100), factors=factors, responses=limited, **options)
    result = analysis.result
    ranges = {each.name: (each.low, each.high) for each in result.ranges}
    balance = ranges.pop(result.balance)
    corners = [dict(zip(ranges, ends, strict=True)) for ends in product(*ranges.values())]
    corners = [corner | {result.balance: 100 - sum(corner.values())} for corner in corners]
    assert balance == pytest.approx((corners[-1][result.balance], corners[0][result.balance]))
    chances = [each.probability for each in analysis.model.predict(corners).predictions]
    assert min(chances) == pytest.approx(result.probability, abs=1e-3) and min(chances) >= 0.9
    assert min(strength(*(corner[name] / 100 for name in ABC)) for corner in corners) > 15
    assert all(high - low > 12 for low, high in ranges.values())
    assert [total_of(result.setting), total_of(result.weakest.setting)] == pytest.approx([100, 100])
    assert f"{result.balance} as the balance to 100" in result.summary


def test_a_window_at_a_vertex_takes_no_less_than_none_of_anything():
    table = blends().with_columns(y=pl.col("y") / 50 + 10 * pl.col("b"))
    result = setpoint.run("window", table, factors=ABC, responses=[{"name": "y", "lower": 7}]).result
    assert result.balance == "b" and [each.low for each in result.ranges] == pytest.approx(
        [0, 0.68, 0], abs=0.02
    )
    assert max(result.profiles[0].values) <= 1 - result.setting["c"] + 1e-9


def test_a_long_history_of_verdicts_gives_the_best_recipe():
    table, rng = blends(200), np.random.default_rng(0)
    fails = rng.random(200) < 1 / (1 + np.exp(table["y"].to_numpy() - 13))
    table = table.with_columns(y=pl.Series(np.where(fails, "fail", "pass")))
    best = setpoint.run("optimize", table, factors=ABC, responses=["y"]).result.setting
    assert total_of(best) == pytest.approx(1) and strength(*best.values()) > 15.5


def test_a_process_factor_is_judged_at_a_central_recipe():
    factors = [*components("abcde"), {"name": "heat", "low": 150, "high": 200}]
    result = setpoint.run(
        "design", factors=factors, design={"type": "simplex_lattice", "degree": 1, "order": "linear"}
    ).result
    assert [(each.term, each.standard_error) for each in result.terms] == [("heat", pytest.approx(10**-0.5))]
    result = setpoint.run("design", factors=factors, design={"type": "simplex_lattice"}).result
    assert result.terms[0].standard_error == pytest.approx(30**-0.5)


def test_planned_amounts_can_be_weighed_out():
    runs = setpoint.run(
        "design", factors=[*components(ABC), {"name": "heat", "low": 1, "high": 2}]
    ).result.runs
    assert all(round(run.setting[name], 3) == run.setting[name] for run in runs for name in ABC)
