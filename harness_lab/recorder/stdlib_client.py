"""The hook on http.client, and so on urllib.request. urllib3 reads its replies through it too."""

import errno
import io
from collections.abc import Callable
from contextlib import suppress
from functools import partial, wraps
from http.client import HTTPConnection, HTTPResponse, IncompleteRead, RemoteDisconnected
from typing import Any

from .calls import HttpCall, HungUp, NoAnswer, NoConnection, Tap
from .framing import Headers, Served, call_of, decompressed, unframed
from .offering import carry, is_wanted

Decode = Callable[[Headers, bytes], bytes]
# A connection's attribute: what its next `getresponse` does, given the plain one.
_NEXT = "_harness_lab_next_response"


def hook(client: Any) -> None:
    """`endheaders` is where a request is complete, and nothing of it has been sent."""
    owner = client.HTTPConnection
    plain_end, plain_get, plain_send = owner.endheaders, owner.getresponse, owner.send

    @wraps(plain_end)
    def endheaders(connection: Any, message_body: Any = None, **options: Any) -> None:
        if not is_wanted():
            plain_end(connection, message_body, **options)
            return
        vars(connection).pop(_NEXT, None)
        hop = _Hop(connection, partial(plain_end, connection, **options), message_body)
        try:
            carry(hop)
        except OSError as error:
            # A program that has sent its request learns of this when it asks for the response.
            if not hop.is_unanswered:
                raise
            hop.answer_with(error)

    @wraps(plain_send)
    def send(connection: Any, data: Any) -> None:
        if not isinstance(vars(connection).get(_NEXT), _Answered):
            plain_send(connection, data)

    @wraps(plain_get)
    def getresponse(connection: Any) -> Any:
        respond = vars(connection).pop(_NEXT, None)
        return respond(partial(plain_get, connection)) if respond else plain_get(connection)

    owner.endheaders, owner.getresponse, owner.send = endheaders, getresponse, send


def absolute_url(scheme: str, host: str, port: int | None, target: str) -> str:
    """A request to a proxy names the whole URL already."""
    if "://" in target.partition("?")[0] and not target.startswith("/"):
        return target
    host = f"[{host}]" if ":" in host and not host.startswith("[") else host
    is_usual = port in (None, 443 if scheme == "https" else 80)
    return f"{scheme}://{host}{target}" if is_usual else f"{scheme}://{host}:{port}{target}"


class _Hop:
    def __init__(self, connection: Any, end_headers: Callable[[Any], None], body: Any) -> None:
        self._connection, self._end_headers, self._body = connection, end_headers, body
        self.is_unanswered = False

    def call(self) -> HttpCall:
        connection, body = self._connection, self._body
        request_line, *lines = connection._buffer
        self._method, target, _ = request_line.decode("latin-1").split(" ")
        self._headers = headers = Headers(line.split(b": ", 1) for line in lines)
        has_body = "transfer-encoding" in headers or headers.get("content-length", "0") != "0"
        if body is None and has_body:
            body = NotImplemented  # The program will give it to `send`.
        scheme = "https" if connection.default_port == 443 else "http"
        if connection._tunnel_host:
            url = absolute_url(scheme, connection._tunnel_host, connection._tunnel_port, target)
        else:
            url = absolute_url(scheme, connection.host, connection.port, target)
        return call_of(self._method, url, headers, body, connection.timeout)

    def send(self, tap: Tap) -> None:
        self._end_headers(self._body)
        tap_next_response(self._connection, tap, decompressed)

    def fetch(self, tap: Tap, body: bytes | None) -> None:
        if body is not None:
            headers = [*unframed(self._headers), ("Content-Length", str(len(body)))]
            self._connection._buffer[1:] = [": ".join(line).encode("latin-1") for line in headers]
            self._body = body
        self.send(tap)
        with HTTPConnection.getresponse(self._connection) as response:
            response.read()

    def serve(self, reply: Served) -> None:
        self.answer_with(response_for(reply, self._method))

    def answer_with(self, ending: HTTPResponse | Exception) -> None:
        self._connection._buffer.clear()
        self._connection._HTTPConnection__state = "Idle"
        setattr(self._connection, _NEXT, _Answered(ending))

    def error_for(self, failure: NoAnswer | NoConnection) -> Exception:
        self.is_unanswered = isinstance(failure, NoAnswer | HungUp)
        return socket_error_for(failure)


