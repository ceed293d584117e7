"""What `predict` gives at one setting, as expressions of the factors in their own units."""

from collections.abc import Sequence
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.export import scales
from setpoint.models_core.export.distributions import normal_cdf, normal_quantile, t_cdf
from setpoint.models_core.export.expression import (
    Expression,
    add_all,
    clip,
    column,
    dot,
    exp,
    maximum,
    minimum,
    multiply_all,
    number,
    safe_exp,
    sqrt,
    substituted,
)
from setpoint.models_core.export.factors import (
    Point,
    coded_inputs,
    extrapolated,
    on_total,
    squared_gaps,
    unit_values,
)
from setpoint.models_core.export.formulas import formula_under_wander, formula_value
from setpoint.models_core.export.scales import Limit, Pair
from setpoint.models_core.export.surfaces import Unmatched, surface_at
from setpoint.models_core.model.known import FormulaSurface
from setpoint.models_core.model.scale import Count, PassFail
from setpoint.models_core.predictive.distribution import BLUR
from setpoint.models_core.predictive.process_model import ProcessModel
from setpoint.models_core.predictive.quadrature import Effort
from setpoint.models_core.surfaces.polynomial import PolynomialSurface


class Wander:
    """The settings that are really reached from `x`: (nodes, factors) coded offsets, each with its weight."""

    def __init__(self, model: ProcessModel, x: Point, offsets: Floats, weights: Floats) -> None:
        moved = [value + column(own) if own.any() else value for value, own in zip(x, offsets.T, strict=True)]
        reached = on_total(model.space, moved) if offsets.any() else x
        self._replacements = {old: new for old, new in zip(x, reached, strict=True) if new.length}
        self._weights = weights

    def at_nodes(self, value: Expression) -> Expression:
        return substituted(value, self._replacements) if self._replacements else value

    def average(self, values: Expression) -> Expression:
        return dot(self._weights, values) if values.length else values


class ProcessForecast:
    """For a model none of whose covariates varies."""

    def __init__(self, model: ProcessModel) -> None:
        self.model, self.predictive = model, model.predictive
        self.x, self._encodable = coded_inputs(model.space)
        self.nodes = self.predictive.nodes(Effort.FINE)
        self.wanders = bool(self.predictive.input_noise.any())
        self.wander = Wander(model, self.x, self.nodes.offsets, self.nodes.offset_weights)
        self.responses = [ResponseForecast(self, index) for index in range(len(model.every_response))]

    def valid(self) -> Expression:
        """1 where `predict` would answer, else 0."""
        defined = (formula_value(known.surface, self.x)[1] for known in self.model.formulas)
        return multiply_all([self._encodable, *defined])

    def extrapolated(self) -> Expression:
        return extrapolated(self.model.space, self.model.tested, self.x)

    def probability(self) -> Expression:
        limited = [self.responses[index] for index in self.predictive.limited]
        marginals = [each.marginal for each in limited]
        if len(limited) == 1:
            return self.predictive.tame_share * marginals[0]
        joint = self._joint([each.scaled_limits for each in limited])
        bounded = minimum(maximum(joint, add_all(marginals) - len(marginals) + 1), *marginals)
        return self.predictive.tame_share * bounded

    def _joint(self, limits: Sequence[tuple[Limit, Limit]]) -> Expression:
        """Genz's sequential conditioning, on the lattice of `predict`."""
        normals: list[Expression] = []
        within = number(1)
        for place, (row, (lower, upper)) in enumerate(zip(self._cholesky(), limits, strict=True)):
            shift = add_all(
                loading * normal
                for loading, normal in zip(row, normals, strict=False)
                if not loading.equals(0)
            )
            below = number(0) if lower is None else normal_cdf((lower - shift) / row[place])
            share = (1 if upper is None else normal_cdf((upper - shift) / row[place])) - below
            within *= share
            if place < len(limits) - 1:
                normals.append(normal_quantile(below + column(self.nodes.uniforms[place]) * share))
        return dot(self.nodes.weights, within)

    def _cholesky(self) -> list[list[Expression]]:
        """Of the limited responses' correlation."""
        surface, predictive = self.model.correlation_surface, self.predictive
        if surface is None:
            constant = predictive.limited_cholesky(self.model.runs[:1])[..., 0, 0]
            return [[number(each) for each in row] for row in constant]
        distances = add_all(squared_gaps(surface.units, unit_values(self.model.space, self.x)))
        kernel, fitted = safe_exp(distances / -(surface.bandwidth**2)), np.cumsum(~predictive.known) - 1

        def pooled(first: int, second: int) -> Expression:
            if predictive.known[[first, second]].any():
                return number(float(first == second))
            i, j = fitted[first], fitted[second]
            return dot(surface.scatters[:, i, j], kernel) + len(surface.overall) * surface.overall[i, j]

        rows: list[list[Expression]] = [[] for _ in predictive.limited]
        for left, place in combinations_with_replacement(range(len(rows)), 2):
            first, second = predictive.limited[[left, place]]
            known = add_all(a * b for a, b in zip(rows[place], rows[left], strict=False))
            if left == place:
                rows[place].append(sqrt(1 - known))
            else:
                correlation = pooled(first, second) / sqrt(pooled(first, first) * pooled(second, second))
                rows[place].append((correlation - known) / rows[left][left])
        return rows


