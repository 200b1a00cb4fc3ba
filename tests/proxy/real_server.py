"""A server made with the MCP SDK."""

import os

from mcp.server.mcpserver import Context, MCPServer
from pydantic import BaseModel

server = MCPServer("shop")


class Order(BaseModel):
    item: str
    total: float


@server.tool()
def order(number: int) -> Order:
    return Order(item="ink", total=4.5)


@server.tool()
def counts() -> list[int]:
    return [3, 5, 8]


@server.tool()
async def echo(text: str, context: Context) -> str:
    await context.report_progress(1, 2)
    return text + os.environ.get("SUFFIX", "")


server.run()
