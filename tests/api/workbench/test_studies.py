"""A study from an empty page to a confirmed setting, and what each page must remember on the way."""

import csv
import io
import re

import numpy as np
import openpyxl
import pytest
from playwright.sync_api import expect

from benchmarks.stack import live_stack
from tests.api.workbench.browsing import browser as browser
from tests.api.workbench.browsing import button, drop, drop_here, enter, group, run
from tests.api.workbench.browsing import faults as faults
from tests.api.workbench.browsing import page as page
from tests.e2e.fixtures import POLYMER_CSV, polymer_request, require_stack
from tests.e2e.fixtures import embedded as embedded

QUICK = {"method": "polynomial"}


@pytest.fixture(autouse=True)
def without_charts(page):
    """They take most of a result page's time, and `test_workbench` draws every kind's."""
    page.add_init_script(
        "Object.defineProperty(HTMLIFrameElement.prototype, 'src', {set() {}, get: () => ''})"
    )


def plan(page, factors, responses, options):
    page.get_by_role("link", name="Plan an experiment").first.click()
    for what, specs, present in (("factor", factors, 2), ("response", responses, 1)):
        for at, spec in enumerate(specs):
            if at >= present:
                button(page, f"Add a {what}").click()
            enter(group(page, what).nth(at), spec)
    enter(page, options)


def filled_sheet(page, format, measure):
    """`measure` gives a run's results from its cells, both by heading."""
    with page.expect_download() as download:
        button(page, f"Run sheet as {format}").click()
    data = download.value.path().read_bytes()
    if format == "CSV":
        line, headings, *rows = csv.reader(io.StringIO(data.decode("utf-8-sig")))
        runs = [dict(zip(headings, row, strict=True)) for row in rows]
        csv.writer(file := io.StringIO()).writerows(
            [line, headings, *((each | measure(each)).values() for each in runs)]
        )
        return "runs.csv", file.getvalue().encode()
    book = openpyxl.load_workbook(io.BytesIO(data))
    _, headings, *rows = book.active.rows
    for row in rows:
        cells = {heading.value: cell for heading, cell in zip(headings, row, strict=True)}
        for heading, value in measure({heading: cell.value for heading, cell in cells.items()}).items():
            cells[heading].value = value
    book.save(file := io.BytesIO())
    return "runs.xlsx", file.getvalue()


def confirm(page, server, measure):
    """From a result, with only the measurements typed."""
    button(page, "Check confirmation runs").click()
    for number in (1, 2, 3):
        for name, value in measure().items():
            page.get_by_label(f"{name}, run {number}").fill(str(value))
    return run(page, server)


