"""What every stored model can do, and the shapes of a predict call."""

import json
from abc import abstractmethod
from hashlib import sha256
from typing import Any, Literal
from uuid import uuid4

from pydantic import Field
from pydantic_core import from_json, to_json

from setpoint.models_core.domain.factors import MAX_FACTORS, FactorSpec
from setpoint.models_core.domain.mixture import Mixture
from setpoint.models_core.domain.notices import Notice
from setpoint.models_core.domain.responses import MAX_RESPONSES, Limits, ResponseSpec
from setpoint.models_core.domain.spec import Cell, Record, Spec, Stored

FORMAT_VERSION = 2
MAX_POINTS = 100_000

Verdict = Literal["good", "fair", "weak", "untested", "no_guide"]


class PredictRequest(Spec):
    points: list[dict[str, Cell | None]] = Field(
        min_length=1,
        max_length=MAX_POINTS,
        description="Settings, or for a risk model the measurements of parts.",
        examples=[[{"time": 42.7, "temperature": 90.75, "catalyst": 2.26}]],
    )
    responses: list[Limits] | None = Field(
        None,
        max_length=MAX_RESPONSES,
        description="Limits to use in place of those stored for these responses.",
    )
    factors: list[FactorSpec] | None = Field(
        None,
        max_length=MAX_FACTORS,
        description="Wander (`sd`), or a covariate's `role` and `fixed`, to use in place of what is stored.",
    )
    sketch: bool = Field(False, description="For drawing curves: quicker, and less exact in the tails.")
    assess: bool = Field(
        False, description="Also give `probability_lower`, `probability_without_wild` and each `ppk`."
    )


class ResponsePrediction(Record):
    """What one future part will measure. For pass or fail, the mean and its interval are a lot's share of failures."""

    name: str
    mean: float
    sd: float | None = Field(description="Part-to-part standard deviation, wander included.")
    prediction_lower: float | None = Field(description="Lower end of the 95% prediction interval.")
    prediction_upper: float | None = Field(description="Upper end of the 95% prediction interval.")
    probability: float | None = Field(description="Chance of being within its limits; null without limits.")
    ppk: float | None = Field(
        None, description="The nearer limit's distance from the mean over 3 sd, on the model's scale."
    )


class Confidence(Record):
    """What goes with a probability at one setting."""

    probability_lower: float | None = Field(
        None, description="The true long-run share of good parts is at least this, with 90% confidence."
    )
    probability_without_wild: float | None = Field(
        None, description="Where wild values were set aside: the chance if they never recur."
    )


class Prediction(Confidence):
    responses: list[ResponsePrediction] = Field(default_factory=list)
    probability: float | None = Field(None, description="Chance that every response is within its limits.")
    extrapolated: bool = Field(description="The point lies outside what the data covered.")
    risk: float | None = Field(None, description="From a risk model: the chance that the part fails.")


class PredictResult(Record):
    predictions: list[Prediction]
    notices: list[Notice]


class ModelQuality(Record):
    """How well one response's model predicts."""

    name: str
    verdict: str = Field(
        description="`good`, `fair` or `weak`, by `predicted_r2` and any lack of fit; `untested` without one; "
        "`no_guide` if the model cannot tell one setting from another."
    )
    runs: int
    r2: float = Field(description="The share of the variation among its own runs that it explains.")
    predicted_r2: float | None = Field(description="The same for runs that it has not seen.")
    prediction_error: float | None = Field(
        description="Its root mean square error on runs that it has not seen, in the response's units."
    )


class ModelDescription(Record):
    """What a model takes and gives."""

    type: str = Field(description="`process` or `risk`.")
    factors: list[FactorSpec] = Field(description="Its inputs, with their ranges or levels.")
    responses: list[ResponseSpec] = Field(description="Its outputs, with their stored limits.")
    mixture: Mixture | None = Field(None, description="The factors whose sum every setting must keep.")
    quality: list[ModelQuality] = Field(
        default_factory=list, description="Of each fitted response of a process model, where it was recorded."
    )


class StoredModel(Stored):
    """Subclasses narrow `type` to a literal and are listed in `setpoint.models_core.stored`."""

    format_version: Literal[2] = 2
    type: str

    def model_dump_json(self, **options: Any) -> str:
        """With a checksum, so that an edited file cannot give other numbers unnoticed."""
        state = from_json(super().model_dump_json())
        return to_json(state | {"sha256": checksum(state)}, indent=options.get("indent")).decode()

    @abstractmethod
    def predict(self, request: PredictRequest) -> PredictResult: ...

    @abstractmethod
    def describe(self) -> ModelDescription: ...


def checksum(state: dict[str, Any]) -> str:
    """Of the standard library's spelling, since pydantic's of a float changes between its versions."""
    return sha256(json.dumps(state).encode()).hexdigest()


def new_model_id() -> str:
    return uuid4().hex
