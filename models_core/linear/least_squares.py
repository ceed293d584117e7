"""Least squares by QR, generalised where rows share an error, and what the design cannot estimate."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import prod

import numpy as np

from setpoint.models_core.domain.arrays import Flags, Floats, Ints
from setpoint.models_core.domain.mixture import components_among
from setpoint.models_core.domain.notices import InputError, listing, quoted
from setpoint.models_core.domain.sample import Sample
from setpoint.models_core.linear.terms import Basis, Term, contrasts, term_label, terms_of_order

MAX_COLUMNS = 2000
MAX_CELLS = 10**8
MOST_SHARED_CELLS = 20_000
ALIAS_TOLERANCE = 1e-10
# Residuals this far below the response's own variation are rounding error.
ROUNDING = 1e-22
# Below this share of unexplained variation there is no noise to guard against, and evidence is rounding error.
NOISE_FREE = 1e-11


def nuisance_columns(sample: Sample) -> Floats:
    """The blocks' contrasts, which sum to zero so that the constant is their average; then the centre's term."""
    columns = [np.empty((len(sample), 0))]
    if sample.blocks is not None:
        present, index = np.unique(sample.blocks, return_inverse=True)
        columns.append(contrasts(index, len(present)))
    return np.column_stack([*columns, at_centre(sample)] if sample.centre_term else columns)


def at_centre(sample: Sample) -> Flags:
    return np.asarray((np.abs(sample.x[:, ~sample.space.categorical]) < 0.1).all(axis=1))


def model_matrix(sample: Sample, basis: Basis) -> Floats:
    """The terms' columns, then the nuisance columns, whitened by the rows' covariance."""
    return sample.covariance.whiten(np.hstack([basis(sample.x), nuisance_columns(sample)]))


def column_count(sample: Sample, terms: Sequence[Term]) -> int:
    nuisance = sample.centre_term + (0 if sample.blocks is None else len(np.unique(sample.blocks)) - 1)
    if not sample.space.categorical.any():
        return nuisance + len(terms)
    return nuisance + sum(prod(sample.space.contrast_counts[index] for index in term) for term in terms)


@dataclass(frozen=True)
class LeastSquares:
    """`dispersion` is (ZᵀV⁻¹Z)⁻¹. It and `coefficients` end with the nuisance columns; `errors` are whitened."""

    sample: Sample
    basis: Basis
    coefficients: Floats
    dispersion: Floats
    errors: Floats
    leverage: Floats

    @property
    def df(self) -> int:
        return len(self.sample) - len(self.coefficients)

    @cached_property
    def error_ss(self) -> float:
        squares = float(self.errors @ self.errors)
        return squares if self.df and squares > ROUNDING * self.sample.total_ss else 0.0

    @property
    def error_variance(self) -> float:
        return self.error_ss / self.df if self.df else 0.0

    def extra_squares(self, columns: Ints) -> float:
        """How much the error sum of squares would grow without these columns."""
        values = self.coefficients[columns]
        if len(columns) == 1:
            return float(values[0] ** 2 / self.dispersion[columns[0], columns[0]])
        return float(values @ np.linalg.solve(self.dispersion[np.ix_(columns, columns)], values))


@dataclass(frozen=True)
class _Factorised:
    basis: Basis
    orthonormal: Floats
    triangle: Floats
    inverse: Floats

    def aliased(self, tolerance: float) -> list[Term]:
        # The product of the norms bounds the condition number, which spares most designs the SVD.
        if np.linalg.norm(self.triangle) * np.linalg.norm(self.inverse) * tolerance < 1:
            return []
        _, singular, axes = np.linalg.svd(self.triangle)
        involved = np.linalg.norm(axes[int((singular > tolerance * singular[0]).sum()) :], axis=0) > 1e-3
        # Nuisance columns that alias only each other leave the constant undefined.
        return [
            self.basis.terms[owner] for owner in np.unique(self.basis.owners[involved[: len(self.basis)]])
        ] or [()]


def _factorise(sample: Sample, terms: Sequence[Term]) -> _Factorised:
    basis = Basis(sample.space, terms)
    matrix = model_matrix(sample, basis)
    if matrix.size > MOST_SHARED_CELLS:
        return _Factorised(basis, *_qr_with_inverse(matrix))
    return _Factorised(basis, *_shared_qr(matrix.tobytes(), matrix.shape))


@lru_cache(maxsize=64)
def _shared_qr(cells: bytes, shape: tuple[int, int]) -> tuple[Floats, Floats, Floats]:
    """The responses of one experiment, and their diagnostics, factorise the same few small matrices."""
    return _qr_with_inverse(np.frombuffer(cells).reshape(shape))


def _qr_with_inverse(matrix: Floats) -> tuple[Floats, Floats, Floats]:
    orthonormal, triangle = np.linalg.qr(matrix)
    pivots = np.abs(np.diagonal(triangle))
    regular = len(pivots) == matrix.shape[1] and pivots.min() > 1e-13 * pivots.max()
    return orthonormal, triangle, np.linalg.inv(triangle) if regular else np.full((1, 1), np.inf)


def least_squares(sample: Sample, terms: Sequence[Term]) -> LeastSquares:
    """`terms` start with the constant. Raises InputError where the design cannot estimate them."""
    check_size(sample, terms)
    factors = _factorise(sample, terms)
    if aliased := factors.aliased(ALIAS_TOLERANCE):
        raise _alias_error(sample, aliased)
    orthonormal, inverse, level = factors.orthonormal, factors.inverse, sample.y.mean()
    target = sample.covariance.whiten((sample.y - level)[:, None])[:, 0]
    rotated = orthonormal.T @ target
    coefficients = inverse @ rotated
    coefficients[0] += level
    leverage = np.einsum("ij,ij->i", orthonormal, orthonormal)
    return LeastSquares(
        sample, factors.basis, coefficients, inverse @ inverse.T, target - orthonormal @ rotated, leverage
    )


def aliased_terms(sample: Sample, terms: Sequence[Term], tolerance: float) -> list[Term]:
    """Every term whose column is a combination of other columns."""
    return _factorise(sample, terms).aliased(tolerance)


def linear_fit(sample: Sample) -> LeastSquares:
    return least_squares(sample, terms_of_order(sample.space, "linear"))


def check_size(sample: Sample, terms: Sequence[Term]) -> None:
    columns = column_count(sample, terms)
    if columns > len(sample):
        raise InputError(
            "too_few_runs",
            f"The model of '{sample.name}' has {columns} terms but only {len(sample)} runs. It needs at least "
            f"{columns} runs, and {columns + 1} to estimate the noise. Add runs or choose fewer terms.",
        )
    if columns > MAX_COLUMNS or columns * len(sample) > MAX_CELLS:
        raise InputError(
            "model_too_large",
            f"The model of '{sample.name}' has {columns:,} terms on {len(sample):,} rows. The limits are "
            f"{MAX_COLUMNS:,} terms and {MAX_CELLS:,} terms × rows. Choose fewer terms.",
        )


def _unstated_mixture(sample: Sample) -> list[str]:
    """Factors with one sum that were given other roles, and so were not taken as a mixture."""
    space = sample.space
    columns = zip(space.factors, space.to_natural(sample.x).T, strict=True)
    return (
        [] if space.components else components_among({each.name: x for each, x in columns if not each.levels})
    )


def _alias_error(sample: Sample, aliased: list[Term]) -> InputError:
    if any(len(term) == 1 for term in aliased) and (components := _unstated_mixture(sample)):
        return InputError(
            "aliased_terms",
            f"{quoted(components)} have the same sum in every row, as a mixture's components do, so none can change "
            "alone. Make each a component (`role: mixture`). If production does not set one of them, keep that as a "
            "covariate, and leave another out of the factors to make up the total.",
        )
    highest = max(map(len, aliased))
    named = [term for term in aliased if len(term) == highest or len(term) > 1]
    if any(len(set(term)) < len(term) for term in named):
        remedy = "Add axial runs, which move one factor at a time from the centre, or leave these terms out."
    elif highest > 1:
        remedy = "Add the missing combinations of levels, or leave these terms out."
    else:
        remedy = "Add runs that vary them separately, or leave one of them out."
    others = "other terms" if sample.blocks is None else "other terms or the blocks"
    return InputError(
        "aliased_terms",
        f"For '{sample.name}', these runs cannot estimate {listing((term_label(sample.space, t) for t in named), 12)}: "
        f"the runs change them in step with each other or with {others} (they are aliased). {remedy}",
    )
