"""Whether more runs can help, and if not, what is in the way."""

from typing import Literal

import numpy as np
from pydantic import Field

from setpoint.models_core.domain.sample import group_rows
from setpoint.models_core.domain.spec import Record
from setpoint.models_core.optimize.next_runs.other_shapes import with_noise_as_misfit
from setpoint.models_core.optimize.next_runs.plan import Prospects
from setpoint.models_core.optimize.next_runs.yardstick import Yardstick
from setpoint.models_core.predictive.assessment import percent
from setpoint.models_core.predictive.distribution import Forecast
from setpoint.models_core.predictive.process_model import ProcessModel

Limit = Literal["knowledge", "model", "noise", "reach", "nothing"]

# A gain counts if it is this much, or this share of what is now lost.
CLEAR_GAIN, CLEAR_SHARE = 0.02, 0.2
GOOD_ENOUGH = 0.999
# The search picks a setting where the model errs in its favour, so a 90% interval needs more than the middle 90%.
QUANTILES = (0.04, 0.96)

VERDICTS: dict[Limit, str] = {
    "knowledge": "More runs can help: the best setting is still uncertain.",
    "model": "More runs can help: the model does not fit the runs in hand, so some of what it takes for noise is "
    "its own error, and the gain may be larger than shown.",
    "noise": "More runs will hardly improve the setting: the process's own noise is the limit. "
    "Reduce its variation, or widen the limits.",
    "reach": "More runs here will hardly help: no setting searched brings every average to where it is wanted. "
    "Widen the ranges, or look for another factor.",
    "nothing": "More runs are not needed: the best setting leaves next to nothing to gain.",
}


class Outlook(Record):
    more_runs_help: bool = Field(
        description="Whether any number of runs could find a clearly better setting."
    )
    limited_by: Limit = Field(
        description="What holds the answer back: too few runs; a surface that does not fit; the process's own "
        "noise and wander; a mean that no setting brings to where it is wanted; or nothing."
    )
    yardstick: str = Field(
        description="`conformance`, or `desirability` if a response has a goal but no limit."
    )
    current: float = Field(description="The yardstick at today's best setting.")
    current_lower: float = Field(description="Lower end of a 90% interval for its true value there.")
    current_upper: float = Field(description="Upper end of that interval.")
    expected: float = Field(description="Expected at the best setting once these runs are in.")
    ceiling: float = Field(description="Expected at the best setting if every mean were known exactly.")


def outlook_of(
    model: ProcessModel,
    explorer: ProcessModel,
    best: Forecast,
    yardstick: Yardstick,
    prospects: Prospects,
    leads_on: bool,
) -> Outlook:
    """`explorer` is the model that the runs were chosen by. `leads_on` says that a path leads out of the ranges."""
    current = max(float(yardstick.measure(best)[0] - prospects.optimism), 0)
    limit = _limit(model, best, yardstick, 1 - current, prospects.greatest_gain, leads_on)
    truths = np.r_[
        yardstick.truths(best), yardstick.truths(with_noise_as_misfit(explorer).predictive.at(best.x))
    ]
    lower, upper = np.quantile(truths, QUANTILES).clip(0, 1)
    return Outlook(
        more_runs_help=limit in ("knowledge", "model"),
        limited_by=limit,
        yardstick=yardstick.name,
        current=current,
        current_lower=min(lower, current),
        current_upper=max(upper, current),
        expected=min(current + prospects.gain, 1),
        ceiling=min(current + prospects.greatest_gain, 1),
    )


def _roughly(simulated: float) -> str:
    return f"about {simulated:.0%}" if 0.01 < simulated < 0.99 else percent(simulated)


def outlook_in_words(outlook: Outlook, model: ProcessModel) -> str:
    sentences = [
        VERDICTS[outlook.limited_by],
        f"The best {outlook.yardstick.replace('conformance', 'chance of a good part')} is now "
        f"{percent(outlook.current)}.",
        f"Expect {_roughly(outlook.expected)} after the runs listed, and {_roughly(outlook.ceiling)} after any number.",
    ]
    if not outlook.more_runs_help and outlook.current_upper - outlook.current_lower > 0.05:
        sentences.append(
            f"Runs would still narrow down its true value, which may be anywhere from "
            f"{percent(outlook.current_lower)} to {percent(outlook.current_upper)}."
        )
    if outlook.limited_by == "noise" and len(group_rows(model.runs)[0]) == len(model.runs):
        sentences.append("No setting was run twice, so that noise includes any shape that the model misses.")
    return " ".join(sentences)


def _limit(
    model: ProcessModel, best: Forecast, yardstick: Yardstick, lost: float, gain: float, leads_on: bool
) -> Limit:
    if min(gain, lost) > max(min(CLEAR_GAIN, CLEAR_SHARE * lost), yardstick.least_gain):
        return "knowledge"
    if leads_on:
        return "reach"
    if yardstick.attained >= GOOD_ENOUGH:
        return "nothing"
    if any(notice.code == "lack_of_fit" for notice in model.notices):
        return "model"
    means = best.centre @ best.nodes.offset_weights
    without_noise = yardstick.utility(means, model.predictive.least_variance[..., 0])[0]
    return "noise" if without_noise >= GOOD_ENOUGH else "reach"
