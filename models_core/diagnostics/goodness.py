"""R² and its relatives."""

import numpy as np
from pydantic import Field

from models_core.domain.sample import Sample
from models_core.domain.spec import Record, finite
from models_core.surfaces.base import Residuals


class Goodness(Record):
    r2: float
    adjusted_r2: float | None
    predicted_r2: float | None = Field(description="Leaving out one row at a time, at the same tuning.")
    rmse: float | None = Field(description="Root of the residual mean square.")


def goodness(sample: Sample, residuals: Residuals) -> Goodness:
    total_ss = sample.total_ss
    error_ss = float(sample.weights @ (sample.y - residuals.fitted) ** 2)
    df = len(sample) - residuals.model_df
    mean_square = error_ss / df if df > 1e-6 else np.nan
    return Goodness(
        r2=1 - error_ss / total_ss,
        adjusted_r2=finite(1 - mean_square * (len(sample) - 1) / total_ss),
        predicted_r2=finite(1 - float(sample.weights @ residuals.left_out**2) / total_ss),
        rmse=finite(np.sqrt(mean_square)),
    )
