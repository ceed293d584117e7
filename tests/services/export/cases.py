"""Models to export. A method joins by being in the catalogue."""

import gzip
import json
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import get_args

import numpy as np

from benchmarks.processes import latin_hypercube
from setpoint.models_core.domain.table import Table
from setpoint.models_core.stored import load_model
from setpoint.models_core.surfaces.methods import ModelSpec
from setpoint.services.settings import Settings
from setpoint.services.store import models
from setpoint.services.store.database import SQLITE_FILE
from setpoint.services.store.upgrade import open_database
from tests.support import ROOT, analyse

METHODS = [spec.model_fields["method"].default for spec in get_args(get_args(ModelSpec)[0])]
QUADRATIC = {"method": "polynomial"}


def fitted(columns, factors, responses, model="auto", **request):
    table = Table.of({name: np.asarray(values) for name, values in columns.items()})
    model = {"method": model} if isinstance(model, str) else model
    outcome = analyse("fit", table, factors=factors, responses=responses, model=model, **request)
    return load_model(outcome.models[outcome.result.model_id].model_dump_json())


def process(runs=30, seed=0):
    """Factors in awkward units, a curved signal between about 0 and 3, and standard normal noise."""
    rng = np.random.default_rng(seed)
    u, tool = latin_hypercube(runs, 2, rng), np.arange(runs) % 3
    columns = {
        "pressure": 101_325 + 40 * u[:, 0],
        "gap": 2e-4 * u[:, 1],
        "tool": np.array(["A", "b*", "1"])[tool],
    }
    signal = np.sin(3 * u[:, 0]) + 2 * (u[:, 1] - 0.4) ** 2 + u.prod(axis=1) + 0.3 * (tool == 1)
    return columns, signal, rng


def by_method(model, seed=0):
    columns, signal, rng = process(15, seed)
    y = {"y": 50 + 10 * signal + rng.normal(size=len(signal))}
    return fitted(columns | y, list(columns), [{"name": "y", "lower": 57, "upper": 64}], model)


def on_three_levels(seed=0):
    a, b = np.tile(np.indices((3, 3)).reshape(2, -1) - 1.0, 2)
    y = np.random.default_rng(seed).normal(10 * np.sin(a + 0.5) + 4 * b, 0.1)
    return fitted({"a": a, "b": b, "y": y}, ["a", "b"], [{"name": "y", "lower": 5, "upper": 7}])


def on_scales(seed=0):
    columns, signal, rng = process(60, seed)
    noise = rng.normal(size=(4, 60))
    values = {
        "log": np.exp(signal + 0.2 * noise[0]),
        "inverse": 1 / (0.1 + signal / 2 + 0.03 * np.abs(noise[1])),
        "share": 100 / (1 + np.exp(2 - 2 * signal + 0.3 * noise[2])),
        "floor": np.maximum(signal - 0.7 + 0.2 * noise[3], 0),
        "cracked": 1.0 * (signal + 0.3 * rng.logistic(size=60) > 1.3),
        "pits": 1.0 * rng.poisson(np.exp(signal)),
    }
    responses = [
        {"name": "log", "transform": "log", "upper": 4},
        {"name": "inverse", "transform": {"type": "box_cox", "power": -1}, "lower": 1.2},
        {"name": "share", "transform": "logit", "minimum": 0, "maximum": 100, "lower": 40},
        {"name": "floor", "transform": "none", "minimum": 0, "upper": 0.8},
        {"name": "cracked", "type": "pass_fail"},
        {"name": "pits", "type": "count", "lower": 1, "upper": 5},
    ]
    return fitted(columns | values, list(columns), responses, QUADRATIC)


def with_lots(model, seed=0):
    columns, signal, rng = process(36, seed)
    lot = np.arange(36) // 6
    more = {
        "lot": np.char.add("L", lot.astype(str)),
        "y": signal + rng.normal(size=6)[lot] + 0.1 * rng.normal(size=36),
    }
    return fitted(columns | more, list(columns), [{"name": "y", "lower": 1}], model, group="lot")


def cliff_and_wild_value(seed=0):
    rng = np.random.default_rng(seed)
    a, b = latin_hypercube(70, 2, rng).T
    cliff, plane = (
        np.tanh(40 * (a + 0.3 * b - 0.6)) + 0.03 * rng.normal(size=70),
        5 + a + 0.1 * rng.normal(size=70),
    )
    plane[7] *= 10
    responses = [{"name": "cliff", "lower": 0}, {"name": "plane", "upper": 5.7}]
    return fitted({"a": a, "b": b, "cliff": cliff, "plane": plane}, ["a", "b"], responses)


