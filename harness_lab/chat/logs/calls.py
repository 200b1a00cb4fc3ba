"""A recorded call of a model, a tool or an agent: what every span convention is read into."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from harness_lab.chat.logs.spans import Span
from harness_lab.chat.model import RawMessage
from harness_lab.core.records.step_name import tool_step

Kind = Literal["model", "tool", "agent", "workflow"]


@dataclass(slots=True, eq=False)
class RecordedCall:
    """A call of a model, a tool or an agent, as a span recorded it.

    None stands for what was not recorded.
    """

    kind: Kind
    span: Span
    convention: str = ""
    # The type and the message of what it raised.
    error: tuple[str, str] | None = None
    # What to set so that the instrumentation records content.
    content_hint: str | None = None
    unknown: list[str] = field(default_factory=list)

    # Of a model call. `keys` has `tools`, the settings, and whatever else was kept beside them.
    request: list[RawMessage] | None = None
    reply: RawMessage | None = None
    keys: dict[str, Any] = field(default_factory=dict)
    response_id: Any = None
    # Whether the server put earlier turns before the request.
    is_continuation: bool | None = None

    # Of a tool call.
    tool: Any = None
    call_id: Any = None
    arguments: Any = None
    result: str | None = None

    @property
    def step(self) -> str:
        """The name of the step that it stands for."""
        return tool_step(str(self.tool)) if self.kind == "tool" else self.kind


@dataclass(frozen=True, slots=True)
class Convention:
    """What a file in `conventions/` declares. `read` gives None for a span that is not its own."""

    name: str
    read: Callable[[Span], RecordedCall | None]
    rank: int = 0
