"""Every kind beside release 0.1.0, which is installed from the repository's history.

0.1.0 has no Python interface, so both run `setpoint run` inside a warm process: from reading the table to the result.
"""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks.harness import Row, duration
from benchmarks.workloads import Workload, workloads

ROOT = Path(__file__).parent.parent.parent
RELEASE = "4b0a534"
# Jobs are timed in turns until the two have taken this many seconds, and at most so often.
PATIENCE, MOST_TURNS = 2, 5
# At the usual size, a time can differ threefold from one data set to the next.
DATA_SETS = 4


@dataclass(frozen=True)
class Timing:
    clock: float
    processor: float
    result: dict[str, Any]


@dataclass(frozen=True)
class Release:
    process: subprocess.Popen[str]
    folder: Path

    def time(self, work: Workload, cores: int = 1) -> Timing:
        (self.folder / "request.json").write_text(json.dumps(work.request), encoding="utf-8")
        (self.folder / "table.csv").write_bytes(work.table or b"")
        table = ["table.csv"] if work.table else []
        command = ["run", work.kind, *table, "--request=request.json", f"--cores={cores}", "--json"]
        print(json.dumps(command), file=self.process.stdin, flush=True)
        clock, processor, output = json.loads(self.process.stdout.readline())
        return Timing(clock, processor, json.loads(output)["result"])


def install_release(folder: Path) -> Path:
    archive, target = folder / "release.tar.gz", folder / "release"
    subprocess.run(["git", "archive", "--prefix=setpoint/", "-o", archive, RELEASE], cwd=ROOT, check=True)
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "--no-deps", "--target", target, archive], check=True)
    return target


@contextmanager
def started(folder: Path, path: str) -> Iterator[Release]:
    command = [sys.executable, "-P", ROOT / "benchmarks" / "timed_commands.py"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=folder, env=os.environ | {"PYTHONPATH": path}, **pipes) as process:
        yield Release(process, folder)


def answer(kind: str, result: dict[str, Any]) -> str:
    """What to judge the two releases' answers by, where one figure says it."""
    match kind:
        case "compare":
            scores = [each["out_of_fold"] for each in result["responses"][0]["methods"]]
            return f"least RMSE {min(score['rmse'] for score in scores if score):.4f}"
        case "window":
            return f"volume {result['volume'] or 0:.3f}"
        case "screen":
            return f"keeps {', '.join(result['significant'])}"
    return ""


def least_times(work: Workload, today: Release, released: Release) -> list[Timing]:
    """The least processor time of each, which on one core and a quiet machine is the time on the clock."""
    turns: list[tuple[Timing, Timing]] = []
    while len(turns) < MOST_TURNS and sum(own.processor + old.processor for own, old in turns) < PATIENCE:
        turns.append((today.time(work), released.time(work)))
    return [min(each, key=lambda timing: timing.processor) for each in zip(*turns, strict=True)]


def measure(works: list[Workload], today: Release, released: Release) -> Row:
    """The mean over data sets of one size. The note is of the last."""
    timings, work = [least_times(work, today, released) for work in works], works[-1]
    own, old = timings[-1]
    note = answer(work.kind, own.result)
    note = note and f"{note}; 0.1.0 {answer(work.kind, old.result)}"
    if work.kind == "ctq":
        shared = today.time(work, cores=2).clock
        note = f"{duration(shared)} on two cores, {own.clock / shared:.2f} times as fast"
    now, before = np.mean([[each.processor for each in pair] for pair in timings], axis=0)
    return Row(f"`{work.kind}`, {work.size}", now, "0.1.0", before, note)


def run() -> Iterator[Row]:
    rng = np.random.default_rng()
    with TemporaryDirectory() as name:
        folder = Path(name)
        with started(folder, "") as today, started(folder, str(install_release(folder))) as released:
            scales = (10, *[1] * DATA_SETS)
            for tenfold, *usual in zip(*(workloads(scale, rng) for scale in scales), strict=True):
                # A kind's first run imports its libraries.
                today.time(usual[0]), released.time(usual[0])
                yield measure(usual, today, released)
                yield measure([tenfold], today, released)
