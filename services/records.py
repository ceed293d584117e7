"""An analysis as callers see it, from the service and from the command line alike."""

import platform
from datetime import datetime
from functools import cache
from importlib.metadata import version
from typing import Any, Literal, Self

from pydantic import Field

from setpoint.models_core.domain.notices import InputError, Notice
from setpoint.models_core.domain.spec import Record

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
UNFINISHED: tuple[Status, ...] = ("queued", "running")


class Failure(Record):
    code: str = Field(description="Stable name of the cause.", examples=["time_limit"])
    detail: str = Field(description="The cause in plain words, with the remedy.")

    @classmethod
    def of(cls, error: InputError) -> Self:
        return cls(code=error.code, detail=error.detail)

    @classmethod
    def defect(cls) -> Self:
        return cls(code="internal_error", detail="A fault in Setpoint stopped this. The log has its cause.")


class Provenance(Record):
    """What the numbers came from. The same request on the same data and versions gives the same numbers."""

    data_sha256: str | None = Field(description="Hash of the table as it was read.")
    model_id: str | None = Field(description="The stored model that was used, even if it was given by name.")
    seed: int
    versions: dict[str, str]


class WebhookDelivery(Record):
    url: str
    status: Literal["pending", "delivered", "abandoned"]
    attempts: int


class AnalysisSummary(Record):
    id: str
    kind: str
    status: Status
    progress: float = Field(description="The fraction of the work that is done.")
    labels: dict[str, str]
    dataset_id: str | None = None
    summary: str | None = Field(None, description="The answer in plain words, once it has succeeded.")
    error: Failure | None = None
    created_at: datetime
    started_at: datetime | None = None
    finished_at: datetime | None = None


class Analysis(AnalysisSummary):
    # Each kind's routes narrow `request` and `result` to its own types.
    request: Any
    result: Any = None
    notices: list[Notice] = Field(default_factory=list)
    provenance: Provenance
    attempts: int = Field(description="How often it was started; above 1 only after an interruption.")
    webhook: WebhookDelivery | None = None


class BlockIndex(Record):
    """Where a stored table's blocks lie. `offsets` has each one's start, and then the table's size."""

    rows: int
    offsets: list[int]

    def span(self, start: int, count: int) -> tuple[int, int]:
        """The bytes of the blocks that hold these rows."""
        return self.offsets[start // self.rows], self.offsets[(start + count - 1) // self.rows + 1]


@cache
def versions() -> dict[str, str]:
    packages = ("setpoint", "numpy", "scipy", "scikit-learn")
    return {package: version(package) for package in packages} | {"python": platform.python_version()}