def test_a_factorial_with_a_category_on_postgres_with_keys(page, faults):
    require_stack()
    rng = np.random.default_rng(1)

    def results(time, heat, cavity):
        depth = 10 + 0.2 * (time - 45) + 0.05 * (heat - 200) + 1.5 * (cavity != "2")
        return round(depth + rng.normal(0, 0.1), 2), int(rng.poisson(0.5 if cavity == "2" else 6))

    def measure(cells):
        found = results(cells["Zyklus (s)"], cells["pattern (°C)"], cells["cavity"])
        return dict(zip(("depth (mm)", "specks"), found, strict=True))

    with live_stack(quick_jobs=1, helpers=1) as stack:
        server = stack.server
        key = server.create_key("engineer")
        server.client.headers["Authorization"] = f"Bearer {key}"
        page.goto(server.url)
        expect(page.get_by_label("API key", exact=True)).to_be_visible()
        page.keyboard.press("Escape")
        button(page, "Enter a key").click()
        page.get_by_label("API key", exact=True).fill(key)
        page.keyboard.press("Enter")
        page.locator(".welcome").wait_for()
        assert faults and all("401" in fault for fault in faults)
        faults.clear()

        plan(
            page,
            [
                {"Factor": "Zyklus", "Unit": "s", "Low": 40, "High": 50, "Machine step": "0,5"},
                {"Factor": "pattern", "Unit": "°C", "Low": 180, "High": 220, "Machine step": 5},
                {"Factor": "cavity", "Kind": "Choice", "Levels": "1, 2, 3"},
            ],
            [
                {"Response": "depth", "Unit": "mm", "Lower limit": 9.5, "Upper limit": 10.5},
                {"Response": "specks", "Kind": "Count", "Upper limit": 3},
            ],
            {"Type": "Full factorial"},
        )
        page.get_by_text("More options").click()
        enter(page, {"Replicates": 2})
        planned = run(page, server)
        drop_here(page, *filled_sheet(page, "XLSX", measure))
        expect(page.get_by_role("columnheader", name="Zyklus (s)")).to_be_visible()
        best = run(page, server)
        for part in ("factors", "responses"):
            assert best["request"][part] == planned["request"][part]
        setting = best["result"]["setting"]
        assert (setting["cavity"], setting["Zyklus"] % 0.5, setting["pattern"] % 5) == ("2", 0, 0)

        checked = confirm(
            page, server, lambda: dict(zip(("depth", "specks"), results(*setting.values()), strict=True))
        )
        assert checked["request"]["setting"] == setting
        assert checked["result"]["model_agrees"] and checked["result"]["in_spec"]
        (study,) = server.client.get("/v1/studies").json()["items"]
        kinds = [
            each["kind"] for each in server.client.get(f"/v1/studies/{study['id']}/analyses").json()["items"]
        ]
        assert kinds == ["confirm", "optimize", "design"]


def test_a_mixture_whose_sheet_is_dropped_on_the_first_page(page, embedded):
    rng, names = np.random.default_rng(2), ("resin", "filler", "solvent")

    def gloss(resin, filler, solvent):
        return round(
            0.6 * resin + 0.5 * filler + 0.4 * solvent + 0.01 * resin * filler + rng.normal(0, 0.3), 1
        )

    page.goto("/")
    parts = [{"Factor": name, "Role": "Part of a mixture", "Unit": "%", "Low": 10} for name in names]
    plan(page, parts, [{"Response": "gloss", "Lower limit": 70}], {"Mixture total": 100, "Most runs": 14})
    button(page, "Add a formula, such as a cost").click()
    enter(
        group(page, "formula"),
        {"Response": "cost", "Formula": "0.03 * resin + 0.01 * filler", "Upper limit": 1.8},
    )
    planned = run(page, embedded)
    drop(
        page,
        *filled_sheet(
            page, "CSV", lambda cells: {"gloss": gloss(*(float(cells[f"{name} (%)"]) for name in names))}
        ),
    )
    expect(page.locator(".entries a")).to_have_text(["Plan an experiment"])
    best = run(page, embedded)
    for part in ("factors", "responses"):
        assert best["request"][part] == planned["request"][part]
    setting = best["result"]["setting"]
    assert sum(setting.values()) == pytest.approx(100)
    assert 0.03 * setting["resin"] + 0.01 * setting["filler"] <= 1.8 + 1e-9
    result = confirm(page, embedded, lambda: {"gloss": gloss(**setting)})["result"]
    assert result["model_agrees"] and result["in_spec"]


