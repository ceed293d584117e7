"""Each response's new measurements, against the model and against its limits."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pydantic import Field

from setpoint.models_core.domain.arrays import Flags, Ints
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.sample import group_rows
from setpoint.models_core.domain.spec import Record
from setpoint.models_core.monitoring.agreement import Change, Departures, evenly_spaced
from setpoint.models_core.monitoring.new_parts import Evidence
from setpoint.models_core.predictive.distribution import PosteriorPredictive
from setpoint.models_core.predictive.model_error import ModelError
from setpoint.models_core.predictive.moments import Moments
from setpoint.models_core.predictive.process_model import MAX_WANDERING_POINTS, ProcessModel
from setpoint.models_core.predictive.quadrature import Effort

CHART_POINTS = 500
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
    evidence: Evidence
    in_sequence: bool

    @cached_property
    def _moments(self) -> Moments:
        first, index = group_rows(self.evidence.x)
        if self.predictive.input_noise.any() and len(first) > MAX_WANDERING_POINTS:
            raise InputError(
                "too_many_points",
                f"With factor wander, the rows may hold {MAX_WANDERING_POINTS:,} different settings, not "
                f"{len(first):,}. If they are readings and not set points, give `measured_settings: true`.",
            )
        return Moments.of(self.predictive, self.evidence.x[first]).at(index)

    @cached_property
    def measured(self) -> Flags:
        return ~np.isnan(self.evidence.values)

    @cached_property
    def judged(self) -> Flags:
        """The parts that were measured on every response that has limits."""
        return np.asarray(self.measured[self.predictive.limited].all(axis=0))

    @cached_property
    def misses(self) -> Flags:
        """By (response, part)."""
        lower = [[-np.inf if spec.lower is None else spec.lower] for spec in self.model.specs]
        upper = [[np.inf if spec.upper is None else spec.upper] for spec in self.model.specs]
        return (self.evidence.values < lower) | (self.evidence.values > upper)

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
        x = self.evidence.x[self.judged] if self.judged.any() else self.evidence.x
        first, index = group_rows(x)
        kept = evenly_spaced(len(first), MOST_SETTINGS)
        effort = Effort.FINE if len(kept) <= FINE_SETTINGS else Effort.SEARCH
        chances = self.predictive.probability(x[first[kept]], effort).clip(0, 1)
        return float(np.average(chances, weights=np.bincount(index)[kept]))

    def checks(self, significance: float) -> list[ResponseCheck]:
        """The tests share `significance` equally, so that it bounds the chance of any false alarm."""
        present = np.flatnonzero(self.measured.any(axis=1)).tolist()
        departures = [self._departures(index) for index in present]
        changes = [each.change() if self.in_sequence else None for each in departures]
        tests = sum(1 + (len(each.errors) > 1) for each in departures) + sum(map(bool, changes))
        return [
            self._check(*each, significance / tests)
            for each in zip(present, departures, changes, strict=True)
        ]

    def _departures(self, index: int) -> Departures:
        parts, transform = self.measured[index], self.model.responses[index].transform
        values, moments = self.evidence.values[index, parts], self._moments.at(np.flatnonzero(parts))
        # A value that the transform cannot take is as far from the model as can be.
        errors = (transform.forward(values) if transform else values) - moments.mean[index]
        return Departures(
            self.evidence.x[parts],
            (errors / np.sqrt(moments.scatter[index])).clip(-1e30, 1e30),
            moments.model_variance[index] / moments.scatter[index],
            self.predictive.df[index],
            ModelError(self.model, index),
        )

    def _check(
        self, index: int, departures: Departures, change: Change | None, level: float
    ) -> ResponseCheck:
        spec, parts = self.model.specs[index], np.flatnonzero(self.measured[index])
        p_values = {
            "shift": departures.shift_p_value,
            "scatter": departures.scatter_p_value,
            "change": change.p_value if change else None,
        }
        findings = [test for test, p_value in p_values.items() if p_value is not None and p_value < level]
        first, setting = group_rows(self.evidence.x[parts])
        means = [
            each.mean[0]
            for each in self.predictive.alone(index).in_batches(self.evidence.x[parts[first]], Effort.SEARCH)
        ]
        return ResponseCheck(
            name=spec.name,
            count=len(parts),
            observed_mean=self.evidence.values[index, parts].mean(),
            predicted_mean=np.concatenate(means)[setting].mean(),
            shift_p_value=departures.shift_p_value,
            scatter_ratio=departures.scatter_ratio,
            scatter_p_value=p_values["scatter"],
            change_p_value=p_values["change"],
            change_row=self.evidence.row_numbers[parts[change.start]]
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
        first, setting = group_rows(self.evidence.x[parts])
        forecasts = self.predictive.in_batches(self.evidence.x[parts[first]], Effort.SEARCH)
        columns = np.concatenate([[each.mean, *each.intervals()] for each in forecasts], axis=2)
        predicted, lower, upper = columns[:, index, setting]
        return RunChart(
            rows=self.evidence.row_numbers[parts].tolist(),
            observed=self.evidence.values[index, parts].tolist(),
            predicted=predicted.tolist(),
            lower=lower.tolist(),
            upper=upper.tolist() if np.isfinite(upper).all() else [],
        )
