"""Whether any result contradicts itself: `python -m benchmarks.studies.caveats [STUDIES] [FIRST_SEED]`.

It reads only the words, and so knows nothing of how they are kept apart. The studies are awkward ones drawn at random,
the simulated processes of the other studies, and the reference data if SETPOINT_REFERENCE_DATA names it.
"""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from benchmarks.awkward import AwkwardStudy, awkward_study
from benchmarks.harness import analyse, clean_table
from benchmarks.processes import factor_names
from benchmarks.studies import scales, shared_error, small_designs
from setpoint.models_core.analyses.kind import Outcome
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.table import Table

# What cannot both be said of one response.
OPPOSITES = [
    (
        "no setting is known to be better|Do not choose a setting",
        "The best setting is|model improves|spread of 'y' changes|verdict: (good|fair|weak)",
    ),
    ("No factor shows an effect on 'y'", "misses the runs|shows curvature|depends on|explains [0-9]"),
    ("cannot tell whether any factor|no better than the plain average", "depends on|explains [0-9]"),
    ("verdict: good", "misses the runs|shows curvature|no better than"),
    ("no clear curvature", "misses the runs|shows curvature"),
    ("More runs (here )?will hardly|More runs are not needed", "Add (axial )?runs"),
    ("exactly, so there is no noise", "misses the runs|far from what|pulls the fit|spread of 'y' changes"),
    ("nothing is left to estimate the noise", r"chance of a good part there is|\(p [=<]|verdict: good"),
    ("are identical", "by more than repeat runs|spread of 'y' changes"),
    ("taken as a mixture", "no setting takes more than"),
    ("not the setting, limits the yield:", "model improves|no setting searched reaches"),
    ("is modelled on the", "fitted better on another scale"),
    ("is read as a count", "whole grades|recorded in steps|is modelled on the"),
    ("changes with the settings.*; the figures allow", "takes it as even"),
    ("It is stable", "is not stable"),
    ("lies outside the region that the runs covered", "at the edge of what the runs covered"),
]
# By file: its response, and its factors if those are not all the other columns.
REFERENCE = {
    "plant/cake.csv": ("angle", ["recipe", "temperature"]),
    "plant/cast_fatigue.csv": ("y", None),
    "plant/ceramic_pipe.csv": ("y", ["A", "B", "P", "Q"]),
    "plant/connector_taguchi.csv": ("Pof", None),
    "plant/filtration.csv": ("rate", None),
    "plant/moulding_shrinkage.csv": ("shrinkage", None),
    "plant/oxide.csv": ("thickness", ["source", "site"]),
    "plant/pesticide_mixture.csv": ("y", None),
    "plant/reactor_12_runs.csv": ("y", None),
    "plant/yarn.csv": ("elongation", None),
    "chemical_process_ccd.csv": ("viscosity", ["time", "temperature"]),
    "chemreact.csv": ("Yield", ["Time", "Temp"]),
    "nist_ceramic.csv": ("strength", ["table_speed", "feed_rate", "wheel_grit", "direction"]),
    "sheet_metal_replicated.csv": ("Y1", ["X1", "X2"]),
}


def statements(outcome: Outcome) -> list[str]:
    process = getattr(outcome.result, "process", None)
    verdicts = [f"verdict: {each.verdict}" for each in process.quality] if process else []
    return [outcome.result.summary, *(notice.message for notice in outcome.notices), *verdicts]


def contradictions(said: list[str]) -> list[tuple[str, str]]:
    """Among statements about a single response, 'y'."""
    text = "\n".join(said)
    pairs = ((re.search(one, text), re.search(other, text)) for one, other in OPPOSITES)
    set_aside, kept = (
        {row for each in said if words in each for row in re.findall(r"row \d+", each)}
        for words in ("It is set aside", "It was kept")
    )
    return [(one[0], other[0]) for one, other in pairs if one and other] + [
        (f"{row} is set aside", "It was kept") for row in sorted(set_aside & kept)
    ]


def outcomes(study: AwkwardStudy, thorough: bool = True) -> Iterator[tuple[str, Outcome]]:
    """Of each kind that does not refuse it. The slower kinds run only if `thorough`."""
    with suppress(InputError):
        fitted = analyse("fit", study.table, **study.request)
        yield "fit", fitted
        for kind in ("optimize", "next-runs", "window") if thorough else ("optimize",):
            with suppress(InputError):
                yield kind, analyse(kind, None, fitted.models[fitted.result.model_id])
    with suppress(InputError):
        yield "screen", analyse("screen", study.table, **study.request)
    with suppress(InputError):
        yield "capability", analyse("capability", study.table, responses=study.request["responses"])


def simulated_studies(seed: int) -> Iterator[AwkwardStudy]:
    for name, simulation in (
        small_designs.SIMULATIONS | shared_error.SIMULATIONS | scales.SIMULATIONS
    ).items():
        case = simulation(np.random.default_rng(seed))
        names = factor_names(case.x.shape[1])
        table = Table.of(dict(zip(names, case.x.T, strict=True)) | dict(case.columns))
        request = {"factors": names, "responses": [{"name": "y", **case.response}], **case.request}
        yield AwkwardStudy(name, table, request)


def reference_studies(folder: Path) -> Iterator[AwkwardStudy]:
    for file, (response, factors) in REFERENCE.items():
        table = clean_table(folder / file)
        factors = factors or [name for name in table.names if name != response]
        wanted = {
            "name": "y",
            "columns": [response],
            "lower": float(np.quantile(table.values[response], 0.7)),
        }
        for model in ("auto", "linear"):
            yield AwkwardStudy(
                f"{file}, {model}", table, {"factors": factors, "responses": [wanted], "model": model}
            )


def main(count: int = 300, first: int = 0) -> None:
    folder = os.environ.get("SETPOINT_REFERENCE_DATA")
    studies = [
        *map(awkward_study, range(first, first + count)),
        *simulated_studies(first),
        *(reference_studies(Path(folder)) if folder else ()),
    ]
    results = faults = 0
    for place, study in enumerate(studies):
        for kind, outcome in outcomes(study, thorough=place % 4 == 0):
            results += 1
            if found := contradictions(statements(outcome)):
                faults += 1
                print(study.description, kind, found, flush=True)
    print(f"{faults} of {results} results, from {len(studies)} studies, contradict themselves.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
