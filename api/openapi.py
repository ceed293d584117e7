"""The OpenAPI document, shaped so that generated clients are typed throughout."""

from collections.abc import Sequence
from typing import Any

from fastapi import FastAPI, Response
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from setpoint.api.access import GUARDED_PATHS
from setpoint.api.problems import MEDIA_TYPE, Problem

_REFERENCE = "#/components/schemas/{model}"
_PROBLEMS = {
    "400": "The body could not be read.",
    "401": "The API key is missing, unknown or revoked.",
    "403": "The key is read-only; or no key exists yet, and the caller is not local.",
    "404": "There is no such thing.",
    "409": "Its present state does not allow this.",
    "413": "The body is over the size limit.",
    "422": "The input cannot be used; `detail` names the cause.",
    "429": "This key has too many jobs or requests waiting.",
    "503": "The database, a disk or the broker cannot be used; `code` says which.",
}
_ONLY_WHEN_WRITING = {"400", "409", "413"}
_FASTAPI_ERRORS = ("HTTPValidationError", "ValidationError")
BINARY = {"schema": {"type": "string", "format": "binary"}}


def json_body(model: type[BaseModel]) -> dict[str, Any]:
    """Declares a body that the route parses itself, strictly. `describe` must be given the model too."""
    return {"requestBody": {"required": True, "content": {"application/json": _schema_of(model)}}}


def file_response(media_type: str) -> dict[str, Any]:
    if media_type.startswith("text/"):
        content = {media_type: {"schema": {"type": "string"}}}
    else:
        # Generators know no other binary type.
        content = {media_type: BINARY, "application/octet-stream": BINARY}
    return {"response_class": Response, "responses": {200: {"content": content}}}


def describe(app: FastAPI, bodies: Sequence[type[BaseModel]]) -> dict[str, Any]:
    document = get_openapi(title=app.title, version=app.version, summary=app.summary, routes=app.routes)
    _, parsed = models_json_schema(
        [(Problem, "serialization"), *((body, "validation") for body in bodies)], ref_template=_REFERENCE
    )
    schemas = document["components"]["schemas"] | parsed["$defs"]
    document["components"] = {
        "schemas": {name: schemas[name] for name in sorted(schemas) if name not in _FASTAPI_ERRORS},
        "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
    }
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            _add_problems(path, method, operation)
    _mark_doubles(document)
    return document


def query_parameters(document: dict[str, Any]) -> dict[str, list[str]]:
    """Their names, by operation."""
    return {
        operation["operationId"]: [
            parameter["name"] for parameter in operation.get("parameters", ()) if parameter["in"] == "query"
        ]
        for operations in document["paths"].values()
        for operation in operations.values()
    }


def _add_problems(path: str, method: str, operation: dict[str, Any]) -> None:
    statuses = {"503"}
    if path.startswith(GUARDED_PATHS):
        operation["security"] = [{"key": []}]
        statuses = _PROBLEMS.keys() - (_ONLY_WHEN_WRITING if method == "get" else set())
    for status in sorted(statuses):
        content = {MEDIA_TYPE: _schema_of(Problem)}
        operation["responses"][status] = {"description": _PROBLEMS[status], "content": content}


def _schema_of(model: type[BaseModel]) -> dict[str, Any]:
    return {"schema": {"$ref": _REFERENCE.format(model=model.__name__)}}


def _mark_doubles(node: object) -> None:
    """Java and C# generators would otherwise choose a decimal or a single-precision type."""
    if isinstance(node, dict):
        if node.get("type") == "number":
            node["format"] = "double"
        node = list(node.values())
    if isinstance(node, list):
        for child in node:
            _mark_doubles(child)
