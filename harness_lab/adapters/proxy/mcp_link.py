"""The link between a wrapper, which the MCP client starts, and the bench's process.

Each tool call is one connection on loopback, with one JSON value to a line:

    wrapper: the call's params
    bench:   "fetch", unless it answers by itself
    wrapper: the server's reply, or null if the server ended
    bench:   the reply for the client

Run as `python -m harness_lab.adapters.proxy.mcp_link PORT COMMAND...`, this is the wrapper.
"""

import asyncio
import json
import sys
from contextlib import closing
from dataclasses import asdict
from functools import partial
from typing import Any

from harness_lab.adapters.proxy.mcp_wrapper import LONGEST_LINE, Fetch, wrap
from harness_lab.chat.wire.mcp_reply import McpReply
from harness_lab.core.errors import UsageError

LOOPBACK = "127.0.0.1"
FETCH = "fetch"


def send(writer: asyncio.StreamWriter, value: Any) -> None:
    plain = asdict(value) if isinstance(value, McpReply) else value
    writer.write(json.dumps(plain).encode() + b"\n")


async def receive(reader: asyncio.StreamReader) -> Any:
    """Raises EOFError where the other side has gone."""
    return json.loads(await reader.readuntil())


def reply_from(fields: dict[str, Any] | None) -> McpReply:
    if fields is None:
        raise EOFError("the server ended without a reply")
    return McpReply(**{**fields, "noise": tuple(fields["noise"])})


async def _ask_the_bench(port: int, params: dict[str, Any], fetch: Fetch) -> McpReply:
    async def relay() -> None:
        try:
            send(writer, await fetch())
        except EOFError:
            send(writer, None)

    try:
        reader, writer = await asyncio.open_connection(LOOPBACK, port, limit=LONGEST_LINE)
    except OSError:
        reason = "harness-lab proxy: the `with` block that made this command has ended"
        return McpReply(error={"code": -32603, "message": reason})
    with closing(writer):
        send(writer, params)
        if (answer := await receive(reader)) != FETCH:
            return reply_from(answer)
        # The bench may answer first, when the step times out.
        relaying = asyncio.create_task(relay())
        try:
            return reply_from(await receive(reader))
        finally:
            relaying.cancel()


if __name__ == "__main__":
    try:
        sys.exit(asyncio.run(wrap(sys.argv[2:], partial(_ask_the_bench, int(sys.argv[1])))))
    except UsageError as error:
        sys.exit(f"harness-lab: {error}")
