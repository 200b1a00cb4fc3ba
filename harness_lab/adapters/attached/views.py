"""What a step sees of a framework's values, and the way back.

Messages are shown as chat dicts, without the ids, timestamps and usage that differ on every run. A
view that comes back as it went stands for the very object that it showed. A damaged view is turned
back without validation: refusing it is the harness's job, so nothing on the way back may raise.
"""

import copy
import json
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from harness_lab.adapters.attached.ongoing import current
from harness_lab.chat.messages import read_call
from harness_lab.chat.model import CALLS, listed_calls
from harness_lab.core.values.compare import same
from harness_lab.core.values.parts import children_of, replace_part

_DEEPEST = 8


class Lens(NamedTuple):
    """Shows a framework's value as plain data, and writes damage back into it.

    `restore(view, native)` gets the value that was shown, or None if the body never ran.
    """

    show: Callable[[Any], Any]
    restore: Callable[[Any, Any], Any]


PLAIN = Lens(lambda native: native, lambda view, _: view)


class MessageView(dict[str, Any]):
    """A chat message that remembers what it shows. Copies of it remember too."""

    native: Any = None
    as_shown: dict[str, Any] | None = None

    @classmethod
    def of(cls, native: Any, role: Any, content: Any, **more: Any) -> "MessageView":
        present = {key: value for key, value in more.items() if value}
        message = cls(role=role, content=content, **present)
        message.native, message.as_shown = native, dict(message)
        return message

    @classmethod
    def around(cls, message: dict[str, Any]) -> "MessageView":
        return message if isinstance(message, cls) else cls(message)

    @property
    def is_intact(self) -> bool:
        return same(dict(self), self.as_shown)

    def changed(self, key: str) -> bool:
        return self.as_shown is None or not same(self.get(key), self.as_shown.get(key))

    @property
    def has_other_calls(self) -> bool:
        return self.changed(CALLS)

    @property
    def calls(self) -> list[Any]:
        """Each is a `ShownCall`, or whatever stands in the place of one."""
        listed = listed_calls(self) or []
        return [_read_call(call) for call in (listed if isinstance(listed, list) else [listed])]

    @property
    def answered_call(self) -> Any:
        return current().ids.real(self.get("tool_call_id"))


class ShownCall(NamedTuple):
    """A tool call of a framework's, as checks and operators see it."""

    id: Any
    name: Any
    arguments: Any

    def shown(self) -> dict[str, Any]:
        function = {"name": self.name, "arguments": as_text(self.arguments)}
        return {"id": current().ids.shown(self.id, function), "function": function}


def _read_call(call: Any) -> Any:
    if not isinstance(call, dict):
        return call
    shown_id, name, arguments, _ = read_call(call)
    return ShownCall(current().ids.real(shown_id), name, arguments)


def tool_result(native: Any, call_id: Any, content: Any, failed: bool = False) -> MessageView:
    shown_id = current().ids.shown(call_id)
    return MessageView.of(native, "tool", content, tool_call_id=shown_id, is_error=failed)


def assistant_turn(native: Any, texts: list[Any], calls: list[Any], others: Iterable[str]) -> Any:
    """`others` names what else the turn holds, so that one without text does not look empty."""
    plain = all(isinstance(text, str) for text in texts)
    content = ("".join(texts) if plain else texts[0]) if texts else None
    if content is None and not calls:
        content = ""
    shown_calls = [call.shown() if isinstance(call, ShownCall) else call for call in calls]
    holds = None if content or calls else list(others)
    return MessageView.of(native, "assistant", content, tool_calls=shown_calls, holds=holds)


def as_text(arguments: Any) -> Any:
    if not isinstance(arguments, dict):
        return arguments
    return json.dumps(arguments, ensure_ascii=False, default=str, skipkeys=True)


def altered(native: Any, **fields: Any) -> Any:
    """A copy with other fields, made without the validation that a constructor would run."""
    duplicate = copy.copy(native)
    vars(duplicate).update(fields)
    return duplicate


def replaced_within(value: Any, swap: Callable[[Any], Any], depth: int = 0) -> Any:
    """Copies only the containers that hold a part which `swap` replaces."""
    if isinstance(value, str):
        return value
    if (swapped := swap(value)) is not value or depth == _DEEPEST:
        return swapped
    for key, part in children_of(value):
        if (new := replaced_within(part, swap, depth + 1)) is not part:
            value = replace_part(value, (key,), new)
    return value
