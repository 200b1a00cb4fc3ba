"""The addresses of the calls and results in a message list, so that operators can edit them."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from harness_lab.chat.messages import field, read_call, role_of
from harness_lab.values.paths import Path

_ROLES = ("system", "developer", "user", "assistant", "tool", "function")


class Entry(NamedTuple):
    """A tool call or a tool result. `within` leads to it from its message."""

    message: int
    within: Path
    id: Any
    id_field: str
    content_field: str = "content"

    @property
    def path(self) -> Path:
        return (self.message, *self.within)


def is_message_list(part: Any) -> bool:
    """Rows that merely have a `role`, such as accounts, are not messages."""
    if type(part) not in (list, tuple) or not part or role_of(part[0]) not in _ROLES:
        return False
    return all(map(role_of, part)) and any(field(m, "content") is not None for m in part)


def calls_of(messages: Sequence[Any]) -> Iterator[Entry]:
    for at, message in enumerate(messages):
        if isinstance(calls := field(message, "tool_calls"), list) and calls:
            for position, call in enumerate(calls):
                yield Entry(at, ("tool_calls", position), read_call(call).id, "id")
        elif field(message, "type") == "function_call":
            yield Entry(at, (), field(message, "call_id"), "call_id")
        else:
            yield from _blocks(at, message, "tool_use", "id")


def results_of(messages: Sequence[Any]) -> Iterator[Entry]:
    for at, message in enumerate(messages):
        if role_of(message) != "tool":
            yield from _blocks(at, message, "tool_result", "tool_use_id")
        elif field(message, "type") == "function_call_output":
            yield Entry(at, (), field(message, "call_id"), "call_id", "output")
        else:
            yield Entry(at, (), field(message, "tool_call_id"), "tool_call_id")


def _blocks(at: int, message: Any, kind: str, id_field: str) -> Iterator[Entry]:
    if isinstance(content := field(message, "content"), list):
        for position, block in enumerate(content):
            if field(block, "type") == kind:
                yield Entry(at, ("content", position), field(block, id_field), id_field)


def pairs_of(messages: Sequence[Any]) -> list[tuple[Entry, Entry]]:
    """Each result with the latest call before it that has its id."""
    latest: dict[str, Entry] = {}
    pairs = []
    entries = [(call, True) for call in calls_of(messages)]
    entries += [(result, False) for result in results_of(messages)]
    for entry, is_call in sorted(entries, key=lambda pair: pair[0].message):
        if not isinstance(entry.id, str):
            continue
        if is_call:
            latest[entry.id] = entry
        elif entry.id in latest:
            pairs.append((latest[entry.id], entry))
    return pairs
