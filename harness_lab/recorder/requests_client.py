"""The hook on requests, for an adapter of the program's own. The stock one goes through urllib3."""

import http.client
import sys
from functools import partial, wraps
from types import SimpleNamespace
from typing import Any

from .calls import HttpCall, NoAnswer, NoConnection, Tap
from .framing import Headers, Served, call_of, unframed
from .offering import WithMethod, carry, is_wanted
from .stdlib_client import socket_error_for, tap_response
from .urllib3_client import decoded, urllib3_response_for


def hook(requests: Any) -> None:
    plain, stock = requests.Session.send, requests.adapters.HTTPAdapter.send

    @wraps(plain)
    def send(session: Any, request: Any, **options: Any) -> Any:
        if is_wanted() and isinstance(request, requests.PreparedRequest):
            adapter = session.get_adapter(url=request.url)
            if getattr(adapter.send, "__func__", None) is not stock:
                offering = SimpleNamespace(send=partial(_offer, requests, adapter))
                session = WithMethod(session, "get_adapter", lambda url: offering)
        return plain(session, request, **options)

    requests.Session.send = send


def _offer(requests: Any, adapter: Any, request: Any, **options: Any) -> Any:
    return carry(_Hop(requests, adapter, request, options))


class _Hop:
    def __init__(self, requests: Any, adapter: Any, request: Any, options: dict[str, Any]) -> None:
        self._requests, self._urllib3 = requests, sys.modules["urllib3"]
        self._adapter, self._request, self._options = adapter, request, options

    def call(self) -> HttpCall:
        request, timeout = self._request, self._options.get("timeout")
        read = timeout[-1] if isinstance(timeout, tuple) else timeout
        headers = Headers(request.headers.items())
        return call_of(request.method, request.url, headers, request.body, read, in_process=True)

    def send(self, tap: Tap) -> Any:
        return self._tapped(self._adapter.send(self._request, **self._options), tap)

    def fetch(self, tap: Tap, body: bytes | None) -> None:
        request = self._request.copy()
        if body is not None:
            request.prepare_headers(dict(unframed(request.headers)))
            request.prepare_body(body, None)
        with self._tapped(self._adapter.send(request, **self._options), tap) as response:
            _ = response.content

    def serve(self, reply: Served) -> Any:
        method = self._request.method
        raw = urllib3_response_for(
            self._urllib3, reply, method, preload_content=False, decode_content=False
        )
        return self._requests.adapters.HTTPAdapter.build_response(self._adapter, self._request, raw)

    def error_for(self, failure: NoAnswer | NoConnection) -> Any:
        errors = self._requests.exceptions
        kind = errors.ReadTimeout if isinstance(failure, NoAnswer) else errors.ConnectionError
        return kind(socket_error_for(failure), request=self._request)

    def _tapped(self, response: Any, tap: Tap) -> Any:
        if not tap.observers:
            return response
        beneath = getattr(response.raw, "_fp", None)
        if isinstance(beneath, http.client.HTTPResponse) and not beneath.isclosed():
            tap_response(beneath, tap, partial(decoded, self._urllib3))
            return response
        tap.begin(response.status_code, Headers(response.headers.items()))
        if response._content is not False:
            tap.feed(response.content or b"")
            tap.end(whole=True)
            return response
        # `content`, `json` and `iter_lines` all read through this method.
        read, close = response.iter_content, response.close
        as_text = self._requests.utils.stream_decode_response_unicode

        def iter_content(chunk_size: int | None = 1, decode_unicode: bool = False) -> Any:
            chunks = tap.copying(read(chunk_size))
            return as_text(chunks, response) if decode_unicode else chunks

        def end_and_close() -> None:
            tap.end(whole=False)
            close()

        response.iter_content, response.close = iter_content, end_and_close
        return response
