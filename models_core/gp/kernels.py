"""How the likeness of two settings falls with their distance."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from setpoint.models_core.domain.arrays import Floats

ShapeName = Literal["gaussian", "matern"]
# Takes squared distances; gives the correlations, and how fast they fall with the squared distance.
Shape = Callable[[Floats], tuple[Floats, Floats]]


def squared_distances(left: Floats, right: Floats) -> Floats:
    """|a|² + |b|² − 2ab, as one matrix product."""
    a, b = np.ones((left.shape[1] + 2, len(left))), np.ones((right.shape[1] + 2, len(right)))
    a[2:], b[2:] = -2 * left.T, right.T
    a[0], b[1] = np.vecdot(left, left), np.vecdot(right, right)
    squares = a.T @ b
    return np.maximum(squares, 0, out=squares)


def _decay(exponent: Floats) -> Floats:
    # Smaller values change nothing, and their products are denormal numbers, which are very slow.
    values = np.minimum(exponent, 80.0)
    return np.exp(np.negative(values, out=values), out=values)


def gaussian(squares: Floats) -> tuple[Floats, Floats]:
    correlation = _decay(squares)
    return correlation, correlation


def matern(squares: Floats) -> tuple[Floats, Floats]:
    """Smoothness 5/2: (1 + s + s²/3)·exp(−s), with s = √5 times the distance."""
    s = np.sqrt(5 * squares)
    decay = _decay(s)
    s += 1
    s *= decay
    decay *= squares
    decay *= 5 / 3
    decay += s
    s *= 5 / 6
    return decay, s


SHAPES: dict[ShapeName, Shape] = {"gaussian": gaussian, "matern": matern}
