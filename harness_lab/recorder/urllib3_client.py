"""The hook on urllib3, and so on requests and botocore.

It sits beneath the pool's retries and redirects, and above its connecting.
"""

import io
from collections.abc import Callable
from contextlib import suppress
from functools import partial, wraps
from typing import Any

from .calls import HttpCall, HungUp, NoAnswer, NoConnection, Tap
from .framing import Headers, Served, call_of, unframed
from .offering import carry, is_wanted
from .stdlib_client import absolute_url, response_for, socket_error_for, tap_next_response

# A connection's attribute: opens the tunnel through a proxy, once the call really goes out.
_TUNNEL = "_harness_lab_open_tunnel"


def hook(urllib3: Any) -> None:
    plain_request = urllib3.HTTPConnectionPool._make_request
    plain_tunnel = urllib3.HTTPSConnectionPool._prepare_proxy

    @wraps(plain_tunnel)
    def prepare_proxy(pool: Any, connection: Any) -> None:
        if is_wanted():
            setattr(connection, _TUNNEL, plain_tunnel)
        else:
            plain_tunnel(pool, connection)

    @wraps(plain_request)
    def make_request(
        pool: Any, conn: Any, method: str, url: str, *args: Any, **options: Any
    ) -> Any:
        open_tunnel = vars(conn).pop(_TUNNEL, None)

        def request(**chosen: Any) -> Any:
            if open_tunnel is not None:
                try:
                    open_tunnel(pool, conn)
                except OSError as error:
                    if _is_version_2(urllib3):
                        pool._raise_timeout(error, pool.proxy.url, conn.timeout)
                    raise
            return plain_request(pool, conn, method, url, *args, **chosen)

        if args or not is_wanted():
            return request(**options)
        return carry(_Hop(urllib3, pool, conn, method, url, request, options))

    urllib3.HTTPConnectionPool._make_request = make_request
    urllib3.HTTPSConnectionPool._prepare_proxy = prepare_proxy


def _is_version_2(urllib3: Any) -> bool:
    return hasattr(urllib3, "BaseHTTPResponse")


class _Hop:
    def __init__(
        self,
        urllib3: Any,
        pool: Any,
        connection: Any,
        method: str,
        target: str,
        request: Callable[..., Any],
        options: dict[str, Any],
    ) -> None:
        self._urllib3, self._pool, self._connection = urllib3, pool, connection
        self._method, self._target, self._request, self._options = method, target, request, options

    def call(self) -> HttpCall:
        pool, options = self._pool, self._options
        url = absolute_url(pool.scheme, pool.host, pool.port, self._target)
        headers = Headers((options.get("headers") or {}).items())
        return call_of(self._method, url, headers, options.get("body"), self._timeout())

    def send(self, tap: Tap) -> Any:
        tap_next_response(self._connection, tap, partial(decoded, self._urllib3))
        return self._request(**self._options)

    def fetch(self, tap: Tap, body: bytes | None) -> None:
        options = dict(self._options)
        if body is not None:
            headers = dict(unframed(Headers((options.get("headers") or {}).items())))
            options.update(body=body, headers=headers, chunked=False)
        if _is_version_2(self._urllib3):
            # The response that is served gives the connection back to the pool, and not this one.
            options.update(response_conn=None, preload_content=False, decode_content=False)
        tap_next_response(self._connection, tap, partial(decoded, self._urllib3))
        try:
            self._request(**options).read()
        except BaseException:
            self._connection.close()
            raise

    def serve(self, reply: Served) -> Any:
        if not _is_version_2(self._urllib3):
            return response_for(reply, self._method)
        options = self._options
        reading = ("preload_content", "decode_content", "enforce_content_length", "retries")
        return urllib3_response_for(
            self._urllib3,
            reply,
            self._method,
            request_url=self._target,
            pool=self._pool,
            connection=options.get("response_conn"),
            **{name: options[name] for name in reading if name in options},
        )

    def error_for(self, failure: NoAnswer | NoConnection) -> Any:
        errors = self._urllib3.exceptions
        if isinstance(failure, HungUp):
            return socket_error_for(failure)
        if isinstance(failure, NoConnection):
            why = f"Failed to establish a new connection: {socket_error_for(failure)}"
            return errors.NewConnectionError(self._connection, why)
        why = f"Read timed out. (read timeout={self._timeout()})"
        return errors.ReadTimeoutError(self._pool, self._target, why)

    def _timeout(self) -> Any:
        timeout = self._pool._get_timeout(self._options.get("timeout", self._pool.timeout))
        return timeout._read if timeout.total is None else timeout.total


def urllib3_response_for(urllib3: Any, reply: Served, method: str, **options: Any) -> Any:
    response = response_for(reply, method)
    return urllib3.HTTPResponse(
        body=response,
        headers=reply.headers,
        status=reply.status,
        version=response.version,
        reason=reply.reason,
        original_response=response,
        request_method=method,
        **options,
    )


def decoded(urllib3: Any, headers: Headers, raw: bytes) -> bytes:
    if (encoding := headers.get("content-encoding")) is None:
        return raw
    pieces: list[bytes] = []
    named = {"content-encoding": encoding}
    response = urllib3.HTTPResponse(io.BytesIO(raw), named, preload_content=False)
    # A program may stop reading at the last event, before the compressed stream has ended.
    with suppress(urllib3.exceptions.DecodeError):
        pieces += response.stream(decode_content=True)
    return b"".join(pieces)
