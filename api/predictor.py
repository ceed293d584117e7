"""Sends each predict call to a child, by the lane that suits what such calls were measured to cost.

Nothing about a model says what it costs to predict from, so a call is quick only once one like it has been.
"""

import asyncio
import heapq
import math
import time
from collections.abc import Sequence
from contextvars import Context
from dataclasses import dataclass, field
from functools import partial

from pydantic_core import from_json, to_json
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request

from setpoint.api.lanes import Lanes, while_wanted
from setpoint.models_core.domain.notices import InputError
from setpoint.services.children.child import Overran
from setpoint.services.documents import parse_json
from setpoint.services.helpers import Helper
from setpoint.services.service import Service
from setpoint.services.spool import Payload
from setpoint.services.store import models

# A deleted model, or a moved name, is noticed by every process within this time.
_FRESH_SECONDS = 1.0
_MOST_REMEMBERED = 10_000
# A longer body is not even parsed here.
_SHORT_BYTES = 32_000
# Quick calls go to their child together, up to this cost in all.
_QUICK_SECONDS = 0.01
# Calls up to this cost, and untried ones of a few points, have a second child. The rest are bulk work.
_MODERATE_SECONDS, _FEW_POINTS = 1.0, 4
# A call that was taken for quick or moderate is stopped after this much computing, and started again as bulk work.
_OVERRUN_SECONDS = 2.0
# A quick call lets cheaper ones pass for this many times its own cost.
_PATIENCE = 200
# Listening for a hang-up costs about as much as a quick call, so it starts only behind this many.
LONG_LINE = 32


@dataclass(frozen=True)
class _Call:
    """`options` stands for all of the request but its points. None if the body was not read."""

    model_id: str
    body: Payload
    options: int | None = None
    points: int = 0


@dataclass(order=True)
class _Waiting:
    due: float
    seconds: float
    call: _Call = field(compare=False)
    answer: asyncio.Future[Payload | InputError | None] = field(compare=False)


class _Costs:
    """The seconds that calls lately took, by model, options and roughly the number of points."""

    def __init__(self) -> None:
        # What to expect, and what the last call took.
        self._seconds: dict[tuple[str, int | None, int], tuple[float, float]] = {}

    def note(self, call: _Call, seconds: float) -> None:
        if len(self._seconds) > _MOST_REMEMBERED:
            self._seconds.clear()
        key = call.model_id, call.options, call.points.bit_length()
        _, previous = self._seconds.get(key, (seconds, seconds))
        # One call that is a little slow, as when another child opens the model, does not lose the quick lane.
        self._seconds[key] = (min(previous, seconds) if seconds <= _MODERATE_SECONDS else seconds), seconds

    def expected(self, call: _Call) -> float:
        if call.options is None:
            return math.inf
        if alike := self._seconds.get((call.model_id, call.options, call.points.bit_length())):
            return alike[0]
        if call.points <= _FEW_POINTS:
            return _MODERATE_SECONDS
        one_point = self._seconds.get((call.model_id, call.options, 1))
        return call.points * one_point[0] if one_point else math.inf


