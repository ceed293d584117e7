"""The service's refusals and outages that no test of a whole job meets."""

import json
import socket

import pytest
from sqlalchemy import insert
from sqlalchemy.exc import IntegrityError
from starlette.requests import ClientDisconnect

import setpoint
from setpoint.api.problems import problem_for
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.table import Table
from setpoint.models_core.export import surfaces
from setpoint.models_core.export.expression import Size
from setpoint.models_core.export.program import Target, program_of
from setpoint.services.children.pool import PoolClosed
from setpoint.services.errors import Outage
from setpoint.services.reports.run_sheets import run_sheet_csv
from setpoint.services.settings import Settings
from setpoint.services.store import keys, models, schema
from setpoint.services.store.audit import Caller
from setpoint.services.store.database import SQLITE_FILE
from setpoint.services.store.upgrade import open_database
from setpoint.workers.broker import CeleryBroker
from tests.support import analyse

CALLER = Caller("(test)")
LINE = Table.of({"x": [1, 2, 3, 4], "y": [2.1, 3.9, 6.2, 7.8]})


def embedded_in(folder):
    return open_database(Settings(data_dir=folder, database_url=None, broker_url=None))


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    database = embedded_in(tmp_path_factory.mktemp("data"))
    with database.writing() as connection:
        keys.create(connection, CALLER, "mes", read_only=False)
    yield database
    database.engine.dispose()


def answer_to(error):
    response = problem_for(error)
    return response.status_code, json.loads(response.body)["code"]


@pytest.mark.parametrize(
    ("status", "code", "work"),
    [
        (422, "invalid_name", lambda connection: keys.create(connection, CALLER, "a/b", read_only=False)),
        (409, "key_exists", lambda connection: keys.create(connection, CALLER, "mes", read_only=False)),
        (404, "key_not_found", lambda connection: keys.revoke(connection, CALLER, "erp")),
        (404, "name_not_found", lambda connection: models.find_name(connection, "line-9")),
        # As when another request adds the same name between the check and the insert.
        (
            409,
            "concurrent_change",
            lambda connection: connection.execute(
                insert(schema.api_keys).values(name="mes", sha256="0", read_only=False)
            ),
        ),
    ],
)
def test_the_store_refuses(database, status, code, work):
    with pytest.raises((InputError, IntegrityError)) as caught, database.writing() as connection:
        work(connection)
    assert answer_to(caught.value) == (status, code)


def test_a_damaged_database_is_named(tmp_path):
    (tmp_path / SQLITE_FILE).write_bytes(b"Not a database. " * 100)
    with pytest.raises(Outage) as caught:
        embedded_in(tmp_path)
    assert answer_to(caught.value) == (503, "database_damaged")


def test_a_broker_that_does_not_answer_is_named():
    with socket.socket() as deaf, pytest.raises(Outage) as caught:
        deaf.bind(("127.0.0.1", 0))
        CeleryBroker(f"redis://127.0.0.1:{deaf.getsockname()[1]}").is_empty("quick")
    assert caught.value.code == "broker_unavailable"


def test_a_sender_that_hangs_up_and_a_service_that_stops_are_named():
    assert answer_to(ClientDisconnect()) == (400, "incomplete_body")
    assert answer_to(PoolClosed()) == (503, "stopping")


def test_a_table_must_be_a_path_or_a_frame():
    with pytest.raises(InputError, match="not a list") as caught:
        setpoint.run("fit", [[1, 2]], factors=["x"], responses=["y"])
    assert caught.value.code == "invalid_table"


def test_a_surface_without_an_exported_form_is_refused(monkeypatch):
    [model] = analyse("fit", LINE, factors=["x"], responses=["y"], model="linear").models.values()
    # As for a surface that a user has added.
    monkeypatch.delitem(surfaces.FORMS, "polynomial")
    with pytest.raises(InputError, match="no exported form") as caught:
        program_of(model, Target("a PLC", Size(400, 10**6, 10**6), ""))
    assert caught.value.code == "export_inexact"


def test_a_fit_has_no_run_sheet():
    with pytest.raises(InputError) as caught:
        run_sheet_csv(analyse("fit", LINE, factors=["x"], responses=["y"], model="linear").result, None)
    assert caught.value.code == "no_run_sheet"
