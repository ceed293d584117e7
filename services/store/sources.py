"""What an analysis reads."""

from sqlalchemy import Connection

from setpoint.services.spool import Payload
from setpoint.services.store import datasets, models

Sources = tuple[Payload, Payload, Payload]


def read_sources(connection: Connection, dataset_id: str | None, model_id: str | None) -> Sources:
    """The dataset's details and table, and the model; an empty byte string where there is none."""
    return (
        b"" if dataset_id is None else datasets.details(connection, dataset_id),
        b"" if dataset_id is None else datasets.table(connection, dataset_id),
        b"" if model_id is None else models.document(connection, model_id),
    )
