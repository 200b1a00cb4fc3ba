"""`hl.mcp_proxy`: takes a harness's MCP tool calls from the wire."""

import asyncio
import os
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractContextManager, asynccontextmanager, closing, suppress
from functools import partial
from typing import Any

from harness_lab.adapters.proxy import mcp_link
from harness_lab.adapters.proxy.background import beside_the_run
from harness_lab.adapters.proxy.mcp_link import FETCH, LOOPBACK, receive, reply_from, send
from harness_lab.adapters.proxy.mcp_wrapper import LONGEST_LINE, Fetch
from harness_lab.adapters.proxy.watch import RunEnded, Watching
from harness_lab.chat.wire.mcp_reply import McpReply
from harness_lab.checks.suites.tool import MCP_RESULT
from harness_lab.core.errors import UsageError
from harness_lab.core.records.step import Step
from harness_lab.runtime.layer import declared_layers
from harness_lab.runtime.recorder import Violation
from harness_lab.sweep.faults.wire_sites import on_wire


async def judge_call(
    server: str, watching: Watching, params: dict[str, Any], fetch: Fetch
) -> McpReply:
    async def call_tool(arguments: Any) -> McpReply:
        return await fetch()

    name = f"{server}.{params.get('name')}"
    declared_layers[name] = "tool"
    step = Step("tool", name, on_wire("mcp", call_tool), True, MCP_RESULT, raises=(UsageError,))
    async with watching() as watch:
        try:
            reply: McpReply = await watch.cross(step, params.get("arguments") or {})
        except (RunEnded, Violation) as error:
            return McpReply(error={"code": -32603, "message": f"harness-lab proxy: {error}"})
        return reply


Command = Sequence[str | os.PathLike[str]]


def mcp_proxy(command: Command, *, name: str = "mcp") -> AbstractContextManager[list[str]]:
    """Wraps an MCP server for one `with` block, which gets the command for the client to start.

    Open it inside a bench's entry. Each tool call is then a call of the step `NAME.TOOL`, of the
    tool layer, in that run.

    command: the program that serves MCP on stdio, and its arguments.
    name: tells apart the tools of two servers.
    """
    return beside_the_run(partial(_listening, command, name))


@asynccontextmanager
async def _listening(command: Command, name: str, watching: Watching) -> AsyncIterator[list[str]]:
    if isinstance(command, str | os.PathLike) or not command:
        raise UsageError('mcp_proxy takes a command as a list, as in ["python", "server.py"]')
    calls: set[asyncio.Task[None]] = set()

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        calls.add(task := asyncio.create_task(_serve_call(name, watching, reader, writer)))
        task.add_done_callback(calls.discard)

    async with await asyncio.start_server(accept, LOOPBACK, 0, limit=LONGEST_LINE) as server:
        port = server.sockets[0].getsockname()[1]
        try:
            # -P keeps the harness's own files from shadowing what the wrapper imports.
            yield [sys.executable, "-P", "-m", mcp_link.__name__, str(port), *map(str, command)]
        finally:
            for task in calls:
                task.cancel()
            await asyncio.gather(*calls, return_exceptions=True)


async def _serve_call(
    name: str, watching: Watching, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    async def fetch() -> McpReply:
        send(writer, FETCH)
        try:
            fields: Any = await receive(reader)
        except (EOFError, ConnectionError):
            # The client gave up on the call, which is no fault of the tool's.
            raise asyncio.CancelledError from None
        return reply_from(fields)

    with closing(writer), suppress(EOFError):
        send(writer, await judge_call(name, watching, await receive(reader), fetch))
