"""What Calamine does not tell: a sheet's extent before loading it, its percent cells and its bare formulas."""

import re
from functools import reduce
from io import BytesIO
from xml.etree import ElementTree
from zipfile import ZipFile

from setpoint.models_core.domain.notices import InputError
from setpoint.services.tables.options import TableLimits

_BYTES_PER_CELL = 60
_PERCENT_FORMATS = {"9", "10"}
# The place of a cell that is not empty.
_PLACE = re.compile(rb'<(?:\w+:)?c [^<>]*?\br="([A-Z]{1,3})(\d{1,9})"[^<>]*(?<!/)>')
# A cell with a formula, and the value saved with it.
_FORMULA = re.compile(
    rb"(<(?:\w+:)?c [^<>]*>)\s*<(?:\w+:)?f\b[^<>]*(?:/>|>[^<]*</(?:\w+:)?f>)\s*(?:<(?:\w+:)?v\b[^<>]*>([^<]*))?"
)


class XlsxParts:
    """Other kinds of workbook have none of these parts, and nothing is learnt of them."""

    def __init__(self, data: bytes, limits: TableLimits) -> None:
        self._limits = limits
        self._archive = ZipFile(BytesIO(data)) if data.startswith(b"PK") else None
        members = self._archive.infolist() if self._archive else []
        self._names = {member.filename for member in members}
        if sum(member.file_size for member in members) > 2**20 + _BYTES_PER_CELL * limits.cells:
            raise InputError("table_too_large", "The workbook is too large once unpacked. Send a part of it.")

    def _read(self, name: str) -> bytes:
        return self._archive.read(name) if self._archive and name in self._names else b"<none/>"

    def _elements(self, name: str, path: str) -> list[ElementTree.Element]:
        return ElementTree.fromstring(self._read(name)).findall(path)

    def sheet_xml(self, name: str) -> bytes:
        links = self._elements("xl/_rels/workbook.xml.rels", "{*}Relationship")
        targets = {link.get("Id"): link.get("Target", "") for link in links}
        for sheet in self._elements("xl/workbook.xml", "{*}sheets/{*}sheet"):
            if sheet.get("name") == name:
                link = next((value for key, value in sheet.items() if key.endswith("}id")), None)
                return self._read("xl/" + targets.get(link, "").removeprefix("/xl/"))
        return b""

    def check_extent(self, name: str, xml: bytes) -> None:
        """One stray cell far away would make the reader fill all the space between."""
        letters, bottom = set(), 0
        for place in _PLACE.finditer(xml):
            letters.add(place[1])
            bottom = max(bottom, int(place[2]))
        right = max(letters, key=_column_number, default=b"A")
        try:
            self._limits.check(bottom - 1, _column_number(right))
        except InputError as error:
            reach = (
                f"Sheet '{name}' reaches column {right.decode()} and row {bottom:,}; clear any stray cells."
            )
            raise InputError(error.code, f"{error.detail} {reach}") from None

    def percent_cells(self, xml: bytes) -> list[tuple[int, int]]:
        """Rows and columns, from 0."""
        styles = "|".join(map(str, self._percent_styles()))
        if not styles:
            return []
        styled = re.compile(rf'<(?:\w+:)?c (?=[^<>]*\bs="(?:{styles})")[^<>]*>'.encode())
        places = (_PLACE.match(cell[0]) for cell in styled.finditer(xml))
        return [(int(place[2]) - 1, _column_number(place[1]) - 1) for place in places if place]

    def uncalculated_cells(self, xml: bytes) -> dict[str, tuple[int, int]]:
        """Each one's row and column, from 0, by its name. Programs that write formulas save no value, or 0."""
        if not any(tag in xml for tag in (b"</f>", b":f>")):
            return {}
        formulas = [(found[1], (found[2] or b"").strip()) for found in _FORMULA.finditer(xml)]
        # Such a program asks the spreadsheet to calculate on opening; a spreadsheet that has done so does not.
        asks = any(
            one.get("fullCalcOnLoad") in ("1", "true")
            for one in self._elements("xl/workbook.xml", "{*}calcPr")
        )
        all_zero = asks and all(value in (b"", b"0") for _, value in formulas)
        bare = (tag for tag, value in formulas if all_zero or not (value or b't="str"' in tag))
        return {
            (place[1] + place[2]).decode(): (int(place[2]) - 1, _column_number(place[1]) - 1)
            for place in map(_PLACE.match, bare)
            if place
        }

    def _percent_styles(self) -> list[int]:
        formats = _PERCENT_FORMATS | {
            custom.get("numFmtId")
            for custom in self._elements("xl/styles.xml", "{*}numFmts/{*}numFmt")
            # A quoted or escaped sign is only a label, and does not scale the number.
            if "%" in re.sub(r'"[^"]*"|[\\_*].', "", custom.get("formatCode", ""))
        }
        styles = self._elements("xl/styles.xml", "{*}cellXfs/{*}xf")
        return [at for at, style in enumerate(styles) if style.get("numFmtId") in formats]


def _column_number(letters: bytes) -> int:
    return reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, letters, 0)
