"""The server that takes a command's HTTP, records it, and leaves the answer to a subclass."""

import asyncio
import socket
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from aiohttp import web

from harness_lab.adapters.proxy.command.routing import ORIGIN_HEADER, Routing
from harness_lab.adapters.proxy.delivery import Delivery
from harness_lab.adapters.proxy.serving import http_server, own_error
from harness_lab.adapters.proxy.taping import Taping
from harness_lab.core.values.describe import describe_error
from harness_lab.recorder.calls import HttpCall

_CONNECT = b"CONNECT "


class Relay(ABC):
    """It changes no call and checks none. That is done when the recording is read."""

    def __init__(self, routing: Routing, taping: Taping) -> None:
        self._routing, self._taping = routing, taping

    @abstractmethod
    async def _answer(self, call: HttpCall, delivery: Delivery) -> web.StreamResponse: ...

    @abstractmethod
    async def _tunnel(
        self, address: str, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        """For a client that asks for a connection to `address`, which we cannot read."""

    @asynccontextmanager
    async def serving(self, listener: socket.socket) -> AsyncIterator[None]:
        listener.setblocking(False)
        async with http_server(self._handle) as server:
            accepting = asyncio.create_task(self._accept(listener, server))
            try:
                yield
            finally:
                accepting.cancel()
                await asyncio.wait([accepting])

    async def _accept(self, listener: socket.socket, server: web.Server) -> None:
        async with asyncio.TaskGroup() as connections:
            while True:
                connection, _ = await asyncio.get_running_loop().sock_accept(listener)
                connections.create_task(self._take(connection, server))

    async def _take(self, connection: socket.socket, server: web.Server) -> None:
        with connection, suppress(OSError, ValueError, EOFError, asyncio.LimitOverrunError):
            if await _first_bytes(connection) != _CONNECT:
                await asyncio.get_running_loop().connect_accepted_socket(server, connection.dup())
                return
            reader, writer = await asyncio.open_connection(sock=connection.dup())
            try:
                head = await reader.readuntil(b"\r\n\r\n")
                await self._tunnel(head.split(b" ")[1].decode(), reader, writer)
            finally:
                writer.close()

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        delivery = Delivery(request)
        url = self._routing.url_for(request.raw_path, request.headers.get(ORIGIN_HEADER))
        if url is None:
            reason = f"{request.path} is under neither OPENAI_BASE_URL nor ANTHROPIC_BASE_URL"
            self._taping.events.trouble(f"a call was refused, since {reason}")
            return await delivery.fail(own_error(404, reason))
        try:
            body = await request.content.read()
            call = HttpCall(url, request.path, request.headers, body, method=request.method)
            return await self._answer(call, delivery)
        except ConnectionError:
            return delivery.hang_up()
        except Exception as error:
            self._taping.events.trouble(f"the proxy failed at a call: {describe_error(error)}")
            return delivery.hang_up()


async def _first_bytes(connection: socket.socket) -> bytes:
    """They stay to be read."""
    loop, has_come = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(connection, has_come.set)
    try:
        await has_come.wait()
    finally:
        loop.remove_reader(connection)
    return connection.recv(len(_CONNECT), socket.MSG_PEEK)
