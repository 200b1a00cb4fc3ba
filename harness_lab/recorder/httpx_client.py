"""The hook on httpx and on httpx2, which have one interface.

It sits at the transport, so that redirects, cookies, event hooks and timing are the client's own.
"""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import suppress
from functools import cache, partial, wraps
from types import SimpleNamespace
from typing import Any

from .calls import HttpCall, HungUp, NoAnswer, NoConnection, Tap
from .framing import Headers, Served, call_of, unframed
from .offering import WithMethod, carry, carry_async, is_wanted


def hook(httpx: Any) -> None:
    _hook_sync(httpx)
    _hook_async(httpx)


def _hook_sync(httpx: Any) -> None:
    plain_handle, plain_send = httpx.HTTPTransport.handle_request, httpx.Client._send_single_request

    @wraps(plain_handle)
    def handle(transport: Any, request: Any) -> Any:
        if not is_wanted():
            return plain_handle(transport, request)
        return carry(_Hop(httpx, partial(plain_handle, transport), request, in_process=False))

    @wraps(plain_send)
    def send(client: Any, request: Any, *args: Any, **options: Any) -> Any:
        if is_wanted():
            own = client._transport_for_url(request.url).handle_request
            if getattr(own, "__func__", None) is not handle:
                client = _through(client, lambda r: carry(_Hop(httpx, own, r, in_process=True)))
        return plain_send(client, request, *args, **options)

    httpx.HTTPTransport.handle_request, httpx.Client._send_single_request = handle, send


def _hook_async(httpx: Any) -> None:
    plain_handle = httpx.AsyncHTTPTransport.handle_async_request
    plain_send = httpx.AsyncClient._send_single_request

    @wraps(plain_handle)
    async def handle(transport: Any, request: Any) -> Any:
        if not is_wanted():
            return await plain_handle(transport, request)
        own = partial(plain_handle, transport)
        return await carry_async(_AsyncHop(httpx, own, request, in_process=False))

    @wraps(plain_send)
    async def send(client: Any, request: Any, *args: Any, **options: Any) -> Any:
        if is_wanted():
            own = client._transport_for_url(request.url).handle_async_request
            if getattr(own, "__func__", None) is not handle:
                hop = partial(_AsyncHop, httpx, own, in_process=True)
                client = _through(client, lambda r: carry_async(hop(r)))
        return await plain_send(client, request, *args, **options)

    httpx.AsyncHTTPTransport.handle_async_request = handle
    httpx.AsyncClient._send_single_request = send


def _through(client: Any, handle: Callable[[Any], Any]) -> WithMethod:
    transport = SimpleNamespace(handle_request=handle, handle_async_request=handle)
    return WithMethod(client, "_transport_for_url", lambda _url: transport)


class _Hop:
    def __init__(
        self, httpx: Any, handle: Callable[[Any], Any], request: Any, *, in_process: bool
    ) -> None:
        self._httpx, self._handle, self._request = httpx, handle, request
        self._in_process = in_process

    def call(self) -> HttpCall:
        request, body = self._request, self._request.stream
        if isinstance(body, self._httpx.ByteStream):
            body = b"".join(body)
        headers = Headers(request.headers.raw)
        timeout = request.extensions.get("timeout", {}).get("read")
        url = str(request.url)
        return call_of(request.method, url, headers, body, timeout, in_process=self._in_process)

    def send(self, tap: Tap) -> Any:
        return self._tapped(self._handle(self._request), tap)

    def fetch(self, tap: Tap, body: bytes | None) -> Any:
        response = self._tapped(self._handle(self._with_body(body)), tap)
        try:
            response.read()
        finally:
            response.close()

    def serve(self, reply: Served) -> Any:
        cut = "peer closed connection without sending complete message body"
        error = self._httpx.RemoteProtocolError(cut) if reply.breaks else None
        return self._httpx.Response(
            reply.status,
            headers=[(name, value.encode("latin-1", "replace")) for name, value in reply.headers],
            stream=_as_stream(self._httpx, _Pieces)(reply.pieces, error),
            extensions={"http_version": b"HTTP/1.1", "reason_phrase": reply.reason.encode()},
        )

    def error_for(self, failure: NoAnswer | NoConnection) -> Any:
        if isinstance(failure, HungUp):
            return self._httpx.RemoteProtocolError(
                "Server disconnected without sending a response."
            )
        if isinstance(failure, NoConnection):
            return self._httpx.ConnectError(str(failure) or "Connection refused")
        return self._httpx.ReadTimeout("timed out")

    def _with_body(self, body: bytes | None) -> Any:
        request = self._request
        if body is None:
            return request
        lines = unframed(Headers(request.headers.raw))
        headers = [(name, value.encode("latin-1")) for name, value in lines]
        return self._httpx.Request(
            request.method,
            request.url,
            headers=headers,
            content=body,
            extensions=request.extensions,
        )

    def _tapped(self, response: Any, tap: Tap) -> Any:
        if not tap.observers:
            return response
        headers = Headers(response.headers.raw)
        if hasattr(response, "_content"):
            tap.begin(response.status_code, headers)
            tap.feed(response.content)
            tap.end(whole=True)
        else:
            tap.begin(response.status_code, headers, partial(_decoded, self._httpx, headers))
            response.stream = _as_stream(self._httpx, _Copied)(response.stream, tap)
        return response


class _AsyncHop(_Hop):
    async def send(self, tap: Tap) -> Any:
        return self._tapped(await self._handle(self._request), tap)

    async def fetch(self, tap: Tap, body: bytes | None) -> None:
        response = self._tapped(await self._handle(self._with_body(body)), tap)
        try:
            await response.aread()
        finally:
            await response.aclose()


def _decoded(httpx: Any, headers: Headers, raw: bytes) -> bytes:
    if (encoding := headers.get("content-encoding")) is None:
        return raw
    pieces: list[bytes] = []
    response = httpx.Response(200, headers={"content-encoding": encoding}, content=iter([raw]))
    # A program may stop reading at the last event, before the compressed stream has ended.
    with suppress(httpx.DecodingError):
        pieces += response.iter_bytes()
    return b"".join(pieces)


@cache
def _as_stream(httpx: Any, kind: type) -> Any:
    return type(kind.__name__, (kind, httpx.SyncByteStream, httpx.AsyncByteStream), {})


class _Pieces:
    """The stream of a response that is served."""

    def __init__(self, pieces: list[bytes], error: Exception | None) -> None:
        self._pieces, self._error = pieces, error

    def __iter__(self) -> Iterator[bytes]:
        yield from self._pieces
        if self._error is not None:
            raise self._error

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for piece in self:
            yield piece


class _Copied:
    """A response's stream, which hands on each chunk as it comes."""

    def __init__(self, stream: Any, tap: Tap) -> None:
        self._stream, self._tap = stream, tap

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def __iter__(self) -> Iterator[bytes]:
        return self._tap.copying(self._stream)

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self._tap.copying_async(self._stream)

    def close(self) -> None:
        self._tap.end(whole=False)
        self._stream.close()

    async def aclose(self) -> None:
        self._tap.end(whole=False)
        await self._stream.aclose()
