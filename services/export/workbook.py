"""A model as a workbook with live formulas, no macros, and only functions that every spreadsheet has."""

from collections.abc import Iterable, Sequence
from functools import partial
from io import BytesIO
from typing import Any

from xlsxwriter import Workbook
from xlsxwriter.utility import xl_col_to_name

from setpoint.models_core.export.expression import ELEMENTWISE, Expression, in_order, values_of
from setpoint.models_core.export.probes import setting_of
from setpoint.services.export.description import Description
from setpoint.services.export.infix import infix, named_steps
from setpoint.services.reports.downloads import text_sheet

FUNCTIONS = {
    **{name: f"{name.upper()}({{0}})" for name in ("sqrt", "exp", "abs", "cos", "acos")},
    "log": "LN({0})",
    "min": "MIN({0},{1})",
    "max": "MAX({0},{1})",
    "if_below": "IF({0}<{1},{2},{3})",
    "normal_cdf": "NORMSDIST({0})",
    "normal_quantile": "NORMSINV({0})",
}
COLUMNS_IN_A_SHEET = 1000
# On the sheet Model, counted from 1.
FIRST_INPUT_ROW = 4


def workbook(about: Description) -> bytes:
    file = BytesIO()
    with Workbook(file, {"in_memory": True}) as book:
        model, tests = text_sheet(book, "Model"), text_sheet(book, "Tests")
        steps = _Steps(book, about)
        output_cells = _write_model(book, model, about, steps)
        _write_tests(book, tests, about, output_cells)
    return file.getvalue()


def _input_cell(place: int) -> str:
    return f"Model!$B${FIRST_INPUT_ROW + place}"


class _AllDigits(float):
    """XlsxWriter formats a number with 16 digits, and a double needs 17."""

    def __format__(self, _: str) -> str:
        return repr(float(self))


def _in_full(values: Iterable[float | str]) -> list[float | str]:
    return [each if isinstance(each, str) else _AllDigits(each) for each in values]


class _Column:
    def __init__(self, sheet: Any, place: int, length: int) -> None:
        self.sheet, self.place = sheet, place
        self._start = f"{sheet.name}!{xl_col_to_name(place)}"
        self.whole = f"{sheet.name}!${xl_col_to_name(place)}$1:${xl_col_to_name(place)}${length}"

    def cell(self, row: int) -> str:
        return f"{self._start}{row + 1}"


class _Steps:
    """The working: scalars go down the sheet Steps, and each vector takes a column of Vectors or Data.

    Each formula also carries its value at the first test vector, for viewers that do not calculate.
    """

    def __init__(self, book: Workbook, about: Description) -> None:
        self._book, self._sheet, self._rows = book, text_sheet(book, "Steps"), 0
        self._columns: dict[str, list[Any]] = {"Data": [], "Vectors": []}
        self._scalars: dict[Expression, str] = {}
        self._vectors: dict[Expression, _Column] = {}
        roots = about.program.roots
        nodes = in_order(roots)
        self._values = values_of(nodes, about.program.vectors[:1])
        # A spreadsheet's sum cannot work on an expression, only on cells.
        summed = [node.arguments[0] for node in nodes if node.operation in ("sum", "least", "product")]
        named = {*named_steps(roots), *summed}
        self.levels = {
            place: self._data(factor.levels) for place, factor in enumerate(about.factors) if factor.levels
        }
        for node in nodes:
            if node.operation == "column":
                self._vectors[node] = self._data(node.data.tolist())
            elif node.operation == "input":
                self._scalars[node] = self._scalar(self._input(node.data), self.value(node))
            # Excel cuts a number in a formula to 15 digits, but not one in a cell.
            elif node.operation == "number" and float(f"{node.data:.15g}") != node.data:
                self._scalars[node] = self._scalar(None, node.data)
            elif node in named:
                self._write(node)

    def value(self, node: Expression) -> float:
        return float(self._values[node][0, 0])

    def operand(self, node: Expression, row: int = 0) -> str:
        return self._name(row, node) or self._formula(node, row)

    def _input(self, place: int) -> str:
        cell = _input_cell(place)
        if place not in self.levels:
            # An empty cell would count as 0.
            return f"IF(ISNUMBER({cell}),{cell},NA())"
        # MATCH would ignore case, and read wildcards in a level.
        levels = self.levels[place].whole
        return f'SUMPRODUCT(EXACT({levels},{cell}&"")*ROW({levels}))-1'

    def _write(self, node: Expression) -> None:
        if not node.length:
            self._scalars[node] = self._scalar(self._formula(node, 0), self.value(node))
            return
        own = self._vectors[node] = self._column("Vectors", node.length)
        for row, value in enumerate(self._values[node][0].tolist()):
            own.sheet.write_formula(row, own.place, self._formula(node, row), None, value)

    def _formula(self, node: Expression, row: int) -> str:
        if node.operation in ELEMENTWISE:
            return infix(node, FUNCTIONS, partial(self._name, row)).replace(" ", "")
        if node.operation == "stack":
            return self.operand(node.arguments[row])
        whole = self._vectors[node.arguments[0]].whole
        if node.operation == "product":
            return f"SUMPRODUCT({self._data(node.data[row].tolist()).whole},{whole})"
        return f"{'SUM' if node.operation == 'sum' else 'MIN'}({whole})"

    def _name(self, row: int, node: Expression) -> str | None:
        if node in self._vectors:
            return self._vectors[node].cell(row)
        if node.operation == "item":
            return self._vectors[node.arguments[0]].cell(node.data)
        return self._scalars.get(node) or (f"{node.data:.15G}" if node.operation == "number" else None)

    def _scalar(self, formula: str | None, value: float) -> str:
        if formula is None:
            self._sheet.write_number(self._rows, 0, _AllDigits(value))
        else:
            self._sheet.write_formula(self._rows, 0, formula, None, value)
        self._rows += 1
        return f"Steps!$A${self._rows}"

    def _data(self, values: Sequence[float | str]) -> _Column:
        own = self._column("Data", len(values))
        own.sheet.write_column(0, own.place, _in_full(values))
        return own

    def _column(self, kind: str, length: int) -> _Column:
        taken = self._columns[kind]
        full, place = divmod(len(taken), COLUMNS_IN_A_SHEET)
        taken.append(taken[-1] if place else text_sheet(self._book, f"{kind}_{full + 1}"))
        return _Column(taken[-1], place, length)


