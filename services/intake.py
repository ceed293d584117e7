"""Accepts an analysis: checks what needs no computing, commits the job, and only then publishes its id."""

import json
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection

from models_core.analyses.kind import Inputs, Kind, Request
from models_core.domain.notices import InputError
from services.dispatch import Dispatcher
from services.documents import parse
from services.errors import NotFound
from services.logs import log
from services.records import Provenance, versions
from services.settings import Queue, Settings
from services.store import analyses, datasets, models, webhooks
from services.store.audit import Caller
from services.store.database import Database
from services.store.idempotency import Submission
from services.store.sources import read_sources
from services.tasks import load_inputs
from services.webhooks import require_listed

# Far beyond any designed experiment: with more, even a quick kind may take minutes.
_MOST_QUICK_ROWS = 2000


@dataclass(frozen=True)
class Intake:
    settings: Settings
    database: Database
    dispatcher: Dispatcher

    def accept(
        self,
        kind: Kind[Any, Any],
        body: bytes,
        caller: Caller,
        idempotency_key: str | None,
        webhook: str | None,
    ) -> str:
        """The id of the analysis."""
        request = parse(kind.request, body)
        # The same request, whatever its spacing and the order of its keys.
        content = json.dumps(
            [kind.name, request.model_dump(mode="json", exclude_unset=True), webhook], sort_keys=True
        )
        submission = Submission(caller, idempotency_key, (content.encode(),))
        return submission.earlier_id(self.database) or self._queue(kind, request, submission, webhook)

    def _queue(
        self, kind: Kind[Any, Any], request: Request, submission: Submission, webhook: str | None
    ) -> str:
        if webhook is not None:
            require_listed(webhook, self.settings.webhook_hosts)
        inputs, provenance = self._gather(request)
        kind.check(inputs, request)
        large = inputs.table is not None and inputs.table.row_count > _MOST_QUICK_ROWS
        queue: Queue = "long" if kind.long or large else "quick"

        def create(connection: Connection, id: str) -> None:
            analyses.require_room(connection, submission.caller, self.settings.max_queued_jobs)
            analyses.add(connection, submission.caller, id, kind.name, request, queue, provenance)
            if webhook is not None:
                webhooks.add(connection, id, webhook)

        id = submission.create_once(self.database, create)
        self.dispatcher.publish(id, queue)
        log("job_queued", job_id=id, kind=kind.name, queue=queue)
        return id

    def _gather(self, request: Request) -> tuple[Inputs, Provenance]:
        dataset_id, reference = request.sources()
        try:
            with self.database.reading() as connection:
                # A name is resolved now, so that moving it cannot change a job that waits.
                model_id = None if reference is None else models.resolve(connection, reference)
                sha256 = None if dataset_id is None else datasets.summary(connection, dataset_id).sha256
                parquet, model = read_sources(connection, dataset_id, model_id)
        except NotFound as error:
            # The fault is in the body, not in the address.
            raise InputError(error.code, error.detail) from None
        provenance = Provenance(data_sha256=sha256, model_id=model_id, seed=request.seed, versions=versions())
        return load_inputs(parquet, model, model_id), provenance
