"""The children that work while a request waits, apart from the job queue."""

from setpoint.models_core.domain.notices import InputError
from setpoint.services.children.child import Allowance, ChildDied
from setpoint.services.children.pool import ChildPool
from setpoint.services.settings import Settings

_TRIES = 2


class Helpers:
    def __init__(self, settings: Settings) -> None:
        self.pool = ChildPool(settings.helpers, "setpoint.services.warm_up:for_uploads")
        self._allowance = Allowance(settings.max_helper_seconds, settings.max_memory_mb)

    def call(self, function: str, *arguments: bytes) -> list[bytes]:
        for _ in range(_TRIES):
            try:
                with self.pool.borrow() as child:
                    return child.call(function, arguments, self._allowance)
            except ChildDied:
                continue
        raise InputError(
            "crashed",
            "The process that read this input crashed. It may be damaged or too large: save it anew.",
        )
