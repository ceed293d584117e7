"""A kind that misbehaves on request."""

import os
import time
from pathlib import Path
from typing import Literal

from setpoint.models_core.analyses.kind import Kind, Outcome, Result, Sheet, TableRequest
from setpoint.models_core.domain.model import StoredModel, new_model_id
from setpoint.models_core.domain.notices import InputError


class TrialRequest(TableRequest):
    act: Literal["sleep", "spin", "hog", "crash", "refuse", "raise"] = "sleep"
    seconds: float = 0
    # Each start appends the computing process's id to this file.
    journal: str | None = None
    # While this file exists, the job does not end.
    hold: str | None = None


class TrialResult(Result):
    square: int

    def sheets(self):
        return [Sheet("Square", ["square"], [[self.square]])]


class TrialModel(StoredModel):
    type: Literal["trial"] = "trial"
    predict = describe = lambda self: None


def misbehave(act):
    match act:
        case "spin":
            # One native call that never lets go of the interpreter.
            sum(range(10**14))
        case "hog":
            kept = []
            for _ in range(30):
                kept.append(b"x" * 50_000_000)
                time.sleep(0.02)
        case "crash":
            os._exit(9)
        case "refuse":
            raise InputError("refused_on_request", "As asked.")
        case "raise":
            raise ZeroDivisionError("a secret of the code")


def run(inputs, request, progress):
    if request.journal:
        with Path(request.journal).open("a") as journal:
            journal.write(f"{os.getpid()}\n")
    print("A library may print at any time.")
    progress(0.5)
    misbehave(request.act)
    time.sleep(request.seconds)
    while request.hold and Path(request.hold).exists():
        time.sleep(0.02)
    return Outcome(
        TrialResult(summary="Squared.", square=request.seed**2), [], {new_model_id(): TrialModel()}
    )


KIND = Kind("trial", "Squares the seed.", TrialRequest, TrialResult, lambda inputs, request: None, run)
