"""The children that work while a request waits, apart from the job queue."""

import math
import time
from dataclasses import dataclass, field
from threading import Event

from setpoint.models_core.domain.notices import InputError
from setpoint.services.children.child import Allowance, ChildDied
from setpoint.services.children.pool import ChildPool
from setpoint.services.settings import Settings
from setpoint.services.spool import Payload

# Beside the operator's helpers, for work on small inputs, which must not wait behind uploads.
BRIEF_HELPERS = 2
# One for calls that are known to be quick, and one for those that may not be.
PREDICTING_HELPERS = 2
# For recipes and a few parts at a time, which a running line waits for.
LINE_HELPERS = 2

_TRIES = 2
# Starting a new child costs more than finishing a call that is this short.
_GRACE_SECONDS = 1.0


class HelperPools:
    def __init__(self, settings: Settings) -> None:
        self.general = ChildPool(settings.helpers + BRIEF_HELPERS, "setpoint.services.warm_up:for_requests")
        self.predicting = ChildPool(
            PREDICTING_HELPERS + LINE_HELPERS, "setpoint.services.warm_up:for_predictions", urgent=True
        )

    def close(self) -> None:
        self.general.close()
        self.predicting.close()


class Abandoned(Exception):
    """Nobody waits for the answer any more."""


@dataclass(frozen=True)
class Helper:
    """One request's use of a pool. Setting `abandoned` kills the child that works for it."""

    pool: ChildPool
    settings: Settings
    abandoned: Event = field(default_factory=Event)

    def call(self, function: str, *arguments: Payload, cpu_seconds: float = math.inf) -> list[Payload]:
        """`function` is `module:name`, within `setpoint.services`."""
        allowance = Allowance(self.settings.max_helper_seconds, self.settings.max_memory_mb, cpu_seconds)
        for _ in range(_TRIES):
            try:
                return self._call(f"setpoint.services.{function}", arguments, allowance)
            except ChildDied:
                continue
        raise InputError(
            "crashed",
            "The process that read this input crashed. It may be damaged or too large: save it anew.",
        )

    def _call(self, function: str, arguments: tuple[Payload, ...], allowance: Allowance) -> list[Payload]:
        with self.pool.borrow() as child:
            if self.abandoned.is_set():
                raise Abandoned
            started = time.monotonic()

            def watch(_: float) -> None:
                if self.abandoned.is_set() and time.monotonic() - started > _GRACE_SECONDS:
                    raise Abandoned

            return child.call(function, arguments, allowance, watch)
