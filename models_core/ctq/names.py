"""What a column's name says of it."""

import re

_NUMBERED = r"([ _.-]?(id|no|nr|num|number|code|name|#))"
# A prefix, but not that of a count such as `defects_per_lot`.
_QUALIFIED = r"(?!.*[ _.-](per|in|of)[ _.-])(.*[ _.-])?"
_LOT = rf"(lot|batch){_NUMBERED}?|批次号?|批号"
_PART = rf"(sn|serial|timestamp){_NUMBERED}?|(part|unit|wafer|sample|run|row|order){_NUMBERED}"


def names_own_lot(name: str) -> bool:
    return _matches(_LOT, name)


def names_lot(name: str) -> bool:
    """The part's own lot, or another, such as `resin_lot`."""
    return _matches(rf"{_QUALIFIED}({_LOT})", name)


def names_identifier(name: str) -> bool:
    """Of a part or a lot."""
    return _matches(rf"{_QUALIFIED}({_LOT}|{_PART})|id|row|index|unnamed: \d+|序号|序列号", name)


def names_label(name: str) -> bool:
    """Such as `tool_id`: its numbers stand for things, and have no order."""
    return _matches(r".+([ _.-]id|(?-i:[a-z]I[Dd]))", name)


def _matches(pattern: str, name: str) -> bool:
    return re.fullmatch(rf"({pattern})\.?", name.strip(), re.IGNORECASE) is not None
