"""However parts come, a line's state is that of one pass through those that count. The horizon is scaled down."""

import random
from datetime import UTC, datetime, timedelta
from pkgutil import resolve_name

import pytest
from pydantic_core import from_json, to_json

from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.progress import silent
from setpoint.models_core.lines.line import Line
from setpoint.models_core.lines.specs import LineSettings, Part
from setpoint.services.lines import keeper, order, replay, tasks
from setpoint.services.lines.cells import CellSpeller
from setpoint.services.settings import Settings
from setpoint.services.store import audit, line_parts, lines, models, prune
from setpoint.services.store.audit import Caller
from setpoint.services.store.resources import PageRequest
from setpoint.services.store.upgrade import open_database
from tests.e2e.fixtures import POLYMER
from tests.e2e.line_fixtures import polymer_parts
from tests.support import EXAMPLES, analyse, clean_table

HORIZON, STEP, REPLAYED = 10, 4, 20
CALLER = Caller("test")


class InProcess:
    """Stands for a child. `meanwhile` is done once, between reading the line and storing the change."""

    meanwhile = None

    def call(self, function, *arguments):
        if arguments[0] == b"take_parts" and (meanwhile := self.meanwhile):
            self.meanwhile = None
            meanwhile()
        return resolve_name(f"setpoint.services.{function}")(silent, *map(bytes, arguments))


class Bench:
    def __init__(self, folder, model):
        settings = Settings(data_dir=folder, database_url=None, broker_url=None)
        self.database, self.helper = open_database(settings), InProcess()
        self.keeper, self.alone = keeper.Lines(settings, self.database), Line(model, LineSettings())
        with self.database.writing() as connection:
            models.add(connection, "polymer", {}, "", "process", model.model_dump_json().encode())

    def put(self, name, **settings):
        self.name = name
        self.keeper.put(CALLER, name, to_json({"model_id": "polymer"} | settings), None, self.helper)

    def post(self, parts, **options):
        return from_json(
            self.keeper.take_parts(CALLER, self.name, to_json({"parts": parts} | options), self.helper)
        )

    def assert_counted(self, parts, stored):
        state, alarms, _ = self.alone.advance(self.alone.start(), [Part(**part) for part in parts])
        with self.database.reading() as connection:
            line = lines.find(connection, self.name)
            rows = list(line_parts.after(connection, line.seq, order.START))
            assert len(lines.checkpoint_marks(connection, line.seq)) <= HORIZON // STEP + 2
        assert line.state.decode() == state.model_dump_json()
        assert line.part_count == len(rows) == stored
        assert line.uncounted == sum(row.reading is None for row in rows)
        return [alarm.model_dump() for alarm in alarms]


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    [model] = analyse("fit", clean_table(EXAMPLES / "polymer.csv"), **POLYMER).models.values()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(order, "HORIZON", HORIZON)
        patch.setattr(keeper, "REPLAYED_PARTS", REPLAYED)
        for module in (order, replay):
            patch.setattr(module, "CHECKPOINT_PARTS", STEP)
        yield (bench := Bench(tmp_path_factory.mktemp("lines"), model))
    bench.database.engine.dispose()


