"""Stands between an MCP client and its server on stdio. Only `tools/call` is looked into.

A client starts this once for each session, so it imports little.
"""

import asyncio
import json
import os
import signal
import threading
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from harness_lab.chat.events import json_or_text
from harness_lab.chat.wire.mcp_reply import McpReply
from harness_lab.core.errors import UsageError

Fetch = Callable[[], Awaitable[McpReply]]
# Takes the call's `params` and a way to put it to the server; gives the reply for the client.
Judge = Callable[[dict[str, Any], Fetch], Awaitable[McpReply]]

LONGEST_LINE = 256 << 20
# Seconds to wait for calls that are on their way when one side closes.
_GRACE = 1.0


@dataclass
class _Call:
    task: "asyncio.Task[None]"
    forwarded: asyncio.Event = field(default_factory=asyncio.Event)
    answer: "asyncio.Future[bytes]" = field(default_factory=asyncio.Future)
    noise: list[str] = field(default_factory=list)


async def wrap(command: Sequence[str], judge: Judge) -> int:
    """Serves until the server ends, and gives its exit code."""
    pipe = asyncio.subprocess.PIPE
    try:
        server = await asyncio.create_subprocess_exec(
            *command, stdin=pipe, stdout=pipe, limit=LONGEST_LINE
        )
    except OSError as error:
        raise UsageError(f"cannot start {command[0]}: {error.strerror}") from None
    with on_termination(lambda: _terminate(server)):
        try:
            await _Session(server, judge).serve()
        except BaseException:
            _terminate(server)
            raise
        finally:
            code = await server.wait()
    return code if code >= 0 else 128 - code


@contextmanager
def on_termination(action: Callable[[], object]) -> Iterator[None]:
    """Inside the block, SIGTERM runs `action` on this loop. Then the earlier handler is back."""
    loop = asyncio.get_running_loop()
    earlier = signal.signal(signal.SIGTERM, lambda *_: loop.call_soon_threadsafe(action))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL if earlier is None else earlier)


def _terminate(server: asyncio.subprocess.Process) -> None:
    with suppress(ProcessLookupError):
        server.terminate()


class _Session:
    def __init__(self, server: Any, judge: Judge) -> None:
        self._to_server: asyncio.StreamWriter = server.stdin
        self._from_server: asyncio.StreamReader = server.stdout
        self._judge = judge
        self._calls: dict[str, _Call] = {}
        self._listings: set[str] = set()
        self._schemas: dict[str, Any] = {}

    async def serve(self) -> None:
        reading = asyncio.create_task(self._read_client())
        try:
            while line := await self._from_server.readline():
                self._on_server_line(line)
        except ValueError:
            raise UsageError(
                f"the server printed a line of over {LONGEST_LINE >> 20} MiB"
            ) from None
        finally:
            reading.cancel()
        for call in self._calls.values():
            if not call.answer.done():
                call.answer.set_result(b"")
        if self._calls:
            await asyncio.wait([call.task for call in self._calls.values()], timeout=_GRACE)

    async def _read_client(self) -> None:
        lines = _stdin_lines()
        while line := await lines.get():
            self._on_client_line(line)
            # Lets a call go to the server before the line that follows it.
            await asyncio.sleep(0)
        with suppress(TimeoutError):
            async with asyncio.timeout(_GRACE):
                for call in list(self._calls.values()):
                    await call.forwarded.wait()
        self._to_server.close()

    def _on_client_line(self, line: bytes) -> None:
        message = _message_in(line) or {}
        method, params, key = message.get("method"), message.get("params"), _key(message.get("id"))
        params = params if isinstance(params, dict) else {}
        if method == "tools/call" and "id" in message:
            self._calls[key] = _Call(asyncio.create_task(self._call(message, params, line)))
            return
        if method == "tools/list":
            self._listings.add(key)
        elif method == "notifications/cancelled" and (
            call := self._calls.get(_key(params.get("requestId")))
        ):
            call.task.cancel()
        self._to_server.write(line)

    def _on_server_line(self, line: bytes) -> None:
        message = _message_in(line)
        if message is None:
            waiting = (c for c in self._calls.values() if c.forwarded.is_set())
            if line.strip() and (call := next((c for c in waiting if not c.answer.done()), None)):
                call.noise.append(line.decode(errors="replace").rstrip())
        elif "method" not in message:
            key = _key(message.get("id"))
            if key in self._calls and not self._calls[key].answer.done():
                self._calls[key].answer.set_result(line)
                return
            if key in self._listings:
                self._listings.remove(key)
                self._note_schemas(message)
        _print(line)

    def _note_schemas(self, listing: dict[str, Any]) -> None:
        with suppress(KeyError, TypeError, AttributeError):
            tools = listing["result"]["tools"]
            self._schemas.update((tool["name"], tool.get("outputSchema")) for tool in tools)

    async def _call(self, request: dict[str, Any], params: dict[str, Any], line: bytes) -> None:
        key = _key(request["id"])
        call, fetched = self._calls[key], None

        async def fetch() -> McpReply:
            nonlocal fetched
            self._to_server.write(line)
            call.forwarded.set()
            if (response := _message_in(await call.answer)) is None:
                raise EOFError("the server ended without a reply")
            schema = self._schemas.get(str(params.get("name")))
            fetched = McpReply(
                response.get("result"), response.get("error"), tuple(call.noise), schema
            )
            return fetched

        try:
            reply = await self._judge(params, fetch)
            noise = "".join(f"{text}\n" for text in reply.noise[len(call.noise) :])
            as_it_came = reply == fetched
            _print(call.answer.result() if as_it_came else noise.encode() + _line(request, reply))
        except EOFError:
            pass  # The client sees the pipe close, as it would with no wrapper.
        finally:
            call.forwarded.set()
            del self._calls[key]


def _line(request: dict[str, Any], reply: McpReply) -> bytes:
    outcome = {"result": reply.result} if reply.error is None else {"error": reply.error}
    return json.dumps({"jsonrpc": "2.0", "id": request["id"], **outcome}).encode() + b"\n"


def _message_in(line: bytes) -> dict[str, Any] | None:
    message = json_or_text(line.decode(errors="replace"))
    return message if isinstance(message, dict) and "jsonrpc" in message else None


def _key(request_id: Any) -> str:
    return json.dumps(request_id)


def _print(line: bytes) -> None:
    with suppress(BrokenPipeError), open(1, "wb", closefd=False) as stdout:
        stdout.write(line)


def _stdin_lines() -> "asyncio.Queue[bytes]":
    """Read on a thread, which works for a pipe and a file alike. An empty line is the end."""
    lines: asyncio.Queue[bytes] = asyncio.Queue()
    loop = asyncio.get_running_loop()

    def read() -> None:
        # Not `sys.stdin`: Python cannot shut down while a thread holds that one's lock.
        with suppress(RuntimeError), open(os.dup(0), "rb") as stdin:
            for line in stdin:
                loop.call_soon_threadsafe(lines.put_nowait, line)
            loop.call_soon_threadsafe(lines.put_nowait, b"")

    threading.Thread(target=read, daemon=True).start()
    return lines
