"""A response's formula as an expression."""

import numpy as np

from setpoint.models_core.domain.formula import parse_formula
from setpoint.models_core.domain.space import Factor
from setpoint.models_core.domain.spec import LARGEST_NUMBER
from setpoint.models_core.export.expression import (
    LARGEST_EXPONENT,
    TINY,
    Expression,
    apply,
    clip,
    if_below,
    log,
    maximum,
    minimum,
    multiply_all,
    number,
    safe_exp,
    sqrt,
    weighted_sum,
)
from setpoint.models_core.export.factors import Point, indicators, natural
from setpoint.models_core.model.known import FormulaSurface

MOST_WHOLE_POWER = 1024
_ALWAYS_DEFINED = {"absolute": "abs", "minimum": "min", "maximum": "max"}


def formula_value(surface: FormulaSurface, x: Point) -> tuple[Expression, Expression]:
    """The value, and 1 where there is one. Elsewhere the arithmetic still runs, since a PLC may stop on a fault."""
    values: list[Expression] = []
    checks = []
    for step in parse_formula(surface.text).steps:
        if isinstance(step, np.ufunc):
            value, defined = _guarded(step.__name__, *values[-step.nin :])
            values[-step.nin :] = [value]
            checks.append(defined)
        elif isinstance(step, str):
            values.append(_natural(surface.space.factors[surface.used[step]], x[surface.used[step]]))
        else:
            values.append(number(min(step, 1 / TINY)))
    return values[0], multiply_all([*checks, if_below(abs(values[0]), LARGEST_NUMBER)])


def formula_under_wander(surface: FormulaSurface, x: Point) -> Expression:
    """As `FormulaSurface.mean`: where it has no value past the ends of the data, theirs holds."""
    value, defined = formula_value(surface, x)
    within = [clip(*each) for each in zip(x, *surface.space.coded_ends, strict=True)]
    return if_below(0, defined, value, formula_value(surface, within)[0])


def _natural(factor: Factor, coded: Expression) -> Expression:
    if factor.levels:
        return weighted_sum(map(float, factor.levels), indicators(factor, coded))
    value = natural(factor, coded)
    return if_below(abs(value), 1e-13 * factor.half_range, 0, value)


def _guarded(function: str, *values: Expression) -> tuple[Expression, Expression | float]:
    first, last = values[0], values[-1]
    match function:
        case "positive":
            return first, 1
        case "sqrt":
            return sqrt(maximum(first, 0)), if_below(first, 0, 0, 1)
        case "log":
            return log(maximum(first, TINY)), if_below(0, first)
        case "exp":
            return if_below(first, -LARGEST_EXPONENT, 0, safe_exp(first)), if_below(first, LARGEST_EXPONENT)
        case "divide":
            return first / if_below(0, abs(last), last, 1), if_below(0, abs(last))
        case "power" if (
            last.operation == "number" and last.data % 1 == 0 and abs(last.data) <= MOST_WHOLE_POWER
        ):
            whole = first ** int(abs(last.data))
            return (whole, 1) if last.data >= 0 else _guarded("divide", number(1), whole)
        case "power":
            at_zero = if_below(0, abs(first), 0, if_below(0, last, 0, 1))
            value, defined = _guarded("exp", last * log(maximum(first, TINY)))
            defined_otherwise = if_below(minimum(first, last), 0, 0, 1)
            return if_below(0, first, value, at_zero), if_below(0, first, defined, defined_otherwise)
    return apply(_ALWAYS_DEFINED.get(function, function), *values), 1
