"""The Python interface: `run` and `load`."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, overload

from setpoint.analysis import Analysis
from setpoint.job import Job
from setpoint.model import Model
from setpoint.models_core.domain.notices import InputError, Notice
from setpoint.models_core.domain.progress import Progress, silent
from setpoint.python_values import FilePath, Frame

if TYPE_CHECKING:
    from setpoint.models_core.analyses.capability import CapabilityResult
    from setpoint.models_core.analyses.compare import CompareResult
    from setpoint.models_core.analyses.confirm import ConfirmResult
    from setpoint.models_core.analyses.ctq import CtqResult
    from setpoint.models_core.analyses.design import DesignResult
    from setpoint.models_core.analyses.f_check import FCheckResult
    from setpoint.models_core.analyses.fit import FitResult
    from setpoint.models_core.analyses.next_runs import NextRunsResult
    from setpoint.models_core.analyses.optimize import OptimizeResult
    from setpoint.models_core.analyses.pareto import ParetoResult
    from setpoint.models_core.analyses.screen import ScreenResult
    from setpoint.models_core.analyses.simulate import SimulateResult
    from setpoint.models_core.analyses.window import WindowResult

__all__ = ["Analysis", "InputError", "Model", "Notice", "load", "run"]

Source: TypeAlias = FilePath | Frame | Model | None


@overload
def run(kind: Literal["fit"], table: Source = None, **request: Any) -> Analysis[FitResult, Model]: ...
@overload
def run(
    kind: Literal["optimize"], table: Source = None, **request: Any
) -> Analysis[OptimizeResult, Model]: ...
@overload
def run(
    kind: Literal["simulate"], table: Source = None, **request: Any
) -> Analysis[SimulateResult, Model]: ...
@overload
def run(
    kind: Literal["compare"], table: Source = None, **request: Any
) -> Analysis[CompareResult, Model | None]: ...
@overload
def run(
    kind: Literal["screen"], table: Source = None, **request: Any
) -> Analysis[ScreenResult, Model | None]: ...
@overload
def run(kind: Literal["f-check"], table: Source = None, **request: Any) -> Analysis[FCheckResult, None]: ...
@overload
def run(
    kind: Literal["capability"], table: Source = None, **request: Any
) -> Analysis[CapabilityResult, None]: ...
@overload
def run(kind: Literal["ctq"], table: Source = None, **request: Any) -> Analysis[CtqResult, Model]: ...
@overload
def run(kind: Literal["design"], table: Source = None, **request: Any) -> Analysis[DesignResult, None]: ...
@overload
def run(kind: Literal["window"], table: Source = None, **request: Any) -> Analysis[WindowResult, Model]: ...
@overload
def run(kind: Literal["pareto"], table: Source = None, **request: Any) -> Analysis[ParetoResult, Model]: ...
@overload
def run(kind: Literal["confirm"], table: Source = None, **request: Any) -> Analysis[ConfirmResult, Model]: ...
@overload
def run(
    kind: Literal["next-runs"], table: Source = None, **request: Any
) -> Analysis[NextRunsResult, Model]: ...
@overload
def run(kind: str, table: Source = None, **request: Any) -> Analysis[Any, Any]: ...
def run(
    kind: str,
    table: Source = None,
    *,
    read: Mapping[str, object] | None = None,
    cores: int | None = None,
    progress: Progress = silent,
    **request: Any,
) -> Analysis[Any, Any]:
    """Runs one analysis in this process, and gives the numbers that the service would.

    `table` is a path, or a pandas or Polars frame. `request` holds the fields of the kind's HTTP request. To start
    from a fitted `Model`, give it in place of `table`, or beside it as `model`. `read` overrides how the table is
    read, `cores` (all by default) changes only the speed, and `progress` is called with the fraction done.

    Raises InputError, whose message names the cause and the remedy.
    """
    model = request.pop("model") if isinstance(request.get("model"), Model) else None
    if isinstance(table, Model):
        if model is not None:
            raise InputError("conflicting_sources", "Two models were given. Give one.")
        table, model = None, table
    return Job.checked(kind, table, model, request, read or {}).run(cores or os.cpu_count() or 1, progress)


def load(path: FilePath) -> Model:
    """Opens a model from `Model.save`, `setpoint run --save-model` or `GET /v1/models/{id}/file`."""
    return Model.read(Path(path))
