"""How often `confirm` raises the alarm, on a process that is as it was and on one that has moved."""

from collections.abc import Iterator

import numpy as np

from benchmarks.harness import print_table
from benchmarks.processes import (
    central_composite,
    factor_names,
    polymer_activity,
    polymer_conversion,
    table_of,
)
from setpoint.models_core.analyses import confirm
from setpoint.models_core.analyses.kind import Inputs
from setpoint.models_core.analyses.process_request import FitRequest, obtain_process
from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.progress import silent
from setpoint.models_core.domain.table import Table

REPEATS = 400
SETTING = np.array([0.36, 0.8, 0.37])


def measure(u: Floats, rng: np.random.Generator, shift: Floats | float = 0, spread: float = 1) -> Table:
    """`shift`, in standard deviations, and `spread` act on activity alone."""
    noise = rng.standard_normal((2, len(u)))
    activity = polymer_activity(u) + 1.2 * (spread * noise[1] + shift)
    return table_of(u, conversion=polymer_conversion(u) + 4.7 * noise[0], activity=activity)


def alarms(seed: int) -> dict[str, bool]:
    rng = np.random.default_rng(seed)
    request = FitRequest.model_validate(
        {
            "factors": [{"name": name} for name in factor_names(3)],
            "responses": [{"name": "conversion"}, {"name": "activity"}],
        }
    )
    model = obtain_process(Inputs(measure(central_composite(), rng)), request, silent).model
    five, many = np.tile(SETTING, (5, 1)), np.tile(SETTING, (200, 1))
    late = np.arange(200) >= 120
    tables = {
        "5 parts, no change": measure(five, rng),
        "200 parts, no change": measure(many, rng),
        "200 parts at scattered settings, no change": measure(rng.uniform(0.25, 0.75, many.shape), rng),
        "200 parts, the setting moved part-way, no change": measure(
            many - 0.3 * late[:, None] * [0, 1, 0], rng
        ),
        "5 parts, 3 sd off": measure(five, rng, 3),
        "200 parts, a step of 1 sd part-way": measure(many, rng, late * 1.0),
        "200 parts, 2.5 times the scatter": measure(many, rng, spread=2.5),
    }
    asked = confirm.ConfirmRequest(model_id="fitted")
    return {
        name: not confirm.run(Inputs(table, model, "fitted"), asked, silent).result.model_agrees
        for name, table in tables.items()
    }


def rates(repeats: int) -> Iterator[tuple[str, float]]:
    trials = [alarms(seed) for seed in range(repeats)]
    return ((name, float(np.mean([trial[name] for trial in trials]))) for name in trials[0])


if __name__ == "__main__":
    print_table(["New parts", "Alarms"], ([name, f"{rate:.1%}"] for name, rate in rates(REPEATS)))
