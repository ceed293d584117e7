"""Moves tables, requests, results and models into small pieces; adds what fair shares and pruning need."""

import time
from collections.abc import Iterator
from io import BytesIO
from struct import pack
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_PIECE_BYTES = 2**18
_BLOCK_ROWS, _BLOCK_CELLS = 5000, 5_000_000
# Postgres cannot send a value of over 512 MiB whole.
_READ_BYTES = 2**27


def upgrade() -> None:
    pieces = op.create_table(
        "pieces",
        sa.Column("owner_id", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("position", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )
    heartbeats = op.create_table(
        "heartbeats",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("queue", sa.Text),
        sa.Column("seen_at", sa.Double, nullable=False),
    )
    op.bulk_insert(heartbeats, [{"id": "sweep", "seen_at": 0}])
    _move_datasets(pieces)
    _move_analyses(pieces)
    _move_models(pieces)
    _name_receivers()


def _move_datasets(pieces: sa.Table) -> None:
    op.add_column("datasets", sa.Column("blocks", sa.JSON))
    datasets = sa.table("datasets", sa.column("id"), sa.column("blocks", sa.JSON))
    for id, details, size in _each("datasets", "CAST(details AS TEXT), length(parquet)"):
        table, index = _in_blocks(b"".join(_parquet(id, size)))
        _store(pieces, id, "table", table)
        _store(pieces, id, "details", details.encode())
        op.get_bind().execute(sa.update(datasets).filter_by(id=id).values(blocks=index))
    with op.batch_alter_table("datasets") as change:
        change.drop_column("details")
        change.drop_column("parquet")
        change.alter_column("blocks", nullable=False)


def _parquet(id: str, size: int) -> Iterator[bytes]:
    for start in range(1, size + 1, _READ_BYTES):
        yield _run(
            f"SELECT substr(parquet, {start}, {_READ_BYTES}) FROM datasets WHERE id = :id", id=id
        ).scalar()


def _in_blocks(parquet: bytes) -> tuple[bytes, dict[str, Any]]:
    # Every command loads this file, and few have tables to move.
    import polars as pl

    frame = pl.read_parquet(parquet)
    rows = max(1, min(_BLOCK_ROWS, _BLOCK_CELLS // frame.width))
    table, offsets = BytesIO(), [0]
    for block in frame.iter_slices(rows):
        block.write_parquet(file := BytesIO(), compression="lz4", statistics=False)
        table.write(pack("<Q", len(content := file.getvalue())) + content)
        offsets.append(table.tell())
    return table.getvalue(), {"rows": rows, "offsets": offsets}


def _move_analyses(pieces: sa.Table) -> None:
    for id, request, result, notices in _each("analyses", "request, result, notices"):
        _store(pieces, id, "request", request.encode())
        if result is not None:
            _store(pieces, id, "outcome", f'{{"result":{result},"notices":{notices}}}'.encode())
    with op.batch_alter_table("analyses") as change:
        for column in ("request", "result", "notices"):
            change.drop_column(column)
        change.add_column(sa.Column("checked", sa.Boolean, nullable=False, server_default=sa.true()))
        change.add_column(sa.Column("worker_id", sa.Text))
    op.create_index("analyses_by_caller", "analyses", ["caller", "queue", "started_at"])


def _move_models(pieces: sa.Table) -> None:
    for id, document in _each("models", "document"):
        _store(pieces, id, "model", document.encode())
    with op.batch_alter_table("models") as change:
        change.drop_column("document")
        change.add_column(sa.Column("used_at", sa.Double))
    # Predictions left no trace until now, so any model may be in use.
    _run("UPDATE models SET used_at = :now", now=time.time())


def _name_receivers() -> None:
    op.add_column("webhooks", sa.Column("receiver", sa.Text, nullable=False, server_default=""))
    for id, url in _run("SELECT analysis_id, url FROM webhooks WHERE status = 'pending'").all():
        _run("UPDATE webhooks SET receiver = :to WHERE analysis_id = :id", to=url.partition("?")[0], id=id)


def _each(table: str, columns: str) -> Iterator[Any]:
    """One row in memory at a time."""
    for id in _run(f"SELECT id FROM {table}").scalars().all():
        yield _run(f"SELECT id, {columns} FROM {table} WHERE id = :id", id=id).one()


def _store(pieces: sa.Table, id: str, name: str, content: bytes) -> None:
    """The last piece is never full."""
    for position, start in enumerate(range(0, len(content) + 1, _PIECE_BYTES)):
        piece = {
            "owner_id": id,
            "name": name,
            "position": position,
            "data": content[start : start + _PIECE_BYTES],
        }
        op.get_bind().execute(sa.insert(pieces), piece)


def _run(statement: str, **values: object) -> Any:
    return op.get_bind().execute(sa.text(statement), values)
