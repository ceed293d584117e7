"""What becomes of each part that is offered to a line: it is new, a repeat, a revision or a conflict."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import from_json, to_json

from setpoint.models_core.domain.notices import Notice, quoted
from setpoint.services.lines.order import HORIZON, PartRow, Place


@dataclass
class Offers:
    """`rows` are the stored parts that have the offered ids, and then also what the offers make of them."""

    rows: dict[str, PartRow]
    part_count: int
    latest: float
    horizon: Place
    correct: bool
    accepted: int = 0
    repeated: int = 0
    changed: dict[str, PartRow] = field(default_factory=dict)
    revised: list[str] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)

    def take(self, offered: Iterable[tuple[str, float | None, str]]) -> None:
        for id, time, content in offered:
            if (stored := self.rows.get(id)) is None:
                self.accepted += 1
                arrival = self.part_count + self.accepted
                self._keep(PartRow(id, self.latest if time is None else time, arrival, content))
                continue
            merged = (
                content if self.correct or content == stored.content else _completed(stored.content, content)
            )
            if merged is None:
                self.conflicts.append(id)
            elif merged == stored.content:
                self.repeated += 1
            else:
                self.revised.append(id)
                # What it did to the state can no longer be undone, so it must not count again further on.
                settled = stored.reading is not None and stored.place <= self.horizon
                self._keep(
                    stored._replace(content=merged, time=stored.time if settled or time is None else time)
                )

    def _keep(self, row: PartRow) -> None:
        self.rows[row.id] = self.changed[row.id] = row
        self.latest = max(self.latest, row.time)

    def receipt(self) -> dict[str, Any]:
        late = [id for id, row in self.changed.items() if row.place <= self.horizon]
        notices = []
        if self.conflicts:
            message = (
                f"The line already has {quoted(self.conflicts)} with other values, which stand: what was sent now "
                "is not stored. To replace them, send it with `correct` true. A different part needs another id."
            )
            notices.append(Notice(code="part_conflict", message=message))
        if late:
            message = (
                f"Over {HORIZON:,} later parts came before {quoted(late)}. What was sent is stored, "
                "and will be in the line's dataset, but it moves nothing."
            )
            notices.append(Notice(code="beyond_horizon", message=message))
        counts = {"accepted": self.accepted, "repeated": self.repeated}
        return counts | {
            "revised": self.revised,
            "conflicts": self.conflicts,
            "late": late,
            "notices": notices,
        }


def content_of(part: dict[str, Any]) -> str:
    """The same text for the same part, however it was spelt."""
    cells = {
        name: dict(sorted(pair for pair in part[name].items() if pair[1] not in (None, "")))
        for name in ("setting", "measured")
    }
    return to_json({"id": part["id"], **cells, "lot": part["lot"], "time": part["time"]}).decode()


def _completed(stored: str, offered: str) -> str | None:
    """The stored part with its gaps filled, or None if the two disagree."""
    whole = _union(from_json(stored), from_json(offered))
    return whole and content_of(whole)


def _union(first: dict[str, Any], second: dict[str, Any]) -> Any:
    union = dict(first)
    for name, value in second.items():
        if (earlier := first.get(name)) is None:
            union[name] = value
        elif isinstance(value, dict):
            if (inner := _union(earlier, value)) is None:
                return None
            union[name] = inner
        elif value is not None and value != earlier:
            return None
    return union
