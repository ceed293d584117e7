"""Changes lines. A child works each change out from what was read, and one transaction stores all of it.

That transaction fails if another process has changed the line meanwhile. The change is then worked out again
with the line locked, so a slow change cannot be overtaken for ever.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from functools import partial
from itertools import count
from typing import Any, TypeVar

from pydantic_core import from_json, to_json
from sqlalchemy import Connection, Row
from sqlalchemy.exc import IntegrityError

from setpoint.models_core.domain.notices import InputError, Notice, quoted
from setpoint.services.errors import Conflict, NotFound
from setpoint.services.helpers import Helper
from setpoint.services.intake import named_in_the_body
from setpoint.services.lines.messages import LATEST_ALARMS
from setpoint.services.lines.order import (
    REPLAYED_PARTS,
    START,
    Mark,
    PartRow,
    Place,
    packed,
    part_rows,
    unpacked,
)
from setpoint.services.settings import Settings
from setpoint.services.spool import Payload, Spool
from setpoint.services.store import (
    audit,
    datasets,
    line_alarms,
    line_parts,
    lines,
    models,
    resources,
    schema,
    webhooks,
)
from setpoint.services.store.audit import Caller
from setpoint.services.store.database import Database, Now
from setpoint.services.store.idempotency import Submission
from setpoint.services.store.lines import Overtaken
from setpoint.services.webhooks import require_listed

_DELETED_AT_ONCE = 10_000

Value = TypeVar("Value")
Reading = Callable[[], AbstractContextManager[Connection]]
Commit = Callable[[Connection], Value]


@dataclass(frozen=True)
class _Replay:
    """What a child made of the parts after some state: see `replay.Replay.answer`."""

    about: dict[str, Any]
    added: Payload
    rewritten: Payload
    alarms: Payload
    states: Sequence[Payload]

    @classmethod
    def of(cls, answer: Sequence[Payload]) -> "_Replay":
        about, added, rewritten, alarms, *states = answer
        return cls(from_json(bytes(about)), added, rewritten, alarms, states)

    @property
    def ending(self) -> dict[str, Any]:
        """For the line's row."""
        end = Mark(*self.about["marks"][-1])._asdict()
        return end | {"state": bytes(self.states[-1]), "standing": self.about["standing"]}

    def store(self, connection: Connection, line: int, kept_checkpoints: int) -> None:
        line_parts.add(connection, line, part_rows(self.added))
        line_parts.rewrite(connection, line, part_rows(self.rewritten))
        *marks, end = map(Mark._make, self.about["marks"])
        checkpoints = zip(marks, map(bytes, self.states), strict=False)
        lines.replace_checkpoints(connection, line, kept_checkpoints, end.counted, checkpoints)


