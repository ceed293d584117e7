"""Text with a delimiter between its fields."""

import csv
import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
import polars as pl

from setpoint.models_core.domain.notices import InputError, Notice, listing
from setpoint.services.tables.aligned import AlignedTable, unnamed_columns
from setpoint.services.tables.heading import HEAD_ROWS, Heading, Row, find_heading, planned_heading
from setpoint.services.tables.options import ReadOptions, TableLimits
from setpoint.services.tables.parsed import RawColumn, RawTable, Reading
from setpoint.services.tables.plan_line import TITLE, read_plan_line
from setpoint.services.tables.regular_csv import read_regular
from setpoint.services.tables.spellings import is_unit, is_value

# In order of preference: a comma may be a decimal mark, and a space is often just a space.
_DELIMITERS = "\t;|,， "
_BATCH_CELLS = 200_000


def read_delimited(text: str, charset: str, options: ReadOptions, limits: TableLimits) -> RawTable:
    if re.match(r"(?i)\s*<(!doctype|\?xml|html|table)[\s>]", text):
        raise InputError(
            "unknown_format", "The file is HTML or XML. Open it in a spreadsheet and save it as XLSX or CSV."
        )
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    text, declared = _without_wrapping(text)
    first = text[: max(text.find("\n"), 0)]
    if plan := read_plan_line(first):
        text, declared = text[len(first) :], first.partition(TITLE)[2].lstrip('"')[0]
    given = options.delimiter or declared
    aligned = AlignedTable.find(text) if given in (None, " ") else None
    shown = " " if aligned else (given or _likeliest_delimiter(text, limits)).replace("tab", "\t")
    if aligned:
        text = aligned.with_tabs(text)
    elif shown == " ":
        text = "\n".join(line.rstrip(" ") for line in text.split("\n"))
    delimiter = "\t" if aligned else shown
    records = _Records(text, delimiter, limits)
    head = list(islice(records, HEAD_ROWS + (options.header_row or (aligned.first_line if aligned else 0))))
    if delimiter == "," and options.header_row is None and not plan:
        head = _with_whole_titles(head, text)
    heading = (planned_heading if plan else find_heading)(head, options.header_row)
    heading = _with_row_names(heading, head, text, delimiter)
    if delimiter == " ":
        _check_one_word_each(heading, head)
    records = _Records(text, delimiter, limits)
    list(islice(records, heading.last_row))
    sample = [row for row in head[heading.last_row :] if row]
    regular = read_regular(text, records.position, delimiter, sample, options.decimal, limits)
    width = len(heading.names)
    if regular and len(regular[0]) == width:
        (columns, decimal), notices = regular, list[Notice]()
    else:
        (columns, notices), decimal = _read_records(records, width, limits), None
    _check_named(columns, heading, head)
    reading = Reading(
        format="csv",
        charset=charset,
        delimiter=shown,
        decimal=decimal,
        header_row=heading.header_row,
        units_row=heading.units_row,
    )
    named = zip(columns, heading.names, heading.units, strict=True)
    raw = [RawColumn(cells, None, name, unit) for cells, name, unit in named]
    return RawTable(heading.without_side_blocks(raw), reading, [*heading.notices, *notices], plan)


def _without_wrapping(text: str) -> tuple[str, str | None]:
    """Blanks Excel's `sep=;` line, and the code fence around a pasted table."""
    if text.startswith("```"):
        text = re.sub(r"(?m)^```.*$", "", text)
    declared = re.match(r'"?sep=([^\w"\n])"?(?=\n)', text)
    return (text[declared.end() :], declared[1]) if declared else (text, None)


