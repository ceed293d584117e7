"""Random processes that bend the way physical ones do, and so are never quite a quadratic. Units are coded."""

from collections.abc import Callable

import numpy as np

from setpoint.models_core.domain.arrays import Floats

# Growth, saturation, diminishing returns, a peak, and a resistance.
CURVES: tuple[Callable[[Floats], Floats], ...] = (
    np.exp,
    np.tanh,
    lambda t: np.logaddexp(0, -2 * t),
    lambda t: np.exp(-(t**2)),
    lambda t: 1 / (1 + np.logaddexp(0, 2 * t)),
)


def smooth_process(factors: int, rng: np.random.Generator) -> Callable[[Floats], Floats]:
    """A sum of curves, each mostly along one factor. Its sd over the cube is 1."""
    curves = [CURVES[each] for each in rng.integers(len(CURVES), size=factors)]
    mixed = rng.normal(0, 0.4, (factors, factors)) * (rng.random((factors, factors)) < 0.4)
    directions = np.diag(rng.uniform(0.4, 1.2, factors)) + mixed * (1 - np.eye(factors))
    shifts, sizes = rng.normal(0, 0.5, factors), rng.normal(0, 1, factors)

    def raw(x: Floats) -> Floats:
        return sizes @ [curve(t) for curve, t in zip(curves, (x @ directions + shifts).T, strict=True)]

    sd = raw(rng.uniform(-1, 1, (500, factors))).std()
    return lambda x: raw(x) / sd