def _write_model(book: Workbook, sheet: Any, about: Description, steps: _Steps) -> list[str]:
    """Returns the cell of each output."""
    program, heading = about.program, book.add_format({"bold": True, "bottom": 1})
    entry = {"bg_color": "#FFF2CC", "border": 1, "align": "right"}
    number_entry, level_entry = book.add_format(entry), book.add_format(entry | {"num_format": "@"})
    sheet.set_column(0, 0, 75)
    sheet.set_column(1, 4, 16)
    sheet.write(0, 0, about.title, book.add_format({"bold": True}))
    row = FIRST_INPUT_ROW - 2
    sheet.write_row(row, 0, ["Factor", "Setting", "Unit", "Tested from", "Tested to"], heading)
    for place, value in enumerate(setting_of(program.model.space, program.vectors[0]).values()):
        factor, row = about.factors[place], row + 1
        sheet.write(row, 0, factor.name)
        sheet.write(row, 1, value, level_entry if factor.levels else number_entry)
        if factor.levels:
            sheet.data_validation(
                row, 1, row, 1, {"validate": "list", "source": f"={steps.levels[place].whole}"}
            )
        else:
            sheet.write_row(row, 2, [factor.unit, factor.low, factor.high])

    row += 2
    sheet.write_row(row, 0, ["Prediction", "Value", "Name in code"], heading)
    row += 1
    sheet.write_row(row, 0, ["flag for a valid setting; where it is 0, predict would refuse", None, "valid"])
    sheet.write_formula(row, 1, f"IF(ISERROR({(own := steps.operand(program.valid))}),0,{own})", None, 1)
    valid, cells = f"$B${row + 1}", []
    warning = {"type": "cell", "criteria": "==", "format": book.add_format({"bg_color": "#FFC7CE"})}
    sheet.conditional_format(row, 1, row, 1, warning | {"value": 0})
    for output, name in zip(program.outputs, about.output_names, strict=True):
        row += 1
        sheet.write_row(row, 0, [about.about_output(output), None, name])
        formula = (
            f"IF({valid}=1,{steps.operand(output.expression)},{1 if name == 'extrapolated' else 'NA()'})"
        )
        sheet.write_formula(row, 1, formula, None, steps.value(output.expression))
        if name == "extrapolated":
            sheet.conditional_format(row, 1, row, 1, warning | {"value": 1})
        cells.append(f"Model!$B${row + 1}")

    sheet.write(row + 2, 0, "Notes", heading)
    wrapped = book.add_format({"text_wrap": True, "valign": "top"})
    sheet.write_column(
        row + 3, 0, ["Change only the yellow cells. A flag is 1 or 0.", *about.notes()], wrapped
    )
    return cells


def _write_tests(book: Workbook, sheet: Any, about: Description, output_cells: Sequence[str]) -> None:
    """A column for each test vector, so that it can be pasted over the settings."""
    program, bold = about.program, book.add_format({"bold": True})
    sheet.set_column(0, 0, 75)
    sheet.write(
        0, 0, "Paste the values of one column's settings into the sheet Model: it must then agree.", bold
    )
    labels = [*(factor.name for factor in about.factors), *map(about.about_output, program.outputs)]
    first_output, verdicts = len(about.factors) + 2, len(labels) + 2
    sheet.write_column(1, 0, ["Test vector", *labels, "The sheet Model"])
    sheet.write_column(first_output, 1, [output.tolerance for output in program.outputs])
    sheet.write(1, 1, "Tolerance", bold)
    inputs = f"{_input_cell(0)}:$B${FIRST_INPUT_ROW + len(about.factors) - 1}"
    outputs = f"{output_cells[0]}:{output_cells[-1].removeprefix('Model!')}"
    for test, vector in enumerate(program.vectors):
        letter = xl_col_to_name(test + 2)
        sheet.write(1, test + 2, test + 1, bold)
        sheet.write_column(2, test + 2, _in_full(setting_of(program.model.space, vector).values()))
        sheet.write_column(first_output, test + 2, _in_full(each.expected[test] for each in program.outputs))
        other = f'SUMPRODUCT(1-EXACT({inputs}&"",{letter}3:{letter}{first_output}&""))'
        expected = f"{letter}{first_output + 1}:{letter}{verdicts}"
        misses = f"SUMPRODUCT(1*(ABS({outputs}-{expected})>$B{first_output + 1}:$B{verdicts}))"
        shown = "agrees" if (vector == program.vectors[0]).all() else ""
        sheet.write_formula(
            verdicts, test + 2, f'IF({other}>0,"",IF({misses}=0,"agrees","DIFFERS"))', bold, shown
        )