def test_a_split_plot_through_further_runs(page, embedded):
    rng, shifts = np.random.default_rng(3), {}

    def strength(oven, time, plot):
        shift = shifts.setdefault(plot, rng.normal(0, 0.4))
        return round(50 + 0.1 * (oven - 200) + 0.5 * (time - 15) + shift + rng.normal(0, 0.2), 2)

    def measure(cells):
        return {"strength": strength(cells["oven"], cells["time"], cells["whole plot"])}

    page.goto("/")
    oven = {"Factor": "oven", "Low": 180, "High": 220, "Hard to change": True}
    options = {"Whole plots": 6, "Most runs": 18, "Effects to estimate": "Main effects and interactions"}
    plan(
        page,
        [oven, {"Factor": "time", "Low": 10, "High": 20}],
        [{"Response": "strength", "Lower limit": 52}],
        options,
    )
    made = len(run(page, embedded)["result"]["runs"])
    drop_here(page, *filled_sheet(page, "XLSX", measure))
    expect(group(page, "whole plot").get_by_label("Role")).to_have_value("Lot or group")
    page.get_by_label("Choose the next runs").check()
    enter(page, {"How many": 2})
    run(page, embedded)
    drop_here(page, *filled_sheet(page, "XLSX", measure))
    expect(page.get_by_text(f"{made + 2} rows", exact=True)).to_be_visible()
    expect(page.get_by_text("runs.xlsx + runs.xlsx")).to_be_visible()
    best = run(page, embedded)
    assert best["request"]["group"] == ["whole plot"] and len(shifts) == 8
    assert not [notice for notice in best["notices"] if notice["code"].startswith("missing")]
    result = confirm(page, embedded, lambda: {"strength": strength(**best["result"]["setting"], plot=0)})[
        "result"
    ]
    assert result["model_agrees"] and result["in_spec"]


@pytest.fixture
def study(embedded, page):
    """The polymer example, open, with a model that is quick to fit."""
    made = embedded.client.post("/v1/studies", json=polymer_request(embedded, model=QUICK)).json()
    page.goto(f"/#/studies/{made['id']}")
    return made


def test_the_next_question_keeps_to_the_constraints_ranges_and_steps(page, embedded, study):
    enter(group(page, "temperature"), {"High": 89, "Machine step": "0,5"})
    button(page, "Add a constraint between factors").click()
    enter(group(page, "constraint"), {"× time": 1, "× catalyst": 2, "At least": 47})
    run(page, embedded)
    page.get_by_label("Value of time").fill("40")
    page.keyboard.press("Enter")
    expect(page.locator(".outside")).to_contain_text("time + 2 × catalyst must be at least 47")
    button(page, "Find a safe window").click()
    expect(group(page, "temperature").get_by_label("Machine step")).to_have_value("0.5")
    enter(page, {"Least share of good parts (%)": 30})
    window = run(page, embedded)
    assert window["request"]["min_probability"] == 0.3
    ranges = {each["name"]: each for each in window["result"]["ranges"]}
    assert ranges["time"]["low"] + 2 * ranges["catalyst"]["low"] >= 47 - 1e-9
    assert ranges["temperature"]["high"] <= 89 and ranges["temperature"]["low"] % 0.5 == 0


@pytest.mark.parametrize("source", ["study", "model"])
def test_a_cleared_limit_stays_cleared(page, embedded, study, source):
    if source == "model":
        model = embedded.analyse("fit", polymer_request(embedded, model=QUICK))["result"]["model_id"]
        page.goto(f"/#/models/{model}")
        expect(page.get_by_text("go to a stored model")).to_be_visible()
    page.get_by_role("group", name="activity").get_by_label("Upper limit").fill("")
    first = run(page, embedded)
    assert [each.get("upper") for each in first["request"]["responses"]] == [100, None]
    page.get_by_role("link", name="Change and run again").click()
    expect(page.get_by_role("group", name="activity").get_by_label("Upper limit")).to_have_value("")
    expect(page.locator(".changed")).to_have_count(0)
    again = run(page, embedded)
    assert (again["request"], again["result"]["probability"]) == (
        first["request"],
        first["result"]["probability"],
    )


def test_an_older_result_says_what_has_changed_since(page, embedded, study):
    older = embedded.submit("fit", study["definition"], study=study["id"], wait=60)
    page.get_by_role("group", name="activity").get_by_label("Upper limit").fill("59")
    page.goto(f"/#/studies/{study['id']}?from=fit/{older['id']}")
    expect(page.locator(".changed")).to_contain_text("since that result: responses.")
    button(page, "Go back to what it used").click()
    expect(page.get_by_role("group", name="activity").get_by_label("Upper limit")).to_have_value("60")


