"""The contract between an analysis kind and whatever runs it."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Generic, TypeVar

from pydantic import Field

from setpoint.models_core.domain.model import ModelDescription, StoredModel
from setpoint.models_core.domain.notices import InputError, Notice, ranked
from setpoint.models_core.domain.progress import Progress
from setpoint.models_core.domain.spec import Cell, Record, Spec
from setpoint.models_core.domain.table import Table
from setpoint.models_core.domain.units import with_unit

Labels = Annotated[
    dict[Annotated[str, Field(min_length=1, max_length=100)], Annotated[str, Field(max_length=200)]],
    Field(max_length=32),
]
_SPELLINGS = {
    "r2": "R²",
    "cv": "CV",
    "rmse": "RMSE",
    "auc": "AUC",
    "vif": "VIF",
    "ks": "KS",
    "f": "F",
    "ppk": "Ppk",
}


class Request(Spec):
    """A kind that reads a table declares `dataset`; one that reads a stored model declares `model_id`."""

    seed: int = Field(0, ge=0, lt=2**32, description="The same seed gives the same numbers.")
    labels: Labels = Field(
        default_factory=dict, description="Your own tags, to filter lists by.", examples=[{"line": "3"}]
    )

    def sources(self) -> tuple[str | None, str | None]:
        """The ids of the dataset and the stored model to load."""
        return getattr(self, "dataset", None), getattr(self, "model_id", None)


class TableRequest(Request):
    dataset: str | None = Field(None, max_length=100, description="Id of an uploaded dataset.")


@dataclass(frozen=True)
class Sheet:
    """A result table, for the terminal, the report and downloads. `units` are those of whole columns."""

    title: str
    columns: list[str]
    rows: list[list[Cell | bool | None]]
    units: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, title: str, records: Iterable[Any], *fields: str) -> "Sheet":
        rows = [[getattr(record, name) for name in fields] for record in records]
        return cls(title, [heading(name) for name in fields], rows)

    @property
    def headings(self) -> list[str]:
        return [with_unit(name, self.units.get(name)) for name in self.columns]

    def beside(self, column: str, name: str, cells: Mapping[str, Cell | None]) -> "Sheet":
        """With a column after `column`, whose `cells` go by each row's first. One that would be empty is left out."""
        at, added = self.columns.index(column) + 1, [cells.get(str(row[0])) for row in self.rows]
        if all(cell is None for cell in added):
            return self
        rows = [[*row[:at], cell, *row[at:]] for row, cell in zip(self.rows, added, strict=True)]
        return replace(self, columns=[*self.columns[:at], name, *self.columns[at:]], rows=rows)


def heading(field_name: str) -> str:
    return " ".join(_SPELLINGS.get(word, word) for word in field_name.split("_"))


class Result(Record):
    summary: str = Field(description="The answer in plain words.")
    units: dict[str, str] = Field(
        default_factory=dict, description="Of the factors and responses that have one."
    )

    def titled(self, name: str) -> str:
        return with_unit(name, self.units.get(name))

    @abstractmethod
    def sheets(self) -> list[Sheet]:
        """The tables that a person would read, the most important first."""


class ProcessResult(Result):
    """A result that stands on a process model, and still explains itself once that is deleted."""

    process: ModelDescription | None = Field(
        None, description="The ranges that were tested, the limits that were used, and how good the model is."
    )


@dataclass(frozen=True)
class Inputs:
    table: Table | None = None
    model: StoredModel | None = None
    model_id: str | None = None

    def require_table(self) -> Table:
        if self.table is None:
            raise InputError("dataset_required", "This analysis needs data: give `dataset`.")
        return self.table


RequestT = TypeVar("RequestT", bound=Request)
ResultT = TypeVar("ResultT", bound=Result)


@dataclass(frozen=True)
class Outcome(Generic[ResultT]):
    """`models` are the new models, by the ids that the result gives them. `notices` are put in order of weight."""

    result: ResultT
    notices: list[Notice] = field(default_factory=list)
    models: dict[str, StoredModel] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.notices[:] = ranked(self.notices)


@dataclass(frozen=True)
class Kind(Generic[RequestT, ResultT]):
    """`check` raises InputError for whatever can be seen without computing; `run` does not rely on it.

    `long` kinds wait in a queue of their own. `heavy_imports` are the modules that `run` imports late,
    which a warm worker loads beforehand.
    """

    name: str
    purpose: str
    request: type[RequestT]
    result: type[ResultT]
    check: Callable[[Inputs, RequestT], object]
    run: Callable[[Inputs, RequestT, Progress], Outcome[ResultT]]
    long: bool = False
    heavy_imports: tuple[str, ...] = ()
