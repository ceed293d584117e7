"""Connects, and has SQLAlchemy compile a job's statements, so that the first job waits for neither."""

from contextlib import suppress

from models_core.analyses.kind import Request
from services.errors import NotFound
from services.records import Provenance, versions
from services.store import analyses, jobs, models
from services.store.audit import Caller
from services.store.database import OUTAGES, Database
from services.store.resources import new_id
from services.store.sources import read_sources


def rehearse(database: Database) -> None:
    """Takes a blank job from start to end, in a transaction that is rolled back."""
    id, caller = new_id(), Caller("(rehearsal)")
    provenance = Provenance(data_sha256=None, model_id=None, seed=0, versions=versions())
    with suppress(*OUTAGES), database.writing() as connection:
        analyses.require_room(connection, caller, most=1)
        analyses.add(connection, caller, id, "blank", Request(), "quick", provenance)
        job = jobs.claim(connection, id, "quick", lease_seconds=1)
        assert job
        with suppress(NotFound):
            read_sources(connection, id, None)
        jobs.succeed(connection, job, summary="", result="{}", notices="[]")
        models.add(connection, id, {}, id, type="blank", document="{}")
        analyses.unfinished_among(connection, {id})
        analyses.find(connection, "blank", id)
        connection.rollback()
