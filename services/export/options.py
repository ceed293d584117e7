"""What may be asked of an export. The API process reads this, so it imports no numerics."""

from typing import Literal

from pydantic import ConfigDict, Field

from setpoint.models_core.domain.spec import Spec

Format = Literal["xlsx", "st", "c"]


class ExportOptions(Spec):
    # A query string holds only text.
    model_config = ConfigDict(strict=False)

    format: Format = Field(
        description="`xlsx` is a workbook with live formulas, `st` IEC 61131-3 Structured Text, and `c` C99."
    )
    name: str = Field(
        "setpoint",
        pattern="^[A-Za-z](_?[A-Za-z0-9])*$",
        max_length=16,
        description="Starts every global name in the code, so that one program can hold several models.",
    )
    wander: bool = Field(
        True, description="If false, each factor is exactly at its input, whatever its `sd`."
    )
    means_only: bool = Field(False, description="Leave out intervals and chances, for the least code.")
