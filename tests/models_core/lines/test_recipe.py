import numpy as np
import pytest
from scipy.special import expit, ndtr
from scipy.stats import poisson

from benchmarks.plants import ONE_RESPONSE, Disturbance, Production
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.table import Table
from setpoint.models_core.lines.line import Line
from setpoint.models_core.lines.simulated import SimulatedLine
from tests.models_core.lines.support import GRID, LIMITED, ORIGIN, Bench, fitted, line_on, noisy, plane
from tests.support import analyse, codes


def test_lots_make_less_scrap_than_under_the_best_ewma():
    production = Production(ONE_RESPONSE, Disturbance(walk=0.1, lot_sd=1.5), seed=3, count=300)
    run = production.controlled()
    assert run.scrap.mean() < 0.8 * production.ewma_scrap(np.linspace(0, 1, 21)).min()
    assert 0.5 < run.quoted.mean() / run.scrap.mean() < 2


def test_a_steady_line_is_left_alone(steady):
    run = steady.controlled()
    assert run.moved[50:].mean() < 0.04 and run.scrap[50:].mean() < 0.0035 and not run.alarms


def test_one_wild_value_moves_nothing_but_a_step_is_followed(model):
    bench = Bench(line_on(model))
    bench.follow(8, noisy(plane))
    before = bench.recipe()
    after = bench.make(1, before.setting, noisy(plane, 30)).recipe()
    assert after.setting == before.setting and not after.changed and bench.readings[-1].responses[0].wild
    assert after.probability == pytest.approx(before.probability, abs=1e-4)
    assert not bench.make(5, before.setting, noisy(plane)).alarms
    recipes = bench.follow(6, noisy(plane, 8), count=1)
    assert plane(recipes[2].setting) == pytest.approx(-8, abs=2.5) and bench.raised == ["shift"]


def test_wild_parts_that_recur_count_as_scrap(model):
    def measure(setting, rng):
        return {"y": rng.normal() + 50 * rng.choice([-1, 1]) * (rng.random() < 0.03)}

    recipe = Bench(line_on(model)).make(600, ORIGIN, measure).recipe()
    assert 0.015 < 1 - recipe.probability < 0.06 and abs(plane(recipe.setting)) < 0.4


UNFORESEEN = {
    "second mode": lambda rng: 0.8 * rng.normal() + 3.5 * (rng.random() < 0.06),
    "bound at the limit": lambda rng: "<-3" if rng.random() < 0.045 else rng.normal(),
    "wild, and seldom measured": lambda rng: (
        None if rng.random() < 0.75 else rng.normal() + 50 * (rng.random() < 0.045)
    ),
}


@pytest.mark.parametrize("kind", UNFORESEEN)
def test_the_quoted_scrap_is_that_of_the_parts_whatever_their_shape(model, kind):
    bench = Bench(line_on(model)).make(1000, ORIGIN, lambda _, rng: {"y": UNFORESEEN[kind](rng)})
    [own] = bench.status.responses
    values = [each.measured["y"] for each in bench.parts if each.measured["y"] is not None]
    seen = np.mean([value == "<-3" or abs(value) > 3 for value in values])
    assert 1 - bench.status.probability == pytest.approx(seen, rel=0.35) and seen > 0.02
    assert own.probability == pytest.approx(bench.status.probability)


def test_steps_constraints_and_max_move_are_kept_on_the_way(model):
    line = line_on(
        model,
        factors=[{"name": "a", "step": 0.1}, {"name": "b", "low": -0.6}],
        constraints=[{"coefficients": {"a": 1, "b": -1}, "lower": 0.1}],
        max_move={"a": 0.1, "b": 0.05},
    )
    bench = Bench(line)
    recipes = bench.follow(4, noisy(plane)) + bench.follow(16, noisy(plane, 5), count=4)
    a, b = np.array([list(each.setting.values()) for each in recipes]).T
    assert (a == a.round(1)).all() and b.min() >= -0.6 and (a - b).min() >= 0.1 - 1e-9
    assert np.abs(np.diff(a)).max() <= 0.1 + 1e-9 and np.abs(np.diff(b)).max() <= 0.05 + 1e-9
    assert "max_move" in codes(recipes[5]) and plane(recipes[-1].setting) == pytest.approx(-5, abs=0.5)


