"""Answers predict calls from models kept in memory, without ever holding up the event loop for long."""

import asyncio
import time
from collections import OrderedDict
from dataclasses import dataclass

from starlette.concurrency import run_in_threadpool

from setpoint.api.helper_turns import HelperTurns
from setpoint.models_core.domain.model import PredictRequest, StoredModel
from setpoint.models_core.stored import load_model
from setpoint.services.documents import parse
from setpoint.services.errors import NotFound
from setpoint.services.settings import MEGABYTE
from setpoint.services.store import models
from setpoint.services.store.database import Database
from setpoint.services.tasks import predictions_json

# A deleted model, or a moved name, is noticed by every process within this time.
_FRESH_SECONDS = 1.0
_MOST_MODELS, _MOST_BYTES = 500, 256 * MEGABYTE
# Work up to these sizes is done on the event loop; up to the next in a thread; the rest in a child.
_LOOP_BYTES, _LOOP_SECONDS = 32_000, 0.002
_THREAD_BYTES, _THREAD_SECONDS = 256_000, 1.0
_SAMPLE_POINTS = 10


@dataclass
class _Kept:
    id: str
    document: bytes
    model: StoredModel
    checked_at: float = 0
    seconds_per_point: float = 1

    def predict(self, request: PredictRequest) -> bytes:
        started = time.thread_time()
        answer = predictions_json(self.model.predict(request), self.id)
        if _as_stored(request):
            self.seconds_per_point = (time.thread_time() - started) / len(request.points)
        return answer

    def is_quick(self, request: PredictRequest) -> bool:
        """Judged by the last call. Other limits or wander may cost anything."""
        return _as_stored(request) and self.seconds_per_point * len(request.points) < _LOOP_SECONDS

    def predict_unless_slow(self, request: PredictRequest) -> bytes | None:
        """Judged by the first few points: with wander, a point on a large model can take a second."""
        if (samples := len(request.points) / _SAMPLE_POINTS) > 2:
            started = time.thread_time()
            self.model.predict(request.replace(points=request.points[:_SAMPLE_POINTS]))
            if (time.thread_time() - started) * samples > _THREAD_SECONDS:
                return None
        return self.predict(request)


def _as_stored(request: PredictRequest) -> bool:
    return request.factors is None and request.responses is None and not request.sketch


class Predictor:
    def __init__(self, database: Database, helpers: HelperTurns) -> None:
        self._database = database
        self._helpers = helpers
        self._kept: OrderedDict[str, _Kept] = OrderedDict()

    async def predict(self, reference: str, body: bytes) -> bytes:
        kept = await self._find(reference)
        if answer := await _predict_here(kept, body):
            return answer
        arguments = (kept.id.encode(), kept.document, body)
        return (await self._helpers.call("setpoint.services.tasks:predict_batch", *arguments))[0]

    def forget(self) -> None:
        """After a change made through this process, nothing stale is served even for a moment."""
        for kept in self._kept.values():
            kept.checked_at = float("-inf")

    async def _find(self, reference: str) -> _Kept:
        kept = self._kept.get(reference)
        if kept is None or time.monotonic() - kept.checked_at > _FRESH_SECONDS:
            try:
                kept = self._kept[reference] = await run_in_threadpool(self._load, reference, kept)
            except NotFound:
                self._kept.pop(reference, None)
                raise
            self._kept.move_to_end(reference)
            self._make_room()
        return kept

    def _load(self, reference: str, kept: _Kept | None) -> _Kept:
        checked_at = time.monotonic()
        with self._database.reading() as connection:
            id = models.resolve(connection, reference)
            if kept is None or kept.id != id:
                document = models.document(connection, id)
                kept = _Kept(id, document, load_model(document))
        kept.checked_at = checked_at
        return kept

    def _make_room(self) -> None:
        while len(self._kept) > 1 and (
            len(self._kept) > _MOST_MODELS
            or sum(len(kept.document) for kept in self._kept.values()) > _MOST_BYTES
        ):
            self._kept.popitem(last=False)


async def _predict_here(kept: _Kept, body: bytes) -> bytes | None:
    """None if it is work for a child, where time and memory are limited."""
    if len(body) > _THREAD_BYTES:
        return None
    if len(body) > _LOOP_BYTES:
        return await run_in_threadpool(lambda: kept.predict_unless_slow(parse(PredictRequest, body)))
    request = parse(PredictRequest, body)
    if kept.is_quick(request):
        # Yielding on both sides runs calls that arrived together back to back, on warm caches: a fifth faster.
        await asyncio.sleep(0)
        answer = kept.predict(request)
        await asyncio.sleep(0)
        return answer
    return await run_in_threadpool(kept.predict_unless_slow, request)
