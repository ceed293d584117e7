"""The stored model of a critical-to-quality analysis: it scores new parts from their measurements."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
from pydantic import Field

from setpoint.models_core.ctq.calibration import Calibration
from setpoint.models_core.ctq.lasso import Singles
from setpoint.models_core.ctq.measurements import Measurement
from setpoint.models_core.ctq.patterns import Pattern, apply_patterns
from setpoint.models_core.ctq.scaling import Scale, apply_scales
from setpoint.models_core.ctq.scorers import Scorer
from setpoint.models_core.domain.arrays import Flags, Floats
from setpoint.models_core.domain.factors import FactorSpec
from setpoint.models_core.domain.model import ModelDescription, PredictRequest, PredictResult, StoredModel
from setpoint.models_core.domain.notices import InputError, Notice, listing, name_key, quoted
from setpoint.models_core.domain.responses import ResponseSpec
from setpoint.models_core.domain.spec import Cell
from setpoint.models_core.domain.table import label_of

Point = Mapping[str, Cell | None]


class RiskInput(Measurement):
    """`importance` sums to 1 over a model's inputs and patterns."""

    scale: Scale
    importance: float

    def read(self, cells: list[Cell | None]) -> tuple[Floats, Flags]:
        """The values, NaN where unknown, and which of them the data did not cover."""
        if self.level is not None:
            labels = [None if cell is None else label_of(cell) for cell in cells]
            values = np.array([label == self.level if label in self.levels else np.nan for label in labels])
            return values, np.array([label is not None and label not in self.levels for label in labels])
        for index, cell in enumerate(cells):
            if isinstance(cell, str):
                detail = (
                    f"Point {index + 1} gives text for '{self.column}'. Give a number, or null if unknown."
                )
                raise InputError("not_numeric", detail)
        values = np.array(cells, dtype=float)
        return values, (values < self.scale.values[0]) | (values > self.scale.values[-1])

    def describe(self) -> FactorSpec:
        if self.level is not None:
            return FactorSpec.model_construct(name=self.column, type="categorical", levels=self.levels)
        low, high = self.scale.values[[0, -1]].tolist()
        return FactorSpec.model_construct(name=self.column, type="continuous", low=low, high=high)


class PatternInput(Pattern):
    """`column` and `twin` are places among the model's inputs."""

    importance: float


class RiskModel(StoredModel):
    """`usually_missing` is the share of importance that the average training part lacked.

    `scorer_columns` are places among the inputs and then the patterns; by default, the inputs in order.
    """

    type: Literal["risk"] = "risk"
    inputs: list[RiskInput]
    patterns: list[PatternInput] = Field(default_factory=list)
    scorer_columns: list[int] | None = None
    scorer: Scorer = Field(discriminator="type")
    calibration: Calibration = Field(discriminator="type")
    usually_missing: float

    def describe(self) -> ModelDescription:
        factors = {one.column: one.describe() for one in self.inputs}
        outcome = ResponseSpec(name=self.calibration.name)
        return ModelDescription(type=self.type, factors=list(factors.values()), responses=[outcome])

    def predict(self, request: PredictRequest) -> PredictResult:
        if request.factors:
            raise InputError("no_wander", "A risk model scores measured parts, so it takes no `factors`.")
        spellings = _spellings([one.column for one in self.inputs], request.points)
        cells = {
            column: [point.get(column, point.get(other)) for point in request.points]
            for column, other in spellings.items()
        }
        read = [one.read(cells[one.column]) for one in self.inputs]
        x, beyond = (np.column_stack(side) for side in zip(*read, strict=True))
        features, missing = self._features(x, request.points, spellings)
        # The calibration already allows for the gaps that the training parts had.
        lacking = missing @ np.array(
            [one.importance for one in self.inputs] + [one.importance for one in self.patterns]
        )
        unknown = np.maximum(lacking - self.usually_missing, 0) / (1 - self.usually_missing)
        scores = self.scorer.score(features[:, self.scorer_columns or slice(None)])
        scores[missing.all(axis=1)] = self.calibration.centre
        vague = unknown > 0.5
        outside = (beyond.any(axis=1) | vague).tolist()
        return PredictResult(
            predictions=self.calibration.predictions(scores, unknown, outside, request.responses or []),
            notices=self._notices(missing[:, : len(self.inputs)], beyond, vague),
        )

    def _features(
        self, x: Floats, points: Sequence[Point], spellings: Mapping[str, str]
    ) -> tuple[Singles, Flags]:
        """The scores of the inputs and then the patterns, and which are unknown.

        Where a blank is itself a sign, null says that the reading is blank. A column left out is only unknown.
        """
        scores, empty = apply_scales([one.scale for one in self.inputs], x), np.isnan(x)
        features = np.hstack([scores, apply_patterns(self.patterns, scores, empty)])
        unknown = np.column_stack([empty, *(pattern.unknown(empty) for pattern in self.patterns)])
        for at, pattern in enumerate(self.patterns, len(self.inputs)):
            if pattern.twin is None:
                column = self.inputs[pattern.column].column
                absent = np.array(
                    [column not in point and spellings[column] not in point for point in points]
                )
                unknown[:, at] = unknown[:, pattern.column] = absent
                features[absent, at] = 0
        return features, unknown

    def _notices(self, missing: Flags, beyond: Flags, vague: Flags) -> list[Notice]:
        def columns(flags: Flags) -> str:
            return quoted(
                dict.fromkeys(self.inputs[index].column for index in np.flatnonzero(flags.any(axis=0)))
            )

        def points(flags: Flags) -> str:
            return listing(np.flatnonzero(flags) + 1)

        messages = {
            "missing_measurements": missing.any()
            and f"Some points have no value for {columns(missing)}; typical values stand in.",
            "mostly_missing": vague.any()
            and f"Point {points(vague)} lacks the measurements that matter most, so its prediction says "
            "little about that part. Check the names against the model's.",
            "extrapolated": beyond.any()
            and f"Point {points(np.any(beyond, axis=1))} lies beyond the data in {columns(beyond)}. "
            "The model knows nothing there, and the true risk may be higher.",
        }
        return [Notice(code=code, message=message) for code, message in messages.items() if message]


def _spellings(columns: list[str], points: Sequence[Point]) -> dict[str, str]:
    """Points may carry any other columns too. An exact name wins over one in another case."""
    given = set[str]().union(*points)
    loose = {name_key(key): key for key in sorted(given.difference(columns))}
    return {column: loose.get(name_key(column), column) for column in columns}