def test_a_max_move_too_small_to_gain_much_at_once_still_gets_there(model):
    bench = Bench(line_on(model, max_move={"a": 0.001, "b": 0.001})).make(100, ORIGIN, noisy(plane, 0.7))
    assert bench.recipe().setting == pytest.approx({"a": -0.001, "b": -0.001})


def test_the_ranges_come_before_max_move(model):
    line = line_on(model, factors=[{"name": "a", "high": 0.2}], max_move={"a": 0.1})
    recipe = Bench(line).make(3, {"a": 0.6, "b": -0.9}, noisy(plane)).recipe()
    assert recipe.setting["a"] <= 0.2 and "max_move_exceeded" in codes(recipe)


@pytest.mark.parametrize(
    ("limit", "farthest"),
    [
        ({"factors": [{"name": "a", "high": 0.4}]}, [0.2, 0.05]),
        ({"constraints": [{"coefficients": {"a": 1, "b": 1}, "upper": 1.06}]}, [0.075, 0.075]),
    ],
)
def test_max_move_is_exceeded_no_further_than_it_must_be(model, limit, farthest):
    line = line_on(model, max_move={"a": 0.05, "b": 0.05}, **limit)
    recipe = Bench(line).make(3, {"a": 0.6, "b": 0.6}, noisy(plane)).recipe()
    assert 0.6 - np.array(list(recipe.setting.values())) == pytest.approx(farthest)
    assert "max_move_exceeded" in codes(recipe)


def test_a_recipe_does_not_start_from_a_mistyped_setting(model):
    bench = Bench(line_on(model, max_move={"a": 0.05, "b": 0.05})).make(60, ORIGIN, noisy(plane))
    recipe = bench.make(1, {"a": 100.0, "b": 0.0}, lambda *_: {"y": 0.0}).recipe()
    assert recipe.setting == ORIGIN and recipe.changed and codes(recipe) == {"setting_astray"}
    assert bench.status.probability > 0.98 and not bench.make(1, ORIGIN, noisy(plane)).recipe().notices


def test_a_stuck_gauge_makes_the_line_no_surer(model):
    bench = Bench(line_on(model)).make(200, ORIGIN, noisy(plane))
    before, after = bench.recipe(), bench.make(60, ORIGIN, lambda *_: {"y": 0.1}).recipe()
    assert 1 - after.probability == pytest.approx(1 - before.probability, rel=0.4)
    assert "stuck_gauge" in codes(after) and not bench.make(1, ORIGIN, noisy(plane)).recipe().notices


@pytest.mark.parametrize("count", [2, 5])
def test_the_end_of_a_short_fault_is_followed_as_quickly_as_its_start(model, count):
    bench = Bench(line_on(model)).make(100, ORIGIN, noisy(plane)).make(count, ORIGIN, noisy(plane, -60))
    assert bench.recipe().probability < 0.01
    assert bench.make(2, ORIGIN, noisy(plane)).recipe().probability > 0.9


@pytest.mark.parametrize(("good", "bad", "other"), [("OK", "NG", "pass"), ("no", "yes", "false")])
def test_a_label_that_the_model_never_saw_is_no_pass(good, bad, other):
    model = fitted(lambda _, rng: {"y": bad if rng.random() < 0.3 else good}, [{"name": "y", "fail": bad}])
    bench = Bench(line_on(model))
    for label in (good, other, bad, "scrap"):
        bench.make(1, ORIGIN, lambda *_, label=label: {"y": label})
    assert [each.responses[0].value for each in bench.readings] == [0, 0, 1, 1]
    for label in ("not tested", "MG"):
        with pytest.raises(InputError, match=f"'{label}', which may be a pass or a failure.*'{good}'"):
            bench.make(1, ORIGIN, lambda *_, label=label: {"y": label})


def test_the_tested_region_is_kept_unless_the_line_says_otherwise():
    ring = [{"a": np.cos(turn), "b": np.sin(turn)} for turn in np.arange(16) * np.pi / 8] + [ORIGIN] * 6
    model, found = fitted(noisy(plane), runs=ring), []
    for region in ("tested", "box"):
        recipe = Bench(line_on(model, region=region)).make(20, ORIGIN, noisy(plane, 12)).recipe()
        found.append((np.hypot(*recipe.setting.values()), "extrapolated" in codes(recipe)))
    assert found == [(pytest.approx(0.999, abs=1e-3), False), (pytest.approx(1.27, abs=0.1), True)]


