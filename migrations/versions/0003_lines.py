"""Adds lines, with their parts, checkpoints, alarms and webhooks."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "lines",
        *_ordered(),
        _required("name", sa.Text, unique=True),
        _required("model_id", sa.Text, sa.ForeignKey("models.id")),
        _required("revision", sa.Text),
        _required("simulated", sa.Boolean),
        sa.Column("webhook", sa.Text),
        _required("part_count", sa.BigInteger),
        _required("uncounted", sa.BigInteger),
        sa.Column("last_part_at", sa.Double),
        _required("settings", sa.LargeBinary),
        _required("standing", sa.JSON),
        _required("counted", sa.BigInteger),
        _required("time", sa.Double),
        _required("arrival", sa.BigInteger),
        _required("state", sa.LargeBinary),
    )
    op.create_table(
        "line_parts",
        _line(primary_key=True),
        sa.Column("id", sa.Text, primary_key=True),
        _required("time", sa.Double),
        _required("arrival", sa.BigInteger),
        _required("created_at", sa.Double),
        _required("content", sa.Text),
        sa.Column("reading", sa.Text),
        sa.Index("line_parts_in_order", "line", "time", "arrival"),
    )
    op.create_table(
        "line_checkpoints",
        _line(primary_key=True),
        sa.Column("counted", sa.BigInteger, primary_key=True, autoincrement=False),
        _required("time", sa.Double),
        _required("arrival", sa.BigInteger),
        _required("state", sa.LargeBinary),
    )
    op.create_table(
        "line_alarms",
        *_ordered(),
        _line(),
        _required("time", sa.Double),
        _required("arrival", sa.BigInteger),
        _required("model_id", sa.Text),
        _required("code", sa.Text),
        _required("content", sa.JSON),
        _required("announced", sa.Boolean),
        _required("superseded", sa.Boolean),
        sa.Index("line_alarms_in_order", "line", "superseded", "time", "arrival"),
    )
    op.create_table(
        "line_webhooks",
        sa.Column("id", sa.Text, primary_key=True),
        _line(),
        _required("event", sa.Text),
        _required("url", sa.Text),
        _required("status", sa.Text),
        _required("attempts", sa.Integer),
        _required("due_at", sa.Double),
        _required("receiver", sa.Text, server_default=""),
        sa.Index("line_webhooks_by_status", "status"),
    )


def _required(name: str, *details: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, *details, nullable=False, **options)


def _ordered() -> list[sa.Column[Any]]:
    return [
        sa.Column("seq", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        _required("created_at", sa.Double),
    ]


def _line(primary_key: bool = False) -> sa.Column[Any]:
    owner = sa.ForeignKey("lines.seq", ondelete="CASCADE")
    return _required("line", sa.BigInteger, owner, primary_key=primary_key)
