"""The hook on requests."""

import io
from contextlib import suppress
from functools import wraps
from typing import Any
from urllib.parse import urlsplit

from .calls import (
    HttpCall,
    HttpReply,
    NoAnswer,
    Tap,
    handing_on,
    interceptor_of,
    is_wanted,
    unframed,
)


def hook_requests(requests: Any) -> None:
    """Wraps `Session.send`, through which every request goes."""
    plain = requests.Session.send

    @wraps(plain)
    def send(session: Any, request: Any, **options: Any) -> Any:
        if (call := _call_in(request, options.get("timeout"))) is None:
            return plain(session, request, **options)
        if (interceptor := interceptor_of(call)) is not None:

            def fetch(body: bytes) -> HttpReply:
                changed = request.copy()
                changed.prepare_body(body, None)
                with handing_on():
                    response = plain(session, changed, **options)
                return HttpReply(response.status_code, response.headers, response.content)

            try:
                return _response_for(requests, interceptor.answer(fetch), request)
            except NoAnswer as error:
                raise requests.ReadTimeout("timed out", request=request) from error
        if not (tap := Tap(call)).observers:
            return plain(session, request, **options)
        with tap.sending():
            response = plain(session, request, **options)
        with suppress(Exception):
            _copy(requests, response, tap, streamed=options.get("stream", session.stream))
        return response

    requests.Session.send = send


def _call_in(request: Any, timeout: Any) -> HttpCall | None:
    read = timeout[-1] if isinstance(timeout, tuple) else timeout
    seconds = read if isinstance(read, int | float) else None
    with suppress(Exception):
        if is_wanted(request.method, may_be_transport=True):
            body = request.body.encode() if isinstance(request.body, str) else request.body
            if isinstance(body, bytes):
                path = urlsplit(request.url).path
                return HttpCall(request.url, path, request.headers, body, seconds)
    return None


def _copy(requests: Any, response: Any, tap: Tap, *, streamed: bool) -> None:
    tap.begin(response.status_code, response.headers)
    if not streamed:
        tap.feed(response.content)
        tap.end(whole=True)
        return
    # `content`, `json` and `iter_lines` all read through this method.
    read, as_text = response.iter_content, requests.utils.stream_decode_response_unicode

    def iter_content(chunk_size: int | None = 1, decode_unicode: bool = False) -> Any:
        chunks = tap.copying(read(chunk_size))
        return as_text(chunks, response) if decode_unicode else chunks

    response.iter_content = iter_content


def _response_for(requests: Any, reply: HttpReply, request: Any) -> Any:
    response = requests.Response()
    response.status_code, response.raw = reply.status, io.BytesIO(reply.body)
    response.headers.update(unframed(reply.headers))
    response.encoding = requests.utils.get_encoding_from_headers(response.headers)
    response.url, response.request = request.url, request
    return response
