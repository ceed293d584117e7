"""What a line is told, and what it answers."""

from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, field_validator

from setpoint.models_core.domain.constraints import MAX_CONSTRAINTS, Constraint
from setpoint.models_core.domain.factors import MAX_FACTORS, FactorSpec
from setpoint.models_core.domain.model import ResponsePrediction
from setpoint.models_core.domain.notices import Notice
from setpoint.models_core.domain.responses import MAX_RESPONSES, ResponseSpec
from setpoint.models_core.domain.spec import LARGEST_NUMBER, Cell, Name, Number, Record, Setting, Spec
from setpoint.models_core.optimize.objectives import ObjectiveSpec
from setpoint.models_core.optimize.region import RegionShape


def _as_text(value: Any) -> Any:
    """7, 7.0 and "7 " are one label. A larger float may have lost the digits that tell two parts apart."""
    if type(value) is float and value.is_integer() and abs(value) < 2**53:
        value = int(value)
    return str(value).strip() if type(value) in (int, str) else value


def _blank_as_none(value: Any) -> Any:
    return None if isinstance(value, str) and not value.strip() else value


def _flag_as_text(value: Any) -> Any:
    return str(value).lower() if isinstance(value, bool) else value


Label = Annotated[str, Field(min_length=1, max_length=200), BeforeValidator(_as_text)]
Lot = Annotated[Label | None, BeforeValidator(_blank_as_none)]
Cells = dict[
    Name, Annotated[Number | Annotated[str, Field(max_length=500)] | None, BeforeValidator(_flag_as_text)]
]


class LineSettings(Spec):
    """What the recipe may do, and what it aims for."""

    factors: list[FactorSpec] = Field(
        default_factory=list,
        max_length=MAX_FACTORS,
        description="Ranges, steps, levels and fixed values, in place of the model's.",
        examples=[[{"name": "temperature", "step": 0.5}]],
    )
    responses: list[ResponseSpec] = Field(
        default_factory=list,
        max_length=MAX_RESPONSES,
        description="Limits and goals, in place of the model's.",
        examples=[[{"name": "conversion", "lower": 80}]],
    )
    constraints: list[Constraint] = Field(
        default_factory=list,
        max_length=MAX_CONSTRAINTS,
        description="Linear constraints between factors. Default: the model's.",
    )
    region: RegionShape = Field(
        "tested",
        description="`tested`: what the runs covered. `box`: the ranges. `sphere`: the ball inside them.",
    )
    objective: ObjectiveSpec | None = Field(None, description="Default: as in `optimize`.")
    max_move: dict[Name, Annotated[float, Field(gt=0, le=LARGEST_NUMBER)]] = Field(
        default_factory=dict,
        max_length=MAX_FACTORS,
        description="By factor: the most that a recipe may differ from the last part's setting.",
        examples=[{"temperature": 2}],
    )
    min_probability: float | None = Field(
        None,
        gt=0,
        le=0.999999,
        description="The chance of a good part to keep. An alarm is raised when no setting reaches it.",
        examples=[0.95],
    )


class Part(Spec):
    """One part, as it was made and measured."""

    id: Label = Field(description="Counts once on its line.", examples=["A-1042"])
    setting: Cells = Field(
        default_factory=dict,
        max_length=MAX_FACTORS,
        description="Each factor's value, and those covariates that are known. A stored part's need not be repeated.",
        examples=[{"time": 42.7, "temperature": 90.75, "catalyst": 2.26}],
    )
    measured: Cells = Field(
        default_factory=dict,
        max_length=2 * MAX_RESPONSES,
        description="By response: a number, a bound such as `<0.05`, or a verdict. Any may be left out.",
        examples=[{"conversion": 91.2}],
    )
    lot: Lot = Field(None, description="Default: the lot of the part before.", examples=["L7"])
    time: datetime | None = Field(
        None,
        strict=False,
        description="When it was made; UTC unless it has an offset.",
        examples=["2026-03-02T08:15:00Z"],
    )

    _time_may_be_blank = field_validator("time", mode="before")(_blank_as_none)

    @field_validator("time")
    @classmethod
    def _in_a_zone(cls, time: datetime | None) -> datetime | None:
        return time.replace(tzinfo=UTC) if time and time.tzinfo is None else time


class RecipeRequest(Spec):
    """What is known of the next part."""

    given: Cells = Field(
        default_factory=dict,
        max_length=MAX_FACTORS,
        description="Covariates' values. The others are taken as the model has them.",
        examples=[{"humidity": 55}],
    )
    lot: Lot = Field(None, description="Default: the lot of the last part.", examples=["L8"])


class Recipe(Record):
    """The best setting for the next part."""

    setting: Setting = Field(description="Each factor's value, in its own units. Covariates are not set.")
    covariates: dict[str, Cell | None] = Field(
        description="The value that each covariate is taken to have; null where it varies as it did in the data."
    )
    probability: float | None = Field(description="Chance that the next part is within every limit.")
    responses: list[ResponsePrediction]
    changed: bool = Field(
        description="Whether it differs from the last part's setting; true before any part."
    )
    notices: list[Notice]


class Alarm(Record):
    """A change in the line that somebody should look into."""

    code: str = Field(
        description="`shift`, `scatter`, `no_good_setting` or `model_misfit`.", examples=["shift"]
    )
    message: str = Field(description="What happened, and what to do.")
    part: str = Field(description="The id of the part that raised it.")
    response: str | None = Field(None, description="The response that it is about, if it is about one.")


class ResponseReading(Record):
    """A point on a control chart, in the response's own units. The forecast was made before the part was seen."""

    name: str
    value: float | None = Field(description="A bound stands at its limit; a verdict is 0 or 1.")
    forecast: float
    lower: float | None = Field(description="Lower control limit, at three sigma.")
    upper: float | None = Field(description="Upper control limit, at three sigma.")
    error: float | None = Field(description="The value's distance from the forecast, in sigmas.")
    offset: float = Field(description="The forecast less the model's own.")
    wild: bool = Field(description="It moved nothing: it, or its setting, was so far off as to be a slip.")


class Reading(Record):
    """A part on the control charts."""

    part: str = Field(description="Its id.")
    responses: list[ResponseReading]


class ResponseStatus(Record):
    """A response at the last part's setting and lot, in its own units."""

    name: str
    offset: float = Field(description="Its mean less the model's own: drift, lot and the model's error.")
    mean: float | None
    sd: float | None = Field(description="Part-to-part standard deviation.")
    ppk: float | None = Field(description="The nearer limit's distance from the mean over 3 sd.")
    probability: float | None = Field(description="Chance of being within its limits; null without limits.")
    measured_count: int = Field(description="The parts on which it was measured.")


class LineStatus(Record):
    """How the line is running."""

    setting: Setting | None = Field(description="The last part's, without its covariates.")
    lot: str | None = Field(description="The last part's.")
    probability: float | None = Field(description="Chance of a good part if nothing is changed.")
    responses: list[ResponseStatus]
    alarms: list[Alarm] = Field(description="Those that still stand.")
