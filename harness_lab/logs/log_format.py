"""What a file in `formats/` declares, and what it reads a log into."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from harness_lab.chat.model import Message
from harness_lab.logs.genai import AgentRun


class Conversation(NamedTuple):
    """Messages in the normal form, and the other keys of the object that held them."""

    messages: list[Message]
    metadata: dict[str, Any]


class LogEntry(NamedTuple):
    """One JSON value of a log. `place` names its file and line, for an error."""

    value: Any
    place: str


@dataclass(frozen=True, slots=True, kw_only=True)
class LogFormat:
    """`read` gets every entry that `recognizes` took, since a run may be spread over several."""

    recognizes: Callable[[Any], bool]
    read: Callable[[Sequence[LogEntry]], Iterable[Conversation | AgentRun]]
