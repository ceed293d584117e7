"""Opens stored models, of this format or an earlier one. `model.model_dump_json()` writes them."""

from math import prod
from pkgutil import resolve_name
from typing import Any

from pydantic_core import from_json

from setpoint.models_core.domain.model import FORMAT_VERSION, StoredModel, checksum
from setpoint.models_core.domain.notices import InputError

MODEL_TYPES = {
    "process": "setpoint.models_core.predictive.process_model:ProcessModel",
    "risk": "setpoint.models_core.ctq.risk_model:RiskModel",
}
State = dict[str, Any]


def load_model(document: str | bytes) -> StoredModel:
    try:
        state = from_json(document)
        if state["format_version"] > FORMAT_VERSION:
            raise InputError(
                "invalid_model", "A newer Setpoint wrote this model. Install that version to open it."
            )
        if state["format_version"] == 1:
            state = _from_format_1(state)
        elif state.pop("sha256") != checksum(state):
            raise InputError(
                "invalid_model", "This model was changed after Setpoint wrote it. Save it again."
            )
        return resolve_name(MODEL_TYPES[state["type"]]).model_validate(state)
    except (ValueError, LookupError, TypeError, AttributeError):
        raise InputError(
            "invalid_model", "This is not a whole model as Setpoint writes it. Save it again."
        ) from None


def _from_format_1(state: State) -> State:
    """The same numbers in today's places."""
    if state["type"] == "process":
        state["responses"] = [_response_from_format_1(each) for each in state["responses"]]
    return state | {"format_version": 2}


def _response_from_format_1(old: State) -> State:
    surface, spread, steepness = _surface_from_format_1(old["surface"]), old["spread"], old["steepness"]
    return {
        **{name: old[name] for name in ("spec", "model", "rows", "y", "weights")},
        "scale": {
            "type": "measurement",
            "transform": old["transform"] and old["transform"] | {"type": "power"},
        },
        "surface": surface,
        "discrepancy": {
            "scale": steepness["scale"],
            "misfit": old["misfit"],
            "by_slope": steepness["coefficient"],
        },
        "errors": {
            "part_variance": steepness["scale"] * surface["noise_variance"],
            "df": min(surface["df"], spread["df"]) if spread else surface["df"],
            "spread": spread and spread | {"surface": _surface_from_format_1(spread["surface"])},
        },
    }


def _surface_from_format_1(old: State) -> State:
    surface = {name: value for name, value in old.items() if name != "cv_rmse"}
    for name in ("polynomial", "yardstick"):
        if surface.get(name):
            surface[name] = _surface_from_format_1(surface[name])
    if "surfaces" in surface:
        surface["surfaces"] = [_surface_from_format_1(each) for each in surface["surfaces"]]
    if surface["form"] == "polynomial":
        # The blocks' coefficients followed the terms', and predictions never used them.
        widths = [max(len(factor["levels"]) - 1, 1) for factor in surface["space"]["factors"]]
        size = sum(prod(widths[index] for index in term) for term in surface["terms"])
        surface["coefficients"] = surface["coefficients"][:size]
        surface["dispersion"] = [row[:size] for row in surface["dispersion"][:size]]
    return surface
