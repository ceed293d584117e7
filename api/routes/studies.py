"""Studies: one stored definition of factors, responses and constraints, with its data and results."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from setpoint.api.context import Context, IdempotencyKey, WithCaller, WithContext, WithLabelledPage
from setpoint.api.openapi import json_body
from setpoint.api.responses import json_response
from setpoint.models_core.domain.notices import InputError
from setpoint.services.documents import parse
from setpoint.services.spool import CHUNK_BYTES, is_small
from setpoint.services.store import studies
from setpoint.services.store.analyses import AnalysisPage
from setpoint.services.store.datasets import DatasetPage
from setpoint.services.store.idempotency import Submission
from setpoint.services.store.studies import Study, StudyDefinition, StudyPage

router = APIRouter(prefix="/v1/studies", tags=["studies"])

Member = Annotated[str | None, Query(max_length=100, description="Only the studies that this belongs to.")]
Revision = Annotated[
    int | None, Query(ge=1, description="Refuse the change unless the study is still at this.")
]


@router.post("", status_code=201, response_model=Study, openapi_extra=json_body(StudyDefinition))
async def create_study(
    request: Request, context: WithContext, caller: WithCaller, idempotency_key: IdempotencyKey = None
) -> Response:
    """An analysis joins it when it is submitted with `?study=ID`."""
    definition, database = await _definition(request, context), context.service.database
    submission = Submission(caller, idempotency_key, (b"study", definition.model_dump_json().encode()))
    id = await context.as_writer(
        lambda: (
            submission.earlier_id(database)
            or submission.create_once(
                database, lambda connection, id: studies.add(connection, caller, id, definition)
            )
        )
    )
    study = await context.read(studies.find, id)
    return json_response(_as_given(study), 201, {"Location": f"{router.prefix}/{id}"})


@router.get("")
async def list_studies(
    context: WithContext, page: WithLabelledPage, dataset: Member = None, analysis: Member = None
) -> StudyPage:
    return await context.read(studies.page, page, dataset, analysis)


@router.get("/{id}", response_model=Study)
async def get_study(id: str, context: WithContext) -> Response:
    return json_response(_as_given(await context.read(studies.find, id)))


@router.put("/{id}", response_model=Study, openapi_extra=json_body(StudyDefinition))
async def change_study(
    id: str, request: Request, context: WithContext, caller: WithCaller, revision: Revision = None
) -> Response:
    """Replaces the whole definition. Earlier results keep the requests that made them."""
    definition = await _definition(request, context)
    return json_response(_as_given(await context.write(studies.change, caller, id, definition, revision)))


@router.get("/{id}/analyses")
async def list_study_analyses(id: str, context: WithContext, page: WithLabelledPage) -> AnalysisPage:
    """Its plans and results."""
    return await context.read(studies.analysis_page, id, page)


@router.get("/{id}/datasets")
async def list_study_datasets(id: str, context: WithContext, page: WithLabelledPage) -> DatasetPage:
    """Every dataset that it has had."""
    return await context.read(studies.dataset_page, id, page)


@router.delete("/{id}", status_code=204)
async def delete_study(id: str, context: WithContext, caller: WithCaller) -> None:
    """Its datasets and analyses stay, until they are deleted or pruned."""
    await context.write(studies.remove, caller, id)


async def _definition(request: Request, context: Context) -> StudyDefinition:
    async with context.bodies.received(request) as body:
        if not is_small(body):
            raise InputError(
                "study_too_large",
                f"A study's definition may take {CHUNK_BYTES // 1024} KB. Shorten its lists.",
            )
        return parse(StudyDefinition, bytes(body))


def _as_given(study: Study) -> bytes:
    """A default stays unsaid, since stating one can change what a request means."""
    return study.model_dump_json(exclude_unset=True).encode()
