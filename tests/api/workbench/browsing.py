"""Real Chromium against a live server: the fixtures, and what a user does on any page."""

import re

import pytest
from playwright.sync_api import expect

from benchmarks.browser import chromium, chromium_path
from tests.support import unavailable

PATIENCE = 120_000

expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="module")
def browser():
    if not chromium_path():
        unavailable("Chromium must be installed")
    with chromium() as launched:
        yield launched


@pytest.fixture
def faults():
    """Console errors, dialogs and outside requests. A test removes those that it expects."""
    seen = []
    yield seen
    assert seen == []


@pytest.fixture
def page(browser, embedded, faults):
    with browser.new_context(base_url=embedded.url) as context:
        context.set_default_timeout(PATIENCE)
        context.on("console", lambda line: line.type == "error" and note(line, faults))
        context.on("weberror", lambda error: faults.append(error.error))
        context.on(
            "dialog", lambda box: box.accept() if box.type == "confirm" else faults.append(box.dismiss())
        )
        is_ours = re.compile(r"(blob:)?http://127\.0\.0\.1:|data:").match
        context.on("request", lambda request: is_ours(request.url) or faults.append(request.url))
        yield context.new_page()


def note(line, faults):
    """The service declines to store a half-typed study, whenever the typing pauses."""
    if not ("422" in line.text and "/v1/studies" in line.location["url"]):
        faults.append(line.text)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def group(page, name):
    return page.get_by_role("group", name=name, exact=True)


def enter(within, values):
    """By label."""
    for label, value in values.items():
        field = within.get_by_label(re.compile(rf"^{re.escape(label)}(?![a-z ])")).first
        if value is True:
            field.check()
        elif field.evaluate("field => field.tagName") == "SELECT":
            field.select_option(value)
        else:
            field.fill(str(value))


def drop_here(page, name, data):
    transfer = page.evaluate_handle(
        """([name, bytes]) => {
          const transfer = new DataTransfer();
          transfer.items.add(new File([new Uint8Array(bytes)], name));
          return transfer;
        }""",
        [name, list(data)],
    )
    page.locator("h1").first.dispatch_event("drop", {"dataTransfer": transfer})


def drop(page, name, data):
    page.goto("/")
    page.locator(".welcome").wait_for()
    drop_here(page, name, data)


def run(page, server):
    """The analysis as the API gives it, once the page shows its answer."""
    button(page, "Run").click()
    ending = page.locator(".answer, .error:not(:empty)").first
    assert ending.get_attribute("class") == "answer", ending.text_content()
    return server.client.get("/v1" + page.url.partition("#")[2]).json()
