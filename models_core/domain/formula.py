"""Formulas such as `0.11 * cement + 2.94 * [super plasticiser]`: parsed into arithmetic, never run as code."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.notices import suggestion

LONGEST_FORMULA, DEEPEST_NESTING = 4000, 30

_OPERATORS: dict[str, np.ufunc] = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}
_FUNCTIONS: dict[str, np.ufunc] = {
    "sqrt": np.sqrt,
    "log": np.log,
    "exp": np.exp,
    "abs": np.absolute,
    "min": np.minimum,
    "max": np.maximum,
}
_SIGNS = {"**": "^", "×": "*", "−": "-"}
_TOKEN = re.compile(
    r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
    r"|(?P<word>[^\W\d]\w*)"
    # A name may hold its unit in brackets of its own.
    r"|\[(?P<name>(?:[^\[\]]|\[[^\[\]]*\])+)\]"
    r"|(?P<sign>\*\*|\S)"
)

# In postfix order: a number, a factor's name, or a function of the last one or two values.
Step = float | str | np.ufunc


@dataclass(frozen=True)
class Formula:
    steps: tuple[Step, ...]

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(step for step in self.steps if isinstance(step, str)))

    def values(self, columns: Mapping[str, Floats], count: int) -> Floats:
        """(count,) from each name's (count,) values. Not finite where it is undefined."""
        stack: list[Floats | float] = []
        with np.errstate(all="ignore"):
            for step in self.steps:
                if isinstance(step, np.ufunc):
                    stack[-step.nin :] = [step(*stack[-step.nin :])]
                else:
                    stack.append(columns[step] if isinstance(step, str) else step)
        return np.zeros(count) + stack[0]


@lru_cache(maxsize=256)
def parse_formula(text: str) -> Formula:
    """Raises ValueError with the place and the remedy."""
    parser = _Parser(text)
    steps = tuple(parser.sum())
    if parser.at < len(parser.tokens):
        raise parser.expected("an operator", " Put a name with spaces or signs in [brackets].")
    return Formula(steps)


class _Parser:
    """Recursive descent. Powers bind tightest and to the right, so -x^2 is -(x^2)."""

    def __init__(self, text: str) -> None:
        self.tokens, self.at, self.depth = list(_TOKEN.finditer(text)), 0, 0

    def expected(self, what: str, remedy: str = "") -> ValueError:
        if self.at == len(self.tokens):
            return ValueError(f"The formula ends where it needs {what}.")
        token = self.tokens[self.at]
        if token[0] == "," and self.at and self.tokens[self.at - 1]["number"]:
            remedy = " Write decimals with a point."
        return ValueError(
            f"The formula needs {what} at character {token.start() + 1}, not '{token[0]}'.{remedy}"
        )

    def take(self, signs: str) -> str | None:
        sign = self.tokens[self.at]["sign"] if self.at < len(self.tokens) else None
        if sign is None or (sign := _SIGNS.get(sign, sign)) not in signs:
            return None
        self.at += 1
        return sign

    def sum(self) -> Iterator[Step]:
        return self.chain("+-", lambda: self.chain("*/", self.signed))

    def chain(self, signs: str, operand: Callable[[], Iterator[Step]]) -> Iterator[Step]:
        yield from operand()
        while sign := self.take(signs):
            yield from operand()
            yield _OPERATORS[sign]

    def signed(self) -> Iterator[Step]:
        """Every kind of nesting passes through here."""
        self.depth += 1
        if self.depth > DEEPEST_NESTING:
            raise ValueError(f"The formula is nested more than {DEEPEST_NESTING} deep. Simplify it.")
        if sign := self.take("+-"):
            yield from self.signed()
            yield np.negative if sign == "-" else np.positive
        else:
            yield from self.atom()
            if self.take("^"):
                yield from self.signed()
                yield np.power
        self.depth -= 1

    def atom(self) -> Iterator[Step]:
        if self.take("("):
            yield from self.sum()
            self.close()
            return
        if self.at == len(self.tokens) or self.tokens[self.at]["sign"]:
            raise self.expected("a number, a factor or '('")
        token = self.tokens[self.at]
        self.at += 1
        if token["word"] and self.take("("):
            yield from self.call(token["word"])
        else:
            yield float(token["number"]) if token["number"] else token["word"] or token["name"]

    def call(self, name: str) -> Iterator[Step]:
        if (function := _FUNCTIONS.get(name.lower())) is None:
            raise ValueError(f"A formula has no function '{name}'. {suggestion(name, _FUNCTIONS)}")
        yield from self.sum()
        if function.nin == 1:
            yield function
        while function.nin == 2 and self.take(","):
            yield from self.sum()
            yield function
        self.close()

    def close(self) -> None:
        if not self.take(")"):
            raise self.expected("')'")
