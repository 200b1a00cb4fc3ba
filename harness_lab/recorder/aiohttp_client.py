"""The hook on aiohttp.

A call is offered where the finished request asks for a connection. A reply that is served goes
through aiohttp's own parser, on a connection with no socket.
"""

import asyncio
import errno
from collections.abc import Callable
from contextvars import copy_context
from functools import cache, partial, wraps
from typing import Any

from .calls import HttpCall, HungUp, NoAnswer, NoConnection, Tap, surroundings
from .framing import Headers, Served, call_of, decompressed, unframed
from .offering import carry_async, is_wanted

# A connection's attribute: how its response starts, given the response and the plain way.
_START = "_harness_lab_start"
# Another: the context in which it was asked for, and in which its request is to be written.
_CONTEXT = "_harness_lab_context"


def hook(aiohttp: Any) -> None:
    plain_connect, plain_start = aiohttp.BaseConnector.connect, aiohttp.ClientResponse.start
    plain_send = aiohttp.ClientRequest.send

    @wraps(plain_connect)
    async def connect(connector: Any, req: Any, traces: Any, timeout: Any) -> Any:
        own = partial(plain_connect, connector, req, traces, timeout)
        if not is_wanted():
            return await own()
        hop = _Hop(aiohttp, connector, req, timeout, own)
        try:
            return await carry_async(hop)
        except asyncio.TimeoutError as error:  # noqa: UP041 - another class before Python 3.11
            if hop.went_out:
                raise
            # Raised from here, it would be taken for a timeout in connecting.
            return hop.connection_that(partial(_fail, error), [])

    @wraps(plain_start)
    async def start(response: Any, connection: Any) -> Any:
        own = partial(plain_start, response, connection)
        starting = getattr(connection, "__dict__", {}).pop(_START, None)
        return await (starting(response, own) if starting else own())

    @wraps(plain_send)
    async def send(request: Any, conn: Any) -> Any:
        context = getattr(conn, "__dict__", {}).pop(_CONTEXT, {})
        tokens = [variable.set(value) for variable, value in context.items()]
        try:
            return await plain_send(request, conn)
        finally:
            for token in tokens:
                token.var.reset(token)

    aiohttp.BaseConnector.connect, aiohttp.ClientResponse.start = connect, start
    aiohttp.ClientRequest.send = send


async def _fail(error: Exception, _response: Any, _start: Callable[[], Any]) -> None:
    raise error


class _Hop:
    def __init__(
        self, aiohttp: Any, connector: Any, request: Any, timeout: Any, connect: Callable[[], Any]
    ) -> None:
        self._aiohttp, self._connector, self._request = aiohttp, connector, request
        self._timeout, self._connect = timeout, connect
        self.went_out = False

    def call(self) -> HttpCall:
        request, timeout = self._request, self._timeout.sock_read or self._timeout.total
        body = getattr(request.body, "_value", request.body)
        if isinstance(request.body, self._aiohttp.MultipartWriter):
            body = request.body
        headers = Headers(request.headers.items())
        return call_of(request.method, str(request.url), headers, body, timeout)

    async def send(self, tap: Tap) -> Any:
        self.went_out = True
        connection = await self._connect()
        if surroundings:
            setattr(connection, _CONTEXT, copy_context())
        if tap.observers:
            setattr(connection, _START, partial(self._start_tapped, tap))
        return connection

    async def fetch(self, tap: Tap, body: bytes | None) -> None:
        """In a session of its own, so that the program's middlewares and traces run once."""
        request = self._request
        session = self._aiohttp.ClientSession(
            connector=self._connector, connector_owner=False, timeout=self._timeout
        )
        options = {
            "data": (request.body or None) if body is None else body,
            "headers": unframed(Headers(request.headers.items())),
            "allow_redirects": False,
            **{name: getattr(request, name) for name in ("ssl", "proxy", "proxy_headers")},
        }
        if request.proxy_auth is not None:
            options["proxy_auth"] = request.proxy_auth
        async with session, session.request(request.method, request.url, **options) as response:
            self._tap(response, tap)
            await response.read()

    def serve(self, reply: Served) -> Any:
        wire = reply.on_the_wire()
        return self.connection_that(self._start_served, wire if reply.chunked else [b"".join(wire)])

    def error_for(self, failure: NoAnswer | NoConnection) -> Any:
        aiohttp = self._aiohttp
        if isinstance(failure, HungUp):
            return aiohttp.ServerDisconnectedError()
        if isinstance(failure, NoConnection):
            why = ConnectionRefusedError(errno.ECONNREFUSED, str(failure) or "Connection refused")
            return aiohttp.ClientConnectorError(self._request.connection_key, why)
        kind = getattr(aiohttp, "SocketTimeoutError", aiohttp.ServerTimeoutError)
        return kind("Timeout on reading data from socket")

    def connection_that(self, starts: Callable[..., Any], wire: list[bytes]) -> Any:
        loop, key = asyncio.get_running_loop(), self._request.connection_key
        protocol = self._aiohttp.client_proto.ResponseHandler(loop)
        protocol.connection_made(_ServedTransport(protocol, wire))
        protocol.force_close()
        connection = self._aiohttp.connector.Connection(self._connector, key, protocol, loop)
        setattr(connection, _START, partial(starts, protocol.transport) if wire else starts)
        return connection

    async def _start_served(self, transport: Any, response: Any, start: Callable[[], Any]) -> Any:
        # The task that writes the request needs the connection, which a whole reply releases.
        await asyncio.sleep(0)
        transport.deliver()
        await start()
        if not response.content.is_eof():
            response.content.__class__ = _reader_kinds(self._aiohttp)[0]
        return response

    async def _start_tapped(self, tap: Tap, response: Any, start: Callable[[], Any]) -> Any:
        try:
            await start()
        except BaseException as error:
            tap.fail(error)
            raise
        self._tap(response, tap)
        return response

    def _tap(self, response: Any, tap: Tap) -> None:
        """The reader stays the same object, since the parser feeds it and programs pass it on."""
        reader, headers = response.content, Headers(response.raw_headers)
        # aiohttp has decompressed the body, unless it was told not to.
        tap.begin(response.status, headers, partial(decompressed, headers))
        tap.feed(b"".join(getattr(reader, "_buffer", ())))
        if (error := reader.exception()) is not None:
            tap.fail(error)
        elif reader.is_eof():
            tap.end(whole=True)
        else:
            reader.on_eof(_AtEnd(tap))
            reader.__class__ = _reader_kinds(self._aiohttp)[1]


