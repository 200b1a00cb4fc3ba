"""Names the items and the parts of messages that no dialect knows."""

from collections.abc import Iterable
from typing import Any

from harness_lab.chat.messages import field, role_of
from harness_lab.chat.registry import DIALECTS

_KNOWN_PARTS = {kind for d in DIALECTS for kind in (*d.text_parts, *d.other_parts)}
_FINDERS = [dialect.unknown_kinds for dialect in DIALECTS if dialect.unknown_kinds]


def is_unknown_item(item: Any) -> bool:
    """Whether a value among messages has no role, and a `type` that no dialect knows."""
    kind = item.get("type") if isinstance(item, dict) and "role" not in item else None
    return isinstance(kind, str) and kind not in ("", "message") and role_of(item) is None


def unknown_kinds(messages: Iterable[Any]) -> list[str]:
    """The kind of each item, block or part that cannot be read, as often as it occurs."""
    kinds = []
    for message in messages:
        if is_unknown_item(message):
            kinds.append(message["type"])
        elif field(message, "type") in (None, "message"):
            parts = content if isinstance(content := field(message, "content"), list) else []
            typed = (field(part, "type") for part in parts if not isinstance(part, str))
            kinds += [str(kind) for kind in typed if str(kind) not in _KNOWN_PARTS]
            kinds += [kind for find in _FINDERS for kind in find(message)]
    return kinds