@pytest.mark.parametrize("seed", range(4))
def test_late_tied_untimed_repeated_and_corrected_parts(bench, seed):
    chance, parts = random.Random(seed), polymer_parts(70, shift_from=45)
    times = [part["time"] for part in parts]
    # Pairs share a time.
    waiting = [
        part | {"time": times[at // 2 * 2] if chance.random() > 0.1 else None}
        for at, part in enumerate(parts)
    ]
    waiting.sort(key=lambda part: int(part["id"][1:]) + chance.expovariate(1 / 7))
    bench.put(f"line-{seed}")
    # Those that count, by id: each one's place, and the part.
    counted, sent, late = {}, [], 0

    def is_late(place, said):
        overtaken_by = sum(other > place for other, _ in counted.values())
        assert overtaken_by > HORIZON - 1 if said else overtaken_by <= HORIZON + STEP
        return said

    while waiting:
        batch, waiting = waiting[: (size := chance.choice([1, 1, 3, 12]))], waiting[size:]
        repeats = chance.sample(sent, min(2, len(sent)))
        receipt = bench.post(batch + repeats)
        assert (receipt["accepted"], receipt["repeated"]) == (len(batch), len(repeats))
        latest, new = max((place[0] for place, _ in counted.values()), default=""), {}
        for part in batch:
            sent.append(part)
            place, latest = (part["time"] or latest, len(sent)), max(latest, part["time"] or "")
            if not is_late(place, part["id"] in receipt["late"]):
                new[part["id"]] = place, part
        counted, late = counted | new, late + len(receipt["late"])

        if chance.random() < 0.4:
            at = chance.randrange(max(0, len(sent) - 25), len(sent))
            part = sent[at] = sent[at] | {"measured": {"activity": 55 + chance.random()}}
            receipt = bench.post([part], correct=True)
            if part["id"] in counted and not is_late(counted[part["id"]][0], bool(receipt["late"])):
                counted[part["id"]] = counted[part["id"]][0], part
    alarms = bench.assert_counted([part for _, part in sorted(counted.values())], stored=70)
    assert late and from_json(bench.keeper.details(bench.name, [], bench.helper))["alarms"] == alarms


def test_a_corrected_time_moves_a_part_but_never_counts_it_twice(bench):
    bench.put("times")
    *parts, forgotten, after, last = polymer_parts(43)
    bench.post(parts)
    assert bench.post([forgotten | {"time": parts[0]["time"]}])["late"] == [forgotten["id"]]
    corrections = [forgotten, parts[0] | {"time": last["time"]}, parts[39] | {"time": parts[1]["time"]}]
    assert bench.post(corrections, correct=True)["late"] == ["p0", "p39"]
    bench.post([parts[35] | {"time": after["time"]}], correct=True)
    bench.assert_counted([*parts[:35], *parts[36:39], forgotten, parts[35]], stored=41)


def test_new_settings_replay_the_latest_parts_and_late_ones_go_on_counting(bench):
    bench.put("changed")
    parts = polymer_parts(40)
    bench.post(parts[:22] + parts[23:35] + parts[36:])
    assert bench.post([parts[22]])["late"]
    bench.put("changed", max_move={"time": 100})
    assert not bench.post([parts[35]])["late"]
    bench.alone, usual = Line(bench.alone.model, LineSettings(max_move={"time": 100})), bench.alone
    bench.assert_counted(parts[-REPLAYED - 1 :], stored=40)
    bench.alone = usual


def test_a_change_that_was_overtaken_is_worked_out_again(bench):
    bench.put("race")
    parts = polymer_parts(9)
    bench.helper.meanwhile = lambda: bench.post(parts[3:7])
    receipt = bench.post(parts[:5] + parts[7:])
    assert (receipt["accepted"], receipt["repeated"]) == (5, 2)
    bench.assert_counted(parts, stored=9)


def test_a_long_line_is_deleted_in_steps_that_touch_no_other(bench, monkeypatch):
    monkeypatch.setattr(keeper, "_DELETED_AT_ONCE", 7)
    parts = [part | {"time": None} for part in polymer_parts(40)]
    for name in ("doomed", "spared"):
        bench.put(name)
        bench.post(parts)
    with bench.database.reading() as connection:
        number = lines.number_of(connection, "doomed")
    bench.keeper.remove(CALLER, "doomed")
    bench.assert_counted(parts, stored=40)
    with bench.database.reading() as connection:
        assert list(line_parts.after(connection, number, order.START)) == []
        entries = audit.page(connection, PageRequest(10), "doomed").items
    assert [entry.action for entry in entries] == ["line.deleted", "line.deleting", "line.created"]


def test_pruning_spares_the_model_of_a_line(bench):
    bench.put("pruned")
    with bench.database.writing() as connection:
        assert prune.find_unused(connection, -60) == []
        for line in lines.summaries(connection):
            lines.remove(connection, CALLER, line.name)
        assert [each.id for each in prune.find_unused(connection, -60)] == ["polymer"]


def test_a_part_that_comes_too_late_or_is_dated_ahead_is_named(bench):
    first, *others = polymer_parts(2 * HORIZON + 1)
    bench.put("late-and-ahead")
    bench.post(others)
    assert [each["code"] for each in bench.post([first])["notices"]] == ["beyond_horizon"]
    ahead = first | {"id": "ahead", "time": (datetime.now(UTC) + timedelta(days=3)).isoformat()}
    assert [each["code"] for each in bench.post([ahead])["notices"]] == ["time_ahead"]
    behind = first | {"id": "behind", "time": 46388.5}
    assert "time_behind" in [each["code"] for each in bench.post([behind])["notices"]]


def test_a_part_is_the_same_however_it_is_spelt(bench):
    bench.put("spelt")
    setting = polymer_parts(1)[0]["setting"]
    plain = {"id": "7", "lot": "3", "setting": setting, "measured": {"conversion": 82.5, "activity": "≤61"}}
    as_text = {
        "id": 7.0,
        "lot": "3  ",
        "time": "",
        "setting": {name: f" {value}" for name, value in setting.items()},
        "measured": {"conversion": "N/A", "activity": "<= 61"},
    }
    assert bench.post([as_text])["accepted"] == 1
    assert bench.post([{"id": 7, "lot": "", "measured": {"conversion": "82.50"}}])["revised"] == ["7"]
    assert bench.post([plain, as_text])["repeated"] == 2
    bench.assert_counted([plain], stored=1)


def test_a_label_of_the_model_is_neither_a_gap_nor_a_number():
    spelt = CellSpeller("factor", {"die": ["-", "01"], "seal": ["OK", "NG"], "size": []})
    assert spelt({"die": "-", "seal": "-", "size": "1,5"}) == {"die": "-", "seal": None, "size": "1,5"}
    assert spelt({"Die": "01 ", "seal": " ", "size": "01"}) == {"die": "01", "seal": None, "size": 1}


@pytest.mark.parametrize(
    ("code", "work"),
    [
        (
            "implausible_time",
            lambda bench: bench.post([polymer_parts(1)[0] | {"time": "1850-01-01T00:00:00Z"}]),
        ),
        ("incomplete_part", lambda bench: bench.post([{"id": "p0", "lot": "L2"}], correct=True)),
        (
            "not_a_covariate",
            lambda bench: bench.keeper.recipe(bench.name, b'{"given": {"time": 45}}', bench.helper),
        ),
        (
            "wrong_model",
            lambda bench: tasks.make_parts(bench.alone, bench.alone.start().model_dump_json(), b"0", b""),
        ),
    ],
)
def test_a_line_refuses(bench, code, work):
    bench.put("refusing")
    with pytest.raises(InputError) as caught:
        work(bench)
    assert caught.value.code == code
