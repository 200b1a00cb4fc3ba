"""Looks from outside at a contained command: what it could not reach, and whether it is at rest."""

import asyncio
import os
import socket
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

_LONGEST_REST = 1.0
_TURNS_TO_TAKE_A_CALL = 16
_LISTENING = "0A"
# The kernel counts these for each network namespace.
_TO_ANOTHER_HOST = ("IpOutNoRoutes", "Ip6OutNoRoutes", "UdpNoPorts", "Udp6NoPorts")
_TO_THIS_HOST = ("TcpAttemptFails",)
_WENT_PAST = (
    "the command tried to reach {} past the proxy, so what it sent is unknown. The proxy sees "
    "the two base URLs, Node's HTTP, and what obeys http_proxy"
)


class Network:
    """That of the child process in which `listener` listens. It can be read once that has ended."""

    def __init__(self, listener: socket.socket, files: ExitStack) -> None:
        inode = str(os.fstat(listener.fileno()).st_ino)
        children = psutil.Process().children()
        self._root = next((p for p in children if inode in _listeners(p.pid).values()), None)
        self._counters = []
        if self._root is not None:
            for path in Path(f"/proc/{self._root.pid}/net").glob("snmp*"):
                with suppress(OSError):
                    self._counters.append(files.enter_context(path.open()))

    def listens_on(self, port: int | None) -> bool:
        return self._root is not None and port in _listeners(self._root.pid)

    def unreached(self) -> str | None:
        """Why a call may have gone past the proxy. To be asked once."""
        counts = _counts([line.split() for file in self._counters for line in file])
        if not counts:
            return "the counters of the command's network could not be read"
        if any(map(counts.get, _TO_ANOTHER_HOST)):
            return _WENT_PAST.format("another host")
        if any(map(counts.get, _TO_THIS_HOST)):
            return _WENT_PAST.format("a port of this machine")
        return None

    async def at_rest(self) -> None:
        """Lets the program finish what the last reply began, so that a race always ends alike."""
        deadline, calm = time.monotonic() + _LONGEST_REST, 0
        with suppress(psutil.Error):
            processes = self._root.children(recursive=True) if self._root else []
            while calm < 2 and time.monotonic() < deadline:
                await asyncio.sleep(0.001)
                for _ in range(_TURNS_TO_TAKE_A_CALL):
                    await asyncio.sleep(0)
                calm = 0 if any(_is_running(each.pid) for each in processes) else calm + 1


def _listeners(process: int) -> dict[int, str]:
    """The inode of each port in its network."""
    found: dict[int, str] = {}
    for name in ("tcp", "tcp6"):
        with suppress(OSError):
            rows = map(str.split, Path(f"/proc/{process}/net/{name}").read_text().splitlines())
            found |= {int(r[1][-4:], 16): r[9] for r in rows if r[3] == _LISTENING}
    return found


def _counts(rows: list[list[str]]) -> dict[str, int]:
    """snmp has a line of names and a line of numbers, and snmp6 one of each to a line."""
    counts = {row[0]: int(row[1]) for row in rows if not row[0].endswith(":")}
    tables = [row for row in rows if row[0].endswith(":")]
    for (group, *names), (_, *numbers) in zip(tables[::2], tables[1::2], strict=True):
        counts |= {group[:-1] + name: int(n) for name, n in zip(names, numbers, strict=True)}
    return counts


def _is_running(process: int) -> bool:
    with suppress(OSError):
        states = Path(f"/proc/{process}/task").glob("*/stat")
        return any(each.read_bytes().rpartition(b")")[2][1:2] in b"RD" for each in states)
    return False
