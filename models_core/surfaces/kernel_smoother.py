"""What RBF and LS-SVR share: one kernel width for all factors, a ridge, and errors measured by Kriging."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from setpoint.models_core.domain.arrays import Floats, StoredFloats, batches
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.parallel import parallel_map
from setpoint.models_core.domain.sample import Sample
from setpoint.models_core.domain.space import FactorSpace
from setpoint.models_core.domain.spec import Stored
from setpoint.models_core.gp.runs import Runs
from setpoint.models_core.gp.spectrum import Spectrum, at_one_ridge
from setpoint.models_core.linear.residuals import Residuals, row_residuals
from setpoint.models_core.surfaces.base import Estimate, Surface, TuningCurve
from setpoint.models_core.surfaces.kriging import KrigingSpec, KrigingSurface, require_points

# Each width costs an eigendecomposition, whose time is cubic.
MOST_POINTS = 2000


class Kernel(Stored):
    width: float

    @abstractmethod
    def __call__(self, left: Floats, right: Floats) -> Floats: ...

    def spectrum(self, runs: Runs) -> Spectrum:
        return Spectrum(self(runs.u, runs.u), runs.weights, runs.y)


class SmootherSurface(Surface):
    """A smoother has no distribution of its own errors, and its residuals mix noise with misfit.

    So Kriging on the same runs is the `yardstick`. It gives the noise, and measures the smoother's error.
    """

    yardstick: KrigingSurface
    kernel: Kernel
    ridge: float
    alpha: StoredFloats
    bias: float
    curve: TuningCurve | None

    def mean(self, x: Floats) -> Floats:
        return _smoothed(self.space, self.yardstick.runs, self.kernel, self.alpha, self.bias, x)

    def predict(self, x: Floats) -> Estimate:
        return self.yardstick.measure(x, self.mean(x))

    def covariance(self, x: Floats) -> Floats:
        return self.yardstick.measure_jointly(x, self.mean(x))

    def residuals(self, sample: Sample) -> Residuals:
        runs = Runs.of(sample)
        residuals, residual_share = self.kernel.spectrum(runs).misfit(self.ridge)
        return row_residuals(sample, runs.y_scale * residuals, residual_share)


def _smoothed(
    space: FactorSpace, runs: Runs, kernel: Kernel, alpha: Floats, bias: float, x: Floats
) -> Floats:
    mean = np.empty(len(x))
    for part in batches(len(x), len(runs)):
        mean[part] = kernel(space.to_unit(x[part]) - 0.5, runs.u) @ alpha
    return runs.y_centre + runs.y_scale * (mean + bias)


@dataclass(frozen=True)
class Search:
    """Kernels and ridges to try. `parameter` is what users call the kernels' width."""

    parameter: str
    kernels: Sequence[Kernel]
    ridges: Floats

    def surface_fields(self, sample: Sample) -> dict[str, Any]:
        yardstick = KrigingSpec().fit(sample)
        return self._best(Runs.of(sample)) | {
            "space": sample.space,
            "noise_variance": yardstick.noise_variance,
            "df": yardstick.df,
            "yardstick": yardstick,
        }

    def mean_alone(self, sample: Sample) -> Callable[[Floats], Floats]:
        """The surface's `mean`, without the cost of its yardstick."""
        best = self._best(runs := Runs.of(sample))
        return partial(_smoothed, sample.space, runs, best["kernel"], best["alpha"], best["bias"])

    def _best(self, runs: Runs) -> dict[str, Any]:
        """The fields of the smoother with the least leave-one-out error."""
        errors, ridges, alphas = zip(
            *parallel_map(partial(self._best_ridge, runs), self.kernels, settings=len(runs)), strict=True
        )
        best = first_least(np.array(errors))
        kernel, alpha = self.kernels[best], alphas[best]
        curve = TuningCurve(
            parameter=self.parameter,
            criterion="leave-one-out RMSE",
            values=[kernel.width for kernel in self.kernels],
            scores=[runs.y_scale * error for error in errors],
        )
        return {
            "kernel": kernel,
            "ridge": ridges[best],
            "alpha": alpha,
            "bias": np.average(runs.y - kernel(runs.u, runs.u) @ alpha, weights=runs.weights),
            "curve": curve if len(errors) > 1 else None,
        }

    def _best_ridge(self, runs: Runs, kernel: Kernel) -> tuple[float, float, Floats]:
        matrix = kernel(runs.u, runs.u)
        if len(self.ridges) == 1 and (fit := at_one_ridge(matrix, runs.weights, runs.y, self.ridges[0])):
            return fit[0], self.ridges[0], fit[1]
        spectrum = Spectrum(matrix, runs.weights, runs.y)
        errors = spectrum.left_out_error(self.ridges)
        best = first_least(errors)
        return errors[best], self.ridges[best], spectrum.alpha(self.ridges[best])


def first_least(errors: Floats) -> int:
    """Symmetric designs give exact ties, which rounding must not decide."""
    return int(np.argmax(errors <= errors.min() * (1 + 1e-6)))


def check_size(sample: Sample, method: str) -> None:
    require_points(sample, 3, method)
    if len(sample.points) > MOST_POINTS:
        raise InputError(
            "too_many_runs",
            f"{method} takes at most {MOST_POINTS:,} different settings, and '{sample.name}' has "
            f"{len(sample.points):,}. Use `kriging` or `auto`.",
        )
