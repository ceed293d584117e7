"""Kriging: a Gaussian process with a length scale for each factor, and estimated noise."""

from dataclasses import replace
from typing import ClassVar, Literal

import numpy as np
from pydantic import ConfigDict, Field
from scipy.linalg import lapack

from setpoint.models_core.domain.arrays import Flags, Floats, StoredFloats, batches
from setpoint.models_core.domain.lazy import Lazy, lazy
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.sample import Sample
from setpoint.models_core.domain.space import FactorSpace
from setpoint.models_core.gp.jackknife import Jackknife
from setpoint.models_core.gp.kernels import SHAPES, ShapeName, squared_distances
from setpoint.models_core.gp.posterior import ExactPosterior, InducingPosterior, Posterior
from setpoint.models_core.gp.process import GaussianProcess
from setpoint.models_core.gp.runs import Runs
from setpoint.models_core.gp.system import JITTER
from setpoint.models_core.gp.tuning import SHARP, CriterionName, Prior, Tuned, Tuner
from setpoint.models_core.linear.residuals import Residuals, conditional_residuals, row_residuals
from setpoint.models_core.linear.terms import Basis, terms_of_order
from setpoint.models_core.surfaces.base import Estimate, LeavingOut, Parameter, Surface, SurfaceSpec, Tuning

Trend = Literal["constant", "linear", "quadratic"]
# Beyond this many distinct settings: tune on that many, and predict through inducing points.
MOST_EXACT_POINTS = 1200
# Runs that share an error are all held at once, so Kriging takes a sample of this many.
MOST_SHARING_POINTS = 6000
MOST_TREND_COLUMNS = 500
# The least df at which a future part has a variance.
LEAST_DF = 3.0
# Far outside the runs, the gap to a polynomial of high degree could not be squared.
LARGEST_GAP = 1e140
# A factor has been tuned away if its log θ is below the first, and log(runs · θ / nugget) below the second.
IDLE, UNSEEN = -4.0, 4.0
# Of a row's error variance: detail below this changes no evidence.
FINEST_DETAIL = 0.01
# Up to this Σθ, no length scale is under half a factor's range.
SMOOTH_TOTAL_RATE = 4.0
# A log nugget beside which the kernel counts for nothing.
ALL_NOISE = 18.0


