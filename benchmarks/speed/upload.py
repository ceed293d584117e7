"""Uploading a wide table, what that costs other callers, and how quickly the profiler follows a move."""

import gzip
import json
import os
import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.browser import chromium
from benchmarks.harness import Row, best_time, duration, in_turns
from benchmarks.live import Server, live_server
from benchmarks.processes import factor_names
from benchmarks.speed.response_types import FACTORS, SIZES, tables
from setpoint.services.example import example_request, example_table

# From each move of a slider to the frame after the curves for it are drawn.
_TIME_MOVES = """async () => {
  const [grid, times] = [document.querySelector(".profiler"), []];
  const sliders = grid.querySelectorAll("[type=range]");
  for (let move = 0; move < 40; move++) {
    const slider = sliders[move % sliders.length];
    const drawn = new Promise((done) => new MutationObserver(() => grid.ariaBusy === "false" && done())
      .observe(grid, { attributeFilter: ["aria-busy"] }));
    const start = performance.now();
    slider.stepUp(slider.value - slider.min < 20 ? 20 : -2);
    slider.dispatchEvent(new Event("input"));
    await drawn;
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    times.push((performance.now() - start) / 1000);
  }
  return times;
}"""


def run() -> Iterator[Row]:
    with live_server() as server:
        if folder := os.environ.get("SETPOINT_REFERENCE_DATA"):
            yield from _uploads(server, gzip.decompress(Path(folder, "secom.csv.gz").read_bytes()))
        yield from _profiler(server)


def _uploads(server: Server, secom: bytes) -> Iterator[Row]:
    header, _, body = secom.partition(b"\n")
    tenfold = header + b"\n" + body * 10
    yield _upload(server, "SECOM", secom, 15)
    yield _upload(server, "ten times SECOM", tenfold, 5)
    waits = _waits_during_upload(server, tenfold)
    note = f"median of {len(waits)}; the slowest took {duration(max(waits))}"
    yield Row("List datasets during that upload", statistics.median(waits), note=note)


def _upload(server: Server, name: str, data: bytes, repeats: int) -> Row:
    ours, theirs = in_turns(lambda: server.upload(data), lambda: pd.read_csv(BytesIO(data)), repeats)
    note = f"{len(data) / 1e6:.0f} MB sent, read and stored; pandas only reads it"
    return Row(f"Upload {name}", ours, "pandas.read_csv", theirs, note)


def _waits_during_upload(server: Server, data: bytes) -> list[float]:
    waits = []
    with ThreadPoolExecutor(1) as pool:
        upload = pool.submit(server.upload, data)
        while not upload.done():
            waits.append(
                best_time(lambda: server.client.get("/v1/datasets?limit=1").raise_for_status(), 1)[0]
            )
            time.sleep(0.01)
    upload.result()
    return waits


def _profiler(server: Server) -> Iterator[Row]:
    request = json.loads(example_request()) | {"dataset": server.upload(example_table())}
    wandering = [factor | {"sd": 0.1} for factor in request["factors"]]
    cases = {"polymer": {}, "polymer with wander": {"factors": wandering}}
    for name, table in tables(SIZES[0], np.random.default_rng()).items():
        limits = {} if name == "pass or fail" else {"upper": 51 if "gauge" in name else 11}
        cases[f"{name}, {SIZES[0]} runs"] = {
            "dataset": server.upload(table.write_csv().encode()),
            "factors": factor_names(FACTORS),
            "responses": [{"name": "y", **limits}],
        }
    with chromium() as browser:
        page = browser.new_page()
        for case, changes in cases.items():
            analysis = server.analyse("optimize", request | changes)
            page.goto("about:blank")
            page.goto(f"{server.url}/#/analyses/optimize/{analysis['id']}")
            page.frame_locator("iframe").locator("body[aria-busy=false]").wait_for()
            times = page.evaluate(_TIME_MOVES)
            note = f"median of {len(times)} moves in Chromium; the slowest took {duration(max(times))}"
            yield Row(f"Redraw the profiler, {case}", statistics.median(times), note=note)
