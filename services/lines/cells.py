"""A part's cells in one spelling, whichever way a plant system writes them."""

import re
from collections.abc import Collection, Mapping

from setpoint.models_core.domain.notices import InputError, find_name, quoted
from setpoint.models_core.domain.spec import LARGEST_NUMBER, Cell
from setpoint.models_core.model.scale import PassFail
from setpoint.models_core.predictive.process_model import ProcessModel
from setpoint.services.tables.spellings import BOUND_SIGNS, MISSING

# A comma may mark decimals or thousands, and one cell cannot tell which.
_NUMBER = re.compile(rf"({'|'.join(BOUND_SIGNS)})?\s*([+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?)")


class CellSpeller:
    """`labels` has each name, with the labels that the model knows for it. One without any takes numbers."""

    def __init__(self, what: str, labels: Mapping[str, Collection[str]]) -> None:
        self._what, self._labels, self.names = what, labels, list(labels)

    @classmethod
    def of_factors(cls, model: ProcessModel) -> "CellSpeller":
        return cls("factor", {factor.name: factor.levels or () for factor in model.space.factors})

    @classmethod
    def of_responses(cls, model: ProcessModel) -> "CellSpeller":
        labels: dict[str, list[str]] = {
            name: [] for spec in model.specs for name in (spec.name, spec.out_of) if name
        }
        for each in model.responses:
            if isinstance(each.scale, PassFail) and not each.spec.out_of:
                labels[each.spec.name] = list(filter(None, [each.spec.fail, each.scale.pass_label]))
        return cls("response", labels)

    def __call__(self, cells: Mapping[str, Cell | None]) -> dict[str, Cell | None]:
        named = {self.names[find_name(name, self.names, self._what)]: cell for name, cell in cells.items()}
        if len(named) < len(cells):
            raise InputError("duplicate_name", f"One {self._what} is named twice, among {quoted(cells)}.")
        return {name: _spelt(cell, self._labels[name]) for name, cell in named.items()}


def _spelt(cell: Cell | None, labels: Collection[str]) -> Cell | None:
    if not isinstance(cell, str) or cell in labels or (cell := cell.strip()) in labels:
        return cell
    if not cell or cell.lower() in MISSING:
        return None
    if labels or not (found := _NUMBER.fullmatch(cell)) or abs(float(found[2])) > LARGEST_NUMBER:
        return cell
    return BOUND_SIGNS[found[1]] + found[2] if found[1] else float(found[2])
