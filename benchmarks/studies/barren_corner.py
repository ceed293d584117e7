"""Does the optimum keep away from the best-looking corner of a composite design, where the runs gave no value?

`python -m benchmarks.studies.barren_corner`
"""

from itertools import product

import numpy as np

from benchmarks.harness import analyse, print_table
from setpoint.models_core.domain.table import Table

REPEATS = 40
CUBE = np.array(list(product([-1.0, 1.0], repeat=3)))
# A setting is in the corner if it lies this far along the way to it.
CORNER = 2 / 3


def chosen(axial: float, nothing: float, seed: int) -> tuple[bool, bool]:
    """Whether the corner is chosen, and whether it would be if its run were merely left out."""
    rng = np.random.default_rng(seed)
    x = np.vstack([CUBE, axial * np.eye(3), -axial * np.eye(3), np.zeros((6, 3))])
    row = int(rng.integers(len(CUBE)))
    toward = x * CUBE[row]
    y = 60 + toward @ rng.uniform(2, 5, 3) + toward**2 @ rng.uniform(-1, 0.3, 3) + rng.normal(0, 1, len(x))
    y += rng.uniform(0, 1.5) * toward[:, 0] * toward[:, 1]
    y[row] = nothing
    table = Table.of(dict(zip("abc", x.T, strict=True)) | {"y": y})
    responses = [{"name": "y", "lower": 66} if seed % 2 else {"name": "y", "goal": "maximize"}]

    def in_corner(excluded: list[int]) -> bool:
        found = analyse("optimize", table, factors=list("abc"), responses=responses, exclude_rows=excluded)
        return bool(np.mean(CUBE[row] * list(found.result.setting.values())) > CORNER)

    return in_corner([]), in_corner([row + 1])


if __name__ == "__main__":
    print_table(
        ["Design", "The run is", "Corner chosen", "With the run excluded"],
        (
            [
                design,
                entry,
                *(
                    f"{share:.0%}"
                    for share in np.mean([chosen(axial, nothing, seed) for seed in range(REPEATS)], axis=0)
                ),
            ]
            for design, axial in (("Rotatable", 1.682), ("Face-centred", 1.0))
            for entry, nothing in (("blank", np.nan), ("typed as 0", 0.0))
        ),
    )
