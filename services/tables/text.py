"""Bytes as text."""

import chardet

from setpoint.models_core.domain.notices import InputError

_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "gb18030", "cp1252"]


def decode(data: bytes, charset: str | None) -> tuple[str, str]:
    """The text, and the name of its encoding."""
    charset = charset or chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=len(data))["encoding"]
    if charset is None:
        raise InputError(
            "unknown_format", "The file is not a table. Send CSV, TSV, XLSX, Parquet or JSON, uncompressed."
        )
    try:
        return data.decode(charset).removeprefix("\ufeff"), charset.lower()
    except (LookupError, ValueError):
        raise InputError(
            "bad_charset", f"The file is not text in '{charset}'. Give its `charset`, or save it as UTF-8."
        ) from None
