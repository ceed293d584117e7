"""Simulated production lines whose truth is known, in units of the noise, and their control by `Line`."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.signal import lfilter
from scipy.special import ndtr

from benchmarks.harness import analyse
from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.table import Table
from setpoint.models_core.lines.line import Line
from setpoint.models_core.lines.specs import Alarm, LineSettings, Part, RecipeRequest
from setpoint.models_core.lines.state import LineState
from setpoint.models_core.predictive.process_model import ProcessModel

LIMIT, RUNS = 3.0, 20


@dataclass(frozen=True)
class Disturbance:
    """Per part: the sd of a random walk's step, and steady wear. `swing` is the sd of an AR(1) with `memory`."""

    walk: float = 0.0
    lot_sd: float = 0.0
    lot_size: int = 20
    wear: float = 0.0
    swing: float = 0.0
    memory: float = 0.0

    def offsets(self, count: int, responses: int, rng: np.random.Generator) -> Floats:
        """(parts, responses)."""
        steps, lots, swings = rng.standard_normal((3, count, responses))
        swings[1:] *= np.sqrt(1 - self.memory**2)
        return (
            self.walk * steps.cumsum(axis=0)
            + self.lot_sd * lots[np.arange(count) // self.lot_size]
            + self.wear * np.arange(count)[:, None]
            + self.swing * lfilter([1], [1, -self.memory], swings, axis=0)
        )


@dataclass(frozen=True)
class Plant:
    """`slopes` is (responses, factors). With `covariate`, the last factor is one. `bend` multiplies the first's square.

    Any two responses' noises have the same `correlation`.
    """

    slopes: tuple[tuple[float, ...], ...]
    covariate: bool = False
    correlation: float = 0.0
    bend: float = 0.0

    @property
    def factors(self) -> list[str]:
        return [f"x{number}" for number in range(1, 1 + len(self.slopes[0]))]

    @property
    def responses(self) -> list[str]:
        return [f"y{number}" for number in range(1, 1 + len(self.slopes))]

    def means(self, x: Floats) -> Floats:
        return x @ np.transpose(self.slopes) + self.bend * x[..., :1] ** 2

    def noise(self, count: int, rng: np.random.Generator) -> Floats:
        own, shared = rng.standard_normal((count, len(self.slopes))), rng.standard_normal((count, 1))
        return np.sqrt(1 - self.correlation) * own + np.sqrt(self.correlation) * shared

    def scrap(self, means: Floats) -> Floats:
        """The true chance of a bad part, for means (..., responses)."""
        nodes, weights = np.polynomial.hermite_e.hermegauss(30 if self.correlation else 1)
        centres = means[..., None] + np.sqrt(self.correlation) * nodes
        sd = np.sqrt(1 - self.correlation)
        good = (ndtr((LIMIT - centres) / sd) - ndtr((-LIMIT - centres) / sd)).prod(axis=-2)
        return 1 - good @ weights / weights.sum()

    def design(self) -> Floats:
        """20 runs: a face-centred composite for three factors, and else a factorial or its half with centre points."""
        count = len(self.factors)
        corners = np.array(list(product([-1.0, 1.0], repeat=min(count, 4))))
        if count == 5:
            corners = np.c_[corners, corners.prod(axis=1)]
        points = np.vstack([corners, np.eye(count), -np.eye(count)]) if count <= 3 else corners
        return np.vstack([points, np.zeros((RUNS - len(points), count))])

    def fit(self, rng: np.random.Generator, **response_options: object) -> tuple[ProcessModel, Floats]:
        """The default model of one experiment, and the least-squares plane (1 + factors, responses)."""
        x = self.design()
        y = self.means(x) + self.noise(len(x), rng)
        factors = [{"name": name} for name in self.factors]
        factors[-1]["role"] = "covariate" if self.covariate else "control"
        outcome = analyse(
            "fit",
            Table.of(dict(zip(self.factors + self.responses, np.c_[x, y].T, strict=True))),
            factors=factors,
            responses=[
                {"name": name, "lower": -LIMIT, "upper": LIMIT, **response_options} for name in self.responses
            ],
        )
        [model] = outcome.models.values()
        assert isinstance(model, ProcessModel)
        return model, np.linalg.lstsq(np.c_[np.ones(len(x)), x], y)[0]


ONE_RESPONSE = Plant(((15, 12, -9),))
COUPLED = Plant(((15, 9, -9, 3), (9, -15, 6, -2)), covariate=True, correlation=0.6)
FIVE_BY_THREE = Plant(((15, 9, -9, 3, 0), (9, -15, 6, -2, 4), (-4, 3, 12, 8, -9)), correlation=0.3)


@dataclass
class Run:
    """By part: the true and the quoted chance of scrap, and whether the recipe moved. `alarms` are by part number."""

    scrap: Floats
    quoted: Floats
    moved: Floats
    alarms: list[tuple[int, Alarm]]
    state: LineState


class Production:
    """One experiment, and the parts that follow it. Every controller meets the same disturbances and noise."""

    def __init__(self, plant: Plant, disturbance: Disturbance, seed: int, count: int = 1000) -> None:
        rng = np.random.default_rng(seed)
        self.plant, self.count = plant, count
        self.model, self.plane = plant.fit(rng)
        self.line = Line(self.model, LineSettings())
        self.offsets = disturbance.offsets(count, len(plant.slopes), rng)
        self.noise = plant.noise(count, rng)
        self.covariate = Disturbance(swing=0.4, memory=0.9).offsets(count, 1, rng)[:, 0].clip(-1, 1)
        self.lots = [f"L{number // disturbance.lot_size}" for number in range(count)]

    @property
    def reach(self) -> float:
        """The farthest coded setting that undoes the offsets by the shortest move. Above 1 it is out of range."""
        controls = len(self.plant.factors) - self.plant.covariate
        return float(np.abs(self.offsets @ np.linalg.pinv(np.array(self.plant.slopes)[:, :controls]).T).max())

    def request(self, number: int) -> RecipeRequest:
        given = {self.plant.factors[-1]: float(self.covariate[number])} if self.plant.covariate else {}
        return RecipeRequest(given=given, lot=self.lots[number])

    def make(self, number: int, setting: dict) -> tuple[Part, Floats]:
        """The part, and its true means."""
        setting = setting | self.request(number).given
        means = (
            self.plant.means(np.array([setting[name] for name in self.plant.factors])) + self.offsets[number]
        )
        measured = dict(zip(self.plant.responses, (means + self.noise[number]).tolist(), strict=True))
        return Part(id=str(number), setting=setting, measured=measured, lot=self.lots[number]), means

    def controlled(self) -> Run:
        """With a recipe before every part."""
        state, rows, alarms = self.line.start(), [], []
        for number in range(self.count):
            recipe = self.line.recipe(state, self.request(number))
            part, means = self.make(number, recipe.setting)
            state, raised, _ = self.line.advance(state, [part])
            rows.append((self.plant.scrap(means), 1 - (recipe.probability or 0), recipe.changed))
            alarms += [(number, alarm) for alarm in raised]
        return Run(*np.array(rows).T, alarms, state)

    def held(self) -> list[Part]:
        """All made at the centre."""
        centre = dict.fromkeys(self.plant.factors, 0.0)
        return [self.make(number, centre)[0] for number in range(self.count)]

    def ewma_scrap(self, weights: Floats) -> Floats:
        """For each weight: the mean scrap of an EWMA controller on the plane, with the covariate fed forward."""
        controls = len(self.plant.factors) - self.plant.covariate
        inverse = np.linalg.pinv(self.plane[1 : 1 + controls])
        levels, scrap = np.tile(self.plane[0], (len(weights), 1)), []
        for number in range(self.count):
            x = np.full((len(weights), len(self.plant.factors)), self.covariate[number])
            x[:, :controls] = -(levels + x[:, controls:] @ self.plane[1 + controls :]) @ inverse
            means = self.plant.means(x) + self.offsets[number]
            levels += weights[:, None] * (means + self.noise[number] - x @ self.plane[1:] - levels)
            scrap.append(means)
        return self.plant.scrap(np.array(scrap)).mean(axis=0)
