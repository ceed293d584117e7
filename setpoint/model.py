"""A fitted model in a Python caller's hands."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, get_args

import polars as pl
from threadpoolctl import threadpool_limits

from setpoint.models_core.domain.factors import FactorSpec
from setpoint.models_core.domain.model import PredictRequest, PredictResult, StoredModel
from setpoint.models_core.domain.notices import InputError, name_key, quoted
from setpoint.models_core.domain.responses import ResponseSpec
from setpoint.models_core.stored import load_model
from setpoint.python_values import FilePath, Frame, as_json, as_polars
from setpoint.services.documents import validated
from setpoint.services.export.options import ExportOptions, Format

Point = Mapping[str, Any]


@dataclass(frozen=True, repr=False, eq=False)
class Model:
    """Predicts, is saved or exported, and can start another `setpoint.run`. `id` is what results call it."""

    id: str
    stored: StoredModel

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls(path.name[-100:], load_model(path.read_bytes()))
        except InputError as error:
            raise InputError(error.code, f"{path} is not a model that can be opened. {error}") from None

    @property
    def factors(self) -> list[FactorSpec]:
        return self.stored.describe().factors

    @property
    def responses(self) -> list[ResponseSpec]:
        return self.stored.describe().responses

    def predict(self, points: Point | Sequence[Point] | Frame, **request: Any) -> PredictResult:
        """At one setting, a list of them, or each row of a frame. `request` is as in the HTTP call."""
        content = as_json(request | {"points": self._listed(points)})
        with threadpool_limits(1):
            return self.stored.predict(validated(PredictRequest, content))

    def save(self, path: FilePath) -> None:
        """As JSON, for `setpoint.load` and `setpoint run --model`."""
        Path(path).write_text(self.stored.model_dump_json(), encoding="utf-8")

    def export(self, path: FilePath, **options: Any) -> None:
        """As a workbook, Structured Text or C99. `options` are as in the HTTP call; `format` defaults to the suffix."""
        from setpoint.services.export.files import export_file

        suffix = Path(path).suffix[1:].lower()
        if "format" not in options and suffix not in get_args(Format):
            raise InputError(
                "bad_option",
                f"{Path(path).name} does not say what to write. End it in .xlsx, .st or .c, or give the format.",
            )
        wanted = validated(ExportOptions, {"format": suffix} | options)
        with threadpool_limits(1):
            Path(path).write_bytes(export_file(self.stored, self.id, wanted))

    def _listed(self, points: Point | Sequence[Point] | Frame) -> object:
        if not hasattr(points, "columns"):
            return [dict(points)] if hasattr(points, "keys") else points
        # A frame may also hold responses and bookkeeping.
        wanted = {name_key(factor.name) for factor in self.factors}
        columns = [cells for cells in as_polars(points) if name_key(cells.name) in wanted]
        if not columns:
            names = quoted(factor.name for factor in self.factors)
            raise InputError("unknown_column", f"The frame has none of the model's factors, {names}.")
        return pl.DataFrame(
            [each.fill_nan(None) if each.dtype.is_float() else each for each in columns]
        ).to_dicts()

    def __repr__(self) -> str:
        responses, factors = (quoted(spec.name for spec in specs) for specs in (self.responses, self.factors))
        return f"<setpoint.Model of {responses} on {factors}>"
