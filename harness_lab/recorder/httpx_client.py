"""The hook on httpx and on httpx2, which have one interface."""

from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import partial, wraps
from typing import Any

from .calls import (
    HttpCall,
    HttpReply,
    NoAnswer,
    Tap,
    going_out,
    handing_on,
    interceptor_of,
    is_wanted,
    unframed,
)


def hook_httpx(httpx: Any) -> None:
    """Wraps `send`, through which every request of either client goes."""
    bare, bare_async = httpx.Client.send, httpx.AsyncClient.send

    @wraps(bare)
    def plain(client: Any, request: Any, **options: Any) -> Any:
        with going_out("httpx", request.method, request.url, lambda: request.content):
            return bare(client, request, **options)

    @wraps(bare_async)
    async def plain_async(client: Any, request: Any, **options: Any) -> Any:
        with going_out("httpx", request.method, request.url, lambda: request.content):
            return await bare_async(client, request, **options)

    copied = type("CopiedStream", (_Copied, httpx.SyncByteStream, httpx.AsyncByteStream), {})

    def tapped(response: Any, tap: Tap) -> Any:
        with suppress(Exception):
            if response.is_stream_consumed:
                tap.begin(response.status_code, response.headers)
                tap.feed(response.content)
                tap.end(whole=True)
            else:
                decode = partial(_decoded, httpx, response.headers)
                tap.begin(response.status_code, response.headers, decode)
                response.stream = copied(response.stream, tap)
        return response

    @wraps(plain)
    def send(client: Any, request: Any, **options: Any) -> Any:
        if (call := _call_in(request)) is None:
            return plain(client, request, **options)
        if (interceptor := interceptor_of(call)) is not None:

            def fetch(body: bytes) -> HttpReply:
                changed = _with_body(httpx, request, body)
                with handing_on():
                    return _reply_in(plain(client, changed, **{**options, "stream": False}))

            with _timing_out(httpx, request):
                return _response_for(httpx, interceptor.answer(fetch), request)
        if not (tap := Tap(call)).observers:
            return plain(client, request, **options)
        with tap.sending():
            return tapped(plain(client, request, **options), tap)

    @wraps(plain_async)
    async def send_async(client: Any, request: Any, **options: Any) -> Any:
        if (call := _call_in(request)) is None:
            return await plain_async(client, request, **options)
        if (interceptor := interceptor_of(call)) is not None:

            async def fetch(body: bytes) -> HttpReply:
                changed, whole = _with_body(httpx, request, body), {**options, "stream": False}
                with handing_on():
                    return _reply_in(await plain_async(client, changed, **whole))

            with _timing_out(httpx, request):
                return _response_for(httpx, await interceptor.answer_async(fetch), request)
        if not (tap := Tap(call)).observers:
            return await plain_async(client, request, **options)
        with tap.sending():
            return tapped(await plain_async(client, request, **options), tap)

    httpx.Client.send, httpx.AsyncClient.send = send, send_async


def _call_in(request: Any) -> HttpCall | None:
    """An upload that is streamed has no content to read, and is no model call."""
    with suppress(Exception):
        if is_wanted(request.method):
            url, timeout = request.url, request.extensions.get("timeout", {}).get("read")
            return HttpCall(str(url), url.path, request.headers, request.content, timeout)
    return None


@contextmanager
def _timing_out(httpx: Any, request: Any) -> Iterator[None]:
    try:
        yield
    except NoAnswer as error:
        raise httpx.ReadTimeout("timed out", request=request) from error


def _decoded(httpx: Any, headers: Any, raw: bytes) -> bytes:
    if (encoding := headers.get("content-encoding")) is None:
        return raw
    pieces: list[bytes] = []
    response = httpx.Response(200, headers={"content-encoding": encoding}, content=iter([raw]))
    # A program may stop reading at the last event, before the compressed stream has ended.
    with suppress(httpx.DecodingError):
        pieces += response.iter_bytes()
    return b"".join(pieces)


def _with_body(httpx: Any, request: Any, body: bytes) -> Any:
    if body == request.content:
        return request
    headers, extensions = unframed(request.headers), request.extensions
    return httpx.Request("POST", request.url, headers=headers, content=body, extensions=extensions)


def _reply_in(response: Any) -> HttpReply:
    return HttpReply(response.status_code, response.headers, response.content)


def _response_for(httpx: Any, reply: HttpReply, request: Any) -> Any:
    headers = unframed(reply.headers)
    response = httpx.Response(reply.status, headers=headers, content=reply.body, request=request)
    response.elapsed = timedelta()
    return response


class _Copied:
    """A response's stream, which hands on each chunk as it comes."""

    def __init__(self, stream: Any, tap: Tap) -> None:
        self._stream, self._tap = stream, tap

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def __iter__(self) -> Iterator[bytes]:
        return self._tap.copying(self._stream)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            async for chunk in self._stream:
                self._tap.feed(chunk)
                yield chunk
        except BaseException as error:
            self._tap.fail(error)
            raise
        self._tap.end(whole=True)

    def close(self) -> None:
        self._tap.end(whole=False)
        self._stream.close()

    async def aclose(self) -> None:
        self._tap.end(whole=False)
        await self._stream.aclose()
