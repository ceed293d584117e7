import base64
import json
from html.parser import HTMLParser

import numpy as np
import pytest

from setpoint.models_core.analyses.catalogue import load_kind
from setpoint.models_core.analyses.kind import Sheet
from setpoint.models_core.domain.model import PredictRequest
from setpoint.models_core.domain.table import Table
from setpoint.services.reports import render_report, sheet_csv
from setpoint.services.reports.charts import INK, RED
from setpoint.services.reports.printed_tables import printed
from setpoint.services.reports.wording import percent, setting_value
from tests.support import EXAMPLES, analyse, clean_table, named

POLYMER = json.loads((EXAMPLES / "polymer.json").read_text())
RUNS = clean_table(EXAMPLES / "polymer.csv")


class Report(HTMLParser):
    def __init__(self, kind, table, request, keep_models=True):
        super().__init__()
        self.outcome = outcome = analyse(kind, table, **request)
        typed, models = load_kind(kind).request.model_validate(request), outcome.models if keep_models else {}
        self.charts, self.links, self.text = {}, [], ""
        self.feed(render_report(kind, typed, outcome.result, outcome.notices, {"seed": 0}, models))

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.links += [attributes[name] for name in ("href", "src") if name in attributes]
        if "data-chart" in attributes:
            self.charts[attributes["aria-label"]] = json.loads(attributes["data-chart"])

    def handle_data(self, data):
        self.text += "" if self.cdata_elem else data

    def chart(self, words):
        return next(chart for title, chart in self.charts.items() if words in title)


@pytest.fixture(scope="module")
def optimum():
    return Report("optimize", RUNS, POLYMER)


def test_the_answer_comes_first_then_its_caveats_then_the_evidence(optimum):
    parts = (
        optimum.outcome.result.summary,
        optimum.outcome.notices[0].message[:30],
        "Where good parts",
        "Tables",
    )
    places = [optimum.text.index(part) for part in parts]
    assert places == sorted(places)


def test_the_report_carries_its_tables_and_links_to_nothing(optimum):
    assert all(link.startswith("data:") for link in optimum.links)
    tables = [
        base64.b64decode(link.partition(",")[2]) for link in optimum.links if link.startswith("data:text/csv")
    ]
    assert tables == list(map(sheet_csv, optimum.outcome.result.sheets()))


def test_the_maps_show_what_predict_gives(optimum):
    result = optimum.outcome.result
    model = optimum.outcome.models[result.model_id]

    def at(chart, row, column):
        across, up = (chart["layout"][axis]["title"]["text"].split()[0] for axis in ("xaxis", "yaxis"))
        surface = chart["data"][0]
        point = result.setting | {across: surface["x"][column], up: surface["y"][row]}
        return surface["z"][row][column], model.predict(PredictRequest(points=[point])).predictions[0]

    drawn, predicted = at(optimum.chart("Chance of a good part"), 20, 12)
    assert drawn == pytest.approx(100 * predicted.probability, abs=1)
    drawn, predicted = at(optimum.chart("change: activity"), 30, 5)
    assert drawn == pytest.approx(predicted.responses[1].mean)


def test_a_deleted_model_costs_only_the_maps(optimum):
    report = Report("optimize", RUNS, POLYMER, keep_models=False)
    assert optimum.outcome.result.summary in report.text
    assert len(report.charts) == 2


def test_one_numeric_factor_and_a_categorical_one_give_curves():
    x, is_b = np.tile([1.0, 2, 3, 4], 4), np.repeat([0, 1], 8)
    y = 2 * x + 5 * is_b + np.random.default_rng(0).normal(0, 0.1, 16)
    table = Table.of({"x": x, "die": np.where(is_b, "<b>B", "A"), "y": y})
    report = Report(
        "optimize", table, {"factors": named("x", "die"), "responses": [{"name": "y", "lower": 12}]}
    )
    by_die = report.chart("change: y, at x")
    assert by_die["layout"]["xaxis"]["ticktext"] == ["&lt;b&gt;B", "A"]
    assert by_die["data"][0]["y"] == pytest.approx([13, 8], abs=0.2)


def test_fit_shows_residuals_and_the_press_curve():
    report = Report("fit", RUNS, POLYMER | {"model": {"method": "mrr2"}})
    fit = report.outcome.result.responses[0]
    assert report.chart("PRESS**")["data"][0]["y"] == fit.tuning.curve.scores
    assert report.chart("Normal plot")["data"][1]["y"] == sorted(run.residual for run in fit.residuals)


def test_the_next_runs_come_first_and_are_on_the_maps():
    report = Report("next-runs", RUNS, POLYMER | {"count": 2})
    assert report.text.index("Run sheet") < report.text.index("Where good parts")
    chart = report.chart("at catalyst")
    (planned,) = (each for each in chart["data"] if each.get("text") == ["run 1", "run 2"])
    assert planned["x"] == pytest.approx([run.setting["time"] for run in report.outcome.result.runs])


