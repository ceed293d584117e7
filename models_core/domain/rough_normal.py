"""A quick stand-in for the normal distribution function, for ranking many cases. It is never reported."""

import numpy as np

from setpoint.models_core.domain.arrays import Floats


def rough_ndtr(z: Floats) -> Floats:
    """Smooth and within 0.001, in z's own precision. A tail is within 4% at 3 sd, and 30% at 5.

    The log-odds are z√(8/π) near the middle and z²/2 far out, and this joins the two.
    """
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-z * np.sqrt(8 / np.pi + 0.25 * z * z)))
