"""Responses that are serialised once, and not validated again."""

from collections.abc import Mapping

from fastapi import Response
from pydantic_core import to_json


def json_response(content: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    body = content if isinstance(content, bytes) else to_json(content)
    return Response(body, status, headers, "application/json")


def download(content: bytes, file_name: str, media_type: str) -> Response:
    """`file_name` must hold nothing that a user typed."""
    return Response(content, 200, {"Content-Disposition": f'attachment; filename="{file_name}"'}, media_type)
