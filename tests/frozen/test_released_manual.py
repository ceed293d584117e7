"""Every HTTP and `setpoint` example in the manual of 0.1.0 still runs, on that release's example files."""

import subprocess
import tarfile
from io import BytesIO

import pytest

from tests.support import EXAMPLES, ROOT, unavailable
from tests.test_docs import run_page, script_of

RELEASE = "4b0a534"


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    command = ["git", "archive", RELEASE, "README.md", "docs", "examples"]
    archive = subprocess.run(command, cwd=ROOT, capture_output=True)
    if archive.returncode:
        unavailable("this copy of the project lacks the history of its first release")
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(fileobj=BytesIO(archive.stdout)) as files:
        for member in filter(tarfile.TarInfo.isfile, files):
            (folder / member.name).parent.mkdir(parents=True, exist_ok=True)
            (folder / member.name).write_bytes(files.extractfile(member).read())
    return folder


def same_as_today(example):
    today = EXAMPLES / example.name
    return today.exists() and today.read_bytes() == example.read_bytes()


def test_the_released_examples_run(released, tmp_path_factory):
    changed = [path.name for path in (released / "examples").iterdir() if not same_as_today(path)]
    pages = [page for page in released.rglob("*.md") if script_of(page)]
    assert len(pages) > 15
    for page in pages:
        script, today = script_of(page), ROOT / page.relative_to(released)
        # The tests of today's manual run whatever it still begins with.
        kept = today.exists() and script_of(today).startswith(script)
        if not kept or any(name in script for name in changed):
            assert run_page(page, tmp_path_factory.mktemp(page.stem), released / "examples").strip(), (
                page.name
            )
