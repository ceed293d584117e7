"""How long the command line takes from start to exit."""

import subprocess
import sys
from collections.abc import Iterator

from benchmarks.harness import EXAMPLES, Row, best_time
from benchmarks.live import SETPOINT


def seconds(*command: str) -> float:
    return best_time(lambda: subprocess.run(command, cwd=EXAMPLES, check=True, capture_output=True))[0]


def run() -> Iterator[Row]:
    yield Row(
        "`setpoint --help`", seconds(*SETPOINT, "--help"), "Python alone", seconds(sys.executable, "-c", "")
    )
    yield Row(
        "`setpoint run optimize` on the polymer data",
        seconds(*SETPOINT, "run", "optimize", "polymer.csv", "--request", "polymer.json"),
        "Importing NumPy, `scipy.stats` and Pydantic",
        seconds(sys.executable, "-c", "import numpy, scipy.stats, pydantic"),
    )
