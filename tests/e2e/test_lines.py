"""Lines over HTTP. `tests/services/test_line_order.py` has the horizon, and `test_faults.py` the kills."""

import json

import pytest

from tests.e2e.fixtures import POINT, metric, polymer_request, problem
from tests.e2e.line_fixtures import (
    accepted,
    assert_equals_a_replay,
    new_line,
    polymer_model,
    polymer_parts,
    post_parts,
    stored_parts,
)
from tests.support import ROOT
from tests.test_docs import run_page


def audited(server, name):
    entries = accepted(server.client.get("/v1/audit", params={"subject": name}))["items"]
    return [(entry["action"], entry["detail"]) for entry in reversed(entries)]


def test_a_shift_raises_an_alarm_and_moves_the_recipe(embedded):
    line = new_line(embedded, "shifting", max_move={"catalyst": 0.1}, factors=[{"name": "time", "high": 47}])
    parts = polymer_parts(80, shift_from=60)
    assert post_parts(embedded, line, parts[:60])["accepted"] == 60
    alarms = post_parts(embedded, line, parts[60:])["alarms"]
    shift = next(alarm for alarm in alarms if alarm["code"] == "shift")
    assert shift["response"] == "activity" and 60 <= int(shift["part"][1:]) < 70
    assert metric(embedded, 'setpoint_line_alarms_total{code="shift",line="shifting"}') >= 1
    assert metric(embedded, 'setpoint_line_parts_total{line="shifting"}') == 80

    before = accepted(embedded.client.get(line))
    recipe = accepted(embedded.client.post(f"{line}/recipe"))
    assert recipe["changed"] and recipe["setting"]["catalyst"] == pytest.approx(POINT["catalyst"] - 0.1)
    assert (recipe["part_count"], recipe["model_id"]) == (80, before["model_id"])
    assert accepted(embedded.client.get(line)) == before and shift in before["alarms"]
    assert before["responses"][1]["offset"] > 8 and before["factors"][0]["high"] == 47
    assert_equals_a_replay(embedded, line, parts)


def test_a_repeat_may_complete_a_part_but_changes_it_only_as_a_correction(embedded):
    line, parts = new_line(embedded, "repeats"), polymer_parts(30)
    waiting = parts[5] | {"measured": {"conversion": parts[5]["measured"]["conversion"], "activity": None}}
    assert post_parts(embedded, line, [*parts[:5], waiting, *parts[6:], parts[0]])["accepted"] == 30
    from_the_lab = {"id": "p5", "setting": {}, "measured": {"activity": parts[5]["measured"]["activity"]}}
    other = parts[7] | {"measured": {"conversion": 70.0}}
    receipt = post_parts(embedded, line, [from_the_lab, waiting, other])
    assert [receipt[key] for key in ("accepted", "repeated", "revised", "conflicts")] == [
        0,
        1,
        ["p5"],
        ["p7"],
    ]
    assert [notice["code"] for notice in receipt["notices"]] == ["part_conflict"]
    assert_equals_a_replay(embedded, line, parts)

    assert post_parts(embedded, line, [other], correct=True)["revised"] == ["p7"]
    assert_equals_a_replay(embedded, line, [*parts[:7], other, *parts[8:]])
    assert audited(embedded, "repeats")[1:] == [
        ("line.parts_disputed", "'p7'"),
        ("line.parts_corrected", "'p7'"),
    ]


@pytest.mark.parametrize(
    ("fault", "named"),
    [
        ({"measured": {"activty": 60}}, "activity"),
        ({"setting": {"time": 45}}, "temperature"),
        ({"measured": {"activity": "high"}}, "high"),
        ({"time": "2206-03-02T06:00:00Z"}, "2206"),
        ({"time": "0001-01-01T00:00:00+05:00"}, "time"),
        ({"id": ""}, "id"),
    ],
)
def test_one_bad_part_is_named_and_none_is_stored(embedded, fault, named):
    line, (good, bad) = new_line(embedded, "refusing"), polymer_parts(2)
    refusal = embedded.client.post(f"{line}/parts", json={"parts": [good, bad | fault]})
    assert refusal.status_code == 422 and named in refusal.json()["detail"]
    assert stored_parts(embedded, line) == []


def test_a_line_that_cannot_be_is_refused(embedded):
    put, model = embedded.client.put, polymer_model(embedded)
    problem(put("/v1/lines/never", json={"model_id": "absent"}), 422, "model_not_found")
    assert put("/v1/lines/never", json={"model_id": model, "max_move": {"speed": 1}}).status_code == 422
    problem(embedded.client.post("/v1/lines/never/recipe", json={}), 404, "line_not_found")
    line = new_line(embedded, "real")
    problem(embedded.client.post(f"{line}/simulate", json={}), 409, "line_not_simulated")
    problem(put(line, json={"model_id": model, "simulated": True}), 409, "line_kind_fixed")
    problem(embedded.client.post(f"{line}/dataset"), 409, "no_parts")
    too_many = {"parts": polymer_parts(1) * 10_001}
    assert "10000" in problem(embedded.client.post(f"{line}/parts", json=too_many), 422, "invalid_request")


