"""Runs exports as their users would: compiled by GCC, recalculated by LibreOffice, or as Structured Text.

Each takes files by case and rows of inputs by case, and gives each case's outputs by name, a dict for each row.
"""

import ctypes
import math
import re
import shutil
import subprocess
from html import escape
from io import BytesIO
from types import SimpleNamespace
from zipfile import ZipFile

from python_calamine import CalamineWorkbook

from tests.support import unavailable

STRICT_C99 = "-std=c99 -pedantic-errors -Wall -Wextra -Wconversion -Wshadow -Wdouble-promotion -Werror"


def require(program):
    if not shutil.which(program):
        unavailable(f"{program} is not installed")


def compiled(sources, folder):
    """One library of them all. Each must have been exported under its key as `name`."""
    require("gcc")
    for name, source in sources.items():
        (folder / f"{name}.c").write_bytes(source)
    (folder / "all.c").write_text("".join(f'#include "{name}.c"\n' for name in sources))
    command = ["gcc", *STRICT_C99.split(), "-shared", "-fPIC", "all.c", "-o", "all.so", "-lm"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[:3000]
    return ctypes.CDLL(str(folder / "all.so"))


def run_c(library, name, source, rows):
    def structure(members):
        fields = re.findall(r"^    (int|double) (\w+);$", members, re.MULTILINE)
        typed = [(member, getattr(ctypes, f"c_{kind}")) for kind, member in fields]
        return type("Structure", (ctypes.Structure,), {"_fields_": typed})

    inputs, outputs = map(structure, re.findall(r"^typedef struct \{$(.*?)^\}", source.decode(), re.M | re.S))
    results = []
    for row in rows:
        getattr(library, f"{name}_predict")(ctypes.byref(inputs(*row)), ctypes.byref(out := outputs()))
        results.append({member: getattr(out, member) for member, _ in outputs._fields_})
    return results


class Array(list):
    def __getitem__(self, index):
        assert index >= 0
        return super().__getitem__(index)


STANDARD_FUNCTIONS = {
    **{name.upper(): getattr(math, name) for name in ("sqrt", "exp", "cos", "acos")},
    "LN": math.log,
    "ABS": abs,
    "MIN": min,
    "MAX": max,
    "SEL": lambda choice, if_false, if_true: if_true if choice else if_false,
    "DINT_TO_LREAL": float,
    "LREAL_TO_DINT": round,
}


def plc(source):
    """The file's functions and function blocks, by name, translated statement by statement.

    Like a strict PLC, it stops at an undeclared name, a division by 0, and a function outside its domain.
    """
    units, text = {}, re.sub(r"\(\*.*?\*\)", "", source.decode(), flags=re.S)
    for kind, name, body in re.findall(r"^(FUNCTION\w*) (\w+)(?: : LREAL)?$(.*?)^END_\1$", text, re.M | re.S):
        declarations, _, statements = body.rpartition("END_VAR")
        units[name] = _unit(kind, name, declarations, compile(_python(statements), name, "exec"), units)
    return units


def _unit(kind, name, declarations, code, units):
    def block():
        state = {}
        for variable, declared, value in re.findall(r"(\w+) : ([^:;]+?)(?: := ([^;]+))?;", declarations):
            assert variable.lower() not in map(str.lower, state)
            if size := re.match(r"ARRAY\[0\.\.(\d+)\]", declared):
                state[variable] = Array(eval(value) if value else [math.nan] * (int(size[1]) + 1))
                assert len(state[variable]) == int(size[1]) + 1
            else:
                state[variable] = units[declared]() if declared in units else eval(value or "0")
        return Instance(code, STANDARD_FUNCTIONS | units, state)

    if kind == "FUNCTION_BLOCK":
        return block
    instance = block()
    setattr(instance, name, 0)
    return lambda x: getattr(instance(x=x), name)


class Instance(SimpleNamespace):
    def __init__(self, code, functions, state):
        super().__init__(**state, _code=code, _functions=functions)

    def __call__(self, **inputs):
        declared = len(vars(self))
        vars(self).update(inputs)
        exec(self._code, self._functions, vars(self))
        assert len(vars(self)) == declared
        return self


def _python(statements):
    for pattern, replacement in (
        (r"FOR (\w+) := 0 TO (\d+) DO", r"for \1 in range(\2 + 1):"),
        (r"IF (.*) THEN", r"if \1:"),
        (r"END_(FOR|IF);", ""),
        (r"\b(NOT|OR)\b", lambda word: word[0].lower()),
        (":=", "="),
        ("<>", "!="),
    ):
        statements = re.sub(pattern, replacement, statements)
    return statements


def run_structured_text(name, source, rows):
    """One instance takes all the rows, as on a PLC, so that state left over from a call would show."""
    block, text = plc(source)[f"{name}_predict"](), source.decode()
    sections = text[text.index(f"\nFUNCTION_BLOCK {name}_predict") :].split("\nEND_VAR")
    inputs, outputs = (re.findall(r"^    (\w+) : ", each, re.MULTILINE) for each in sections[:2])
    calls = (block(**dict(zip(inputs, row, strict=True))) for row in rows)
    return [{output: getattr(called, output) for output in outputs} for called in calls]


def typed_into(workbook, setting):
    """With the setting in its yellow cells, and without the formulas' stored values."""
    with ZipFile(BytesIO(workbook)) as old, ZipFile(file := BytesIO(), "w") as new:
        for part in old.namelist():
            xml = re.sub(r"</f><v>[^<]*</v>", "</f>", old.read(part).decode())
            for row, value in enumerate(setting if part.endswith("/sheet1.xml") else (), 4):
                text = isinstance(value, str)
                cell = f' t="inlineStr"><is><t>{escape(value)}</t></is>' if text else f"><v>{value!r}</v>"
                cell = f'<c r="B{row}"{cell}</c>' if value is not None else ""
                xml = re.sub(rf'<c r="B{row}".*?</c>', cell.replace("\\", r"\\"), xml, count=1)
            new.writestr(part, xml)
    return file.getvalue()


def recalculated(workbooks, folder):
    """The sheets Model and Tests of each, as rows of cells, from one call of LibreOffice."""
    require("soffice")
    paths = [folder / f"{number}.xlsx" for number in range(len(workbooks))]
    for path, content in zip(paths, workbooks, strict=True):
        path.write_bytes(content)
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    # Of the formats that it writes, this is the quickest that keeps every digit.
    command = ["soffice", profile, "--headless", "--convert-to", "xls", "--outdir", folder, *paths]
    subprocess.run(command, check=True, capture_output=True, timeout=280)
    books = (CalamineWorkbook.from_path(path.with_suffix(".xls")) for path in paths)
    return [
        [book.get_sheet_by_index(at, load_merged_cells=False).to_python() for at in (0, 1)] for book in books
    ]


def outputs_on(model_sheet):
    first = next(at for at, row in enumerate(model_sheet) if row[:2] == ["Prediction", "Value"]) + 1
    return {row[2]: row[1] for row in model_sheet[first:] if row[2]}
