"""The pages of lines, in real Chromium."""

import re

from playwright.sync_api import expect

from tests.api.workbench.browsing import browser as browser
from tests.api.workbench.browsing import button
from tests.api.workbench.browsing import faults as faults
from tests.api.workbench.browsing import page as page
from tests.api.workbench.test_workbench import INJECTED
from tests.e2e.fixtures import embedded as embedded
from tests.e2e.fixtures import polymer_request
from tests.e2e.line_fixtures import accepted, polymer_parts, post_parts


def card(page, title):
    return page.locator(".card", has=page.get_by_role("heading", name=title, exact=True))


def test_a_simulated_line_runs_and_its_fault_raises_an_alarm(page, embedded):
    page.goto("/#/lines")
    button(page, "Start a simulated line").click()
    chart = page.get_by_role("img", name="length (mm)", exact=True)
    expect(chart.locator("circle")).to_have_count(60)
    page.get_by_label("Parts", exact=True).fill("15")
    page.get_by_label("The operator").select_option("keeps the setting")
    page.get_by_label("Fault").select_option("length jumps by 4 SD")
    button(page, "Make parts").click()
    expect(chart.locator("circle")).to_have_count(75)
    expect(card(page, "Alarms")).to_contain_text("Shift")
    assert chart.locator(".alarm").count() >= 1

    line = f"/v1/lines/{page.url.rpartition('/')[2]}"
    recipe = accepted(embedded.client.post(f"{line}/recipe", json={"given": {"humidity": 68}}))
    page.get_by_label("humidity (%)", exact=True).fill("68")
    page.keyboard.press("Tab")
    expect(card(page, "Next recipe")).to_contain_text(f"{recipe['probability']:.1%}")
    for name, value in recipe["setting"].items():
        expect(card(page, "Next recipe").locator("tr", has_text=name).locator("td").last).to_have_text(
            f"{value:g}"
        )
    button(page, "Refit on its parts").click()
    expect(page.locator("main")).to_contain_text("75 rows")


def test_a_line_is_made_from_a_result_follows_its_parts_and_is_deleted(page, embedded):
    constraints, line = (
        [{"coefficients": {"time": 1, "temperature": 1}, "upper": 132}],
        "/v1/lines/from-result",
    )
    best = embedded.analyse("optimize", polymer_request(embedded, constraints=constraints))
    page.goto(f"/#/analyses/optimize/{best['id']}")
    button(page, "Run a line").click()
    page.get_by_label("Name").fill("from-result")
    page.get_by_label("Largest move of time").fill("2")
    page.get_by_label("Least chance").fill("40")
    button(page, "Make the line").click()
    expect(card(page, "Control charts")).to_contain_text("No parts yet")
    made = accepted(embedded.client.get(line))
    assert (made["model_id"], made["settings"]["max_move"]) == (best["result"]["model_id"], {"time": 2})
    assert (made["settings"]["constraints"], made["settings"]["min_probability"]) == (constraints, 0.4)

    parts = [part | {"id": f"<img src=x>{part['id']}"} for part in polymer_parts(50, shift_from=35)]
    alarms = post_parts(embedded, line, parts)["alarms"]
    expect(card(page, "Alarms")).to_contain_text(alarms[0]["part"])
    expect(page.locator(INJECTED)).to_have_count(0)

    button(page, "Settings").click()
    page.get_by_label("Upper limit of activity").fill("75")
    button(page, "Save").click()
    expect(page).to_have_url(re.compile("lines/from-result$"))
    changed = accepted(embedded.client.get(line))
    assert (changed["limits"][1]["upper"], changed["settings"]["max_move"]) == (75, {"time": 2})
    button(page, "Delete").click()
    expect(page.get_by_role("heading", name="Lines", exact=True)).to_be_visible()
    assert embedded.client.get(line).status_code == 404
