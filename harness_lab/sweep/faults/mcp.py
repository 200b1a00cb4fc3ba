"""Operators that act on an MCP reply."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from harness_lab.chat.wire.mcp_reply import McpReply
from harness_lab.core.values.parts import children_of, replace_part, walk
from harness_lab.core.values.paths import Path
from harness_lab.sweep.faults.model import Example, FaultContext, Operator
from harness_lab.sweep.faults.wire_sites import is_mcp_reply, never


def _tool_error(_: Any, context: FaultContext) -> McpReply:
    content = [{"type": "text", "text": "Error executing tool: connection refused"}]
    # Clients of earlier revisions ignore `resultType`.
    return McpReply({"content": content, "isError": True, "resultType": "complete"})


def _rpc_error(_: Any, context: FaultContext) -> McpReply:
    return McpReply(error={"code": -32603, "message": "Internal error"})


def _first_block_only(reply: McpReply, context: FaultContext) -> McpReply:
    return reply.with_fields(content=reply.blocks[:1]) if reply.blocks else reply


def _drop_structured(reply: McpReply, context: FaultContext) -> McpReply:
    return reply.without("structuredContent")


def _leaves(value: Any, context: FaultContext) -> list[tuple[Path, Any]]:
    leaves = [(path, part) for path, part in walk(value) if not children_of(part)]
    context.rng.shuffle(leaves)
    return leaves


def _retyped(value: Any, context: FaultContext) -> Iterator[Any]:
    for path, part in _leaves(value, context):
        yield replace_part(value, path, [part] if isinstance(part, str) else str(part))
    yield {}


def _break_schema(reply: McpReply, context: FaultContext) -> McpReply:
    from harness_lab.checks.rules.schema import Schema

    if reply.structured is None:
        return reply
    # A client that has not yet listed the tools has shown the wrapper no schema.
    schema = None if reply.output_schema is None else Schema(reply.output_schema)
    for candidate in _retyped(reply.structured, context):
        if schema is None or schema.objection(candidate):
            return reply.with_fields(structuredContent=candidate)
    return reply


def _stdout_noise(reply: McpReply, context: FaultContext) -> McpReply:
    return replace(reply, noise=(*reply.noise, "DEBUG handling the request"))


def _clear_error(reply: McpReply, context: FaultContext) -> McpReply:
    return reply.with_fields(isError=False) if reply.is_error else reply


def _parts_disagree(reply: McpReply, context: FaultContext) -> McpReply:
    for path, part in _leaves(reply.structured, context) if reply.text else ():
        if (other := _another(part)) != part:
            return reply.with_fields(structuredContent=replace_part(reply.structured, path, other))
    return reply


def _another(value: Any) -> Any:
    if isinstance(value, bool):
        return not value
    if isinstance(value, str):
        return value[:-1]
    return value + 1 if isinstance(value, int | float) else value


_RESULT = {
    "content": [{"type": "text", "text": "3"}, {"type": "text", "text": "5"}],
    "structuredContent": {"result": [3, 5]},
}
_FAILED = {"content": [{"type": "text", "text": "No such order"}], "isError": True}

_on_reply = partial(
    Operator,
    acts_on=lambda reply: isinstance(reply, McpReply) and reply.is_complete,
    fits_step=is_mcp_reply,
    family="MCP reply",
    example=Example(McpReply(_RESULT)),
    whole=True,
)
# The server never gets the call.
_instead = partial(_on_reply, skips_body=True)

OPERATORS: tuple[Operator, ...] = (
    _instead("mcp_tool_error", "crash", _tool_error, "Answers with a result that has isError"),
    _instead("mcp_rpc_error", "crash", _rpc_error, "Answers with a JSON-RPC error"),
    _instead("mcp_no_reply", "crash", never, "Never answers the call", by_request=True),
    _on_reply("mcp_first_block_only", "missing", _first_block_only, "Keeps one content block"),
    _on_reply("mcp_drop_structured", "missing", _drop_structured, "Drops structuredContent"),
    _on_reply("mcp_break_schema", "malformed", _break_schema, "Breaks the tool's outputSchema"),
    _on_reply("mcp_stdout_noise", "malformed", _stdout_noise, "Prints a log line to stdout"),
    _on_reply(
        "mcp_clear_error",
        "corrupt",
        _clear_error,
        "Reports a failure as a success",
        example=Example(McpReply(_FAILED)),
    ),
    _on_reply(
        "mcp_parts_disagree", "corrupt", _parts_disagree, "Changes structuredContent, not the text"
    ),
)
