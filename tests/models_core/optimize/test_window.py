import json
from itertools import product

import numpy as np
import pytest

from benchmarks.processes import table_of
from benchmarks.studies.windows import CASES, brute_force, largest_on_grid
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.table import Table
from setpoint.models_core.optimize.window import search
from tests.support import EXAMPLES, analyse, clean_table, codes, named

POLYMER = clean_table(EXAMPLES / "polymer.csv")
REQUEST = json.loads((EXAMPLES / "polymer.json").read_text(encoding="utf-8"))
GRID = np.array(list(product(np.linspace(0, 1, 5), repeat=2)))
# Edges are rounded inwards to three digits.
ROUNDING = 1.1e-3


def window_of(mean, limits, factors=({}, {}), **request):
    """Of a process without noise, whose window is known by geometry."""
    factors = [name | options for name, options in zip(named("x1", "x2"), factors, strict=True)]
    table = table_of(GRID, y=mean(*GRID.T) + 1e-4 * np.random.default_rng(0).standard_normal(len(GRID)))
    request = {"model": {"method": "polynomial"}, "region": "box"} | request
    return analyse("window", table, factors=factors, responses=[{"name": "y"} | limits], **request)


def ends(outcome):
    return np.array([[each.low, each.high] for each in outcome.result.ranges])


def ellipse(a, b):
    return ((a - 0.5) / 0.4) ** 2 + ((b - 0.5) / 0.2) ** 2


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_a_window_holds_throughout_and_no_edge_can_move(case):
    result, model, region = case.solve(0)
    least, loose = brute_force(result, model, region, 300 if model.predictive.input_noise.any() else 10_000)
    assert least >= result.min_probability
    assert least >= result.probability - 1e-4
    assert loose == 0


@pytest.mark.parametrize(("case", "seed"), [(3, 1), (4, 2)], ids=["valleys", "ring"])
def test_a_window_is_larger_than_any_on_a_fine_grid(case, seed):
    result, model, region = CASES[case].solve(seed)
    assert result.volume >= largest_on_grid(model, region, 0.9)


def test_the_box_in_an_ellipse_is_the_textbooks():
    half = np.array([[0.4], [0.2]]) / np.sqrt(2)
    found = ends(window_of(ellipse, {"upper": 1}))
    # The area is flat about its peak, so it is found far more exactly than the edges are.
    assert 0.99 < np.diff(found).prod() / (2 * half).prod() <= 1
    assert found == pytest.approx(0.5 + half * [-1, 1], abs=0.02)


def test_a_least_width_is_paid_for_by_the_other_factor():
    widths = np.diff(ends(window_of(ellipse, {"upper": 1}, min_widths={"x1": 0.72}))).ravel()
    assert widths == pytest.approx([0.72, 0.4 * np.sqrt(1 - 0.9**2)], abs=1e-3)
    assert widths[0] >= 0.72 - 1e-9


def test_a_window_contains_the_setting_asked_for():
    found = ends(window_of(lambda a, b: a + b, {"upper": 1}, contain={"x1": 0.8, "x2": 0.1}))
    assert found == pytest.approx(np.array([[0, 0.8], [0, 0.2]]), abs=ROUNDING)
    assert found[0, 1] >= 0.8


def test_a_constraint_bounds_the_worst_corner():
    limit = {"coefficients": {"x1": 1, "x2": 2}, "upper": 1}
    found = ends(window_of(lambda a, b: a + b, {"upper": 5}, constraints=[limit]))
    assert found == pytest.approx(np.array([[0, 0.5], [0, 0.25]]), abs=ROUNDING)
    assert found[:, 1] @ [1, 2] <= 1


def test_edges_sit_on_steps_and_none_can_take_another():
    found = ends(window_of(ellipse, {"upper": 0.99}, ({"step": 0.1}, {"step": 0.05})))
    assert found.tolist() == [[0.2, 0.8], [0.4, 0.6]]


def test_a_band_between_the_steps_leaves_one_setting_of_that_factor():
    found = ends(window_of(lambda a, b: a + b, {"lower": 0.98, "upper": 1.06}, ({"step": 0.25}, {})))
    assert found[0, 0] == found[0, 1]
    assert found.sum(axis=0) == pytest.approx([0.98, 1.06], abs=1e-3)


def test_a_broad_plateau_beats_a_higher_peak():
    outcome = window_of(
        lambda a, b: (a - 0.3) ** 2 + 0.05 * b * (1 - a), {"lower": 0.04}, ({}, {"fixed": 0.0})
    )
    assert ends(outcome) == pytest.approx(np.array([[0.5, 1], [0, 0]]), abs=2e-3)


