"""Tables whose columns are set apart by spaces, as programs print them below some lines of prose."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Self

from setpoint.models_core.domain.notices import InputError
from setpoint.services.tables.spellings import BOUND_START, MISSING, is_rule, is_unit

_LINES_JUDGED = 200
_LONGEST_LINE = 1_000_000
_NUMBER = re.compile(rf"(?:{BOUND_START})?[-+−]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?%?")
_WORDS = re.compile(r"\S+")
# Fields that are two or more spaces apart may hold single spaces.
_PHRASES = re.compile(r"\S+(?: \S+)*")


def unnamed_columns(line: int, names: int, width: int) -> InputError:
    return InputError(
        "uneven_rows",
        f"Line {line} has {names} words for {width} columns, and nothing shows which belong together. "
        "Put two spaces between names, or quotation marks around each, or save the table as CSV.",
    )


@dataclass(frozen=True)
class AlignedTable:
    """Lines count from 0. `spans` are the columns' first and last places on a line, if they line up."""

    first_line: int
    heading_lines: list[int]
    fields: re.Pattern[str]
    width: int
    spans: list[tuple[int, int]]

    @classmethod
    def find(cls, text: str) -> Self | None:
        """None unless the file goes on as rows of numbers with nothing but spaces between them."""
        lines = text[:_LONGEST_LINE].split("\n", _LINES_JUDGED)[:_LINES_JUDGED]
        # Lines that all split alike need no more than a space as their delimiter.
        if len({len(line.split()) for line in lines if line.strip()}) == 1 and not any(
            "," in line or "  " in line for line in lines
        ):
            return None
        widths = {at: width for at, line in enumerate(lines) if (width := _width_as_data(line))}
        if not widths:
            return None
        width = Counter(widths.values()).most_common(1)[0][0]
        first = min(at for at in widths if widths[at] == width)
        # A run may be mostly text, or lack some values.
        while first - 1 in widths or (first > 1 and _may_be_run(lines[first - 1], width)):
            first -= 1
        body = [line for line in lines[first:] if line.strip()]
        above = [at for at in range(first) if lines[at].strip() and not is_rule(lines[at])]
        last = lines[above[-1]].split() if len(above) > 1 else []
        has_units = 2 * sum(map(is_unit, last)) > len(last)
        heading = above[-1 - has_units :]
        names = lines[heading[0]] if heading else ""
        if 2 * len(widths) <= len(body) or '"' in names or (heading and len(names.split()) < 2):
            return None
        # A name may hold a comma, but a comma between all the names is the delimiter.
        if re.search("[;\t|]", names) or 0 < body[0].count(",") == names.count(","):
            return None
        data = [lines[at] for at in widths if at >= first]
        phrases = Counter(len(_PHRASES.findall(line)) for line in data).most_common(1)[0][0]
        fields, width = (
            (_PHRASES, phrases) if phrases == len(_PHRASES.findall(names)) > 1 else (_WORDS, width)
        )
        return cls(first, heading, fields, width, _spans(data, fields, width))

    def with_tabs(self, text: str) -> str:
        """Line for line. What is above the heading becomes one field."""
        return "\n".join(self._line(at, line) for at, line in enumerate(text.split("\n")))

    def _line(self, at: int, line: str) -> str:
        if at < self.first_line and at not in self.heading_lines:
            return " ".join(line.replace('"', "'").split())
        fields = list(self.fields.finditer(line))
        if fields and len(fields) != self.width:
            if self.spans and (placed := self._by_place(fields, at in self.heading_lines)):
                return "\t".join(placed)
            # R gives its first column, of row names, no name.
            if at in self.heading_lines[:1] and len(fields) != self.width - 1:
                raise unnamed_columns(at + 1, len(fields), self.width)
        return "\t".join(field[0] for field in fields)

    def _by_place(self, fields: list[re.Match[str]], is_heading: bool) -> list[str] | None:
        """Each word goes to the column that it stands over, or with the word that it follows by one space."""
        columns: list[list[str]] = [[] for _ in self.spans]
        column, end = None, 0
        for field in fields:
            over = [
                at for at, (low, high) in enumerate(self.spans) if field.start() < high and field.end() > low
            ]
            if len(over) == 1:
                column = over[0]
            elif over or column is None or field.start() > end + 1:
                return None
            columns[column].append(field[0])
            end = field.end()
        if is_heading and len(fields) > self.width and not all(columns):
            return None
        return [" ".join(words) for words in columns]


def _width_as_data(line: str) -> int:
    """Its number of fields, if they are at least half numbers; otherwise 0."""
    words = line.split()
    if len(words) < 2 or re.search(r'[;\t|"，]|,\s|\s,|[^\d\s],|,[^\d\s]', line):
        return 0
    numbers = sum(bool(_NUMBER.fullmatch(word)) for word in words)
    phrases = len(_PHRASES.findall(line))
    return len(words) if numbers >= max(2, (phrases if phrases > 2 else len(words)) / 2) else 0


def _may_be_run(line: str, width: int) -> bool:
    words = line.split()
    return len(words) == width and any(_NUMBER.fullmatch(word) or word.lower() in MISSING for word in words)


def _spans(lines: list[str], fields: re.Pattern[str], width: int) -> list[tuple[int, int]]:
    """Empty unless the columns line up with room to spare; with single spaces they may do so by chance."""
    rows = [row for line in lines if len(row := list(fields.finditer(line))) == width]
    spans = [
        (min(field.start() for field in column), max(field.end() for field in column))
        for column in zip(*rows, strict=True)
    ]
    is_padded = any("  " in line.strip() for line in lines)
    return spans if is_padded and all(spans[at][1] < spans[at + 1][0] for at in range(len(spans) - 1)) else []
