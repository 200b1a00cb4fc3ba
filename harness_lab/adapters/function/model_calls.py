"""Makes the proxy's steps of the model calls that an attached function sends over HTTP."""

import asyncio
import json
from functools import partial
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from harness_lab.adapters.attached.named import attached_steps
from harness_lab.adapters.attached.steps import Steps
from harness_lab.adapters.proxy.credentials import withhold_credentials
from harness_lab.adapters.proxy.model_steps import cross_request, reply_step
from harness_lab.adapters.proxy.upstream import RETRY_HEADERS
from harness_lab.adapters.proxy.watch import RunEnded, Watch
from harness_lab.chat.events import json_or_text
from harness_lab.chat.wire.model_reply import ModelReply
from harness_lab.chat.wire.routes import api_at
from harness_lab.hooks.calls import HttpCall, HttpReply, Send, SendAsync, interceptors
from harness_lab.hooks.clients import hook_clients
from harness_lab.records.step import Step
from harness_lab.runtime.running import block_on
from harness_lab.runtime.scope import current_scope

_LOSSLESS = "surrogateescape"


def follow_model_calls(steps: Steps) -> None:
    """The hooks stay, and leave alone every call from outside a run of these steps."""
    steps.reads_http = True
    steps.know("model_request", "model_reply")
    hook_clients()
    if _take_over not in interceptors:
        interceptors.append(_take_over)


def _take_over(call: HttpCall) -> "_ModelCall | None":
    steps = attached_steps()
    if steps is None or not steps.reads_http:
        return None
    if api_at(call.url) is None:
        return None
    body = json_or_text(call.body.decode(errors=_LOSSLESS))
    if not isinstance(body, dict):
        return None
    withhold_credentials([*call.headers.items(), *parse_qsl(urlsplit(call.url).query)], body)
    return _ModelCall(steps, call, body)


class _AsAttached(Watch):
    """Applies the `layers` and `without` that were given to `hl.attach`."""

    def __init__(self, steps: Steps) -> None:
        super().__init__(current_scope.get())
        self._steps = steps

    async def cross(self, step: Step, /, *args: Any) -> Any:
        return await super().cross(self._steps.as_asked(step), *args)

    def cross_now(self, step: Step, /, *args: Any) -> Any:
        return super().cross_now(self._steps.as_asked(step), *args)


class _ModelCall:
    def __init__(self, steps: Steps, call: HttpCall, body: dict[str, Any]) -> None:
        self._costly, self._call, self._body = steps.costly, call, body
        self._watch = _AsAttached(steps)
        # The live reply's other headers, such as its request id, which no step holds.
        self._headers: dict[str, str] = {}

    def answer(self, send: Send) -> HttpReply:
        return block_on(self.answer_async(partial(asyncio.to_thread, send)))

    async def answer_async(self, send: SendAsync) -> HttpReply:
        try:
            reply = await self._cross(send)
        except RunEnded as ended:
            raise self._watch.ending or ended from None
        headers = {**self._headers, **dict(reply.retry_headers), "content-type": reply.content_type}
        return HttpReply(reply.status, headers, reply.body.encode(errors=_LOSSLESS))

    async def _cross(self, send: SendAsync) -> ModelReply:
        sent = await cross_request(self._watch, self._body)
        raw = self._call.body if sent is self._body else json.dumps(sent, default=str).encode()

        async def fetch(_: Any) -> ModelReply:
            for clock in clocks:
                clock.reschedule(None)
            live = await send(raw)
            headers = {name.lower(): value for name, value in live.headers.items()}
            retry = tuple((name, headers.pop(name)) for name in RETRY_HEADERS if name in headers)
            kind, self._headers = headers.pop("content-type", ""), headers
            return ModelReply(live.status, kind, live.body.decode(errors=_LOSSLESS), retry)

        # A stall never reaches the client's transport, so its timeout is kept here until then.
        async with asyncio.timeout(getattr(self._call, "timeout", None)) as clock:
            clocks = [clock]
            try:
                step = reply_step(fetch, costly=self._costly)
                reply: ModelReply = await self._watch.cross(step, sent)
            finally:
                clocks.clear()
        return reply
