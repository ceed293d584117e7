"""Accepts an analysis: children read and check the request; the job is committed, and only then published."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from pydantic_core import from_json, to_json
from sqlalchemy import Connection

from setpoint.models_core.analyses.kind import Kind
from setpoint.models_core.domain.notices import InputError
from setpoint.services.children.child import Overran
from setpoint.services.dispatch import Dispatcher
from setpoint.services.errors import NotFound
from setpoint.services.helpers import Helper
from setpoint.services.logs import log
from setpoint.services.records import Provenance, versions
from setpoint.services.settings import MEGABYTE, Settings
from setpoint.services.spool import Payload, is_small
from setpoint.services.store import analyses, datasets, models, studies, webhooks
from setpoint.services.store.analyses import NewAnalysis
from setpoint.services.store.audit import Caller
from setpoint.services.store.database import Database
from setpoint.services.store.idempotency import Submission
from setpoint.services.store.sources import Sources, read_sources
from setpoint.services.webhooks import require_listed

# Far beyond any designed experiment: with more, even a quick kind may take minutes.
_MOST_QUICK_ROWS = 2000
_SMALL_TABLE_BYTES = 8 * MEGABYTE
# A check that computes for longer is left to the job, where it holds up no request.
_CHECK_SECONDS, _LARGE_CHECK_SECONDS = 2, 20


@dataclass(frozen=True)
class Order:
    """A request that has been read, but not yet checked against its data.

    `earlier_id` is the analysis that the same idempotency key has already made.
    """

    kind: Kind[Any, Any]
    request: Payload
    submission: Submission
    webhook: str | None
    earlier_id: str | None
    is_large: bool
    dataset_id: str | None
    model: str | None
    labels: dict[str, str]
    seed: int


@dataclass(frozen=True)
class Intake:
    settings: Settings
    database: Database
    dispatcher: Dispatcher

    def read(
        self,
        helper: Helper,
        kind: Kind[Any, Any],
        body: Payload,
        caller: Caller,
        idempotency_key: str | None,
        webhook: str | None,
    ) -> Order:
        described, request, content = helper.call(
            "tasks:read_request", kind.name.encode(), body, to_json(webhook)
        )
        about, submission = from_json(bytes(described)), Submission(caller, idempotency_key, (content,))
        is_large = not is_small(request)
        if about["dataset_id"] is not None:
            # A repeated POST is answered even if its dataset has since been deleted.
            with suppress(NotFound), self.database.reading() as connection:
                is_large |= (
                    datasets.block_index(connection, about["dataset_id"]).offsets[-1] > _SMALL_TABLE_BYTES
                )
        return Order(
            kind, request, submission, webhook, submission.earlier_id(self.database), is_large, **about
        )

    def check(self, helper: Helper, order: Order) -> NewAnalysis:
        if order.webhook is not None:
            require_listed(order.webhook, self.settings.webhook_hosts)
        with named_in_the_body(), self.database.reading() as connection:
            # A name is resolved now, so that moving it cannot change a job that waits.
            model_id = None if order.model is None else models.resolve(connection, order.model)
            dataset = None if order.dataset_id is None else datasets.summary(connection, order.dataset_id)
            sources = read_sources(connection, order.dataset_id, model_id)
        checked = _checked_in_time(helper, order, model_id, sources)
        long = (
            order.kind.long or not checked or (dataset is not None and dataset.row_count > _MOST_QUICK_ROWS)
        )
        sha256 = dataset.sha256 if dataset else None
        provenance = Provenance(data_sha256=sha256, model_id=model_id, seed=order.seed, versions=versions())
        return NewAnalysis(
            order.kind.name,
            order.request,
            order.labels,
            order.dataset_id,
            "long" if long else "quick",
            provenance,
            checked,
        )

    def queue(self, order: Order, new: NewAnalysis, study_id: str | None = None) -> str:
        """The id of the analysis."""
        caller = order.submission.caller

        def create(connection: Connection, id: str) -> None:
            analyses.require_room(connection, caller, self.settings.max_queued_jobs)
            with named_in_the_body():
                analyses.add(connection, caller, id, new)
                if study_id is not None:
                    studies.add_analysis(connection, study_id, id)
            if order.webhook is not None:
                webhooks.add(connection, id, order.webhook)

        id = order.submission.create_once(self.database, create)
        self.dispatcher.publish(id, new.queue)
        log("job_queued", job_id=id, kind=new.kind, queue=new.queue)
        return id


def _checked_in_time(helper: Helper, order: Order, model_id: str | None, sources: Sources) -> bool:
    """Raises what the kind's check finds. False if it was stopped for taking too long."""
    about = to_json({"kind": order.kind.name, "model_id": model_id})
    seconds = _LARGE_CHECK_SECONDS if order.is_large else _CHECK_SECONDS
    try:
        helper.call("tasks:check_analysis", about, order.request, *sources, cpu_seconds=seconds)
    except Overran:
        return False
    return True


@contextmanager
def named_in_the_body() -> Iterator[None]:
    """What is missing is then a fault of the request, not of its address."""
    try:
        yield
    except NotFound as error:
        raise InputError(error.code, error.detail) from None
