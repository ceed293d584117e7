"""A model as one C99 file, which needs only the maths library and keeps no state."""

from collections.abc import Iterator

from setpoint.models_core.domain.arrays import Floats
from setpoint.services.export.description import Description, comment
from setpoint.services.export.infix import literal
from setpoint.services.export.listing import INDENT, Language, Listing, indented, listed, routines_for

C99 = Language(
    assignment="{0} = {1};",
    loop="for ({0} = 0; {0} <= {1}; {0}++) {{",
    end_loop="}",
    functions={
        **{name: f"{name}({{0}})" for name in ("sqrt", "exp", "log", "cos", "acos")},
        "abs": "fabs({0})",
        "min": "fmin({0}, {1})",
        "max": "fmax({0}, {1})",
        "if_below": "({0} < {1} ? {2} : {3})",
    },
)


def c_source(about: Description) -> bytes:
    name, roots = about.name, about.program.roots
    usage = (
        f"Call {name}_predict, and link with -lm. Run {name}_self_test once on the target: it needs 64-bit doubles, "
        f"and no -ffast-math. To use this file as its own header, define {name.upper()}_HEADER_ONLY and include it."
    )
    lines = [line for text in (about.title, usage, *about.notes()) for line in _comment(text)]
    lines += [*_declarations(about), "", f"#ifndef {name.upper()}_HEADER_ONLY", "#include <math.h>"]
    for routine, listing in routines_for(roots, C99, name):
        lines += _function(
            f"static double {routine}(double x)", [*_body(listing), f"return {listing.results[0]};"]
        )
    lines += [*_predict(about), *_self_test(about), "#endif", ""]
    return "\n".join(lines).encode()


def _comment(text: str, indent: str = "") -> list[str]:
    return comment(text, "/*", "*/", indent)


def _declarations(about: Description) -> Iterator[str]:
    name = about.name
    yield from (
        "",
        f"#ifndef {name.upper()}_DECLARED",
        f"#define {name.upper()}_DECLARED",
        "typedef struct {",
    )
    for factor, member in zip(about.factors, about.input_names, strict=True):
        yield from _comment(about.about_input(factor), INDENT)
        yield f"{INDENT}{'int' if factor.levels else 'double'} {member};"
    yield from (f"}} {name}_inputs;", "", "typedef struct {")
    for output, member in zip(about.program.outputs, about.output_names, strict=True):
        yield from _comment(about.about_output(output), INDENT)
        yield f"{INDENT}{'int' if output.field == 'extrapolated' else 'double'} {member};"
    yield from _comment("0 for inputs that predict would refuse; every number is then NAN", INDENT)
    yield from (f"{INDENT}int valid;", f"}} {name}_outputs;", "", f"{_signature(name)};")
    yield from _comment("The number of outputs at the test vectors that differ from predict's. It must be 0.")
    yield from (f"int {name}_self_test(void);", "#endif")


def _signature(name: str) -> str:
    return f"void {name}_predict(const {name}_inputs *in, {name}_outputs *out)"


def _function(signature: str, body: list[str]) -> list[str]:
    return ["", signature, "{", *indented(body), "}"]


def _table(name: str, values: Floats) -> list[str]:
    return [
        f"static const double {name}[{values.size}] = {{",
        *listed(map(literal, values.ravel().tolist())),
        "};",
    ]


def _body(listing: Listing) -> Iterator[str]:
    for name, values in listing.tables.items():
        yield from _table(name, values)
    yield from (
        "double",
        *listed([*listing.scalars, *(f"{name}[{size}]" for name, size in listing.arrays.items())]),
    )
    yield ";"
    yield from (f"long {counter};" for counter in listing.counters)
    yield from listing.lines


def _predict(about: Description) -> list[str]:
    inputs = [
        f"{'(double)' * bool(factor.levels)}in->{member}"
        for factor, member in zip(about.factors, about.input_names, strict=True)
    ]
    listing = Listing(about.program.roots, inputs, C99, about.name)
    body = [*_body(listing), f"out->valid = {listing.results[0]} > 0.5;"]
    for member, result in zip(about.output_names, listing.results[1:], strict=True):
        value = (
            f"!out->valid || {result} > 0.5"
            if member == "extrapolated"
            else f"out->valid ? {result} : (double)NAN"
        )
        body.append(f"out->{member} = {value};")
    return _function(_signature(about.name), body)


def _self_test(about: Description) -> list[str]:
    program, name, inputs, checks = about.program, about.name, [], []
    body = []
    for factor, member, values in zip(about.factors, about.input_names, program.vectors.T, strict=True):
        body += _table(f"test_{member}", values)
        inputs.append(f"in.{member} = {'(int)' * bool(factor.levels)}test_{member}[i];")
    for output, member in zip(program.outputs, about.output_names, strict=True):
        body += _table(f"test_{member}", output.expected)
        checks.append(f"failures += !(fabs(out.{member} - test_{member}[i]) <= {literal(output.tolerance)});")
    body += [f"{name}_inputs in;", f"{name}_outputs out;", "int i, failures = 0;"]
    body += [C99.loop.format("i", len(program.vectors) - 1)]
    body += [*indented([*inputs, f"{name}_predict(&in, &out);", *checks]), "}", "return failures;"]
    return _function(f"int {name}_self_test(void)", body)
