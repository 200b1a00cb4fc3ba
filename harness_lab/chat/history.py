"""`History`: a list of messages, interned when it is read.

Each request of a conversation repeats the one before. All that would otherwise be worked out again
on every turn is kept here, once for the whole conversation.
"""

import threading
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from harness_lab.chat.message import Message
from harness_lab.chat.messages import is_message_list, messages_in, role_of

T = TypeVar("T")

_CONVERSATIONS_AT_ONCE = 8


class _Line:
    """The longest list so far of a conversation, of which each of its histories is a beginning."""

    __slots__ = ("items", "messages", "notes", "with_roles")

    def __init__(self) -> None:
        self.items: list[Any] = []
        self.messages: list[Message] = []
        self.notes: dict[Hashable, Any] = {}
        # How many of its first items are known to be messages.
        self.with_roles = 0

    def takes(self, items: list[Any]) -> bool:
        """Whether one begins with the other. If so, the line grows to hold them all."""
        own, shared = self.items, min(len(items), len(self.items))
        if own[shared - 1] is not items[shared - 1] or own[0] is not items[0]:
            return False
        try:
            if (own if shared == len(own) else own[:shared]) != items[:shared]:
                return False
        except Exception:
            return False  # An array, say, whose `==` is neither true nor false.
        own += items[shared:]
        return True


class _Recent(threading.local):
    def __init__(self) -> None:
        self.lines: deque[_Line] = deque(maxlen=_CONVERSATIONS_AT_ONCE)
        self.histories: deque[History] = deque(maxlen=4)


_recent = _Recent()
# By the id of the item, which its message keeps in use.
_messages: WeakValueDictionary[int, Message] = WeakValueDictionary()


class History:
    """A list of messages in any dialect. `raw` is the list itself."""

    __slots__ = ("_is_interned", "_line", "raw")

    def __init__(self, raw: Sequence[Any], line: _Line | None = None) -> None:
        """Without a `line`, for a list that somebody may change later."""
        self.raw, self._is_interned = raw, line is not None
        self._line = line or _Line()
        if line is None:
            self._line.items += raw

    @classmethod
    def of(cls, raw: Sequence[Any], *, is_frozen: bool = True) -> "History":
        """`is_frozen` says that nobody will change the list, or any of its items."""
        if not (is_frozen and type(raw) is list and raw):
            return cls(raw)
        recent = _recent
        for known in recent.histories:
            if known.raw is raw:
                return known
        line = next((line for line in recent.lines if line.takes(raw)), None)
        if line is None:
            line = _Line()
            line.items += raw
        else:
            recent.lines.remove(line)
        recent.lines.appendleft(line)
        recent.histories.appendleft(history := cls(raw, line))
        return history

    @classmethod
    def found_in(cls, value: Any) -> "History | None":
        """The messages of a frozen request or history. None for any other value."""
        raw = messages_in(value) if isinstance(value, list | dict) else None
        if not raw or not is_message_list(raw[:2]):
            return cls.of(raw) if raw and is_message_list(raw) else None
        line = (history := cls.of(raw))._line
        if not all(map(role_of, raw[line.with_roles :])):
            return None
        line.with_roles = max(line.with_roles, len(raw))
        return history

    def __len__(self) -> int:
        return len(self.raw)

    @property
    def messages(self) -> list[Message]:
        return self.messages_from(0)

    def messages_from(self, start: int) -> list[Message]:
        read, size = self._line.messages, len(self.raw)
        if len(read) < size:
            read += map(_interned if self._is_interned else Message.of, self.raw[len(read) :])
        return read[start:size]

    def continues(self, earlier: "History | None") -> bool:
        """Whether it is known to begin with all of the earlier one."""
        return earlier is not None and earlier._line is self._line and len(earlier) <= len(self)

    def note(self, key: Hashable, make: Callable[[], T]) -> T:
        """What a reader keeps for all the histories of this conversation."""
        notes = self._line.notes
        if key not in notes:
            notes[key] = make()
        kept: T = notes[key]
        return kept


def _interned(item: Any) -> Message:
    if (message := _messages.get(id(item))) is None:
        message = _messages[id(item)] = Message.of(item)
    return message


def chat_in(value: Any) -> Sequence[Any] | None:
    """As `History.found_in`, for the list itself."""
    return None if (history := History.found_in(value)) is None else history.raw
