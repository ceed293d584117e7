import json

import numpy as np
import pytest
from pydantic import ValidationError
from scipy import stats

from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.table import Table
from setpoint.models_core.linear.fractions import corners, smallest_fraction
from tests.models_core.designs.planning import coded, design, ranges
from tests.support import EXAMPLES, analyse, codes

TOOL = {"name": "tool", "levels": ["A", "B", "C"]}
CORNER = {"coefficients": {"x1": 1, "x2": 1}, "upper": 1}


@pytest.mark.parametrize(
    ("factors", "runs", "type", "order"),
    [
        (3, None, "central_composite", "quadratic"),
        (3, 15, "box_behnken", "quadratic"),
        (3, 12, "full_factorial", "interactions"),
        (3, 40, "i_optimal", "quadratic"),
        (5, 20, "fractional_factorial", "interactions"),
        (8, None, "definitive_screening", "linear"),
        (8, 16, "fractional_factorial", "linear"),
        (10, 12, "plackett_burman", "linear"),
        (9, 11, "d_optimal", "linear"),
        ([*ranges(2), TOOL], 18, "i_optimal", "quadratic"),
    ],
)
def test_the_design_is_chosen_for_the_factors_and_budget(factors, runs, type, order):
    outcome = design(factors, runs=runs)
    result = outcome.result
    assert (result.type, result.properties.order) == (type, order)
    assert len(result.runs) <= (runs or 30)
    assert result.reason in result.summary
    assert not codes(outcome) & {"outside_ranges", "aliased_terms"}


def test_constraints_lead_to_an_optimal_design_and_the_reason_says_so():
    outcome = design(2, [CORNER])
    assert "constraints" in outcome.result.reason
    assert coded(outcome).sum(axis=1).max() <= 1 + 1e-9


def test_a_hypercube_under_constraints_keeps_to_them():
    outcome = design(2, [CORNER], type="latin_hypercube", runs=40, centre_points=1)
    assert len(np.unique(coded(outcome), axis=0)) == 40
    assert coded(outcome).sum(axis=1).max() <= 1


def test_the_seed_fixes_the_order_and_blocks_stay_together():
    first, again, other = (
        design(4, seed=seed, type="full_factorial", blocks=2).result.runs for seed in (1, 1, 2)
    )
    assert first == again != other
    assert [run.block for run in first] == [1] * 8 + [2] * 8
    assert [run.run for run in first] == sorted(run.standard_order for run in first) == list(range(1, 17))
    plain = design(3, type="full_factorial", randomize=False).result.runs
    assert [run.standard_order for run in plain] == list(range(1, 9))


def test_the_design_does_not_depend_on_units():
    pascals = [{"name": f"x{index}", "low": 101_315, "high": 101_335} for index in (1, 2)]
    limit = {"coefficients": {"x1": 1, "x2": 1}, "upper": 2 * 101_325 + 10}
    assert np.allclose(
        (coded(design(pascals, [limit], runs=12)) - 101_325) / 10, coded(design(2, [CORNER], runs=12))
    )


def test_a_fixed_factor_is_listed_and_counts_in_the_constraints():
    factors = [{"name": "held", "fixed": 2}, *ranges(2), {"name": "lot", "fixed": "007"}]
    runs = design(factors, [{"coefficients": {"held": 1, "x1": 1, "x2": 1}, "upper": 3}]).result.runs
    assert {(run.setting["held"], run.setting["lot"]) for run in runs} == {(2, "007")}
    assert max(run.setting["x1"] + run.setting["x2"] for run in runs) == pytest.approx(1)


def test_runs_sit_on_the_steps():
    factors = [
        {"name": "passes", "type": "integer", "low": 1, "high": 4},
        {"name": "gap", "low": 0.12, "high": 0.58, "step": 0.05},
    ]
    outcome = design(factors, type="central_composite", axial="face_centred")
    assert set(coded(outcome)[:, 1]) == {0.15, 0.35, 0.55}
    assert not (coded(outcome)[:, 0] % 1).any()
    assert "rounded_to_steps" in codes(outcome)


def test_power_matches_simulated_experiments():
    outcome = design(2, type="central_composite", axial="face_centred", effect_size=1.5)
    x, rng = coded(outcome), np.random.default_rng(0)
    matrix = np.column_stack([np.ones(len(x)), x, x.prod(axis=1), x**2])
    errors = np.sqrt(np.diag(np.linalg.inv(matrix.T @ matrix)))
    for column, term in enumerate(outcome.result.terms, 1):
        y = 1.5 * matrix[:, [column]] / np.ptp(matrix[:, column]) + rng.standard_normal((len(x), 20_000))
        fitted, squares = np.linalg.lstsq(matrix, y)[:2]
        found = np.abs(fitted[column]) / errors[column] / np.sqrt(squares / 7) > stats.t.ppf(0.975, 7)
        assert term.power == pytest.approx(found.mean(), abs=0.012)
        assert term.standard_error == pytest.approx(errors[column])


