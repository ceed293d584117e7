"""The first schema. A migration never imports live code, which will have changed by the time it runs."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    _create_data()
    _create_jobs()
    _create_access()
    _make_audit_log_append_only()


def _required(name: str, column_type: Any, *constraints: Any, unique: bool = False) -> sa.Column[Any]:
    return sa.Column(name, column_type, *constraints, nullable=False, unique=unique)


def _ordered() -> list[sa.Column[Any]]:
    return [
        sa.Column("seq", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        _required("created_at", sa.Double),
    ]


def _resource() -> list[sa.Column[Any]]:
    return [*_ordered(), _required("id", sa.Text, unique=True), _required("labels", sa.JSON)]


def _create_data() -> None:
    op.create_table(
        "datasets",
        *_resource(),
        _required("name", sa.Text),
        _required("sha256", sa.Text),
        _required("row_count", sa.Integer),
        _required("column_count", sa.Integer),
        _required("details", sa.JSON),
        _required("parquet", sa.LargeBinary),
    )
    op.create_table(
        "models",
        *_resource(),
        _required("analysis_id", sa.Text),
        _required("type", sa.Text),
        _required("document", sa.Text),
        sa.Index("models_by_analysis", "analysis_id"),
    )
    op.create_table(
        "model_names",
        *_ordered(),
        _required("name", sa.Text, unique=True),
        _required("model_id", sa.Text, sa.ForeignKey("models.id")),
    )
    op.create_table(
        "tags",
        sa.Column("resource_id", sa.Text, primary_key=True),
        sa.Column("tag", sa.Text, primary_key=True),
        sa.Index("tags_by_tag", "tag"),
    )


def _create_jobs() -> None:
    op.create_table(
        "analyses",
        *_resource(),
        _required("kind", sa.Text),
        _required("caller", sa.Text),
        sa.Column("dataset_id", sa.Text),
        sa.Column("model_id", sa.Text),
        _required("queue", sa.Text),
        _required("status", sa.Text),
        _required("progress", sa.Double),
        _required("attempts", sa.Integer),
        _required("crashes", sa.Integer),
        sa.Column("published_at", sa.Double),
        sa.Column("started_at", sa.Double),
        sa.Column("lease_until", sa.Double),
        sa.Column("finished_at", sa.Double),
        sa.Column("error", sa.JSON),
        sa.Column("summary", sa.Text),
        _required("provenance", sa.JSON),
        _required("request", sa.Text),
        sa.Column("notices", sa.Text),
        sa.Column("result", sa.Text),
        sa.Index("analyses_by_status", "status", "queue"),
    )
    op.create_table(
        "webhooks",
        sa.Column("analysis_id", sa.Text, sa.ForeignKey("analyses.id", ondelete="CASCADE"), primary_key=True),
        _required("url", sa.Text),
        _required("status", sa.Text),
        _required("attempts", sa.Integer),
        _required("due_at", sa.Double),
        sa.Index("webhooks_by_status", "status"),
    )


def _create_access() -> None:
    op.create_table(
        "api_keys",
        sa.Column("name", sa.Text, primary_key=True),
        _required("created_at", sa.Double),
        _required("sha256", sa.Text, unique=True),
        _required("read_only", sa.Boolean),
        sa.Column("revoked_at", sa.Double),
    )
    op.create_table(
        "idempotency_keys",
        sa.Column("caller", sa.Text, primary_key=True),
        sa.Column("key", sa.Text, primary_key=True),
        _required("created_at", sa.Double),
        _required("fingerprint", sa.Text),
        _required("resource_id", sa.Text),
        sa.Index("idempotency_keys_by_age", "created_at"),
    )
    op.create_table(
        "audit_log",
        *_ordered(),
        _required("caller", sa.Text),
        _required("action", sa.Text),
        _required("subject", sa.Text),
        sa.Column("detail", sa.Text),
        sa.Column("request_id", sa.Text),
        sa.Index("audit_log_by_subject", "subject"),
    )


def _make_audit_log_append_only() -> None:
    if op.get_bind().dialect.name == "sqlite":
        for change in ("update", "delete"):
            op.execute(
                f"CREATE TRIGGER audit_log_refuses_{change} BEFORE {change} ON audit_log "
                "BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END"
            )
        return
    op.execute(
        "CREATE FUNCTION refuse_audit_change() RETURNS trigger LANGUAGE plpgsql AS "
        "$$ BEGIN RAISE EXCEPTION 'the audit log is append-only'; END $$"
    )
    op.execute(
        "CREATE TRIGGER audit_log_refuses_change BEFORE UPDATE OR DELETE OR TRUNCATE ON audit_log "
        "FOR EACH STATEMENT EXECUTE FUNCTION refuse_audit_change()"
    )
