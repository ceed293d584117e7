"""What children do for lines. They keep the lines that they have used, but no state."""

import time
from collections.abc import Callable
from datetime import UTC
from functools import lru_cache

from pydantic_core import from_json, to_json

from setpoint.models_core.domain.definition import units_of
from setpoint.models_core.domain.notices import InputError, Notice, find_name, quoted
from setpoint.models_core.domain.progress import Progress
from setpoint.models_core.domain.responses import measured_only
from setpoint.models_core.domain.units import require_same_units
from setpoint.models_core.lines.line import Line
from setpoint.models_core.lines.simulated import SimulatedLine
from setpoint.models_core.lines.specs import LineSettings, Part, RecipeRequest
from setpoint.models_core.lines.state import LineState
from setpoint.models_core.predictive.process_model import ProcessModel, overlaid
from setpoint.services.documents import parse
from setpoint.services.lines.cells import CellSpeller
from setpoint.services.lines.messages import LineRequest, PartsRequest, SimulatedExperiment, SimulationRequest
from setpoint.services.lines.offers import Offers, content_of
from setpoint.services.lines.order import (
    Mark,
    PartRow,
    Place,
    oldest_checkpoint,
    packed,
    part_rows,
    unpacked,
)
from setpoint.services.lines.replay import Replay, names_in
from setpoint.services.predictions import kept_model

_DAY = 24 * 3600
_YEAR = 365 * _DAY


def read_line(_: Progress, body: bytes) -> list[bytes]:
    """What the API must know of the request, and the settings to store."""
    request, own = parse(LineRequest, body), {"model_id", "simulated"}
    settings = request.model_dump_json(exclude=own, exclude_unset=True)
    return [request.model_dump_json(include=own).encode(), settings.encode()]


def simulated_experiment(_: Progress) -> list[bytes]:
    plant = SimulatedLine()
    table = plant.experiment()
    rows = [dict(zip(table, cells, strict=True)) for cells in zip(*table.values(), strict=True)]
    experiment = SimulatedExperiment(rows=rows, settings=plant.settings, **plant.fit_options)
    return [experiment.model_dump_json(exclude_unset=True).encode()]


def on_line(
    _: Progress, task: bytes, model_id: bytes, settings: bytes, model: bytes, *arguments: bytes
) -> list[bytes]:
    """Gives nothing if it needs the model's document."""
    if kept_model(model_id, model) is None:
        return []
    return _TASKS[task.decode()](_opened(model_id, settings), *arguments)


@lru_cache(32)
def _opened(model_id: bytes, settings: bytes) -> Line:
    if not isinstance(model := kept_model(model_id), ProcessModel):
        raise InputError(
            "wrong_model_type", "A line needs a process model, such as `fit` or `optimize` makes."
        )
    return Line(model, parse(LineSettings, settings))


@lru_cache(8)
def _state(document: bytes) -> LineState:
    return LineState.model_validate_json(document)


def read_parts(line: Line, body: bytes) -> list[bytes]:
    """Whether they are corrections; and each part's id, time and content.

    The model reads them later, since one that completes a stored part need not repeat its setting.
    """
    request, offered = parse(PartsRequest, body), []
    factors, responses = CellSpeller.of_factors(line.model), CellSpeller.of_responses(line.model)
    for part in request.parts:
        try:
            seconds = _seconds(part)
            setting, measured = factors(part.setting), responses(part.measured)
            if request.correct and "measured" not in part.model_fields_set:
                raise InputError(
                    "incomplete_part", "A correction replaces the whole part, so it needs `measured`."
                )
        except InputError as error:
            raise InputError(error.code, f"Part '{part.id}': {error}") from None
        content = {"id": part.id, "setting": setting, "measured": measured, "lot": part.lot}
        offered.append(
            (part.id, seconds, content_of(content | {"time": part.time and part.time.astimezone(UTC)}))
        )
    return [to_json(request.correct), b"".join(packed(offered))]


def _seconds(part: Part) -> float | None:
    if part.time is None:
        return None
    # One far ahead would stay the line's last part, whose setting each recipe starts from.
    if part.time.year < 1900 or (seconds := part.time.timestamp()) > time.time() + _YEAR:
        raise InputError(
            "implausible_time", f"It is dated {part.time.date()}. Correct its `time`, or leave it out."
        )
    return seconds


