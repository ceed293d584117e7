"""Caveats come in order of weight, in plain words, and agree with each other."""

import json
import re

import numpy as np
import pytest

from benchmarks.awkward import awkward_study
from benchmarks.studies.caveats import contradictions, outcomes, statements
from setpoint.models_core.domain.notices import InputError, Notice, ranked
from setpoint.models_core.domain.table import Table
from setpoint.models_core.domain.units import named_amount
from setpoint.services.tables import ReadOptions, TableLimits, read_table, to_table
from tests.support import EXAMPLES, ROOT, analyse, clean_table, codes, message

POLYMER = json.loads((EXAMPLES / "polymer.json").read_text())
RUNS = clean_table(EXAMPLES / "polymer.csv")
JARGON = re.compile(
    r"\b(conformance|RMSE|out.of.fold|df|posterior|prior|likelihood|bootstrap|Lasso|GLM|Peterson|SMOTE)\b"
    r"|\b[a-z]+_[a-z_]+\b"
)


def jargon_in(text):
    """An option's name may stand in backticks, and a column's in quotes."""
    return [found[0] for found in JARGON.finditer(re.sub(r"`[^`]*`|'\w+'", "", text))]


# Each of these has something that tempts two notices to disagree.
@pytest.mark.parametrize("seed", [7, 16, 22, 31, 32, 33, 40, 45, 61, 69, 111, 1044])
def test_an_awkward_study_is_told_plainly_and_without_contradiction(seed):
    found = list(outcomes(awkward_study(seed), thorough=seed in (33, 1044)))
    assert {"fit", "optimize"} <= {kind for kind, _ in found}
    for kind, outcome in found:
        said = statements(outcome)
        assert contradictions(said) == [], (kind, said)
        assert jargon_in(" ".join(each for each in said if not each.startswith("verdict"))) == []
        severities = [notice.severity for notice in outcome.notices]
        assert severities == sorted(severities, key=["warning", "caution", "note"].index)


def test_a_numbered_name_does_not_run_into_its_value():
    assert named_amount("zone 1", "200", "°C") == "zone 1 = 200 °C"
    assert named_amount("heat", "200", "°C") == "heat 200 °C"


def test_the_checks_of_wording_can_fail():
    assert contradictions(["So no setting is known to be better.", "The model improves beyond it."])
    assert contradictions(["Row 3: 'y' in row 3. It is set aside.", "'y' in row 3. It was kept."])
    assert jargon_in("Give header_row, or `header_row`, for the RMSE of 'melt_temp'.") == [
        "header_row",
        "RMSE",
    ]


def test_the_options_that_forms_show_are_described_without_jargon():
    schemas = json.loads((ROOT / "openapi.json").read_text(encoding="utf-8"))["components"]["schemas"]
    names = [name for name in schemas if name.endswith(("Request", "Spec", "Options", "Objective"))]
    described = {
        f"{name}.{option}": field.get("description", "")
        for name in names
        for option, field in schemas[name].get("properties", {}).items()
    }
    assert len(described) > 200
    assert {option: text for option, text in described.items() if jargon_in(text)} == {}


def test_a_code_that_is_not_ranked_is_a_caution():
    notices = [Notice(code=code, message="") for code in ("type_found", "new", "outlier", "no_effect", "new")]
    assert [(each.code, each.severity) for each in ranked(notices)] == [
        ("no_effect", "warning"),
        ("outlier", "caution"),
        ("new", "caution"),
        ("type_found", "note"),
    ]


def test_every_kind_gives_the_quality_that_fit_reports():
    table = Table.of({**RUNS.values, "day": np.arange(20) % 2})
    request = POLYMER | {"model": "quadratic", "block": "day"}
    fits = analyse("fit", table, **request).result.responses
    for fit, quality in zip(fits, analyse("optimize", table, **request).result.process.quality, strict=True):
        textbook = fit.least_squares
        assert (quality.r2, quality.predicted_r2) == pytest.approx((textbook.r2, textbook.predicted_r2))
        press = (1 - textbook.predicted_r2) * 20 * RUNS.values[fit.name].var()
        assert quality.prediction_error == pytest.approx(np.sqrt(press / 20))