def test_the_level_with_the_widest_window_is_chosen():
    x = np.tile(np.linspace(0, 1, 6), 2)
    y = np.r_[4 * x[:6] - 0.5, x[:6] + 0.2] + 1e-3 * np.random.default_rng(0).standard_normal(12)
    table = Table.of({"x": x, "tool": ["steep"] * 6 + ["flat"] * 6, "y": y})
    outcome = analyse("window", table, factors=named("x", "tool"), responses=[{"name": "y", "upper": 1}])
    assert outcome.result.setting["tool"] == "flat"
    assert ends(outcome) == pytest.approx(np.array([[0, 0.8]]), abs=5e-3)


def test_the_polymer_has_no_window_at_ninety_percent():
    outcome = analyse("window", POLYMER, **REQUEST, min_probability=0.9, model={"method": "polynomial"})
    result = outcome.result
    assert (result.feasible, result.ranges, result.limiting_response) == (False, [], "activity")
    assert result.probability == pytest.approx(0.6815, abs=1e-3)
    assert "no_window" in codes(outcome)
    assert "68.1%" in result.summary or "68.2%" in result.summary


def test_the_best_to_be_had_with_least_widths_can_be_had():
    request = REQUEST | {"min_widths": {"time": 4, "catalyst": 0.4}}
    refused = analyse("window", POLYMER, **request, min_probability=0.6).result
    assert not refused.feasible
    for change, feasible in ((-0.003, True), (0.003, False)):
        assert (
            analyse(
                "window", POLYMER, **request, min_probability=refused.probability + change
            ).result.feasible
            == feasible
        )


def test_a_window_does_not_depend_on_units_and_comes_from_a_stored_model_too():
    outcome = analyse("window", POLYMER, **REQUEST, min_probability=0.6)
    seconds = Table.of({**POLYMER.values, "time": 60 * POLYMER.values["time"]})
    assert ends(analyse("window", seconds, **REQUEST, min_probability=0.6)) / [
        [60],
        [1],
        [1],
    ] == pytest.approx(ends(outcome), rel=1e-3)
    (model,) = outcome.models.values()
    assert ends(analyse("window", stored=model, min_probability=0.6)) == pytest.approx(ends(outcome))


def test_the_ranges_are_the_round_numbers_of_the_summary():
    result = analyse("window", POLYMER, **REQUEST, min_probability=0.6).result
    for each in result.ranges:
        assert f"{each.name} from {each.low:.12g} to {each.high:.12g} " in result.summary
        assert round(each.low, 4) == each.low


def test_maps_are_the_laws_probabilities():
    outcome = analyse("window", POLYMER, **REQUEST, min_probability=0.6)
    (model,), plot = outcome.models.values(), outcome.result.maps[0]
    setting = outcome.result.setting | {plot.across: plot.across_values[8], plot.up: plot.up_values[18]}
    assert plot.probabilities[18][8] == pytest.approx(
        model.predictive.probability(model.space.encode([setting]))[0], abs=5e-3
    )


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"responses": named("conversion")}, "missing_limits"),
        ({"min_widths": {"tme": 1}}, "unknown_factor"),
        ({"min_widths": {"time": 100}}, "bad_option"),
        ({"min_widths": {"time": 16, "temperature": 16}}, "empty_region"),
        ({"contain": {"time": 0, "temperature": 0, "catalyst": 0}}, "outside_region"),
        (
            {"constraints": [{"coefficients": {"time": 1, "catalyst": 1}, "lower": 47, "upper": 47}]},
            "bad_option",
        ),
    ],
)
def test_bad_input_is_named(change, code):
    with pytest.raises(InputError) as refusal:
        analyse("window", POLYMER, **REQUEST | change)
    assert refusal.value.code == code


def test_a_long_thin_window_beats_a_roomier_looking_square():
    formula = "min(max(abs(x1 - 0.25), abs(x2 - 0.5)) / 0.125, abs(x1 - 0.8) / 0.04)"
    u = np.array([[a, b] for a in np.linspace(0, 1, 4) for b in np.linspace(0, 1, 4)])
    table = table_of(u, y=0.01 * np.random.default_rng(0).standard_normal(len(u)))
    responses = [{"name": "y", "upper": 1}, {"name": "reach", "formula": formula, "upper": 1}]
    result = analyse("window", table, factors=["x1", "x2"], responses=responses, region="box").result
    assert result.volume == pytest.approx(0.08, rel=0.03)


def test_a_survey_with_plenty_of_good_settings_gives_the_window_that_the_peak_gives(monkeypatch):
    quick = CASES[0].solve(3)[0]
    monkeypatch.setattr(search, "PLENTY", np.inf)
    assert quick.volume == pytest.approx(CASES[0].solve(3)[0].volume, rel=0.01)


def test_no_seed_is_tried_twice():
    region = CASES[3].solve(0)[2]
    beyond = np.array([[0, 0], [-1 - 1e-15, 0.5], [0.5, 0.5], [0.9, -0.9], [-0.5, -0.5]])
    seeds = search._seeds(search.Survey(beyond, np.array([3.0, 2, 2, 2, -1])), region, 0)
    assert len({seed.tobytes() for seed, _ in seeds}) == len(seeds)
