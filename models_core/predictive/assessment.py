"""One setting, as every kind reports it."""

from pydantic import Field

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.model import Confidence, ResponsePrediction
from setpoint.models_core.domain.rounding import rounded_setting
from setpoint.models_core.domain.space import FactorSpace
from setpoint.models_core.domain.spec import Cell, Setting
from setpoint.models_core.domain.units import named_amount
from setpoint.models_core.predictive.confidence import confidences
from setpoint.models_core.predictive.distribution import Forecast
from setpoint.models_core.predictive.process_model import ProcessModel


class Assessment(Confidence):
    setting: Setting = Field(description="Each factor's value, in its own units. Covariates are not set.")
    covariates: dict[str, Cell | None] = Field(
        default_factory=dict,
        description="The value that each covariate is taken to have; null where it varies as it did in the data.",
    )
    probability: float | None = Field(description="Chance that every response is within its limits.")
    ppm: float | None = Field(
        description="Parts per million expected out of limits, model uncertainty included."
    )
    limiting_response: str | None = Field(description="The response most likely to miss its limits.")
    extrapolated: bool = Field(description="The setting lies outside what the runs covered.")
    responses: list[ResponsePrediction]


def assess(model: ProcessModel, forecast: Forecast) -> Assessment:
    """For a forecast at one setting."""
    return assess_each(model, forecast)[0]


def assess_each(model: ProcessModel, forecast: Forecast) -> list[Assessment]:
    predictive, outside = model.predictive, model.extrapolated(forecast.x)
    weakest = predictive.limited[forecast.weakest if predictive.has_probability else []]
    settings = zip(
        forecast.x,
        forecast.probabilities(),
        confidences(forecast),
        forecast.records(with_ppk=True),
        strict=True,
    )
    return [
        Assessment(
            **vars(confidence),
            setting=model.space.decode(x),
            covariates=model.space.decode_covariates(x),
            probability=probability,
            ppm=None if probability is None else 1e6 * (1 - probability),
            limiting_response=None if probability is None else predictive.names[weakest[index]],
            extrapolated=bool(outside[index]),
            responses=responses,
        )
        for index, (x, probability, confidence, responses) in enumerate(settings)
    ]


def setting_in_words(space: FactorSpace, point: Floats) -> str:
    """Each value to about a thousandth of its factor's range."""
    factors = {factor.name: factor for factor in space.factors}
    spans = {name: factor.high - factor.low for name, factor in factors.items()}
    return ", ".join(
        named_amount(name, value if isinstance(value, str) else f"{value:.12g}", factors[name].unit)
        for name, value in rounded_setting(space.decode(point), spans, space.mixture).items()
    )


def percent(probability: float) -> str:
    """Never rounds to a certainty."""
    if 0.001 <= probability <= 0.999:
        return f"{probability:.1%}"
    return "below 0.1%" if probability < 0.5 else "above 99.9%"


def chance_in_words(found: Assessment) -> str:
    """Ends a sentence that begins 'The chance of a good part is'."""
    assert found.probability is not None and found.probability_lower is not None
    bound = percent(found.probability_lower)
    words = percent(found.probability) + (
        "" if "below" in bound else f" ({'' if 'above' in bound else 'at least '}{bound} with 90% confidence)"
    )
    if found.probability_without_wild is None:
        return words
    return f"{words}, or {percent(found.probability_without_wild)} if the wild values never recur"
