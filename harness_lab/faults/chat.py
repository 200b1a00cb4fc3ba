"""Finds the calls and results in a message list, by address, so that operators can edit them.

Reads the OpenAI and Anthropic shapes, as dicts or as objects, and LangChain's messages.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from harness_lab.values.parts import fields_of
from harness_lab.values.paths import Path

_LANGCHAIN_ROLES = {"human": "user", "ai": "assistant", "system": "system", "tool": "tool"}


class Entry(NamedTuple):
    """A tool call or a tool result. `within` leads to it from its message."""

    message: int
    within: Path
    id_field: str
    id: Any

    @property
    def path(self) -> Path:
        return (self.message, *self.within)


def field(record: Any, name: str) -> Any:
    return (record if type(record) is dict else fields_of(record) or {}).get(name)


def role_of(message: Any) -> str | None:
    role = field(message, "role")
    if isinstance(role, str):
        return role
    kind = field(message, "type")
    return _LANGCHAIN_ROLES.get(kind) if isinstance(kind, str) else None


def is_message_list(part: Any) -> bool:
    if type(part) not in (list, tuple) or not part:
        return False
    return all(role_of(m) in _ROLES for m in part) and any(map(_has_content, part))


_ROLES = ("system", "developer", "user", "assistant", "tool", "function")


def _has_content(message: Any) -> bool:
    return any(field(message, name) is not None for name in ("content", "tool_calls"))


def calls_in(messages: Sequence[Any]) -> Iterator[Entry]:
    for at, message in enumerate(messages):
        if role_of(message) != "assistant":
            continue
        if isinstance(calls := field(message, "tool_calls"), list) and calls:
            for position, call in enumerate(calls):
                yield Entry(at, ("tool_calls", position), "id", field(call, "id"))
        else:
            yield from _blocks(at, message, "tool_use", "id")


def results_in(messages: Sequence[Any]) -> Iterator[Entry]:
    for at, message in enumerate(messages):
        if role_of(message) == "tool":
            yield Entry(at, (), "tool_call_id", field(message, "tool_call_id"))
        else:
            yield from _blocks(at, message, "tool_result", "tool_use_id")


def _blocks(at: int, message: Any, kind: str, id_field: str) -> Iterator[Entry]:
    if isinstance(content := field(message, "content"), list):
        for position, block in enumerate(content):
            if field(block, "type") == kind:
                yield Entry(at, ("content", position), id_field, field(block, id_field))


def pairs_in(messages: Sequence[Any]) -> list[tuple[Entry, Entry]]:
    """Each result with the latest call before it that has its id."""
    latest: dict[str, Entry] = {}
    pairs = []
    entries = [(call, True) for call in calls_in(messages)]
    entries += [(result, False) for result in results_in(messages)]
    for entry, is_call in sorted(entries, key=lambda pair: pair[0].message):
        if not isinstance(entry.id, str):
            continue
        if is_call:
            latest[entry.id] = entry
        elif entry.id in latest:
            pairs.append((latest[entry.id], entry))
    return pairs
