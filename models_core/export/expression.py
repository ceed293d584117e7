"""The expression tree that every export is written from.

A node is a scalar or a vector. Equal nodes are one object, so what two outputs share is computed once.
Targets may compute both branches of `if_below`, so every operation must be safe on either.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass
from functools import reduce
from hashlib import blake2b
from typing import Any, Union
from weakref import WeakValueDictionary

import numpy as np
from scipy.special import ndtr, ndtri

from setpoint.models_core.domain.arrays import Floats, batches

Value = Union["Expression", float]
# Spreadsheets and some PLCs have no denormal numbers.
TINY = 1e-300
# Its exponential is nearly 1 / TINY.
LARGEST_EXPONENT = 690
# No target takes a matrix with more entries, or a tree with more nodes.
MOST_NUMBERS, MOST_TERMS = 2_000_000, 100_000

ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": np.divide,
    "negative": np.negative,
    "square": np.square,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "log": np.log,
    "abs": np.abs,
    "cos": np.cos,
    "acos": np.arccos,
    "min": np.minimum,
    "max": np.maximum,
    "if_below": lambda left, right, then, otherwise: np.where(left < right, then, otherwise),
    "normal_cdf": ndtr,
    "normal_quantile": ndtri,
}
# These need the whole of a vector.
REDUCTIONS = ("sum", "least", "product")


class TooLarge(Exception):
    """Raised in place of building a tree that no target could take."""


@dataclass(frozen=True, eq=False, repr=False)
class Expression:
    """`length` is 0 for a scalar. Besides the elementwise operations, `operation` is one of:

    `number` or `column`, a constant in `data`; `input`, whose place is `data`; `stack`, a vector of scalars;
    `item`, a vector's element `data`; a vector's `sum` or `least`; `product`, the matrix `data` times a vector.
    """

    operation: str
    arguments: tuple["Expression", ...]
    data: Any
    length: int

    # NumPy's scalars then leave arithmetic with an expression to the methods below.
    __array_ufunc__ = None

    def equals(self, value: float) -> bool:
        return self.operation == "number" and self.data == value

    def __add__(self, other: Value) -> "Expression":
        return apply("add", self, other)

    def __radd__(self, other: float) -> "Expression":
        return apply("add", other, self)

    def __sub__(self, other: Value) -> "Expression":
        return apply("subtract", self, other)

    def __rsub__(self, other: float) -> "Expression":
        return apply("subtract", other, self)

    def __mul__(self, other: Value) -> "Expression":
        return apply("multiply", self, other)

    def __rmul__(self, other: float) -> "Expression":
        return apply("multiply", other, self)

    def __truediv__(self, other: Value) -> "Expression":
        return apply("divide", self, other)

    def __rtruediv__(self, other: float) -> "Expression":
        return apply("divide", other, self)

    def __neg__(self) -> "Expression":
        return apply("negative", self)

    def __abs__(self) -> "Expression":
        return apply("abs", self)

    def __pow__(self, power: int) -> "Expression":
        """To a whole power of 0 or more, by repeated squaring."""
        if power < 2:
            return self if power else number(1)
        squared = apply("square", self ** (power // 2))
        return squared * self if power % 2 else squared


_nodes: WeakValueDictionary[object, Expression] = WeakValueDictionary()


def _node(
    operation: str, arguments: Sequence[Expression] = (), data: Any = None, length: int = 0
) -> Expression:
    content = data
    if isinstance(data, np.ndarray):
        data = np.ascontiguousarray(np.where(np.abs(data) < TINY, 0.0, data))
        content = data.shape, blake2b(data.data).digest()
    key = operation, content, *map(id, arguments)
    return _nodes.setdefault(key, Expression(operation, tuple(arguments), data, length))


def number(value: Value) -> Expression:
    if isinstance(value, Expression):
        return value
    return _node("number", data=0.0 if abs(value) < TINY else float(value))


def column(values: Floats) -> Expression:
    return _node("column", data=values, length=len(values))


def input_at(place: int) -> Expression:
    return _node("input", data=place)


def stack(scalars: Sequence[Value]) -> Expression:
    items = [number(each) for each in scalars]
    if all(each.operation == "number" for each in items):
        return column(np.array([each.data for each in items]))
    return _node("stack", items, length=len(items))


def elements(vector: Expression) -> list[Expression]:
    if vector.operation == "column":
        return [number(each) for each in vector.data]
    return [_node("item", [vector], place) for place in range(vector.length)]


def apply(operation: str, *values: Value) -> Expression:
    """An elementwise operation. Constants are folded, and a 0 or 1 that changes nothing is dropped."""
    arguments = [number(each) for each in values]
    if all(each.operation in ("number", "column") for each in arguments):
        with np.errstate(all="ignore"):
            folded = ELEMENTWISE[operation](*(each.data for each in arguments))
        if np.isfinite(folded).all():
            return column(folded) if np.ndim(folded) else number(float(folded))
    first, last, length = arguments[0], arguments[-1], max(each.length for each in arguments)
    neutral = {"add": 0, "subtract": 0, "multiply": 1, "divide": 1}.get(operation)
    if neutral is not None and last.equals(neutral):
        return first
    if operation in ("add", "multiply") and first.equals(neutral or 0):
        return last
    if operation == "multiply" and not length and (first.equals(0) or last.equals(0)):
        return number(0)
    return _node(operation, arguments, length=length)


def sqrt(value: Value) -> Expression:
    return apply("sqrt", value)


def exp(value: Value) -> Expression:
    return apply("exp", value)


def log(value: Value) -> Expression:
    return apply("log", value)


def minimum(*values: Value) -> Expression:
    return reduce(lambda left, right: apply("min", left, right), map(number, values))


def maximum(*values: Value) -> Expression:
    return reduce(lambda left, right: apply("max", left, right), map(number, values))


def clip(value: Expression, low: float | None, high: float | None) -> Expression:
    value = value if low is None else maximum(value, low)
    return value if high is None else minimum(value, high)


def if_below(left: Value, right: Value, then: Value = 1.0, otherwise: Value = 0.0) -> Expression:
    return apply("if_below", left, right, then, otherwise)


def safe_exp(value: Expression) -> Expression:
    """For any argument: overflow stops some PLCs."""
    return exp(clip(value, -LARGEST_EXPONENT, LARGEST_EXPONENT))


def power(base: Expression, exponent: Value) -> Expression:
    """0 where the base is not positive."""
    return if_below(0, base, safe_exp(exponent * log(maximum(base, TINY))), 0)


def add_all(terms: Iterable[Value]) -> Expression:
    return sum(terms, number(0))  # type: ignore[return-value]


def multiply_all(factors: Iterable[Value]) -> Expression:
    return reduce(Expression.__mul__, factors, number(1))


def weighted_sum(weights: Iterable[float], terms: Iterable[Expression]) -> Expression:
    result = number(0)
    for weight, term in zip(weights, terms, strict=True):
        result = result - -weight * term if weight < 0 and not result.equals(0) else result + weight * term
    return result


def total(vector: Expression) -> Expression:
    return _node("sum", [vector])


def least(vector: Expression) -> Expression:
    return _node("least", [vector])


def dot(weights: Floats, value: Expression) -> Expression:
    return total(column(weights) * value)


def product(matrix: Floats, vector: Expression) -> Expression:
    if matrix.size > MOST_NUMBERS:
        raise TooLarge
    if vector.operation == "column":
        return column(matrix @ vector.data)
    return _node("product", [vector], matrix, len(matrix))


def in_order(roots: Iterable[Expression], wanted: Callable[[Expression], bool] = bool) -> list[Expression]:
    """The nodes under the roots, each after its arguments. It does not look under one that is not `wanted`."""
    done: dict[Expression, None] = {}
    waiting = [(root, False) for root in roots][::-1]
    while waiting:
        node, opened = waiting.pop()
        if opened:
            done[node] = None
        elif node not in done and wanted(node):
            waiting += [(node, True), *((each, False) for each in reversed(node.arguments))]
    return list(done)


@dataclass(frozen=True)
class Size:
    """The constants to store, the arithmetic of one evaluation, and the nodes to write out."""

    numbers: int
    operations: int
    terms: int

    @classmethod
    def of(cls, roots: Iterable[Expression]) -> "Size":
        nodes = in_order(roots)
        constants = [node for node in nodes if node.operation in ("number", "column", "product")]
        operations = sum(
            node.data.size if node.operation == "product" else max(node.length, node.arguments[0].length, 1)
            for node in nodes
            if node.arguments and node.operation != "item"
        )
        return cls(sum(np.size(node.data) for node in constants), operations, len(nodes))

    def fits(self, limit: "Size") -> bool:
        return all(own <= most for own, most in zip(astuple(self), astuple(limit), strict=True))


def values_of(nodes: Sequence[Expression], inputs: Floats) -> dict[Expression, Floats]:
    """Of nodes that are `in_order`, at (settings, inputs). Each is (settings, its length or 1)."""
    values: dict[Expression, Floats] = {}
    rows = np.ones((len(inputs), 1))
    with np.errstate(all="ignore"):
        for node in nodes:
            arguments = [values[each] for each in node.arguments]
            match node.operation:
                case "number" | "column":
                    values[node] = rows * node.data
                case "input":
                    values[node] = inputs[:, node.data, None]
                case "stack":
                    values[node] = np.hstack(arguments)
                case "item":
                    values[node] = arguments[0][:, node.data, None]
                case "sum":
                    # In turn, as the targets add, so that their rounding shows here too.
                    values[node] = arguments[0].cumsum(axis=1)[:, -1:].copy()
                case "least":
                    values[node] = arguments[0].min(axis=1, keepdims=True)
                case "product":
                    values[node] = arguments[0] @ node.data.T
                case operation:
                    values[node] = ELEMENTWISE[operation](*arguments)
    return values


def evaluate(roots: Sequence[Expression], inputs: Floats) -> Floats:
    """(settings, roots): scalars at (settings, inputs)."""
    nodes, results = in_order(roots), np.empty((len(inputs), len(roots)))
    for part in batches(len(inputs), sum(max(node.length, 1) for node in nodes) // 8 + 1):
        values = values_of(nodes, inputs[part])
        results[part] = np.hstack([values[root] for root in roots])
    return results


def substituted(root: Expression, replacements: Mapping[Expression, Expression]) -> Expression:
    """A scalar with vectors in place of some scalars under it. Its own vectors are written out element by element."""
    if Size.of([root]).operations > MOST_TERMS // 2:
        raise TooLarge
    parts: dict[Expression, list[Expression]] = {old: [new] for old, new in replacements.items()}

    def parts_of(node: Expression) -> list[Expression]:
        return parts.get(node) or (elements(node) if node.length else [node])

    for node in in_order([root]):
        if node in parts or not any(each in parts for each in node.arguments):
            continue
        arguments = [parts_of(each) for each in node.arguments]
        match node.operation:
            case "stack":
                parts[node] = [each[0] for each in arguments]
            case "item":
                parts[node] = [arguments[0][node.data]]
            case "sum":
                parts[node] = [add_all(arguments[0])]
            case "least":
                parts[node] = [minimum(*arguments[0])]
            case "product":
                parts[node] = [
                    weighted_sum(row[row != 0], [arguments[0][at] for at in np.flatnonzero(row)])
                    for row in node.data
                ]
            case operation:
                parts[node] = [
                    apply(operation, *(each[at % len(each)] for each in arguments))
                    for at in range(max(node.length, 1))
                ]
    return parts_of(root)[0]
