"""How people and programs spell things in a cell."""

import re
import unicodedata

# In lower case. These mean "no value" among numbers and times; among text they stay as typed.
MISSING = frozenset(
    ("*", ".", "•", "-", "--", "---", "?", "/", "na", "n/a", "n.a.", "<na>", "nan", "nat", "null")
) | {"missing", "k.a.", "\\n", "缺失"}
# A spreadsheet's errors in any language (#DIV/0!, #N/A, #WERT!, #NV), and a cell too narrow to show.
SPREADSHEET_ERROR = r"^(#[\p{Lu}¡¿/0_.]{3,12}[!?]|#N/[ABD]|#NV|#{3,}|Err:\d{3})$"
# What a plant historian or a script writes in place of a reading; these are worth a notice.
BAD_READINGS = frozenset(
    ("bad", "bad input", "no data", "i/o timeout", "comm fail", "calc failed", "scan off", "shutdown")
) | {"none", "pt created", "over range", "under range", "inf", "-inf", "+inf", "infinity", "-infinity"}

# A spreadsheet runs text that starts with one of these; an apostrophe before it keeps it text.
FORMULA_START = r"'*[=+\-@\t\r]"
CONTROL_CHARACTERS = r"\x1b\[[0-9;]*m|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\u200b\ufeff]"

# Each way to write the sign of a bound, and the sign that is kept. The longer come first.
BOUND_SIGNS = {
    **dict.fromkeys(("<=", "=<", "≤", "≦", "⩽"), "≤"),
    **dict.fromkeys((">=", "=>", "≥", "≧", "⩾"), "≥"),
    **dict.fromkeys("<＜", "<"),
    **dict.fromkeys(">＞", ">"),
}
BOUND_START = rf"(?:{'|'.join(BOUND_SIGNS)})\s*"

PLUS_MINUS = r"(?:±|\+/?-)"

_VALUE = re.compile(
    rf"(?:{BOUND_START}|(?:[\d.,]+\s*)?{PLUS_MINUS}\s*)?"
    r"[(+\-−–]?[.,]?\d[\d\s.,:/'\-+TZ年月日]*([eE][+\-]?\d+)?\s*(%|\)|[AP]M)?"
)
_UNIT_PART = (
    r"(?:[kMGmµμunchd]?(?:m|g|s|[lL]|Pa|bar|N|Nm|V|A|W|Wh|J|Hz|mol|M|Ω|[oO]hm|P|St|S|T)[²³23]?"
    r"|°\s?[CF]?|deg\s?[CF]?|℃|℉|K|C|F|(?:wt|vol|mol)?\.?\s?%|‰|pp[mb]|psi[ag]?|atm|[tT]orr|rpm|U|r|t|h|hrs?"
    r"|hours?|min|minutes?|sec|seconds?|days?|d|in|inch|ft|lbs?|oz|gal|cc|sccm|Å|pcs|eq|HRC|HV|dB|1|-|units?"
    r"|分钟|小时|秒|度|克|毫米)"
)
_UNIT = re.compile(rf"{_UNIT_PART}(?:\s?[/·*]\s?{_UNIT_PART}){{0,3}}")
# '12 mm' is a quantity, but '12A' may be a cavity's name.
_QUANTITY = re.compile(
    rf"([$€£¥] ?)[-\d.,]+|(?:{BOUND_START})?[-−\d.,]+( (?![-1]){_UNIT.pattern}| ?(?:°[CF]?|℃|[$€£]))"
)
_BRACKETED = re.compile(r"[(\[（]([^()\[\]（）]{1,20})[)\]）]$")


def tidy(text: str) -> str:
    """A column's name on one line, with no stray spaces."""
    words = re.sub(CONTROL_CHARACTERS, "", unicodedata.normalize("NFC", text)).split()
    return re.sub(f"^'({FORMULA_START})", r"\1", " ".join(words))


def is_value(text: str) -> bool:
    """Whether a cell looks like a number or a time: enough to tell data from headings."""
    return _VALUE.fullmatch(text) is not None


def is_word(text: str) -> bool:
    lowered = text.lower()
    is_gap = lowered in MISSING or lowered in BAD_READINGS or re.fullmatch(r"#.+[!?]|#N/A", text)
    return bool(text) and not is_gap and not is_value(text)


def is_rule(text: str) -> bool:
    """A line of dashes, as below printed names."""
    return not text.strip("-=_─:+| \t") and "---" in re.sub("[=_─]", "-", text)


def is_bracketed(text: str) -> bool:
    return _BRACKETED.match(text) is not None


def is_unit(text: str) -> bool:
    return bool(is_bracketed(text) or _UNIT.fullmatch(text))


def bare_unit(text: str) -> str | None:
    return text.strip("()[]（） -")[:50] or None


def unit_in_cell(text: str) -> str | None:
    """' mm' from '12 mm', and '$' from '$12'."""
    found = _QUANTITY.fullmatch(text)
    return found[1] or found[2] if found and "%" not in text else None


def unit_in_name(name: str) -> str | None:
    """'°C' from 'Temperature (°C)'."""
    found = _BRACKETED.search(name)
    return found[1] if found and _UNIT.fullmatch(found[1]) else None
