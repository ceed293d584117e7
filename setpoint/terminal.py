"""Results for a person at a terminal. Users' text is never read as markup or as control codes."""

import errno
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import click
from pydantic_core import to_json
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from setpoint.models_core.analyses.kind import Result, Sheet
from setpoint.models_core.analyses.sheets import QUALITY
from setpoint.models_core.domain.notices import Notice, ranked
from setpoint.models_core.domain.progress import Progress, silent
from setpoint.services.reports.printed_tables import PrintedTable, printed_for

_MOST_ROWS = 40
_STYLES = {"warning": "bold red", "caution": "yellow", "note": ""}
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
    """In the order of a report's opening: what may make the answer useless comes before the tables."""
    show_line(f"{result.summary}\n", "bold")
    unsaid = [notice for notice in ranked(notices) if notice.message not in result.summary]
    _show_notices(notice for notice in unsaid if notice.severity == "warning")
    for sheet in _answer_first(result.sheets()):
        if sheet.rows:
            _show_table(printed_for(result, sheet, _MOST_ROWS))
    _show_notices(notice for notice in unsaid if notice.severity != "warning")


def _answer_first(sheets: list[Sheet]) -> list[Sheet]:
    """The model's quality is last among the downloads, whose numbers programs rely on."""
    rest = [sheet for sheet in sheets if sheet.title != QUALITY]
    at = next((place for place, sheet in enumerate(rest, 1) if sheet.title.startswith("Responses")), 1)
    return [*rest[:at], *(sheet for sheet in sheets if sheet.title == QUALITY), *rest[at:]]


def _show_notices(notices: Iterable[Notice]) -> None:
    for notice in notices:
        show_line(f"{notice.labelled}\n", _STYLES[notice.severity])


def _show_table(whole: PrintedTable) -> None:
    output = _Output()
    show_line(whole.sheet.title, "underline")
    # A file or a pipe has no width to keep to.
    for place, piece in enumerate(whole.pieces(output.width - 16) if output.is_terminal else [whole]):
        rows = [list(map(_cell_text, row)) for row in piece.rows]
        columns = map(_column, piece.headings, piece.is_text, zip(*rows, strict=True))
        table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False)
        for row in rows:
            table.add_row(*map(Text, row))
        output.print(*[""] * bool(place), table, crop=False)
    hidden = len(whole.sheet.rows) - len(whole.rows)
    show_line(f"and {hidden} more rows, which --tables or --json give.\n" if hidden else "")


def _column(name: str, is_text: bool, cells: Sequence[str]) -> Column:
    """However narrow the window, no number or word is cut."""
    words = [*name.split(), *(" ".join(cells).split() if is_text else cells)]
    return Column(
        Text(plain(name)),
        justify="left" if is_text else "right",
        min_width=max(map(cell_len, words), default=1),
    )


def _cell_text(cell: str) -> str:
    """Without the page's typography, so that a number can be copied into a program."""
    return plain(cell.strip().replace("−", "-"))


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
