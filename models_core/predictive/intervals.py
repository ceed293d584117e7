"""Prediction intervals of a mixture of t distributions, which is what wander makes of a response."""

from functools import lru_cache

import numpy as np
from scipy.special import stdtr, stdtrit

from setpoint.models_core.domain.arrays import Floats

BINS = 64
BISECTIONS = 16
TABLE_SIZE = 4096


def mixture_interval(centre: Floats, scale: Floats, df: Floats, weights: Floats) -> Floats:
    """The 2.5% and 97.5% points, by (response, setting), from components by (response, setting, node)."""
    return np.stack(
        [
            _ends(*_merged(centres, scales, weights), float(nu))
            for centres, scales, nu in zip(centre, scale, df, strict=True)
        ],
        axis=1,
    )


def _merged(centres: Floats, scales: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """Thousands of components as a few: those with nearly the same centre become one, with their variance."""
    origin = centres.min(axis=1, keepdims=True)
    gaps = centres - origin
    bins = (gaps * ((BINS - 0.5) / (gaps.max(axis=1, keepdims=True) + 1e-200))).astype(np.intp)
    bins = (bins + BINS * np.arange(len(centres))[:, None]).ravel()
    mass, first, second = (
        np.bincount(bins, (weights * moment).ravel(), BINS * len(centres)).reshape(-1, BINS)
        for moment in (np.ones_like(gaps), gaps, gaps**2 + scales**2)
    )
    means = first / np.maximum(mass, 1e-300)
    variances = np.maximum(
        second / np.maximum(mass, 1e-300) - means**2, scales.min(axis=1, keepdims=True) ** 2
    )
    return origin + means, np.sqrt(variances), mass.astype(float)


def _ends(centres: Floats, scales: Floats, mass: Floats, df: float) -> Floats:
    tails = np.array([[0.025], [0.975]])
    own = centres + stdtrit(df, tails)[..., None] * scales
    low, high = own.min(axis=2), own.max(axis=2)
    for _ in range(BISECTIONS):
        middle = (low + high) / 2
        short = np.sum(mass * _t_cdf((middle[..., None] - centres) / scales, df), axis=2) < tails
        low, high = np.where(short, middle, low), np.where(short, high, middle)
    return (low + high) / 2


def _t_cdf(t: Floats, df: float) -> Floats:
    return _t_table(df)[(TABLE_SIZE / 2 * (1 + t / (2 + np.abs(t))) + 0.5).astype(np.intp)]


@lru_cache(maxsize=256)
def _t_table(df: float) -> Floats:
    squeezed = np.linspace(-1, 1, TABLE_SIZE + 1) * (1 - 1e-12)
    return stdtr(df, 2 * squeezed / (1 - np.abs(squeezed)))
