"""The hook on lm15, DSPy's own client, which speaks HTTP on bare sockets."""

from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import replace
from functools import partial, wraps
from typing import Any

from .calls import HttpCall, HungUp, NoAnswer, NoConnection, Tap
from .framing import Headers, Served, call_of, decompressed, unframed
from .offering import carry, carry_async, is_wanted


def hook(lm15: Any) -> None:
    plain, plain_async = lm15.StdlibTransport.stream, lm15.StdlibAsyncTransport._do_stream

    @wraps(plain)
    def stream(transport: Any, request: Any) -> Any:
        if not is_wanted():
            return plain(transport, request)
        return carry(_Hop(lm15, transport, partial(plain, transport), request))

    @wraps(plain_async)
    async def stream_async(transport: Any, request: Any) -> Any:
        if not is_wanted():
            return await plain_async(transport, request)
        return await carry_async(
            _AsyncHop(lm15, transport, partial(plain_async, transport), request)
        )

    lm15.StdlibTransport.stream, lm15.StdlibAsyncTransport._do_stream = stream, stream_async


class _Hop:
    def __init__(
        self, lm15: Any, transport: Any, open_: Callable[[Any], Any], request: Any
    ) -> None:
        self._lm15, self._transport, self._open, self._request = lm15, transport, open_, request

    def call(self) -> HttpCall:
        request = self._request
        timeout = request.read_timeout or self._transport._read_timeout
        return call_of(request.method, request.url, Headers(request.headers), request.body, timeout)

    def send(self, tap: Tap) -> Any:
        return _tapped(self._open(self._request), tap, tap.copying)

    def fetch(self, tap: Tap, body: bytes | None) -> Any:
        _tapped(self._open(self._with_body(body)), tap, tap.copying).read()

    def serve(self, reply: Served) -> Any:
        chunks = self._chunks_of(reply)
        return self._lm15.TransportResponse(**_head_of(reply), chunks=chunks, release=bool)

    def error_for(self, failure: NoAnswer | NoConnection) -> Any:
        if isinstance(failure, HungUp):
            return self._lm15.ReadError("server closed connection before sending response")
        if isinstance(failure, NoConnection):
            return self._lm15.ConnectError(f"failed to connect: {failure}")
        return self._lm15.ReadTimeout("read timed out waiting for headers")

    def _with_body(self, body: bytes | None) -> Any:
        if body is None:
            return self._request
        return replace(self._request, body=body, headers=unframed(Headers(self._request.headers)))

    def _chunks_of(self, reply: Served) -> Iterator[bytes]:
        """The transport hands on what it has decompressed."""
        if "content-encoding" in (headers := Headers(reply.headers)):
            yield decompressed(headers, b"".join(reply.pieces))
        else:
            yield from reply.pieces
        if reply.breaks:
            raise self._lm15.ProtocolError("connection closed before the end of the body")


class _AsyncHop(_Hop):
    async def send(self, tap: Tap) -> Any:
        return _tapped(await self._open(self._request), tap, tap.copying_async)

    async def fetch(self, tap: Tap, body: bytes | None) -> None:
        await _tapped(await self._open(self._with_body(body)), tap, tap.copying_async).read()

    def serve(self, reply: Served) -> Any:
        async def chunks() -> AsyncIterator[bytes]:
            for chunk in self._chunks_of(reply):
                yield chunk

        async def release(_consumed: bool) -> None:
            pass

        return self._lm15.AsyncTransportResponse(
            **_head_of(reply), chunks=chunks(), release=release
        )


def _head_of(reply: Served) -> dict[str, Any]:
    return {
        "status": reply.status,
        "reason": reply.reason,
        "headers": reply.headers,
        "http_version": "HTTP/1.1",
    }


def _tapped(response: Any, tap: Tap, copying: Callable[[Any], Any]) -> Any:
    if tap.observers:
        own_release = response._release

        def release(consumed: bool) -> Any:
            tap.end(whole=consumed)
            return own_release(consumed)

        tap.begin(response.status, Headers(response.headers))
        response._chunks, response._release = copying(response._chunks), release
    return response
