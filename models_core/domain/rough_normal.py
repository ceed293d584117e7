"""A quick stand-in for the normal distribution function, for ranking many cases. It is never reported."""

import numpy as np

from setpoint.models_core.domain.arrays import Floats


def rough_ndtr(z: Floats) -> Floats:
    """Smooth and within 0.001, in z's own precision. A tail is within 4% at 3 sd, and 30% at 5.

    The log-odds are z√(8/π) near the middle and z²/2 far out, and this joins the two.
    """
    with np.errstate(over="ignore"):
        # In place, since the arrays are large.
        share = z * z
        share += 32 / np.pi
        np.sqrt(share, out=share)
        share *= z
        share *= -0.5
        np.exp(share, out=share)
    share += 1
    return np.divide(1, share, out=share)
