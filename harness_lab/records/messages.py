"""The shape of chat messages."""

from typing import Any

Message = dict[str, Any]

INSTRUCTION_ROLES = ("system", "developer")


def text_of(content: Any) -> str:
    """The text of a message's content, whether a string or a list of parts."""
    if isinstance(content, list):
        return "".join(text_of(p.get("text") if isinstance(p, dict) else p) for p in content)
    return content if isinstance(content, str) else ""
