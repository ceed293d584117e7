"""The workbench in real Chromium, against a live server."""

import json
import subprocess

import pytest
from playwright.sync_api import expect

from benchmarks.live import eventually
from setpoint.models_core.analyses.catalogue import KIND_NAMES
from setpoint.models_core.analyses.kind import Sheet
from setpoint.services.reports import sheets_xlsx
from tests.api.workbench.browsing import browser as browser
from tests.api.workbench.browsing import button as button
from tests.api.workbench.browsing import drop, enter, group, run
from tests.api.workbench.browsing import faults as faults
from tests.api.workbench.browsing import page as page
from tests.e2e.fixtures import POINT, polymer_request
from tests.e2e.fixtures import embedded as embedded
from tests.support import EXAMPLES, clean_table

TIME, TEMPERATURE, CATALYST = "<script>alert(1)</script>", "=1+1", "<a href='x'>\"$(id)</a>"
CONVERSION, ACTIVITY = "<img src=x onerror=alert(1)>", "<b>activity</b>"
LIMITS = {CONVERSION: ("80", "100"), ACTIVITY: ("55", "60")}
RUNS = [list(row) for row in zip(*clean_table(EXAMPLES / "polymer.csv").values.values(), strict=True)]
WORKBOOK = sheets_xlsx([Sheet("Runs", [TIME, TEMPERATURE, CATALYST, CONVERSION, ACTIVITY], RUNS)])
# What the hostile names would have made, had any been taken for markup.
INJECTED = "main img, main script, main a[href=x], svg a, b:not(:empty), tspan[style*=bold]"


def set_limits(page):
    for name, (lower, upper) in LIMITS.items():
        row = page.get_by_role("group", name=name)
        row.get_by_label("Lower limit").fill(lower)
        row.get_by_label("Upper limit").fill(upper)


def assert_drawn_as_text(report):
    report.locator("body[aria-busy=false]").wait_for()
    assert report.locator(".chart.js-plotly-plot").count() == report.locator("figure").count() > 0
    assert report.locator(INJECTED).count() == 0


def test_from_a_dropped_workbook_to_the_optimum_the_profiler_and_the_report(page, embedded):
    drop(page, "<img src=x>.xlsx", WORKBOOK)
    expect(page.get_by_text("sheet Runs")).to_be_visible()
    set_limits(page)
    page.get_by_text("This request as curl").click()
    command = page.locator(".curl pre").text_content()
    assert page.locator(INJECTED).count() == 0
    result = run(page, embedded)["result"]
    assert 0.6 < result["probability"] < 0.85
    chance = page.locator(".chance output")
    expect(chance).to_have_text(f"{result['probability']:.1%}")

    def expect_prediction():
        values = {name: page.get_by_label(f"Value of {name}").input_value() for name in (TIME, TEMPERATURE)}
        point = result["setting"] | {name: float(value) for name, value in values.items()}
        answer = embedded.client.post(f"/v1/models/{result['model_id']}/predict", json={"points": [point]})
        expect(chance).to_have_text(f"{answer.json()['predictions'][0]['probability']:.1%}")
        return point

    page.get_by_role("slider", name=TEMPERATURE).press("PageDown")
    plot = page.locator(".plot").first
    plot.drag_to(plot, source_position={"x": 20, "y": 50})
    point = expect_prediction()
    assert point[TIME] == pytest.approx(45, abs=0.2)
    assert point[TEMPERATURE] < result["setting"][TEMPERATURE] - 1
    assert page.locator(INJECTED).count() == 0

    with page.expect_popup() as opened:
        button(page, "Open report").click()
    assert_drawn_as_text(opened.value)
    expect(opened.value.locator(".answer")).to_have_text(result["summary"])
    expect(opened.value.locator("svg").get_by_text(TIME).first).to_be_visible()

    by_curl = subprocess.run(["bash", "-c", command], capture_output=True, check=True)
    assert json.loads(by_curl.stdout)["result"]["setting"] == result["setting"]


@pytest.fixture
def dataset(embedded):
    return embedded.upload(WORKBOOK)


