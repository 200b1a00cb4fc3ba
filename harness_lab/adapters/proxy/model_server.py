"""The HTTP server of the model proxy."""

import asyncio
import json
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, nullcontext
from dataclasses import replace
from typing import Any, cast

import aiohttp
from aiohttp import web
from yarl import URL

from harness_lab.adapters.exchange_steps import reply_step
from harness_lab.adapters.proxy.credentials import withhold_credentials
from harness_lab.adapters.proxy.delivery import LOSSLESS, Delivery
from harness_lab.adapters.proxy.recorded_replies import RecordedReplies, Served
from harness_lab.adapters.proxy.serving import forward, http_server, own_error, upstream_session
from harness_lab.adapters.proxy.taping import Taping
from harness_lab.adapters.proxy.upstream import BODY_HEADERS, Upstream, passed_on
from harness_lab.adapters.proxy.watch import ProxiedRun, RunEnded, Watching
from harness_lab.chat.events import json_or_text
from harness_lab.chat.wire.exchange import Exchange
from harness_lab.chat.wire.model_reply import ModelReply
from harness_lab.chat.wire.model_request import HeldCalls, ModelRequest
from harness_lab.chat.wire.routes import api_at
from harness_lab.core.errors import NothingToScore, UsageError
from harness_lab.core.values.describe import describe_error
from harness_lab.recorder.calls import HttpCall, Tap
from harness_lab.runtime.recorder import Violation, output_may_go_ahead
from harness_lab.sweep.faults.plausible import recorded

# Seconds that a reply which is being recorded may still take when the proxy stops.
_GRACE = 2.0


class ModelServer:
    """The HTTP server of the model proxy.

    `source` answers the requests. A replay has no upstream, so it cannot fall back on one.
    """

    def __init__(
        self, source: Upstream | RecordedReplies, taping: Taping | None, watching: Watching
    ) -> None:
        self._source = source
        self._taping = taping
        self._watching = watching
        self._held = HeldCalls()

    @asynccontextmanager
    async def listening(self, host: str, port: int) -> AsyncIterator[str]:
        """Gives the base URL for clients."""
        listener = _bound(host, port)
        # A reply is recorded to its end, even where the client stops reading.
        grace = _GRACE if self._taping else 0.0
        async with upstream_session() as self._session, http_server(self._route, grace) as server:
            with closing(await asyncio.get_running_loop().create_server(server, sock=listener)):
                origin = URL.build(scheme="http", host=host, port=listener.getsockname()[1])
                base_path = self._source.base_path if isinstance(self._source, Upstream) else ""
                yield f"{origin}{base_path}"

    async def _route(self, request: web.BaseRequest) -> web.StreamResponse:
        api = api_at(request.raw_path)
        if api is None or request.method != "POST":
            return await self._pass_through(
                request, request.content if request.body_exists else None
            )
        raw = await request.read()
        body = json_or_text(raw.decode(errors=LOSSLESS))
        if not isinstance(body, dict):
            return await self._pass_through(request, raw)
        withhold_credentials([*request.headers.items(), *request.query.items()], body)
        async with self._watching() as watch:
            delivery = Delivery(request)
            try:
                traffic = watch.traffic(self._held)
                exchange = traffic.begin(ModelRequest(api, request.raw_path, body), watch.cross_now)
                if (sent := exchange.request.body) is not body:
                    raw = json.dumps(sent, default=str).encode()
                reply = await self._ask(watch, exchange, raw, delivery)
                traffic.end(exchange, reply)
                return await delivery.finish(reply)
            except UsageError as error:
                watch.cannot_judge(error)
                return await delivery.fail(own_error(404, str(error)))
            except RunEnded as error:
                return await delivery.fail(own_error(400, str(error)))
            except Violation as error:
                return await delivery.fail(own_error(504, str(error)))
            except aiohttp.ClientError as error:
                return await delivery.fail(_upstream_failed(error))

    async def _ask(
        self, watch: ProxiedRun, exchange: Exchange, raw: bytes, delivery: Delivery
    ) -> ModelReply:
        if isinstance(source := self._source, RecordedReplies):
            return await _recorded_reply(source, watch, exchange)
        asking, url = exchange.request, source.url_for(delivery.request.rel_url.raw_path_qs)

        async def fetch(request: dict[str, Any]) -> ModelReply:
            return await self._fetch(asking, url, raw, delivery)

        step = replace(reply_step(exchange, fetch, url=url), costly=True)
        reply: ModelReply = await watch.cross(step, asking.body)
        return reply

    async def _fetch(
        self, asking: ModelRequest, url: str, raw: bytes, delivery: Delivery
    ) -> ModelReply:
        request = delivery.request
        headers = passed_on(request.headers.items(), *BODY_HEADERS)
        call = HttpCall(url, request.path, request.headers, raw)
        with self._taping.tap(call) if self._taping else nullcontext(Tap(())) as tap:
            async with await forward(self._session, "POST", url, headers, raw, decode=True) as live:
                hold, as_array = not output_may_go_ahead(), asking.streamed_as_array
                reply = await delivery.receive(live, tap, hold=hold, as_array=as_array)
            tap.end(whole=request.transport is not None)
        return reply

    async def _pass_through(self, request: web.BaseRequest, data: Any) -> web.StreamResponse:
        delivery = Delivery(request)
        if isinstance(self._source, RecordedReplies):
            reason = "a recording holds only the requests that ask a model"
            return await delivery.fail(own_error(404, reason))
        url = self._source.url_for(request.rel_url.raw_path_qs)
        try:
            headers = passed_on(request.headers.items())
            async with await forward(self._session, request.method, url, headers, data) as upstream:
                return await delivery.untouched(upstream)
        except aiohttp.ClientError as error:
            return await delivery.fail(_upstream_failed(error))


async def _recorded_reply(
    replies: RecordedReplies, watch: ProxiedRun, exchange: Exchange
) -> ModelReply:
    served: Served | None = None

    async def fetch(request: dict[str, Any]) -> ModelReply:
        nonlocal served
        served = replies.take(exchange.request)
        if served.changes and watch.is_a_trial:
            # The recorded reply is right whatever the model is sent, which would flatter a rate.
            raise NothingToScore(f"the recording has no reply to this request: {served.changes[0]}")
        if served.reply is None:
            raise aiohttp.ClientConnectionError("as it did when the recording was made")
        return served.reply

    reply: ModelReply | None = None
    try:
        step = replace(reply_step(exchange, recorded(fetch)), costly=False)
        reply = await watch.cross(step, exchange.request.body)
        return cast(ModelReply, reply)
    finally:
        if served is not None and reply != served.reply:
            replies.give_back(served)


def _bound(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise UsageError(f"cannot listen on {host} port {port}: {error.strerror}") from None


def _upstream_failed(error: Exception) -> ModelReply:
    return own_error(502, f"the upstream failed: {describe_error(error)}")
