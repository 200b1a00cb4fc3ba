"""What the proxies for HTTP share: a server for the client, and a client for the upstream."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from ssl import SSLContext
from typing import Any

import aiohttp
from aiohttp import web
from yarl import URL

from harness_lab.adapters.proxy.upstream import Headers
from harness_lab.chat.wire.model_reply import ModelReply, error_reply

LARGEST_REQUEST = 128 << 20
_ADDED_BY_AIOHTTP = ("Accept", "Accept-Encoding", "Content-Type", "User-Agent")
_LONGEST_HEADER = 1 << 16

Handler = Callable[[web.BaseRequest], Coroutine[Any, Any, web.StreamResponse]]


@asynccontextmanager
async def http_server(handler: Handler, grace: float = 0.0) -> AsyncIterator[web.Server]:
    """A handler is cancelled when its client leaves, unless there is a `grace`.

    That is how many seconds it may still take when the server stops.
    """
    loop, unfinished = asyncio.get_running_loop(), set[asyncio.Task[Any]]()

    async def handle(request: web.BaseRequest) -> web.StreamResponse:
        if request.headers.get("expect", "").lower() == "100-continue":
            await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
            request.writer.output_size = 0
        task = asyncio.create_task(handler(request))
        unfinished.add(task)
        task.add_done_callback(unfinished.discard)
        return await task

    def request_of(*parts: Any) -> web.BaseRequest:
        message, payload, protocol, writer, task = parts
        return web.BaseRequest(
            message, payload, protocol, writer, task, loop, client_max_size=LARGEST_REQUEST
        )

    server = web.Server(
        handle,
        request_factory=request_of,
        handler_cancellation=not grace,
        access_log=None,
        auto_decompress=False,
        max_line_size=_LONGEST_HEADER,
        max_field_size=_LONGEST_HEADER,
    )
    try:
        yield server
    finally:
        if unfinished and grace:
            await asyncio.wait(unfinished, timeout=grace)
        for task in unfinished:
            task.cancel()
        await asyncio.gather(*unfinished, return_exceptions=True)
        server.pre_shutdown()
        await server.shutdown(1)


def upstream_session(trust: SSLContext | bool = True) -> aiohttp.ClientSession:
    """It adds nothing to a request, and waits as long as the client does."""
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, ssl=trust),
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(),
        skip_auto_headers=_ADDED_BY_AIOHTTP,
        max_field_size=_LONGEST_HEADER,
    )


async def forward(
    session: aiohttp.ClientSession,
    method: str,
    url: str,
    headers: Headers,
    data: Any,
    *,
    decode: bool = False,
    proxy: str | None = None,
) -> aiohttp.ClientResponse:
    return await session.request(
        method,
        URL(url, encoded=True),
        headers=[*headers, ("Accept-Encoding", "identity")] if decode else headers,
        data=data,
        auto_decompress=decode,
        proxy=proxy,
        # A redirect would send the client's key to a server that the user did not name.
        allow_redirects=False,
    )


def own_error(status: int, reason: str) -> ModelReply:
    return error_reply(status, "proxy_error", f"harness-lab proxy: {reason}")
