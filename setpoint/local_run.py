"""What `setpoint run` adds to a job: a request from a file, files to write, printing and an exit code."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from setpoint.analysis import Analysis, check_tables_path
from setpoint.commands.common import BadInput
from setpoint.job import Job
from setpoint.local_files import read_request, stored_model
from setpoint.model import Model
from setpoint.models_core.domain.notices import InputError
from setpoint.terminal import plain, progress_bar, reader_may_leave, show_error, show_json, show_result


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
        try:
            self._check_outputs()
            content = read_request(self.request)
            reading = dict(pair.partition("=")[::2] for pair in self.reading)
            return self._analyse(Job.checked(self.kind, self.table, self._model(content), content, reading))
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
        if self.tables:
            check_tables_path(self.tables)

    def _model(self, content: dict[str, Any]) -> Model | None:
        if self.model:
            return Model.read(self.model)
        if not content.get("model_id"):
            return None
        return stored_model(str(content["model_id"]), self.data_dir, "a saved model with --model")

    def _analyse(self, job: Job) -> int:
        try:
            with progress_bar(self.kind) as progress:
                analysis = job.run(self.cores, progress)
        except InputError as error:
            show_error(f"The analysis failed ({error.code}): {error.detail}")
            if self.as_json:
                with reader_may_leave():
                    show_json(job.failure(error))
            return 1
        # The files come first, and neither they nor the answer are lost if the other fails.
        try:
            self._write(analysis)
        finally:
            with reader_may_leave():
                if self.as_json:
                    show_json(analysis.record)
                else:
                    show_result(analysis.result, analysis.notices)
        return 0

    def _write(self, analysis: Analysis[Any, Any]) -> None:
        if self.report:
            analysis.save_report(self.report)
        if self.tables:
            analysis.save_tables(self.tables)
        if self.save_model:
            _save_models(self.save_model, list(analysis.models.values()))


def _save_models(path: Path, models: list[Model]) -> None:
    """Where there is one for each response, they are numbered in the responses' order."""
    if not models:
        raise BadInput("This analysis made no model, so --save-model wrote nothing.")
    for number, model in enumerate(models, 1):
        model.save(path.with_stem(f"{path.stem}-{number}") if len(models) > 1 else path)
