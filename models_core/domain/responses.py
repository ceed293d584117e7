"""What a request says about a response."""

from typing import Literal, Self

from pydantic import Field, model_validator

from setpoint.models_core.domain.spec import Name, NamedSpec, Number

Goal = Literal["maximize", "minimize", "target"]
ResponseType = Literal["measurement", "pass_fail", "count"]
MAX_RESPONSES = 50


class Limits(NamedSpec):
    """A response's specification limits, in its own units."""

    name: Name = Field(description="The response's column.", examples=["conversion"])
    lower: Number | None = Field(None, description="Lower specification limit.", examples=[80])
    upper: Number | None = Field(None, description="Upper specification limit.", examples=[100])

    @property
    def limited(self) -> bool:
        return self.lower is not None or self.upper is not None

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
        None, min_length=1, max_length=200, description="Replicates side by side; `name` is then a label."
    )
    goal: Goal | None = Field(None, description="Default: `target` with a target or two limits.")
    target: Number | None = Field(None, description="The ideal value. Default: midway between two limits.")
    weight: float = Field(1, gt=0, le=1000, description="Its importance in the overall desirability.")
    shape: float = Field(1, ge=0.01, le=100, description="Exponent of its desirability; above 1 is stricter.")
    unit: str | None = Field(None, max_length=50, description="Shown beside its values.", examples=["%"])

    @model_validator(mode="after")
    def _check_target(self) -> Self:
        if self.target is None:
            return self
        if (self.lower is not None and self.target < self.lower) or (
            self.upper is not None and self.target > self.upper
        ):
            raise ValueError(f"Response '{self.name}' has target {self.target:g} outside its limits.")
        return self
