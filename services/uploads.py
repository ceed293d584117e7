"""Turns an uploaded file into a dataset. A child reads it: a tiny workbook can exhaust a reader."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

from pydantic_core import from_json, to_json

from setpoint.models_core.domain.progress import Progress
from setpoint.services.helpers import Helper
from setpoint.services.settings import Settings
from setpoint.services.spool import Payload
from setpoint.services.store import datasets
from setpoint.services.store.audit import Caller
from setpoint.services.store.database import Database
from setpoint.services.store.idempotency import Submission
from setpoint.services.tables import ReadOptions
from setpoint.services.tables.options import DecimalMark


@dataclass(frozen=True)
class Upload:
    """With `parent_id`, the rows go below that dataset's, whose name and labels are the defaults."""

    data: Payload
    options: ReadOptions
    name: str | None
    labels: dict[str, str]
    parent_id: str | None = None


def dataset_json(_: Progress, summary: bytes, details: bytes) -> list[bytes]:
    """Fields that were added since it was stored get their defaults."""
    return [to_json(datasets.Dataset(**from_json(summary), **from_json(details)))]


@dataclass(frozen=True)
class Uploads:
    settings: Settings
    database: Database

    def accept(self, helper: Helper, upload: Upload, caller: Caller, idempotency_key: str | None) -> str:
        """The id of the dataset."""
        about = to_json([upload.options, upload.name, sorted(upload.labels.items()), upload.parent_id])
        submission = Submission(caller, idempotency_key, (about, upload.data))
        return submission.earlier_id(self.database) or self._store(helper, upload, submission)

    def with_numbers(
        self,
        helper: Helper,
        id: str,
        column: str,
        decimal: DecimalMark | None,
        caller: Caller,
        idempotency_key: str | None,
    ) -> str:
        """The id of a new dataset, in which that text column holds numbers."""
        wanted = to_json([column, decimal])
        submission = Submission(caller, idempotency_key, (b"numbers", id.encode(), wanted))
        if made := submission.earlier_id(self.database):
            return made
        parent, earlier = self._stored(id)
        parts = helper.call("tasks:read_as_numbers", wanted, *earlier)
        return self._add(submission, parent.name, parent.labels, parts)

    def _store(self, helper: Helper, upload: Upload, submission: Submission) -> str:
        file = (upload.data, to_json(upload.options), to_json(asdict(self.settings.table_limits)))
        if upload.parent_id is None:
            name, labels = upload.name or "dataset", upload.labels
            parts = helper.call("tasks:read_upload", *file)
        else:
            parent, earlier = self._stored(upload.parent_id)
            name, labels = upload.name or parent.name, parent.labels | upload.labels
            parts = helper.call("tasks:append_upload", *file, *earlier)
        return self._add(submission, name, labels, parts)

    def _stored(self, id: str) -> tuple[datasets.DatasetSummary, list[Payload]]:
        with self.database.reading() as connection:
            return datasets.summary(connection, id), [
                datasets.table(connection, id),
                datasets.details(connection, id),
            ]

    def _add(
        self, submission: Submission, name: str, labels: dict[str, str], parts: Sequence[Payload]
    ) -> str:
        described, details, table = parts
        about = from_json(bytes(described))
        return submission.create_once(
            self.database,
            lambda connection, id: datasets.add(
                connection, submission.caller, id, name, labels, details, table, **about
            ),
        )
