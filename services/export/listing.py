"""Expressions as assignments and loops, for C and Structured Text.

Vectors are not stored: the sums that are ready at the same time share one loop, which computes each element as it
goes. So memory stays small however long the vectors are.
"""

import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.export.distributions import ROUTINES
from setpoint.models_core.export.expression import (
    ELEMENTWISE,
    REDUCTIONS,
    TINY,
    Expression,
    in_order,
    input_at,
)
from setpoint.services.export.infix import infix, literal, named_steps

INDENT = "    "


@dataclass(frozen=True)
class Language:
    """Templates. `loop` takes the counter and its last value."""

    assignment: str
    loop: str
    end_loop: str
    functions: Mapping[str, str]


class Listing:
    """`lines` compute the roots, whose `results` are then operands. They need the declarations that it lists."""

    def __init__(
        self,
        roots: Sequence[Expression],
        inputs: Sequence[str],
        language: Language,
        name: str,
        tables: str = "c",
    ) -> None:
        self._language, self._inputs = language, inputs
        routines = {routine: f"{name}_{routine}({{0}})" for routine in ROUTINES}
        self._functions = {**language.functions, **routines}
        nodes, steps = in_order(roots), named_steps(roots)
        self._names = {node: f"v{number}" for number, node in enumerate(steps, 1)}
        constants = [node for node in nodes if node.operation in ("column", "product")]
        self._tables = {node: f"{tables}{number}" for number, node in enumerate(constants, 1)}
        self.tables: dict[str, Floats] = {table: node.data.ravel() for node, table in self._tables.items()}
        self.scalars = [self._names[node] for node in steps if node.operation not in ("stack", "product")]
        self.arrays = {
            self._names[node]: node.length for node in steps if node.operation in ("stack", "product")
        }
        self.counters = ["i"] * any(node.operation in REDUCTIONS for node in steps)
        if any(node.operation == "product" for node in steps):
            self.scalars.append("element")
            self.counters.append("j")
        self.lines = list(self._stages(nodes))
        self.results = [self._operand(root) for root in roots]

    def _stages(self, nodes: Sequence[Expression]) -> Iterator[str]:
        """A node's stage is the number of loops that must come before it, one after another."""
        stages: dict[Expression, int] = {}
        single: dict[int, list[Expression]] = defaultdict(list)
        loops: dict[int, dict[int, list[Expression]]] = defaultdict(lambda: defaultdict(list))
        for node in nodes:
            stage = max((stages[each] for each in node.arguments), default=0)
            stages[node] = stage + (node.operation in REDUCTIONS)
            if node.operation in REDUCTIONS:
                loops[stage][node.arguments[0].length].append(node)
            elif node in self._names and (node.operation == "stack" or not node.length):
                single[stage].append(node)
        for stage in range(max(stages.values()) + 1):
            for node in single[stage]:
                yield from self._step(node)
            for length, reductions in loops[stage].items():
                yield from self._reduce(length, reductions)

    def _step(self, node: Expression) -> Iterator[str]:
        name = self._names[node]
        if node.operation == "stack":
            yield from (
                self._set(f"{name}[{at}]", self._operand(each)) for at, each in enumerate(node.arguments)
            )
        else:
            yield self._set(name, infix(node, self._functions, self._name))

    def _reduce(self, length: int, reductions: Sequence[Expression]) -> Iterator[str]:
        body: list[str] = []
        done: set[Expression] = set()
        for node in reductions:
            body += self._element_steps(node.arguments[0], done)
            name, element = self._names[node], self._operand(node.arguments[0])
            if node.operation == "sum":
                yield self._set(name, "0.0")
                body.append(self._set(name, f"{name} + ({element})"))
            elif node.operation == "least":
                yield self._set(name, literal(1 / TINY))
                body.append(self._set(name, self._functions["min"].format(name, element)))
            else:
                yield from self._loop("j", node.length, [self._set(f"{name}[j]", "0.0")])
                added = f"{name}[j] + {self._tables[node]}[j * {length} + i] * element"
                body += [
                    self._set("element", element),
                    *self._loop("j", node.length, [self._set(f"{name}[j]", added)]),
                ]
        yield from self._loop("i", length, body)

    def _element_steps(self, vector: Expression, done: set[Expression]) -> Iterator[str]:
        def is_pending(node: Expression) -> bool:
            return bool(node.length) and node.operation in ELEMENTWISE and node not in done

        for node in in_order([vector], is_pending):
            done.add(node)
            if node in self._names:
                yield from self._step(node)

    def _loop(self, counter: str, length: int, body: Iterable[str]) -> Iterator[str]:
        yield self._language.loop.format(counter, length - 1)
        yield from indented(body)
        yield self._language.end_loop

    def _set(self, name: str, value: str) -> str:
        return self._language.assignment.format(name, value)

    def _operand(self, node: Expression) -> str:
        return self._name(node) or infix(node, self._functions, self._name)

    def _name(self, node: Expression) -> str | None:
        match node.operation:
            case "number":
                return literal(node.data)
            case "input":
                return self._inputs[node.data]
            case "column":
                return f"{self._tables[node]}[i]"
            case "stack" | "product":
                return f"{self._names[node]}[i]"
            case "item":
                return f"{self._names[node.arguments[0]]}[{node.data}]"
        return self._names.get(node)


def routines_for(roots: Sequence[Expression], language: Language, name: str) -> list[tuple[str, Listing]]:
    """The functions of `x` that the roots call, each after those that it calls."""
    needed, routines = {node.operation for node in in_order(roots)}, list[tuple[str, Listing]]()
    for routine, build in reversed(ROUTINES.items()):
        if routine in needed:
            body = build(input_at(0))
            needed |= {node.operation for node in in_order([body])}
            routines.insert(0, (f"{name}_{routine}", Listing([body], ["x"], language, name)))
    return routines


def indented(lines: Iterable[str]) -> list[str]:
    return [INDENT + line for line in lines]


def listed(items: Iterable[str]) -> list[str]:
    """Indented lines, with commas between the items."""
    return indented(textwrap.wrap(", ".join(items), 100, break_long_words=False, break_on_hyphens=False))
