"""One analysis in this process: checked, run and recorded as in the service, with files for a database."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from uuid import uuid4

import click
from pydantic_core import to_json

from setpoint.commands.common import BadInput
from setpoint.local_files import read_options, read_request, saved_model, stored_model
from setpoint.models_core.analyses.catalogue import load_kind
from setpoint.models_core.analyses.kind import Inputs, Kind, Outcome, Request
from setpoint.models_core.domain.model import StoredModel
from setpoint.models_core.domain.notices import InputError, Notice
from setpoint.models_core.domain.parallel import using_cores
from setpoint.services.documents import validated
from setpoint.services.parquet import table_hash
from setpoint.services.records import Analysis, Failure, Provenance, versions
from setpoint.services.tables import ParsedTable, TableLimits, read_table, to_table
from setpoint.terminal import plain, progress_bar, show_error, show_result


@dataclass(frozen=True)
class LocalRun:
    """The fields are the options of `setpoint run`."""

    kind: str
    table: Path | None
    request: Path
    model: Path | None
    as_json: bool
    report: Path | None
    tables: Path | None
    save_model: Path | None
    reading: tuple[str, ...]
    cores: int
    data_dir: Path | None

    def run(self) -> int:
        """The exit code."""
        kind = load_kind(self.kind)
        try:
            self._check_outputs()
            request, parsed = self._request(kind), self._table()
            inputs = Inputs(to_table(parsed.frame) if parsed else None, *self._model(request))
            kind.check(inputs, request)
            return self._analyse(kind, inputs, request, parsed)
        except (InputError, OSError) as error:
            raise BadInput(plain(str(error))) from None

    def _check_outputs(self) -> None:
        """Before the work, so that none is wasted and no input is overwritten."""
        taken = {path.resolve() for path in (self.table, self.request, self.model) if path}
        for path in filter(None, (self.report, self.tables, self.save_model)):
            if not path.parent.is_dir():
                raise BadInput(f"There is no folder {path.parent} to write {path.name} in.")
            if path.resolve() in taken:
                raise BadInput(f"{path} is named twice, and would be overwritten. Choose another name.")
            taken.add(path.resolve())
        if self.tables and self.tables.suffix.lower() not in (".csv", ".xlsx"):
            raise BadInput("--tables takes a file whose name ends in .csv or .xlsx.")

    def _request(self, kind: Kind[Any, Any]) -> Request:
        content = read_request(self.request)
        for field, path, what in (("dataset", self.table, "table"), ("model_id", self.model, "model")):
            if path and field not in kind.request.model_fields:
                raise BadInput(f"{kind.name} takes no {what}. Leave {path} out.")
            if path:
                content[field] = path.name[-100:]
        if content.get("dataset") and not self.table:
            raise BadInput("Give the data as a file, after KIND; `dataset` names an upload to the service.")
        return validated(kind.request, content)

    def _table(self) -> ParsedTable | None:
        return (
            read_table(self.table.read_bytes(), read_options(self.reading), TableLimits())
            if self.table
            else None
        )

    def _model(self, request: Request) -> tuple[StoredModel | None, str | None]:
        _, reference = request.sources()
        if self.model:
            return saved_model(self.model), reference
        return (None, None) if reference is None else stored_model(reference, self.data_dir)

    def _analyse(
        self, kind: Kind[Any, Any], inputs: Inputs, request: Request, parsed: ParsedTable | None
    ) -> int:
        started, notices = datetime.now(UTC), parsed.notices if parsed else []
        outcome, ending = self._compute(kind, inputs, request, notices)
        analysis = Analysis(
            id=uuid4().hex,
            kind=kind.name,
            labels=request.labels,
            request=request.model_dump(mode="json", exclude_unset=True),
            provenance=Provenance(
                data_sha256=table_hash(parsed.frame) if parsed else None,
                model_id=inputs.model_id,
                seed=request.seed,
                versions=versions(),
            ),
            attempts=1,
            created_at=started,
            started_at=started,
            finished_at=datetime.now(UTC),
            **ending,
        )
        if self.as_json:
            click.echo(to_json(analysis, indent=2))
        if analysis.error:
            show_error(f"The analysis failed ({analysis.error.code}): {analysis.error.detail}")
        if outcome is None:
            return 1
        if not self.as_json:
            show_result(outcome.result, analysis.notices)
        self._write(analysis, outcome, inputs)
        return 0

    def _compute(
        self, kind: Kind[Any, Any], inputs: Inputs, request: Request, notices: list[Notice]
    ) -> tuple[Outcome[Any] | None, dict[str, Any]]:
        """The outcome, if any, and the fields of the analysis that say how it ended."""
        try:
            with using_cores(self.cores), progress_bar(kind.name) as progress:
                outcome = kind.run(inputs, request, progress)
        except InputError as error:
            return None, {"status": "failed", "progress": 0, "notices": notices, "error": Failure.of(error)}
        answer = {"result": outcome.result, "summary": outcome.result.summary}
        return outcome, {"status": "succeeded", "progress": 1, "notices": notices + outcome.notices, **answer}

    def _write(self, analysis: Analysis, outcome: Outcome[Any], inputs: Inputs) -> None:
        given = {inputs.model_id: inputs.model} if inputs.model_id and inputs.model else {}
        if self.report:
            from setpoint.services.presenting import report_of

            page = report_of(analysis, self.table.name if self.table else None, given | outcome.models)
            self.report.write_text(page, encoding="utf-8")
        if self.tables:
            from setpoint.services.reports import sheet_csv, sheets_xlsx

            sheets = outcome.result.sheets()
            self.tables.write_bytes(
                sheet_csv(sheets[0]) if self.tables.suffix.lower() == ".csv" else sheets_xlsx(sheets)
            )
        if self.save_model:
            _save_models(self.save_model, list((outcome.models or given).values()))


def _save_models(path: Path, models: list[StoredModel]) -> None:
    """Where there is one for each response, they are numbered in the responses' order."""
    if not models:
        raise BadInput("This analysis made no model, so --save-model wrote nothing.")
    for number, model in enumerate(models, 1):
        target = path.with_stem(f"{path.stem}-{number}") if len(models) > 1 else path
        target.write_text(model.model_dump_json(), encoding="utf-8")