@dataclass(frozen=True)
class Lines:
    settings: Settings
    database: Database

    def put(self, caller: Caller, name: str, body: Payload, webhook: str | None, helper: Helper) -> Payload:
        """Makes or changes the line, and describes it. A `webhook` of None keeps the present one."""
        if webhook:
            require_listed(webhook, self.settings.webhook_hosts)
        about, settings = helper.call("lines.tasks:read_line", body)
        request = from_json(bytes(about)) | {"settings": bytes(settings), "webhook": webhook}
        notices = self._change(name, partial(self._prepare_put, helper, caller, name, request))
        return self.details(name, notices, helper)

    def take_parts(self, caller: Caller, name: str, body: Payload, helper: Helper) -> bytes:
        return self._change(name, partial(self._prepare_parts, helper, caller, name, body))

    def simulate(self, caller: Caller, name: str, request: Payload, helper: Helper) -> bytes:
        line = self._find(name)
        if not line.simulated:
            raise Conflict(
                "line_not_simulated", f"'{name}' is a real line. Make another, with `simulated` true."
            )
        [parts] = self._ask(helper, line, "make_parts", line.state, b"%d" % line.part_count, request)
        return self.take_parts(caller, name, parts, helper)

    def recipe(self, name: str, request: Payload, helper: Helper) -> Payload:
        line = self._find(name)
        about = to_json({"model_id": line.model_id, "part_count": line.part_count})
        return self._ask(helper, line, "recipe", line.state, about, request)[0]

    def details(self, name: str, notices: Sequence[Notice], helper: Helper) -> Payload:
        with self.database.reading() as connection:
            line = lines.find(connection, name)
            alarms = line_alarms.latest(connection, line.seq, line.model_id, LATEST_ALARMS)
        about = dict(lines.summary(line)) | {"alarms": alarms, "notices": notices}
        return self._ask(helper, line, "describe", line.state, to_json(about), line.settings)[0]

    def as_dataset(
        self, caller: Caller, name: str, last: int | None, idempotency_key: str | None, helper: Helper
    ) -> str:
        """The id of the dataset."""
        submission = Submission(caller, idempotency_key, (to_json(["line", name, last]),))
        if earlier := submission.earlier_id(self.database):
            return earlier
        with self.database.reading() as connection:
            line = lines.find(connection, name)
            if not line.part_count:
                raise Conflict("no_parts", f"The line '{name}' has no parts yet.")
            if min(line.part_count, last or math.inf) > self.settings.max_rows:
                raise InputError(
                    "table_too_large", f"A dataset has {self.settings.max_rows:,} rows at most. Give `last`."
                )
            start = line_parts.before_latest(connection, line.seq, last) if last else START
            contents = _spooled([row.content] for row in line_parts.after(connection, line.seq, start))
        limits = to_json(asdict(self.settings.table_limits))
        described, details, table = self._ask(helper, line, "tabulate", contents, limits)
        about = from_json(bytes(described))
        return submission.create_once(
            self.database,
            lambda connection, id: datasets.add(
                connection, caller, id, f"Parts of {name}", {"line": name}, details, table, **about
            ),
        )

    def remove(self, caller: Caller, name: str) -> None:
        """A long past goes in short transactions, which hold up no other writer. Until the last, the line works."""
        for step in count():
            with self.database.writing() as connection:
                lines.lock(connection, name)
                number = lines.number_of(connection, name)
                if not line_parts.remove_oldest(connection, number, _DELETED_AT_ONCE, REPLAYED_PARTS):
                    lines.remove(connection, caller, name)
                    return
                if step == 0:
                    audit.record(connection, caller, "line.deleting", name)

    def _change(self, name: str, prepare: Callable[[Reading], Commit[Value]]) -> Value:
        # Two processes that make one line at once collide on its name.
        with suppress(Overtaken, IntegrityError):
            commit = prepare(self.database.reading)
            with self.database.writing() as connection:
                return commit(connection)
        with self.database.writing() as connection:
            lines.lock(connection, name)
            try:
                return prepare(lambda: nullcontext(connection))(connection)
            except Overtaken:
                raise Conflict("concurrent_change", "The line was made anew meanwhile. Try again.") from None

    def _prepare_parts(
        self, helper: Helper, caller: Caller, name: str, body: Payload, reading: Reading
    ) -> Commit[bytes]:
        with reading() as connection:
            line = lines.find(connection, name)
        correct, offered = self._ask(helper, line, "read_parts", body)
        with reading() as connection:
            known, places = _compare(connection, line, offered)
            horizon, start, state = _starting_point(connection, line, places)
            tail = _spooled(line_parts.after(connection, line.seq, start.place))
            lines.require_unchanged(connection, line)
        about = {"part_count": line.part_count, "latest": line.time, "horizon": horizon, "start": start}
        arguments = to_json(about | {"correct": correct == b"true"}), state, offered, known, tail
        replay = _Replay.of(self._ask(helper, line, "take_parts", *arguments))
        receipt = replay.about["receipt"]

        def commit(connection: Connection) -> bytes:
            alarms = []
            if receipt["accepted"] or receipt["revised"]:
                lines.change(
                    connection,
                    line,
                    part_count=line.part_count + receipt["accepted"],
                    uncounted=line.uncounted + replay.about["uncounted"],
                    last_part_at=Now() if receipt["accepted"] else line.last_part_at,
                    **replay.ending,
                )
                replay.store(connection, line.seq, start.counted)
                alarms = line_alarms.replace_after(
                    connection, line.seq, line.model_id, start.place, unpacked(replay.alarms), announced=True
                )
            if alarms and line.webhook:
                webhooks.add_for_line(connection, line.seq, line.webhook, _alarm_event(line, alarms))
            if correct == b"true" and receipt["revised"]:
                audit.record(connection, caller, "line.parts_corrected", name, quoted(receipt["revised"], 20))
            if receipt["conflicts"]:
                audit.record(
                    connection, caller, "line.parts_disputed", name, quoted(receipt["conflicts"], 20)
                )
            return to_json(receipt | {"alarms": alarms})

        return commit

    def _prepare_put(
        self, helper: Helper, caller: Caller, name: str, request: dict[str, Any], reading: Reading
    ) -> Commit[list[Notice]]:
        line, parts = None, Spool()
        with reading() as connection:
            with named_in_the_body():
                model_id = models.resolve(connection, request["model_id"])
            with suppress(NotFound):
                line = lines.find(connection, name)
            values = _line_values(line, model_id, request)
            if line and (line.model_id, line.settings) == (model_id, values["settings"]):
                return partial(_set_webhook, caller, line, values["webhook"])
            start = line_parts.before_latest(connection, line.seq, REPLAYED_PARTS) if line else START
            if line:
                parts = _spooled(line_parts.after(connection, line.seq, start))
                lines.require_unchanged(connection, line)
        settings = line.settings if line else b"{}", values["settings"]
        units = self._ask(helper, line, "units")[0] if line and line.part_count else b"{}"
        answer = self._ask_of(
            helper, model_id, values["settings"], "restart", to_json(start), parts, units, *settings
        )
        replay = _Replay.of(answer)

        def commit(connection: Connection) -> list[Notice]:
            with named_in_the_body():
                resources.lock(connection, schema.models, "model", model_id, shared=True)
            if line is None:
                number = lines.add(connection, name, **values, **replay.ending).seq
                audit.record(connection, caller, "line.created", name, model_id)
            else:
                number, uncounted = line.seq, line.uncounted + replay.about["uncounted"]
                lines.change(connection, line, uncounted=uncounted, **values, **replay.ending)
                action = "line.changed" if line.model_id == model_id else "line.moved"
                audit.record(connection, caller, action, name, model_id)
            replay.store(connection, number, kept_checkpoints=-1)
            line_alarms.replace_after(
                connection, number, model_id, start, unpacked(replay.alarms), announced=False
            )
            return [Notice(**notice) for notice in replay.about["notices"]]

        return commit

    def _find(self, name: str) -> Row[Any]:
        with self.database.reading() as connection:
            return lines.find(connection, name)

    def _ask(self, helper: Helper, line: Row[Any], task: str, *arguments: Payload) -> list[Payload]:
        return self._ask_of(helper, line.model_id, line.settings, task, *arguments)

    def _ask_of(
        self, helper: Helper, model_id: str, settings: bytes, task: str, *arguments: Payload
    ) -> list[Payload]:
        """The model is sent only to a child that answers nothing, for want of it."""
        ask = partial(helper.call, "lines.tasks:on_line", task.encode(), model_id.encode(), settings)
        if answer := ask(b"", *arguments):
            return answer
        with self.database.reading() as connection:
            document = models.document(connection, model_id)
        return ask(document, *arguments)