def take_parts(
    line: Line, about: bytes, state: bytes, offered: bytes, known: bytes, tail: bytes
) -> list[bytes]:
    """`known` are the stored parts that have the offered ids, and `tail` all that are after the state."""
    given, stored = from_json(about), _by_id(known) | _by_id(tail)
    offers = Offers(
        dict(stored), given["part_count"], given["latest"], Place(*given["horizon"]), given["correct"]
    )
    offers.take(unpacked(offered))
    rows = dict(offers.rows)
    for id, row in offers.changed.items():
        if id in stored and row.place <= offers.horizon < stored[id].place:
            rows[id] = row._replace(reading=None)
    replay = Replay(line, stored, rows)
    replay.check(offers.changed.values())
    replay.run(Mark(*given["start"]), _state(state))
    receipt = offers.receipt()
    last = max(rows.values(), key=lambda row: row.place)
    if last.time > time.time() + _DAY:
        message = (
            f"Part '{last.id}' is dated over a day ahead. Parts dated earlier count before it, so recipes start "
            "from its setting and lot. If its `time` is wrong, send it again with `correct` true."
        )
        receipt["notices"].append(Notice(code="time_ahead", message=message))
    if stale := [
        id for id, row in offers.changed.items() if id not in stored and row.time < given["latest"] - _YEAR
    ]:
        message = (
            f"The `time` of {quoted(stale)} is over a year before the line's last part. A number counts as seconds "
            "since 1970. If it is wrong, send the part again with `correct` true."
        )
        receipt["notices"].append(Notice(code="time_behind", message=message))
    return replay.answer(receipt=receipt)


def units(line: Line) -> list[bytes]:
    return [to_json(_units_of(line))]


def _units_of(line: Line) -> dict[str, str]:
    return units_of(*line.model.factors, *measured_only(line.model.specs))


def restart(
    line: Line, place: bytes, tail: bytes, old_units: bytes, old_settings: bytes, settings: bytes
) -> list[bytes]:
    """From a fresh state, through the parts after `place`. Those are in `old_units`."""
    require_same_units(
        _units_of(line), from_json(old_units), "this line's parts", "make a new line for that model"
    )
    stored, start, state = _by_id(tail), Mark(0, *from_json(place)), line.start()
    replay = Replay(line, stored, stored)
    if oldest_checkpoint(len(stored)) <= 0:
        replay.keep(start, state)
    replay.run(start, state)
    notices = []
    if replay.unfit:
        message = (
            f"This model cannot read {len(replay.unfit):,} of the latest {len(stored):,} parts, which stay stored "
            f"but move nothing. {next(iter(replay.unfit.values()))}"
        )
        notices.append(Notice(code="parts_unfit", message=message))
    had = {name for name, value in from_json(old_settings).items() if value}
    if dropped := sorted(had - from_json(settings).keys()):
        message = f"The line no longer has its {quoted(dropped)}, which this request left out."
        notices.append(Notice(code="settings_dropped", message=message))
    return replay.answer(notices=notices)


def _by_id(rows: bytes) -> dict[str, PartRow]:
    return {row.id: row for row in part_rows(rows)}


def recipe(line: Line, state: bytes, about: bytes, request: bytes) -> list[bytes]:
    asked = parse(RecipeRequest, request or b"{}")
    found = line.recipe(_state(state), asked.replace(given=CellSpeller.of_factors(line.model)(asked.given)))
    return [to_json(dict(found) | from_json(about))]


def describe(line: Line, state: bytes, about: bytes, settings: bytes) -> list[bytes]:
    status, model = line.status(_state(state)), line.model.describe()
    factors = overlaid(model.factors, line.settings.factors, "factor")
    own = {"standing_alarms": status.alarms, "factors": factors, "limits": model.responses}
    return [to_json(dict(status) | own | from_json(about) | {"settings": from_json(settings)})]


def make_parts(line: Line, state: bytes, part_count: bytes, body: bytes) -> list[bytes]:
    """The simulated plant's next parts, as it would post them."""
    request, plant, now = parse(SimulationRequest, body or b"{}"), SimulatedLine(), _state(state)
    factors, responses = names_in(line)
    if not set(factors) <= set(table := plant.experiment()) or not set(responses) <= set(table):
        raise InputError("wrong_model", f"The simulated plant has only {quoted(table)}. Fit its experiment.")
    shifts = {responses[find_name(name, responses, "response")]: by for name, by in request.shift.items()}
    setting, parts = line.status(now).setting, []
    for number in range(int(part_count), int(part_count) + request.parts):
        if request.follow or setting is None:
            setting = line.recipe(now, plant.conditions(number)).setting
        part = plant.part(number, setting)
        measured = {
            name: cell + shifts.get(name, 0) if isinstance(cell, float) else cell
            for name, cell in part.measured.items()
            if name in responses
        }
        parts.append(part.replace(measured=measured))
        now = line.advance(now, parts[-1:])[0]
    return [to_json({"parts": parts})]


def tabulate(line: Line, contents: bytes, limits: bytes) -> list[bytes]:
    # A child that only gives recipes has no use for Polars.
    from setpoint.services.lines.table import parts_table
    from setpoint.services.tables import TableLimits
    from setpoint.services.tasks import stored_table

    parts = (from_json(content) for [content] in unpacked(contents))
    return stored_table(parts_table(parts, line.model.describe(), TableLimits(**from_json(limits))))


_TASKS: dict[str, Callable[..., list[bytes]]] = {
    task.__name__: task
    for task in (read_parts, take_parts, units, restart, recipe, describe, make_parts, tabulate)
}
