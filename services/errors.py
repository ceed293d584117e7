"""Refusals other than plain bad input. Each has a stable code and a detail that names the remedy."""

from setpoint.models_core.domain.notices import InputError


class NotFound(InputError):
    def __init__(self, what: str, reference: str) -> None:
        super().__init__(f"{what}_not_found", f"There is no {what} '{reference}'. It may have been deleted.")


class Conflict(InputError):
    """The request is sound, but the present state does not allow it."""


class Busy(InputError):
    """The same request will be accepted later."""


class SetupError(Exception):
    """The operator must change something before the command can run."""
