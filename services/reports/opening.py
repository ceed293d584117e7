"""What a result opens with: the chance and its bound, Ppk, how good the model is, and the caveats by weight."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from setpoint.models_core.analyses.kind import ProcessResult, Sheet
from setpoint.models_core.analyses.sheets import quality_sheets, setting_sheets
from setpoint.models_core.domain.model import Confidence, ModelQuality, ResponsePrediction
from setpoint.models_core.domain.notices import Notice, ranked
from setpoint.models_core.domain.rounding import rounded_setting
from setpoint.models_core.optimize.notices import POOR
from setpoint.models_core.predictive.assessment import Assessment
from setpoint.services.reports.view import Figure, Tone
from setpoint.services.reports.wording import percent, span_of

GOOD_CHANCE = 0.9
# With a Ppk of a third, one part in six is bad.
CAPABLE, HOPELESS = 1.33, 1 / 3
# From the worst to the best.
_VERDICTS: dict[str, Tone] = {
    "no_guide": "bad",
    "weak": "doubtful",
    "untested": "doubtful",
    "fair": "",
    "good": "good",
}
_CAVEAT_TITLES = {
    "warning": "Before you act on this",
    "caution": "Worth checking",
    "note": "Already allowed for",
}


@dataclass(frozen=True)
class Caveats:
    severity: str
    title: str
    notices: list[Notice]


def caveats(notices: Sequence[Notice], summary: str) -> list[Caveats]:
    """The weightiest first, and without those that the summary has just said."""
    unsaid = [notice for notice in ranked(notices) if notice.message not in summary]
    return [
        Caveats(severity, title, own)
        for severity, title in _CAVEAT_TITLES.items()
        if (own := [notice for notice in unsaid if notice.severity == severity])
    ]


def chance_figure(label: str, probability: float, note: str = "") -> Figure:
    tone: Tone = "good" if probability >= GOOD_CHANCE else "doubtful" if probability >= POOR else "bad"
    return Figure(label, percent(probability), note, tone)


def chance_figures(probability: float | None, bound: Confidence, note: str = "") -> list[Figure]:
    if probability is None:
        return []
    figures = [chance_figure("Chance of a good part", probability, note)]
    return figures + bound_figures(bound)


def bound_figures(bound: Confidence) -> list[Figure]:
    lower = bound.probability_lower
    return [] if lower is None else [chance_figure("Its lower bound", lower, "with 90% confidence")]


def ppk_figure(label: str, ppk: float, note: str) -> Figure:
    tone: Tone = "good" if ppk >= CAPABLE else "doubtful" if ppk > HOPELESS else "bad"
    return Figure(label, f"{ppk:.2f}".replace("-", "−"), note, tone)


def ppk_figures(responses: Sequence[ResponsePrediction]) -> list[Figure]:
    indices = [(each.ppk, each.name) for each in responses if each.ppk is not None]
    return [ppk_figure("Lowest Ppk" if len(indices) > 1 else "Ppk", *min(indices))] if indices else []


def quality_figure(label: str, quality: ModelQuality) -> Figure:
    note = ""
    if quality.predicted_r2 is not None and quality.verdict != "no_guide":
        note = f"explains {min(max(quality.predicted_r2, 0), 0.99):.0%} of variation in new runs"
    return Figure(label, quality.verdict.replace("_", " "), note, _VERDICTS[quality.verdict])


def quality_figures(result: ProcessResult) -> list[Figure]:
    """Of the worst model, since the answer is no better than that."""
    if not (every := result.process.quality if result.process else []):
        return []
    worst = min(every, key=lambda each: (list(_VERDICTS).index(each.verdict), each.predicted_r2 or 0))
    return [quality_figure("Model" if len(every) == 1 else f"Poorest model: {worst.name}", worst)]


def figures_at(result: ProcessResult, found: Assessment, note: str = "") -> list[Figure]:
    return [
        *chance_figures(found.probability, found, note),
        *ppk_figures(found.responses),
        *quality_figures(result),
    ]


def tables_at(result: ProcessResult, found: Assessment, *titles: str) -> list[Sheet]:
    """The setting in the digits that the summary gives. `titles` replace those of the first tables."""
    if process := result.process:
        spans = {spec.name: span_of(spec) for spec in process.factors}
        found = found.model_copy(update={"setting": rounded_setting(found.setting, spans, process.mixture)})
    sheets = setting_sheets(result, found, [])
    for at, title in enumerate(titles):
        sheets[at] = replace(sheets[at], title=title)
    return [*sheets, *quality_sheets(result)]
