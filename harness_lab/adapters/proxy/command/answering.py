"""Under `replay`, each call is put to the replayer, as a Python process puts its own."""

import asyncio
import socket
from urllib.parse import urlsplit

from aiohttp import web

from harness_lab.adapters.proxy.command.network import Network
from harness_lab.adapters.proxy.command.relay import Relay
from harness_lab.adapters.proxy.command.routing import ORIGIN_HEADER, Routing
from harness_lab.adapters.proxy.delivery import Delivery
from harness_lab.adapters.proxy.taping import Taping
from harness_lab.adapters.proxy.upstream import passed_on
from harness_lab.recorder.calls import HttpCall, HttpReply, NoAnswer, NoConnection
from harness_lab.recorder.replaying import Replayed
from harness_lab.recorder.routes import asks_a_model


class _Asking(Replayed):
    """The replayer holds back the next reply of a race until `link` is closed."""

    link: socket.socket | None = None

    def _connected(self, *, is_async: bool) -> socket.socket:
        link = super()._connected(is_async=is_async)
        self.link = link.dup()
        return link

    def close(self, *_: object) -> None:
        if self.link is not None:
            self.link.close()


class Answering(Relay):
    """`replayer` is the address of its socket. It has no client, so nothing can go out."""

    def __init__(self, routing: Routing, taping: Taping, replayer: str, network: Network) -> None:
        super().__init__(routing, taping)
        self._replayer, self._network = replayer, network
        self._rests: set[asyncio.Task[None]] = set()

    async def _answer(self, call: HttpCall, delivery: Delivery) -> web.StreamResponse:
        if ORIGIN_HEADER not in call.headers and asks_a_model(call):
            call = call._replace(url=self._routing.as_set_now(call.url))
        call = call._replace(headers=dict(passed_on(call.headers.items(), ORIGIN_HEADER)))
        asking = _Asking(self._replayer, self._taping.exchanges, call)
        try:
            with self._taping.tap(call) as tap:
                tap.tell(reply := await self._recorded_reply(asking, call))
            return await delivery.whole(reply)
        except (NoAnswer, NoConnection):
            return delivery.hang_up()
        finally:
            self._end(asking)

    def _end(self, asking: _Asking) -> None:
        """In a race, a call is over once the program has acted on its reply."""
        if not self._taping.exchanges.open:
            asking.close()
            return
        self._rests.add(rest := asyncio.create_task(self._network.at_rest()))
        rest.add_done_callback(asking.close)
        rest.add_done_callback(self._rests.discard)

    async def _recorded_reply(self, asking: _Asking, call: HttpCall) -> HttpReply:
        if (reply := await asking.answer_async(_unsent)) is not None:
            return reply
        if self._network.listens_on(urlsplit(call.url).port):
            self._taping.events.trouble(
                "the command calls a server of its own through the proxy, which cannot reach it"
            )
        raise NoConnection

    async def _tunnel(
        self, address: str, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        self._taping.events.trouble(f"the proxy cannot read or replay the calls to {address}")
        writer.write(b"HTTP/1.1 502 Not recorded\r\nContent-Length: 0\r\n\r\n")


async def _unsent(_body: bytes) -> HttpReply:
    raise NoConnection
