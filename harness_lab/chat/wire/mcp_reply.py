"""What an MCP server prints in answer to one `tools/call`."""

from dataclasses import dataclass, replace
from typing import Any

from harness_lab.chat.messages import field, text_of


@dataclass(frozen=True, slots=True)
class McpReply:
    """One of `result` and `error` is set, as in the JSON-RPC response.

    `noise` holds the lines that were no message. `output_schema` is the tool's, where the client
    has listed the tools.
    """

    result: Any = None
    error: Any = None
    noise: tuple[str, ...] = ()
    output_schema: Any = None

    @property
    def is_complete(self) -> bool:
        """False for an error, and for a request for more input or a task that is still running."""
        return (
            isinstance(self.result, dict)
            and self.result.get("resultType", "complete") == "complete"
            and "task" not in self.result
        )

    @property
    def is_error(self) -> bool:
        return bool(field(self.result, "isError"))

    @property
    def blocks(self) -> list[Any]:
        content = field(self.result, "content")
        return content if isinstance(content, list) else []

    @property
    def text(self) -> str:
        return text_of(self.blocks)

    @property
    def structured(self) -> Any:
        return field(self.result, "structuredContent")

    def with_fields(self, **fields: Any) -> "McpReply":
        return replace(self, result={**self.result, **fields})

    def without(self, name: str) -> "McpReply":
        return replace(self, result={k: part for k, part in self.result.items() if k != name})
