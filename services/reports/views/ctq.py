from setpoint.models_core.analyses.ctq import CtqRequest, CtqResult
from setpoint.models_core.ctq.results import CtqValidation, RankedColumn
from setpoint.models_core.domain.model import StoredModel
from setpoint.services.reports.charts import BLUE, GREY, axis, chart, dots, line, ranked_bars, rules
from setpoint.services.reports.view import Chart, Figure, Section, View
from setpoint.services.reports.wording import number, percent

_MOST_BARS = 20
_SHARE = {"tickformat": ".0%", "range": [0, 1.02]}


def view(request: CtqRequest, result: CtqResult, model: StoredModel | None) -> View:
    found = Figure("Tied to the outcome", str(len(result.selected)), f"of {len(result.ranking)} columns")
    return View(
        f"What drives '{result.outcome.name}'",
        [found, *_figures(result.validation)],
        [_ranking(result), _validation(result)],
    )


def _figures(validation: CtqValidation) -> list[Figure]:
    future = validation.future
    scores = (
        ("AUC on unseen parts", validation.auc, "0.5 is chance"),
        ("AUC on later parts", future and future.auc, ""),
        ("R² on unseen parts", validation.r2, "0 is chance"),
        ("R² on later parts", future and future.r2, ""),
    )
    figures = [Figure(label, f"{value:.2f}", note) for label, value, note in scores if value is not None]
    if validation.recall is not None:
        alarms = f"at {number(100 * validation.false_alarm_rate)}% false alarms"
        figures.append(Figure("Failures caught", percent(validation.recall), alarms))
    return figures


def _marked(column: RankedColumn) -> str:
    """Its name, and how it acts if not simply by its value."""
    marks = [
        f"against {column.twin}" if column.twin else "",
        column.direction.partition("_")[2].replace("_", " "),
    ]
    return f"{column.name} ({', '.join(filter(None, marks))})" if any(marks) else column.name


def _ranking(result: CtqResult) -> Section:
    top = result.ranking[:_MOST_BARS]
    names = list(map(_marked, top))
    groups = [("beyond chance", BLUE) if column.selected else ("could be chance", GREY) for column in top]
    effect = axis("standardised coefficient", zeroline=True)
    chosen = axis("share of bootstrap samples", **_SHARE)
    return Section(
        "The top of the ranking",
        "A bar to the right means that a higher value raises the outcome, or the risk of failure. A column can be "
        "chosen often by chance, so trust the colour rather than the frequency."
        + " For a column marked 'both ways', it is the distance from its centre that counts."
        * any(column.direction.endswith("both_ways") for column in top),
        [
            ranked_bars("Effect", names, [column.coefficient for column in top], effect, groups),
            ranked_bars("Selection frequency", names, [column.frequency for column in top], chosen, groups),
        ],
    )


def _validation(result: CtqResult) -> Section:
    validation = result.validation
    score, label = ("auc", "AUC") if validation.auc is not None else ("r2", "R²")
    charts = _curves(validation, result.outcome.failure_rate) if validation.roc else []
    for title, comparisons, field, x in (
        ("By the number of columns kept", validation.by_feature_count, "feature_count", "columns"),
        ("By the number of blocks", validation.by_blocks, "blocks", "blocks, K"),
    ):
        if len(comparisons) > 1:
            sizes, scores = ([getattr(each, name) for each in comparisons] for name in (field, score))
            charts.append(chart(title, [line(sizes, scores), dots(sizes, scores)], axis(x), axis(label)))
    if len(validation.by_method) > 1:
        methods, scores = (
            [getattr(each, name) for each in validation.by_method] for name in ("method", score)
        )
        charts.append(ranked_bars("By method", methods, scores, axis(label)))
    reading = (
        "Measured on parts that took no part in choosing the columns or training. Grey dashes are chance."
    )
    return Section("How well it predicts", reading, charts)


def _curves(validation: CtqValidation, failure_rate: float | None) -> list[Chart]:
    roc, precision = validation.roc, validation.precision_recall
    caught = axis("failures caught", **_SHARE)
    return [
        chart(
            "ROC curve",
            [
                line([0, 1], [0, 1], colour=GREY, dash="dash"),
                line([point.false_alarm_rate for point in roc], [point.recall for point in roc]),
            ],
            axis("false alarms among good parts", **_SHARE),
            caught,
        ),
        chart(
            "Precision and recall",
            [line([point.recall for point in precision], [point.precision for point in precision])],
            caught,
            axis("alarms that are real", tickformat=".0%", rangemode="tozero"),
            shapes=rules("y", [failure_rate], GREY),
        ),
    ]
