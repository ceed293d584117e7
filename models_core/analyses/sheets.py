"""Tables that several kinds share: one setting, and the run sheet that goes to the plant floor."""

from collections.abc import Sequence

from pydantic import Field

from setpoint.models_core.analyses.kind import Sheet
from setpoint.models_core.domain.spec import Cell, Record, Setting
from setpoint.models_core.predictive.assessment import Assessment
from setpoint.models_core.predictive.variance_shares import VarianceShare
from setpoint.models_core.screening.effects import Effects


def setting_sheets(found: Assessment, shares: list[VarianceShare]) -> list[Sheet]:
    fields = ("name", "mean", "sd", "prediction_lower", "prediction_upper", "probability", "ppk")
    sheets = [
        Sheet("Setting", ["factor", "value"], [[name, value] for name, value in found.setting.items()]),
        Sheet.of("Responses", found.responses, *fields),
    ]
    if found.covariates:
        assumed: list[list[Cell]] = [
            [name, "varies as in the data" if value is None else value]
            for name, value in found.covariates.items()
        ]
        sheets.append(Sheet("Covariates", ["covariate", "assumed"], [list(row) for row in assumed]))
    if shares:
        rows: list[list[float | str | None]] = [
            [each.response, each.factor or "(noise)", each.share] for each in shares
        ]
        sheets.append(Sheet("Sources of variance", ["response", "source", "share"], rows))
    return sheets


BOOKKEEPING = ("run", "standard order", "block")


class PlannedRun(Record):
    run: int = Field(description="Its place in the run order, from 1.")
    setting: Setting = Field(description="Each factor's value, in its own units.")


def run_sheet(runs: Sequence[PlannedRun], factors: list[str], responses: list[str], *fields: str) -> Sheet:
    """`fields` of the runs come between the run's number and its setting."""
    kept = Sheet.of("Run sheet", runs, "run", *fields)
    rows = [
        [*row, *(run.setting[name] for name in factors), *[None] * len(responses)]
        for row, run in zip(kept.rows, runs, strict=True)
    ]
    return Sheet(kept.title, [*kept.columns, *factors, *responses], rows)


def effect_sheets(name: str, found: Effects) -> list[Sheet]:
    rows: list[list[Cell | bool | None]] = [
        [each.label, each.effect, each.p_value, each.active, ", ".join(each.aliases)]
        for each in found.effects
    ]
    return (
        [Sheet(f"Effects on {name}", ["term", "effect", "Lenth p value", "active", "aliases"], rows)]
        if rows
        else []
    )