class _AtEnd:
    """A reader has no room for an attribute, so its tap is kept among its callbacks."""

    def __init__(self, tap: Tap) -> None:
        self.tap = tap

    def __call__(self) -> None:
        self.tap.end(whole=True)


def _taps_on(reader: Any) -> list[Tap]:
    return [each.tap for each in reader._eof_callbacks if isinstance(each, _AtEnd)]


@cache
def _reader_kinds(aiohttp: Any) -> tuple[type, type]:
    reader: Any = aiohttp.StreamReader

    class ServedReader(reader):  # type: ignore[misc]
        __slots__ = ()

        async def _wait(self, name: str) -> None:
            if (transport := self._protocol.transport) is not None:
                self._loop.call_soon(transport.deliver)
            await super()._wait(name)

        async def wait_eof(self) -> None:
            while not self.is_eof() and self.exception() is None:
                await self._wait("wait_eof")
            await super().wait_eof()

    class CopiedReader(reader):  # type: ignore[misc]
        __slots__ = ()

        def feed_data(self, data: bytes, *args: Any) -> Any:
            for tap in _taps_on(self):
                tap.feed(bytes(data))
            return super().feed_data(data, *args)

        def set_exception(self, error: BaseException, *args: Any) -> None:
            for tap in _taps_on(self):
                # A response sets this very class as the program closes it.
                if type(error) is aiohttp.ClientConnectionError:
                    tap.end(whole=False)
                else:
                    tap.fail(error)
            super().set_exception(error, *args)

        async def _wait(self, name: str) -> None:
            try:
                await super()._wait(name)
            except BaseException as error:
                for tap in _taps_on(self):
                    tap.interruption = error
                raise

    return ServedReader, CopiedReader


class _ServedTransport(asyncio.Transport):
    """Drops what is written, and gives the next piece when the program waits for one."""

    def __init__(self, protocol: Any, wire: list[bytes]) -> None:
        super().__init__()
        self._protocol, self._wire, self._is_closed = protocol, wire[::-1], False

    def deliver(self) -> None:
        if self._is_closed:
            return
        if self._wire:
            self._protocol.data_received(self._wire.pop())
        else:
            self.close()
            self._protocol.connection_lost(None)

    def close(self) -> None:
        self._is_closed = True

    def is_closing(self) -> bool:
        return self._is_closed

    def _ignore(self, *_args: Any, **_options: Any) -> None:
        pass

    abort = close
    write = writelines = pause_reading = resume_reading = _ignore
