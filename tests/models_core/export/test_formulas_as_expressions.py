"""A formula's expression has the formula's value, and is flagged wherever that has none."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from setpoint.models_core.domain.formula import parse_formula
from setpoint.models_core.domain.responses import ResponseSpec
from setpoint.models_core.domain.space import Factor, FactorSpace
from setpoint.models_core.export.expression import column, dot, evaluate, input_at, substituted
from setpoint.models_core.export.formulas import formula_value
from setpoint.models_core.model.known import FormulaSurface

SPACE = FactorSpace(factors=(Factor.spanning("a", -1, 1), Factor.spanning("b", -1, 1)))
X = [input_at(0), input_at(1)]
POINTS = np.array([[a, b] for a in (-1.3, 0, 0.4, 2) for b in (-0.7, 0, 1.1)])
SHAPES = ["({} + {})", "({} - {})", "({} * {})", "({} / {})", "min({}, {})", "max({}, {})", "abs({})^{}"]
SHAPES += ["(-{})", "(+{})", "sqrt({})", "log({})", "exp({})", "({})^3", "({})^-2", "({})^0", "({})^0.3"]
FORMULAS = st.recursive(
    st.sampled_from(["a", "b", "0", "1", "2.5"]),
    lambda parts: st.builds(str.format, st.sampled_from(SHAPES), parts, parts),
    max_leaves=6,
)


def expressions(text):
    return formula_value(FormulaSurface.of(ResponseSpec(name="y", formula=text), SPACE), X)


@settings(max_examples=200)
@given(FORMULAS)
def test_it_is_the_formulas_value_where_it_is_flagged_valid(text):
    expected = parse_formula(text).values({"a": POINTS[:, 0], "b": POINTS[:, 1]}, len(POINTS))
    values, valid = evaluate(expressions(text), POINTS).T
    assert values[valid == 1] == pytest.approx(expected[valid == 1], rel=1e-11, abs=1e-11)


@pytest.mark.parametrize("shape", SHAPES)
def test_each_operation_is_valid_wherever_it_has_a_value(shape):
    text = shape.format("a", "b")
    expected = parse_formula(text).values({"a": POINTS[:, 0], "b": POINTS[:, 1]}, len(POINTS))
    values, valid = evaluate(expressions(text), POINTS).T
    assert np.isfinite(values).all() and (valid == np.isfinite(expected)).all()


def test_an_exponential_that_is_out_of_range_gives_no_wrong_value():
    for text in ("log(exp(700 * a))", "log(2^(1010 * a))"):
        assert not evaluate(expressions(text), np.array([[1.0, 0], [-1.0, 0]]))[:, 1].any()


def test_a_long_formula_needs_no_deep_recursion():
    value = expressions("+".join(["a"] * 1999))[0]
    offsets = np.array([-1.0, 3.0])
    averaged = dot(np.full(2, 0.5), substituted(value, {X[0]: X[0] + column(offsets)}))
    assert evaluate([averaged], POINTS)[:, 0] == pytest.approx(1999 * (POINTS[:, 0] + 1))