class KrigingSurface(Surface):
    """`logs` are log θ by factor, then the log nugget. `trend_axes` picks the estimable trend columns.

    Tuning by leave-one-out flatters its own errors, so a `yardstick` tuned by likelihood measures them.
    """

    model_config = ConfigDict(ignored_types=(Lazy,))

    form: Literal["kriging"] = "kriging"
    runs: Runs
    kernel: ShapeName
    trend: Trend
    trend_axes: StoredFloats
    logs: StoredFloats
    log_covariance: StoredFloats
    process_variance: float
    yardstick: "KrigingSurface | None" = None

    @lazy
    def _basis(self) -> Basis:
        return _trend_basis(self.space, self.trend)

    def _inputs(self, x: Floats) -> tuple[Floats, Floats]:
        return self.space.to_unit(x) - 0.5, self._basis(x) @ self.trend_axes

    @lazy
    def _process(self) -> GaussianProcess:
        return GaussianProcess(self.runs, self._inputs(self.runs.x)[1], self.kernel, self.logs)

    @lazy
    def _posterior(self) -> Posterior:
        if len(self.runs) <= MOST_EXACT_POINTS:
            return ExactPosterior(self._process, self.process_variance, self.log_covariance)
        trend = self._inputs(self.runs.x)[1]
        return InducingPosterior(self.runs, trend, self.kernel, self.logs, self.process_variance)

    @property
    def parts(self) -> tuple[Basis, Posterior]:
        """The trend's basis and the posterior, for export."""
        return self._basis, self._posterior

    def mean(self, x: Floats) -> Floats:
        mean = np.empty(len(x))
        for part in batches(len(x), self._posterior.width):
            mean[part] = self._posterior.mean(*self._inputs(x[part]))
        return self.runs.y_centre + self.runs.y_scale * mean

    def predict(self, x: Floats) -> Estimate:
        if self.yardstick:
            return self.yardstick.measure(x, self.mean(x))
        mean, variance = np.empty((2, len(x)))
        for part in batches(len(x), self._posterior.width):
            mean[part], variance[part] = self._posterior.estimate(*self._inputs(x[part]))
        return Estimate(self.runs.y_centre + self.runs.y_scale * mean, self.runs.y_scale**2 * variance)

    def measure(self, x: Floats, mean: Floats) -> Estimate:
        """The mean squared error of another surface's `mean`: this one's variance, plus the squared gap."""
        own = self.predict(x)
        return Estimate(mean, own.variance + np.minimum(np.abs(mean - own.mean), LARGEST_GAP) ** 2)

    def covariance(self, x: Floats) -> Floats:
        if self.yardstick:
            return self.yardstick.measure_jointly(x, self.mean(x))
        return self.runs.y_scale**2 * self._posterior.covariance(*self._inputs(x))

    def measure_jointly(self, x: Floats, mean: Floats) -> Floats:
        """`measure`, between settings."""
        gaps = (mean - self.mean(x)).clip(-LARGEST_GAP, LARGEST_GAP)
        return self.covariance(x) + np.outer(gaps, gaps)

    def residuals(self, sample: Sample) -> Residuals:
        if len(self.runs) < len(sample.cells):
            return conditional_residuals(sample, self.mean(sample.x), np.zeros(len(sample)))
        residuals, residual_share = self._posterior.misfit()
        found = row_residuals(sample, self.runs.y_scale * residuals, residual_share)
        return replace(found, model_df=max(found.model_df - sample.covariance.leverage().sum(), 1))

    def leaving_out(self, sample: Sample) -> LeavingOut | None:
        """A setting's replicates all go with any one of them."""
        runs, cells = self.runs, sample.cells.index
        if len(sample.cells) > MOST_EXACT_POINTS:
            return None
        jackknife = Jackknife(self._process, self.log_covariance)

        def estimate(held: Flags) -> Estimate:
            gone = np.bincount(cells, held) > 0
            mean, variance = jackknife.without(gone)
            places = (np.cumsum(gone) - 1)[cells[held]]
            return Estimate(runs.y_centre + runs.y_scale * mean[places], runs.y_scale**2 * variance[places])

        return estimate

    @property
    def rugged(self) -> bool:
        return bool(np.exp(self.logs[:-1]).sum() > SMOOTH_TOTAL_RATE)

    @property
    def active_count(self) -> int:
        return int(np.sum(self.logs[:-1] > min(IDLE, UNSEEN + self.logs[-1] - np.log(len(self.runs)))))

    @lazy
    def log_likelihood_ratio(self) -> float:
        """At its tuning, against the trend alone."""
        own = self._process
        plain = GaussianProcess(self.runs, own.trend, self.kernel, np.append(self.logs[:-1], ALL_NOISE))
        return (plain.deviance() - own.deviance()) / 2

    def features(self, x: Floats, most: int) -> Floats:
        """(settings, at most `most`): columns whose cross-products are the kernel's, but for its finest detail."""
        u = (self.space.to_unit(x) - 0.5) * np.exp(self.logs[:-1] / 2)[self.runs.owners]
        finest = max(FINEST_DETAIL * min(np.exp(self.logs[-1]), 1), 1e-6)
        factor, pivots, rank, _ = lapack.dpstrf(
            SHAPES[self.kernel](squared_distances(u, u))[0], tol=finest, lower=True
        )
        return np.tril(factor)[np.argsort(pivots), : min(rank, most)]

    def tuning(self) -> Tuning:
        lengths = zip(self.space.names, np.exp(-self.logs[:-1] / 2), strict=True)
        return Tuning(
            parameters=[
                *(Parameter(name=f"length scale of {name}", value=length) for name, length in lengths),
                Parameter(name="process sd", value=self.runs.y_scale * np.sqrt(self.process_variance)),
                Parameter(name="noise sd", value=np.sqrt(self.noise_variance)),
            ]
        )


