"""The charts that several kinds show of one setting."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from setpoint.models_core.analyses.kind import ProcessResult
from setpoint.models_core.domain.arrays import Flags
from setpoint.models_core.domain.factors import FactorSpec
from setpoint.models_core.domain.model import ResponsePrediction
from setpoint.models_core.domain.responses import ResponseSpec
from setpoint.models_core.domain.units import with_unit
from setpoint.models_core.predictive.variance_shares import VarianceShare
from setpoint.services.reports.charts import GREEN, axis, chart, dots, ranked_bars, rules, whiskers
from setpoint.services.reports.view import Chart, Section
from setpoint.services.reports.wording import percent


def factor_spec(name: str, result: ProcessResult) -> FactorSpec:
    specs = result.process.factors if result.process else []
    return next((spec for spec in specs if spec.name == name), FactorSpec(name=name))


def response_spec(name: str, result: ProcessResult) -> ResponseSpec:
    specs = result.process.responses if result.process else []
    return next((spec for spec in specs if spec.name == name), ResponseSpec(name=name))


def within(values: ArrayLike, lower: float | None, upper: float | None) -> Flags:
    return np.clip(values, lower, upper) == values


def against_limits(
    predictions: Sequence[ResponsePrediction], result: ProcessResult, title: str | None = None
) -> Section:
    specs = [response_spec(each.name, result) for each in predictions]
    reading = "The dot is the prediction, and the bar holds 95% of future parts."
    reading += " For pass or fail, both are a lot's share." * any(spec.type == "pass_fail" for spec in specs)
    reading += " Red dashes are the limits." * any({spec.lower, spec.upper} != {None} for spec in specs)
    reading += " The green line is the target." * any(_own_target(spec) is not None for spec in specs)
    charts = list(map(_interval_chart, predictions, specs))
    return Section(title or "What the next part will measure", reading, charts)


def _own_target(spec: ResponseSpec) -> float | None:
    return None if spec.target in (spec.lower, spec.upper) else spec.target


def _interval_chart(prediction: ResponsePrediction, spec: ResponseSpec) -> Chart:
    mean, low, high = prediction.mean, prediction.prediction_lower, prediction.prediction_upper
    traces = [dots([mean], [0], size=13)]
    if low is not None and high is not None:
        traces[0]["error_x"] = whiskers([mean], [low], [high])
    title = with_unit(spec.name, spec.unit)
    if prediction.probability is not None:
        title += f": {percent(prediction.probability)} within limits"
    ends = [value for value in (mean, low, high, spec.lower, spec.upper, spec.target) if value is not None]
    margin = 0.08 * (max(ends) - min(ends)) or 1
    x = {"range": [min(ends) - margin, max(ends) + margin]}
    return chart(
        title,
        traces,
        x,
        {"visible": False, "range": [-1, 1]},
        110,
        shapes=rules("x", [spec.lower, spec.upper]) + rules("x", [_own_target(spec)], GREEN, "dot"),
    )


def variance_sources(shares: Sequence[VarianceShare]) -> Section:
    charts = []
    for response in dict.fromkeys(share.response for share in shares):
        own = sorted(
            (share for share in shares if share.response == response), key=lambda share: -share.share
        )
        names = [f"wander of {share.factor}" if share.factor else "noise" for share in own]
        x = axis("share of the variance", tickformat=".0%", range=[0, 1])
        charts.append(ranked_bars(response, names, [share.share for share in own], x))
    return Section("Where the variation comes from", "Steadying the longest bar helps most.", charts)
