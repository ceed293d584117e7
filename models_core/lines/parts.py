"""Reads a part against a model. What a part means never depends on the others in its batch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import inf, isfinite
from typing import NamedTuple

import numpy as np

from setpoint.models_core.domain.arrays import Flags, Floats
from setpoint.models_core.domain.notices import InputError, find_name, quoted
from setpoint.models_core.domain.observations import Observations
from setpoint.models_core.domain.pass_fail import later_failures
from setpoint.models_core.domain.spec import Cell
from setpoint.models_core.domain.table import Table, label_of
from setpoint.models_core.lines.specs import Part
from setpoint.models_core.model.latent import latent_intervals
from setpoint.models_core.model.response import ResponseModel
from setpoint.models_core.model.scale import Measurement, PassFail
from setpoint.models_core.model.transform import Logit
from setpoint.models_core.optimize.box import Box
from setpoint.models_core.predictive.process_model import ProcessModel

# Beyond this a float cannot hold every whole number.
LARGEST_COUNT = 1e15
# In half-ranges of the data: a setting this far beyond both them and the line's ranges is astray.
ASTRAY = 5.0


class Observation(NamedTuple):
    """`value` is as recorded. A measurement lies from `lower` to `upper` on the latent scale.

    For a count both are the count, and for pass or fail the failures among `trials`.
    """

    value: float
    lower: float
    upper: float
    trials: float = 1.0


@dataclass(frozen=True)
class ReadParts:
    """`x` is (parts, factors), coded, and `given` flags its known covariates. `observed` is by part and response.

    `astray` flags the values in `x` that are so far out of range that they must be slips.
    """

    x: Floats
    given: Flags
    observed: list[list[Observation | None]]
    astray: Flags


class PartReader:
    def __init__(self, model: ProcessModel, box: Box) -> None:
        self._model, (low, high) = model, model.space.coded_ends
        self._low, self._high = np.minimum(low, box.low) - ASTRAY, np.maximum(high, box.high) + ASTRAY
        self._cells = [_CellReader(response) for response in model.responses]
        out_of = [spec.out_of for spec in model.specs if spec.out_of]
        self._names = list(dict.fromkeys([*(spec.name for spec in model.specs), *out_of]))
        self._known = set(self._names)

    def read(self, parts: Sequence[Part]) -> ReadParts:
        try:
            return self._read(parts)
        except InputError:
            for part in parts:
                try:
                    self._read([part])
                except InputError as error:
                    raise InputError(error.code, f"Part '{part.id}': {error}") from None
            raise

    def _read(self, parts: Sequence[Part]) -> ReadParts:
        space = self._model.space
        x = self._model.encode([part.setting for part in parts])
        given = np.zeros(x.shape, dtype=bool)
        if space.varying.any():
            for flags, part in zip(given, parts, strict=True):
                flags[list(space.covariates_in(part.setting))] = True
        cells = (self._respelt(part.measured) for part in parts)
        observed = [[each.read(own) for each in self._cells] for own in cells]
        return ReadParts(x, given & space.varying, observed, (x < self._low) | (x > self._high))

    def _respelt(self, measured: Mapping[str, Cell | None]) -> Mapping[str, Cell | None]:
        if measured.keys() <= self._known:
            return measured
        respelt = {self._names[find_name(name, self._names, "response")]: measured[name] for name in measured}
        if len(respelt) < len(measured):
            raise InputError("duplicate_name", f"One response is named twice, among {quoted(measured)}.")
        return respelt


class _CellReader:
    def __init__(self, response: ResponseModel) -> None:
        self._response, self._spec, self._scale = response, response.spec, response.scale
        self._measurement = lru_cache(maxsize=1024)(self._interval)
        self._failed = lru_cache(maxsize=64)(self._verdict)
        # Between these, a number is an exact value.
        self._ends = (inf, -inf)
        if isinstance(scale := response.scale, Measurement):
            if isinstance(scale.transform, Logit):
                scale = scale.replace(minimum=scale.transform.minimum, maximum=scale.transform.maximum)
            elif scale.transform:
                scale = scale.replace(minimum=max(scale.minimum or 0.0, 0.0))
            self._scale = scale
            if not scale.resolution:
                self._ends = (
                    -inf if scale.minimum is None else scale.minimum,
                    inf if scale.maximum is None else scale.maximum,
                )

    def read(self, measured: Mapping[str, Cell | None]) -> Observation | None:
        cell, scale = measured.get(self._spec.name), self._scale
        if cell is None or cell == "":
            return None
        if scale.type == "measurement":
            if isinstance(cell, str) or not self._ends[0] < cell < self._ends[1]:
                return self._measurement(cell)
            latent = float(scale.transform.forward(cell)) if scale.transform else cell
            return self._finite(Observation(cell, latent, latent))
        if scale.type == "count":
            count = _whole(cell, self._spec.name)
            return Observation(count, count, count)
        if self._spec.out_of is None or measured.get(self._spec.out_of) is None:
            failed = self._failed(cell)
            return Observation(1 - failed if scale.counts_passes else failed, failed, failed)
        count, trials = _whole(cell, self._spec.name), _whole(measured[self._spec.out_of], self._spec.out_of)
        if count > trials:
            raise InputError(
                "too_many_failures", f"'{self._spec.name}' counts more parts than '{self._spec.out_of}' has."
            )
        failed = trials - count if scale.counts_passes else count
        return Observation(count / trials, failed, failed, trials) if trials else None

    def _verdict(self, cell: Cell) -> float:
        spec, scale = self._spec, self._scale
        assert isinstance(scale, PassFail)
        if spec.out_of and cell not in (0, 1):
            raise InputError("missing_option", f"'{spec.name}' counts parts: give '{spec.out_of}' with it.")
        if spec.fail in ("0", "1") and not isinstance(cell, str) and cell not in (-1, 0, 1):
            raise InputError(
                "unknown_label", f"'{spec.name}' is pass or fail, so it takes 0 or 1, not {cell:g}."
            )
        return float(
            later_failures([label_of(cell).strip()], spec.fail or "1", spec.name, scale.pass_label)[0]
        )

    def _interval(self, cell: Cell) -> Observation:
        """A bound, a coarse gauge's reading, or a value at a physical bound."""
        scale, name = self._scale, self._spec.name
        assert isinstance(scale, Measurement)
        table = Table.of({name: [cell.strip() if isinstance(cell, str) else cell]})
        if table.types[name] != "number":
            raise InputError(
                "not_numeric", f"'{name}' needs a number or a bound such as <0.05, not {cell!r}."
            )
        ends = np.ravel(table.intervals(name))
        value = float(table.numbers_at_limits(name)[0])
        if scale.transform:
            ends = np.where(np.isfinite(ends), np.clip(ends, scale.minimum, scale.maximum), ends)
        # How near a bound the gauge can read is judged from the runs.
        runs = scale.natural(np.array([self._response.y.min(), self._response.y.max()]))
        recorded = Observations(np.r_[ends[0], runs], np.r_[ends[1], runs], np.ones(3))
        found = latent_intervals(recorded, scale)
        lower, upper = (found.lower[0], found.upper[0]) if found else scale.latent(ends)
        return self._finite(Observation(value, float(lower), float(upper)))

    def _finite(self, found: Observation) -> Observation:
        if found.lower == found.upper and not isfinite(found.lower):
            raise InputError(
                "out_of_range", f"'{self._spec.name}' cannot be {found.value:g} on its model's scale."
            )
        return found


def _whole(cell: Cell | None, name: str) -> float:
    if cell is None or isinstance(cell, str) or not 0 <= cell <= LARGEST_COUNT or cell % 1:
        raise InputError("not_a_count", f"'{name}' needs a whole number from 0 up, not {cell!r}.")
    return float(cell)
