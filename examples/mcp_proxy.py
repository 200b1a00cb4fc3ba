"""An MCP client and its server on the bench. This file is both, and runs offline.

python examples/mcp_proxy.py
harness-lab sweep examples/mcp_proxy.py --modes bare,contract
"""

import sys

from mcp import Client, StdioServerParameters
from mcp.server.mcpserver import MCPServer

import harness_lab as hl

server = MCPServer("shop")


@server.tool()
def stock(item: str) -> list[int]:
    """How many there are on each shelf."""
    return {"ink": [3, 5, 8]}[item]


async def count(item):
    with hl.mcp_proxy([sys.executable, __file__, "serve"]) as (program, *arguments):
        async with Client(StdioServerParameters(command=program, args=arguments)) as client:
            await client.list_tools()
            result = await client.call_tool("stock", {"item": item})
    return sum(int(block.text) for block in result.content)


# The server is another process, so the bench must say that its tools are safe to call.
bench = hl.Bench(count, cases=["ink"], allow_effects=True)

if __name__ == "__main__":
    if sys.argv[1:] == ["serve"]:
        server.run()
    else:
        attempt = bench.inject("tool", "mcp_first_block_only")
        print(f"{attempt.clean.output} became {attempt.run.output}: {attempt.trial.outcome}")
        print(attempt.run.diagnosis.message)
