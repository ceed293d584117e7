"""Accepts an analysis: checks what needs no computing, commits the job, and only then publishes its id."""

import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection

from setpoint.models_core.analyses.kind import Kind, Request
from setpoint.models_core.domain.notices import InputError
from setpoint.services.dispatch import Dispatcher
from setpoint.services.documents import parse
from setpoint.services.errors import NotFound
from setpoint.services.helpers import Helpers
from setpoint.services.logs import log
from setpoint.services.records import Provenance, versions
from setpoint.services.settings import Queue, Settings
from setpoint.services.store import analyses, datasets, models, webhooks
from setpoint.services.store.audit import Caller
from setpoint.services.store.database import Database
from setpoint.services.store.datasets import DatasetSummary
from setpoint.services.store.idempotency import Submission
from setpoint.services.store.sources import read_sources
from setpoint.services.tasks import load_inputs
from setpoint.services.webhooks import require_listed

# Far beyond any designed experiment: with more, even a quick kind may take minutes.
_MOST_QUICK_ROWS = 2000
_MOST_CELLS_OPENED_HERE = 1_000_000


@dataclass(frozen=True)
class Order:
    """A request that has been read, but not yet checked against its data."""

    kind: Kind[Any, Any]
    request: Request
    submission: Submission
    webhook: str | None
    dataset: DatasetSummary | None

    @property
    def queue(self) -> Queue:
        many_rows = self.dataset is not None and self.dataset.row_count > _MOST_QUICK_ROWS
        return "long" if self.kind.long or many_rows else "quick"

    @property
    def needs_helper(self) -> bool:
        """A large table is opened in a child, where time and memory are limited."""
        dataset = self.dataset
        return dataset is not None and dataset.row_count * dataset.column_count > _MOST_CELLS_OPENED_HERE


@dataclass(frozen=True)
class Intake:
    settings: Settings
    database: Database
    dispatcher: Dispatcher
    helpers: Helpers

    def read(
        self,
        kind: Kind[Any, Any],
        body: bytes,
        caller: Caller,
        idempotency_key: str | None,
        webhook: str | None,
    ) -> Order:
        request, dataset = parse(kind.request, body), None
        # The same request, whatever its spacing and the order of its keys.
        content = json.dumps(
            [kind.name, request.model_dump(mode="json", exclude_unset=True), webhook], sort_keys=True
        )
        if (dataset_id := request.sources()[0]) is not None:
            # A repeated POST is answered even if its dataset has since been deleted.
            with suppress(NotFound), self.database.reading() as connection:
                dataset = datasets.summary(connection, dataset_id)
        return Order(
            kind, request, Submission(caller, idempotency_key, (content.encode(),)), webhook, dataset
        )

    def accept(self, order: Order) -> str:
        """The id of the analysis."""
        return order.submission.earlier_id(self.database) or self._queue(order, self._check(order))

    def _check(self, order: Order) -> Provenance:
        if order.webhook is not None:
            require_listed(order.webhook, self.settings.webhook_hosts)
        kind, request = order.kind, order.request
        model_id, sources = self._gather(request)
        if order.needs_helper:
            about = json.dumps({"kind": kind.name, "model_id": model_id}).encode()
            document = request.model_dump_json(exclude_unset=True).encode()
            self.helpers.call("setpoint.services.tasks:check_analysis", about, document, *sources)
        else:
            kind.check(load_inputs(*sources, model_id), request)
        sha256 = order.dataset.sha256 if order.dataset else None
        return Provenance(data_sha256=sha256, model_id=model_id, seed=request.seed, versions=versions())

    def _gather(self, request: Request) -> tuple[str | None, tuple[bytes, bytes]]:
        dataset_id, reference = request.sources()
        try:
            with self.database.reading() as connection:
                # A name is resolved now, so that moving it cannot change a job that waits.
                model_id = None if reference is None else models.resolve(connection, reference)
                return model_id, read_sources(connection, dataset_id, model_id)
        except NotFound as error:
            # The fault is in the body, not in the address.
            raise InputError(error.code, error.detail) from None

    def _queue(self, order: Order, provenance: Provenance) -> str:
        caller, kind = order.submission.caller, order.kind.name

        def create(connection: Connection, id: str) -> None:
            analyses.require_room(connection, caller, self.settings.max_queued_jobs)
            analyses.add(connection, caller, id, kind, order.request, order.queue, provenance)
            if order.webhook is not None:
                webhooks.add(connection, id, order.webhook)

        id = order.submission.create_once(self.database, create)
        self.dispatcher.publish(id, order.queue)
        log("job_queued", job_id=id, kind=kind, queue=order.queue)
        return id
