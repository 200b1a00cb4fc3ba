"""Answers the processes of a replayed command. `recorder/replaying.py` is the other end."""

import json
import selectors
import socket
import struct
import threading
import time
from collections.abc import Collection, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from harness_lab.adapters.replay.live import Live, forwarded
from harness_lab.adapters.replay.matching import Match, Matcher, Request
from harness_lab.adapters.replay.ordering import LOOK_AGAIN_SECONDS, Order, Waiting
from harness_lab.chat.events import error_body
from harness_lab.chat.recording.events import Http, Recording, origin_of
from harness_lab.core.values.describe import brief
from harness_lab.recorder.calls import HttpReply

_CREDENTIALS = struct.Struct("3i")
_BACKLOG = 1024
_CHUNK = 1 << 20
_TICK_SECONDS = LOOK_AGAIN_SECONDS / 4


@dataclass(eq=False)
class _Link:
    """One call. The program closes it when the call is over."""

    socket: socket.socket
    received: bytes = b""
    to_send: bytes = b""
    call: Waiting | None = None


class _Asked(NamedTuple):
    link: _Link
    request: Request
    match: Match


class Replayer:
    """`paced` are the runs whose replies take as long as they did. `matches` is by request."""

    def __init__(
        self,
        recording: Recording,
        matcher: Matcher,
        paced: Collection[str | None] = (),
        live: Live | None = None,
    ) -> None:
        self.matches: list[Match] = []
        self._matcher, self._order = matcher, Order(recording)
        self._paced, self._live = paced, live
        self._asked: dict[Waiting, _Asked] = {}
        self._forwarded: dict[_Link, Future[HttpReply | Exception]] = {}
        self._selector = selectors.DefaultSelector()
        self._failure: BaseException | None = None

    @contextmanager
    def serving(self, address: Path) -> Iterator[None]:
        stop, stopper = socket.socketpair()
        with socket.socket(socket.AF_UNIX) as listener, stop, self._selector:
            listener.bind(str(address))
            listener.listen(_BACKLOG)
            self._selector.register(listener, selectors.EVENT_READ)
            self._selector.register(stop, selectors.EVENT_READ)
            thread = threading.Thread(target=self._serve, args=(listener, stop), daemon=True)
            thread.start()
            try:
                yield
            finally:
                stopper.close()
                thread.join()
        if self._failure is not None:
            raise self._failure

    def _serve(self, listener: socket.socket, stop: socket.socket) -> None:
        try:
            while True:
                is_anyone_waiting = self._order.is_anyone_waiting or self._forwarded
                for key, events in self._selector.select(
                    _TICK_SECONDS if is_anyone_waiting else None
                ):
                    if key.fileobj is stop:
                        return
                    if key.fileobj is listener:
                        self._accept(listener)
                    elif events & selectors.EVENT_READ:
                        self._read(key.data)
                    else:
                        self._write(key.data)
                self._send_what_is_due()
        except Exception as error:
            self._failure = error
        finally:
            # The program must not wait for us any more.
            listener.close()
            for key in list(self._selector.get_map().values()):
                if key.data is not None:
                    key.data.socket.close()

    def _accept(self, listener: socket.socket) -> None:
        link = _Link(listener.accept()[0])
        link.socket.setblocking(False)
        self._selector.register(link.socket, selectors.EVENT_READ, link)
        self._read(link)

    def _send_what_is_due(self) -> None:
        for call in self._order.due(time.monotonic()):
            link, request, match = self._asked[call]
            self._send(link, self._reply_for(request, match))
        for link in [link for link, reply in self._forwarded.items() if reply.done()]:
            self._send(link, _as_sent(self._forwarded.pop(link).result()))

    def _read(self, link: _Link) -> None:
        try:
            data = link.socket.recv(_CHUNK)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        if not data:
            self._selector.unregister(link.socket)
            link.socket.close()
            self._forwarded.pop(link, None)
            if link.call is not None:
                self._order.leaves(link.call)
                del self._asked[link.call]
            return
        link.received += data
        line, has_head, body = link.received.partition(b"\n")
        if has_head and len(body) >= (head := json.loads(line))["size"]:
            self._take(link, head, body)

    def _take(self, link: _Link, head: dict[str, Any], body: bytes) -> None:
        request = Request(head["method"], head["url"], body, head["test"] or None)
        if head["in_process"] and not head["is_model"]:
            return self._send(link, _line(goes_out=True))
        match = self._matcher.match(request)
        recorded = match.recorded
        is_local = origin_of(request.url).partition(":")[0] == "localhost" and not head["is_model"]
        if recorded.own if recorded else is_local:
            return self._send(link, _line(goes_out=True, marks={"own": recorded is not None}))
        if head["is_model"] and self._live and self._live.takes(request, match):
            if recorded is not None:
                self._order.passes_over(recorded)
            self._forwarded[link] = forwarded(request, head["headers"])
            return self._send(link, _line(waits=True))
        marks = {"served": str(len(self.matches))}
        self.matches.append(match)
        now, twin = time.monotonic(), None if match.is_extra else recorded
        link.call = Waiting(twin, _process_of(link.socket, head), head["is_async"], now)
        if twin is not None and twin.run in self._paced and not twin.cancelled:
            link.call.not_before = now + link.call.took
        self._asked[link.call] = _Asked(link, request, match)
        if self._order.arrives(link.call):
            return self._send(link, _line(marks=marks) + self._reply_for(request, match))
        return self._send(link, _line(marks=marks, waits=True))

    def _reply_for(self, request: Request, match: Match) -> bytes:
        recorded, renaming = match.recorded, self._matcher.renaming
        if (recorded := self._matcher.answer_in(recorded, match)) is None:
            text = miss_text(match, self._matcher.nearest_request(request))
            body = json.dumps(error_body("replay_miss", text)).encode()
            return _as_sent(HttpReply(404, {"content-type": "application/json"}, body))
        if recorded.status is None:
            return _line(error=recorded.error)
        body = renaming.reply_of(recorded)
        if renaming.is_stale(recorded, body):
            match.doubt = "a reply quotes an id of the recording, and its form cannot be rewritten"
        headers = {name: renaming.as_now(value) for name, value in recorded.headers.items()}
        return _as_sent(HttpReply(recorded.status, headers, body, whole=not recorded.error))

    def _send(self, link: _Link, data: bytes) -> None:
        link.to_send += data
        self._write(link)

    def _write(self, link: _Link) -> None:
        """It never blocks: the program may be asking for another reply before it reads this one."""
        with suppress(OSError):
            link.to_send = link.to_send[link.socket.send(link.to_send) :]
        wanted = selectors.EVENT_READ | (selectors.EVENT_WRITE if link.to_send else 0)
        self._selector.modify(link.socket, wanted, link)


def miss_text(match: Match, nearest: Http | None) -> str:
    text = f"harness-lab replay: {match.doubt}."
    if nearest is None:
        return text
    return f"{text} The nearest recorded request is to {nearest.url}: {brief(nearest.sent, 400)}"


def _as_sent(reply: HttpReply | Exception) -> bytes:
    if isinstance(reply, Exception):
        return _line(error=type(reply).__name__)
    size, breaks = len(reply.body), not reply.whole
    return _line(status=reply.status, headers=reply.headers, size=size, breaks=breaks) + reply.body


def _line(**fields: Any) -> bytes:
    return json.dumps(fields).encode() + b"\n"


def _process_of(link: socket.socket, head: dict[str, Any]) -> int:
    """Its id here, which in containment is not the one that it knows."""
    if not hasattr(socket, "SO_PEERCRED"):
        return int(head["process"])
    peer = link.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    process, _user, _group = _CREDENTIALS.unpack(peer)
    return int(process)
