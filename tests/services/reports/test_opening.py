"""What a result opens with, on a page, on paper and in a terminal."""

import json
import re
from io import BytesIO

import numpy as np
import openpyxl
import pytest
from pypdf import PdfReader

from benchmarks.browser import chromium, chromium_path
from setpoint.models_core.analyses.catalogue import load_kind
from setpoint.models_core.domain.table import Table
from setpoint.models_core.domain.units import with_unit
from setpoint.services.reports import render_report, sheets_xlsx
from setpoint.terminal import show_result
from tests.support import EXAMPLES, analyse, clean_table, unavailable

POLYMER = json.loads((EXAMPLES / "polymer.json").read_text()) | {"model": "quadratic"}
RUNS = clean_table(EXAMPLES / "polymer.csv")
SETTING = {"time": 42, "temperature": 91, "catalyst": 2.3}
UNITS = {
    "melt_temperature": "°C",
    "Zyklus (s)": "s",
    "holding pressure": "bar",
    "Werkzeugtemperatur": "°C",
    "injection_speed": "mm/s",
    "cooling time": "s",
    "back_pressure": "bar",
    "screw speed": "rpm",
    "Nachdruckzeit": "s",
    "cushion": "mm",
}
TEN = {
    "factors": [{"name": name, "unit": unit, "low": 100, "high": 225.5} for name, unit in UNITS.items()],
    "responses": [{"name": "mass", "unit": "g", "lower": 51, "upper": 53}],
}


def report(kind, table, request):
    """Without the model, as after it was deleted."""
    outcome = analyse(kind, table, **request)
    typed = load_kind(kind).request.model_validate(request)
    return outcome, render_report(kind, typed, outcome.result, outcome.notices, {"seed": 0}, {})


def opening(page):
    """Its words, with a bar after each cell."""
    part = page.partition('<div class="opening">')[2].partition('<section class="evidence">')[0]
    return " ".join(re.sub(r"<[^>]*>", " ", re.sub(r"</t[dh]>", "|", part)).split())


@pytest.fixture(scope="module")
def ten_factors():
    rng = np.random.default_rng(0)
    x = rng.uniform(100, 225.5, (30, 10)).round(1)
    table = Table.of(
        dict(zip(UNITS, x.T, strict=True)) | {"mass": 49 + x[:, 1] / 50 + rng.normal(0, 0.3, 30)}
    )
    return report("optimize", table, TEN | {"model": "linear"})


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("optimize", {}),
        ("simulate", {"setting": SETTING, "draws": 100}),
        ("window", {"min_probability": 0.5}),
        ("pareto", {"count": 3}),
    ],
)
def test_a_result_opens_with_setting_limits_chance_bound_ppk_and_model(kind, options):
    outcome, page = report(kind, RUNS, POLYMER | options)
    result, text = outcome.result, opening(page)
    at = result.points[result.compromise] if kind == "pareto" else getattr(result, "weakest", result)
    assert re.search(r"temperature\|( [\d.]+ ?\|)+ °C\|", text)
    assert "conversion| %| 80| 100|" in text
    assert f"{at.probability:.1%}" in text and f"Its lower bound {at.probability_lower:.1%}" in text
    assert f"Lowest Ppk {min(each.ppk for each in at.responses):.2f}" in text
    # The textbook's R² for this experiment.
    assert re.search(r"Model quality.*conversion\| \w+\| 20\| 0.920\|", text)


def test_a_hopeless_chance_is_red_and_its_warning_comes_before_the_tables():
    _, page = report("optimize", RUNS, POLYMER | {"responses": [{"name": "activity", "lower": 90}]})
    assert '<div class="bad"><dt>Chance of a good part' in page
    assert opening(page).index("no setting searched reaches") < opening(page).index("factor|")


@pytest.mark.parametrize(
    ("name", "unit", "shown"),
    [
        ("Zyklus (s)", "s", "Zyklus (s)"),
        ("Druck [bar]", "bar", "Druck [bar]"),
        ("yield%", "%", "yield%"),
        ("time_s", "s", "time_s"),
        ("mass", "s", "mass (s)"),
        ("speed (mm)", "m", "speed (mm) (m)"),
    ],
)
def test_a_unit_is_shown_once(name, unit, shown):
    assert with_unit(name, unit) == shown


def test_every_table_has_its_units_and_none_is_doubled(ten_factors):
    outcome, page = ten_factors
    assert re.search(r"Zyklus \(s\) [\d.]+, holding pressure [\d.]+ bar", outcome.result.summary)
    assert "(s) (s)" not in page.partition("<script")[0]
    for sheet in openpyxl.load_workbook(BytesIO(sheets_xlsx(outcome.result.sheets()))):
        headings = [cell.value for cell in sheet[1]]
        assert "unit" in headings or "cushion (mm)" in headings, sheet.title


def test_the_terminal_opens_as_the_report_does(ten_factors, capsys):
    outcome, _ = ten_factors
    show_result(outcome.result, outcome.notices)
    printed = capsys.readouterr().out
    places = [
        printed.index(words)
        for words in ("with 90% confidence", "Setting", "Ppk", "Model quality", "Candidates")
    ]
    assert places == sorted(places)
    assert re.search(r"mass +g +51 +53 ", printed)


def test_ten_factors_print_on_a4_at_full_size(ten_factors):
    if not chromium_path():
        unavailable("Chromium is not installed")
    with chromium() as browser:
        best, plan = (printed_pages(browser, page) for _, page in (ten_factors, report("design", None, TEN)))
    assert all(name in best[0] for name in ("Zyklus (s)", "cushion", "Ppk", "Model quality"))
    assert "desirability" in best[-1] + best[-2]
    # A run's setting and its blank for the result are on one line.
    assert re.search(r"run .*cushion.*mass", next(page for page in plan if "Run sheet" in page))


def printed_pages(browser, html):
    page = browser.new_page()
    page.set_content(html)
    texts = []

    def check_size(text, page_matrix, text_matrix, font, size):
        # Chromium shrinks the whole document if anything is too wide, and cuts off what still does not fit.
        if text.strip() == "Setpoint report":
            sizes.append(size * abs(page_matrix[0] * text_matrix[0]))

    sizes = []
    for sheet in PdfReader(BytesIO(page.pdf(format="A4"))).pages:
        texts.append(" ".join(sheet.extract_text(visitor_text=check_size).split()))
    assert sizes == [pytest.approx(13 * 72 / 96, rel=0.01)]
    return texts
