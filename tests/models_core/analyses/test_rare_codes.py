"""The notices and refusals that no test of a method happens to meet."""

import json

import numpy as np
import pytest

from setpoint.models_core.domain.model import PredictRequest
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.table import Table
from setpoint.models_core.linear.reml import reml
from tests.support import EXAMPLES, analyse, clean_table, message

POLYMER = json.loads((EXAMPLES / "polymer.json").read_text())
RUNS = clean_table(EXAMPLES / "polymer.csv")
RNG = np.random.default_rng(0)
X = np.repeat(np.arange(1.0, 9), 4)
NOISE, OTHER = RNG.normal(size=(2, len(X)))
Y = 20 + 2 * X + NOISE
SIDE = np.tile(["left", "right"], len(X) // 2)
CUBE = np.array(np.meshgrid(*[[-1.0, 1]] * 3)).reshape(3, -1)
RANGES = [{"name": name, "low": 0, "high": 1} for name in "abc"]
PARTS = {f"m{at}": column for at, column in enumerate(RNG.normal(size=(3, 90)))}
QUICK_CTQ = {"outcome": {"name": "y"}, "repeats": 1, "trees": 10, "bootstrap_samples": 5, "baselines": []}


def case(kind, columns=None, response=None, **request):
    """By default, on a straight line in x with four runs at each setting."""
    table = Table.of({"x": X, "y": Y} | (columns or {}))
    factors = {} if kind == "capability" else {"factors": ["x"]}
    return kind, table, factors | {"responses": [{"name": "y", **(response or {})}]} | request


def parts(y, **columns):
    return "ctq", Table.of(PARTS | columns | {"y": y}), QUICK_CTQ


FEW = {"x": [1, 2, 3, 4], "y": [2.1, 3.9, 6.2, 7.8]}
GRADES = np.digitize(PARTS["m0"], [-1, 0, 1]) * 1.0
NOTICES = {
    "bound_dropped": ("stated maximum of 30", case("fit", response={"maximum": 30})),
    "bounds_found": ("maximum 100", case("fit", {"y": 99.9 - 0.5 * np.abs(Y - 36)}, {"unit": "%"})),
    "coarse_gauge": ("finer gauge", case("capability", {"y": 10 + np.sign(NOISE)}, {"upper": 15})),
    "constrained_hypercube": (
        "spread evenly",
        (
            "design",
            None,
            {
                "factors": RANGES,
                "constraints": [{"coefficients": {"a": 1, "b": 1}, "upper": 0.6}],
                "design": {"type": "latin_hypercube", "runs": 12},
            },
        ),
    ),
    "dropped_missing": ("'gaps'", parts(GRADES, gaps=np.where(np.arange(90) < 9, PARTS["m1"], np.nan))),
    "dropped_not_numeric": (
        "'remark'",
        parts(GRADES, remark=[f"seen {at // 2}" for at in RNG.permutation(90)]),
    ),
    "exact_fit": ("exactly", case("fit", {"y": 0.5 + 2.1 * X}, model="linear")),
    "few_outcome_values": ("measured number", parts(GRADES)),
    "few_replicates": (
        "only 2 repeat runs",
        case(
            "screen",
            {"x": [1, 1, 2, 3, 4, 5, 6, 7, 8, 8], "z": [1, 1, 5, 2, 7, 3, 8, 4, 6, 6], "y": Y[2::3]},
            factors=["x", "z"],
            rule="lack_of_fit",
        ),
    ),
    "group_found": (
        "one 'lot' to the next",
        case("fit", {"lot": np.arange(32) % 4, "y": Y + 4 * (np.arange(32) % 4)}),
    ),
    "limits_unused": ("not used", case("fit", {"y": np.where(NOISE > 0, "OK", "NG")}, {"upper": 3})),
    "loss_undefined": ("no expected loss", case("optimize", FEW, {"lower": 5}, model="linear")),
    "low_power": ("missed than found", ("design", None, {"factors": RANGES, "design": {"effect_size": 0.1}})),
    "measured_outcome": ("measured number", parts(PARTS["m0"] + RNG.normal(size=90))),
    "member_dropped": (
        "quadratic",
        case(
            "fit",
            dict(zip("xzw", CUBE, strict=True)) | {"y": Y[:8]},
            factors=["x", "z", "w"],
            model={"method": "ensemble"},
        ),
    ),
    "method_not_scored": (
        "the quadratic",
        case(
            "compare",
            {"x": [1, 2, 3, 1, 2, 3], "z": [1, 1, 1, 2, 2, 3], "y": Y[:6]},
            factors=["x", "z"],
            methods=["quadratic", "linear"],
        ),
    ),
    "missing_setting": ("'x' is missing in row 1", case("fit", {"x": np.r_[np.nan, X[1:]]})),
    "no_curvature": (
        "no clear curvature",
        case(
            "fit",
            {
                "x": np.r_[CUBE[0], 0, 0, 0],
                "z": np.r_[CUBE[1], 0, 0, 0],
                "y": 5 * np.r_[CUBE[0], 0, 0, 0] + np.resize([0.3, -0.2, 0.1], 11),
            },
            factors=["x", "z"],
            model="linear",
        ),
    ),
    "no_lack_of_fit": ("not exact measurements", case("screen", {"y": (NOISE > 0) * 1.0})),
    "not_normal": (
        "mixed streams",
        case(
            "capability",
            {"x": np.ones(200), "y": np.tile([10, 20], 100) + RNG.normal(size=200)},
            {"upper": 40},
        ),
    ),
    "not_validated": (
        "cannot be fully checked",
        case("fit", {"x": [1, 1, 1, 2], "y": [2.1, 2, 2.2, 7]}, model="linear"),
    ),
    "off_target": (
        "comes nearest",
        case(
            "optimize", response={"target": 90}, objective={"type": "dual_response", "criterion": "on_target"}
        ),
    ),
    "test_setting_seen": ("Test row 1", case("compare", methods=["linear"], test_rows=[1])),
    "transform_found": ("log scale", case("fit", {"y": np.exp(X / 2 + 0.2 * NOISE)})),
    "uneven_spread": ("takes it as even", case("fit", {"y": 2 * X + NOISE * np.exp(X - 6)}, model="linear")),
}
REFUSALS = {
    "all_censored": ("only a bound", case("fit", {"y": [f"<{x}" for x in X]})),
    "ambiguous_column": ("'ab' and 'AB'", case("fit", {"ab": X, "AB": OTHER}, factors=["Ab"])),
    "bad_term": (
        "squares a categorical",
        case(
            "fit",
            {"side": SIDE},
            factors=["side"],
            model={"method": "polynomial", "terms": [["side", "side"]]},
        ),
    ),
    "cannot_leave_out": (
        "single run",
        case(
            "fit",
            {"x": np.arange(32.0), "z": np.r_[1, np.zeros(31)]},
            factors=["x", "z"],
            model={"method": "kriging", "trend": "linear", "tuning": "leave_one_out"},
        ),
    ),
    "constant_factor": ("same in every row", case("fit", {"x": np.ones(32)})),
    "dataset_required": ("needs data", ("fit", None, POLYMER)),
    "missing_goal": ("needs a goal", case("optimize")),
    "missing_time": ("'when'", case("capability", {"when": np.r_[np.nan, X[1:]]}, time="when")),
    "missing_value": ("row 1", case("f-check", {"truth": np.r_[np.nan, X[1:]]}, {"true_means": "truth"})),
    "needs_replicates": ("replicates", case("compare", FEW, noise_multiples=[2.0])),
    "no_replicates": ("no setting was run twice", case("f-check", FEW)),
    "not_a_count": ("whole numbers", case("fit", response={"type": "count"})),
    "not_a_measurement": ("exact measurements", case("f-check", {"y": (NOISE > 0) * 1.0})),
    "not_positive": ("positive values", case("fit", {"y": NOISE}, {"transform": "log"})),
    "out_of_range": ("too far", case("simulate", setting={"x": 1e50})),
    "too_few_whole_plots": (
        "whole plots",
        (
            "design",
            None,
            {
                "factors": [*(each | {"hard_to_change": True} for each in RANGES[:2]), RANGES[2]],
                "design": {"whole_plots": 2, "order": "quadratic"},
            },
        ),
    ),
    "too_many_failures": ("more failures", case("fit", {"y": X, "n": np.full(32, 5)}, {"out_of": "n"})),
    "too_many_levels": (
        "101 levels",
        case("fit", {"x": [f"L{at}" for at in range(101)], "y": np.arange(101) / 7}),
    ),
    "too_many_terms": (
        "simpler trend",
        case(
            "fit",
            {f"x{at}": RNG.random(32) for at in range(31)},
            factors=[f"x{at}" for at in range(31)],
            model={"method": "kriging", "trend": "quadratic"},
        ),
    ),
    "uneven_true_means": ("one true mean", case("f-check", {"truth": Y}, {"true_means": "truth"})),
    "unknown_level": (
        "no level 'top'",
        case("simulate", {"side": SIDE}, factors=["side"], setting={"side": "top"}),
    ),
}


@pytest.mark.parametrize("code", NOTICES)
def test_a_notice_is_given(code):
    words, (kind, table, request) = NOTICES[code]
    assert words in message(analyse(kind, table, **request), code)


def refused(code, words, work):
    with pytest.raises(InputError, match=words) as caught:
        work()
    assert caught.value.code == code


@pytest.mark.parametrize("code", REFUSALS)
def test_a_request_is_refused(code):
    words, (kind, table, request) = REFUSALS[code]
    refused(code, words, lambda: analyse(kind, table, **request))


def model_of(kind, table, request):
    outcome = analyse(kind, table, **request)
    return outcome.models[outcome.result.model_id]


@pytest.mark.parametrize(
    ("code", "words", "changes"),
    [
        ("ambiguous_factor", "'ab' and 'AB'", {"factors": [{"name": "Ab", "low": 2}]}),
        ("ambiguous_response", "'yz' and 'YZ'", {"responses": [{"name": "Yz", "lower": 2}]}),
        ("conflicts_with_model", "not refitted", {"responses": [{"name": "yz", "resolution": 2}]}),
    ],
)
def test_a_change_to_a_stored_model_is_refused(code, words, changes):
    columns = {"ab": X, "AB": OTHER, "yz": Y, "YZ": NOISE}
    model = model_of(*case("fit", columns, factors=["ab", "AB"], responses=["yz", "YZ"], model="linear"))
    refused(code, words, lambda: analyse("optimize", None, model, **changes))


def test_a_risk_model_is_no_process_model():
    refused("wrong_model_type", "risk model", lambda: analyse("optimize", None, model_of(*parts(GRADES))))


def test_a_stored_model_takes_only_so_much_at_once():
    model = model_of(*case("fit", model="linear"))
    many = PredictRequest(points=[{"x": 2.0}] * 2001, assess=True)
    refused("too_many_points", "2,000", lambda: model.predict(many))
    production = Table.of({"x": np.ones(200_001), "y": np.ones(200_001)})
    refused("too_many_rows", "200,000", lambda: analyse("confirm", production, model))


def test_reml_needs_more_rows_than_coefficients():
    refused("too_few_rows", "3 coefficients", lambda: reml(np.eye(3), np.arange(3.0), [np.array([0, 0, 1])]))


def test_next_runs_under_a_limit_that_no_part_can_miss():
    kind, table, request = case("next-runs", response={"lower": -1, "transform": "log"}, model="linear")
    assert analyse(kind, table, **request).result.limited_by == "nothing"
