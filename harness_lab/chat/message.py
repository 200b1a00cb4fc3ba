"""`Message`: one message of a chat, in any dialect, read once."""

from dataclasses import dataclass
from typing import Any

from harness_lab.chat.messages import calls_in, message_text, results_in, role_of
from harness_lab.chat.model import ToolCall, ToolResult
from harness_lab.core.values.lazy import cached_property
from harness_lab.core.values.plain import text_key


@dataclass(frozen=True, eq=False)
class Message:
    """What a message says, whatever its dialect. Two that say the same are equal.

    role: `system`, `user`, `assistant` or `tool`. One that brings results has the role `tool`.
    text: its words, or else those of its results.
    raw: the dict or object that it was read from. Users' checks and operators see that.
    """

    raw: Any
    role: str
    text: str
    calls: tuple[ToolCall, ...] = ()
    results: tuple[ToolResult, ...] = ()

    @classmethod
    def of(cls, raw: Any) -> "Message":
        if results := results_in(raw):
            texts = (str(result.content) for result in results)
            return cls(raw, "tool", "\n".join(texts), (), tuple(results))
        role = str(role_of(raw)).replace("developer", "system")
        return cls(raw, role, message_text(raw), tuple(calls_in(raw)))

    @cached_property
    def ids(self) -> tuple[str, ...]:
        """Those of its calls, or of the calls that it answers."""
        ids = [result.call_id for result in self.results] or [call.id for call in self.calls]
        return tuple(map(str, ids))

    @cached_property
    def asks(self) -> tuple[tuple[str, str], ...]:
        """Each call's tool and arguments, however these were written."""
        return tuple(
            (str(call.name), text_key(call.parsed() or call.arguments or "{}"))
            for call in self.calls
        )

    @property
    def is_user_turn(self) -> bool:
        """Anthropic sends results in the user's role. Those alone are no turn of the user's."""
        if not self.results:
            return self.role == "user"
        return role_of(self.raw) == "user" and bool(message_text(self.raw))

    @property
    def shown(self) -> str:
        return self.text or ", ".join(f"{name}({arguments})" for name, arguments in self.asks)

    @cached_property
    def _hash(self) -> int:
        return hash((self.role, self.text, self.ids))

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Message) or self._hash != other._hash:
            return False
        said_alike = (self.role, self.text, self.ids) == (other.role, other.text, other.ids)
        return said_alike and (self.calls == other.calls or self.asks == other.asks)

    def __repr__(self) -> str:
        return f"{self.role}: {self.text[:24] or ', '.join(self.ids)}"
