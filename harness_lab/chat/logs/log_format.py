"""What a file in `formats/` declares, and what it reads a log into."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from harness_lab.chat.logs.failures import Crash
from harness_lab.chat.logs.genai import AgentRun
from harness_lab.chat.model import RawMessage


class LoggedChat(NamedTuple):
    """Messages in the normal form, and the other keys of the object that held them.

    `unknown` names each block or call that could not be read, as often as it occurs. `read_as`
    says more exactly than the format's name what was read. `crashes` are the model calls that
    failed. `is_exact` says that the source keeps every call and result, as a request's body does.
    """

    messages: list[RawMessage]
    metadata: dict[str, Any]
    unknown: Sequence[str] = ()
    read_as: str | None = None
    crashes: Sequence[Crash] = ()
    is_exact: bool = False


class LogEntry(NamedTuple):
    """One JSON value of a log. `place` names its file and line, for an error."""

    value: Any
    place: str


@dataclass(frozen=True, slots=True, kw_only=True)
class LogFormat:
    """One way to write runs as JSON. A list that no format recognizes is offered item by item.

    `scope` says how far one run may be spread, and so what `read` gets at once: one entry, which
    lets the log be a stream, or all that `recognizes` took from one file or from the whole log.
    Formats are asked in the order of their `rank`, so one that takes much should have a high one.
    """

    name: str
    recognizes: Callable[[Any], bool]
    read: Callable[[Sequence[LogEntry]], Iterable[LoggedChat | AgentRun]]
    scope: Literal["entry", "file", "log"] = "log"
    rank: int = 0
