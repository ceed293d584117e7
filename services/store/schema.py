"""The tables. Times are seconds since 1970; `seq` orders rows for paging.

JSON columns keep their text, and so the order of their keys. Whatever may be large is in `pieces`.
"""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    true,
)

from setpoint.services.store.database import Now

metadata = MetaData()


def _ordered() -> list[Column[Any]]:
    return [Column("seq", BigInteger().with_variant(Integer, "sqlite"), primary_key=True), _created_at()]


def _created_at() -> Column[float]:
    return Column("created_at", Double, nullable=False, default=Now())


def _resource() -> list[Column[Any]]:
    return [
        *_ordered(),
        Column("id", Text, nullable=False, unique=True),
        Column("labels", JSON, nullable=False),
    ]


def _delivery() -> list[Column[Any]]:
    return [
        Column("url", Text, nullable=False),
        Column("status", Text, nullable=False, default="pending"),
        Column("attempts", Integer, nullable=False, default=0),
        Column("due_at", Double, nullable=False, default=Now()),
        Column("receiver", Text, nullable=False, server_default=""),
    ]


def _line(primary_key: bool = False) -> Column[int]:
    owner = ForeignKey("lines.seq", ondelete="CASCADE")
    return Column("line", BigInteger, owner, nullable=False, primary_key=primary_key)


def _place() -> list[Column[Any]]:
    """Where a part stands in its line's order."""
    return [Column("time", Double, nullable=False), Column("arrival", BigInteger, nullable=False)]


datasets = Table(
    "datasets",
    metadata,
    *_resource(),
    Column("name", Text, nullable=False),
    Column("sha256", Text, nullable=False),
    Column("row_count", Integer, nullable=False),
    Column("column_count", Integer, nullable=False),
    Column("blocks", JSON, nullable=False),
)

analyses = Table(
    "analyses",
    metadata,
    *_resource(),
    Column("kind", Text, nullable=False),
    Column("caller", Text, nullable=False),
    Column("dataset_id", Text),
    Column("model_id", Text),
    Column("queue", Text, nullable=False),
    Column("status", Text, nullable=False, default="queued"),
    Column("progress", Double, nullable=False, default=0),
    Column("attempts", Integer, nullable=False, default=0),
    Column("crashes", Integer, nullable=False, default=0),
    Column("published_at", Double),
    Column("started_at", Double),
    Column("lease_until", Double),
    Column("finished_at", Double),
    Column("error", JSON),
    Column("summary", Text),
    Column("provenance", JSON, nullable=False),
    Column("checked", Boolean, nullable=False, server_default=true()),
    Column("worker_id", Text),
    Index("analyses_by_caller", "caller", "queue", "started_at"),
    Index("analyses_by_status", "status", "queue"),
)

models = Table(
    "models",
    metadata,
    *_resource(),
    Column("analysis_id", Text, nullable=False),
    Column("type", Text, nullable=False),
    Column("used_at", Double),
    Index("models_by_analysis", "analysis_id"),
)

studies = Table(
    "studies",
    metadata,
    *_resource(),
    Column("name", Text, nullable=False),
    Column("revision", Integer, nullable=False),
    Column("updated_at", Double, nullable=False),
    Column("definition", JSON, nullable=False),
)

study_datasets, study_analyses = (
    Table(
        f"study_{members}",
        metadata,
        Column("study_id", Text, ForeignKey("studies.id", ondelete="CASCADE"), primary_key=True),
        Column("member_id", Text, ForeignKey(f"{members}.id", ondelete="CASCADE"), primary_key=True),
        Index(f"study_{members}_by_member", "member_id"),
    )
    for members in ("datasets", "analyses")
)

pieces = Table(
    "pieces",
    metadata,
    Column("owner_id", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("position", Integer, primary_key=True, autoincrement=False),
    Column("data", LargeBinary, nullable=False),
)

heartbeats = Table(
    "heartbeats",
    metadata,
    Column("id", Text, primary_key=True),
    Column("queue", Text),
    Column("seen_at", Double, nullable=False),
)

model_names = Table(
    "model_names",
    metadata,
    *_ordered(),
    Column("name", Text, nullable=False, unique=True),
    Column("model_id", Text, ForeignKey("models.id"), nullable=False),
)

# An index of the resources' labels, each as "key:value".
tags = Table(
    "tags",
    metadata,
    Column("resource_id", Text, primary_key=True),
    Column("tag", Text, primary_key=True),
    Index("tags_by_tag", "tag"),
)

webhooks = Table(
    "webhooks",
    metadata,
    Column("analysis_id", Text, ForeignKey("analyses.id", ondelete="CASCADE"), primary_key=True),
    *_delivery(),
    Index("webhooks_by_status", "status"),
)

# It ends with the present state, as a checkpoint does. `revision` is new after each change.
lines = Table(
    "lines",
    metadata,
    *_ordered(),
    Column("name", Text, nullable=False, unique=True),
    Column("model_id", Text, ForeignKey("models.id"), nullable=False),
    Column("revision", Text, nullable=False),
    Column("simulated", Boolean, nullable=False),
    Column("webhook", Text),
    Column("part_count", BigInteger, nullable=False, default=0),
    Column("uncounted", BigInteger, nullable=False, default=0),
    Column("last_part_at", Double),
    Column("settings", LargeBinary, nullable=False),
    Column("standing", JSON, nullable=False),
    Column("counted", BigInteger, nullable=False),
    *_place(),
    Column("state", LargeBinary, nullable=False),
)

line_parts = Table(
    "line_parts",
    metadata,
    _line(primary_key=True),
    Column("id", Text, primary_key=True),
    *_place(),
    _created_at(),
    Column("content", Text, nullable=False),
    Column("reading", Text),
    Index("line_parts_in_order", "line", "time", "arrival"),
)

# A line's state after its first `counted` parts, and the place of the last of them.
line_checkpoints = Table(
    "line_checkpoints",
    metadata,
    _line(primary_key=True),
    Column("counted", BigInteger, primary_key=True, autoincrement=False),
    *_place(),
    Column("state", LargeBinary, nullable=False),
)

line_alarms = Table(
    "line_alarms",
    metadata,
    *_ordered(),
    _line(),
    *_place(),
    Column("model_id", Text, nullable=False),
    Column("code", Text, nullable=False),
    Column("content", JSON, nullable=False),
    Column("announced", Boolean, nullable=False),
    Column("superseded", Boolean, nullable=False, default=False),
    Index("line_alarms_in_order", "line", "superseded", "time", "arrival"),
)

line_webhooks = Table(
    "line_webhooks",
    metadata,
    Column("id", Text, primary_key=True),
    _line(),
    Column("event", Text, nullable=False),
    *_delivery(),
    Index("line_webhooks_by_status", "status"),
)

api_keys = Table(
    "api_keys",
    metadata,
    Column("name", Text, primary_key=True),
    _created_at(),
    Column("sha256", Text, nullable=False, unique=True),
    Column("read_only", Boolean, nullable=False),
    Column("revoked_at", Double),
)

idempotency_keys = Table(
    "idempotency_keys",
    metadata,
    Column("caller", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    _created_at(),
    Column("fingerprint", Text, nullable=False),
    Column("resource_id", Text, nullable=False),
    Index("idempotency_keys_by_age", "created_at"),
)

# Triggers made by the migration refuse every UPDATE and DELETE.
audit_log = Table(
    "audit_log",
    metadata,
    *_ordered(),
    Column("caller", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("subject", Text, nullable=False),
    Column("detail", Text),
    Column("request_id", Text),
    Index("audit_log_by_subject", "subject"),
)
