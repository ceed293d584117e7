"""A line's scrap beside the best EWMA's in hindsight, how true its quoted scrap is, and its alarms.

`python -m benchmarks.studies.lines [scrap] [moves] [alarms] [speed] [--seeds N] [--first SEED]`
"""

import argparse
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import count, islice

import numpy as np

from benchmarks.harness import duration, print_table
from benchmarks.plants import COUPLED, FIVE_BY_THREE, ONE_RESPONSE, Disturbance, Plant, Production
from setpoint.models_core.domain.factors import FactorSpec
from setpoint.models_core.domain.model import PredictRequest
from setpoint.models_core.domain.responses import ResponseSpec
from setpoint.models_core.lines.line import Line
from setpoint.models_core.lines.specs import LineSettings, RecipeRequest
from setpoint.models_core.optimize.objectives import GoalsObjective

WEIGHTS = np.r_[0, 0.005, 0.01, 0.02, 0.03, np.arange(1, 21) / 20]
LINES = {
    "Steady": Disturbance(),
    "Random walk, 0.1σ a part": Disturbance(walk=0.1),
    "Random walk, 0.4σ a part": Disturbance(walk=0.4),
    "Lots, sd 1.5σ": Disturbance(lot_sd=1.5),
    "Lots and the slow walk": Disturbance(walk=0.1, lot_sd=1.5),
}
IN_CONTROL = LINES | {
    "Autocorrelated: 0.5, sd 1σ": Disturbance(swing=1, memory=0.5),
    "Autocorrelated: 0.9, sd 2σ": Disturbance(swing=2, memory=0.9),
    "Lots and autocorrelation": Disturbance(lot_sd=1.5, swing=1, memory=0.8),
}
PLANTS = {"One response": ONE_RESPONSE, "Two coupled, and a covariate": COUPLED}
SETTLED, STEP_AT, AFTER_STEP = 50, 200, 100


def scrap_row(plant: Plant, disturbance: Disturbance, seeds: range) -> list[str]:
    """The EWMA has the best weight of each run. It knows no ranges, so a walk that leaves them is drawn again."""
    rows, productions = [], (Production(plant, disturbance, seed) for seed in count(seeds.start))
    for production in islice((each for each in productions if each.reach <= 1), len(seeds)):
        run, ewma = production.controlled(), production.ewma_scrap(WEIGHTS).min()
        rows.append([ewma, run.scrap.mean(), run.quoted.mean(), run.moved[SETTLED:].mean(), len(run.alarms)])
    ewma, scrap, quoted, moved, alarms = np.mean(rows, axis=0)
    return [
        f"{ewma:.2%}",
        f"{scrap:.2%}",
        f"{scrap / ewma:.2f}",
        f"{quoted / scrap:.2f}",
        f"{moved:.1%}",
        f"{alarms:.2f}",
    ]


def false_alarms(plant: Plant, disturbance: Disturbance, seeds: range) -> Counter[str]:
    """With the setting held. A walk that leaves the range is truly without a good setting, so that is not counted."""
    found = Counter[str]()
    for seed in seeds:
        production = Production(plant, disturbance, seed)
        alarms = production.line.advance(production.line.start(), production.held())[1]
        found.update(each.code for each in alarms if each.code != "no_good_setting" or not disturbance.walk)
    return found


def delays(plant: Plant, step: float, spread: float, seeds: range) -> Iterator[int]:
    """Parts until the first alarm, after a change in the first response. A miss counts as all that follow."""
    for seed in seeds:
        production = Production(plant, Disturbance(), seed, STEP_AT + AFTER_STEP)
        start = STEP_AT - seed % 20
        production.offsets[start:, 0] += step * (-1) ** seed
        production.noise[start:, 0] *= spread
        alarms = production.line.advance(production.line.start(), production.held())[1]
        yield min(
            (int(each.part) + 1 - start for each in alarms if int(each.part) >= start), default=AFTER_STEP
        )


def misfit_row(gain: float, seeds: range) -> list[str]:
    """300 parts under control, with lots and the slow walk, when the controls' slopes are `gain` times the model's."""
    runs = []
    for seed in seeds:
        production = Production(COUPLED, LINES["Lots and the slow walk"], seed, 300)
        slopes = np.array(COUPLED.slopes) * [gain, gain, gain, 1]
        production.plant = replace(COUPLED, slopes=tuple(map(tuple, slopes)))
        runs.append(production.controlled())
    found = [
        next((str(at + 1) for at, each in run.alarms if each.code == "model_misfit"), "none") for run in runs
    ]
    scrap, quoted = np.mean([[run.scrap, run.quoted] for run in runs], axis=(0, 2))
    return [f"× {gain}", ", ".join(found), f"{scrap:.1%}", f"{quoted / scrap:.2f}"]


