"""The tables that describe one setting."""

from models_core.analyses.kind import Sheet
from models_core.inference.assessment import Assessment
from models_core.inference.variance_shares import VarianceShare


def setting_sheets(found: Assessment, shares: list[VarianceShare]) -> list[Sheet]:
    fields = ("name", "mean", "sd", "prediction_lower", "prediction_upper", "probability")
    sheets = [
        Sheet("Setting", ["factor", "value"], [[name, value] for name, value in found.setting.items()]),
        Sheet.of("Responses", found.responses, *fields),
    ]
    if shares:
        rows: list[list[float | str | None]] = [
            [each.response, each.factor or "(noise)", each.share] for each in shares
        ]
        sheets.append(Sheet("Sources of variance", ["response", "source", "share"], rows))
    return sheets
