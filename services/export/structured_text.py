"""A model as an IEC 61131-3 function block, in standard functions only. Every loop has a fixed length."""

from collections.abc import Iterable, Iterator, Mapping
from zlib import crc32

from setpoint.models_core.domain.arrays import Floats
from setpoint.services.export.description import Description, comment
from setpoint.services.export.infix import literal
from setpoint.services.export.listing import INDENT, Language, Listing, indented, listed, routines_for

# Blark's time grows with more than the square of an initialiser's length, so longer tables are assigned.
LONGEST_INITIALISER = 16

STRUCTURED_TEXT = Language(
    assignment="{0} := {1};",
    loop="FOR {0} := 0 TO {1} DO",
    end_loop="END_FOR;",
    functions={
        **{name: f"{name.upper()}({{0}})" for name in ("sqrt", "exp", "abs", "cos", "acos")},
        "log": "LN({0})",
        "min": "MIN({0}, {1})",
        "max": "MAX({0}, {1})",
        "if_below": "SEL({0} < {1}, {3}, {2})",
    },
)


def structured_text(about: Description) -> bytes:
    name = about.name
    usage = (
        f"Call an instance of {name}_predict when a setting changes. Run {name}_self_test once on the PLC, which "
        "needs a 64-bit LREAL."
    )
    lines = [line for text in (about.title, usage, *about.notes()) for line in _comment(text)]
    for routine, listing in routines_for(about.program.roots, STRUCTURED_TEXT, name):
        lines += ["", f"FUNCTION {routine} : LREAL", *_section("VAR_INPUT", ["x : LREAL;"]), *_body(listing)]
        lines += [f"{routine} := {listing.results[0]};", "END_FUNCTION"]
    return "\n".join([*lines, *_predict(about), *_self_test(about), ""]).encode()


def _comment(text: str) -> list[str]:
    return comment(text, "(*", "*)")


def _section(kind: str, lines: Iterable[str]) -> list[str]:
    declared = indented(lines)
    return [kind, *declared, "END_VAR"] if declared else []


def _tables(tables: Mapping[str, Floats]) -> list[str]:
    lines = []
    for name, values in tables.items():
        lines += [f"{name} : {_array(len(values))} := [", *listed(map(literal, values.tolist())), "];"]
    return _section("VAR CONSTANT", lines)


def _array(size: int) -> str:
    return f"ARRAY[0..{size - 1}] OF LREAL"


def _body(listing: Listing) -> list[str]:
    long = {name: values for name, values in listing.tables.items() if len(values) > LONGEST_INITIALISER}
    short = {name: values for name, values in listing.tables.items() if name not in long}
    arrays = listing.arrays | {name: len(values) for name, values in long.items()}
    variables = [
        *(f"{name} : LREAL;" for name in listing.scalars),
        *(f"{name} : {_array(size)};" for name, size in arrays.items()),
        *(f"{name} : DINT;" for name in listing.counters + ["filled"] * bool(long)),
    ]
    return [*_tables(short), *_section("VAR", variables), *(_filling(long) if long else ()), *listing.lines]


def _filling(tables: Mapping[str, Floats]) -> Iterator[str]:
    # An online change keeps a PLC's variables, so a plain flag would leave a new model with the old one's tables.
    checksum = 1 + crc32(b"".join(values.tobytes() for values in tables.values())) // 4
    yield from _comment("The first call fills the long tables.")
    yield f"IF filled <> {checksum} THEN"
    for name, values in tables.items():
        if not values.all():
            loop = STRUCTURED_TEXT.loop.format("i", len(values) - 1)
            yield from indented([loop, f"{INDENT}{name}[i] := 0.0;", STRUCTURED_TEXT.end_loop])
        yield from indented(f"{name}[{at}] := {literal(values[at])};" for at in values.nonzero()[0])
    yield from (f"{INDENT}filled := {checksum};", "END_IF;")


def _predict(about: Description) -> Iterator[str]:
    program, declared, inputs = about.program, [], []
    for factor, name, usual in zip(about.factors, about.input_names, program.vectors[0], strict=True):
        default = f" := {int(usual) if factor.levels else literal(usual)}" if factor.covariate else ""
        declared += [
            *_comment(about.about_input(factor)),
            f"{name} : {'DINT' if factor.levels else 'LREAL'}{default};",
        ]
        inputs.append(f"DINT_TO_LREAL({name})" if factor.levels else name)
    yield from ("", f"FUNCTION_BLOCK {about.name}_predict", *_section("VAR_INPUT", declared))
    declared = []
    for output, name in zip(program.outputs, about.output_names, strict=True):
        declared += [
            *_comment(about.about_output(output)),
            f"{name} : {'BOOL' if name == 'extrapolated' else 'LREAL'};",
        ]
    declared += [
        *_comment("FALSE for inputs that predict would refuse; every number is then 0"),
        "valid : BOOL;",
    ]
    listing = Listing(program.roots, inputs, STRUCTURED_TEXT, about.name)
    yield from (*_section("VAR_OUTPUT", declared), *_body(listing), f"valid := {listing.results[0]} > 0.5;")
    for name, result in zip(about.output_names, listing.results[1:], strict=True):
        value = f"NOT valid OR ({result} > 0.5)" if name == "extrapolated" else f"SEL(valid, 0.0, {result})"
        yield f"{name} := {value};"
    yield "END_FUNCTION_BLOCK"


def _self_test(about: Description) -> Iterator[str]:
    """A cycle has time for one evaluation, so each call takes the next vector."""
    program, tables, steps = about.program, {}, []
    for factor, name, values in zip(about.factors, about.input_names, program.vectors.T, strict=True):
        tables[f"t_{name}"] = values
        steps.append(f"model.{name} := {f'LREAL_TO_DINT(t_{name}[i])' if factor.levels else f't_{name}[i]'};")
    steps.append("model();")
    for output, name in zip(program.outputs, about.output_names, strict=True):
        tables[f"t_{name}"] = output.expected
        value = f"SEL(model.{name}, 0.0, 1.0)" if name == "extrapolated" else f"model.{name}"
        agrees = f"ABS({value} - t_{name}[i]) <= {literal(output.tolerance)}"
        steps += [f"IF NOT ({agrees}) THEN", f"{INDENT}failures := failures + 1;", "END_IF;"]
    yield ""
    yield from _comment("Each call tries one test vector. Call it until done: failures must then be 0.")
    yield f"FUNCTION_BLOCK {about.name}_self_test"
    yield from _section("VAR_OUTPUT", ["done : BOOL;", "failures : DINT;"])
    yield from (*_tables(tables), *_section("VAR", [f"model : {about.name}_predict;", "i : DINT;"]))
    steps += ["i := i + 1;", f"done := i >= {len(program.vectors)};"]
    yield from ("IF NOT done THEN", *indented(steps), "END_IF;", "END_FUNCTION_BLOCK")
