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


class Outage(Exception):
    """Something that the service needs is away or unfit; the same request may succeed later.

    `detail` may be shown to anyone. `cause` may name hosts and users, so it is for the operator alone.
    """

    def __init__(self, code: str, detail: str, cause: object = "") -> None:
        self.code, self.detail, self.cause = code, detail, " ".join(str(cause).split())
        super().__init__(f"{detail} {self.cause}".strip())

    def again(self) -> "Outage":
        """To raise a remembered one, whose traceback would otherwise grow each time."""
        return Outage(self.code, self.detail, self.cause)
