"""Takes a line from a stored state through the parts after it, and says what must be stored anew."""

from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import Any

from pydantic_core import from_json, to_json

from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.lines.line import Line
from setpoint.models_core.lines.specs import Alarm, Part
from setpoint.models_core.lines.state import LineState
from setpoint.services.lines.cells import CellSpeller
from setpoint.services.lines.order import CHECKPOINT_PARTS, Mark, PartRow, oldest_checkpoint, packed


class Replay:
    """`stored` are rows as the database has them, and `rows` the ones that are to be. Both are by id."""

    def __init__(self, line: Line, stored: Mapping[str, PartRow], rows: Mapping[str, PartRow]) -> None:
        self._line, self._stored, self._rows = line, stored, dict(rows)
        self._factors, self._responses = (set(names) for names in names_in(line))
        self._alarms: list[tuple[float, int, Alarm]] = []
        self._checkpoints: list[tuple[Mark, LineState]] = []
        # By id, why the model cannot read a part that was stored under another.
        self.unfit: dict[str, str] = {}

    def check(self, rows: Iterable[PartRow]) -> None:
        self._line.check([self._part(row) for row in rows])

    def keep(self, mark: Mark, state: LineState) -> None:
        self._checkpoints.append((mark, state))

    def run(self, start: Mark, state: LineState) -> None:
        queue = sorted(
            (row for row in self._rows.values() if row.place > start.place), key=lambda row: row.place
        )
        end = start.counted + len(queue)
        first = max(oldest_checkpoint(end), (start.counted // CHECKPOINT_PARTS + 1) * CHECKPOINT_PARTS)
        cuts = range(first, end + 1, CHECKPOINT_PARTS)
        self._end = start, state
        for begin, stop in pairwise(sorted({start.counted, *cuts, end})):
            rows = queue[begin - start.counted : stop - start.counted]
            self._end = Mark(stop, *rows[-1].place), self._advanced(self._end[1], rows)
            if stop in cuts:
                self.keep(*self._end)

    def _advanced(self, state: LineState, rows: list[PartRow]) -> LineState:
        parts = [self._part(row) for row in rows]
        try:
            state, alarms, readings = self._line.advance(state, parts)
        except InputError:
            state, alarms, readings = self._line.advance(state, [part for part in parts if self._fits(part)])
        texts = {reading.part: to_json(reading.responses).decode() for reading in readings}
        self._rows.update((row.id, row._replace(reading=texts.get(row.id))) for row in rows)
        self._alarms += [(self._rows[each.part].time, self._rows[each.part].arrival, each) for each in alarms]
        return state

    def _part(self, row: PartRow) -> Part:
        """Without what only an earlier model knew. Its form was validated when it came."""
        part = from_json(row.content)
        return Part.model_construct(
            id=row.id,
            setting={name: cell for name, cell in part["setting"].items() if name in self._factors},
            measured={name: cell for name, cell in part["measured"].items() if name in self._responses},
            lot=part["lot"],
            time=None,
        )

    def _fits(self, part: Part) -> bool:
        try:
            self._line.check([part])
        except InputError as error:
            self.unfit[part.id] = error.detail
            return False
        return True

    def answer(self, **about: Any) -> list[bytes]:
        """A summary; the rows to add; those to rewrite; all alarms; and the state at each of the summary's marks.

        The last mark is the end. The others are checkpoints.
        """
        added = [row for id, row in self._rows.items() if id not in self._stored]
        rewritten = [row for id, row in self._rows.items() if self._stored.get(id, row) != row]
        marks, states = zip(*self._checkpoints, self._end, strict=True)
        about |= {
            "marks": marks,
            "uncounted": _uncounted(self._rows.values()) - _uncounted(self._stored.values()),
            "standing": sorted({alarm.code for alarm in states[-1].memory.alarms}),
        }
        tables = [b"".join(packed(rows)) for rows in (added, rewritten, self._alarms)]
        return [to_json(about), *tables, *(state.model_dump_json().encode() for state in states)]


def names_in(line: Line) -> tuple[list[str], list[str]]:
    """Of its factors, and of what may be measured."""
    return CellSpeller.of_factors(line.model).names, CellSpeller.of_responses(line.model).names


def _uncounted(rows: Iterable[PartRow]) -> int:
    return sum(row.reading is None for row in rows)
