"""An MCP tool call as a step."""

from typing import Any

from harness_lab.adapters.proxy.mcp_wrapper import Fetch
from harness_lab.adapters.proxy.watch import RunEnded, Watching, wire_step
from harness_lab.chat.wire.mcp_reply import McpReply
from harness_lab.checks.suites.tool import MCP_RESULT
from harness_lab.runtime.recorder import Violation


async def judge_call(
    server: str, watching: Watching, params: dict[str, Any], fetch: Fetch
) -> McpReply:
    async def call_tool(arguments: Any) -> McpReply:
        return await fetch()

    step = wire_step("mcp", "tool", f"{server}.{params.get('name')}", call_tool, MCP_RESULT)
    async with watching() as watch:
        try:
            reply: McpReply = await watch.cross(step, params.get("arguments") or {})
        except (RunEnded, Violation) as error:
            return McpReply(error={"code": -32603, "message": f"harness-lab proxy: {error}"})
        return reply
