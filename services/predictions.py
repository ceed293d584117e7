"""Predictions, as a child makes them: it keeps the models that it has used, and says what each call cost."""

import sys
import time
from collections import OrderedDict

from pydantic_core import to_json

from setpoint.models_core.domain.model import PredictRequest, PredictResult, StoredModel
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.progress import Progress
from setpoint.models_core.stored import load_model
from setpoint.services.documents import parse

_MOST_MODELS, _MOST_BYTES = 500, 2**27
# Windows counts a process's time in ticks, so a call may have taken this much more than it shows.
_CPU_TICK_SECONDS = 1 / 64 if sys.platform == "win32" else 0.0

# By id, with the size of each one's document; the latest used comes last.
_kept: OrderedDict[bytes, tuple[StoredModel, int]] = OrderedDict()


class Predictions(PredictResult):
    """`model_id` says which model answered, which matters where it was called by a name that can move."""

    model_id: str


def predict_each(_: Progress, *calls: bytes) -> list[bytes]:
    """Three parts for each call: the model's id, its document or nothing, and the request.

    Three come back for each: `answered`, `refused` or `unknown_model`; the answer or refusal; the seconds taken.
    """
    parts: list[bytes] = []
    for id, document, request in zip(calls[::3], calls[1::3], calls[2::3], strict=True):
        wall, cpu = time.perf_counter(), time.process_time()
        parts += _predict(id, document, request)
        # On a busy machine, the wall clock says little of the call itself.
        seconds = min(time.perf_counter() - wall, time.process_time() - cpu + _CPU_TICK_SECONDS)
        parts.append(str(seconds).encode())
    return parts


def kept_model(id: bytes, document: bytes = b"") -> StoredModel | None:
    """None if this child lacks the model, and was not sent its document."""
    if id not in _kept:
        if not document:
            return None
        _kept[id] = load_model(document), len(document)
        _make_room()
    _kept.move_to_end(id)
    return _kept[id][0]


def _predict(id: bytes, document: bytes, request: bytes) -> tuple[bytes, bytes]:
    try:
        if (model := kept_model(id, document)) is None:
            return b"unknown_model", b""
        result = model.predict(parse(PredictRequest, request))
    except InputError as error:
        return b"refused", to_json([error.code, error.detail])
    return b"answered", to_json(Predictions(**dict(result), model_id=id.decode()))


def _make_room() -> None:
    size = sum(each for _, each in _kept.values())
    while len(_kept) > 1 and (len(_kept) > _MOST_MODELS or size > _MOST_BYTES):
        size -= _kept.popitem(last=False)[1][1]
