"""What screening says about one response."""

from dataclasses import dataclass, field

from pydantic import Field

from setpoint.models_core.domain.notices import Notice
from setpoint.models_core.domain.spec import Record
from setpoint.models_core.screening.effects import Effects
from setpoint.models_core.screening.lack_of_fit import LssvrLackOfFit


class ScreenedFactor(Record):
    name: str
    significant: bool
    probability: float | None = Field(None, description="Rule `evidence`: that it is active.")
    evidence: float | None = Field(None, description="Rule `evidence`: the same, as 2·log-likelihood.")
    p_value: float | None = Field(
        None, description="Rule `lack_of_fit`: adjusted p-value of the lack of fit without it alone."
    )
    spread_only: bool = Field(False, description="It is significant for the noise, and not for the mean.")
    small: bool = Field(False, description="The runs show that any slope of it is small beside the noise.")


class RemovalStep(Record):
    """The lack of fit once this factor, and those before it, are gone."""

    name: str
    p_value: float


class ScreenedResponse(Effects):
    name: str
    significant: list[str] = Field(description="In the request's order.")
    removable: list[str] = Field(description="The largest set found that can go together.")
    factors: list[ScreenedFactor] = Field(description="Ranked, the most important first.")
    threshold: float | None = Field(description="The `evidence` that keeps a factor.")
    steps: list[RemovalStep] = Field(description="Rule `lack_of_fit`: the factors as they were removed.")
    lack_of_fit: LssvrLackOfFit | None = Field(description="Of an LS-SVR on the significant factors.")
    full_lack_of_fit: LssvrLackOfFit | None = Field(description="Rule `lack_of_fit`: on all the factors.")
    stepwise: list[str] | None = Field(
        description="For comparison, what stepwise regression keeps; null above 1,500 quadratic coefficients."
    )
    model_id: str | None = Field(
        None, description="This response on its significant factors; null with none."
    )


@dataclass(frozen=True)
class Verdict:
    """A rule's part of a `ScreenedResponse`."""

    factors: list[ScreenedFactor]
    lack_of_fit: LssvrLackOfFit | None
    notices: list[Notice]
    threshold: float | None = None
    full_lack_of_fit: LssvrLackOfFit | None = None
    steps: list[RemovalStep] = field(default_factory=list)
