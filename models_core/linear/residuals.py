"""What a fit's residuals say: R² and its relatives, studentised residuals and Cook's distances."""

from dataclasses import dataclass

import numpy as np
from pydantic import Field
from scipy.special import stdtr

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.sample import Sample
from setpoint.models_core.domain.spec import Record, finite
from setpoint.models_core.linear.least_squares import LeastSquares


@dataclass(frozen=True)
class Residuals:
    """By row. `left_out` is y minus the fit without that row (NaN if none), at the same tuning."""

    fitted: Floats
    left_out: Floats
    model_df: float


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


@dataclass(frozen=True)
class Influence:
    """By row; NaN where undefined. `studentised` leaves the row itself out of the noise."""

    leverage: Floats
    studentised: Floats
    cooks_distance: Floats
    p_values: Floats


def least_squares_influence(fit: LeastSquares) -> Influence:
    return _influence(fit.errors, fit.leverage, fit.error_ss, fit.df, len(fit.coefficients))


def surface_influence(sample: Sample, residuals: Residuals) -> Influence:
    """By analogy: a smoother's leverage is what links its residuals to its left-out errors."""
    errors = sample.y - residuals.fitted
    with np.errstate(divide="ignore", invalid="ignore"):
        leverage = np.nan_to_num(1 - errors / residuals.left_out, nan=1.0).clip(0, 1)
    errors = errors * np.sqrt(sample.weights)
    usable = leverage < 1 - 1e-9
    df = max(len(sample) - residuals.model_df, 0)
    variance = np.mean(errors[usable] ** 2 / (1 - leverage[usable])) if usable.any() else 0.0
    return _influence(errors, leverage, float(variance * df), df, residuals.model_df)


def _influence(errors: Floats, leverage: Floats, error_ss: float, df: float, model_df: float) -> Influence:
    if error_ss == 0 or df < 2:
        undefined = np.full(len(errors), np.nan)
        return Influence(leverage, undefined, undefined, undefined)
    freedom = np.where(leverage < 1 - 1e-9, 1 - leverage, np.nan)
    standardised = errors / np.sqrt(error_ss / df * freedom)
    studentised = standardised * np.sqrt((df - 1) / np.maximum(df - standardised**2, 1e-12))
    cooks = standardised**2 * leverage / freedom / max(model_df, 1)
    return Influence(leverage, studentised, cooks, 2 * stdtr(df - 1, -np.abs(studentised)))


def row_residuals(sample: Sample, residuals: Floats, residual_share: Floats) -> Residuals:
    """`residuals` and `residual_share`, which is one minus the leverage, are by design point."""
    points, index = sample.points, sample.points.index
    share = sample.weights / points.weights[index]
    # Summed in this order, an interpolator's tiny residuals and slacks keep their digits.
    errors = (sample.y - points.means[index]) + residuals[index]
    row_share = (1 - share) + share * residual_share[index]
    left_out = np.divide(errors, row_share, out=np.full(len(sample), np.nan), where=row_share > 0)
    return Residuals(sample.y - errors, left_out, float(len(points) - residual_share.sum()))
