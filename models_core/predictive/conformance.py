"""The chance that correlated t variates all lie within their limits.

Limits arrive standardised, as (response, setting, wander node), and infinite where there is none.
"""

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri, stdtr

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.predictive.quadrature import Nodes


def marginal_probabilities(lower: Floats, upper: Floats, df: Floats, nodes: Nodes) -> Floats:
    """By response and setting."""
    if lower.shape[2] == 1:
        return (stdtr(df[:, None], upper[..., 0]) - stdtr(df[:, None], lower[..., 0])).clip(0, 1)
    radii = nodes.radii[:, None]
    return ((ndtr(upper * radii) - ndtr(lower * radii)) @ nodes.weights).clip(0, 1)


def joint_probability(lower: Floats, upper: Floats, cholesky: Floats, nodes: Nodes) -> Floats:
    """Genz's sequential conditioning: smooth in the limits. `cholesky` is (response, response, setting or 1, 1)."""
    radii = nodes.radii[:, None]
    lower, upper = lower * radii, upper * radii
    normals: list[Floats] = []
    for response, row in enumerate(cholesky):
        if response == 0:
            below = ndtr(lower[0])
            within = share = ndtr(upper[0]) - below
        else:
            normals.append(ndtri((below + nodes.uniforms[response - 1] * share).clip(1e-300, 1 - 1e-16)))
            shift = sum(loading * normal for loading, normal in zip(row, normals, strict=False))
            below = ndtr((lower[response] - shift) / row[response])
            share = ndtr((upper[response] - shift) / row[response]) - below
            within = within * share
    return within @ nodes.weights


def rough_log_odds(lower: Floats, upper: Floats, df: Floats, nodes: Nodes) -> Floats:
    """As if the responses were independent; it keeps a slope however far from the limits, on either side."""
    df = df[:, None, None]
    below, above = as_normal(lower, df), -as_normal(upper, df)
    near, far = np.maximum(below, above), np.minimum(below, above)
    inside_near, beyond_far = log_ndtr(-near), log_ndtr(far)
    good = (inside_near + np.log1p(-np.exp(np.minimum(beyond_far - inside_near, -1e-12)))).sum(axis=0)
    bad = np.logaddexp.reduce(np.logaddexp(log_ndtr(near), beyond_far), axis=0)
    bad = np.where(good < -1e-6, np.log(-np.expm1(np.minimum(good, -1e-6))), bad)
    if good.shape[1] == 1:
        return (good - bad)[:, 0]
    log_weights = np.log(nodes.offset_weights)
    return np.logaddexp.reduce(good + log_weights, axis=1) - np.logaddexp.reduce(bad + log_weights, axis=1)


def as_normal(t: Floats, df: Floats) -> Floats:
    """Wallace's normal deviate with the same tail as t."""
    return np.copysign(np.sqrt(df * np.log1p(t * t / df)) * (8 * df + 1) / (8 * df + 3), t)