def test_a_line_keeps_to_the_constraints_that_its_model_was_optimised_under(embedded):
    cool = [{"coefficients": {"temperature": 1}, "upper": 85}]
    analysis = embedded.analyse(
        "optimize", polymer_request(embedded) | {"model": "quadratic", "constraints": cool}
    )

    def temperature(**settings):
        accepted(
            embedded.client.put(
                "/v1/lines/cool", json={"model_id": analysis["result"]["model_id"], **settings}
            )
        )
        return accepted(embedded.client.post("/v1/lines/cool/recipe"))["setting"]["temperature"]

    assert temperature() <= 85 + 1e-6 and temperature(constraints=[]) > 88
    embedded.client.delete(f"/v1/analyses/optimize/{analysis['id']}").raise_for_status()
    assert temperature() <= 85 + 1e-6


def test_a_lines_parts_are_not_read_in_another_unit(embedded):
    def put(unit, **settings):
        request = polymer_request(embedded) | {"model": "linear"}
        request["factors"] = ["time", {"name": "temperature", "unit": unit}, "catalyst"]
        model_id = embedded.analyse("fit", request)["result"]["model_id"]
        return embedded.client.put("/v1/lines/units", json={"model_id": model_id, **settings})

    problem(put("°C", factors=[{"name": "temperature", "unit": "K"}]), 422, "unit_differs")
    accepted(put("°C"))
    post_parts(embedded, "/v1/lines/units", polymer_parts(3))
    problem(put("°F"), 422, "unit_differs")
    assert accepted(put("deg C"))["part_count"] == 3


def test_a_line_moves_with_its_parts_and_holds_its_model(embedded):
    line, parts = new_line(embedded, "moving", max_move={"time": 1}), polymer_parts(60, shift_from=40)
    assert post_parts(embedded, line, parts)["alarms"]
    request = polymer_request(
        embedded, factors=["time", "catalyst"], responses=[{"name": "conversion", "lower": 70}]
    )
    narrow = embedded.analyse("fit", request)["result"]["model_id"]
    moved = accepted(embedded.client.put(line, json={"model_id": narrow}))
    assert moved["part_count"] == 60 and [notice["code"] for notice in moved["notices"]] == [
        "settings_dropped"
    ]
    setting = {name: POINT[name] for name in ("time", "catalyst")}
    seen = [
        part | {"setting": setting, "measured": {"conversion": part["measured"]["conversion"]}}
        for part in parts
    ]
    assert_equals_a_replay(embedded, line, seen)
    history = accepted(embedded.client.get(f"{line}/alarms"))["items"]
    assert {each["superseded"] for each in history if each["alarm"]["response"] == "activity"} == {True}
    assert "moving" in problem(embedded.client.delete(f"/v1/models/{narrow}"), 409, "model_in_use")

    post_parts(embedded, line, [seen[0] | {"id": "no temperature", "time": None}])
    back = accepted(embedded.client.put(line, json={"model_id": polymer_model(embedded)}))
    assert (back["part_count"], back["uncounted"], back["notices"][0]["code"]) == (61, 1, "parts_unfit")
    assert_equals_a_replay(embedded, line, parts)
    assert embedded.client.delete(f"/v1/models/{narrow}").status_code == 204
    assert embedded.client.delete(line).status_code == 204
    assert "moving" not in [each["name"] for each in accepted(embedded.client.get("/v1/lines"))["items"]]
    assert audited(embedded, "moving") == [
        ("line.created", polymer_model(embedded)),
        ("line.moved", narrow),
        ("line.moved", polymer_model(embedded)),
        ("line.deleted", "61 parts"),
    ]
    assert stored_parts(embedded, new_line(embedded, "moving")) == []


def test_the_dataset_has_the_parts_in_order_with_their_bounds_and_lots(embedded):
    line, parts = new_line(embedded, "table"), polymer_parts(4)
    parts[1] |= {"measured": {"Activity": "<55"}, "lot": None}
    post_parts(embedded, line, parts[::-1])
    made = [
        accepted(embedded.client.post(f"{line}/dataset?last=3", headers={"Idempotency-Key": "table"}))
        for _ in "12"
    ]
    assert made[0] == made[1] and made[0]["labels"] == {"line": "table"}
    assert [(column["name"], column["type"], column["role"]) for column in made[0]["columns"]] == [
        ("id", "text", "bookkeeping"),
        ("part_time", "time", "bookkeeping"),
        ("lot", "text", "bookkeeping"),
        *((name, "number", "factor") for name in POINT),
        *((name, "number", "response") for name in ("conversion", "activity")),
    ]
    rows = accepted(embedded.client.get(f"/v1/datasets/{made[0]['id']}/rows"))["rows"]
    assert [(row["id"], row["lot"]) for row in rows] == [("p1", None), ("p2", "000"), ("p3", "000")]
    assert (rows[0]["conversion"], rows[0]["activity"]) == (None, "<55")
    assert rows[2].items() >= (POINT | parts[3]["measured"]).items()


def test_the_tutorial_gives_what_it_says(embedded, tmp_path):
    printed = run_page(ROOT / "docs" / "lines.md", tmp_path, server=embedded).splitlines()
    empty, recipe, posted, revised, made, running, alarms, columns, kept, audit = map(json.loads, printed)
    assert (empty, posted, revised, made, kept) == (0, 1, ["A-1"], 120, 136)
    assert recipe["changed"] and recipe["probability"] > 0.8
    assert all(ppk > 0.9 for _, ppk in running.values()) and ["shift", "length"] in alarms
    assert columns[:3] == ["id", "time", "lot"] and audit == ["line.moved", "line.created"]
