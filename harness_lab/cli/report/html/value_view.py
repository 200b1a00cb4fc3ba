"""A value as the page's script draws it: a text or messages, marked where it differs."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from itertools import chain
from typing import Any

from harness_lab.chat.messages import (
    calls_in,
    message_text,
    messages_in,
    reply_in,
    results_in,
    role_of,
    text_of,
)
from harness_lab.cli.report.html.page import Pool
from harness_lab.cli.report.masking import Mask
from harness_lab.cli.report.word_diff import Piece, spelled_out, stretches


def abridged(text: str, limit: int) -> str:
    """The text must be masked already: half a key no longer looks like one."""
    if len(text) <= limit:
        return text
    kept = limit // 2
    return f"{text[:kept]} [… {len(text) - 2 * kept:,} characters left out …] {text[-kept:]}"


def side_of(diff: Iterable[Piece], kind: str, limit: int) -> list[str]:
    """The old or the new text of a word diff: what stayed and what is marked, by turns.

    Where only the other side has words, this one has an empty mark.
    """
    parts = [""]
    for piece in diff:
        is_marked = piece.kind != "same"
        if is_marked == (len(parts) % 2 == 1):
            parts.append("")
        parts[-1] += spelled_out(piece) if piece.kind in ("same", kind) else ""
    if len(parts) > _MOST_PARTS:
        parts[_MOST_PARTS:] = ["".join(parts[_MOST_PARTS:])]
    return [abridged(part, limit) for part in parts]


# It is odd, so that all beyond it is one marked part.
_MOST_PARTS = 201
# A page has thousands of values, so each must be quick to match.
_MOST_WORDS = 1000
LONGEST_VALUE = 2000
_MOST_MESSAGES = 200
_NEW = "\0"


class ValueViews:
    """In the pool, a marked text is a list of `pieces`, of which every second one differs."""

    def __init__(self, pool: Pool, mask: Mask, longest: int = LONGEST_VALUE) -> None:
        self._longest = longest
        self._pool = pool
        self._mask = mask
        # Each turn repeats the messages before it.
        self._known: dict[tuple[str, str, bool], int] = {}

    def add(self, value: Any, other: Any) -> int:
        messages = _as_messages(value)
        if not messages or not any(map(role_of, messages)):
            return self._item(value, other, is_message=False)
        others = messages if other is value else _as_messages(other)
        pairs = list(_paired(messages, others))
        first = next((at for at, (own, twin) in enumerate(pairs) if own is not twin), len(pairs))
        start = max(0, min(first - _MOST_MESSAGES // 2, len(pairs) - _MOST_MESSAGES))
        shown = [self._item(*pair) for pair in pairs[start : start + _MOST_MESSAGES]]
        return self._pool.add({"messages": shown, "skipped": start, "count": len(messages)})

    def removed(self, inputs: list[Any], output: Any) -> list[int]:
        """The messages that went into a trimmer and did not come out."""
        given, kept = messages_in(tuple(inputs)), messages_in(output)
        if not given or kept is None or given == kept:
            return []
        gone = Counter(map(self._item, given, given)) - Counter(map(self._item, kept, kept))
        return list(gone.elements())[:_MOST_MESSAGES]

    def _item(self, item: Any, other: Any, *, is_message: bool = True) -> int:
        own = repr(item)
        key = own, own if other is item else repr(other), is_message
        if key not in self._known:
            view = self._view(item, item if key[1] == own else other, is_message)
            self._known[key] = self._pool.add(view)
        return self._known[key]

    def _view(self, item: Any, other: Any, is_message: bool) -> dict[str, Any]:
        item, is_same = self._mask.data(item), item is other
        role = role_of(item) if is_message else None
        view: dict[str, Any] = {"role": role} if role else {}
        indent = _indent_for(item)
        # Once more as text, since a user's pattern may match a number, or a key with its value.
        text = self._mask.text(_text(item, role, indent))
        if is_same:
            return {**view, "text": abridged(text, self._longest)}
        other = self._mask.data(other)
        other_text = self._mask.text(_text(other, role and role_of(other), indent))
        if text == other_text:
            # They differ in what the short form leaves out, such as an id or a type.
            text, other_text = (self._mask.text(_as_json(each, indent)) for each in (item, other))
        elif role:
            ids = [call.id for call in calls_in(item)] + [r.call_id for r in results_in(item)]
            view["ids"] = abridged(self._mask.text(" ".join(map(str, filter(None, ids)))), 200)
        if text == other_text:
            return {**view, "text": abridged(text, self._longest)}
        diff = chain.from_iterable(stretches(other_text, text, _MOST_WORDS))
        return {**view, "pieces": side_of(diff, "new", self._longest)}


def _text(item: Any, role: str | None, indent: int | None) -> str:
    if role is None:
        return _written(item, indent)
    results = results_in(item)
    lines = [] if role == "tool" else [_said(item, results)]
    lines += [f"call {c.name}({_written(c.arguments)})" for c in calls_in(item)]
    lines += [text_of(r.content) or _written(r.content) for r in results]
    return "\n".join(filter(None, lines))


def _as_messages(value: Any) -> list[Any]:
    if isinstance(value, dict) and "messages" in value and len(value) == 1:
        return list(messages_in(value) or ())
    return value if isinstance(value, list) else [reply_in(value)]


def _paired(messages: list[Any], others: list[Any]) -> Iterator[tuple[Any, Any]]:
    """Each message with itself, with the one that it replaces, or with `_NEW` if it is new."""
    if messages == others:
        yield from zip(messages, messages, strict=True)
    elif len(messages) == len(others):
        pairs = zip(messages, others, strict=True)
        yield from ((own, own if own == other else other) for own, other in pairs)
    else:
        matcher = SequenceMatcher(a=list(map(repr, messages)), b=list(map(repr, others)))
        for kind, start, stop, other_start, other_stop in matcher.get_opcodes():
            replaced = iter(others[other_start:other_stop])
            for own in messages[start:stop]:
                yield own, own if kind == "equal" else next(replaced, _NEW)


def _said(message: Any, results: list[Any]) -> str:
    """Content of an odd shape is shown as it is, since that may be the fault."""
    content = message.get("content")
    is_read = content is None or results or calls_in(message)
    return message_text(message) or ("" if is_read else _written(content))


def _written(value: Any, indent: int | None = None) -> str:
    return value if isinstance(value, str) and value else _as_json(value, indent)


def _as_json(value: Any, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent)


def _indent_for(value: Any) -> int | None:
    """Both sides of a difference get one layout, or all of their lines would differ."""
    return 2 if 100 < len(_as_json(value)) <= 10 * LONGEST_VALUE else None
