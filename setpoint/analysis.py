"""A finished analysis in a Python caller's hands."""

from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Generic, TypeVar

from setpoint.model import Model
from setpoint.models_core.analyses.kind import ResultT
from setpoint.models_core.domain.notices import InputError, Notice
from setpoint.python_values import FilePath
from setpoint.services import records

ModelT = TypeVar("ModelT", bound=Model | None)


@dataclass(frozen=True, repr=False, eq=False)
class Analysis(Generic[ResultT, ModelT]):
    """`model` is the one that `result` stands on; `models` has each that it names, by id.

    `record` is the analysis object of the HTTP interface, with the request and the provenance.
    """

    result: ResultT
    model: ModelT
    models: dict[str, Model]
    record: records.Analysis
    table_name: str | None

    @property
    def summary(self) -> str:
        return self.result.summary

    @property
    def notices(self) -> list[Notice]:
        return self.record.notices

    def report(self) -> str:
        """One HTML page that needs no network."""
        from setpoint.services.presenting import report_of

        return report_of(
            self.record, self.table_name, {id: model.stored for id, model in self.models.items()}
        )

    def save_report(self, path: FilePath) -> None:
        Path(path).write_text(self.report(), encoding="utf-8")

    def save_tables(self, path: FilePath) -> None:
        """Every table to an .xlsx file, or the first to a .csv file."""
        from setpoint.services.reports import sheet_csv
        from setpoint.services.reports.run_sheets import result_xlsx

        path, result = Path(path), self.result
        check_tables_path(path)
        path.write_bytes(
            sheet_csv(result.sheets()[0]) if path.suffix.lower() == ".csv" else result_xlsx(result, None)
        )

    def __repr__(self) -> str:
        return "\n".join([self.summary, *(each.labelled for each in self.notices)])

    def _repr_html_(self) -> str:
        """For notebooks. A frame of its own keeps the report's styles and scripts apart from theirs."""
        return (
            '<iframe title="Setpoint report" sandbox="allow-scripts allow-downloads" '
            f'style="width: 100%; height: 800px; border: 0" srcdoc="{escape(self.report())}"></iframe>'
        )


def check_tables_path(path: Path) -> None:
    if path.suffix.lower() not in (".csv", ".xlsx"):
        raise InputError(
            "bad_option", f"Tables go to a file whose name ends in .csv or .xlsx, not {path.name}."
        )
