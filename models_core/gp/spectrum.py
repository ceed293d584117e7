"""One eigendecomposition of a kernel that then serves every amount of smoothing."""

from functools import cached_property

import numpy as np

from setpoint.models_core.domain.arrays import Floats

# Of the largest eigenvalue: any smaller one is rounding, and a fit along it would be too.
ROUNDING = 1e-12


class Spectrum:
    """Kernel regression with a bias on weighted points, in the eigenbasis of the kernel without the bias.

    With eigenvalues e and the rotated data c, a ridge r leaves the share s = r / (r + e) of each c unfitted.
    """

    def __init__(self, kernel: Floats, weights: Floats, y: Floats) -> None:
        self.roots = np.sqrt(weights)
        bias = self.roots / np.linalg.norm(self.roots)
        weighted = kernel * np.outer(self.roots, self.roots)
        along = weighted @ bias
        # Projects out the bias, and gives it the one negative eigenvalue, by which it is then dropped.
        along -= (along @ bias - max(np.abs(weighted).max(), 1)) / 2 * bias
        values, vectors = np.linalg.eigh(weighted - np.outer(bias, along) - np.outer(along, bias))
        self.values = np.where(values > ROUNDING * np.abs(values).max(), values, 0)[1:]
        self.vectors = vectors[:, 1:]
        self.rotated = self.rotate(y)

    def rotate(self, y: Floats) -> Floats:
        return (self.roots * y) @ self.vectors

    def unfitted(self, ridge: Floats | float) -> Floats:
        """s; with a row for each ridge, if there are several."""
        ridges = np.asarray(ridge)[..., None]
        return ridges / (ridges + self.values)

    @cached_property
    def _squares(self) -> Floats:
        return self.vectors**2

    def misfit(self, ridge: Floats | float) -> tuple[Floats, Floats]:
        """At each point: the residual, and one minus the leverage."""
        unfitted = self.unfitted(ridge)
        return (unfitted * self.rotated) @ self.vectors.T / self.roots, unfitted @ self._squares.T

    def left_out_error(self, ridges: Floats) -> Floats:
        """The root mean square error at points left out with all their replicates, for each ridge."""
        residuals, residual_share = self.misfit(ridges)
        return np.sqrt(np.average((residuals / residual_share) ** 2, axis=-1, weights=self.roots**2))

    def alpha(self, ridge: float) -> Floats:
        """The coefficient of each point's kernel."""
        return self.roots * (self.vectors @ (self.rotated * (self.values > 0) / (ridge + self.values)))
