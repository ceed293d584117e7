"""How well held-out scores tell failures from good parts. Scores have a row for each repeat."""

from collections.abc import Sequence

import numpy as np

from setpoint.models_core.ctq.results import HeldOutCurves, HeldOutPerformance, PrecisionPoint, RocPoint
from setpoint.models_core.domain.arrays import Flags, Floats, Ints

CURVE_POINTS = 200


def detection(
    failed: Flags, scores: Floats, alarms: Flags, lots: Ints, false_alarm_rate: float
) -> HeldOutPerformance:
    from sklearn.metrics import average_precision_score, roc_curve

    pooled = np.tile(failed, len(scores)), scores.ravel()
    false_alarms, recalls, _ = roc_curve(*pooled)
    auc, error = _auc(failed, scores, lots)
    return HeldOutPerformance(
        auc=auc,
        auc_std_error=error,
        average_precision=average_precision_score(*pooled),
        balanced_error=(1 - alarms[:, failed].mean() + alarms[:, ~failed].mean()) / 2,
        recall=np.interp(false_alarm_rate, false_alarms, recalls),
    )


def detection_curves(failed: Flags, scores: Floats) -> HeldOutCurves:
    from sklearn.metrics import precision_recall_curve, roc_curve

    pooled = np.tile(failed, len(scores)), scores.ravel()
    false_alarms, recalls, _ = roc_curve(*pooled)
    precisions, caught, _ = precision_recall_curve(*pooled, drop_intermediate=True)
    return HeldOutCurves(
        roc=[RocPoint(false_alarm_rate=x, recall=y) for x, y in _thinned(false_alarms, recalls)],
        # scikit-learn ends on a point that no threshold gives.
        precision_recall=[
            PrecisionPoint(recall=x, precision=y) for x, y in _thinned(caught[-2::-1], precisions[-2::-1])
        ],
    )


def mean_performance(tests: Sequence[HeldOutPerformance], weights: Ints) -> HeldOutPerformance:
    """Of tests on different parts, whose errors are independent."""
    shares = weights / weights.sum()
    figures = {name: [getattr(test, name) for test in tests] for name in HeldOutPerformance.model_fields}
    weighted = {name: shares * values for name, values in figures.items() if None not in values}
    return HeldOutPerformance(
        **{
            name: np.linalg.norm(terms) if name == "auc_std_error" else terms.sum()
            for name, terms in weighted.items()
        }
    )


def _thinned(x: Floats, y: Floats) -> Floats:
    return np.column_stack([x, y])[np.unique(np.linspace(0, len(x) - 1, CURVE_POINTS).round().astype(int))]


def _auc(failed: Flags, scores: Floats, lots: Ints) -> tuple[float, float]:
    """With DeLong's standard error, summed within lots as their parts are not independent."""
    bad, good = scores[:, failed], scores[:, ~failed]
    beats, beaten = _share_below(good, bad), 1 - _share_below(bad, good)
    auc = beats.mean()
    influence = np.zeros(len(failed))
    influence[failed], influence[~failed] = (beats - auc) / len(beats), (beaten - auc) / len(beaten)
    return float(auc), float(np.linalg.norm(np.bincount(lots, influence)))


def _share_below(others: Floats, scores: Floats) -> Floats:
    ordered = np.sort(others, axis=None)
    ranks = ordered.searchsorted(scores, "left") + ordered.searchsorted(scores, "right")
    return ranks.mean(axis=0) / (2 * len(ordered))
