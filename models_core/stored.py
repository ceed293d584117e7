"""Opens stored models. `model.model_dump_json()` writes them."""

from pkgutil import resolve_name

from pydantic_core import from_json

from setpoint.models_core.domain.model import StoredModel

MODEL_TYPES = {
    "process": "setpoint.models_core.predictive.process_model:ProcessModel",
    "risk": "setpoint.models_core.ctq.risk_model:RiskModel",
}


def load_model(document: str | bytes) -> StoredModel:
    state = from_json(document)
    return resolve_name(MODEL_TYPES[state["type"]]).model_validate(state)