def test_a_goal_is_pursued_as_far_as_min_probability_allows():
    cost = {"name": "cost", "formula": "a + 2 * b", "goal": "minimize"}
    bench = Bench(line_on(fitted(noisy(plane), [LIMITED, cost]), min_probability=0.9))
    recipes = bench.follow(10, noisy(plane)) + bench.follow(15, noisy(plane, 4))
    for each in recipes[:10] + recipes[13:]:
        assert 0.9 <= each.probability < 0.97 and each.setting["b"] < -0.99
    assert ndtr(plane(recipes[-1].setting) + 4 + 3) == pytest.approx(0.92, abs=0.05)


def test_a_formulas_limit_is_kept():
    load = {"name": "load", "formula": "a + 2 * b", "lower": 0.4}
    recipe = Bench(line_on(fitted(noisy(plane), [LIMITED, load]))).follow(8, noisy(plane, 3))[-1]
    assert 0.4 <= recipe.responses[1].mean < 0.5 and recipe.probability > 0.98


@pytest.mark.parametrize("objective", ["desirability", "loss", "conformance"])
def test_a_target_is_kept(model, objective):
    wide = [{"name": "y", "lower": -8, "upper": 8, "target": 2}]
    bench = Bench(line_on(model, responses=wide, objective={"type": objective})).make(
        200, ORIGIN, noisy(plane)
    )
    recipes = bench.follow(12, noisy(plane, 3))
    assert plane(recipes[-1].setting) + 3 == pytest.approx(2, abs=0.4)
    assert sum(each.changed for each in recipes[5:]) <= 2


def test_a_level_is_changed_only_when_it_must_be():
    def mean(setting):
        return 2 * setting["a"] + {"p": -4, "q": 0, "r": 5}[setting["tool"]]

    runs = [{"a": a, "tool": tool} for a in np.linspace(-1, 1, 8) for tool in "pqr"]
    bench = Bench(line_on(fitted(noisy(mean), runs=runs)))
    tools = [bench.follow(4, noisy(mean, shift))[-1].setting["tool"] for shift in (0, 1, 5)]
    assert tools == ["q", "q", "p"]


@pytest.mark.parametrize("step", [None, 1])
def test_a_mixture_keeps_its_total(step):
    def mean(setting):
        return 0.3 * setting["a"] - 0.2 * setting["b"] - 3

    shares = np.vstack([np.eye(3), np.random.default_rng(0).dirichlet([1, 1, 1], 20)])
    model = fitted(noisy(mean), runs=[dict(zip("abc", 100 * row, strict=True)) for row in shares])
    line = line_on(model, factors=[{"name": name, "step": step} for name in "abc"], max_move={"a": 2})
    recipes = Bench(line).follow(10, noisy(mean, 4))
    assert [sum(each.setting.values()) for each in recipes] == pytest.approx([100] * 10)
    assert mean(recipes[-1].setting) == pytest.approx(-4, abs=0.5)


def test_a_covariate_is_fed_forward(coupled):
    centre = dict.fromkeys(coupled.plant.factors, 0.0)
    bench = Bench(coupled.line).make(60, centre, lambda _, rng: {"y1": rng.normal(), "y2": rng.normal()})
    given, across = bench.recipe(given={"x4": 0.8}), bench.recipe()
    assert coupled.plant.means(np.array([*given.setting.values(), 0.8])) == pytest.approx([0, 0], abs=0.6)
    assert given.covariates == {"x4": 0.8} and across.covariates == {"x4": None}
    assert given.probability > 0.95 > across.probability and "covariate_not_given" in codes(across)
    with pytest.raises(InputError, match="sets 'x1'"):
        bench.recipe(given={"x1": 0.0})


def slope(setting, shift):
    return 0.9 * setting["a"] - 0.6 * setting["b"] + shift


def censored(value):
    return "<-1.5" if value < -1.5 else value


