"""Expressions as infix text, which C, Structured Text and a spreadsheet all write alike."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from setpoint.models_core.export.expression import ELEMENTWISE, Expression, in_order

# A line stays readable, and far within a spreadsheet's 64 levels and 8,192 characters.
MOST_OPERATIONS_IN_A_LINE = 10
SUM, PRODUCT, ATOM = 1, 2, 3
_OPERATORS = {"add": ("+", SUM), "subtract": ("-", SUM), "multiply": ("*", PRODUCT), "divide": ("/", PRODUCT)}


def named_steps(roots: Sequence[Expression]) -> list[Expression]:
    """In order, the computed nodes that get a variable or cell. The rest are written where they are used."""
    nodes = in_order(roots)
    uses = Counter(argument for node in nodes for argument in node.arguments)
    for node in nodes:
        # A square repeats its argument, and a loop would repeat a scalar.
        if node.operation == "square":
            uses.update(node.arguments)
        elif node.length and node.operation in ELEMENTWISE:
            uses.update(each for each in node.arguments if not each.length)
    uses.update(roots)
    steps, inline = [], Counter[Expression]()
    for node in nodes:
        if node.arguments and node.operation != "item":
            count = 1 + sum(inline[each] for each in node.arguments)
            if node.operation not in ELEMENTWISE or uses[node] > 1 or count >= MOST_OPERATIONS_IN_A_LINE:
                steps.append(node)
            else:
                inline[node] = count
    return steps


def infix(node: Expression, functions: Mapping[str, str], name: Callable[[Expression], str | None]) -> str:
    """An elementwise node. `name` spells a constant or a named step, and `functions` are the target's templates.

    Brackets keep the tree's order of operations, and so its rounding.
    """

    def operand(argument: Expression, least: int) -> str:
        text = name(argument)
        text, binding = written(argument) if text is None else (text, 0 if text.startswith("-") else ATOM)
        return text if binding >= least else f"({text})"

    def written(own: Expression) -> tuple[str, int]:
        first, last = own.arguments[0], own.arguments[-1]
        if own.operation in _OPERATORS:
            sign, binding = _OPERATORS[own.operation]
            return f"{operand(first, binding)} {sign} {operand(last, binding + 1)}", binding
        if own.operation == "square":
            return f"{operand(first, ATOM)} * {operand(first, ATOM)}", PRODUCT
        if own.operation == "negative":
            return f"-{operand(first, ATOM)}", 0
        return functions[own.operation].format(*(operand(each, 0) for each in own.arguments)), ATOM

    return written(node)[0]


def literal(value: float) -> str:
    """The shortest digits that give the same double, with the point and exponent that Structured Text demands."""
    digits, _, exponent = repr(float(value)).partition("e")
    return (digits if "." in digits else f"{digits}.0") + (f"E{int(exponent)}" if exponent else "")
