"""Results for a person at a terminal. Users' text is never read as markup or as control codes."""

import errno
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import click
from pydantic_core import to_json
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from setpoint.models_core.analyses.kind import Result, Sheet
from setpoint.models_core.domain.notices import Notice
from setpoint.models_core.domain.progress import Progress, silent

_MOST_ROWS = 40
_CONTROL_CODES = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


class _Output(Console):
    def on_broken_pipe(self) -> None:
        """Rich would exit with 1, which here means that the analysis failed."""
        raise BrokenPipeError(errno.EPIPE, "The output was closed")


@contextmanager
def reader_may_leave() -> Iterator[None]:
    """Stops printing, quietly, once a reader such as `head` has had enough."""
    try:
        yield
    except OSError as error:
        # Windows reports a closed pipe as EINVAL.
        if error.errno not in (errno.EPIPE, errno.EINVAL):
            raise
        # Python flushes once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def plain(text: str) -> str:
    return _CONTROL_CODES.sub("?", text)


def show_line(text: str, style: str = "") -> None:
    _Output().print(Text(plain(text), style), soft_wrap=True)


def show_json(record: object) -> None:
    """In UTF-8, whatever the console's code page."""
    click.echo(to_json(record, indent=2))


def show_error(text: str) -> None:
    Console(stderr=True).print(Text(plain(text), "red"), soft_wrap=True)


def show_result(result: Result, notices: Sequence[Notice]) -> None:
    show_line(f"{result.summary}\n", "bold")
    for sheet in result.sheets():
        if sheet.rows:
            _show_sheet(sheet)
    for notice in notices:
        show_line(f"Note ({notice.code}): {notice.message}\n", "yellow")


def _show_sheet(sheet: Sheet) -> None:
    rows = sheet.rows[:_MOST_ROWS]
    table = Table(*map(_column, sheet.columns, zip(*rows, strict=True)), box=box.SIMPLE_HEAD, show_edge=False)
    for row in rows:
        table.add_row(*(Text(_cell_text(cell)) for cell in row))
    show_line(sheet.title, "underline")
    _Output().print(table, crop=False)
    hidden = len(sheet.rows) - len(rows)
    show_line(f"and {hidden} more rows, which --tables or --json give.\n" if hidden else "")


def _column(name: str, cells: Sequence[object]) -> Column:
    """However narrow the window, no number or word is cut."""
    words = " ".join(map(_cell_text, [name, *cells])).split()
    numeric = any(isinstance(cell, float | int) for cell in cells)
    return Column(
        Text(plain(name)),
        justify="right" if numeric else "left",
        min_width=max(map(cell_len, words), default=1),
    )


def _cell_text(cell: object) -> str:
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    return "" if cell is None else f"{cell:.7g}" if isinstance(cell, float) else plain(str(cell))


@contextmanager
def progress_bar(title: str) -> Iterator[Progress]:
    """On standard error, and only where a person can see it."""
    console = Console(stderr=True)
    if not console.is_terminal:
        yield silent
        return
    from rich.progress import Progress as Bar

    with Bar(console=console, transient=True) as bar:
        task = bar.add_task(title, total=1)
        yield lambda fraction: bar.update(task, completed=fraction)
