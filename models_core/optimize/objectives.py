"""What "best" can mean. Each objective scores a forecast, on a scale where 1e-5 does not matter."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, field_validator

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.responses import MAX_RESPONSES, ResponseSpec
from setpoint.models_core.domain.spec import Number, Spec
from setpoint.models_core.optimize.goals import Goals, states_goal
from setpoint.models_core.optimize.safest import conformance_score, require_limits
from setpoint.models_core.predictive.distribution import Forecast


class Objective(Spec):
    type: str
    min_probability: float | None = Field(
        None,
        gt=0,
        le=0.999999,
        description="Consider only settings with at least this chance of a good part.",
        examples=[0.6],
    )

    @abstractmethod
    def score(self, goals: Goals, forecast: Forecast) -> Floats: ...

    def check(self, specs: Sequence[ResponseSpec]) -> None:
        """Raises what can be seen from the responses' specs."""
        if self.min_probability is not None:
            require_limits(specs, "`min_probability`")

    def check_fitted(self, goals: Goals) -> None:
        if self.min_probability is not None:
            _require_noise(goals, "`min_probability`")

    @property
    def cost_matrix(self) -> Floats | None:
        return None

    @property
    def needs_spread(self) -> bool:
        return False


class ConformanceObjective(Objective):
    """The highest chance that every response is within its limits. Above 99.9%, stated goals decide."""

    type: Literal["conformance"] = "conformance"

    def score(self, goals: Goals, forecast: Forecast) -> Floats:
        return conformance_score(forecast)

    def check(self, specs: Sequence[ResponseSpec]) -> None:
        require_limits(specs, "The objective `conformance`")

    def check_fitted(self, goals: Goals) -> None:
        _require_noise(goals, "The objective `conformance`")


class GoalsObjective(Objective):
    """The stated goals, with the limits as constraints: the chance asked for, or as near as can be had."""

    type: Literal["goals"] = "goals"
    min_probability: float = Field(0.95, gt=0, le=0.999999, description="The chance of a good part to keep.")

    def score(self, goals: Goals, forecast: Forecast) -> Floats:
        return goals.stated_score(forecast)

    def check(self, specs: Sequence[ResponseSpec]) -> None:
        require_limits(specs, "The objective `goals`")
        if not any(map(states_goal, specs)):
            raise InputError(
                "missing_goal", "The objective `goals` needs a response with a `goal` or `target`."
            )


class LossObjective(Objective):
    """The least expected quadratic loss about the targets."""

    type: Literal["loss"] = "loss"
    cost: list[Annotated[list[Number], Field(max_length=MAX_RESPONSES)]] | None = Field(
        None,
        min_length=1,
        max_length=MAX_RESPONSES,
        description="A row and a column for each response. Default: each costs 1 on its nearest limit.",
        examples=[[[0.1, 0.025], [0.025, 0.5]]],
    )

    @field_validator("cost")
    @classmethod
    def _check_cost(cls, cost: list[list[float]] | None) -> list[list[float]] | None:
        if cost is None:
            return None
        if any(len(row) != len(cost) for row in cost) or not np.allclose(cost, np.transpose(cost), atol=0):
            raise ValueError("The cost matrix must be square and symmetric.")
        scales = np.sqrt(np.maximum(np.abs(np.diag(cost)), 1e-200))
        if not np.any(cost) or np.linalg.eigvalsh(cost / np.outer(scales, scales))[0] < -1e-10:
            raise ValueError(
                "The cost matrix must be positive semi-definite and not all zero; no miss may earn money."
            )
        return cost

    @property
    def cost_matrix(self) -> Floats | None:
        return None if self.cost is None else np.array(self.cost)

    def score(self, goals: Goals, forecast: Forecast) -> Floats:
        return -np.log(np.maximum(goals.expected_loss(forecast, self.cost_matrix), 1e-300))

    def check(self, specs: Sequence[ResponseSpec]) -> None:
        super().check(specs)
        if self.cost is not None and len(self.cost) != len(specs):
            raise InputError(
                "bad_option",
                f"The cost matrix has {len(self.cost)} rows, but there are {len(specs)} responses.",
            )

    def check_fitted(self, goals: Goals) -> None:
        super().check_fitted(goals)
        if not goals.has_loss:
            raise InputError("too_few_runs", f"{NO_LOSS} Add runs, or choose another objective.")


class DesirabilityObjective(Objective):
    """The best compromise of the goals for the predicted averages: Derringer and Suich's desirability."""

    type: Literal["desirability"] = "desirability"

    def score(self, goals: Goals, forecast: Forecast) -> Floats:
        return goals.desirability_score(forecast.mean_alone)


class DualResponseObjective(Objective):
    """On target with little spread. Several responses are summed, each over its observed variance."""

    type: Literal["dual_response"] = "dual_response"
    criterion: Literal["squared_error", "on_target"] = Field(
        "squared_error",
        description="Weigh the distance from target and the spread together, or be on target first and then have "
        "the least spread.",
    )

    @property
    def needs_spread(self) -> bool:
        return True

    def score(self, goals: Goals, forecast: Forecast) -> Floats:
        gaps = (forecast.mean - goals.targets[:, None]) / goals.observed_sd[:, None]
        sds = forecast.sd / goals.observed_sd[:, None]
        if self.criterion == "squared_error":
            return -np.log(np.sum(gaps**2 + sds**2, axis=0) + 1e-300)
        return -100 * np.sum(sds + ON_TARGET_PENALTY * np.hypot(gaps, ROUNDED_CREASE), axis=0)

    def check_fitted(self, goals: Goals) -> None:
        super().check_fitted(goals)
        if not goals.model.predictive.input_noise.any() and not any(
            response.errors.spread for response in goals.model.responses
        ):
            raise InputError(
                "needs_replicates",
                "The objective `dual_response` needs a model with a `spread` surface, or factor wander.",
            )


NO_LOSS = "Too few runs are left over to pin down the noise, so no expected loss can be given."
# An exact penalty: no process trades this much sd for a unit of its mean.
ON_TARGET_PENALTY = 2
# Rounding the penalty's crease lets the search slide along it, and moves the mean by a small share of this.
ROUNDED_CREASE = 3e-4

ObjectiveSpec = Annotated[
    ConformanceObjective | GoalsObjective | LossObjective | DesirabilityObjective | DualResponseObjective,
    Field(discriminator="type"),
]


def default_objective(goals: Goals) -> Objective:
    if not goals.model.predictive.has_probability:
        return DesirabilityObjective()
    return ConformanceObjective() if all(spec.limited for spec in goals.specs) else GoalsObjective()


def _require_noise(goals: Goals, subject: str) -> None:
    if not goals.model.predictive.has_probability:
        raise InputError(
            "saturated", f"{subject} needs probabilities. {goals.model.predictive.notices[0].message}"
        )
