"""The lack-of-fit test of an LS-SVR against pure error."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pydantic import Field
from scipy.special import fdtrc

from setpoint.models_core.domain.arrays import Flags, Floats
from setpoint.models_core.domain.parallel import parallel_results
from setpoint.models_core.domain.spec import Cell, Record
from setpoint.models_core.gp.runs import Runs
from setpoint.models_core.gp.spectrum import Spectrum
from setpoint.models_core.surfaces.kernel_smoother import Kernel, Search, first_least

SIGNIFICANCE = 0.05
# tr A² / tr A, which is 1 for an idempotent A.
NEARLY_IDEMPOTENT = 0.5
# How many times the least leave-one-out error it is worth to be rid of significant lack of fit.
TOLERANCE = 1.25


class LssvrAnovaRow(Record):
    source: str
    sum_of_squares: float
    df: float
    mean_square: float


class LssvrLackOfFit(Record):
    """Whether an LS-SVR misses the replicate means by more than pure error explains."""

    h2: float
    gamma: float
    anova: list[LssvrAnovaRow] = Field(description="Lack of fit, pure error, and their sum, the residual.")
    f: float
    p_value: float = Field(description="From F on the table's df, as published.")
    adjusted_p_value: float = Field(description="With Satterthwaite's df, which allow for the smoothing.")
    idempotency: float = Field(description="tr A² / tr A; at 1 the two p-values agree.")

    def cells(self) -> tuple[list[str], list[list[Cell | bool | None]]]:
        """The ANOVA table's header and rows."""
        tests: list[list[float | None]] = [
            [self.f, self.p_value, self.adjusted_p_value],
            [None] * 3,
            [None] * 3,
        ]
        header = ["source", "sum of squares", "df", "mean square", "F", "p value", "adjusted p value"]
        return header, [[*vars(row).values(), *test] for row, test in zip(self.anova, tests, strict=True)]


@dataclass(frozen=True)
class LackOfFitTest:
    """With A = M − 2H + H², whose eigenvalues are the squared unfitted shares. Ridges may be a vector."""

    runs: Runs
    kernel: Kernel
    spectrum: Spectrum
    ridge: Floats

    @cached_property
    def eigenvalues(self) -> Floats:
        return self.spectrum.unfitted(self.ridge) ** 2

    @property
    def squares(self) -> Floats:
        return self.eigenvalues @ self.spectrum.rotated**2

    @property
    def df(self) -> Floats:
        return self.eigenvalues.sum(axis=-1)

    @property
    def idempotency(self) -> Floats:
        return (self.eigenvalues**2).sum(axis=-1) / self.df

    @property
    def adjusted_df(self) -> Floats:
        return self.df / self.idempotency

    @property
    def f(self) -> Floats:
        return self.squares / self.df / self.runs.pure_error_variance

    @property
    def p_value(self) -> Floats:
        return fdtrc(self.df, self.runs.pure_error_df, self.f)

    @property
    def adjusted_p_value(self) -> Floats:
        return fdtrc(self.adjusted_df, self.runs.pure_error_df, self.f)

    @property
    def left_out_error(self) -> Floats:
        return self.spectrum.left_out_error(self.ridge)

    def on(self, runs: Runs) -> "LackOfFitTest":
        """The same h² and γ on other factors."""
        return LackOfFitTest(runs, self.kernel, self.kernel.spectrum(runs), self.ridge)

    def table(self) -> LssvrLackOfFit:
        runs, unit = self.runs, self.runs.y_scale**2 * self.runs.weight_unit
        misfit, pure = (float(self.squares), float(self.df)), (runs.pure_error_ss, runs.pure_error_df)
        sources = {"lack of fit": misfit, "pure error": pure, "residual": np.add(misfit, pure)}
        return LssvrLackOfFit(
            h2=self.kernel.width,
            gamma=1 / self.ridge,
            anova=[
                LssvrAnovaRow(source=source, sum_of_squares=ss * unit, df=df, mean_square=ss * unit / df)
                for source, (ss, df) in sources.items()
            ],
            f=self.f,
            p_value=self.p_value,
            adjusted_p_value=self.adjusted_p_value,
            idempotency=self.idempotency,
        )


def tuned_test(runs: Runs, search: Search, tolerance: float = TOLERANCE) -> LackOfFitTest:
    """At the least leave-one-out error where A is nearly idempotent and lack of fit is not significant.

    The second condition may raise that error `tolerance` times. A condition that cannot be met is waived.
    """

    def tried(kernel: Kernel) -> tuple[Spectrum, list[Floats]]:
        tests = LackOfFitTest(runs, kernel, kernel.spectrum(runs), search.ridges)
        return tests.spectrum, [tests.left_out_error, tests.idempotency, tests.adjusted_p_value]

    figures: list[list[Floats]] = []
    with parallel_results(tried, search.kernels, settings=len(runs)) as widest_first:
        for newest, (spectrum, own) in enumerate(widest_first):
            figures.append(own)
            errors, idempotency, p_values = np.stack(figures, axis=1)
            row, column = _choice(errors, idempotency, p_values, tolerance)
            if row == newest:
                # The eigenvectors of every width together would take ten times the memory.
                kept = {row: spectrum}
            if _too_narrow(errors, idempotency):
                break
    kernel = search.kernels[row]
    return LackOfFitTest(runs, kernel, kept.get(row) or kernel.spectrum(runs), search.ridges[column])


def _choice(errors: Floats, idempotency: Floats, p_values: Floats, tolerance: float) -> tuple[int, int]:
    """The width and the ridge, by which the arrays go."""
    errors = _where_possible(errors, idempotency >= NEARLY_IDEMPOTENT)
    affordable = errors < tolerance * max(errors.min(), 1e-100)
    errors = _where_possible(errors, affordable & (p_values >= SIGNIFICANCE))
    return divmod(first_least(errors.ravel()), errors.shape[1])


def _too_narrow(errors: Floats, idempotency: Floats) -> bool:
    """The last width no longer reaches from one setting to the next, so a narrower one predicts worse still."""
    least, eligible = errors.min(axis=1), errors[idempotency >= NEARLY_IDEMPOTENT]
    return len(least) > 1 and least[-1] > max(least[-2], TOLERANCE * eligible.min(initial=np.inf))


def _where_possible(errors: Floats, allowed: Flags) -> Floats:
    return np.where(allowed, errors, np.inf) if allowed.any() else errors
