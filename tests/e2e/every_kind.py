"""A small request of every kind, with the result fields that integrators rely on."""

from dataclasses import dataclass
from functools import cache

from tests.e2e.fixtures import POINT, POLYMER
from tests.support import EXAMPLES


@dataclass(frozen=True)
class Case:
    request: dict
    promised: str
    table: str | None = "polymer.csv"


CASES = {
    "fit": Case(
        POLYMER,
        "model_id responses.method responses.r2 responses.adjusted_r2 responses.predicted_r2 responses.cv_rmse "
        "responses.terms.term responses.terms.coefficient responses.terms.coded_coefficient "
        "responses.terms.std_error responses.terms.p_value responses.lack_of_fit.f responses.lack_of_fit.p_value "
        "responses.stationary_point.setting responses.stationary_point.nature",
    ),
    "optimize": Case(
        POLYMER,
        "model_id setting.time probability expected_loss desirability limiting_response extrapolated alternatives "
        "responses.name responses.mean responses.prediction_lower responses.prediction_upper responses.probability",
    ),
    "simulate": Case(POLYMER | {"setting": POINT}, "probability standard_error responses histograms trace"),
    "compare": Case(POLYMER | {"methods": ["quadratic", "rbf"]}, "responses.name"),
    "screen": Case(POLYMER, "responses.significant responses.removable responses.factors responses.model_id"),
    "f-check": Case(POLYMER, "responses.name responses.rejection_rate responses.ks_distance"),
    "ctq": Case(
        {
            "outcome": {"name": "result"},
            "trees": 10,
            "repeats": 1,
            "bootstrap_samples": 10,
            "max_features": 3,
        },
        "model_id selected ranking.name ranking.frequency ranking.coefficient "
        "validation.auc validation.balanced_error validation.feature_count",
        table="wafers.csv",
    ),
    "design": Case(
        {"factors": [{"name": name, "low": 0, "high": 1} for name in "abc"]},
        "runs.run runs.setting.a",
        table=None,
    ),
    "window": Case(POLYMER | {"min_probability": 0.4}, "feasible ranges.name ranges.low ranges.high"),
    "pareto": Case(POLYMER, "points"),
    "confirm": Case(
        POLYMER | {"setting": POINT, "observations": [{"conversion": 82, "activity": 59}] * 2},
        "model_agrees in_spec",
    ),
    "next-runs": Case(POLYMER | {"count": 2}, "runs.run runs.setting.time"),
    "capability": Case(
        {"responses": [{"name": "activity", "lower": 50, "upper": 70}]},
        "responses.name responses.cp responses.cpk responses.pp responses.ppk responses.ppm responses.stable",
    ),
}


@cache
def analysis_of(server, kind):
    case = CASES[kind]
    data = {"dataset": server.upload((EXAMPLES / case.table).read_bytes())} if case.table else {}
    analysis = server.analyse(kind, case.request | data)
    assert analysis["status"] == "succeeded", analysis["error"]
    return analysis
