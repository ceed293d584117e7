"""Studies: what is known of one process problem, with the datasets and analyses that belong to it."""

from datetime import datetime
from typing import Any

from pydantic import Field
from sqlalchemy import Connection, Select, Table, exists, insert, select, update

from setpoint.models_core.analyses.kind import Labels
from setpoint.models_core.ctq.options import MAX_COLUMNS, OutcomeSpec
from setpoint.models_core.domain.constraints import MAX_CONSTRAINTS, Constraint
from setpoint.models_core.domain.factors import MAX_FACTORS, FactorSpec
from setpoint.models_core.domain.layout import RowOptions
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.responses import MAX_RESPONSES
from setpoint.models_core.domain.spec import Name, Record, Setting
from setpoint.models_core.model.response import ModelledResponse
from setpoint.models_core.optimize.region import RegionShape
from setpoint.models_core.predictive.distribution import Prior
from setpoint.models_core.surfaces.methods import ModelSpec
from setpoint.services.errors import Conflict, NotFound
from setpoint.services.records import AnalysisSummary
from setpoint.services.store import audit, resources
from setpoint.services.store.analyses import AnalysisPage
from setpoint.services.store.audit import Caller
from setpoint.services.store.database import Now
from setpoint.services.store.datasets import DatasetPage, DatasetSummary
from setpoint.services.store.resources import Page, PageRequest, require, select_fields
from setpoint.services.store.schema import analyses, datasets, studies, study_analyses, study_datasets


class StudyDefinition(RowOptions):
    """Each field means what it does in a request. All may be left for later."""

    name: str = Field("Study", min_length=1, max_length=200, description="Shown in lists.")
    labels: Labels = Field(default_factory=dict, description="Your own tags, to filter lists by.")
    dataset: str | None = Field(None, max_length=100, description="The runs so far.")
    model_id: str | None = Field(None, max_length=100, description="A stored model, in place of `dataset`.")
    production: str | None = Field(None, max_length=100, description="A dataset of later production rows.")
    factors: list[FactorSpec] = Field(default_factory=list, max_length=MAX_FACTORS)
    responses: list[ModelledResponse] = Field(default_factory=list, max_length=MAX_RESPONSES)
    constraints: list[Constraint] = Field(default_factory=list, max_length=MAX_CONSTRAINTS)
    outcome: OutcomeSpec | None = None
    exclude: list[Name] = Field(default_factory=list, max_length=MAX_COLUMNS)
    model: ModelSpec | None = None
    prior: Prior | None = None
    region: RegionShape | None = None
    seed: int = Field(0, ge=0, lt=2**32)
    setting: Setting | None = Field(None, max_length=MAX_FACTORS, description="The setting chosen so far.")
    question: str | None = Field(None, max_length=100, description="The kind that was chosen last.")
    options: dict[str, dict[str, Any]] = Field(
        default_factory=dict,
        description="By kind, the options that only it takes. They are checked when it is run.",
        examples=[{"window": {"min_probability": 0.95}}],
    )


class StudySummary(Record):
    id: str
    name: str
    labels: dict[str, str]
    revision: int = Field(description="Rises with each change.")
    created_at: datetime
    updated_at: datetime


class Study(StudySummary):
    definition: StudyDefinition


class StudyPage(Page[StudySummary]):
    """Studies, newest first."""


def add(connection: Connection, caller: Caller, id: str, definition: StudyDefinition) -> None:
    resources.add(connection, studies, id, definition.labels, revision=1, **_columns(definition))
    _add_datasets(connection, id, definition, set())
    audit.record(connection, caller, "study.created", id, definition.name)


def change(
    connection: Connection, caller: Caller, id: str, definition: StudyDefinition, revision: int | None
) -> Study:
    """With `revision`, only if nobody has changed it since."""
    resources.lock(connection, studies, "study", id)
    earlier = find(connection, id)
    if revision not in (None, earlier.revision):
        raise Conflict("study_changed", "This study was changed elsewhere meanwhile. Open it again.")
    values = _columns(definition) | {"revision": earlier.revision + 1}
    connection.execute(update(studies).filter_by(id=id).values(values))
    resources.relabel(connection, studies, id, definition.labels)
    _add_datasets(connection, id, definition, _dataset_ids(earlier.definition))
    audit.record(connection, caller, "study.changed", id, definition.name)
    return find(connection, id)


def find(connection: Connection, id: str) -> Study:
    return Study(**require(connection, select_fields(studies, Study).filter_by(id=id), "study", id)._asdict())


def page(connection: Connection, wanted: PageRequest, dataset: str | None, analysis: str | None) -> StudyPage:
    query = select_fields(studies, StudySummary)
    for links, member in ((study_datasets, dataset), (study_analyses, analysis)):
        if member is not None:
            query = query.where(studies.c.id.in_(select(links.c.study_id).filter_by(member_id=member)))
    return StudyPage.read(connection, studies, query, wanted)


def analysis_page(connection: Connection, id: str, wanted: PageRequest) -> AnalysisPage:
    query = select_fields(analyses, AnalysisSummary)
    own = query.where(analyses.c.id.in_(_members(connection, study_analyses, id)))
    return AnalysisPage.read(connection, analyses, own, wanted)


def dataset_page(connection: Connection, id: str, wanted: PageRequest) -> DatasetPage:
    query = select_fields(datasets, DatasetSummary)
    own = query.where(datasets.c.id.in_(_members(connection, study_datasets, id)))
    return DatasetPage.read(connection, datasets, own, wanted)


def add_analysis(connection: Connection, id: str, analysis_id: str) -> None:
    resources.lock(connection, studies, "study", id, shared=True)
    connection.execute(insert(study_analyses).values(study_id=id, member_id=analysis_id))


def remove(connection: Connection, caller: Caller, id: str) -> None:
    resources.remove(connection, studies, "study", id)
    audit.record(connection, caller, "study.deleted", id)


def _columns(definition: StudyDefinition) -> dict[str, Any]:
    stored = definition.model_dump(mode="json", exclude_unset=True)
    return {"name": definition.name, "definition": stored, "updated_at": Now()}


def _dataset_ids(definition: StudyDefinition) -> set[str]:
    return {id for id in (definition.dataset, definition.production) if id is not None}


def _add_datasets(connection: Connection, id: str, definition: StudyDefinition, earlier: set[str]) -> None:
    """One that it had `earlier` may have been deleted, which must not stop other changes."""
    for dataset in sorted(_dataset_ids(definition) - earlier):
        try:
            resources.lock(connection, datasets, "dataset", dataset, shared=True)
        except NotFound as error:
            raise InputError(error.code, error.detail) from None
        link = {"study_id": id, "member_id": dataset}
        if not connection.scalar(select(exists(select(study_datasets).filter_by(**link)))):
            connection.execute(insert(study_datasets).values(link))


def _members(connection: Connection, links: Table, id: str) -> Select[Any]:
    require(connection, select(studies.c.id).filter_by(id=id), "study", id)
    return select(links.c.member_id).filter_by(study_id=id)
