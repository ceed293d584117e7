"""A simulated injection-moulding line to try a recipe on: its tool wears, its resin comes in lots, the air is humid."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.factors import FactorSpec
from setpoint.models_core.domain.space import Factor, FactorSpace
from setpoint.models_core.domain.spec import Setting
from setpoint.models_core.lines.specs import LineSettings, Part, RecipeRequest

SPACE = FactorSpace(
    factors=(
        Factor.spanning("melt temperature", 210, 250),
        Factor.spanning("hold pressure", 400, 800),
        Factor.spanning("cooling time", 10, 20),
        Factor.spanning("humidity", 30, 70),
    )
)
UNITS = ("°C", "bar", "s", "%")
RESPONSES = ("length", "weight")
# By response: the noise's sd, a lot's sd, and the wear of one part.
NOISE, LOT_SD, WEAR = np.array([0.01, 0.02]), np.array([0.012, 0.02]), np.array([0.0002, 0.0002])
PARTS_IN_LOT, TOOL_LIFE = 25, 400


def _means(x: Floats) -> Floats:
    heat, pressure, cooling, humidity = x.T
    length = 50 - 0.05 * heat + 0.12 * pressure + 0.06 * cooling - 0.015 * pressure**2 + 0.02 * humidity
    weight = 12 + 0.16 * heat + 0.2 * pressure + 0.03 * heat * pressure - 0.02 * humidity
    return np.stack([length, weight], axis=-1)


@dataclass(frozen=True)
class SimulatedLine:
    """It keeps no state: a part follows from the seed, its number from 0, and its setting."""

    seed: int = 0

    def _normal(self, stream: int, number: int, *shape: int) -> Floats:
        return np.random.default_rng([self.seed, stream, number]).standard_normal(shape)

    def experiment(self) -> dict[str, list[float]]:
        """A face-centred composite design of 28 runs in random order, on a new tool and one lot."""
        count = len(SPACE)
        x = np.vstack(
            [list(product([-1, 1], repeat=count)), np.eye(count), -np.eye(count), np.zeros((4, count))]
        )
        x = x[self._normal(0, 0, len(x)).argsort()]
        table = np.c_[SPACE.to_natural(x), (_means(x) + NOISE * self._normal(0, 1, len(x), 2)).round(4)]
        return dict(zip([*SPACE.names, *RESPONSES], table.T.tolist(), strict=True))

    @property
    def fit_options(self) -> dict[str, Any]:
        """For a `fit` request on the experiment."""
        factors = [{"name": name, "unit": unit} for name, unit in zip(SPACE.names, UNITS, strict=True)]
        factors[-1]["role"] = "covariate"
        return {
            "factors": factors,
            "responses": [
                {"name": "length", "lower": 49.96, "upper": 50.04, "unit": "mm"},
                {"name": "weight", "lower": 11.92, "upper": 12.08, "unit": "g"},
            ],
        }

    @property
    def settings(self) -> LineSettings:
        steps = zip(SPACE.names, (0.5, 2.0, 0.1), strict=False)
        return LineSettings(
            factors=[FactorSpec(name=name, step=step) for name, step in steps],
            max_move={"melt temperature": 3.0, "hold pressure": 50.0, "cooling time": 1.0},
        )

    def conditions(self, number: int) -> RecipeRequest:
        """What is known before the part is made."""
        humidity = round(float(50 + 15 * np.sin(number / 45)))
        return RecipeRequest(given={"humidity": float(humidity)}, lot=f"L{number // PARTS_IN_LOT + 1}")

    def part(self, number: int, setting: Setting) -> Part:
        """The tool is changed after every `TOOL_LIFE` parts, which is a shift."""
        conditions = self.conditions(number)
        whole = setting | conditions.given
        values = _means(SPACE.encode([whole]))[0] + WEAR * (number % TOOL_LIFE)
        values += LOT_SD * self._normal(1, number // PARTS_IN_LOT, 2) + NOISE * self._normal(2, number, 2)
        measured = dict(zip(RESPONSES, values.round(4).tolist(), strict=True))
        return Part(id=f"part-{number + 1}", setting=whole, measured=measured, lot=conditions.lot)
