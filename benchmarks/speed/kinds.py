"""Every kind through HTTP and the command line, at a usual size and at ten times that."""

import json
import subprocess
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import psutil

from benchmarks.harness import Row, best_time, duration
from benchmarks.live import SETPOINT, Server, live_server
from benchmarks.workloads import Workload, workloads

# A job that takes longer than this is timed once.
QUICK_SECONDS = 1
# Jobs that take longer than this are also run on two cores.
LONG_SECONDS = 3


def through_http(server: Server, work: Workload) -> float:
    """From the upload to the result."""

    def job() -> None:
        dataset = {"dataset": server.upload(work.table)} if work.table else {}
        if (analysis := server.analyse(work.kind, work.request | dataset))["status"] != "succeeded":
            raise RuntimeError(f"{work.kind}: {analysis['error']}")

    first = best_time(job, 1)[0]
    return first if first > QUICK_SECONDS else min(first, best_time(job, 2)[0])


def through_cli(work: Workload, cores: int) -> tuple[float, float, dict[str, Any]]:
    """Seconds from start to exit, the peak of resident megabytes, and the result."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "request.json").write_text(json.dumps(work.request), encoding="utf-8")
        (folder / "table.csv").write_bytes(work.table or b"")
        table = ["table.csv"] if work.table else []
        command = [
            *SETPOINT,
            "run",
            work.kind,
            *table,
            "--request=request.json",
            f"--cores={cores}",
            "--json",
        ]
        with (folder / "analysis.json").open("wb") as output:
            start, peak = time.perf_counter(), 0
            process = psutil.Popen(command, cwd=folder, stdout=output, stderr=subprocess.DEVNULL)
            while process.poll() is None:
                with suppress(psutil.NoSuchProcess):
                    peak = max(peak, process.memory_info().rss)
                time.sleep(0.005)
        seconds = time.perf_counter() - start
        return seconds, peak / 1e6, json.loads((folder / "analysis.json").read_bytes())["result"]


def without_ids(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: without_ids(each) for key, each in value.items() if key != "model_id"}
    return [without_ids(each) for each in value] if isinstance(value, list) else value


def measure(server: Server, work: Workload, usual: Row | None) -> Row:
    seconds, (cli_seconds, megabytes, result) = through_http(server, work), through_cli(work, 1)
    notes = [] if usual is None else [f"{seconds / usual.seconds:.1f} times the usual size"]
    if seconds > LONG_SECONDS:
        shared_seconds, _, shared = through_cli(work, 2)
        numbers = "the same" if without_ids(shared) == without_ids(result) else "OTHER"
        notes.append(f"CLI on two cores {duration(shared_seconds)}, with {numbers} numbers")
    peer_seconds = work.peer_work and best_time(work.peer_work, 1 if seconds > QUICK_SECONDS else 3)[0]
    job = f"`{work.kind}` over HTTP, {work.size}"
    return Row(job, seconds, work.peer, peer_seconds, "; ".join(notes), cli_seconds, megabytes)


def run() -> Iterator[Row]:
    rng = np.random.default_rng()
    with live_server() as server:
        for usual, tenfold in zip(workloads(1, rng), workloads(10, rng), strict=True):
            yield (row := measure(server, usual, None))
            yield measure(server, tenfold, row)
