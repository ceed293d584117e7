"""The window that holds with a stated confidence: ask for more conformance until it does, then take up the slack."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from setpoint.models_core.optimize.window.assurance import window_confidence
from setpoint.models_core.optimize.window.audit import audit
from setpoint.models_core.optimize.window.largest import Window
from setpoint.models_core.optimize.window.placement import REGION_TOLERANCE

MOST_TRIALS = 12
# The search ends when the risk that the window fails is this share of the risk allowed.
RISK_USED = 0.95
# Of a factor's range.
STRIDE = 0.03
MOST_MOVES = 200

# From log-odds to the largest window whose predictive conformance has them, if there is one.
Grow = Callable[[float], Window | None]


def confident_window(
    widest: Window, grow: Grow, highest: float, least: float, asked: float, rng: np.random.Generator
) -> tuple[Window, float]:
    """With its confidence; the surest that was found, where none reaches `asked`.

    `widest` is the predictive window for the conformance `least`, and no setting has log-odds above `highest`.
    """
    tried = [(widest, window_confidence(widest.need, widest.edges, least))]
    if tried[0][1] >= asked:
        return tried[0]
    aim = ndtri(1 - (1 - asked) * (1 + RISK_USED) / 2)
    low, high = widest.need.threshold, highest
    errors = [(low, _deviate(tried[0][1]) - aim)]
    for _ in range(MOST_TRIALS):
        threshold = _next_threshold(errors, low, high)
        if (window := grow(threshold)) is None:
            high = threshold
            continue
        confidence = window_confidence(window.need, window.edges, least)
        tried.append((window, confidence))
        errors.append((threshold, _deviate(confidence) - aim))
        low, high = (low, threshold) if confidence >= asked else (threshold, high)
        if RISK_USED <= (1 - confidence) / (1 - asked) <= 1 or high - low < 0.01:
            break
    if sure := [each for each in tried if each[1] >= asked]:
        window, confidence = max(sure, key=lambda each: each[0].merit)
        need = replace(window.need, threshold=widest.need.threshold)
        return _widened(replace(window, need=need), confidence, least, asked, rng)
    return max(tried, key=lambda each: each[1])


def _deviate(confidence: float) -> float:
    return float(ndtri(np.clip(confidence, 1e-4, 1 - 1e-4)))


def _next_threshold(errors: list[tuple[float, float]], low: float, high: float) -> float:
    """By the secant through the last two trials, kept inside the bracket."""
    last, error = errors[-1]
    slope = (error - errors[-2][1]) / (last - errors[-2][0]) if len(errors) > 1 else 1.0
    guess = last - error / slope if slope > 0 else np.inf
    return guess if low < guess < high else min((low + high) / 2, 2 * low - errors[0][0] + 2)


def _widened(
    window: Window, confidence: float, least: float, asked: float, rng: np.random.Generator
) -> tuple[Window, float]:
    """Each edge in turn goes out by a stride, for as long as the confidence lasts."""
    need, (weights, bounds) = window.need, window.need.walls
    # Without steps, a stride has one digit, so that the edges stay round.
    half_ranges = need.region.space.half_ranges[need.moving]
    digit = 10 ** np.floor(np.log10(STRIDE * need.ranges * half_ranges)) / half_ranges
    units = np.where(need.steps > 0, need.steps, digit)
    strides = units * np.maximum(np.floor(STRIDE * need.ranges / units), 1)
    moves = list(np.eye(window.edges.size).reshape(-1, *window.edges.shape) * np.array([-strides, strides]))
    for _ in range(MOST_MOVES):
        if not moves:
            break
        move = moves.pop(0)
        edges = (window.edges + move).clip(*need.widest)
        if np.allclose(edges, window.edges) or (weights @ edges.ravel() > bounds + REGION_TOLERANCE).any():
            continue
        if (left := window_confidence(need, edges, least)) < asked:
            continue
        if (checked := audit(need, edges, window.audit.watch, rng)).holds:
            window, confidence = replace(window, edges=edges, audit=checked), left
            moves.append(move)
    return window, confidence
