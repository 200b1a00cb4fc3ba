"""The HTTP server of the model proxy."""

import asyncio
import json
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any

import aiohttp
from aiohttp import web
from yarl import URL

from harness_lab.adapters.exchange_steps import reply_step
from harness_lab.adapters.proxy.credentials import withhold_credentials
from harness_lab.adapters.proxy.delivery import LOSSLESS, Delivery
from harness_lab.adapters.proxy.recording import (
    RecordingWriter,
    Replay,
    as_recorded,
    request_key,
)
from harness_lab.adapters.proxy.upstream import BODY_HEADERS, Headers, Upstream, passed_on
from harness_lab.adapters.proxy.watch import ProxiedRun, RunEnded, Watching
from harness_lab.chat.events import json_or_text
from harness_lab.chat.wire.exchange import Exchange
from harness_lab.chat.wire.model_reply import ModelReply, error_reply
from harness_lab.chat.wire.model_request import HeldCalls, ModelRequest
from harness_lab.chat.wire.routes import api_at
from harness_lab.core.errors import UsageError
from harness_lab.core.values.describe import describe_error
from harness_lab.core.values.replies import Asked, Occurrences
from harness_lab.recorder.calls import Tap
from harness_lab.runtime.recorder import Violation, output_may_go_ahead
from harness_lab.sweep.faults.plausible import recorded

LARGEST_REQUEST = 128 << 20
_ADDED_BY_AIOHTTP = ("Accept", "Accept-Encoding", "Content-Type", "User-Agent")
# Seconds that a reply which is being recorded may still take when the proxy stops.
_GRACE = 2.0


class ModelServer:
    """The HTTP server of the model proxy.

    `source` answers the requests. A replay has no upstream, so it cannot fall back on one.
    """

    def __init__(
        self, source: Upstream | Replay, recording: RecordingWriter | None, watching: Watching
    ) -> None:
        self._source = source
        self._recording = recording
        self._watching = watching
        self._occurrences = Occurrences()
        self._held = HeldCalls()
        self._open: set[asyncio.Task[Any]] = set()

    @asynccontextmanager
    async def listening(self, host: str, port: int) -> AsyncIterator[str]:
        """Gives the base URL for clients."""
        listener = _bound(host, port)
        app = web.Application(client_max_size=LARGEST_REQUEST)
        app.router.add_route("*", "/{path:.*}", self._handle)
        # A reply is recorded to its end, even where the client stops reading.
        runner = web.AppRunner(
            app, access_log=None, auto_decompress=False, handler_cancellation=not self._recording
        )
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(),
            skip_auto_headers=_ADDED_BY_AIOHTTP,
        )
        async with self._session:
            await runner.setup()
            try:
                await web.SockSite(runner, listener).start()
                origin = URL.build(scheme="http", host=host, port=listener.getsockname()[1])
                base_path = self._source.base_path if isinstance(self._source, Upstream) else ""
                yield f"{origin}{base_path}"
            finally:
                await self._end_open_requests()
                await runner.cleanup()

    async def _end_open_requests(self) -> None:
        if self._open and self._recording:
            await asyncio.wait(self._open, timeout=_GRACE)
        for task in self._open:
            task.cancel()
        await asyncio.gather(*self._open, return_exceptions=True)

    async def _handle(self, request: web.Request) -> web.StreamResponse:
        task = asyncio.create_task(self._route(request))
        self._open.add(task)
        task.add_done_callback(self._open.discard)
        return await task

    async def _route(self, request: web.Request) -> web.StreamResponse:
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
                return await delivery.fail(_own_error(404, str(error)))
            except RunEnded as error:
                return await delivery.fail(_own_error(400, str(error)))
            except Violation as error:
                return await delivery.fail(_own_error(504, str(error)))
            except aiohttp.ClientError as error:
                return await delivery.fail(_upstream_failed(error))

    async def _ask(
        self, watch: ProxiedRun, exchange: Exchange, raw: bytes, delivery: Delivery
    ) -> ModelReply:
        body = as_recorded(asking := exchange.request)
        if isinstance(self._source, Replay):
            body = self._source.as_stored(body)
        asked = self._occurrences.take(request_key(asking.api.name, body))
        fetched: ModelReply | None = None
        intact = False

        async def fetch(request: dict[str, Any]) -> ModelReply:
            nonlocal fetched
            fetched = await self._fetch(asking, asked, body, raw, delivery)
            return fetched

        try:
            url = self._source.url_for(asking.url) if isinstance(self._source, Upstream) else ""
            step = reply_step(exchange, fetch if url else recorded(fetch), url=url)
            step = replace(step, costly=bool(url))
            reply: ModelReply = await watch.cross(step, asking.body)
            intact = reply == fetched
            return reply
        finally:
            if not intact:
                self._occurrences.give_back(asked)

    async def _fetch(
        self,
        asking: ModelRequest,
        asked: Asked,
        body: dict[str, Any],
        raw: bytes,
        delivery: Delivery,
    ) -> ModelReply:
        if isinstance(self._source, Replay):
            return self._source.reply_to(asked)
        request = delivery.request
        headers = [
            *passed_on(request.headers.items(), *BODY_HEADERS),
            ("Accept-Encoding", "identity"),
        ]
        async with await self._forward(
            self._source, request, headers, raw, decode=True
        ) as upstream:
            hold = not output_may_go_ahead()
            reply = await delivery.receive(
                upstream, Tap(()), hold=hold, as_array=asking.streamed_as_array
            )
        if self._recording:
            self._recording.add(asking.api.name, asked, body, reply)
        return reply

    async def _pass_through(self, request: web.Request, data: Any) -> web.StreamResponse:
        delivery = Delivery(request)
        if isinstance(self._source, Replay):
            reason = "a recording holds only the requests that ask a model"
            return await delivery.fail(_own_error(404, reason))
        try:
            headers = passed_on(request.headers.items())
            async with await self._forward(self._source, request, headers, data) as upstream:
                return await delivery.untouched(upstream)
        except aiohttp.ClientError as error:
            return await delivery.fail(_upstream_failed(error))

    async def _forward(
        self,
        upstream: Upstream,
        request: web.BaseRequest,
        headers: Headers,
        data: Any,
        *,
        decode: bool = False,
    ) -> aiohttp.ClientResponse:
        return await self._session.request(
            request.method,
            URL(upstream.url_for(request.rel_url.raw_path_qs), encoded=True),
            headers=headers,
            data=data,
            auto_decompress=decode,
            # A redirect would send the client's key to a server that the user did not name.
            allow_redirects=False,
        )


def _bound(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise UsageError(f"cannot listen on {host} port {port}: {error.strerror}") from None


def _own_error(status: int, reason: str) -> ModelReply:
    return error_reply(status, "proxy_error", f"harness-lab proxy: {reason}")


def _upstream_failed(error: Exception) -> ModelReply:
    return _own_error(502, f"the upstream failed: {describe_error(error)}")