def _spooled(rows: Iterable[Iterable[Any]]) -> Spool:
    return Spool(map(b"".join, line_parts.batches(packed(rows))))


def _compare(connection: Connection, line: Row[Any], offered: Payload) -> tuple[Spool, list[Place]]:
    """The stored parts that have the offered ids, and each place in the order that the offer may change."""
    known, places = Spool(), []
    for some in line_parts.batches(unpacked(offered)):
        stored = {row.id: row for row in line_parts.with_ids(connection, line.seq, [id for id, *_ in some])}
        known.extend([b"".join(packed(stored.values()))])
        places += [place for id, *rest in some for place in _places(stored.get(id), *rest)]
    return known, places


def _places(stored: PartRow | None, time: float | None, content: str) -> Iterator[Place]:
    if stored is None or stored.content != content:
        if stored is not None:
            yield stored.place
        if time is not None:
            yield Place(time, stored.arrival if stored else math.inf)


def _starting_point(connection: Connection, line: Row[Any], places: list[Place]) -> tuple[Place, Mark, bytes]:
    """The horizon, and the latest state before all those places that are within it."""
    present = Mark(line.counted, line.time, line.arrival)
    if all(place > present.place for place in places):
        return START, present, line.state
    if not (marks := lines.checkpoint_marks(connection, line.seq)):
        raise Overtaken
    horizon = marks[0].place
    first = min((place for place in places if place > horizon), default=None)
    if first is None or first > present.place:
        return horizon, present, line.state
    start = marks[bisect_left([mark.place for mark in marks], first) - 1]
    return horizon, start, lines.checkpoint_state(connection, line.seq, start)


def _line_values(line: Row[Any] | None, model_id: str, request: dict[str, Any]) -> dict[str, Any]:
    simulated = line.simulated if line else bool(request["simulated"])
    if request["simulated"] not in (None, simulated):
        raise Conflict(
            "line_kind_fixed", "Real and simulated parts must not mix. Make a line of another name."
        )
    webhook = line.webhook if line and request["webhook"] is None else request["webhook"] or None
    return {"model_id": model_id, "settings": request["settings"], "simulated": simulated, "webhook": webhook}


def _set_webhook(caller: Caller, line: Row[Any], webhook: str | None, connection: Connection) -> list[Notice]:
    if webhook != line.webhook:
        lines.change(connection, line, webhook=webhook)
        audit.record(connection, caller, "line.changed", line.name, line.model_id)
    return []


def _alarm_event(line: Row[Any], alarms: list[line_alarms.Content]) -> str:
    about = {"line": line.name, "model_id": line.model_id, "simulated": line.simulated, "alarms": alarms}
    return to_json({"type": "line.alarm", "timestamp": datetime.now(UTC), "data": about}).decode()
