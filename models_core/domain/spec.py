"""The three kinds of Pydantic model: what users send, what they get back, and what is stored."""

import math
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from setpoint.models_core.domain.notices import suggestion

# Squares and sums of squares of anything larger overflow.
LARGEST_NUMBER = 1e100

Name = Annotated[str, Field(min_length=1, max_length=500)]
Number = Annotated[float, Field(ge=-LARGEST_NUMBER, le=LARGEST_NUMBER)]
Cell = float | str
Setting = dict[str, Cell]


def _require_tags(schema: dict[str, Any]) -> None:
    # A tag has a default for Python callers, but a generated client must always send it.
    tags = [name for name, field in schema.get("properties", {}).items() if "const" in field]
    if tags:
        schema["required"] = list(dict.fromkeys([*tags, *schema.get("required", [])]))


class Frozen(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True, json_schema_extra=_require_tags
    )

    def replace(self, **changes: Any) -> Self:
        """A validated copy. Unlike `model_copy`, it carries over no cached property."""
        return type(self)(**{name: getattr(self, name) for name in self.model_fields_set} | changes)


class Spec(Frozen):
    """Part of a request. Each option is declared once, here, with its description and bounds."""

    model_config = ConfigDict(strict=True)

    @model_validator(mode="before")
    @classmethod
    def _name_the_nearest_option(cls, data: Any) -> Any:
        if isinstance(data, dict):
            options = cls.__pydantic_fields__
            for key in data:
                if key not in options:
                    raise ValueError(f"There is no option '{key}'. {suggestion(str(key), options)}")
        return data


class NamedSpec(Spec):
    """A column and its options. Its bare name stands for `{"name": ...}`."""

    @model_validator(mode="before")
    @classmethod
    def _accept_a_bare_name(cls, data: Any) -> Any:
        return {"name": data} if isinstance(data, str) else data


class Record(Frozen):
    """Part of a result. An undefined statistic is None: see `finite`."""

    model_config = ConfigDict(json_schema_serialization_defaults_required=True)


class Stored(Frozen):
    """Fitted state that is kept as plain numbers."""


def finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


ExcludedRows = Annotated[
    list[Annotated[int, Field(ge=1, le=10**9)]],
    Field(
        max_length=100_000, description="Rows to leave out, numbered from 1 as in notices.", examples=[[13]]
    ),
]
