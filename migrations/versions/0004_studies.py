"""Adds studies, and the datasets and analyses that belong to them."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "studies",
        sa.Column("seq", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("id", sa.Text, nullable=False, unique=True),
        sa.Column("labels", sa.JSON, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("revision", sa.Integer, nullable=False),
        sa.Column("updated_at", sa.Double, nullable=False),
        sa.Column("definition", sa.JSON, nullable=False),
    )
    for members in ("datasets", "analyses"):
        op.create_table(
            f"study_{members}",
            sa.Column("study_id", sa.Text, sa.ForeignKey("studies.id", ondelete="CASCADE"), primary_key=True),
            sa.Column(
                "member_id", sa.Text, sa.ForeignKey(f"{members}.id", ondelete="CASCADE"), primary_key=True
            ),
            sa.Index(f"study_{members}_by_member", "member_id"),
        )
