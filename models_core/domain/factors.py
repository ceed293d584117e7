"""What a request says about a factor."""

from typing import Literal, Self

from pydantic import Field, model_validator

from setpoint.models_core.domain.spec import Name, NamedSpec, Number
from setpoint.models_core.domain.units import LONGEST_UNIT

FactorType = Literal["continuous", "integer", "categorical"]
MAX_FACTORS = 100
MAX_LEVELS = 100


class FactorSpec(NamedSpec):
    """A process setting. Every number is in the factor's own units."""

    name: Name = Field(description="The factor's column.", examples=["temperature"])
    type: FactorType | None = Field(
        None,
        description="Any number, whole numbers, or a choice of levels. Default: a choice for text, else any number.",
    )
    role: Literal["control", "mixture", "covariate"] | None = Field(
        None,
        description="Set freely (`control`); one of the components that add up to a total (`mixture`); or not "
        "set by production (`covariate`), and then at its given value and wander, or else varying as in the "
        "data. Default: set freely, unless a mixture is found.",
    )
    low: Number | None = Field(None, description="Lowest setting to search. Default: the data's.")
    high: Number | None = Field(None, description="Highest setting to search. Default: the data's.")
    levels: list[Name] | None = Field(
        None, min_length=1, max_length=MAX_LEVELS, description="Levels to search. Default: all in the data."
    )
    step: Number | None = Field(None, gt=0, description="The machine can be set to multiples of this.")
    fixed: Number | Name | None = Field(None, description="Hold the factor at this value or level.")
    sd: Number | None = Field(None, ge=0, description="Standard deviation of its wander in production.")
    hard_to_change: bool = Field(False, description="In a plan: set only once for each whole plot.")
    unit: str | None = Field(
        None,
        max_length=LONGEST_UNIT,
        description="Shown beside its values. Default: the file's.",
        examples=["°C"],
    )

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        if self.low is not None and self.high is not None and self.low > self.high:
            raise ValueError(f"Factor '{self.name}' has low {self.low:g} above high {self.high:g}.")
        return self