def test_a_categorys_power_is_the_one_way_anovas_at_its_least_favourable():
    power = design([TOOL], type="full_factorial", replicates=5).result.terms[0].power
    assert power == pytest.approx(stats.ncf.sf(stats.f.ppf(0.95, 2, 12), 2, 12, 5 * 2**2 / 2))


def test_prediction_variance_of_a_factorial_is_the_closed_form():
    result = design(2, type="full_factorial").result
    assert result.prediction_variance.average == pytest.approx((4 / 3) ** 2 / 4, rel=1e-3)
    assert (result.prediction_variance.maximum, result.properties.d_efficiency) == pytest.approx((1, 1))


def test_the_filled_sheet_is_a_dataset_for_the_same_factors():
    request = json.loads((EXAMPLES / "design.json").read_text(encoding="utf-8"))
    sheet = analyse("design", **request).result.sheets()[0]
    assert sheet.columns == [
        "run",
        "standard order",
        "block",
        "time",
        "temperature",
        "supplier",
        "conversion",
    ]
    columns = dict(zip(sheet.columns, zip(*sheet.rows, strict=True), strict=True))
    assert set(columns["conversion"]) == {None}
    columns["conversion"] = (
        90 - (np.array(columns["time"]) - 44) ** 2 - (np.array(columns["temperature"]) - 86) ** 2
    )
    goal = [{"name": "conversion", "goal": "maximize"}]
    best = analyse("optimize", Table.of(columns), factors=request["factors"], responses=goal).result.setting
    assert (best["time"], best["temperature"]) == (44, 86)


@pytest.mark.parametrize(
    ("factors", "options", "code", "words"),
    [
        ([{"name": "a", "low": 1}], {}, "missing_range", "'a'"),
        ([{"name": "a", "low": 1, "high": 1}], {}, "missing_range", "fixed"),
        ([{"name": "a", "fixed": 1}], {}, "nothing_to_vary", "range"),
        ([{"name": "a", "levels": ["x", "x"]}], {}, "duplicate_name", "'x'"),
        ([{"name": "Block", "low": 0, "high": 1}], {}, "duplicate_name", "block"),
        (3, {"type": "d_optimal", "order": "quadratic", "runs": 8}, "too_few_runs", "needs 10 runs"),
        (3, {"runs": 3}, "too_few_runs", "needs 4 runs"),
        (50, {"type": "full_factorial"}, "too_many_runs", "2,000"),
        (40, {"type": "i_optimal", "order": "quadratic"}, "model_too_large", "300"),
        (2, {"type": "box_behnken"}, "unsuitable_design", "3 to 12"),
        ([TOOL, *ranges(3)], {"type": "plackett_burman"}, "unsuitable_design", "'tool'"),
        (2, {"type": "full_factorial", "blocks": 3}, "too_many_blocks", "3 blocks"),
        (4, {"type": "definitive_screening", "order": "quadratic"}, "aliased_terms", "cannot estimate"),
        (2, {"type": "full_factorial", "constraints": [CORNER]}, "breaks_constraints", "i_optimal"),
        (2, {"constraints": [CORNER | {"upper": -3}]}, "empty_region", "constraint 1"),
    ],
)
def test_bad_input_names_its_cause(factors, options, code, words):
    with pytest.raises(InputError, match=words) as refusal:
        design(factors, **options)
    assert refusal.value.code == code


def test_an_option_of_another_type_is_refused():
    with pytest.raises(ValidationError, match="central_composite"):
        design(3, type="box_behnken", axial="rotatable")


@pytest.mark.parametrize(
    ("count", "runs", "seed"), [(12, 15, 0), (10, 11, 1), (14, 18, 2), (17, 19, 3), (17, 22, 4)]
)
def test_the_largest_variance_is_that_of_the_worst_corner(count, runs, seed):
    outcome = design(count, type="d_optimal", runs=runs, order="linear", seed=seed)
    matrix, every = (np.column_stack([np.ones(len(x)), x]) for x in (coded(outcome), corners(count)))
    variances = np.vecdot(every @ np.linalg.inv(matrix.T @ matrix), every)
    assert outcome.result.prediction_variance.maximum == pytest.approx(variances.max())


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"type": "box_behnken"},
        {"type": "definitive_screening"},
        {"type": "full_factorial", "centre_points": 4},
    ],
)
@pytest.mark.parametrize(
    "steps", [{"type": "integer", "low": 1, "high": 2}, {"step": 5, "low": 8, "high": 17}]
)
def test_a_factor_of_two_values_is_run_equally_at_each(steps, options):
    outcome = design([*ranges(2), {"name": "n"} | steps], **options)
    low, high = np.unique(coded(outcome)[:, 2], return_counts=True)[1]
    assert abs(low - high) <= 1 and "aliased_terms" not in codes(outcome)


@pytest.mark.parametrize(("count", "runs"), [(17, 256), (22, 512), (32, 1024)])
def test_crowded_fractions_of_resolution_five(count, runs):
    x = smallest_fraction(count, 5).runs
    first, second = np.triu_indices(count, 1)
    matrix = np.column_stack([np.ones(len(x)), x, x[:, first] * x[:, second]])
    assert np.array_equal(matrix.T @ matrix, runs * np.eye(matrix.shape[1]))
