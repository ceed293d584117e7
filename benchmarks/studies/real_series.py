"""Fits a stretch of real plant history, and predicts the stretch that follows.

`SETPOINT_REFERENCE_DATA=FOLDER python -m benchmarks.studies.real_series`
"""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import analyse, print_table
from setpoint.models_core.domain.model import PredictRequest
from setpoint.models_core.domain.table import Table

TURBINE = [
    "Ambient temperature",
    "Ambient pressure",
    "Ambient humidity",
    "Air filter difference pressure",
    "Turbine inlet temperature",
    "Turbine after temperature",
]
TOWER = ["FlowC1", "TempC1", "TempC2", "PressureC1", "FlowC2", "TempC9"]
TABLETS = ["api_water", "api_content", "api_ps05", "lactose_water", "smcc_water", "smcc_bd", "starch_water"]
CHEMICAL = [f"ManufacturingProcess{number}" for number in ("09", "13", "17", "32")]
CHEMICAL += ["BiologicalMaterial03", "BiologicalMaterial06"]


@dataclass(frozen=True)
class Series:
    """`stretches` are the first row, the rows to fit, and the rows to predict."""

    file: str
    response: str
    factors: list[str]
    stretches: list[tuple[int, int, int]]

    def splits(self, folder: Path) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
        frame = pd.read_csv(folder / self.file, sep=";" if "tablets" in self.file else ",")
        frame = frame[[*self.factors, self.response]].apply(pd.to_numeric, errors="coerce").dropna()
        for start, past, future in self.stretches:
            yield frame[start : start + past], frame[start + past : start + past + future]

    def scores(self, past: pd.DataFrame, future: pd.DataFrame) -> list[float]:
        """Coverage; the Brier score; sure calls, and wrong ones; and two ratios of errors."""
        table = Table.of({name: column.to_numpy() for name, column in past.items()})
        median, y = past[self.response].median(), future[self.response].to_numpy()
        outcome = analyse(
            "fit", table, factors=self.factors, responses=[{"name": self.response, "upper": median}]
        )
        [model] = outcome.models.values()
        predictions = model.predict(
            PredictRequest(points=future[self.factors].to_dict("records"))
        ).predictions
        mean, lower, upper, chance = np.array(
            [
                (each.mean, each.prediction_lower, each.prediction_upper, each.probability)
                for [each] in (p.responses for p in predictions)
            ]
        ).T
        sure, error = np.abs(chance - 0.5) > 0.45, np.sqrt(np.mean((y - mean) ** 2))
        return [
            np.mean((lower <= y) & (y <= upper)),
            np.mean((chance - (y <= median)) ** 2),
            sure.sum(),
            np.sum(sure & ((chance > 0.5) != (y <= median))),
            error / np.sqrt(np.mean((y - past[self.response].mean()) ** 2)),
            outcome.result.responses[0].cv_rmse / error,
        ]


HOURS = [(start, 1000, 1000) for start in range(0, 30_001, 6000)]
BATCHES = [(start, 350, 250) for start in (0, 200, 350)]
SERIES = [
    Series("plant/gas_turbine.csv.gz", "Nitrogen oxides", TURBINE, HOURS),
    Series("plant/gas_turbine.csv.gz", "Carbon monoxide", TURBINE, HOURS),
    Series("plant/distillation_tower.csv", "VapourPressure", TOWER, [(0, 110, 70), (0, 180, 70)]),
    Series("plant/tablets.csv.gz", "dissolution_av", TABLETS, BATCHES),
    Series("plant/tablets.csv.gz", "tbl_av_hardness", TABLETS, BATCHES),
    Series("chem_manufacturing_yield.csv", "Yield", CHEMICAL, [(0, 80, 50), (0, 125, 50)]),
]


def row(series: Series, folder: Path) -> list[str]:
    scores = np.array([series.scores(*split) for split in series.splits(folder)])
    coverage, brier, sure, wrong, error, validated = scores.mean(axis=0)
    calls = f"{wrong * len(scores):.0f} of {sure * len(scores):.0f}"
    return [
        series.response,
        f"{coverage:.1%}",
        f"{brier:.3f}",
        calls,
        f"{error:.2f} ({scores[:, 4].max():.2f})",
        f"{validated:.2f}",
    ]


if __name__ == "__main__":
    header = [
        "Response",
        "Coverage",
        "Brier",
        "Sure calls that are wrong",
        "Error ÷ the mean's (worst)",
        "`cv_rmse` ÷ error",
    ]
    print_table(header, (row(series, Path(os.environ["SETPOINT_REFERENCE_DATA"])) for series in SERIES))
