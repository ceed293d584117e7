"""Where the lack-of-fit test gets its pure error."""

from dataclasses import replace

import numpy as np

from setpoint.models_core.domain.experiment import Measured
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.sample import Sample
from setpoint.models_core.gp.runs import Runs
from setpoint.models_core.screening.candidates import Candidates

# Cells along each factor's range, finest first.
GRIDS = (1000, 100, 40, 20, 10)
LEAST_NEAR_DF = 3
# Of the response's variance: a pure error below this is rounding.
ROUNDING = 1e-24


def replicated_runs(candidates: Candidates) -> Runs:
    """Blocks that each hold the whole design are taken out exactly. Others stay, as a last factor."""
    sample, blocked = candidates.sample, candidates.blocked
    if blocked is sample:
        return Runs.of(sample)
    blocks = blocked.x[:, -1].astype(np.intp)
    counts = np.bincount(blocks)
    if len(blocked.points) < len(sample.points) * len(counts) or np.ptp(blocked.points.counts):
        return Runs.of(blocked)
    runs = Runs.of(sample.with_y(sample.y - (np.bincount(blocks, sample.y) / counts)[blocks]))
    return runs.replace(pure_error_df=max(runs.pure_error_df - len(counts) + 1, 0))


def has_pure_error(runs: Runs) -> bool:
    return runs.pure_error_df > 0 and runs.pure_error_ss > ROUNDING


def require_measurements(measured: Measured) -> None:
    if measured.spec.type == "pass_fail" or measured.observations.inexact.any():
        raise InputError(
            "not_a_measurement",
            f"The lack-of-fit F test needs exact measurements, and '{measured.spec.name}' is pass or fail or has "
            "bounds. Screen it with `rule: evidence`.",
        )


def require_pure_error(candidates: Candidates, instead: str) -> Runs:
    """`instead` ends the message with what else the user can do."""
    runs, name = replicated_runs(candidates), candidates.sample.name
    if len(runs) == len(candidates.sample):
        within = "" if candidates.blocked is candidates.sample else " within a block"
        raise InputError(
            "no_replicates",
            f"The lack-of-fit test needs pure error, but '{name}' has no replicates: no setting was run "
            f"twice{within}. Repeat some runs, or {instead}.",
        )
    if not has_pure_error(runs):
        raise InputError(
            "zero_pure_error",
            f"The replicates of '{name}' are identical, so the lack-of-fit test has zero pure error to "
            f"divide by. Record more digits, repeat the runs themselves and not their rows, or {instead}.",
        )
    return runs


def near_replicates(sample: Sample) -> Runs | None:
    """Runs in one cell of a grid as replicates at their centre, on the finest grid that gives enough df."""
    u = sample.space.to_unit(sample.x)
    for cells in GRIDS:
        points = sample.collapse(np.round(np.round(u * cells, 6)))
        if points.pure_error_df >= len(sample) / 5:
            break
    centres = np.column_stack([np.bincount(points.index, column) / points.counts for column in sample.x.T])
    runs = Runs.of(replace(sample, x=centres[points.index]))
    return runs if len(runs) > 1 and has_pure_error(runs) and runs.pure_error_df >= LEAST_NEAR_DF else None