# The response, how it is measured at a latent mean, and the true chance of a bad part there.
TYPES = {
    "verdict": (
        {},
        lambda mean, rng: {"y": "NG" if rng.random() < expit(mean - 1) else "OK"},
        lambda mean: expit(mean - 1),
    ),
    "out_of": (
        {"out_of": "n"},
        lambda mean, rng: {"y": float(rng.binomial(50, expit(mean - 2))), "n": 50.0},
        lambda mean: expit(mean - 2),
    ),
    "count": (
        {"type": "count", "upper": 3},
        lambda mean, rng: {"y": float(rng.poisson(np.exp(1 + mean)))},
        lambda mean: poisson.sf(3, np.exp(1 + mean)),
    ),
    "censored": (
        {"upper": 0.5},
        lambda mean, rng: {"y": censored(mean + 0.5 * rng.normal())},
        lambda mean: ndtr(2 * mean - 1),
    ),
    "coarse": (
        {"upper": 0.5, "resolution": 1},
        lambda mean, rng: {"y": float(round(mean + 0.5 * rng.normal()))},
        lambda mean: ndtr(2 * mean - 1),
    ),
    "log": (
        {"upper": np.exp(0.5), "transform": "log"},
        lambda mean, rng: {"y": np.exp(mean + 0.5 * rng.normal())},
        lambda mean: ndtr(2 * mean - 1),
    ),
}


@pytest.mark.parametrize("kind", TYPES)
def test_every_type_of_response_is_followed(kind):
    spec, measure, scrap = TYPES[kind]

    def shifted(shift):
        return lambda setting, rng: measure(slope(setting, shift), rng)

    model = fitted(shifted(0), [{"name": "y", **spec}], runs=GRID * (5 if kind == "verdict" else 1))
    bench, corner = Bench(line_on(model)), {"a": -1.0, "b": 1.0}
    assert not bench.make(100, corner, shifted(0)).alarms
    recipe = bench.make(250, corner, shifted(1.5)).recipe()
    assert 1 - recipe.probability == pytest.approx(scrap(slope(recipe.setting, 1.5)), rel=0.35)
    assert slope(recipe.setting, 0) < -1 and bench.status.responses[0].offset > 0
    assert bench.raised.count("shift") == 1
    assert bench.line.advance(bench.line.start(), bench.parts)[0] == bench.state
    with pytest.raises(InputError, match="Part '350'"):
        bench.make(1, corner, lambda *_: {"y": 0.5 if kind in ("verdict", "out_of", "count") else "high"})


@pytest.mark.parametrize("method", ["kriging", "mrr2", "rbf"])
def test_other_surfaces_and_wander_serve_too(method):
    model = fitted(noisy(plane), model={"method": method}, factors=[{"name": "a", "sd": 0.1}, "b"])

    def measure(setting, rng):
        return {"y": plane(setting) + 3 + np.hypot(1, 0.8) * rng.normal()}

    recipe = Bench(line_on(model)).follow(6, measure, count=50)[-1]
    assert plane(recipe.setting) == pytest.approx(-3, abs=0.7)
    assert recipe.responses[0].sd == pytest.approx(np.hypot(1, 0.8), rel=0.15)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"max_move": {"c": 1}}, "no factor 'c'"),
        ({"max_move": {"a": 0.1}, "factors": [{"name": "a", "step": 0.5}]}, "less than its step"),
        ({"max_move": {"a": 0.1}, "factors": [{"name": "a", "role": "covariate"}]}, "a covariate"),
        ({"constraints": [{"coefficients": {"a": 1}, "lower": 3}]}, "No setting"),
        ({"responses": [{"name": "y", "lower": None, "upper": None}]}, "or a limit"),
    ],
)
def test_settings_that_cannot_work_are_refused(model, settings, words):
    with pytest.raises(InputError, match=words):
        line_on(model, **settings)


def test_the_simulated_line_is_kept_in_limits_by_its_recipes_alone():
    simulated = SimulatedLine(seed=1)
    [model] = analyse("fit", Table.of(simulated.experiment()), **simulated.fit_options).models.values()
    line = Line(model, simulated.settings)
    state, settings = line.start(), []
    for number in range(0, 300, 5):
        settings += [line.recipe(state, simulated.conditions(number)).setting] * 5
        state = line.advance(state, [simulated.part(number + at, settings[-1]) for at in range(5)])[0]

    def scrap(settings):
        return np.mean(
            [abs(simulated.part(*each).measured["length"] - 50) > 0.04 for each in enumerate(settings)]
        )

    assert scrap(settings) < 0.03 and scrap(settings[:1] * 300) > 0.2
