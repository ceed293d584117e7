"""Each response's new measurements, against the model and against its limits."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pydantic import Field
from scipy.special import bdtr, ndtri, pdtr

from setpoint.models_core.domain.arrays import Flags, Ints
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.sample import group_rows
from setpoint.models_core.domain.spec import Record
from setpoint.models_core.model.latent import latent_intervals
from setpoint.models_core.model.scale import Count, Measurement
from setpoint.models_core.monitoring.agreement import STAND_INS, Change, Departures, evenly_spaced
from setpoint.models_core.monitoring.new_parts import NewParts
from setpoint.models_core.predictive.distribution import PosteriorPredictive
from setpoint.models_core.predictive.moments import Moments
from setpoint.models_core.predictive.process_model import MAX_WANDERING_POINTS, ProcessModel
from setpoint.models_core.predictive.quadrature import Effort

CHART_POINTS = 500
PLENTIFUL_EVENTS, SHIFTS = 100, 400
# The predicted conformance is averaged over this many settings; beyond the first count, by the coarser integral.
FINE_SETTINGS, MOST_SETTINGS = 500, 20_000


class RunChart(Record):
    """Parts in the order made; an even selection of them when there are many."""

    rows: list[int]
    observed: list[float]
    predicted: list[float]
    lower: list[float] = Field(description="Of each part's 95% prediction interval.")
    upper: list[float] = Field(description="Empty where a negative power leaves the interval open.")


class ResponseCheck(Record):
    name: str
    count: int = Field(description="How many parts were measured.")
    observed_mean: float
    predicted_mean: float
    shift_p_value: float = Field(description="Small when the parts' level is not the model's.")
    scatter_ratio: float | None = Field(
        description="Their standard deviation about the model, over the expected."
    )
    scatter_p_value: float | None = Field(description="Small when they scatter more than the model expects.")
    change_p_value: float | None = Field(
        description="For production rows: small when the level moved part-way."
    )
    change_row: int | None = Field(description="The first row after such a move, if it is significant.")
    findings: list[str] = Field(description="The significant ones of `shift`, `scatter` and `change`.")
    agrees: bool
    lower: float | None = Field(description="Its specification limit.")
    upper: float | None = Field(description="Its specification limit.")
    out_of_limits: int | None = Field(description="How many parts miss its limits; null without limits.")
    chart: RunChart


@dataclass(frozen=True)
class Confirmation:
    """`predictive` is without wander if the settings were measured. `in_sequence` adds the test of change."""

    model: ProcessModel
    predictive: PosteriorPredictive
    parts: NewParts
    in_sequence: bool

    @cached_property
    def _moments(self) -> Moments:
        first, index = group_rows(self.parts.x)
        if self.predictive.input_noise.any() and len(first) > MAX_WANDERING_POINTS:
            raise InputError(
                "too_many_points",
                f"With factor wander, the rows may hold {MAX_WANDERING_POINTS:,} different settings, not "
                f"{len(first):,}. If they are readings and not set points, give `measured_settings: true`.",
            )
        return Moments.of(self.predictive, self.parts.x[first]).at(index)

    @cached_property
    def measured(self) -> Flags:
        return ~np.isnan(self.parts.values)

    @cached_property
    def judged(self) -> Flags:
        """The single parts that were measured on every response that has limits."""
        return np.asarray(
            (self.measured & (self.parts.recorded.trials == 1))[self.predictive.limited].all(axis=0)
        )

    @cached_property
    def misses(self) -> Flags:
        """By (response, part). A bound misses only if all that it allows does, and a batch if any part failed."""
        recorded, specs = self.parts.recorded, self.model.specs
        lower, upper = np.array([spec.acceptable for spec in specs]).T[..., None]
        batches = np.array([[spec.out_of is not None] for spec in specs])
        lower, upper = (
            np.where(batches & (lower == 0.5), 1, lower),
            np.where(batches & (upper == 0.5), 0, upper),
        )
        at_limit = recorded.inexact & ((recorded.upper == lower) | (recorded.lower == upper))
        return (recorded.upper < lower) | (recorded.lower > upper) | at_limit

    @property
    def in_spec(self) -> bool | None:
        if self.misses.any():
            return False
        return (
            True
            if len(self.predictive.limited) and self.measured[self.predictive.limited].any(axis=1).all()
            else None
        )

    def predicted_conformance(self) -> float | None:
        """Averaged over the settings of the parts that are counted beside it."""
        if not self.predictive.has_probability:
            return None
        x = self.parts.x[self.judged] if self.judged.any() else self.parts.x
        first, index = group_rows(x)
        kept = evenly_spaced(len(first), MOST_SETTINGS)
        effort = Effort.FINE if len(kept) <= FINE_SETTINGS else Effort.SEARCH
        chances = self.predictive.probability(x[first[kept]], effort).clip(0, 1)
        return float(np.average(chances, weights=np.bincount(index)[kept]))

    def checks(self, significance: float) -> list[ResponseCheck]:
        """The tests share `significance` equally, so that it bounds the chance of any false alarm."""
        present = np.flatnonzero(self.measured.any(axis=1)).tolist()
        departures = [self._departures(index) for index in present]
        p_values = [self._p_values(*each) for each in zip(present, departures, strict=True)]
        level = significance / sum(p_value is not None for each, _ in p_values for p_value in each.values())
        return [
            self._check(index, each, *tests, level)
            for index, each, tests in zip(present, departures, p_values, strict=True)
        ]

    def _departures(self, index: int) -> Departures:
        parts, response = np.flatnonzero(self.measured[index]), self.model.responses[index]
        recorded, moments = self.parts.recorded.at((np.array(index), parts)), self._moments.at(parts)
        mean, scatter, scale = moments.mean[index], moments.scatter[index], response.scale
        noise = np.maximum(scatter - response.errors.shared_variance, 1e-6 * scatter)
        if isinstance(scale, Measurement):
            # A value that the transform cannot take is as far from the model as can be.
            errors = scale.latent(recorded.values) - mean
            if (intervals := latent_intervals(recorded, scale)) is not None:
                whole = scatter + moments.model_variance[index]
                errors = np.where(
                    intervals.lower < intervals.upper, whole * intervals.tilted(mean, whole).slope, errors
                )
        else:
            # Pearson's residuals, on the latent scale.
            expected = scale.moments(mean, scatter, moments.model_variance[index])[0].clip(1e-9)
            slope = expected if isinstance(scale, Count) else expected * (1 - expected) + 1e-9
            errors = (recorded.values - expected) / slope
            noise = 1 / (slope * recorded.trials) + noise * isinstance(scale, Count)
        return Departures(
            response,
            self.parts.x[parts],
            (errors / np.sqrt(noise)).clip(-1e30, 1e30),
            moments.model_variance[index] / noise,
            noise,
            self.predictive.df[index],
            {name: levels[parts] for name, levels in self.parts.groups.items()},
            self.in_sequence,
        )

    def _p_values(self, index: int, departures: Departures) -> tuple[dict[str, float | None], Change | None]:
        """Rare events are too far from normal for any test but that of their total."""
        measurement = departures.response.scale.type == "measurement"
        plentiful = measurement or np.sum(1 / departures.noise) > PLENTIFUL_EVENTS
        change = departures.change() if self.in_sequence and plentiful else None
        return {
            "shift": departures.shift_p_value if measurement else self._total_p_value(index, departures),
            "scatter": departures.scatter_p_value if measurement else None,
            "change": change.p_value if change else None,
        }, change

    def _total_p_value(self, index: int, departures: Departures) -> float:
        """Two-sided, of the number of events, under a shared latent error that the model leaves open."""
        parts, scale = np.flatnonzero(self.measured[index]), departures.response.scale
        recorded, some = (
            self.parts.recorded.at((np.array(index), parts)),
            evenly_spaced(len(parts), STAND_INS),
        )
        moments, total = self._moments.at(parts[some]), np.round(recorded.values @ recorded.trials)
        weights = recorded.trials[some] / recorded.trials[some].sum()
        whole = moments.scatter[index] + moments.model_variance[index]
        # Noise of each part's own averages out, but only so far.
        own = departures.noise.min() if isinstance(scale, Count) and len(parts) < PLENTIFUL_EVENTS else 0
        own = min(own, departures.response.errors.part_variance) / len(parts)
        shared = min(departures.level_variance / np.mean(departures.noise**-0.5) ** 2 + own, whole.min())
        shifts = np.sqrt(shared) * ndtri((np.arange(SHIFTS) + 0.5) / SHIFTS)[:, None]
        rest = np.maximum(whole - shared, 1e-12) + 0 * shifts
        means, count = (
            scale.moments(moments.mean[index] + shifts, rest, 0 * rest)[0] @ weights,
            recorded.trials.sum(),
        )
        if isinstance(scale, Count):
            at_most, below = (pdtr(k, count * means).mean() if k >= 0 else 0 for k in (total, total - 1))
        else:
            at_most, below = (bdtr(k, int(count), means).mean() if k >= 0 else 0 for k in (total, total - 1))
        return min(2 * min(at_most, 1 - below), 1)

    def _check(
        self,
        index: int,
        departures: Departures,
        p_values: dict[str, float | None],
        change: Change | None,
        level: float,
    ) -> ResponseCheck:
        spec, parts = self.model.specs[index], np.flatnonzero(self.measured[index])
        findings = [test for test, p_value in p_values.items() if p_value is not None and p_value < level]
        first, setting = group_rows(self.parts.x[parts])
        means = [
            each.mean[0]
            for each in self.predictive.alone(index).in_batches(self.parts.x[parts[first]], Effort.SEARCH)
        ]
        return ResponseCheck(
            name=spec.name,
            count=len(parts),
            observed_mean=self.parts.values[index, parts].mean(),
            predicted_mean=np.concatenate(means)[setting].mean(),
            shift_p_value=p_values["shift"] or 0,
            scatter_ratio=None if p_values["scatter"] is None else departures.scatter_ratio,
            scatter_p_value=p_values["scatter"],
            change_p_value=p_values["change"],
            change_row=self.parts.row_numbers[parts[change.start]]
            if change and "change" in findings
            else None,
            findings=findings,
            agrees=not findings,
            lower=spec.lower,
            upper=spec.upper,
            out_of_limits=self.misses[index].sum() if spec.limited else None,
            chart=self._chart(index, parts[evenly_spaced(len(parts), CHART_POINTS)]),
        )

    def _chart(self, index: int, parts: Ints) -> RunChart:
        first, setting = group_rows(self.parts.x[parts])
        forecasts = self.predictive.in_batches(self.parts.x[parts[first]], Effort.SEARCH)
        columns = np.concatenate([[each.mean, *each.intervals()] for each in forecasts], axis=2)
        predicted, lower, upper = columns[:, index, setting]
        return RunChart(
            rows=self.parts.row_numbers[parts].tolist(),
            observed=self.parts.values[index, parts].tolist(),
            predicted=predicted.tolist(),
            lower=lower.tolist(),
            upper=upper.tolist() if np.isfinite(upper).all() else [],
        )
