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
    """By row. `left_out` is y minus the fit without that row (NaN if none), at the same tuning.

    Where rows share an error, `fitted` includes its prediction, and `model_df` is still the surface's alone.
    """

    fitted: Floats
    left_out: Floats
    leverage: Floats
    model_df: float


def left_out_errors(errors: Floats, leverage: Floats) -> Floats:
    """Leave-one-out errors of any least-squares smoother; NaN where a row alone fixes its own fit."""
    return errors / np.where(leverage < 1 - 1e-12, 1 - leverage, np.nan)


def least_squares_residuals(fit: LeastSquares) -> Residuals:
    """Of independent rows with equal weight."""
    left_out = left_out_errors(fit.errors, fit.leverage)
    return Residuals(fit.sample.y - fit.errors, left_out, fit.leverage, len(fit.coefficients))


def conditional_residuals(sample: Sample, mean: Floats, own_leverage: Floats, most: float = 1) -> Residuals:
    """From the surface's `mean` at the rows, and its leverage once the shared error is taken out."""
    errors = sample.covariance.conditional((sample.y - mean)[:, None])[:, 0]
    leverage = np.minimum(own_leverage + sample.covariance.leverage(), most)
    return Residuals(
        sample.y - errors,
        left_out_errors(errors, leverage),
        leverage,
        float(np.minimum(own_leverage, most).sum()),
    )


class Goodness(Record):
    r2: float
    adjusted_r2: float | None
    predicted_r2: float | None = Field(description="Leaving out one row at a time, at the same tuning.")
    rmse: float | None = Field(description="Root of the residual mean square.")


def goodness(sample: Sample, residuals: Residuals) -> Goodness:
    total_ss = sample.total_ss or np.nan
    error_ss = float(sample.weights @ (sample.y - residuals.fitted) ** 2)
    df = len(sample) - residuals.model_df
    mean_square = error_ss / df if df > 1e-6 else np.nan
    return Goodness(
        r2=finite(1 - error_ss / total_ss) or 0,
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
    """By analogy with least squares."""
    errors, leverage = (sample.y - residuals.fitted) * np.sqrt(sample.weights), residuals.leverage.clip(0, 1)
    df = max(len(sample) - leverage.sum(), 0)
    return _influence(errors, leverage, float(errors @ errors), df, max(residuals.model_df, leverage.sum()))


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
    points, index = sample.cells, sample.cells.index
    share = sample.weights / points.weights[index]
    # Summed in this order, an interpolator's tiny residuals and slacks keep their digits.
    errors = (sample.y - points.means[index]) + residuals[index]
    row_share = (1 - share) + share * residual_share[index]
    left_out = np.divide(errors, row_share, out=np.full(len(sample), np.nan), where=row_share > 0)
    return Residuals(sample.y - errors, left_out, 1 - row_share, float(len(points) - residual_share.sum()))