def test_back_and_added_rows_keep_what_was_typed(page, embedded, study):
    activity = page.get_by_role("group", name="activity")
    enter(activity, {"Upper limit": "59,5"})
    page.get_by_label("Use row 17").uncheck()
    expect(page.locator(".saved")).to_have_text("Saved")
    enter(activity, {"Lower limit": 70})
    expect(page.locator(".saved")).to_contain_text("Not saved yet. Response 'activity' has lower 70")
    page.get_by_role("link", name="History").click()
    expect(page.locator("h1")).to_have_text("History")
    page.go_back()
    expect(activity.get_by_label("Lower limit")).to_have_value("70")
    enter(activity, {"Lower limit": 56})
    drop_here(page, "more.csv", b"time (min),temperature,catalyst,conversion,activity\n42,91,2.3,92,57.5\n")
    expect(page.get_by_role("cell", name="57.5")).to_be_attached()
    expect(page.get_by_label("Rows left out")).to_have_value("17")
    definition = embedded.client.get(f"/v1/studies/{study['id']}").json()["definition"]
    assert (definition["responses"][1]["lower"], definition["responses"][1]["upper"]) == (56, 59.5)
    assert definition["exclude_rows"] == [17]
    datasets = embedded.client.get(f"/v1/studies/{study['id']}/datasets").json()["items"]
    assert [(each["name"], each["row_count"]) for each in datasets] == [
        ("dataset + more.csv", 21),
        ("dataset", 20),
    ]


def test_a_half_typed_plan_survives_leaving_it(page):
    page.goto("/#/plan")
    enter(group(page, "factor").first, {"Low": 40})
    page.get_by_role("link", name="History").click()
    expect(page.locator("h1")).to_have_text("History")
    page.go_back()
    expect(group(page, "factor").first.get_by_label("Low")).to_have_value("40")


def test_errors_and_numbers_are_in_an_engineers_words(page, study, faults):
    step = group(page, "time").get_by_label("Machine step")
    step.fill("1,250")
    assert step.evaluate("field => field.validationMessage") == "Write 1.250 or 1250: 1,250 could be either."
    step.fill("-1")
    button(page, "Run").click()
    expect(page.locator(".error:not(:empty)")).to_have_text(
        "Factor 'time', Machine step: this must be greater than 0."
    )
    for kind in page.locator("[name=kind]").all():
        kind.check()
        for more in page.locator("form details:not([open], .curl) > summary").element_handles():
            more.evaluate("summary => summary.click()")
        page.get_by_label("Labels", exact=False).last.wait_for()
        assert not re.findall(
            r"\w+_\w+|`|[Jj]effreys|Peterson|[Bb]ma|JSON", page.locator("form#request").inner_text()
        )


def test_a_kinds_own_response_options_stay_with_that_kind(page, embedded, study):
    activity = page.get_by_role("group", name="activity")
    page.get_by_label("Check process capability").check()
    activity.get_by_text("More", exact=True).click()
    enter(activity, {"Scale": "Log"})
    assert run(page, embedded)["request"]["responses"][1]["transform"] == "log"
    assert (
        embedded.client.get(f"/v1/studies/{study['id']}").json()["definition"]["responses"]
        == study["definition"]["responses"]
    )


def test_production_rows_are_held_to_the_studys_model_and_limits(page, embedded, study):
    page.get_by_label("Check confirmation runs").check()
    rows = b"time,temperature,catalyst,conversion,activity\n42,91,2.3,88,57.5\n42.5,91,2.3,90,58\n"
    file = {"name": "line.csv", "mimeType": "", "buffer": rows}
    group(page, "Parts to check").locator("[type=file]").set_input_files(file)
    expect(page.get_by_text("line.csv: 2 rows")).to_be_visible()
    checked = run(page, embedded)
    assert (checked["result"]["good_parts"], checked["request"]["responses"][1]["upper"]) == (2, 60)


