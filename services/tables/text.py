"""Bytes as text."""

import re

import chardet

from setpoint.models_core.domain.notices import InputError

# Not cp949, the wider Korean one, in which a Western °C and µm are letters too.
ENCODINGS = [
    "ascii",
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "gb18030",
    "cp1252",
    "cp1250",
    "cp1251",
    "cp932",
    "euc_kr",
]
# ASCII is the same in all of these, and a table's worth of it would drown the few words that tell them apart.
_ASCII_WORDS = re.compile(rb"[\s,;](?:[\s -~]*[\s,;])?")
_ASCII_JUDGED = 200_000


def decode(data: bytes, charset: str | None) -> tuple[str, str]:
    """The text, and the name of its encoding."""
    # Where all is ASCII, the start shows whether it is text at all.
    words = data[:_ASCII_JUDGED] if data.isascii() else _ASCII_WORDS.sub(b"\n", data)
    charset = charset or chardet.detect(words, include_encodings=ENCODINGS, max_bytes=len(data))["encoding"]
    if charset is None:
        raise InputError(
            "unknown_format", "The file is not a table. Send CSV, TSV, XLSX, Parquet or JSON, uncompressed."
        )
    try:
        return data.decode(charset).removeprefix("\ufeff"), charset.lower()
    except (LookupError, ValueError):
        raise InputError(
            "bad_charset",
            f"The file is not text in '{charset}'. Give its encoding (`charset`), or save it as UTF-8.",
        ) from None