@pytest.mark.parametrize("kind", [name for name in KIND_NAMES if name not in ("optimize", "design")])
def test_every_other_question_can_be_asked_of_a_dataset(page, embedded, dataset, kind):
    page.goto(f"/#/datasets/{dataset}")
    set_limits(page)
    page.locator(f"[name=kind][value={kind}]").check()
    for field, value in zip(
        page.get_by_role("group", name="Setting").locator("input").all(), (42, 90, 2.3), strict=False
    ):
        field.fill(str(value))
    for field, value in zip(page.locator("fieldset td input").all(), (88, 57, 91, 58), strict=False):
        field.fill(str(value))
    analysis = run(page, embedded)
    assert analysis["kind"] == kind
    assert_drawn_as_text(page.frame_locator("iframe"))
    if "(`" in analysis["summary"]:
        expect(page.locator("p.answer [data-options]").first).to_contain_text("(“")
    assert page.locator(INJECTED).count() == 0


def test_options_beyond_the_main_ones_reach_the_request(page, embedded, dataset):
    page.goto(f"/#/datasets/{dataset}")
    set_limits(page)
    page.get_by_text("More options").click()
    page.get_by_role("group", name="Model", exact=True).get_by_label("Method").select_option("Polynomial")
    button(page, "Add a constraint between factors").click()
    enter(group(page, "constraint"), {f"× {TIME}": 1, "At least": 44})
    analysis = run(page, embedded)
    assert analysis["request"]["model"]["method"] == "polynomial"
    assert analysis["result"]["setting"][TIME] == pytest.approx(44, abs=0.01)

    page.get_by_role("link", name="Change and run again").click()
    assert run(page, embedded)["result"]["setting"] == analysis["result"]["setting"]


@pytest.mark.parametrize("today", [{}, {"fixed": 2.3}])
def test_the_profiler_takes_a_covariate_as_the_result_does(page, embedded, today):
    factors = ["time", "temperature", {"name": "catalyst", "role": "covariate", **today}]
    analysis = embedded.analyse("optimize", polymer_request(embedded, factors=factors))
    page.goto(f"/#/analyses/optimize/{analysis['id']}")
    expect(page.locator(".chance output")).to_have_text(f"{analysis['result']['probability']:.1%}")
    expect(page.get_by_role("slider", name="catalyst")).to_have_count(len(today))


def test_numbers_go_ahead_of_slow_curves_and_are_not_set_back_by_them(page, embedded):
    analysis = embedded.analyse("optimize", polymer_request(embedded))
    result, held = analysis["result"], []
    page.route(
        "**/predict",
        lambda route: (
            held.append(route) if len(route.request.post_data_json["points"]) > 1 else route.continue_()
        ),
    )

    def release_curves():
        eventually(lambda: page.wait_for_timeout(200) or held)
        page.wait_for_timeout(200)
        held.pop().continue_()

    page.goto(f"/#/analyses/optimize/{analysis['id']}")
    release_curves()
    for time in (44, 46):
        page.get_by_label("Value of time").fill(str(time))
        page.keyboard.press("Enter")
        point = result["setting"] | {"time": time}
        answer = embedded.client.post(f"/v1/models/{result['model_id']}/predict", json={"points": [point]})
        chance = f"{answer.json()['predictions'][0]['probability']:.1%}"
        expect(page.locator(".chance output")).to_have_text(chance)
    release_curves()
    eventually(lambda: page.wait_for_timeout(50) or held)
    assert page.locator(".chance output").text_content() == chance
    held.pop().continue_()
    expect(page.locator(".profiler")).to_have_attribute("aria-busy", "false")


def test_production_rows_are_checked_against_a_model_at_their_own_settings(page, embedded):
    model = embedded.analyse("fit", polymer_request(embedded))["result"]["model_id"]
    page.goto(f"/#/models/{model}?kind=confirm&setting={json.dumps(POINT)}")
    rows = "time;temperature;conversion;activity\n" + "42;91;88;57,5\n42,5;91;90;58\n" * 2
    group(page, "Parts to check").locator("[type=file]").set_input_files(
        {"name": "line.csv", "mimeType": "", "buffer": rows.encode()}
    )
    expect(page.get_by_text("Each row is a part")).to_be_visible()
    enter(group(page, "Setting"), {"catalyst (%)": 2.3})
    analysis = run(page, embedded)
    assert analysis["request"]["setting"] == {"catalyst": 2.3}
    assert (analysis["result"]["parts"], analysis["result"]["model_agrees"]) == (4, True)


def test_added_rows_keep_the_roles_and_limits(page, tmp_path):
    page.goto("/")
    button(page, "Try the polymer example").click()
    expect(page.get_by_text("20 rows", exact=True)).to_be_visible()
    (tmp_path / "more.csv").write_text(
        "time,temperature,catalyst,conversion,activity\n42,91,2.3,92,57.5\n43,90,2.3,90,58\n"
    )
    page.locator("[type=file]").first.set_input_files(tmp_path / "more.csv")
    expect(page.get_by_text("22 rows", exact=True)).to_be_visible()
    expect(page.get_by_role("group", name="activity").get_by_label("Upper limit")).to_have_value("60")