def test_a_category_can_be_fixed_and_a_pass_fail_count_described(page, embedded):
    rng = np.random.default_rng(4)
    runs = [(heat, die) for heat in (180, 200, 220) for die in (1, 2, 3)] * 2
    rows = "".join(
        f"{heat},{die},{rng.binomial(50, 0.05 * die + (220 - heat) / 400)},50\n" for heat, die in runs
    )
    drop(page, "dies.csv", f"heat,die,defects,parts\n{rows}".encode())
    enter(group(page, "die"), {"Kind": "Choice", "Hold at": 2})
    enter(group(page, "defects"), {"Kind": "Pass or fail", "Out of": "parts"})
    expect(group(page, "parts").get_by_label("Role")).to_have_value("Parts tested")
    result = run(page, embedded)["result"]
    assert result["setting"]["die"] == "2"
    expect(page.locator(".chance output")).to_have_text(f"{result['probability']:.1%}")


def test_factors_that_do_not_matter_are_held_in_the_next_runs(page, embedded):
    rng = np.random.default_rng(5)
    runs = [[10 + 10 * (at >> bit & 1) for bit in range(4)] for at in range(16)]
    rows = "".join(f"{a},{b},{c},{d},{a - b / 2 + rng.normal(0, 0.3):.2f}\n" for a, b, c, d in runs)
    drop(page, "screen.csv", f"a,b,c,d,gap\n{rows}".encode())
    page.get_by_label("Find the factors that matter").check()
    assert run(page, embedded)["result"]["removable"] == ["c", "d"]
    button(page, "Hold the others").click()
    expect(page.locator("[name=kind]:checked")).to_have_value("next-runs")
    held = [group(page, name).get_by_label("Hold at").input_value() for name in "abcd"]
    assert held == ["", "", "15", "15"]


def test_a_verdict_anywhere_is_the_outcome_and_correcting_that_drops_nothing(page):
    rng = np.random.default_rng(6)
    rows = "".join(
        f"{'Fail' if at % 7 == 0 else 'Pass'},{','.join(map(str, rng.random(4).round(4)))}\n"
        for at in range(70)
    )
    drop(page, "log.csv", f"check,m1,m2,m3,m4\n{rows}".encode())
    expect(page.locator("[name=kind]:checked")).to_have_value("ctq")
    roles = page.get_by_label("Role")
    assert [each.input_value() for each in roles.all()] == ["Outcome", *["Possible cause"] * 4]
    roles.last.select_option("Outcome")
    roles.first.select_option("Outcome")
    assert [each.input_value() for each in roles.all()] == ["Outcome", *["Possible cause"] * 4]
    button(page, "Later rows").click()
    expect(page.get_by_label("Use row 70")).to_be_checked()


def test_a_picked_trade_off_goes_to_the_profiler_and_the_next_question(page, embedded):
    analysis = embedded.analyse("pareto", polymer_request(embedded, count=3, model=QUICK))
    points, compromise = analysis["result"]["points"], analysis["result"]["compromise"]
    page.goto(f"/#/analyses/pareto/{analysis['id']}")
    chance = page.locator(".chance output")
    expect(chance).to_have_text(f"{points[compromise]['probability']:.1%}")
    other = int(compromise == 0)
    page.get_by_label(f"Point {other + 1}").check()
    button(page, "Simulate production").click()
    expect(group(page, "Setting")).to_be_visible()
    typed = [float(field.input_value()) for field in group(page, "Setting").locator("input").all()]
    assert typed == pytest.approx(list(points[other]["setting"].values()), abs=0.01)


def test_the_profiler_recovers_from_a_slip(page, embedded, study):
    run(page, embedded)
    field, chance, ticks = (
        page.get_by_label("Value of time"),
        page.locator(".chance output"),
        page.locator(".scale").last,
    )

    def move(text):
        field.fill(text)
        field.press("Enter")
        expect(page.locator(".profiler")).to_have_attribute("aria-busy", "false")
        return ticks.inner_text()

    before = move("42,1")
    expect(field).to_have_value("42.1")
    assert move("421") != before
    expect(chance).to_have_class("poor")
    assert move("42.1") == before