def cpu_time(work: Callable[[], object], repeats: int) -> float:
    """The median."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return float(np.median(times))


def speed_row(settings: LineSettings, seed: int) -> list[str]:
    """Five factors and three responses, with lots and a walk. Each recipe is timed beside a predict at its setting."""
    production = Production(FIVE_BY_THREE, Disturbance(walk=0.1, lot_sd=1), seed, 300)
    line, parts, times = Line(production.model, settings), [], []
    state = line.start()
    line.recipe(state, RecipeRequest())
    for number in range(production.count):
        start = time.process_time()
        recipe = line.recipe(state, production.request(number))
        seconds = time.process_time() - start
        predict = partial(production.model.predict, PredictRequest(points=[recipe.setting]))
        times.append([seconds, cpu_time(predict, 3)])
        parts.append(production.make(number, recipe.setting)[0])
        state = line.advance(state, parts[-1:])[0]
    recipes, predicts = np.transpose(times)
    ratios = recipes / np.median(predicts)
    return [
        duration(np.median(recipes)),
        f"{np.median(ratios):.0f}",
        f"{np.quantile(ratios, 0.95):.0f}",
        f"{len(parts) / cpu_time(partial(line.advance, state, parts), 5):,.0f}",
        f"{len(state.model_dump_json()) / 1000:.0f} kB",
    ]


def print_speed(seeds: range) -> None:
    steps = [FactorSpec(name=name, step=0.01) for name in FIVE_BY_THREE.factors]
    settings = {
        "Default": LineSettings(),
        "Steps and `max_move`": LineSettings(
            factors=steps, max_move=dict.fromkeys(FIVE_BY_THREE.factors, 0.05)
        ),
        "A goal": LineSettings(
            responses=[ResponseSpec(name="y1", goal="maximize")], objective=GoalsObjective()
        ),
    }
    print_table(
        ["Settings", "Recipe", "In predicts", "95th percentile", "Parts a second", "State"],
        ([name, *speed_row(each, seeds[0])] for name, each in settings.items()),
    )


def print_scrap(seeds: range) -> None:
    print_table(
        ["Plant", "Line", "Best EWMA", "Setpoint", "Ratio", "Quoted ÷ true", "Moves", "Alarms"],
        ([plant, line, *scrap_row(PLANTS[plant], LINES[line], seeds)] for plant in PLANTS for line in LINES),
    )


def print_moves(seeds: range) -> None:
    """A recipe must follow its covariate, so here that holds still."""
    moved = []
    for seed in seeds:
        production = Production(COUPLED, Disturbance(), seed)
        production.covariate[:] = 0.3
        moved.append(production.controlled().moved[SETTLED:].mean())
    print(
        f"Two coupled responses on the steady line, with the covariate constant: {np.mean(moved):.1%} moves"
    )


def print_alarms(seeds: range) -> None:
    print_table(
        ["False alarms in 1,000 parts", *PLANTS],
        (
            [
                name,
                *(
                    f"{false_alarms(plant, line, seeds).total() / len(seeds):.2f}"
                    for plant in PLANTS.values()
                ),
            ]
            for name, line in IN_CONTROL.items()
        ),
    )
    many = range(seeds.start, seeds.start + 3 * len(seeds))
    changes = {"A step of 2σ": (2, 1), "A step of 6σ": (6, 1), "Twice the scatter": (0, 2)}
    print_table(
        ["Mean parts to an alarm", *PLANTS],
        (
            [name, *(f"{np.mean(list(delays(plant, *change, many))):.1f}" for plant in PLANTS.values())]
            for name, change in changes.items()
        ),
    )
    print_table(
        ["Slopes", "Parts to `model_misfit`", "Scrap", "Quoted ÷ true"],
        (misfit_row(gain, seeds[:2]) for gain in (0.5, 2, -1)),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=["scrap", "moves", "alarms", "speed"])
    parser.add_argument("--seeds", type=int, default=4)
    parser.add_argument("--first", type=int, default=1000)
    options = parser.parse_args()
    for table in options.tables:
        {"scrap": print_scrap, "alarms": print_alarms, "speed": print_speed, "moves": print_moves}[table](
            range(options.first, options.first + options.seeds)
        )
