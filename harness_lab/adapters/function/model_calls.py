"""Makes steps of the model calls that an attached function sends over HTTP."""

import asyncio
import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from harness_lab.adapters.attached.named import attached_steps
from harness_lab.adapters.attached.steps import Steps
from harness_lab.adapters.exchange_steps import reply_step
from harness_lab.adapters.proxy.credentials import withhold_credentials
from harness_lab.adapters.proxy.recorded_replies import as_recorded
from harness_lab.adapters.proxy.upstream import RETRY_HEADERS
from harness_lab.adapters.proxy.watch import ProxiedRun, RunEnded
from harness_lab.chat.events import json_or_text
from harness_lab.chat.wire.exchange import Exchange
from harness_lab.chat.wire.model_reply import ModelReply, ends_answer
from harness_lab.chat.wire.model_request import HeldCalls, ModelRequest, model_request
from harness_lab.chat.wire.routes import api_at
from harness_lab.core.records.step import Body, Step
from harness_lab.core.records.step_name import HISTORY, REPLY
from harness_lab.recorder import calls
from harness_lab.recorder.calls import HttpCall, HttpReply, NoAnswer, Observer, Send, SendAsync
from harness_lab.recorder.clients import hook_clients
from harness_lab.recorder.streams import Gathered
from harness_lab.runtime.recorder import Violation, recorder_of
from harness_lab.runtime.running import block_on
from harness_lab.runtime.scope import current_scope
from harness_lab.sweep.faults.wire_sites import giving_up

_LOSSLESS = "surrogateescape"


def follow_model_calls(steps: Steps) -> None:
    """The hooks stay, and leave alone every call from outside a run of these steps."""
    steps.held_calls = HeldCalls()
    steps.know(str(HISTORY), str(REPLY))
    hook_clients()
    if _take_over not in calls.interceptors:
        calls.interceptors.append(_take_over)
        calls.observers.append(_look_on)


def _take_over(call: HttpCall) -> "_ModelCall | None":
    asked = _model_call(call)
    return None if asked is None or asked.flows else asked


def _look_on(call: HttpCall) -> Observer | None:
    asked = _model_call(call)
    return block_on(asked.begin_to_flow()) if asked is not None and asked.flows else None


def _model_call(call: HttpCall) -> "_ModelCall | None":
    steps = attached_steps()
    if steps is None or steps.held_calls is None:
        return None
    if call.method != "POST" or api_at(call.url) is None:
        return None
    if not (request := model_request(call.url, json_or_text(call.body.decode(errors=_LOSSLESS)))):
        return None
    named = [*call.headers.items(), *parse_qsl(urlsplit(call.url).query)]
    withhold_credentials(named, request.body)
    return _ModelCall(steps, steps.held_calls, call, request)


class _AsAttached(ProxiedRun):
    """Applies the `layers` and `without` that were given to `hl.attach`."""

    def __init__(self, steps: Steps) -> None:
        super().__init__(current_scope.get())
        self._steps = steps

    async def cross(self, step: Step, /, *args: Any) -> Any:
        return await super().cross(self._steps.as_asked(step), *args)

    def cross_now(self, step: Step, /, *args: Any) -> Any:
        return super().cross_now(self._steps.as_asked(step), *args)


class _ModelCall:
    def __init__(
        self, steps: Steps, held: HeldCalls, call: HttpCall, request: ModelRequest
    ) -> None:
        self._costly, self._call, self._request = steps.costly, call, request
        self._watch = _AsAttached(steps)
        self._traffic = self._watch.traffic(held)
        # The live reply's other headers, such as its request id, which no step holds.
        self._headers: dict[str, str] = {}

    @property
    def flows(self) -> bool:
        """A stream is only looked on where nothing can replace it, repeat it or cut it off."""
        recorder = recorder_of(current_scope.get())
        if not self._request.streamed or recorder is None or recorder.hook is not None:
            return False
        step = recorder.checks.resolve(Step("model", str(REPLY), bool, True))
        return recorder.open and not step.pure and step.timeout is None

    async def begin_to_flow(self) -> Observer:
        """The reply's step stays open until the program has read the stream."""
        endings: list[ModelReply | BaseException] = []

        def ending() -> Iterator[ModelReply]:
            if isinstance(endings[0], BaseException):
                raise endings[0]
            yield endings[0]

        async def fetch(_: Any) -> Gathered:
            return Gathered(ending(), lambda replies: next(iter(replies), None))

        exchange = self._traffic.begin(self._request, self._watch.cross_now)
        rest_of_the_step = await self._cross_reply(exchange, fetch)

        def ended(live: HttpReply | BaseException) -> None:
            if isinstance(live, HttpReply) and live.error is not None:
                live = live.error
            if isinstance(live, BaseException):
                endings.append(live)
                with suppress(type(live)):
                    list(rest_of_the_step)
                return
            self._traffic.end(exchange, reply := self._read(live))
            # A program that stops reading halfway shows no fault of the model's.
            if live.whole or any(map(ends_answer, reply.events)):
                endings.append(reply)
                with suppress(Violation):
                    list(rest_of_the_step)

        return ended

    def answer(self, send: Send) -> HttpReply:
        return block_on(self.answer_async(lambda body: asyncio.to_thread(send, body)))

    async def answer_async(self, send: SendAsync) -> HttpReply:
        async def fetch(_: Any) -> ModelReply:
            sent = exchange.request.body
            intact = sent is self._request.body
            body = self._call.body if intact else json.dumps(sent, default=str).encode()
            if (live := await send(body)).error is not None:
                raise live.error
            return self._read(live)

        try:
            exchange = self._traffic.begin(self._request, self._watch.cross_now)
            reply = await self._cross_reply(
                exchange, giving_up(self._call.timeout, NoAnswer, fetch)
            )
        except RunEnded as ended:
            raise self._watch.ending or ended from None
        self._traffic.end(exchange, reply)
        headers = {**self._headers, **dict(reply.retry_headers), "content-type": reply.content_type}
        return HttpReply(reply.status, headers, reply.body.encode(errors=_LOSSLESS))

    async def _cross_reply(self, exchange: Exchange, fetch: Body) -> Any:
        step = replace(reply_step(exchange, fetch, url=self._request.url), costly=self._costly)
        return await self._watch.cross(step, as_recorded(exchange.request))

    def _read(self, live: HttpReply) -> ModelReply:
        headers = {name.lower(): value for name, value in live.headers.items()}
        retry = tuple((name, headers.pop(name)) for name in RETRY_HEADERS if name in headers)
        kind, self._headers = headers.pop("content-type", ""), headers
        return ModelReply(live.status, kind, live.body.decode(errors=_LOSSLESS), retry)
