"""Studentised residuals and Cook's distances."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

from models_core.domain.arrays import Floats
from models_core.domain.sample import Sample
from models_core.surfaces.base import Residuals
from models_core.surfaces.least_squares import LeastSquares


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