def test_a_limit_beyond_what_is_possible_has_no_ppk():
    responses = [{"name": "conversion", "lower": 130, "maximum": 100}]
    assert analyse("optimize", RUNS, **POLYMER | {"responses": responses}).result.responses[0].ppk is None


@pytest.fixture(scope="module")
def blends():
    rng = np.random.default_rng(0)
    resin, filler, water = 100 * rng.dirichlet([2, 2, 2], 24).T
    return Table.of({"resin": resin, "filler": filler, "water": water, "y": resin + rng.normal(0, 1, 24)})


def test_a_component_given_as_a_covariate_is_named_as_part_of_a_mixture(blends):
    with pytest.raises(InputError, match=r"'resin', 'filler' and 'water' have the same sum.*`role: mixture`"):
        analyse(
            "fit",
            blends,
            factors=["resin", "filler", {"name": "water", "role": "covariate"}],
            responses=["y"],
        )
    assert analyse("fit", blends, factors=["resin", {"name": "water", "role": "covariate"}], responses=["y"])


def test_screening_a_mixture_calls_it_a_whole_one_only(blends):
    found = codes(analyse("screen", blends, factors=["resin", "filler", "water"], responses=["y"]))
    assert "mixture_found" in found and "part_of_mixture" not in found


def test_columns_that_differ_only_in_capitals_are_two_columns():
    rows = "".join(f"{t},{T},{3 * T + t % 2}\n" for t in (1, 2, 3) for T in (80, 90, 100))
    table = to_table(read_table(f"t,T,y\n{rows}".encode(), ReadOptions(), TableLimits()).frame)
    for factors in (["t", "T"], ["T"]):
        temperature = analyse("fit", table, factors=factors, responses=["y"]).result.process.factors[-1]
        assert (temperature.name, temperature.low, temperature.high) == ("T", 80, 100)


@pytest.mark.parametrize(
    ("lots", "words"), [(["A"] * 20, "the same 'lot'"), (np.arange(20), "its own 'lot'")]
)
def test_a_stated_group_that_cannot_count_is_named(lots, words):
    outcome = analyse("fit", Table.of({**RUNS.values, "lot": lots}), **POLYMER, group=["lot"], model="linear")
    assert words in message(outcome, "group_unused")


def test_pass_or_fail_has_no_spread_to_compare():
    x = np.repeat(np.arange(8.0), 6)
    table = Table.of({"x": x, "bad": (np.random.default_rng(0).random(48) < x / 8) * 1.0})
    result = analyse("compare", table, factors=["x"], responses=["bad"], methods=["linear"]).result
    assert [each.quantity for each in result.responses] == ["mean"]
    assert (
        result.summary
        == "For the average of 'bad', new runs are predicted best by straight lines (`linear`)."
    )


def test_a_design_with_no_run_to_spare_is_not_called_weak_by_the_quick_check():
    study = awkward_study(60)
    [quick], [refitted] = (
        analyse(kind, study.table, **study.request).result.process.quality for kind in ("optimize", "fit")
    )
    assert (quick.verdict, quick.predicted_r2, quick.prediction_error) == ("untested", None, None)
    assert refitted.predicted_r2 > 0.5


def test_the_formula_for_leaving_a_run_out_is_not_quoted_where_it_blows_up():
    study = awkward_study(60)
    outcome = analyse("fit", study.table, **study.request)
    assert outcome.result.responses[0].predicted_r2 is None
    assert "not_validated" not in codes(outcome)


@pytest.mark.parametrize(
    ("impossible", "goal"),
    [({"lower": 105}, "maximize"), ({"upper": -1}, "minimize")],
)
def test_a_limit_beyond_a_physical_bound_gives_the_setting_that_comes_nearest(impossible, goal):
    nearest, extreme = (
        analyse(
            "optimize",
            RUNS,
            factors=POLYMER["factors"],
            responses=[{"name": "conversion", "minimum": 0, "maximum": 100} | spec],
            model="quadratic",
        ).result
        for spec in (impossible, {"goal": goal})
    )
    assert nearest.probability < 1e-6
    assert nearest.responses[0].mean == pytest.approx(extreme.responses[0].mean, abs=0.5)
