"""`python -m tests.frozen.freeze` keeps this version's database beside this file, for later versions to open.

Run it once for each release. The folders of earlier releases are never changed. The data is simulated.
"""

import gzip
import json
import sqlite3
from contextlib import closing
from importlib.metadata import version
from itertools import groupby
from pathlib import Path
from typing import get_args

import numpy as np

from benchmarks.live import live_server
from setpoint.models_core.analyses.catalogue import KIND_NAMES, all_kinds
from setpoint.models_core.domain.spec import Stored
from setpoint.models_core.lines.state import LineState
from setpoint.models_core.stored import load_model
from setpoint.models_core.surfaces.base import Validation
from setpoint.models_core.surfaces.catalogue import SingleSpec
from setpoint.services.store.database import SQLITE_FILE
from setpoint.services.store.keys import digest
from tests.e2e.every_kind import analysis_of
from tests.e2e.fixtures import POINT, POLYMER, POLYMER_CSV

# Opens nothing but a copy of a frozen database.
KEY = "frozen"


def as_rows(**columns):
    return [
        dict(zip(columns, cells, strict=True))
        for cells in zip(*map(np.ndarray.tolist, columns.values()), strict=True)
    ]


def polymer_cases():
    points = [POINT, {"time": 41.9, "temperature": 91.6, "catalyst": 2.3}, POINT | {"time": 70}]
    methods = ["auto", *(spec.model_fields["method"].default for spec in get_args(SingleSpec))]
    for method in methods:
        yield "fit", POLYMER_CSV, POLYMER | {"model": {"method": method}}, points
    ensemble = {"method": "ensemble", "members": ["quadratic", "rbf"], "rule": "equal"}
    yield "fit", POLYMER_CSV, POLYMER | {"model": ensemble, "prior": "jeffreys"}, points
    cost = {"name": "cost", "formula": "time + 4 * catalyst", "upper": 60}
    yield "fit", POLYMER_CSV, POLYMER | {"responses": [cost, *POLYMER["responses"]]}, points
    wandering = [factor | {"sd": 0.2} for factor in POLYMER["factors"]]
    yield "screen", POLYMER_CSV, POLYMER, points
    yield "optimize", POLYMER_CSV, POLYMER | {"factors": wandering}, points


def replicated_cases():
    """Blocks, a categorical factor, a transform, and a spread and correlation that vary."""
    random = np.random.default_rng(0)
    speed, resin, day = (
        axis.ravel() for axis in np.meshgrid(np.linspace(10, 20, 5), ["A", "B"], ["Mon", "Tue"] * 6)
    )
    first, second = random.normal(size=(2, len(speed)))
    correlation = (speed - 15) / 5.3
    rows = as_rows(
        speed=speed,
        resin=resin,
        day=day,
        size=speed + (resin == "B") + 0.3 * (day == "Tue") + first * np.exp((speed - 15) / 5),
        gloss=np.exp(speed / 10 + 0.1 * (correlation * first + np.sqrt(1 - correlation**2) * second)),
    )
    request = {
        "factors": [{"name": "speed"}, {"name": "resin"}],
        "responses": [{"name": "size", "lower": 12, "upper": 18}, {"name": "gloss", "lower": 4}],
    }
    size, gloss = request["responses"]
    table, points = (
        json.dumps({"rows": rows}).encode(),
        [{"speed": 12, "resin": "A"}, {"speed": 17, "resin": "B"}],
    )
    yield "fit", table, request | {"block": "day"}, points
    for scale, transform in (("sd", "log"), ("variance", "box_cox")):
        responses = [size | {"spread": {"scale": scale}}, gloss | {"transform": transform}]
        yield "fit", table, request | {"responses": responses}, points


def plant_cases():
    """Lots, every kind of response, a covariate, runs that gave no value, and a mixture."""
    random = np.random.default_rng(2)
    heat, speed, humidity = random.uniform(-1, 1, (3, 48)).round(3)
    lot = np.arange(48) // 6
    wave = 2 * np.sin(4 * heat) + speed + 0.3 * humidity + random.normal(0, 0.5, 8)[lot]
    rows = as_rows(
        heat=heat,
        speed=speed,
        humidity=humidity,
        lot=lot,
        size=random.normal(10 + wave, 0.2),
        pits=random.poisson(np.exp(1 + speed)),
        seal=np.where(random.logistic(2 * speed) < 1, "pass", "fail"),
        purity=100 / (1 + np.exp(-random.normal(2 + heat, 0.2))),
    )
    rows += [{"heat": 1.2, "speed": 1.2, "humidity": each, "lot": 8} for each in (-0.5, 0, 0.5)]
    factors = ["heat", "speed", {"name": "humidity", "role": "covariate"}]
    size, table = {"name": "size", "lower": 9}, json.dumps({"rows": rows}).encode()
    others = [{"name": "pits", "upper": 4}, "seal", {"name": "purity", "transform": "logit"}]
    points = [{"heat": 0.3, "speed": -0.2, "humidity": 0.1}]
    yield "fit", table, {"factors": factors, "responses": [size, *others]}, points
    yield "fit", table, {"factors": factors, "responses": [size], "model": "rbf"}, points
    a, b, c = random.dirichlet([1, 1, 1], 15).T
    table = json.dumps({"rows": as_rows(a=a, b=b, c=c, y=random.normal(a + 4 * b * c, 0.05))}).encode()
    yield "fit", table, {"factors": ["a", "b", "c"], "responses": ["y"]}, [{"a": 0.2, "b": 0.5, "c": 0.3}]


