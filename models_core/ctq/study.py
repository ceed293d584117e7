"""What the search on all the parts gives: the ranking, the groups and the model to store."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from setpoint.models_core.ctq.calibration import Calibration
from setpoint.models_core.ctq.findings import Findings, find
from setpoint.models_core.ctq.options import CtqOptions
from setpoint.models_core.ctq.parts import Parts
from setpoint.models_core.ctq.ranking import Ranking, rank
from setpoint.models_core.ctq.results import CorrelatedGroup, Direction, RankedColumn
from setpoint.models_core.ctq.risk_model import RiskInput, RiskModel
from setpoint.models_core.ctq.training import Training

_DIRECTIONS: list[list[Direction]] = [["raises", "lowers"], ["raises_both_ways", "lowers_both_ways"]]


@dataclass(frozen=True)
class Study:
    parts: Parts
    options: CtqOptions
    training: Training
    ranking: Ranking
    findings: Findings

    @classmethod
    def of(cls, parts: Parts, options: CtqOptions, seed: int) -> Self:
        training = Training(parts.x, parts.outcome, options, seed)
        ranking = rank(training, options)
        return cls(parts, options, training, ranking, find(parts, training, ranking, options))

    def ranked_columns(self) -> list[RankedColumn]:
        coefficients, frequencies = self.ranking.coefficients, self.ranking.frequencies
        slopes = np.where(coefficients == 0, self.training.correlations, coefficients)
        centres = {
            column: self.training.scales[column].value_at(score)
            for column, score in self.training.centres.items()
        }
        return [
            RankedColumn(
                name=self.parts.measurements[column].name,
                frequency=frequencies[column],
                coefficient=coefficients[column],
                direction=_DIRECTIONS[column in centres][int(slopes[column] < 0)],
                centre=centres.get(column),
                selected=bool(self.findings.selected[column]),
            )
            for column in self.ranking.order
        ]

    def groups(self) -> list[CorrelatedGroup]:
        return [
            CorrelatedGroup(
                members=[self.parts.measurements[column].name for column in members],
                frequency=self.ranking.chosen[:, members].any(axis=1).mean(),
                selected=bool(self.findings.selected[members].any()),
            )
            for members in self.findings.groups
        ]

    def model(self, calibration: Calibration) -> RiskModel:
        columns = self.ranking.order[: self.options.max_features]
        importances = self.ranking.coefficients[columns] ** 2 + 1e-12
        importances /= importances.sum()
        inputs = [
            RiskInput(
                **dict(self.parts.measurements[column]), scale=self.training.scales[column], importance=share
            )
            for column, share in zip(columns, importances, strict=True)
        ]
        return RiskModel(
            inputs=inputs,
            scorer=self.training.scorer(columns, self.options),
            calibration=calibration,
            usually_missing=np.isnan(self.parts.x[:, columns]).mean(axis=0) @ importances,
        )
