"""What a trade-off can be between."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.optimize.goals import Goals
from setpoint.models_core.optimize.objectives import LossObjective
from setpoint.models_core.predictive.distribution import Forecast


@dataclass(frozen=True)
class Criterion:
    name: str
    goal: str
    value: Callable[[Forecast], Floats]
    target: float | None = None

    def cost(self, forecast: Forecast) -> Floats:
        """What is minimised."""
        if self.target is not None:
            return np.abs(self.value(forecast) - self.target)
        return -self.value(forecast) if self.goal == "maximize" else self.value(forecast)


def goal_criterion(goals: Goals, index: int) -> Criterion:
    goal = goals.goals[index]
    target = goals.target(index) if goal == "target" else None
    return Criterion(goals.specs[index].name, str(goal), lambda forecast: forecast.mean_alone[index], target)


def loss_and_conformance(goals: Goals, loss: LossObjective) -> list[Criterion]:
    loss.check_fitted(goals)
    return [
        Criterion(
            "expected loss", "minimize", lambda forecast: goals.expected_loss(forecast, loss.cost_matrix)
        ),
        Criterion("conformance", "maximize", lambda forecast: forecast.probability),
    ]