def test_history_finds_a_label_as_it_shows_it_and_names_what_it_deletes(page, embedded):
    embedded.upload(POLYMER_CSV, name="Montag", label="Linie:4")
    page.goto("/#/history")
    page.get_by_label("Label").fill(page.locator(".tag", has_text="Linie").inner_text())
    button(page, "Search").click()
    expect(page.locator(".entries a")).to_have_text(["Montag"])
    page.get_by_role("link", name="Montag").click()
    expect(page.locator("h1")).to_have_text("Montag")
    page.go_back()
    expect(page.get_by_label("Label", exact=True)).to_have_value("Linie: 4")
    asked = []
    page.context.on("dialog", lambda box: asked.append(box.message))
    button(page, "Delete").click()
    expect(page.locator(".entries a")).to_have_count(0)
    assert "“Montag” with 20 rows" in asked[0]


def test_two_tabs_lose_nothing_that_either_typed(page, embedded, study, faults):
    enter(group(page, "time"), {"Low": 41})
    expect(page.locator(".saved")).to_have_text("Saved")
    path = f"/v1/studies/{study['id']}"
    other = embedded.client.get(path).json()["definition"]
    other["factors"][0] |= {"low": 42, "high": 48}
    other["responses"][1]["upper"] = 59
    embedded.client.put(path, json=other | {"exclude_rows": [3]}).raise_for_status()
    enter(group(page, "time"), {"High": 49})
    page.get_by_label("Use row 5").uncheck()
    expect(page.locator(".saved")).to_contain_text("changed elsewhere")
    assert faults and all("409" in fault for fault in faults)
    faults.clear()
    page.reload()
    expect(page.locator(".saved")).to_have_text("Saved")
    other["factors"][0]["high"] = 49
    assert embedded.client.get(path).json()["definition"] == other | {"exclude_rows": [3, 5]}


def test_a_stored_log_is_retyped_checked_and_planned_from(page, embedded):
    gaps = [f"{1 + at % 7 / 100:.2f}".replace(".", ",") if at % 3 else "offen" for at in range(12)]
    rows = "".join(
        f"{180 + 10 * (at % 4)};{'AB'[at % 2]};{gap};{'OK' if at % 5 else 'NG'}\n"
        for at, gap in enumerate(gaps)
    )
    factors, responses = [{"name": "heat"}, {"name": "die"}], [{"name": "gap", "upper": 2}, {"name": "check"}]
    log = f"heat;die;gap;check\n{rows}".encode()
    definition = {"dataset": embedded.upload(log), "factors": factors, "responses": responses}
    address = "/#/studies/" + embedded.client.post("/v1/studies", json=definition).json()["id"]
    page.goto(address)
    page.get_by_text("Read a text column as numbers").click()
    page.get_by_role("combobox", name="Column").select_option("gap")
    button(page, "Read as numbers").click()
    expect(group(page, "gap")).to_contain_text("1 to 1.05, 4 missing")

    page.get_by_label("Check process capability").check()
    expect(group(page, "check")).to_contain_text("Left out of this question")
    drop_here(page, "later.csv", b"gap\n1.5\n1.6\n1.4\n1.5\n")
    expect(page.get_by_text("later.csv: 4 rows")).to_be_visible()
    [gap] = run(page, embedded)["result"]["responses"]
    assert (gap["count"], gap["mean"]) == (4, pytest.approx(1.5))

    page.goto(address)
    page.get_by_label("Plan an experiment").check()
    enter(page, {"Blocks": 2})
    heat, die = run(page, embedded)["request"]["factors"]
    assert (heat["low"], heat["high"], die["levels"]) == (180, 210, ["A", "B"])
    drop_here(page, *filled_sheet(page, "CSV", lambda _: {"gap": 1.2, "check": "OK"}))
    expect(group(page, "block").get_by_label("Role")).to_have_value("Block")
