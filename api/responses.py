"""Responses that are serialised once, and not validated again."""

from collections.abc import Mapping

from fastapi import Response
from fastapi.responses import StreamingResponse

from setpoint.services.spool import Payload, chunks_of, is_small

XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


def respond(
    content: Payload, media_type: str, status: int = 200, headers: Mapping[str, str] = {}
) -> Response:
    if is_small(content):
        return Response(bytes(content), status, headers, media_type)
    return StreamingResponse(
        chunks_of(content), status, {**headers, "Content-Length": str(len(content))}, media_type
    )


def json_response(content: Payload, status: int = 200, headers: Mapping[str, str] = {}) -> Response:
    return respond(content, "application/json", status, headers)


def download(content: Payload, file_name: str, media_type: str) -> Response:
    """`file_name` must hold nothing that a user typed."""
    return respond(
        content, media_type, headers={"Content-Disposition": f'attachment; filename="{file_name}"'}
    )
