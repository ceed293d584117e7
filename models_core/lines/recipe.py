"""Chooses the next setting: the best one now, unless the last part's is nearly as good."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.constraints import stated_or_stored
from setpoint.models_core.domain.factors import FactorSpec
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.lines.forecast import LinePredictive, SmoothForecast
from setpoint.models_core.lines.local_search import Found, LocalSearch, best_of, with_box
from setpoint.models_core.lines.specs import LineSettings
from setpoint.models_core.optimize.goals import Goals
from setpoint.models_core.optimize.objectives import ConformanceObjective, default_objective
from setpoint.models_core.optimize.optimum import AS_NEAR, find_optimum, required_conformance
from setpoint.models_core.optimize.region import Region
from setpoint.models_core.optimize.safest import require_noise
from setpoint.models_core.predictive.process_model import ProcessModel
from setpoint.models_core.predictive.quadrature import Effort

# A move must gain this much in log-odds, which is an eighth of the scrap, and save this share of all parts.
LEAST_GAIN, LEAST_SAVING = 0.13, 2e-5
# Puts the objectives' scores on that scale: a move for a goal must gain 0.02.
GOAL_WEIGHT = LEAST_GAIN / 0.02
# A move for a goal must also change some response by this many sigmas.
LEAST_CHANGE = 0.15
# In log-odds: the room kept above a required conformance, so that the next part does not force another move.
ROOM = 0.2
# Below this conformance, the search also starts from elsewhere in the region.
POOR = 0.95
SCOUTS = 48
# Where no setting within `max_move` is in the region, these multiples of it are tried in turn.
STRETCHES = (1, 1.5, 2, 3, 5, 10, 30, 100)


@dataclass(frozen=True)
class Choice:
    """`beyond_max_move` where no setting within `max_move` is in the region."""

    x: Floats
    held_back: bool = False
    beyond_max_move: bool = False


class Adviser:
    """The settings of a line, checked against its model."""

    def __init__(self, model: ProcessModel, factors: list[FactorSpec], settings: LineSettings) -> None:
        require_noise(model.predictive, "A line")
        constraints = stated_or_stored(settings, model.constraints)
        self.region = region = Region(model.space, factors, constraints, settings.region, model.tested)
        self.max_move = _coded_moves(region, settings.max_move)
        self.goals = Goals(model, region)
        objective = settings.objective or default_objective(self.goals)
        if settings.min_probability is not None:
            stated = objective.min_probability if "min_probability" in objective.model_fields_set else None
            objective = objective.replace(min_probability=max(settings.min_probability, stated or 0))
        objective.check(model.specs)
        objective.check_fitted(self.goals)
        self.objective, self.required = objective, required_conformance(self.goals, objective)
        self.conformance_first = isinstance(objective, ConformanceObjective)
        x = region.sample(20 * SCOUTS, np.random.default_rng(0))
        x = np.vstack([region.repair(region.anchor[None]), x])
        inside = x[region.contains(x)][:SCOUTS]
        self.scouts = inside if len(inside) else self.first[None]
        for known in model.formulas:
            known.surface.defined_at(self.scouts)

    @cached_property
    def first(self) -> Floats:
        """The model's own optimum."""
        return find_optimum(self.goals, self.objective, np.random.default_rng(0)).best

    def choose(self, predictive: LinePredictive, last: Floats | None, covariates: Floats) -> Choice:
        """`covariates` is a setting that has today's values for them."""
        problem = _Problem(self, predictive, self.first if last is None else last, covariates)
        best = problem.solve(problem.region, widely=True)
        if best.outside:
            raise InputError(
                "empty_region",
                "At these covariates no setting is inside the region. Check their units, or use `region: box`.",
            )
        moves = np.full(len(best.x), np.inf) if last is None else self.max_move
        x, held_back = problem.approach(best.x, moves)
        return Choice(x, held_back, bool((np.abs(x - problem.last) > moves + 1e-8).any()))

    def highest_probability(self, predictive: LinePredictive, start: Floats) -> float:
        """Of any setting in the region, at the covariates of `start`."""
        problem = _Problem(self, predictive, start, start)
        found = problem.search(problem.safety(problem.region), widely=True)
        return predictive.tame_share * float(expit(found.score)) if found.is_valid else 0.0


