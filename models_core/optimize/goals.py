"""What is wanted of each response, with the defaults filled in: targets, desirability and costs."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.responses import Goal, ResponseSpec
from setpoint.models_core.optimize.region import Region
from setpoint.models_core.optimize.search import maximise
from setpoint.models_core.predictive.distribution import Forecast
from setpoint.models_core.predictive.process_model import ProcessModel
from setpoint.models_core.predictive.quadrature import Effort


def goal_of(spec: ResponseSpec) -> Goal | None:
    """The stated goal, or the one that the target and limits imply."""
    if spec.goal is not None:
        return spec.goal
    if spec.type == "pass_fail":
        return "maximize" if spec.counts_passes else "minimize"
    if spec.target is not None or (spec.lower is not None and spec.upper is not None):
        return "target"
    return "maximize" if spec.lower is not None else "minimize" if spec.upper is not None else None


def states_goal(spec: ResponseSpec) -> bool:
    return spec.goal is not None or spec.target is not None


def check_goals(specs: Sequence[ResponseSpec]) -> None:
    for spec in specs:
        if goal_of(spec) is None:
            raise InputError(
                "missing_goal",
                f"Response '{spec.name}' needs a goal (`goal`), a target (`target`) or a limit, to be optimised.",
            )
        if spec.goal == "target" and spec.target is None and (spec.lower is None or spec.upper is None):
            raise InputError(
                "missing_goal",
                f"Response '{spec.name}' is to be on target: give that value (`target`), or both limits.",
            )


class Goals:
    """The predictions' range over the region fills in what the request leaves out; it is searched only if needed."""

    def __init__(self, model: ProcessModel, region: Region, seed: int = 0) -> None:
        check_goals(model.specs)
        self.model, self.region, self.seed, self.specs = model, region, seed, model.specs
        self.goals = [goal_of(spec) for spec in self.specs]
        self.rugged = any(each.surface.rugged for each in model.every_response)
        # A response with limits alone is a constraint, and has no weight among the goals.
        self.weights = np.array([spec.weight * states_goal(spec) for spec in self.specs], dtype=float)
        self._extremes: dict[tuple[int, int], float] = {}

    @cached_property
    def observed_sd(self) -> Floats:
        return np.array([response.observed_sd for response in self.model.every_response])

    def extreme(self, index: int, sign: int) -> float:
        """The highest (sign 1) or lowest (−1) mean of a response in the region."""
        if (index, sign) not in self._extremes:
            predictive, sd = self.model.predictive.alone(index), self.observed_sd[index]

            def score(x: Floats, _: Effort) -> Floats:
                return sign * predictive.at(x, Effort.ROUGH).mean_alone[0] / sd

            peaks = maximise(
                score, self.region, np.random.default_rng(self.seed), tolerance=1e-6, rugged=self.rugged
            )
            self._extremes[index, sign] = sign * peaks.scores[0] * sd
        return self._extremes[index, sign]

    @cached_property
    def targets(self) -> Floats:
        return np.array([self.target(index) for index in range(len(self.specs))])

    def target(self, index: int) -> float:
        spec = self.specs[index]
        if spec.target is not None:
            return spec.target
        if self.goals[index] == "target" and spec.lower is not None and spec.upper is not None:
            return (spec.lower + spec.upper) / 2
        best = self.extreme(index, 1 if self.goals[index] == "maximize" else -1)
        return min(
            max(best, -np.inf if spec.lower is None else spec.lower),
            np.inf if spec.upper is None else spec.upper,
        )

    @cached_property
    def _ramps(self) -> Floats:
        """Desirability rises from a start to the target and falls to an end; by response, those two lengths."""
        lengths = np.full((2, len(self.specs)), np.inf)
        for index, (spec, goal, target) in enumerate(zip(self.specs, self.goals, self.targets, strict=True)):
            if goal != "minimize":
                lengths[0, index] = target - (self.extreme(index, -1) if spec.lower is None else spec.lower)
            if goal != "maximize":
                lengths[1, index] = (self.extreme(index, 1) if spec.upper is None else spec.upper) - target
        return np.maximum(lengths, 1e-9 * self.observed_sd)[..., None]

    def _rises(self, means: Floats) -> Floats:
        gaps = means - self.targets[:, None]
        return 1 - np.maximum(np.maximum(-gaps / self._ramps[0], gaps / self._ramps[1]), 0)

    def desirabilities(self, means: Floats) -> Floats:
        """Derringer and Suich's, by (response, setting)."""
        return np.maximum(self._rises(means), 0) ** np.array([[spec.shape] for spec in self.specs])

    def desirability(self, means: Floats, weights: Floats | None = None) -> Floats:
        """The weighted geometric mean."""
        weights = np.array([spec.weight for spec in self.specs]) if weights is None else weights
        return np.prod(self.desirabilities(means) ** (weights / weights.sum())[:, None], axis=0)

    def desirability_score(self, means: Floats, weights: Floats | None = None) -> Floats:
        """Desirability with a slope everywhere: back to where it is positive, and to within the limits.

        It also keeps rising a little past a target that is only the best prediction in the region.
        """
        gaps = (means - self.targets[:, None]) / self.observed_sd[:, None]
        below, above = self._acceptable_gaps
        slopes = np.maximum(np.maximum(below - gaps, gaps - above), 0) - 0.01 * np.maximum(
            self._open_signs * gaps, 0
        )
        return self.desirability(means, weights) - (slopes if weights is None else slopes[weights > 0]).sum(
            axis=0
        )

    def stated_score(self, forecast: Forecast) -> Floats:
        """The stated goals' desirability. Settings that meet them equally well are told apart by their margin."""
        margin = np.log1p(np.clip(forecast.log_odds, 0, 1000)) if self.model.predictive.has_probability else 0
        return self.desirability_score(forecast.mean, self.weights) + 1e-3 * margin

    @cached_property
    def _acceptable_gaps(self) -> Floats:
        limits = [
            [-np.inf if s.lower is None else s.lower, np.inf if s.upper is None else s.upper]
            for s in self.specs
        ]
        lower, upper = (np.array(limits) - self.targets[:, None]).T[..., None]
        return (
            np.array([np.maximum(lower, -self._ramps[0]), np.minimum(upper, self._ramps[1])])
            / self.observed_sd[:, None]
        )

    @cached_property
    def _open_signs(self) -> Floats:
        signs = {"maximize": 1, "minimize": -1}
        return np.array(
            [
                [signs.get(goal or "", 0) * (spec.target is None)]
                for spec, goal in zip(self.specs, self.goals, strict=True)
            ]
        )

    @cached_property
    def default_cost(self) -> Floats:
        """A response costs 1 on the limit nearest its target and not equal to it, or else one observed sd away."""
        distances = [
            min(
                (
                    abs(limit - target)
                    for limit in (spec.lower, spec.upper)
                    if limit is not None and limit != target
                ),
                default=sd,
            )
            for spec, target, sd in zip(self.specs, self.targets, self.observed_sd, strict=True)
        ]
        return np.diag(1 / np.maximum(distances, 1e-9 * self.observed_sd) ** 2)

    @property
    def has_loss(self) -> bool:
        return bool(self.model.predictive.df.min() > 2)

    def expected_loss(self, forecast: Forecast, cost: Floats | None = None) -> Floats:
        """Needs `has_loss`."""
        cost = self.default_cost if cost is None else cost
        gaps = forecast.mean - self.targets[:, None]
        return np.sum(cost @ gaps * gaps, axis=0) + np.sum(forecast.covariance() * cost, axis=(1, 2))
