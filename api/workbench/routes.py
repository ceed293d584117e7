"""Serves the workbench's files. They hold no data, so they need no key."""

from functools import cache
from importlib.resources import files

from fastapi import FastAPI, HTTPException, Response

from setpoint.services.example import example_request, example_table
from setpoint.services.reports import report_script_sources

# By our own table: Windows often has a wrong type for scripts, which browsers then refuse to run.
_MEDIA_TYPES = {
    "html": "text/html",
    "css": "text/css",
    "js": "text/javascript",
    "svg": "image/svg+xml",
    "csv": "text/csv",
    "json": "application/json",
}


def add_workbench(app: FastAPI) -> None:
    @app.get("/", include_in_schema=False)
    def workbench() -> Response:
        return _file("index.html")

    @app.get("/workbench/{name}", include_in_schema=False)
    def workbench_file(name: str) -> Response:
        return _file(name)


def _file(name: str) -> Response:
    if name not in _contents():
        raise HTTPException(404)
    headers = {"Cache-Control": "no-cache", "Content-Security-Policy": _policy()}
    return Response(_contents()[name], media_type=_MEDIA_TYPES[name.rpartition(".")[2]], headers=headers)


@cache
def _contents() -> dict[str, bytes]:
    static = {path.name: path.read_bytes() for path in (files(__package__) / "static").iterdir()}
    return static | {"example.csv": example_table(), "example.json": example_request()}


def _policy() -> str:
    """A report that the workbench shows or opens inherits this, so its scripts are named too."""
    return (
        f"default-src 'self'; script-src 'self' {report_script_sources()}; style-src 'self' 'unsafe-inline'; "
        "img-src 'self' data: blob:; frame-src blob:; object-src 'none'; base-uri 'none'; frame-ancestors 'self'"
    )
