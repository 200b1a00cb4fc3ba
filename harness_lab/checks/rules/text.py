"""Finds the texts in a call."""

from collections.abc import Iterator
from typing import Any

from harness_lab.checks.rules.call_view import CallView, Chat
from harness_lab.checks.rules.selectors import opened


def texts_at(view: CallView, selector: str) -> Iterator[tuple[Any, str]]:
    for path, value in view.find(selector):
        if isinstance(value, str) and opened(value) is value:
            yield path, value


def texts_in(value: Any) -> Iterator[str]:
    value = opened(value["turns"] if isinstance(value, Chat) else value)
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from texts_in(part)


def was_handed(sign: str, view: CallView) -> bool:
    """Whether the call's input has it. A lone symbol or a few letters are in any long input."""
    core = sign.strip()
    return any(
        text == sign or (len(core) > 6 and core in text) for text in texts_in(view.original_input())
    )