def mixture(seed=0, sd=None):
    rng = np.random.default_rng(seed)
    shares, heat = 10 + 70 * rng.dirichlet(np.ones(3), 30), rng.uniform(150, 190, 30)
    y = shares @ [0.1, 0.3, 0.2] + 0.01 * shares[:, 0] * shares[:, 1] + heat / 20 + rng.normal(size=30)
    columns = dict(zip(["resin", "filler", "oil"], shares.T, strict=True)) | {"heat": heat, "y": y}
    factors = [{"name": "resin", "sd": sd}, "filler", "oil", "heat"]
    return fitted(columns, factors, [{"name": "y", "lower": 36}], QUADRATIC)


def covariates_and_formulas(seed=0):
    columns, signal, rng = process(seed=seed)
    columns |= {"y": signal + 0.1 * rng.normal(size=30), "cavities": np.array(["2", "4"])[np.arange(30) % 2]}
    factors = [
        "pressure",
        {"name": "gap", "role": "covariate"},
        {"name": "tool", "role": "covariate", "fixed": "A"},
    ]
    formula = (
        "-(pressure-101340)^2 / 90 + max(sqrt(gap), .005)^-1.5 / 99 - log(gap+1e-5) * exp(-gap) + cavities^-2"
    )
    responses = [{"name": "cost", "formula": formula, "upper": 25}, {"name": "y", "lower": 1}]
    return fitted(columns, [*factors, {"name": "cavities", "type": "categorical"}], responses)


def wandering(model, seed=0):
    columns, signal, rng = process(14, seed)
    factors = [{"name": "pressure", "sd": 2}, {"name": "gap", "sd": 1e-5}]
    responses = [{"name": "y", "lower": 1}, {"name": "flow", "formula": "sqrt(gap)", "upper": 0.01}]
    return fitted(columns | {"y": signal + 0.1 * rng.normal(size=14)}, factors, responses, model)


def history(seed=0):
    """Factors that moved together, and a corner that gave no parts."""
    rng = np.random.default_rng(seed)
    a = rng.uniform(0, 10, 240)
    b, c = a + rng.uniform(-1, 1, 240), rng.uniform(0, 1, 240)
    y = np.where((c > 0.8) & (a > 6), np.nan, a - c + rng.normal(size=240) * (0.2 + c))
    return fitted({"a": a, "b": b, "c": c, "y": y}, ["a", "b", "c"], [{"name": "y", "lower": 3}], QUADRATIC)


HOSTILE = [
    'x */ #error "*) END_VAR (*',
    "a\nb\\",
    "??/",
    "=1+1",
    "温度 °C",
    "TIME",
    "Time!",
    "{pragma} // it's $N \u202e",
]


def hostile_names():
    rng = np.random.default_rng(0)
    columns = {name: rng.uniform(size=24) for name in HOSTILE}
    columns["int"] = np.array(["=A1", "*/", "?", "a", "A", '"'])[np.arange(24) % 6]
    responses = {name: columns["TIME"] + rng.normal(size=24) for name in ("@SUM(A1)", "sum a1", "*)")}
    factors = [{"name": name, "unit": "*/ *) \n"} for name in columns]
    return fitted(columns | responses, factors, list(responses), QUADRATIC | {"order": "linear"})


@cache
def released_models():
    """The process models that each release stored."""
    found = []
    for release in sorted(ROOT.glob("tests/frozen/*/expected.json")):
        with TemporaryDirectory() as folder:
            file = Path(folder) / SQLITE_FILE
            file.write_bytes(gzip.decompress(release.with_name(f"{SQLITE_FILE}.gz").read_bytes()))
            database = open_database(Settings(data_dir=folder, database_url=None, broker_url=None))
            with database.reading() as connection:
                ids = [case["model"].rpartition("/")[2] for case in json.loads(release.read_text())["cases"]]
                found += [load_model(bytes(models.document(connection, id))) for id in ids]
            database.engine.dispose()
    return [model for model in found if model.type == "process"]


SEEDED = {
    "three_levels": on_three_levels,
    **{method: partial(by_method, method) for method in METHODS},
    "bma": partial(by_method, {"method": "ensemble", "rule": "bma"}),
    "stack": partial(
        by_method, {"method": "ensemble", "rule": "equal", "members": ["local_linear", "quadratic", "linear"]}
    ),
    "kriging_loo": partial(
        by_method, {"method": "kriging", "kernel": "gaussian", "trend": "linear", "tuning": "leave_one_out"}
    ),
    "lssvr_cubic": partial(by_method, {"method": "lssvr", "kernel": "polynomial"}),
    "scales": on_scales,
    "lots": partial(with_lots, "local_linear"),
    "cliff": cliff_and_wild_value,
    "mixture": mixture,
    "mixture_wander": partial(mixture, sd=1),
    "formulas": covariates_and_formulas,
    "wander": partial(wandering, QUADRATIC),
    "wander_kriging": partial(wandering, "kriging"),
    "history": history,
}
CASES = SEEDED | {"names": hostile_names}
