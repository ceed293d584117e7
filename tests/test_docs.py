"""Runs the manual: each page's `sh` blocks as one script, against a live server."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.live import live_server
from tests.support import EXAMPLES, ROOT, unavailable

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def script_of(page):
    return "\n".join(
        re.findall(r"^```sh\n(.*?)^```$", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)
    )


def run_page(page, folder):
    for program in ("bash", "curl"):
        if not shutil.which(program):
            unavailable(f"{program} is not installed")
    shutil.copytree(EXAMPLES, folder / "examples")
    with live_server() as server:
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        done = subprocess.run(
            ["bash", "-e", "-o", "pipefail", "-c", script_of(page)],
            cwd=folder,
            env=os.environ | {"PATH": path, "SETPOINT_URL": server.url},
            capture_output=True,
            text=True,
            timeout=300,
        )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    return done.stdout


@pytest.mark.parametrize("page", [page for page in PAGES[1:] if script_of(page)], ids=lambda page: page.stem)
def test_the_examples_run(page, tmp_path):
    assert run_page(page, tmp_path).strip()


def test_the_readme_walk_through_gives_the_answer_that_it_shows(tmp_path):
    [answer] = re.findall(r"^> (The best setting.*)$", PAGES[0].read_text(encoding="utf-8"), re.MULTILINE)
    printed = run_page(PAGES[0], tmp_path)
    numbers = [
        [float(each) for each in re.findall(r"\d+\.?\d*", line)] for line in (answer, printed.splitlines()[0])
    ]
    assert numbers[1] == pytest.approx(numbers[0], rel=0.002)
    assert '"probability":0.' in printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