class Predictor:
    def __init__(self, service: Service, lanes: Lanes) -> None:
        self._service = service
        self._lanes = lanes
        self._costs = _Costs()
        # By id or name: the id, and when it was looked up.
        self._resolved: dict[str, tuple[str, float]] = {}
        self._quick: list[_Waiting] = []
        self._sender: asyncio.Task[None] | None = None

    async def predict(self, request: Request, reference: str, body: Payload) -> Payload:
        call, answer = _read(await self._resolve(reference), body), None
        if (seconds := self._costs.expected(call)) <= _QUICK_SECONDS:
            answer = await self._with_other_quick_ones(request, call, seconds)
        if answer is None:
            answer = await while_wanted(request, self._alone(request, call))
        if isinstance(answer, InputError):
            raise answer
        return answer

    def forget(self) -> None:
        """After a change made through this process, nothing stale is served even for a moment."""
        self._resolved = {}

    async def _resolve(self, reference: str) -> str:
        # A look-up that began before `forget` is kept only in the forgotten dictionary.
        resolved, now = self._resolved, time.monotonic()
        id, looked_up_at = resolved.get(reference, ("", -math.inf))
        if now - looked_up_at > _FRESH_SECONDS:
            id = await run_in_threadpool(self._look_up, reference)
            if len(resolved) > _MOST_REMEMBERED:
                resolved.clear()
            resolved[reference] = id, now
            self._service.used_models.add(id)
        return id

    def _look_up(self, reference: str) -> str:
        with self._service.database.reading() as connection:
            return models.resolve(connection, reference)

    async def _with_other_quick_ones(
        self, request: Request, call: _Call, seconds: float
    ) -> Payload | InputError | None:
        """None if the batch failed, which may have been any call's doing."""
        answer = asyncio.get_running_loop().create_future()
        heapq.heappush(self._quick, _Waiting(time.monotonic() + _PATIENCE * seconds, seconds, call, answer))
        if self._sender is None or self._sender.done():
            self._sender = asyncio.create_task(self._send_quick_ones(), context=Context())
        return await (while_wanted(request, answer) if len(self._quick) > LONG_LINE else answer)

    async def _send_quick_ones(self) -> None:
        while self._quick:
            batch, seconds = [], 0.0
            while self._quick and seconds < _QUICK_SECONDS:
                if not (waiting := heapq.heappop(self._quick)).answer.cancelled():
                    batch.append(waiting)
                    seconds += waiting.seconds
            work = partial(self._compute, [each.call for each in batch], _OVERRUN_SECONDS)
            answers: Sequence[Payload | InputError | None]
            try:
                answers = await self._lanes.quick_predictions.run_next(work)
            except Exception:
                answers = [None] * len(batch)
            for each, answer in zip(batch, answers, strict=True):
                if not each.answer.cancelled():
                    each.answer.set_result(answer)

    async def _alone(self, request: Request, call: _Call) -> Payload | InputError:
        def if_moderate(helper: Helper) -> Payload | InputError | None:
            # While this call waited, one like it may have been measured.
            if self._costs.expected(call) > _MODERATE_SECONDS:
                return None
            try:
                return self._compute([call], _OVERRUN_SECONDS, helper)[0]
            except Overran:
                self._costs.note(call, math.inf)
                return None

        if self._costs.expected(call) <= _MODERATE_SECONDS:
            answer = await self._lanes.other_predictions.run(request, if_moderate)
            if answer is not None:
                return answer
        return (await self._lanes.bulk.run(request, partial(self._compute, [call], math.inf)))[0]

    def _compute(
        self, calls: Sequence[_Call], cpu_seconds: float, helper: Helper
    ) -> list[Payload | InputError]:
        """A model is sent only to a child that says it lacks it."""

        def ask(calls: Sequence[_Call], document: Payload = b"") -> list[tuple[Payload, ...]]:
            parts = [part for call in calls for part in (call.model_id.encode(), document, call.body)]
            # Opening a model may be slow, however quick its calls are afterwards.
            limit = math.inf if document else cpu_seconds
            replies = helper.call("predictions:predict_each", *parts, cpu_seconds=limit)
            return list(zip(replies[::3], replies[1::3], replies[2::3], strict=True))

        answers: list[Payload | InputError] = []
        for call, (outcome, answer, seconds) in zip(calls, ask(calls), strict=True):
            if outcome == b"unknown_model":
                with self._service.database.reading() as connection:
                    document = models.document(connection, call.model_id)
                [(outcome, answer, seconds)] = ask([call], document)
            if outcome == b"refused":
                answers.append(InputError(*from_json(bytes(answer))))
            else:
                self._costs.note(call, float(bytes(seconds)))
                answers.append(answer)
        return answers


def _read(model_id: str, body: Payload) -> _Call:
    """Only as far as routing needs: the child says what is wrong with a request."""
    if len(body) > _SHORT_BYTES:
        return _Call(model_id, body)
    content = parse_json(bytes(body))
    points = content.pop("points", None) if isinstance(content, dict) else None
    return _Call(model_id, body, hash(to_json(content)), len(points) if isinstance(points, list) else 0)