def test_a_plant_log_starts_at_the_question_of_what_drives_failures(page, embedded):
    page.goto(f"/#/datasets/{embedded.upload((EXAMPLES / 'wafers.csv').read_bytes())}")
    expect(page.locator("[name=kind]:checked")).to_have_value("ctq")
    expect(page.get_by_role("group", name="result").get_by_label("Role")).to_have_value("Outcome")


def test_a_plan_gives_a_run_sheet_that_can_be_dropped_back(page, embedded):
    page.goto("/#/plan")
    for at, name in enumerate((TIME, TEMPERATURE)):
        for label, text in (("Factor", name), ("Low", "40"), ("High", "50")):
            page.locator(".planned").nth(at).get_by_label(label, exact=True).fill(text)
    page.get_by_label("Response", exact=True).fill("depth")
    runs = run(page, embedded)["result"]["runs"]
    assert_drawn_as_text(page.frame_locator("iframe"))
    with page.expect_download() as download:
        button(page, "Tables as XLSX").click()
    drop(page, "runs.xlsx", download.value.path().read_bytes())
    expect(page.get_by_text(f"{len(runs)} rows", exact=True)).to_be_visible()
    expect(page.get_by_role("group", name=TIME).get_by_label("High")).to_have_value("50")
    expect(page.get_by_role("group", name="depth").get_by_label("Role")).to_have_value("Response")


def test_an_unclear_file_is_refused_and_can_be_read_again(page, faults):
    drop(page, "depths.csv", b"x;y\n1;1,234\n2;5,678\n")
    expect(page.get_by_role("alert")).to_contain_text("'1,234'")
    assert "422" in faults.pop()
    page.get_by_label("Decimal mark").select_option("Comma: 1,5")
    button(page, "Read again").click()
    expect(page.get_by_role("cell", name="5.678")).to_be_visible()


def test_the_profiler_keeps_a_mixtures_total(page, embedded):
    names = [TIME, TEMPERATURE, CATALYST]
    recipes = [(a, b, 100 - a - b) for a in range(0, 101, 25) for b in range(0, 101 - a, 25)]
    rows = [
        [a, b, c, 16 - ((a - 50) ** 2 + (b - 30) ** 2) / 500 + at % 3 / 10]
        for at, (a, b, c) in enumerate(recipes)
    ]
    page.goto(f"/#/datasets/{embedded.upload(sheets_xlsx([Sheet('Runs', [*names, 'strength'], rows)]))}")
    page.get_by_role("group", name="strength").get_by_label("Lower limit").fill("15")
    result = run(page, embedded)["result"]
    fields = [page.get_by_label(f"Value of {name}") for name in names]

    def amounts():
        expect(page.locator(".profiler")).not_to_have_attribute("aria-busy", "true")
        return [float(field.input_value()) for field in fields]

    start = amounts()
    for typed in ("80", "100", "10"):
        fields[0].fill(typed)
        fields[0].press("Enter")
        now = amounts()
        assert now[0] == float(typed) and sum(now) == pytest.approx(100, abs=1e-9)
        if typed == "80":
            assert now[1] / now[2] == pytest.approx(start[1] / start[2], rel=0.02)
    point = dict(zip(names, now, strict=True))
    answer = embedded.client.post(f"/v1/models/{result['model_id']}/predict", json={"points": [point]})
    mean = answer.json()["predictions"][0]["responses"][0]["mean"]
    assert float(page.locator(".readout output").last.text_content()) == pytest.approx(mean, abs=0.01)
    button(page, "Reset").click()
    assert amounts() == start
    report = page.frame_locator("iframe")
    assert_drawn_as_text(report)
    expect(report.locator("svg").get_by_text(f"{TIME} 100").first).to_be_visible()


def test_a_model_is_exported_from_its_result(page, embedded):
    factors = [{"name": name, "sd": 0.01} for name in POINT]
    fit = embedded.analyse("fit", polymer_request(embedded, factors=factors))
    page.goto(f"/#/analyses/fit/{fit['id']}")
    page.get_by_label("Without wander").check()
    with page.expect_download() as download:
        button(page, "Structured Text").click()
    address = f"/v1/models/{fit['result']['model_id']}/export?format=st&wander=false"
    assert download.value.path().read_bytes() == embedded.client.get(address).raise_for_status().content
