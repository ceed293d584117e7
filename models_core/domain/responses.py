"""What a request says about a response."""

from collections.abc import Sequence
from math import inf
from typing import Annotated, Literal, Self, TypeVar

from pydantic import BeforeValidator, Field, model_validator

from setpoint.models_core.domain.formula import LONGEST_FORMULA, parse_formula
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.spec import Name, NamedSpec, Number
from setpoint.models_core.domain.table import label_of
from setpoint.models_core.domain.units import LONGEST_UNIT

Goal = Literal["maximize", "minimize", "target"]
ResponseType = Literal["measurement", "pass_fail", "count"]
MAX_RESPONSES = 50
_FORMULA_OPTIONS = {"name", "formula", "type", "lower", "upper", "goal", "target", "weight", "shape", "unit"}


class Limits(NamedSpec):
    """A response's specification limits, in its own units."""

    name: Name = Field(description="The response's column.", examples=["conversion"])
    lower: Number | None = Field(None, description="Lower specification limit.", examples=[80])
    upper: Number | None = Field(None, description="Upper specification limit.", examples=[100])

    @model_validator(mode="after")
    def _check_limits(self) -> Self:
        if self.lower is not None and self.upper is not None and self.lower >= self.upper:
            raise ValueError(
                f"Response '{self.name}' has lower {self.lower:g}, which must be below upper {self.upper:g}."
            )
        return self


class ResponseSpec(Limits):
    """A measured characteristic, and what is wanted of it."""

    type: ResponseType | None = Field(None, description="What the column records. Default: found.")
    columns: list[Name] | None = Field(
        None,
        min_length=1,
        max_length=200,
        description="Columns of repeat measurements, side by side. The name is then only a label.",
    )
    goal: Goal | None = Field(
        None,
        description="As high, as low or as near the target as can be. Default: on target, given a target or two "
        "limits.",
    )
    target: Number | None = Field(None, description="The ideal value. Default: midway between two limits.")
    weight: float = Field(
        1, gt=0, le=1000, description="Its importance when goals are traded against each other."
    )
    shape: float = Field(
        1,
        ge=0.01,
        le=100,
        description="Above 1, only values near the ideal count as good; below 1, any progress does.",
    )
    unit: str | None = Field(
        None,
        max_length=LONGEST_UNIT,
        description="Shown beside its values. Default: the file's.",
        examples=["%"],
    )
    fail: Annotated[Name, BeforeValidator(label_of)] | None = Field(
        None, description="For pass or fail: the failing label. Default: found.", examples=["NG"]
    )
    out_of: Name | None = Field(
        None,
        description="Where the column counts failures, or passes (`fail: 0`): the column of how many parts were "
        "checked.",
    )
    resolution: Number | None = Field(None, ge=0, description="The gauge's step; 0 for none. Default: found.")
    minimum: Number | None = Field(
        None, description="The least value that is physically possible. Default: found."
    )
    maximum: Number | None = Field(
        None, description="The greatest that is physically possible. Default: found."
    )
    formula: str | None = Field(
        None,
        min_length=1,
        max_length=LONGEST_FORMULA,
        description="Known, not fitted: arithmetic, ^, sqrt, log, exp, abs, min and max of the factors.",
        examples=["0.11 * cement + 2.94 * [super plasticiser]"],
    )

    @property
    def limited(self) -> bool:
        """Whether it can make a part bad."""
        return self.lower is not None or self.upper is not None or self.type == "pass_fail"

    @property
    def is_pass_fail(self) -> bool:
        """By what the request says."""
        return self.type == "pass_fail" or self.fail is not None or self.out_of is not None

    @property
    def counts_passes(self) -> bool:
        """On a column of 0 and 1 in which 1 is good, the mean is the share that passes."""
        return self.type == "pass_fail" and self.fail == "0"

    @property
    def acceptable(self) -> tuple[float, float]:
        """The least and greatest value of a good part."""
        if self.type == "pass_fail":
            return (0.5, inf) if self.counts_passes else (-inf, 0.5)
        return -inf if self.lower is None else self.lower, inf if self.upper is None else self.upper

    def as_pass_fail(self, fail: str | None) -> Self:
        """Passing is its only limit. A goal is kept where one was stated, so that it still counts as one."""
        goal = self.goal and ("maximize" if fail == "0" else "minimize")
        return self.replace(type="pass_fail", fail=fail, lower=None, upper=None, target=None, goal=goal)

    @model_validator(mode="after")
    def _check_formula(self) -> Self:
        if self.formula is not None:
            parse_formula(self.formula)
            given = sorted(
                name for name in self.model_fields_set - _FORMULA_OPTIONS if getattr(self, name) is not None
            )
            if given := given + ["type"] * (self.type not in (None, "measurement")):
                raise ValueError(f"Response '{self.name}' has a formula, so it takes no `{given[0]}`.")
        return self

    @model_validator(mode="after")
    def _check_type(self) -> Self:
        if (self.fail is not None or self.out_of is not None) and self.type not in (None, "pass_fail"):
            raise ValueError(
                f"Response '{self.name}' is a {self.type}; `fail` and `out_of` go with `pass_fail`."
            )
        if self.fail not in (None, "0", "1") and self.out_of is not None:
            raise ValueError(
                f"Response '{self.name}' holds labels, with `fail`, or counts, with `out_of`; not both."
            )
        if self.minimum is not None and self.maximum is not None and self.minimum >= self.maximum:
            raise ValueError(f"Response '{self.name}' has a `minimum` that is not below its `maximum`.")
        return self

    @model_validator(mode="after")
    def _check_target(self) -> Self:
        if self.target is None:
            return self
        if (self.lower is not None and self.target < self.lower) or (
            self.upper is not None and self.target > self.upper
        ):
            raise ValueError(f"Response '{self.name}' has target {self.target:g} outside its limits.")
        return self


Response = TypeVar("Response", bound=ResponseSpec)


def measured_only(specs: Sequence[Response]) -> list[Response]:
    """Those that the data must hold, since no formula gives them."""
    measured = [spec for spec in specs if spec.formula is None]
    if specs and not measured:
        raise InputError("missing_option", "Every response has a `formula`. Name a measured one too.")
    return measured
