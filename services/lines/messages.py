"""What callers send to a line, and what they get back."""

from datetime import datetime

from pydantic import Field

from setpoint.models_core.domain.factors import FactorSpec
from setpoint.models_core.domain.notices import Notice
from setpoint.models_core.domain.responses import MAX_RESPONSES, ResponseSpec
from setpoint.models_core.domain.spec import Cell, Name, Number, Record, Spec
from setpoint.models_core.lines.specs import Alarm, LineSettings, LineStatus, Part, Recipe, ResponseReading
from setpoint.services.store.lines import LineSummary
from setpoint.services.store.resources import Page

MOST_PARTS = 10_000
LATEST_ALARMS = 100


class LineRequest(LineSettings):
    model_id: str = Field(
        max_length=100, description="A process model, by id or name. A name is not followed later."
    )
    simulated: bool | None = Field(
        None, description="Lets `simulate` make its parts. It is set once, when the line is made."
    )


class PartsRequest(Spec):
    parts: list[Part] = Field(min_length=1, max_length=MOST_PARTS)
    correct: bool = Field(False, description="These replace the stored parts that have their ids.")


class SimulationRequest(Spec):
    parts: int = Field(100, ge=1, le=1000, description="How many to make.")
    follow: bool = Field(
        True, description="Ask for the recipe before each part. If not, keep the last setting."
    )
    shift: dict[Name, Number] = Field(
        default_factory=dict, max_length=MAX_RESPONSES, description="A fault: what to add to these responses."
    )


class Receipt(Record):
    accepted: int = Field(description="Parts whose ids are new. They are stored.")
    repeated: int = Field(description="Parts that were there already, with nothing new.")
    revised: list[str] = Field(description="Stored parts that were completed or corrected.")
    conflicts: list[str] = Field(description="Parts that are stored with other values, which stand.")
    late: list[str] = Field(
        description="Parts or revisions behind the horizon: stored, but they moved nothing."
    )
    alarms: list[Alarm] = Field(description="Those that this call raised.")
    notices: list[Notice]


class LineRecipe(Recipe):
    model_id: str
    part_count: int = Field(description="The line's parts when this was worked out.")


class LineDetails(LineStatus, LineSummary):
    settings: LineSettings = Field(description="As they were given.")
    factors: list[FactorSpec] = Field(description="The model's, with the line's ranges.")
    limits: list[ResponseSpec] = Field(description="The model's responses, with the line's limits.")
    alarms: list[Alarm] = Field(description=f"The latest {LATEST_ALARMS} under this model, oldest first.")
    standing_alarms: list[Alarm] = Field(description="Those that stand now.")
    notices: list[Notice] = Field(description="What a change to the line did.")


class StoredPart(Record):
    id: str
    setting: dict[str, Cell]
    measured: dict[str, Cell]
    lot: str | None
    time: datetime | None
    received_at: datetime
    counted: bool = Field(description="False if it has moved nothing.")
    readings: list[ResponseReading] = Field(description="Its points on the control charts.")


class PartPage(Page[StoredPart]):
    """Parts, the last in the line's order first."""


class SimulatedExperiment(Record):
    rows: list[dict[str, Cell]] = Field(description="Upload them as `{rows}`.")
    factors: list[FactorSpec] = Field(description="For the `fit` request.")
    responses: list[ResponseSpec] = Field(description="For the `fit` request.")
    settings: LineSettings = Field(description="For the line.")
