"""Points inside a box with linear constraints."""

import numpy as np

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.tested_region import Ellipsoid
from setpoint.models_core.optimize.box import Box


def deepest_point(box: Box, rows: Floats, lower: Floats, upper: Floats) -> Floats | None:
    """The point with the most room on its tightest side (Chebyshev's centre), or None if there is none."""
    from scipy.optimize import linprog

    sides = np.vstack([np.eye(len(box.low)), rows])
    least, most = np.r_[box.low, lower], np.r_[box.high, upper]
    matrix = np.column_stack([np.vstack([sides, -sides]), np.tile(most - least > 1e-9, 2)])
    bounds = np.r_[most, -least].clip(-1e15, 1e15)
    costs = np.r_[np.zeros(len(box.low)), -1]
    solution = linprog(costs, matrix, bounds, bounds=[*[(None, None)] * len(box.low), (0, 1e6)])
    return box.clip(solution.x[:-1]) if solution.success else None


def nearest_point(
    ellipsoid: Ellipsoid, box: Box, rows: Floats, lower: Floats, upper: Floats, start: Floats
) -> Floats:
    """The point of least reach, searched from a feasible start."""
    centre, whitening = ellipsoid.centre, ellipsoid.whitening
    if not len(rows):
        from scipy.optimize import lsq_linear

        point = box.low.copy()
        if box.free.any():
            target = (centre - box.low * ~box.free) @ whitening
            bounds = (box.low[box.free], box.high[box.free])
            point[box.free] = lsq_linear(whitening[box.free].T, target, bounds, method="bvls").x
        return point

    from scipy.optimize import Bounds, LinearConstraint, minimize

    precision = whitening @ whitening.T / max(ellipsoid.reach(start[None])[0] ** 2, 1)
    solution = minimize(
        lambda x: ((x - centre) @ precision @ (x - centre), 2 * precision @ (x - centre)),
        start,
        jac=True,
        method="SLSQP",
        bounds=Bounds(box.low, box.high),
        constraints=[LinearConstraint(*each) for each in zip(rows, lower, upper, strict=True)],
        options={"ftol": 1e-15, "maxiter": 500},
    )
    return box.clip(solution.x) if solution.success else start
