"""An MCP tool call as a step."""

from typing import Any

from harness_lab.adapters.proxy.mcp_wrapper import Fetch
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
