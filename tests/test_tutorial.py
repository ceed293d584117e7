"""Goes round the engineer's loop over HTTP by running the tutorial, and holds its answers against the truth."""

import json
import re
import runpy
from itertools import product

import numpy as np
import pytest
from scipy.stats import norm

from tests.support import ROOT
from tests.test_docs import run_page

PAGE = ROOT / "docs" / "tutorial.md"
NUMBER = r"\d+(?:\.\d+)?"


class Tutorial:
    def __init__(self, folder):
        self.folder, self.printed = folder, run_page(PAGE, folder)
        self.sealer = runpy.run_path(folder / "sealer.py")

    def result(self, name):
        return json.loads((self.folder / f"{name}.json").read_text(encoding="utf-8"))["result"]

    def true_conformance(self, setting, least_strength=20):
        """With the temperature's wander."""
        chances, noise = [], self.sealer["NOISE"]
        for stray in norm.ppf(np.arange(0.01, 1, 0.02), scale=1.5):
            means = self.sealer["true_means"](setting | {"temperature": setting["temperature"] + stray})
            strong = norm.sf(least_strength, means["strength"], noise["strength"])
            chances.append(strong * norm.cdf(2, means["shrinkage"], noise["shrinkage"]))
        return np.mean(chances)


@pytest.fixture(scope="module")
def tutorial(tmp_path_factory):
    return Tutorial(tmp_path_factory.mktemp("tutorial"))


def test_the_page_shows_what_is_printed(tutorial):
    shown = " ".join(re.findall(r"^> (.*)$", PAGE.read_text(encoding="utf-8"), re.MULTILINE))
    # The page does not quote the last answer, which turns on near ties among the next runs.
    printed = " ".join(tutorial.printed.splitlines()[:-1])
    assert re.sub(NUMBER, "#", shown).split() == re.sub(NUMBER, "#", printed).split()
    numbers = [list(map(float, re.findall(NUMBER, text))) for text in (shown, printed)]
    assert numbers[0][:-2] == pytest.approx(numbers[1][:-2], rel=0.02)
    # What more runs would bring is simulated.
    assert numbers[0][-2:] == pytest.approx(numbers[1][-2:], abs=5)


def test_screening_finds_the_factors_that_the_sealer_uses(tutorial):
    assert tutorial.result("screen")["significant"] == ["temperature", "dwell", "pressure"]


def test_the_setting_is_at_least_as_good_as_quoted(tutorial):
    best = tutorial.result("optimize")
    assert tutorial.true_conformance(best["setting"]) > best["probability"] > 0.95


def test_the_window_is_as_good_on_the_true_process_as_the_page_says(tutorial):
    ranges = {each["name"]: (each["low"], each["high"]) for each in tutorial.result("window")["ranges"]}
    corners = [dict(zip(ranges, corner, strict=True)) for corner in product(*ranges.values())]
    chances = list(map(tutorial.true_conformance, corners))
    assert all(high > low for low, high in ranges.values())
    assert np.mean(chances) > 0.9
    assert f"worst corner gives {min(chances):.0%}" in PAGE.read_text(encoding="utf-8")


def test_the_new_parts_confirm_the_model(tutorial):
    confirmed = tutorial.result("confirm")
    assert (confirmed["model_agrees"], confirmed["in_spec"], confirmed["parts"]) == (True, True, 10)


def test_the_next_runs_raise_what_can_honestly_be_claimed(tutorial):
    before, after = tutorial.result("next"), tutorial.result("again")
    assert (before["more_runs_help"], len(before["runs"])) == (True, 8)
    assert before["current"] < after["probability"] < tutorial.true_conformance(after["setting"], 23) + 0.05
