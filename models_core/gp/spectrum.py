"""One eigendecomposition of a kernel that then serves every amount of smoothing."""

from functools import cached_property

import numpy as np
from scipy.linalg import lapack, qr

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.gp.system import cholesky, invert_lower

# Of the largest eigenvalue: any smaller one is rounding, and a fit along it would be too.
ROUNDING = 1e-12
# From this many points on, it pays to look for a kernel of low rank: one below this share of the points.
MANY_POINTS, LOW_RANK = 100, 0.6


class Spectrum:
    """Kernel regression with a bias on weighted points, in the eigenbasis of the kernel without the bias.

    With eigenvalues e and the rotated data c, a ridge r leaves the share s = r / (r + e) of each c unfitted.
    A kernel of low rank has fewer `vectors` than `values`: the rest have e = 0, so no ridge fits any of them.
    """

    def __init__(self, kernel: Floats, weights: Floats, y: Floats) -> None:
        self.roots, self._y = np.sqrt(weights), y
        self._bias = self.roots / np.linalg.norm(self.roots)
        values, self.vectors, largest = _eigenpairs(kernel, self.roots)
        self._rank = len(values)
        self.values = np.zeros(len(y) - 1)
        self.values[: self._rank] = np.where(values > ROUNDING * largest, values, 0)
        self.rotated = self.rotate(y)

    def rotate(self, y: Floats) -> Floats:
        """Among the directions that have no vector, the first is taken along y."""
        rotated = np.zeros(len(self.values))
        rotated[: self._rank] = (self.roots * y) @ self.vectors
        if self._rank < len(rotated):
            rotated[self._rank] = np.linalg.norm(self._beyond(y))
        return rotated

    def _beyond(self, y: Floats) -> Floats:
        weighted = self.roots * y
        return weighted - self._bias * (self._bias @ weighted) - self.vectors @ (weighted @ self.vectors)

    def unfitted(self, ridge: Floats | float) -> Floats:
        """s; with a row for each ridge, if there are several."""
        ridges = np.asarray(ridge)[..., None]
        return ridges / (ridges + self.values)

    @cached_property
    def _squares(self) -> Floats:
        return self.vectors**2

    def misfit(self, ridge: Floats | float) -> tuple[Floats, Floats]:
        """At each point: the residual, and one minus the leverage."""
        unfitted = self.unfitted(ridge)[..., : self._rank]
        residuals = (unfitted * self.rotated[: self._rank]) @ self.vectors.T
        shares = unfitted @ self._squares.T
        if self._rank < len(self.values):
            residuals += self._beyond(self._y)
            shares += np.maximum(1 - self._bias**2 - self._squares.sum(axis=1), 0)
        return residuals / self.roots, shares

    def left_out_error(self, ridges: Floats) -> Floats:
        """The root mean square error at points left out with all their replicates, for each ridge."""
        residuals, residual_share = self.misfit(ridges)
        return np.sqrt(np.average((residuals / residual_share) ** 2, axis=-1, weights=self.roots**2))

    def alpha(self, ridge: float) -> Floats:
        """The coefficient of each point's kernel."""
        along = self.rotated * (self.values > 0) / (ridge + self.values)
        return self.roots * (self.vectors @ along[: self._rank])


def at_one_ridge(kernel: Floats, weights: Floats, y: Floats, ridge: float) -> tuple[float, Floats] | None:
    """A `Spectrum`'s `left_out_error` and `alpha`, by Cholesky. None if it would take an eigenvalue for rounding."""
    roots = np.sqrt(weights)
    matrix, bias, size = _without_bias(kernel, roots, 1)
    rounding, identity = ROUNDING * np.linalg.norm(matrix), np.eye(len(y))
    try:
        whitener = invert_lower(cholesky(matrix + ridge * identity))
        precisions = np.einsum("ij,ij->j", whitener, whitener)
        # The inverse's trace bounds the least eigenvalue, which mostly spares the exact test.
        if precisions.sum() * (rounding + ridge) >= 1:
            cholesky(matrix - rounding * identity)
    except np.linalg.LinAlgError:
        return None
    alpha = whitener @ (roots * (y - weights @ y / weights.sum())) @ whitener
    errors = alpha / (precisions - bias**2 / (size + ridge))
    return np.sqrt(errors @ errors / weights.sum()), roots * (alpha - bias * (bias @ alpha))


def _without_bias(kernel: Floats, roots: Floats, sign: int) -> tuple[Floats, Floats, float]:
    """The weighted kernel with the bias projected out; the bias; and a size, `sign` times which is its eigenvalue."""
    bias = roots / np.linalg.norm(roots)
    weighted = kernel * roots * roots[:, None]
    along, size = weighted @ bias, max(weighted.max(), -weighted.min(), 1)
    along -= (along @ bias + sign * size) / 2 * bias
    weighted -= np.column_stack([bias, along]) @ np.array([along, bias])
    return weighted, bias, size


def _eigenpairs(kernel: Floats, roots: Floats) -> tuple[Floats, Floats, float]:
    """Without the bias; and the size that rounding goes by.

    A smooth kernel on few factors has a low rank, and only that much of it is decomposed.
    """
    if len(kernel) >= MANY_POINTS:
        matrix, bias, size = _without_bias(kernel, roots, 0)
        factor, pivots, rank, _ = lapack.dpstrf(
            matrix.T, tol=ROUNDING / 100 * size, lower=True, overwrite_a=True
        )
        if rank < LOW_RANK * len(kernel):
            axes, triangle = qr(
                np.column_stack([bias, np.tril(factor[:, :rank])[np.argsort(pivots)]]), mode="economic"
            )
            values, turns = np.linalg.eigh(triangle[1:, 1:] @ triangle[1:, 1:].T)
            return values, axes[:, 1:] @ turns, values.max(initial=size)
    # The bias is given the one negative eigenvalue, by which it is then dropped.
    values, vectors = np.linalg.eigh(_without_bias(kernel, roots, -1)[0])
    return values[1:], vectors[:, 1:], np.abs(values).max()
