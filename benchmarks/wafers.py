"""`python -m benchmarks.wafers > examples/wafers.csv` writes the simulated example of `ctq`."""

import sys

import numpy as np
import polars
from scipy.special import expit

STEPS = ("clean", "oxide", "litho", "etch", "implant", "anneal", "deposit", "polish")
# The mean and the relative spread of each reading.
READINGS = {
    "temp": (350, 0.02),
    "pressure": (80, 0.05),
    "flow": (42, 0.08),
    "power": (600, 0.03),
    "time": (55, 0.06),
}
# Log-odds of scrap for each standard deviation, and for chamber C.
CAUSES = {"etch_pressure": 1.1, "anneal_temp": -0.9, "polish_time": 0.8}
CHAMBER_C = 1.5
ROWS, LOT_SIZE = 600, 10


def wafers() -> polars.DataFrame:
    random = np.random.default_rng(2)
    drivers, readings = {}, {}
    for step in STEPS:
        shared = random.standard_normal(ROWS)
        for reading, (mean, spread) in READINGS.items():
            name = f"{step}_{reading}"
            drivers[name] = 0.6 * shared + 0.8 * random.standard_normal(ROWS)
            readings[name] = mean * np.exp(spread * drivers[name])
        readings[f"{step}_particles"] = random.poisson(random.lognormal(1.5, 0.6, ROWS)).astype(float)
    readings["etch_pressure_gauge_2"] = readings["etch_pressure"] + random.normal(0, 0.2, ROWS)
    readings["recipe_version"] = np.full(ROWS, 7.0)
    readings["spot_check"] = np.where(random.random(ROWS) < 0.1, random.normal(12, 1, ROWS), np.nan)
    chamber = random.choice(list("ABC"), ROWS)
    log_odds = (
        -3.4 + CHAMBER_C * (chamber == "C") + sum(size * drivers[name] for name, size in CAUSES.items())
    )
    index = np.arange(ROWS)
    columns = {
        "made": np.datetime_as_string(np.datetime64("2025-03-03T06:00:00") + index * np.timedelta64(37, "m")),
        "lot": [f"L{lot:03d}" for lot in index // LOT_SIZE + 1],
        "wafer_id": 41001 + index,
        "chamber": chamber,
        **{name: np.where(random.random(ROWS) < 0.02, np.nan, x.round(1)) for name, x in readings.items()},
        "result": np.where(random.random(ROWS) < expit(log_odds), "scrap", "good"),
    }
    return polars.DataFrame(columns, nan_to_null=True)


if __name__ == "__main__":
    sys.stdout.write(wafers().write_csv())