class KrigingSpec(SurfaceSpec):
    """A Gaussian process with a length scale for each factor, and estimated noise."""

    adaptive = generalised = True
    sharp: ClassVar[bool] = False

    method: Literal["kriging"] = "kriging"
    kernel: ShapeName = Field(
        "matern",
        description="How smooth the process is: fairly (`matern`), or very, with little noise (`gaussian`).",
    )
    trend: Trend = Field(
        "constant", description="The polynomial that the surface returns to far from the runs."
    )
    tuning: CriterionName = Field(
        "likelihood", description="How each factor's reach and the noise are chosen."
    )

    def check(self, sample: Sample) -> None:
        columns = len(_trend_basis(sample.space, self.trend))
        if columns > MOST_TREND_COLUMNS:
            raise InputError(
                "too_many_terms",
                f"A {self.trend} trend for '{sample.name}' has {columns} coefficients; "
                f"the limit is {MOST_TREND_COLUMNS}. Choose a simpler trend.",
            )
        require_points(sample, columns + 2, f"Kriging with a {self.trend} trend")
        if self.tuning == "leave_one_out":
            self._require_spare_runs(sample)

    def fit(self, sample: Sample) -> KrigingSurface:
        self.check(sample)
        runs = Runs.of(sample.thinned(MOST_SHARING_POINTS) if sample.shared else sample)
        surface = self._tuned(sample.space, runs)
        if self.tuning == "likelihood":
            return surface
        tuned = self._tuned(sample.space, runs, self.tuning)
        return tuned.replace(yardstick=surface, noise_variance=surface.noise_variance, df=surface.df)

    def _tuned(
        self, space: FactorSpace, runs: Runs, criterion: CriterionName = "likelihood"
    ) -> KrigingSurface:
        start = np.r_[np.full(len(space), SHARP.rate.mean), SHARP.nugget.mean] if self.sharp else None
        tuned_on = _tuning_runs(runs)
        columns = _trend_basis(space, self.trend)(tuned_on.x)
        axes = _estimable_axes(columns)
        tuned = Tuner(self.kernel, criterion, SHARP if self.sharp else Prior()).tune(
            tuned_on, columns @ axes, start
        )
        process, covariance = tuned.process, 2 * np.linalg.inv(tuned.curvature)
        noise = process.variance * (process.nugget + JITTER)
        return KrigingSurface(
            space=space,
            noise_variance=noise * runs.y_scale**2 * runs.weight_unit,
            df=_satterthwaite_df(tuned, covariance),
            runs=runs,
            kernel=self.kernel,
            trend=self.trend,
            trend_axes=axes,
            logs=process.logs,
            log_covariance=covariance,
            process_variance=process.variance,
        )

    def _require_spare_runs(self, sample: Sample) -> None:
        columns = _trend_basis(sample.space, self.trend)(_tuning_runs(Runs.of(sample)).x)
        leverages = ((columns @ _estimable_axes(columns)) ** 2).sum(axis=1)
        if leverages.max() > 1 - 1e-3:
            raise InputError(
                "cannot_leave_out",
                f"The {self.trend} trend of '{sample.name}' rests on a single run, which cannot be left out. "
                "Use `tuning: likelihood` or a simpler trend.",
            )


class SharpKrigingSpec(KrigingSpec):
    """Reached through `auto`: Kriging that expects narrow peaks."""

    sharp = True

    method: Literal["sharp_kriging"] = "sharp_kriging"  # type: ignore[assignment]


def _tuning_runs(runs: Runs) -> Runs:
    return runs if len(runs) <= MOST_EXACT_POINTS else runs.points(runs.spread_out(MOST_EXACT_POINTS))


def require_points(sample: Sample, least: int, method: str) -> None:
    if len(sample.points) < least:
        raise InputError(
            "too_few_runs",
            f"{method} needs runs at {least} different settings or more, and '{sample.name}' has "
            f"{len(sample.points)}. Add runs or choose a simpler model.",
        )


def _trend_basis(space: FactorSpace, trend: Trend) -> Basis:
    return Basis(space, [()] if trend == "constant" else terms_of_order(space, trend))


def _estimable_axes(columns: Floats) -> Floats:
    """Combinations of the columns that are orthonormal on the runs; aliased ones are left to the kernel."""
    _, sizes, axes = np.linalg.svd(columns, full_matrices=False)
    estimable = sizes > 1e-7 * sizes[0]
    return np.ascontiguousarray(axes[estimable].T / sizes[estimable])


def _satterthwaite_df(tuned: Tuned, covariance: Floats) -> float:
    """From how well the runs fix the noise. A search ends near a lucky run, where the noise is most of the doubt."""
    process, slopes = tuned.process, tuned.process.noise_slopes()
    return min(max(2 / (2 / process.df + slopes @ covariance @ slopes), LEAST_DF), process.df)