def stored_beside_models(server, model_id):
    """A line with parts and a study, as their routes give them."""
    api = server.client
    api.put("/v1/lines/reactor", json={"model_id": model_id}).raise_for_status()
    parts = [
        {
            "id": f"part {number}",
            "setting": POINT,
            "measured": {"conversion": 88 + number % 3, "activity": 58},
        }
        for number in range(12)
    ]
    api.post("/v1/lines/reactor/parts", json={"parts": parts}).raise_for_status()
    study = api.post("/v1/studies", json={"name": "Polymer", **POLYMER}).raise_for_status().json()
    paths = ["/v1/lines/reactor", "/v1/lines/reactor/parts", f"/v1/studies/{study['id']}"]
    return {path: api.get(path).raise_for_status().json() for path in paths}


def risk_cases():
    random = np.random.default_rng(1)
    sensors = {f"sensor{number}": random.normal(size=150).round(3) for number in range(5)}
    strain = sensors["sensor0"] - sensors["sensor1"] + random.normal(scale=0.5, size=150)
    sensors["oven"] = np.where(strain + random.normal(size=150) > 0, "east", "west")
    points = as_rows(**sensors)[:3]
    for result in (np.where(strain > 1, "fail", "pass"), strain.round(3)):
        table = json.dumps({"rows": as_rows(**sensors, result=result)}).encode()
        for classifier in ("forest", "svm", "linear"):
            options = {"classifier": classifier, "trees": 10, "repeats": 1, "bootstrap_samples": 10}
            yield "ctq", table, {"outcome": {"name": "result"}} | options, points
    twins = {"inlet": random.normal(size=400), "speed": random.normal(size=400)}
    twins["outlet"] = twins["inlet"] + random.normal(scale=0.15, size=400)
    result = np.where(random.normal(twins["outlet"] - twins["inlet"], 0.05) > 0.15, "fail", "pass")
    table = json.dumps({"rows": as_rows(**twins, result=result)}).encode()
    yield "ctq", table, {"outcome": {"name": "result"}, "trees": 10}, as_rows(**twins)[:3]


def fill(server):
    for kind, table, request, points in (
        *polymer_cases(),
        *replicated_cases(),
        *plant_cases(),
        *risk_cases(),
    ):
        dataset = server.upload(table, label="line:3")
        analysis = server.analyse(kind, request | {"dataset": dataset})
        assert analysis["status"] == "succeeded", analysis["error"]
        model = f"/v1/models/{analysis['result']['model_id']}"
        answer = server.client.post(f"{model}/predict", json={"points": points}).raise_for_status().json()
        yield {"kind": kind, "model": model, "points": points} | answer


def classes_in(state):
    if isinstance(state, Stored):
        yield type(state)
        state = [getattr(state, name) for name in type(state).model_fields]
    for part in state if isinstance(state, list | tuple) else ():
        yield from classes_in(part)


def stored_classes(base=Stored):
    for each in base.__subclasses__():
        yield each
        yield from stored_classes(each)


def require_every_stored_class(database):
    """A line's state is stored apart from the models, and a validation never is."""
    all_kinds()
    pieces = database.execute(
        "SELECT owner_id, data FROM pieces WHERE name = 'model' ORDER BY owner_id, position"
    )
    models = [load_model(b"".join(data for _, data in own)) for _, own in groupby(pieces, lambda row: row[0])]
    found = (*set(classes_in(models)), LineState, Validation)
    missing = [each for each in stored_classes() if not any(issubclass(one, each) for one in found)]
    assert not missing, f"Add a case that stores {missing}."


def freeze(folder):
    with live_server() as server:
        cases = list(fill(server))
        for kind in KIND_NAMES:
            if all(case["kind"] != kind for case in cases):
                analysis_of(server, kind)
        server.client.put(
            "/v1/model-names/line-3", json={"model_id": cases[0]["model_id"]}
        ).raise_for_status()
        documents = stored_beside_models(server, cases[0]["model_id"])
        waiting = server.analyse("fit", POLYMER | {"dataset": server.upload(POLYMER_CSV)})["id"]
        server.stop()
        path = Path(server.environment["SETPOINT_DATA_DIR"], SQLITE_FILE)
        with closing(sqlite3.connect(path, isolation_level=None)) as database:
            require_every_stored_class(database)
            database.execute("UPDATE analyses SET status = 'queued' WHERE id = ?", [waiting])
            database.execute("DELETE FROM pieces WHERE owner_id = ? AND name = 'outcome'", [waiting])
            database.execute("INSERT INTO api_keys VALUES ('mes', 0, ?, 0, NULL)", [digest(KEY)])
            database.execute("VACUUM")
        folder.mkdir(exist_ok=True)
        (folder / f"{SQLITE_FILE}.gz").write_bytes(gzip.compress(path.read_bytes(), mtime=0))
        (folder / "expected.json").write_text(
            json.dumps({"waiting": waiting, "cases": cases, "documents": documents}, indent=1) + "\n"
        )


if __name__ == "__main__":
    freeze(Path(__file__).with_name(version("setpoint")))
