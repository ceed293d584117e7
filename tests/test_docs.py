"""Runs the manual: each page's `sh` blocks as one script, with a live server if it calls one."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest

from benchmarks.live import live_server
from benchmarks.samples import mean_at, sample_of
from tests.support import EXAMPLES, ROOT, unavailable

README = ROOT / "README.md"
PAGES = [README, EXAMPLES / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# These have tests of their own, which also check the answers that they show.
CHECKED = (README, EXAMPLES / "README.md", ROOT / "docs" / "tutorial.md", ROOT / "docs" / "lines.md")


def script_of(page, language="sh"):
    blocks = re.findall(
        rf"^```{language}\n(.*?)^```$", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )
    return "\n".join(blocks)


def run_page(page, folder, examples=EXAMPLES, server=None):
    for program in ("bash", "curl"):
        if not shutil.which(program):
            unavailable(f"{program} is not installed")
    shutil.copytree(examples, folder / "examples")
    script = script_of(page)
    with live_server() if "SETPOINT_URL" in script and not server else nullcontext(server) as server:
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        done = subprocess.run(
            ["bash", "-e", "-o", "pipefail", "-c", script],
            cwd=folder,
            env=os.environ | {"PATH": path, "SETPOINT_URL": server.url if server else ""},
            capture_output=True,
            text=True,
            timeout=300,
        )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    return done.stdout


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if script_of(page) and page not in CHECKED],
    ids=lambda page: page.stem,
)
def test_the_examples_run(page, tmp_path):
    assert run_page(page, tmp_path).strip()


def test_the_readme_walk_through_gives_the_answer_that_it_shows(tmp_path):
    [answer] = re.findall(r"^> (The best setting.*)$", README.read_text(encoding="utf-8"), re.MULTILINE)
    printed = run_page(README, tmp_path)
    numbers = [
        [float(each) for each in re.findall(r"\d+\.?\d*", line)] for line in (answer, printed.splitlines()[0])
    ]
    assert numbers[1] == pytest.approx(numbers[0], rel=0.002)
    assert '"probability":0.' in printed


def test_the_surface_that_the_architecture_page_adds():
    names = {}
    exec(script_of(ROOT / "docs" / "architecture.md", "python"), names)
    u = np.random.default_rng(0).random((10, 2))
    assert mean_at(names["PlaneSpec"]().fit(sample_of(u, u @ [1, 2])), u) == pytest.approx(u @ [1, 2])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
