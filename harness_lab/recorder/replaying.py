"""Asks `harness-lab replay` for the reply to each HTTP call, over a socket of the file system."""

import json
import os
import socket
import sys
import threading
import time
from contextlib import suppress
from typing import Any

from .calls import HttpCall, HttpReply, HungUp, NoAnswer, NoConnection, Send, SendAsync
from .events import TEST_VARIABLE
from .exchanges import Exchanges
from .routes import asks_a_model

_MOST_TURNS_TO_SETTLE = 2000
_TURNS_UNDER_UVLOOP = 50
_SECONDS_FOR_OTHER_THREADS = 0.0003
_CHUNK = 1 << 20


class Replayed:
    """For `calls.interceptors`. The replayer answers in two parts: its choice, and the reply."""

    def __init__(self, address: str, exchanges: Exchanges, call: HttpCall) -> None:
        self._address, self._exchanges, self._call = address, exchanges, call
        self._received = b""

    def answer(self, _send: Send) -> HttpReply | None:
        with self._connected(is_async=False) as link:
            if self._choice(link).get("goes_out"):
                return None
            return self._reply(link)

    async def answer_async(self, _send: SendAsync) -> HttpReply | None:
        asyncio = sys.modules.get("asyncio")
        loop = asyncio._get_running_loop() if asyncio else None
        with self._connected(is_async=loop is not None) as link:
            # It blocks, so that calls reach the replayer in the order in which they were made.
            choice = self._choice(link)
            if choice.get("goes_out"):
                return None
            if asyncio is not None and loop is not None:
                if choice.get("waits"):
                    await self._readable(loop, link)
                    await _settled(asyncio, loop)
                await asyncio.sleep(0)
            return self._reply(link)

    def _connected(self, *, is_async: bool) -> socket.socket:
        """Closing it tells the replayer that the call is over, also where it was cancelled."""
        call, is_model = self._call, asks_a_model(self._call)
        head = {
            "method": call.method,
            "url": call.url,
            "is_model": is_model,
            # For `--live`, which asks the model in the program's name.
            "headers": {str(k): str(v) for k, v in call.headers.items()} if is_model else {},
            "in_process": call.in_process,
            "is_async": is_async,
            "process": os.getpid(),
            "test": os.environ.get(TEST_VARIABLE, "").rpartition(" ")[0],
            "size": len(call.body),
        }
        link = socket.socket(socket.AF_UNIX)
        try:
            link.settimeout(None)
            link.connect(self._address)
            link.sendall(json.dumps(head).encode() + b"\n" + call.body)
        except OSError as error:
            link.close()
            raise NoConnection from error
        return link

    def _choice(self, link: socket.socket) -> dict[str, Any]:
        choice = self._line(link)
        if (event := self._exchanges.open.get(id(self._call))) is not None:
            event.update(choice.get("marks", {}))
        return choice

    async def _readable(self, loop: Any, link: socket.socket) -> None:
        if not self._received:
            link.setblocking(False)
            self._received += await loop.sock_recv(link, _CHUNK)
            link.setblocking(True)

    def _reply(self, link: socket.socket) -> HttpReply:
        head = self._line(link)
        if "status" not in head:
            raise _error_like(str(head["error"]))
        pieces, missing = [self._received], head["size"] - len(self._received)
        while missing > 0:
            pieces.append(_more(link))
            missing -= len(pieces[-1])
        error = ConnectionError() if head.get("breaks") else None
        return HttpReply(head["status"], head["headers"], b"".join(pieces), error=error)

    def _line(self, link: socket.socket) -> dict[str, Any]:
        while b"\n" not in self._received:
            self._received += _more(link)
        line, _, self._received = self._received.partition(b"\n")
        found: dict[str, Any] = json.loads(line)
        return found


def _error_like(recorded: str) -> Exception:
    """Each client has its own classes for these three, and retries each by other rules."""
    if "Timeout" in recorded or recorded == NoAnswer.__name__:
        return NoAnswer()
    return HungUp() if "Disconnected" in recorded or "Protocol" in recorded else NoConnection()


def _more(link: socket.socket) -> bytes:
    if data := link.recv(_CHUNK):
        return data
    raise NoConnection


async def _settled(asyncio: Any, loop: Any) -> None:
    """Lets the program finish what the last reply began, so that a race always ends alike."""
    for turn in range(_MOST_TURNS_TO_SETTLE):
        await asyncio.sleep(0)
        # uvloop does not show what is ready to run.
        if getattr(loop, "_ready", turn < _TURNS_UNDER_UVLOOP):
            continue
        if threading.active_count() == 1 or not _another_thread_runs():
            await asyncio.sleep(0)
            if not getattr(loop, "_ready", False):
                return


def _another_thread_runs() -> bool:
    time.sleep(_SECONDS_FOR_OTHER_THREADS)
    with suppress(OSError):
        own = os.path.basename(os.readlink("/proc/thread-self"))
        for thread in set(os.listdir("/proc/self/task")) - {own}:
            with open(f"/proc/self/task/{thread}/stat", "rb") as file:
                state = file.read().rpartition(b")")[2].split()[0]
            if state in (b"R", b"D"):  # Running, or waiting for the disk.
                return True
    return False
