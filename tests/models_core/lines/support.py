import numpy as np

from setpoint.models_core.domain.table import Table
from setpoint.models_core.lines.line import Line
from setpoint.models_core.lines.specs import LineSettings, Part, RecipeRequest
from tests.support import analyse

LIMITED = {"name": "y", "lower": -3, "upper": 3}
GRID = [{"a": a, "b": b} for a in (-1.0, -0.5, 0.0, 0.5, 1.0) for b in (-1.0, 0.0, 1.0)] * 2
ORIGIN = {"a": 0.0, "b": 0.0}


def plane(setting):
    return 8 * setting["a"] + 5 * setting["b"]


def noisy(mean, shift=0.0):
    return lambda setting, rng: {"y": mean(setting) + shift + rng.normal()}


def fitted(measure, responses=(LIMITED,), runs=GRID, **options):
    rng = np.random.default_rng(0)
    rows = [run | measure(run, rng) for run in runs]
    table = Table.of({name: [row[name] for row in rows] for name in rows[0]})
    options = {"factors": list(runs[0])} | options
    [model] = analyse("fit", table, responses=list(responses), **options).models.values()
    return model


def line_on(model, **settings):
    return Line(model, LineSettings.model_validate(settings))


class Bench:
    """A line, its state, and all that has happened on it."""

    def __init__(self, line, seed=1):
        self.line, self.state, self.rng = line, line.start(), np.random.default_rng(seed)
        self.parts, self.alarms, self.readings = [], [], []

    def make(self, count, setting, measure, lot=None):
        parts = [
            Part(id=len(self.parts) + number, setting=setting, measured=measure(setting, self.rng), lot=lot)
            for number in range(count)
        ]
        self.state, alarms, readings = self.line.advance(self.state, parts)
        self.parts += parts
        self.alarms += alarms
        self.readings += readings
        return self

    def recipe(self, **request):
        return self.line.recipe(self.state, RecipeRequest(**request))

    def follow(self, rounds, measure, count=10):
        recipes = []
        for _ in range(rounds):
            recipes.append(self.recipe())
            self.make(count, recipes[-1].setting, measure)
        return recipes

    @property
    def status(self):
        return self.line.status(self.state)

    @property
    def raised(self):
        return [alarm.code for alarm in self.alarms]