class _Problem:
    """One moment of a line. `home` is the nearest to the last setting that the machine can be set to."""

    def __init__(
        self, adviser: Adviser, predictive: LinePredictive, last: Floats, covariates: Floats
    ) -> None:
        self.adviser, self.predictive, box = adviser, predictive, adviser.region.box
        self._unset = predictive.space.covariates
        self.last, self.scouts = (np.where(self._unset, covariates, each) for each in (last, adviser.scouts))
        self.region = with_box(adviser.region, *np.where(self._unset, covariates, [box.low, box.high]))
        self.home = self.region.snap(self.region.box.clip(self.last[None]))[0]
        self._least = None if adviser.required is None else predictive.log_odds_for(adviser.required)
        self._has_goals = adviser.goals.weights.any() or not adviser.conformance_first

        steps = 1e-3 * np.diag(~predictive.space.categorical)
        near = SmoothForecast(predictive, np.vstack([self.home, self.home + steps]), Effort.ROUGH)
        centre, weights = near.centre @ near.nodes.offset_weights, near.nodes.offset_weights
        variance = (near.scale[:, 0] ** 2 + (near.centre[:, 0] - centre[:, :1]) ** 2) @ weights
        self._sigmas = np.where(predictive.known, 0.1 * adviser.goals.observed_sd, np.sqrt(variance))[:, None]
        slopes = 1e3 * (centre[:, 1:] - centre[:, :1]) / self._sigmas
        self._curvature = 4 * slopes.T @ slopes

    def approach(self, best: Floats, moves: Floats) -> tuple[Floats, bool]:
        """The next setting on the way to `best`, and whether `moves` keep it short of that."""
        stays = not self.is_worth(best)
        for stretch in STRETCHES:
            reach = self._within(stretch * moves)
            if stays and reach.contains(self.home[None])[0]:
                return self.home, False
            if reach.contains(best[None])[0]:
                break
            if not (near := self.solve(reach, widely=False, towards=best)).outside:
                return near.x, True
        return best, False

    def _within(self, moves: Floats) -> Region:
        """A factor that cannot reach its range goes to the nearer end, and no further."""
        box = self.region.box
        low, high = np.maximum(box.low, self.last - moves), np.minimum(box.high, self.last + moves)
        steps = np.where(box.stepped, box.step, 1)
        low = np.where(box.stepped, box.low + np.ceil((low - box.low) / steps - 1e-9) * steps, low)
        high = np.where(box.stepped, box.low + np.floor((high - box.low) / steps + 1e-9) * steps, high)
        return with_box(self.region, *np.where(low > high + 1e-12, self.home, [low, np.maximum(high, low)]))

    def _formula_margins(self, forecast: SmoothForecast) -> Floats:
        predictive = self.predictive
        rigid = predictive.rigid[predictive.limited]
        if not rigid.any():
            return np.empty((0, len(forecast.x)))
        values, sigmas = (each[predictive.limited][rigid] for each in (forecast.centre[..., 0], self._sigmas))
        lower, upper = predictive.lower[rigid, 0], predictive.upper[rigid, 0]
        margins = np.vstack([(values - lower) / sigmas, (upper - values) / sigmas])
        return margins[np.isfinite(margins[:, 0])]

    def _goal_score(self, forecast: SmoothForecast) -> Floats:
        adviser = self.adviser
        if adviser.conformance_first:
            return GOAL_WEIGHT * adviser.goals.stated_score(forecast)
        return GOAL_WEIGHT * adviser.objective.score(adviser.goals, forecast)

    def safety(self, region: Region) -> LocalSearch:
        def aim(x: Floats) -> tuple[Floats, Floats]:
            forecast = SmoothForecast(self.predictive, x, Effort.SEARCH)
            return forecast.log_odds, self._formula_margins(forecast)

        return LocalSearch(aim, region, self.home, self._curvature, 3e-3)

    def _goals(self, region: Region, least: float | None) -> LocalSearch:
        def aim(x: Floats) -> tuple[Floats, Floats]:
            forecast = SmoothForecast(self.predictive, x, Effort.SEARCH)
            margins = self._formula_margins(forecast)
            if least is not None:
                margins = np.vstack([margins, forecast.log_odds - least])
            return self._goal_score(forecast), margins

        return LocalSearch(aim, region, self.home, self._curvature / 16, 1e-3)

    def search(self, search: LocalSearch, widely: bool, starts: Floats | None = None) -> Found:
        """From home, or the best of `starts`. `widely` also tries other levels and the rest of the region."""
        start = self.home if starts is None else search.best_among(starts).x
        found = search.from_start(search.region.box.clip(start))
        if not widely:
            return found
        others = [
            np.where(np.arange(len(start)) == index, level, found.x)
            for index, levels in search.region.box.levels.items()
            for level in levels
            if level != found.x[index]
        ]
        poor = starts is None and (not found.is_valid or expit(found.score) < POOR)
        poor |= bool(found.outside)
        for group in filter(len, [np.array(others), self.scouts]):
            scout = search.best_among(group)
            if poor or scout.rank > found.rank:
                found = best_of(found, scout, search.from_start(scout.x))
        return found

    def solve(self, region: Region, widely: bool, towards: Floats | None = None) -> Found:
        starts = region.box.clip(np.array([self.home] if towards is None else [self.home, towards]))
        if self._least is None:
            return self.search(self._goals(region, None), widely, starts)
        if self._has_goals and (found := self._keeping(self._least, region, widely, starts)):
            return found
        safest = self.search(self.safety(region), widely, None if towards is None else starts)
        unreachable = safest.score < self._least
        if not self._has_goals or not safest.is_valid or (unreachable and self.adviser.conformance_first):
            return safest
        if not unreachable:
            return self._keeping(self._least, region, widely, safest.x[None], safest.score) or safest
        found = self.search(self._goals(region, safest.score - AS_NEAR), False, safest.x[None])
        return found if found.is_valid else safest

    def _keeping(
        self, least: float, region: Region, widely: bool, starts: Floats, highest: float = np.inf
    ) -> Found | None:
        """The best for the goals with log-odds of `least`, from starts that nearly have them. None if it finds none."""
        if SmoothForecast(self.predictive, starts, Effort.SEARCH).log_odds.max() < least - ROOM:
            return None
        wanted = min(least + ROOM, highest - AS_NEAR)
        for _ in range(2):
            found = self.search(self._goals(region, wanted), widely, starts)
            if not found.is_valid:
                break
            if (missing := least - self.predictive.at(found.x[None]).log_odds[0]) <= 0:
                return found
            # The search's integral is coarser than the reported one, so its threshold is corrected.
            wanted, starts, widely = wanted + missing + ROOM / 2, found.x[None], False
        return None

    def is_worth(self, x: Floats) -> bool:
        """Whether to move there from home."""
        forecast = SmoothForecast(self.predictive, np.array([self.home, x]), Effort.FINE)
        if (self._formula_margins(forecast)[:, 0] < 0).any():
            return True
        least = self._least
        if least is not None:
            (here, there), stated = forecast.log_odds, self.adviser.objective.min_probability
            if stated is not None and here < self.predictive.log_odds_for(stated) <= there:
                return True
            if here < least or not self._has_goals:
                if there - here > LEAST_GAIN and expit(-here) - expit(-there) > LEAST_SAVING:
                    return True
                if not self._has_goals or (self.adviser.conformance_first and there < least):
                    return False
        centre = forecast.centre @ forecast.nodes.offset_weights
        scales = forecast.scale @ forecast.nodes.offset_weights
        change = np.abs(np.diff([centre, forecast.sd * self.predictive.is_identity, scales])) / self._sigmas
        return bool(np.diff(self._goal_score(forecast))[0] > LEAST_GAIN and change.max() > LEAST_CHANGE)


def _coded_moves(region: Region, max_move: dict[str, float]) -> Floats:
    space, moves = region.space, np.full(len(region.space), np.inf)
    for name, amount in max_move.items():
        factor = space.factors[index := space.index(name)]
        if factor.levels or factor.covariate:
            kind = "categorical: hold it with `fixed`" if factor.levels else "a covariate, which is not set"
            raise InputError("bad_option", f"`max_move` cannot name '{factor.name}'. It is {kind}.")
        moves[index] = amount / factor.half_range
        if moves[index] < region.box.step[index] * (1 - 1e-9):
            raise InputError(
                "bad_option",
                f"The `max_move` of '{factor.name}' is less than its step, so it could never move.",
            )
    return moves
