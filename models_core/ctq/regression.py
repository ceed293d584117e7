"""Small regressions on a design whose first column is ones."""

import numpy as np

from setpoint.models_core.domain.arrays import Floats


def with_intercept(x: Floats) -> Floats:
    return np.column_stack([np.ones(len(x)), x])


def logistic(log_odds: Floats) -> Floats:
    return 1 / (1 + np.exp(-np.clip(log_odds, -35, 35)))


def fit_logistic(design: Floats, y: Floats, ridge: float, start: Floats | None = None) -> Floats:
    """Newton's method with halved steps. The ridge keeps the slopes finite where the classes separate."""
    penalties = ridge * (np.arange(design.shape[1]) > 0)

    def loss(coefficients: Floats) -> float:
        log_odds = design @ coefficients
        softplus = np.maximum(log_odds, 0) + np.log1p(np.exp(-np.abs(log_odds)))  # Quicker than logaddexp.
        return softplus.sum() - y @ log_odds + penalties @ coefficients**2 / 2

    if start is None:
        start = np.r_[np.log(y.mean() / (1 - y.mean())), np.zeros(design.shape[1] - 1)]
    coefficients, least, stiffness = start, loss(start), np.diag(penalties)
    for _ in range(50):
        risk = logistic(design @ coefficients)
        gradient = design.T @ (y - risk) - penalties * coefficients
        step = np.linalg.solve((design.T * (risk * (1 - risk))) @ design + stiffness, gradient)
        # Newton's error is squared by each step.
        if gradient @ step < 1e-4:
            return coefficients + step
        while (reached := loss(coefficients + step)) > least:
            step /= 2
        coefficients, least = coefficients + step, reached
    return coefficients