class ResponseForecast:
    """Each part is built only when it is asked for, since the variances cost far more than the means."""

    def __init__(self, process: ProcessForecast, index: int) -> None:
        self._process, self._index, self._wander = process, index, process.wander
        self._predictive, self._model = process.predictive, process.model.every_response[index]

    def mean(self) -> Expression:
        wander, surface = self._wander, self._model.surface.shape
        quadratic = isinstance(surface, PolynomialSurface) and max(map(len, surface.terms)) <= 2
        if (
            self._process.wanders
            and quadratic
            and self._model.scale.is_identity
            and not surface.space.components
        ):
            nodes = self._process.nodes
            wander = Wander(
                self._process.model, self._process.x, *_sigma_points(nodes.offsets, nodes.offset_weights)
            )
        return wander.average(wander.at_nodes(self._moments[0]))

    def sd(self) -> Expression:
        if self._predictive.rigid[self._index]:
            return number(0)
        means, variances = map(self._wander.at_nodes, self._moments)
        if means.length:
            variances += (means - self._wander.average(means)) ** 2
        return sqrt(self._wander.average(variances))

    def prediction_lower(self) -> Expression:
        return self._interval[0]

    def prediction_upper(self) -> Expression:
        return self._interval[1]

    def probability(self) -> Expression:
        return (1 - self._model.errors.wild_share) * self.marginal

    @cached_property
    def marginal(self) -> Expression:
        """The chance of being within its limits, wild parts aside."""
        if self._process.wanders:
            lower, upper = (None if each is None else normal_cdf(each) for each in self.scaled_limits)
        else:
            df = self._predictive.df[self._index]
            lower, upper = (None if each is None else t_cdf(df, each) for each in self._limits)
        within = (upper or number(1)) - (lower or 0)
        return clip(dot(self._process.nodes.weights, within) if within.length else within, 0, 1)

    @cached_property
    def scaled_limits(self) -> tuple[Limit, Limit]:
        """As normal deviates, at each node of the lattice."""
        radii = column(self._process.nodes.radii[self._predictive.limited.tolist().index(self._index)])
        lower, upper = (None if each is None else each * radii for each in self._limits)
        return lower, upper

    @cached_property
    def _limits(self) -> tuple[Limit, Limit]:
        if not self._predictive.known[self._index] or self._predictive.rigid[self._index]:
            limits = scales.standardised_limits(self._model, self._centre, self._spread)
            lower, upper = (None if each is None else self._wander.at_nodes(each) for each in limits)
            return lower, upper
        centre = self._wander.at_nodes(self._centre)
        gaps = centre - self._wander.average(centre)
        spread = sqrt(self._spread**2 + BLUR * self._wander.average(gaps**2))
        return scales.standardised_limits(self._model, centre - (1 - np.sqrt(1 - BLUR)) * gaps, spread)

    @cached_property
    def _interval(self) -> Pair:
        if self._predictive.rigid[self._index]:
            return self.mean(), self.mean()
        if isinstance(scale := self._model.scale, Count):
            raise Unmatched("predict finds a count's interval by a search, not by a formula")
        if self._process.wanders:
            raise Unmatched(
                "where factors wander, predict finds an interval by a search, not by a formula; "
                "export without wander to have it"
            )
        return scales.interval(scale, self._centre, self._spread, self._predictive.critical_t[self._index, 0])

    @cached_property
    def _moments(self) -> Pair:
        if isinstance(scale := self._model.scale, PassFail):
            rate = scales.rate(scale, self._centre, self._noise_variance + self._model_variance)
            return rate, rate * (1 - rate)
        return scales.mean_and_variance(scale, self._centre, self._noise_variance)

    @cached_property
    def _centre(self) -> Expression:
        surface, x = self._model.surface, self._process.x
        if isinstance(surface, FormulaSurface) and not self._predictive.rigid[self._index]:
            return formula_under_wander(surface, x)
        return surface_at(surface, x).mean

    @cached_property
    def _spread(self) -> Expression:
        """The scale of a future part's t."""
        inflation, floor = (
            each[self._index, 0, 0] for each in (self._predictive.inflation, self._predictive.least_variance)
        )
        return sqrt((self._model_variance + self._noise_variance) * inflation + floor)

    @cached_property
    def _model_variance(self) -> Expression:
        surface, discrepancy, x = self._model.surface, self._model.discrepancy, self._process.x
        variance = discrepancy.scale * (surface_at(surface, x).variance() + discrepancy.misfit)
        if not discrepancy.by_slope:
            return variance
        steps = np.diag(1e-3 * np.ptp(surface.space.coded_ends, axis=0))[~surface.space.categorical]
        moved = (surface_at(surface, [a + b for a, b in zip(x, step, strict=True)]).mean for step in steps)
        return variance + discrepancy.by_slope * add_all((1e3 * (each - self._centre)) ** 2 for each in moved)

    @cached_property
    def _noise_variance(self) -> Expression:
        errors = self._model.errors
        if (spread := errors.spread) is None:
            return number(errors.part_variance + errors.shared_variance)
        value = clip(surface_at(spread.surface, self._process.x).mean, spread.least, spread.most)
        return (value**2 if spread.scale == "sd" else exp(value)) + errors.shared_variance


def _sigma_points(offsets: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """A few offsets with the same mean and covariance as these, and so the same average of any quadratic."""
    moving, centre = offsets.any(axis=0), weights @ offsets
    gaps = (offsets - centre)[:, moving] * np.sqrt(weights)[:, None]
    steps = np.sqrt(moving.sum()) * np.linalg.qr(gaps).R @ np.eye(len(centre))[moving]
    return centre + np.vstack([steps, -steps]), np.full(2 * len(steps), 0.5 / len(steps))
