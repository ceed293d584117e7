"""Turns an uploaded file into a dataset. A child reads it: a tiny workbook can exhaust a reader."""

from dataclasses import asdict, dataclass

from pydantic_core import from_json, to_json

from setpoint.services.helpers import Helpers
from setpoint.services.settings import Settings
from setpoint.services.store import datasets
from setpoint.services.store.audit import Caller
from setpoint.services.store.database import Database
from setpoint.services.store.datasets import Dataset
from setpoint.services.store.idempotency import Submission
from setpoint.services.tables import ReadOptions


@dataclass(frozen=True)
class Upload:
    """With `parent_id`, the rows go below that dataset's, whose name and labels are the defaults."""

    data: bytes
    options: ReadOptions
    name: str | None
    labels: dict[str, str]
    parent_id: str | None = None


@dataclass(frozen=True)
class Uploads:
    settings: Settings
    database: Database
    helpers: Helpers

    def accept(self, upload: Upload, caller: Caller, idempotency_key: str | None) -> Dataset:
        about = to_json([upload.options, upload.name, sorted(upload.labels.items()), upload.parent_id])
        submission = Submission(caller, idempotency_key, (about, upload.data))
        id = submission.earlier_id(self.database) or self._store(upload, submission)
        with self.database.reading() as connection:
            return datasets.find(connection, id)

    def _store(self, upload: Upload, submission: Submission) -> str:
        file = (upload.data, to_json(upload.options), to_json(asdict(self.settings.table_limits)))
        if upload.parent_id is None:
            name, labels = upload.name or "dataset", upload.labels
            description, parquet = self.helpers.call("setpoint.services.tasks:read_upload", *file)
        else:
            with self.database.reading() as connection:
                parent = datasets.find(connection, upload.parent_id)
                earlier = (datasets.parquet(connection, parent.id), to_json(parent.columns))
            name, labels = upload.name or parent.name, parent.labels | upload.labels
            description, parquet = self.helpers.call("setpoint.services.tasks:append_upload", *file, *earlier)
        table = from_json(description) | {"parquet": parquet}
        return submission.create_once(
            self.database,
            lambda connection, id: datasets.add(connection, submission.caller, id, name, labels, **table),
        )