class _Records:
    """Rows of fields, which keep their place in the text."""

    def __init__(self, text: str, delimiter: str, limits: TableLimits) -> None:
        self._text, self._delimiter, self._limits = text, delimiter, limits
        self.position = 0
        self.line = 0

    def _lines(self) -> Iterator[str]:
        while self.position < len(self._text):
            start = self.position
            self.position = self._text.find("\n", start) + 1 or len(self._text)
            self.line += 1
            line = self._text[start : self.position]
            # A line far too wide is refused before it is split.
            self._limits.check(0, line.count(self._delimiter) // 100)
            yield line

    def __iter__(self) -> Iterator[Row]:
        last_good = self.line
        try:
            for row in csv.reader(
                self._lines(), delimiter=self._delimiter, skipinitialspace=True, strict=True
            ):
                self._limits.check(0, len(row) - 1)
                last_good = self.line
                yield row
        except csv.Error:
            raise InputError(
                "bad_quotes",
                f"Line {last_good + 1} has a quotation mark that is not closed where its field ends, "
                "or a field of over 131,072 characters. Correct it, or say what separates the fields (`delimiter`).",
            ) from None


def _likeliest_delimiter(text: str, limits: TableLimits) -> str:
    """The one that splits the most rows evenly; a file of one column gets one that splits nothing."""
    shares = {delimiter: _evenness(text, delimiter, limits) for delimiter in _DELIMITERS}
    best = max(shares, key=shares.__getitem__)
    return best if shares[best] else "\t"


def _evenness(text: str, delimiter: str, limits: TableLimits) -> float:
    rows: list[Row] = []
    try:
        rows.extend(filter(None, islice(_Records(text, delimiter, limits), HEAD_ROWS // 3)))
    except InputError as error:
        if error.code != "bad_quotes" and delimiter != " ":
            raise
    if delimiter == " ":
        rows = [row if row[-1] else row[:-1] for row in rows if any(row)]
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if not widths:
        return 0
    width, count = widths.most_common(1)[0]
    if delimiter == "," and len(rows[0]) == 1 and _is_one_column(rows[1:]):
        return 0
    if delimiter == " ":
        is_table = count >= len(rows) - 1 and len(rows[0]) >= max(2, width - 1)
        return 0.01 if is_table and any(map(is_value, rows[-1])) else 0
    # Decimal commas split rows evenly too, but leave the true delimiter inside the fields.
    leftovers = delimiter == "," and all(_splits_numbers(",".join(row)) for row in rows[-3:])
    return count / len(rows) / (4 if leftovers else 1)


def _splits_numbers(line: str) -> bool:
    return bool(re.search("[;\t]", line)) and not re.search(r"\D,|,\D", line)


def _is_one_column(rows: list[Row]) -> bool:
    return all(re.fullmatch(r"-?[\d.]+(,\d+)?", ",".join(row)) for row in rows)


def _with_whole_titles(head: list[Row], text: str) -> list[Row]:
    """In a sentence a space follows each comma. Above names that have none, it is a title and one field."""
    lines = text[:10_000].split("\n")[: len(head)]
    names = next((at for at, line in enumerate(lines) if re.search(r",\S", line)), 0)
    cells = list(filter(None, head[names])) if lines else []
    is_names = cells and not any(map(is_value, cells)) and 2 * sum(map(is_unit, cells)) <= len(cells)
    if not is_names or any('"' in line for line in lines[:names]):
        return head
    return [[line] for line in lines[:names]] + head[names:]


def _check_one_word_each(heading: Heading, head: list[Row]) -> None:
    """Between single spaces, a name of two words would shift every later column."""
    width = max(map(len, head[heading.last_row :]), default=0)
    if heading.header_row and 0 < width < len(names := head[heading.header_row - 1]):
        raise unnamed_columns(heading.header_row, len(names), width)


def _with_row_names(heading: Heading, head: list[Row], text: str, delimiter: str) -> Heading:
    """R's write.table quotes its names, and gives the first column none."""
    body = [row for row in head[heading.last_row :] if row]
    if heading.header_row != 1 or not body or any(len(row) != len(head[0]) + 1 for row in body):
        return heading
    labels = [row[0] for row in body]
    counted = delimiter != "," and labels == [str(number + 1) for number in range(len(body))]
    if any(row[-1] for row in body) and (counted or (text[0] == '"' and len(set(labels)) == len(labels))):
        return replace(heading, names=["", *heading.names[:-1]], units=[None, *heading.units[:-1]])
    return heading


def _uneven(where: str) -> InputError:
    return InputError(
        "uneven_rows",
        f"{where} has more fields than there are column names, so its values may be in the wrong columns. "
        "Put quotation marks around any field that holds the separator, or say what separates the fields "
        "(`delimiter`) or which row holds the names (`header_row`).",
    )


def _check_named(columns: list[pl.Series], heading: Heading, head: list[Row]) -> None:
    if not heading.header_row:
        return
    named = max(
        len(head[heading.header_row - 1]), *(at + 1 for at, name in enumerate(heading.names) if name), 0
    )
    for cells in (one for at, one in enumerate(columns) if at >= named and at not in heading.side_columns):
        if (filled := cells.cast(pl.String).str.strip_chars().fill_null("") != "").any():
            raise _uneven(f"Line {heading.last_row + filled.arg_true()[0] + 1}")


def _read_records(records: _Records, width: int, limits: TableLimits) -> tuple[list[pl.Series], list[Notice]]:
    batches, cells, count = [], list[str](), 0
    lengths: defaultdict[int, array[int]] = defaultdict(lambda: array("I"))
    for row in records:
        if any(map(str.strip, row[width:])):
            raise _uneven(f"Line {records.line}")
        if any(map(str.strip, row[1:])):
            lengths[min(len(row), width)].append(records.line)
        cells += row[:width] + [""] * (width - len(row))
        count += 1
        if len(cells) > _BATCH_CELLS:
            limits.check(count - HEAD_ROWS, width - 1)
            batches.append(pl.Series(cells, dtype=pl.String))
            cells = []
    by_row = pl.concat([*batches, pl.Series(cells, dtype=pl.String)], rechunk=True)
    by_column = by_row.gather(np.arange(count * width, dtype=np.uint32).reshape(count, width).T.ravel())
    return [by_column.slice(at * count, count) for at in range(width)], _short_rows(lengths)


def _short_rows(lines_by_length: Mapping[int, Sequence[int]]) -> list[Notice]:
    short = sorted(line for length in sorted(lines_by_length)[:-1] for line in lines_by_length[length])
    message = (
        f"These lines have fewer fields than the others: {listing(short)}. Their last columns were read as "
        "missing; check that no value has slipped into the wrong column."
    )
    return [Notice(code="short_rows", message=message)] if short else []
