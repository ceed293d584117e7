"""A kind that misbehaves on request."""

import os
import time
from pathlib import Path
from typing import Literal

from setpoint.models_core.analyses.kind import Kind, Outcome, Result, Sheet, TableRequest
from setpoint.models_core.domain.model import Prediction, PredictResult, StoredModel, new_model_id
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.progress import silent


class TrialRequest(TableRequest):
    act: Literal["sleep", "spin", "hog", "crash", "refuse", "raise"] = "sleep"
    seconds: float = 0
    # Each start appends the computing process's id to this file.
    journal: str | None = None
    # While this file exists, the job does not end.
    hold: str | None = None
    # Comes back in the result.
    padding: str = ""
    # The check computes for so many seconds, and then refuses.
    refuse_after: float | None = None
    new_model_id: str | None = None


class TrialResult(Result):
    square: int
    padding: str

    def sheets(self):
        return [Sheet("Square", ["square"], [[self.square]])]


class TrialModel(StoredModel):
    type: Literal["trial"] = "trial"

    def describe(self):
        raise NotImplementedError

    def predict(self, request):
        """The first point says what to do, as a request would."""
        point = dict(request.points[0])
        risk = point.pop("risk", None)
        perform(TrialRequest(**point), silent)
        return PredictResult(predictions=[Prediction(extrapolated=False, risk=risk)], notices=[])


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


def perform(request, progress):
    if request.journal:
        with Path(request.journal).open("a") as journal:
            journal.write(f"{os.getpid()}\n")
    print("A library may print at any time.\n", end="")
    progress(0.5)
    misbehave(request.act)
    time.sleep(request.seconds)
    while request.hold and Path(request.hold).exists():
        time.sleep(0.02)


def check(inputs, request):
    if request.refuse_after is not None:
        end = time.process_time() + request.refuse_after
        while time.process_time() < end:
            pass
        raise InputError("refused_by_check", "As asked.")


def run(inputs, request, progress):
    perform(request, progress)
    return Outcome(
        TrialResult(summary="Squared.", square=request.seed**2, padding=request.padding),
        [],
        {request.new_model_id or new_model_id(): TrialModel()},
    )


KIND = Kind("trial", "Squares the seed.", TrialRequest, TrialResult, check, run)
