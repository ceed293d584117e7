"""The textbook formulas, row by row, with no short cuts."""

import numpy as np
from scipy.spatial.distance import cdist

from benchmarks.samples import sample_of


def replicated_sample(seed, points=12, factors=3, noise=0.2):
    rng = np.random.default_rng(seed)
    u = np.repeat(rng.random((points, factors)), np.r_[2, rng.integers(1, 4, points - 1)], axis=0)
    return sample_of(u, np.sin(4 * u[:, 0]) + u[:, 1] ** 2 + noise * rng.standard_normal(len(u)))


def matern(distances):
    s = np.sqrt(5) * distances
    return (1 + s + s**2 / 3) * np.exp(-s)


def lssvr_kernel(name, u, h2):
    if name == "polynomial":
        return (1 + (u - 0.5) @ (u - 0.5).T / h2) ** 3
    distances = cdist(u, u) / np.sqrt(h2)
    return matern(distances) if name == "matern" else np.exp(-(distances**2))


def lssvr_hat(kernel, gamma):
    inverse = np.linalg.inv(kernel + np.eye(len(kernel)) / gamma)
    z = inverse.sum(axis=1)
    return np.eye(len(kernel)) - (inverse - np.outer(z, z) / z.sum()) / gamma


def averaging(sample):
    same = sample.points.index[:, None] == sample.points.index
    return same / same.sum(axis=1)