def socket_error_for(failure: NoAnswer | NoConnection) -> OSError:
    if isinstance(failure, HungUp):
        return RemoteDisconnected("Remote end closed connection without response")
    if isinstance(failure, NoConnection):
        return ConnectionRefusedError(errno.ECONNREFUSED, str(failure) or "Connection refused")
    return TimeoutError("timed out")


class _Answered:
    def __init__(self, ending: HTTPResponse | Exception) -> None:
        self._ending = ending

    def __call__(self, _get_response: Callable[[], Any]) -> HTTPResponse:
        if isinstance(self._ending, Exception):
            raise self._ending
        return self._ending


def response_for(reply: Served, method: str) -> HTTPResponse:
    socket: Any = _ServedSocket(reply.on_the_wire())
    response = HTTPResponse(socket, method=method)
    response.begin()
    return response


class _ServedSocket(io.RawIOBase):
    """Each read gives one piece at most."""

    def __init__(self, pieces: list[bytes]) -> None:
        self._pieces = [io.BytesIO(piece) for piece in reversed(pieces)]

    def makefile(self, _mode: str) -> io.BufferedReader:
        return io.BufferedReader(self)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while self._pieces:
            if size := self._pieces[-1].readinto(buffer):
                return size
            self._pieces.pop()
        return 0


def tap_next_response(connection: Any, tap: Tap, decode: Decode) -> None:
    def respond(get_response: Callable[[], Any]) -> Any:
        try:
            response = get_response()
        except BaseException as error:
            tap.fail(error)
            raise
        tap_response(response, tap, decode)
        return response

    setattr(connection, _NEXT, respond if tap.observers else None)


def tap_response(response: Any, tap: Tap, decode: Decode) -> None:
    """Every way of reading a response goes through its file, also urllib3's own for chunks."""
    headers, chunked = Headers(response.headers.items()), response.chunked
    tap.begin(
        response.status, headers, lambda raw: decode(headers, _joined(raw) if chunked else raw)
    )
    if response.length == 0:
        tap.end(whole=True)
    else:
        response.fp = _CopiedFile(response.fp, tap, response.length, chunked=chunked)


def _joined(chunks: bytes) -> bytes:
    """The data of a chunked body, as far as it goes."""
    file, pieces = io.BytesIO(chunks), []
    with suppress(ValueError):
        while (size := int(file.readline().partition(b";")[0], 16)) > 0:
            pieces.append(file.read(size))
            file.readline()
    return b"".join(pieces)


class _CopiedFile:
    def __init__(self, file: Any, tap: Tap, length: int | None, *, chunked: bool) -> None:
        self._file, self._tap, self._left, self._chunked = file, tap, length, chunked

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)

    def read(self, size: int | None = -1) -> bytes:
        data = self._copy(self._file.read, size)
        if size is None or size < 0 or len(data) < size:
            self._closed_by_server()
        return data

    def read1(self, size: int = -1) -> bytes:
        data = self._copy(self._file.read1, size)
        if size and not data:
            self._closed_by_server()
        return data

    def readinto(self, buffer: Any) -> int:
        view = memoryview(buffer).cast("B")
        data = self.read(len(view))
        view[: len(data)] = data
        return len(data)

    def readline(self, size: int = -1) -> bytes:
        line = self._copy(self._file.readline, size)
        if not line.endswith(b"\n") and len(line) != size:
            self._closed_by_server()
        # In a chunked body, only the sizes and the trailers are read as lines.
        elif self._chunked and set(line.partition(b";")[0].strip()) == set(b"0"):
            self._tap.end(whole=True)
        return line

    def close(self) -> None:
        self._tap.end(whole=False)
        self._file.close()

    def _copy(self, read: Callable[[Any], bytes], size: int | None) -> bytes:
        try:
            data = read(size)
        except BaseException as error:
            self._tap.fail(error)
            raise
        self._tap.feed(data)
        if self._left is not None:
            self._left -= len(data)
            if self._left <= 0:
                self._tap.end(whole=True)
        return data

    def _closed_by_server(self) -> None:
        if self._chunked or self._left:
            self._tap.fail(IncompleteRead(b"", self._left))
        else:
            self._tap.end(whole=True)
