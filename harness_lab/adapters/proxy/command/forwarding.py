"""Under `watch --proxy`, each call goes on to where it was bound."""

import asyncio
import os
import socket
import ssl
import urllib.request
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from urllib.parse import urlsplit

import aiohttp
import psutil
from aiohttp import web

from harness_lab.adapters.proxy.command.relay import Relay
from harness_lab.adapters.proxy.command.routing import ORIGIN_HEADER, Routing
from harness_lab.adapters.proxy.delivery import Delivery
from harness_lab.adapters.proxy.serving import forward, upstream_session
from harness_lab.adapters.proxy.taping import Taping
from harness_lab.adapters.proxy.upstream import passed_on
from harness_lab.chat.recording.events import origin_of
from harness_lab.chat.wire.routes import api_at
from harness_lab.recorder.calls import HttpCall


class Forwarding(Relay):
    """Where the upstream cannot be reached, the client's connection is closed."""

    def __init__(self, routing: Routing, taping: Taping) -> None:
        super().__init__(routing, taping)
        self._answered: set[str] = set()

    @asynccontextmanager
    async def serving(self, listener: socket.socket) -> AsyncIterator[None]:
        async with upstream_session(_trust()) as self._session, super().serving(listener):
            yield

    async def _answer(self, call: HttpCall, delivery: Delivery) -> web.StreamResponse:
        headers = passed_on(call.headers.items(), ORIGIN_HEADER, "accept-encoding")
        # Node's own calls would not have used a proxy.
        proxy = None if ORIGIN_HEADER in call.headers else _users_proxy(call.url)
        request = call.method, call.url, headers, call.body or None
        try:
            with self._taping.tap(call) as tap:
                upstream = await forward(self._session, *request, decode=True, proxy=proxy)
                async with upstream:
                    self._note_if_own(origin_of(call.url))
                    if call.method != "POST" or api_at(call.url) is None:
                        return await delivery.untouched(upstream, tap)
                    as_array = ":streamGenerateContent" in call.url
                    reply = await delivery.receive(upstream, tap, hold=False, as_array=as_array)
        except aiohttp.ClientError:
            return delivery.hang_up()
        return await delivery.finish(reply)

    def _note_if_own(self, origin: str) -> None:
        """A call to a server that the command runs itself is no call to the world."""
        host, _, port = origin.partition(":")
        if host == "localhost" and port and origin not in self._answered:
            self._answered.add(origin)
            if int(port) in _ports_of_the_command():
                self._taping.events.note("port", port=int(port))

    async def _tunnel(
        self, address: str, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        target = urlsplit(f"//{address}")
        far_reader, far_writer = await asyncio.open_connection(target.hostname, target.port)
        writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
        await asyncio.gather(_copy(reader, far_writer), _copy(far_reader, writer))


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        while data := await reader.read(1 << 16):
            writer.write(data)
            await writer.drain()
    finally:
        writer.close()


def _trust() -> ssl.SSLContext:
    """A certificate that the program would accept must do for us. Node ignores a bad file too."""
    context = ssl.create_default_context()
    for name in ("NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        with suppress(KeyError, OSError):
            context.load_verify_locations(os.environ[name])
    return context


def _users_proxy(url: str) -> str | None:
    address = urlsplit(url)
    if origin_of(url).partition(":")[0] == "localhost":
        return None
    proxy = urllib.request.getproxies().get(address.scheme)
    return None if not proxy or urllib.request.proxy_bypass(address.netloc) else proxy


def _ports_of_the_command() -> set[int]:
    ports: set[int] = set()
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            # psutil 6 renamed it.
            sockets = (getattr(process, "net_connections", None) or process.connections)("tcp")
            ports |= {each.laddr.port for each in sockets if each.status == psutil.CONN_LISTEN}
    return ports
