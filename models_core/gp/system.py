"""The one linear system under every kernel method: y = trend·β + (kernel + diagonal)·α, trendᵀα = 0."""

import numpy as np
from scipy.linalg import blas, lapack

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.lazy import lazy

# The least diagonal, as a share of the kernel's, that survives rounding in the factorisation.
JITTER = 1e-11


def cholesky(matrix: Floats) -> Floats:
    """The lower factor of a symmetric matrix, which may be overwritten."""
    factor, failed = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("The kernel matrix is not positive definite.")
    return factor


def invert_lower(factor: Floats) -> Floats:
    return lapack.dtrtri(factor, lower=True)[0]


def times_lower(factor: Floats, columns: Floats) -> Floats:
    return blas.dtrmm(1.0, factor, columns, lower=True)


class KernelSystem:
    """With C = kernel + diagonal = LLᵀ and F the trend: α = Py, P = C⁻¹ − C⁻¹F(FᵀC⁻¹F)⁻¹FᵀC⁻¹."""

    def __init__(self, kernel: Floats, diagonal: Floats, trend: Floats) -> None:
        covariance = kernel.copy()
        covariance.flat[:: len(kernel) + 1] += diagonal
        self.diagonal = diagonal
        self._factor = cholesky(covariance)
        whitened = self._whiten(trend)
        trend_factor = cholesky(whitened.T @ whitened)
        self._trend_whitener = invert_lower(trend_factor)
        self._trend_basis = whitened @ self._trend_whitener.T
        # log|C| + log|FᵀC⁻¹F|
        self.log_determinant = 2 * (
            np.log(self._factor.diagonal()).sum() + np.log(trend_factor.diagonal()).sum()
        )

    def _whiten(self, columns: Floats, transposed: bool = False) -> Floats:
        return lapack.dtrtrs(self._factor, columns, lower=True, trans=transposed)[0]

    def contrasts(self, y: Floats) -> Floats:
        """Independent, equally variable errors, with the trend taken out: their sum of squares is yᵀPy."""
        whitened = self._whiten(y)
        return whitened - self._trend_basis @ (self._trend_basis.T @ whitened)

    def solve(self, y: Floats) -> tuple[Floats, Floats]:
        """α and β, for one column of data or several."""
        whitened = self._whiten(y)
        along_trend = self._trend_basis.T @ whitened
        alpha = self._whiten(whitened - self._trend_basis @ along_trend, transposed=True)
        return alpha, self._trend_whitener.T @ along_trend

    @lazy
    def _whitener(self) -> Floats:
        return invert_lower(self._factor)

    def precision_root_times(self, columns: Floats) -> Floats:
        """R·columns, where RRᵀ = P."""
        return self._whiten(columns - self._trend_basis @ (self._trend_basis.T @ columns), transposed=True)

    def precision(self) -> Floats:
        """P."""
        lower = lapack.dlauum(self._whitener, lower=True)[0]
        lower = blas.dsyrk(-1.0, self._trend_part, beta=1.0, c=lower, lower=True, overwrite_c=True)
        full = lower + lower.T
        full.flat[:: len(full) + 1] = lower.diagonal()
        return full

    @lazy
    def _trend_part(self) -> Floats:
        return self._whiten(self._trend_basis, transposed=True)

    @lazy
    def precision_diagonal(self) -> Floats:
        """α divided by this is each point's error when it is left out. It is 0 where the trend needs the point."""
        whole = np.einsum("ij,ij->j", self._whitener, self._whitener)
        rest = whole - (self._trend_part**2).sum(axis=1)
        return np.where(rest > 1e-13 * whole, rest, 0)

    def learnt(self, cross: Floats, trend: Floats) -> tuple[Floats, Floats]:
        """A column for each new point: the root of the covariance that the runs remove, and that the trend adds."""
        whitened = times_lower(self._whitener, cross.T)
        return whitened, self._trend_whitener @ trend.T - self._trend_basis.T @ whitened

    def learning(self) -> tuple[Floats, Floats]:
        """`learnt` as matrices. The first takes the correlations; the second takes what that gives, then the trend."""
        return np.tril(self._whitener), np.hstack([-self._trend_basis.T, self._trend_whitener])