def test_confirm_marks_the_parts_that_miss():
    setting = {"time": 42, "temperature": 91, "catalyst": 2.3}
    observations = [{"activity": value, "conversion": 90} for value in (57, 60, 60.5)]
    report = Report("confirm", RUNS, POLYMER | {"setting": setting, "observations": observations})
    assert report.chart("activity")["data"][-1]["marker"]["color"] == [INK, INK, RED]


def test_a_cause_that_acts_both_ways_is_marked():
    rng = np.random.default_rng(0)
    gap, other = rng.normal(size=(2, 300))
    result = np.where(np.abs(gap) + rng.normal(0, 0.2, 300) > 1.4, "scrap", "good")
    table = Table.of({"gap": gap, "other": other, "result": result})
    report = Report("ctq", table, {"outcome": {"name": "result"}, "repeats": 1})
    assert report.chart("Effect")["layout"]["yaxis"]["ticktext"][0] == "gap (both ways)"


def test_a_report_gives_the_words_for_an_option_and_not_its_name():
    skewed = Table.of({"y": np.random.default_rng(0).lognormal(0, 0.6, 80)})
    report = Report("capability", skewed, {"responses": [{"name": "y", "upper": 8}]})
    assert "(`transform: none`)" in report.outcome.notices[0].message
    assert "It can be judged as measured instead." in report.text and "transform: none" not in report.text


def test_a_caveat_that_is_the_answer_is_said_once():
    report = Report("window", RUNS, POLYMER | {"min_probability": 0.99})
    assert report.text.count("There is no window") == 1


def cells(columns, rows, **spans):
    return [[cell.strip() for cell in row] for row in printed(Sheet("", columns, rows), 9, spans).rows]


@pytest.mark.parametrize(
    ("column", "cell", "text"),
    [
        ("x", 1 / 3, "0.3333"),
        ("x", -2.35, "−2.35"),
        ("x", 89 + 1e-3 / 3, "89.00"),
        ("x", 101325 + 1 / 3, "101325"),
        ("x", 2e-9 / 3, "6.667e−10"),
        ("x", True, "yes"),
        ("x", None, ""),
        ("probability", 0.7608, "76.1%"),
        ("probability", 76.08, "76.08"),
        ("p value", 3e-16, "< 0.0001"),
    ],
)
def test_numbers_in_tables(column, cell, text):
    assert cells([column], [[cell]]) == [[text]]


def test_a_tight_tolerance_keeps_its_digits_in_tables():
    mean, upper = 25.4 + 1e-3 / 3, 25.4 + 5e-3 / 3
    assert cells(["mean", "upper"], [[mean, upper]]) == [["25.4003", "25.4017"]]
    assert cells(["mean"], [[mean], [upper]]) == [["25.4003"], ["25.4017"]]
    assert cells(["factor", "value"], [["gap", mean]], gap=0.1) == [["gap", "25.4003"]]


def test_a_setting_keeps_the_digits_that_its_range_needs():
    assert setting_value(1000.0123456789, span=0.05) == "1000.01235"
    assert setting_value(250.125, span=200) == "250.125"


def test_no_chance_is_shown_as_certain():
    assert [percent(share) for share in (0, 0.5, 0.99999)] == ["< 0.1%", "50.0%", "> 99.9%"]


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("fit", {}),
        ("optimize", {}),
        ("window", {}),
        ("pareto", {"count": 3}),
    ],
)
def test_a_formula_is_drawn_beside_the_fitted_responses(kind, options):
    responses = [
        {"name": "cost", "formula": "time + 4 * catalyst", "goal": "minimize"},
        {"name": "activity", "lower": 55},
    ]
    report = Report(kind, RUNS, POLYMER | {"responses": responses} | options)
    assert report.chart("cost")["data"]


def test_a_control_chart_marks_the_point_outside_its_limits():
    values = np.random.default_rng(0).normal(0, 1, 40)
    values[7] = 9
    request = {"responses": [{"name": "y", "upper": 12, "transform": "none"}]}
    colours = Report("capability", Table.of({"y": values}), request).chart("y: value")["data"][-1]["marker"][
        "color"
    ]
    assert [at for at, colour in enumerate(colours) if colour == RED] == [7]


@pytest.mark.parametrize("covariate", [{}, {"fixed": 2.3}])
@pytest.mark.parametrize(
    ("kind", "options"),
    [("optimize", {}), ("window", {"min_probability": 0.2}), ("next-runs", {}), ("pareto", {"count": 3})],
)
def test_a_report_says_what_it_assumes_of_a_covariate(kind, options, covariate):
    factors = ["time", "temperature", {"name": "catalyst", "role": "covariate", **covariate}]
    report = Report(kind, RUNS, POLYMER | {"factors": factors} | options)
    assert ("This is for catalyst 2.3" if covariate else "This is across catalyst") in report.text
