"""One analysis in this process, checked, run and recorded as in the service. Python and the command line share it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path
from typing import Any, Self
from uuid import uuid4

import polars as pl
import scipy.special  # noqa: F401 (loads SciPy's own BLAS, which the thread limit would otherwise miss)
from threadpoolctl import ThreadpoolController

from setpoint.analysis import Analysis
from setpoint.model import Model
from setpoint.models_core.analyses.catalogue import KIND_NAMES, load_kind
from setpoint.models_core.analyses.file_units import with_file_units
from setpoint.models_core.analyses.kind import Inputs, Kind, Request
from setpoint.models_core.domain.notices import InputError, Notice, find_name, ranked
from setpoint.models_core.domain.parallel import using_cores
from setpoint.models_core.domain.progress import Progress
from setpoint.python_values import FilePath, Frame, as_json, as_parquet
from setpoint.services import records
from setpoint.services.documents import validated
from setpoint.services.parquet import table_hash
from setpoint.services.tables import ReadOptions, TableLimits, read_frame, to_table
from setpoint.services.tables.parsed import RawTable

# Finding the loaded libraries takes as long as a small job's fit.
_THREAD_POOLS = ThreadpoolController()


@dataclass(frozen=True)
class Job:
    kind: Kind[Any, Any]
    request: Request
    inputs: Inputs
    frame: pl.DataFrame | None
    table_notices: list[Notice]
    model: Model | None
    started: datetime = field(default_factory=lambda: datetime.now(UTC))

    @classmethod
    def checked(
        cls,
        kind_name: str,
        table: FilePath | Frame | None,
        model: Model | None,
        content: Mapping[str, Any],
        reading: Mapping[str, object],
    ) -> Self:
        """Raises InputError for whatever can be seen without computing."""
        kind = load_kind(KIND_NAMES[find_name(kind_name.replace("_", "-"), list(KIND_NAMES), "kind")])
        request = _request(kind, content, None if table is None else _name_of(table), model)
        frame, read = (None, None) if table is None else _read(table, reading)
        inputs = Inputs(
            None if frame is None or read is None else to_table(frame, read.columns),
            model.stored if model else None,
            model.id if model else None,
        )
        kind.check(inputs, with_file_units(request, inputs))
        return cls(kind, request, inputs, frame, read.notices if read else [], model)

    def run(self, cores: int, progress: Progress) -> Analysis[Any, Any]:
        # The service's children have one BLAS thread, and the last digits depend on the number.
        with _THREAD_POOLS.limit(limits=1), using_cores(cores):
            outcome = self.kind.run(self.inputs, with_file_units(self.request, self.inputs), progress)
        result, given = outcome.result, {self.model.id: self.model} if self.model else {}
        models = {id: Model(id, stored) for id, stored in outcome.models.items()} or given
        sole = next(iter(models.values())) if len(models) == 1 else None
        record = self._record(
            outcome.notices, status="succeeded", progress=1, result=result, summary=result.summary
        )
        model = models.get(result.model_id) if hasattr(result, "model_id") else sole
        return Analysis(result, model, models, record, self.request.sources()[0])

    def failure(self, error: InputError) -> records.Analysis:
        return self._record([], status="failed", progress=0, error=records.Failure.of(error))

    def _record(self, notices: list[Notice], **ending: Any) -> records.Analysis:
        return records.Analysis(
            id=uuid4().hex,
            kind=self.kind.name,
            labels=self.request.labels,
            request=self.request.model_dump(mode="json", exclude_unset=True),
            notices=ranked([*self.table_notices, *notices]),
            provenance=records.Provenance(
                data_sha256=None if self.frame is None else table_hash(self.frame),
                model_id=self.inputs.model_id,
                seed=self.request.seed,
                versions=records.versions(),
            ),
            attempts=1,
            created_at=self.started,
            started_at=self.started,
            finished_at=datetime.now(UTC),
            **ending,
        )


def _request(
    kind: Kind[Any, Any], content: Mapping[str, Any], table_name: str | None, model: Model | None
) -> Request:
    """The table's name and the model's id stand where the service has the ids of what it stores."""
    content = as_json(content)
    sources = (
        ("dataset", table_name, "table", "Give the data as a file or a frame, after the kind"),
        ("model_id", model.id if model else None, "model", "Give the model itself"),
    )
    for name, source, what, remedy in sources:
        if source is None:
            if content.get(name):
                raise InputError("invalid_request", f"{remedy}; `{name}` names what the service stores.")
        elif name in kind.request.model_fields:
            content[name] = source
        else:
            raise InputError("invalid_request", f"{kind.name} takes no {what}. Leave it out.")
    return validated(kind.request, content)


def _name_of(table: FilePath | Frame) -> str:
    return Path(table).name[-100:] if isinstance(table, str | PathLike) else "data frame"


def _read(table: FilePath | Frame, reading: Mapping[str, object]) -> tuple[pl.DataFrame, RawTable]:
    """A frame goes the way of an uploaded Parquet file, so its cells are understood as the service would."""
    options = validated(
        ReadOptions,
        {name: value if isinstance(value, list) else str(value) for name, value in reading.items()},
        strict=False,
    )
    data = Path(table).read_bytes() if isinstance(table, str | PathLike) else as_parquet(table)
    return read_frame(data, options, TableLimits())
