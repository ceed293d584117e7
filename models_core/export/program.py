"""What one export holds: the outputs that fit its target and agree with `predict`, and why the others are absent."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.factors import FactorSpec
from setpoint.models_core.domain.model import Prediction, PredictRequest, StoredModel
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.export.expression import Expression, Size, TooLarge, evaluate
from setpoint.models_core.export.forecast import ProcessForecast
from setpoint.models_core.export.probes import probes, setting_of
from setpoint.models_core.export.scales import OPEN
from setpoint.models_core.export.surfaces import Unmatched
from setpoint.models_core.predictive.process_model import ProcessModel

# As shares of an output's range. The second is for fits so ill-conditioned that `predict` itself rounds off more.
AGREEMENT, LOOSEST_AGREEMENT = 1e-9, 1e-4
# Another machine's rounding may differ from `predict`'s by this many times what the probes show here.
MARGIN = 4
TEST_VECTORS = 12
SPREAD_FIELDS = ("sd", "prediction_lower", "prediction_upper")


@dataclass(frozen=True)
class Output:
    """The `field` of a prediction, or of its response at the place `response`.

    `expected` is what `predict` gives at the test vectors, and `tolerance` how far from that a target may be.
    """

    field: str
    response: int | None
    expression: Expression
    expected: Floats
    tolerance: float
    loose: bool


@dataclass(frozen=True)
class Omission:
    field: str
    response: int | None
    reason: str


@dataclass(frozen=True)
class Target:
    """`remedy` says where a model can go that is over the `limit`."""

    name: str
    limit: Size
    remedy: str


@dataclass(frozen=True)
class Program:
    """`valid` is 0 at inputs that `predict` would refuse. `vectors` is (tests, factors), as `probes` gives them.

    `ignored_wander` is set where the stored model has wander and this `model` has none.
    """

    model: ProcessModel
    outputs: list[Output]
    valid: Expression
    omissions: list[Omission]
    vectors: Floats
    ignored_wander: bool

    @property
    def roots(self) -> list[Expression]:
        return [self.valid, *(output.expression for output in self.outputs)]


Key = tuple[str, int | None]


def program_of(stored: StoredModel, target: Target, wander: bool = True, means_only: bool = False) -> Program:
    model = _with_known_inputs(stored, wander)
    forecast = ProcessForecast(model)
    valid, chosen = _essentials(forecast, target)
    omissions = []
    for key, build in () if means_only else _extras(forecast):
        try:
            expression = build()
            if not Size.of([valid, *chosen.values(), expression]).fits(target.limit):
                raise TooLarge
            chosen[key] = expression
        except TooLarge:
            omissions.append(Omission(*key, f"the model would be too large for {target.name}"))
        except Unmatched as reason:
            omissions.append(Omission(*key, str(reason)))

    inputs = probes(model)
    inputs = inputs[evaluate([valid], inputs)[:, 0] == 1]
    outputs = []
    for (field, response), output in zip(chosen, _compared(model, chosen, inputs), strict=True):
        if output:
            outputs.append(replace(output, expected=output.expected[:TEST_VECTORS]))
        elif field in ("mean", "extrapolated"):
            what = "The tested region" if response is None else f"The mean of '{model.specs[response].name}'"
            raise InputError(
                "export_inexact",
                f"{what} cannot be written so that it gives the numbers of predict: its fit is too sensitive to "
                "rounding. Refit with `auto` or a smoother surface, or call predict.",
            )
        else:
            omissions.append(
                Omission(field, response, "it is too sensitive to rounding to give predict's number")
            )
    outputs.sort(
        key=lambda output: (output.response is None, output.response, output.field == "extrapolated")
    )
    ignored = not wander and any(factor.sd for factor in stored.describe().factors)
    return Program(model, outputs, valid, omissions, inputs[:TEST_VECTORS], ignored)


def _with_known_inputs(stored: StoredModel, wander: bool) -> ProcessModel:
    """A covariate is an input like any other, so it does not vary as it did in the data."""
    if not isinstance(stored, ProcessModel):
        raise InputError(
            "wrong_model_type", "Only a process model can be exported. Call predict for a risk model."
        )
    usual = {each.name: each.decode(each.covariate.value) for each in stored.space.factors if each.covariate}
    model = stored.given(usual) if stored.space.varying.any() else stored
    return model if wander else model.amended([FactorSpec(name=each.name, sd=None) for each in model.factors])


def _essentials(forecast: ProcessForecast, target: Target) -> tuple[Expression, dict[Key, Expression]]:
    """The flag for valid inputs, and the outputs without which there is no export."""
    limit, needs = target.limit, "more than any export may have"
    try:
        valid, chosen = (
            forecast.valid(),
            dict[Key, Expression]({("extrapolated", None): forecast.extrapolated()}),
        )
        chosen |= {("mean", index): response.mean() for index, response in enumerate(forecast.responses)}
        if (size := Size.of([valid, *chosen.values()])).fits(limit):
            return valid, chosen
        needs = f"{size.numbers:,} numbers, {size.operations:,} operations and {size.terms:,} terms"
    except TooLarge:
        pass
    except Unmatched as reason:
        raise InputError(
            "export_inexact", f"This model cannot be exported: {reason}. Call predict."
        ) from None
    still = "Export it without wander, which is far smaller. " if forecast.wanders else ""
    raise InputError(
        "export_too_large",
        f"This model is too large for {target.name}, which may have {limit.numbers:,} numbers, {limit.operations:,} "
        f"operations and {limit.terms:,} terms: its means need {needs}. {still}{target.remedy}",
    )


def _extras(forecast: ProcessForecast) -> Iterator[tuple[Key, Callable[[], Expression]]]:
    """The other numbers that `predict` gives for this model."""
    predictive = forecast.predictive
    for index, response in enumerate(forecast.responses):
        if predictive.has_noise[index]:
            fields = (*SPREAD_FIELDS, "probability") if index in predictive.limited else SPREAD_FIELDS
            yield from (((field, index), getattr(response, field)) for field in fields)
    if predictive.has_probability:
        yield ("probability", None), forecast.probability


def _compared(model: ProcessModel, chosen: dict[Key, Expression], inputs: Floats) -> Iterator[Output | None]:
    """Each output beside `predict` at the inputs. None for one that does not agree."""
    expected = _predicted(model, list(chosen), inputs)
    gaps = np.abs(evaluate(list(chosen.values()), inputs) - expected).max(axis=0)
    ranges = np.array([_range(model, key, values) for key, values in zip(chosen, expected.T, strict=True)])
    allowed = AGREEMENT * ranges + 1e-14 * np.abs(expected * (expected != OPEN)).max(axis=0)
    # Moving the inputs in their last digits shows how much of predict's own number is rounding.
    nudged = inputs + 1e-15 * (np.abs(inputs) + model.space.half_ranges) * ~model.space.categorical
    rounding = np.abs(_predicted(model, list(chosen), nudged) - expected).max(axis=0)
    tolerances = np.maximum(allowed, MARGIN * np.maximum(gaps, rounding))
    agrees = (gaps <= np.maximum(allowed, 10 * rounding)) & (
        tolerances <= np.maximum(allowed, LOOSEST_AGREEMENT * ranges)
    )
    for at, (key, expression) in enumerate(chosen.items()):
        loose = bool(tolerances[at] > allowed[at])
        yield Output(*key, expression, expected[:, at], float(tolerances[at]), loose) if agrees[at] else None


def _predicted(model: ProcessModel, keys: Sequence[Key], inputs: Floats) -> Floats:
    """(settings, keys)."""

    def value(prediction: Prediction, field: str, response: int | None) -> float:
        found = getattr(prediction if response is None else prediction.responses[response], field)
        return OPEN if found is None else float(found)

    result = model.predict(PredictRequest(points=[dict(setting_of(model.space, row)) for row in inputs]))
    return np.array([[value(prediction, *key) for key in keys] for prediction in result.predictions])


def _range(model: ProcessModel, key: Key, values: Floats) -> float:
    """1 for a chance or a flag; else that of the response's data, or of these values if that is more."""
    field, index = key
    if index is None or field == "probability":
        return 1.0
    response = model.every_response[index]
    closed = np.where(values == OPEN, values.min(), values)
    return float(max(np.ptp(response.scale.natural(response.y)), np.ptp(closed)))
