"""What the search on all the parts gives: the ranking, the groups and the model to store."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from setpoint.models_core.ctq.calibration import Calibration
from setpoint.models_core.ctq.findings import Findings, find
from setpoint.models_core.ctq.options import CtqOptions
from setpoint.models_core.ctq.parts import Parts
from setpoint.models_core.ctq.ranking import Ranking, rank
from setpoint.models_core.ctq.regression import with_intercept
from setpoint.models_core.ctq.results import CorrelatedGroup, Direction, RankedColumn
from setpoint.models_core.ctq.risk_model import PatternInput, RiskInput, RiskModel
from setpoint.models_core.ctq.scorers import Scorer
from setpoint.models_core.ctq.training import Training

_PLAIN: list[Direction] = ["raises", "lowers"]
_BOTH_WAYS: list[Direction] = ["raises_both_ways", "lowers_both_ways"]
_WHEN_BLANK: list[Direction] = ["raises_when_blank", "lowers_when_blank"]


@dataclass(frozen=True)
class Study:
    parts: Parts
    options: CtqOptions
    training: Training
    ranking: Ranking
    findings: Findings

    @classmethod
    def of(cls, parts: Parts, options: CtqOptions, seed: int) -> Self:
        training = Training(parts.scaled, parts.outcome, options, seed)
        ranking = rank(training, options)
        return cls(parts, options, training, ranking, find(parts, training, ranking, options))

    def ranked_columns(self) -> list[RankedColumn]:
        """Each measurement once, as it acts most clearly: by its value, against its twin, or by being blank."""
        clearest: dict[str, RankedColumn] = {}
        for column in self.ranking.order.tolist():
            for one in self._described(column):
                if one.name not in clearest or one.selected > clearest[one.name].selected:
                    clearest[one.name] = one
        return list(clearest.values())

    def selected_effects(self) -> list[RankedColumn]:
        """Each selected way of acting, of which a measurement may have several. A pair of twins is there once."""
        order = self.ranking.order
        return [self._described(column)[0] for column in order[self.findings.selected[order]].tolist()]

    def _described(self, column: int) -> list[RankedColumn]:
        training, pattern = self.training, self.training.pattern(column)
        coefficient, centre = self.ranking.coefficients[column], training.centres.get(column)
        slope = coefficient or training.correlations[column]
        names = self._names([column])
        directions = _PLAIN if centre is None else _BOTH_WAYS
        signs, twins = [1.0], list[str | None]([None])
        if pattern and pattern.twin is None:
            directions = _WHEN_BLANK
        elif pattern:
            signs, twins = [1, -pattern.sign if centre is None else 1], [names[1], names[0]]
        return [
            RankedColumn(
                name=name,
                frequency=self.ranking.frequencies[column],
                coefficient=sign * coefficient,
                direction=directions[int(sign * slope < 0)],
                twin=twin,
                centre=None if pattern or centre is None else training.scaled.scales[column].value_at(centre),
                selected=bool(self.findings.selected[column]),
            )
            for name, sign, twin in zip(names, signs, twins, strict=True)
        ]

    def _measurements(self, columns: list[int]) -> list[int]:
        return list(dict.fromkeys(one for column in columns for one in self.training.measurements(column)))

    def _names(self, columns: list[int]) -> list[str]:
        return [self.parts.measurements[one].name for one in self._measurements(columns)]

    def is_computed_outcome(self) -> bool:
        """Whether the outcome is all but a weighted sum of the selected readings, as a total is."""
        x = self.parts.x[:, self._measurements(np.flatnonzero(self.findings.selected).tolist())]
        complete = ~np.isnan(x).any(axis=1)
        x, y = x[complete], self.parts.outcome.y[complete]
        if not 0 < 5 * x.shape[1] <= len(x) or np.ptp(y) == 0:
            return False
        design = with_intercept((x - x.mean(axis=0)) / np.where(x.std(axis=0) > 0, x.std(axis=0), 1))
        return bool(np.var(y - design @ np.linalg.lstsq(design, y)[0]) < 1e-3 * y.var())

    def groups(self) -> list[CorrelatedGroup]:
        return [
            CorrelatedGroup(
                members=names,
                frequency=self.ranking.chosen[:, members].any(axis=1).mean(),
                selected=bool(self.findings.selected[members].any()),
            )
            for members in self.findings.groups
            if len(names := self._names(members.tolist())) > 1
        ]

    @cached_property
    def scorer(self) -> Scorer:
        return self.training.scorer(self.ranking.order[: self.options.max_features], self.options)

    def model(self, calibration: Calibration) -> RiskModel:
        training, columns = self.training, self.ranking.order[: self.options.max_features]
        used = self._measurements(columns.tolist())
        place = {measurement: at for at, measurement in enumerate(used)}
        shares = self.ranking.coefficients[columns] ** 2 + 1e-12
        shares /= shares.sum()
        share_of = dict(zip(columns.tolist(), shares.tolist(), strict=True))
        inputs = [
            RiskInput(
                **dict(self.parts.measurements[one]),
                scale=training.scaled.scales[one],
                importance=share_of.get(one, 0),
            )
            for one in used
        ]
        patterns: list[PatternInput] = []
        for column, share in share_of.items():
            if pattern := training.pattern(column):
                place[column] = len(inputs) + len(patterns)
                renumbered = dict(zip(("column", "twin"), map(place.get, pattern.columns), strict=False))
                patterns.append(PatternInput(**dict(pattern) | renumbered, importance=share))
        unknown = training.scaled.with_patterns(training.patterns)[1][:, columns]
        return RiskModel(
            inputs=inputs,
            patterns=patterns,
            scorer_columns=[place[column] for column in share_of],
            scorer=self.scorer,
            calibration=calibration,
            usually_missing=unknown.mean(axis=0) @ shares,
        )
