"""Short, one-line descriptions of values and errors, for messages."""

import reprlib
from contextlib import suppress
from typing import Any

from harness_lab.core.values.personal import safe_cut
from harness_lab.core.values.redaction import withhold_secrets_in
from harness_lab.recorder.secrets.redacting import without_secrets

_SCANNED = 4096
_SHORT = frozenset({bool, float, type(None)})


def shorten(text: str, limit: int = 200) -> str:
    # Redact before cutting: half a key no longer looks like one.
    text = without_secrets(text[: limit + _SCANNED])
    if not text.isprintable():
        text = printable(text)
    return text if len(text) <= limit else text[: safe_cut(text, limit - 3)] + "..."


def printable(text: str) -> str:
    """Escapes line breaks and control characters, which could otherwise drive a terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def counted(number: int, noun: str) -> str:
    """As in "1 run" and "1,200 runs"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


class _BoundedRepr(reprlib.Repr):
    def __init__(self) -> None:
        super().__init__()
        self.maxlevel = 4
        self.maxdict = 8
        self.maxother = _SCANNED

    def repr1(self, x: Any, level: int) -> str:
        kind = type(x)
        if kind is str:
            return repr(x[:_SCANNED])
        return repr(x) if kind in _SHORT else super().repr1(x, level)


_bounded_repr = _BoundedRepr().repr


def brief(value: Any, limit: int = 80) -> str:
    return shorten(_bounded_repr(value), limit)


def describe_error(error: BaseException) -> str:
    try:
        detail = str(error)
    except Exception:
        detail = ""
    if "..." in detail:
        _withhold_abridged_input(error)
    return shorten(f"{type(error).__name__}: {detail}" if detail else type(error).__name__)


def _withhold_abridged_input(error: BaseException) -> None:
    """pydantic quotes both ends of a long input, and the end of a key does not look like one."""
    for each in (error, error.__cause__, error.__context__):
        with suppress(Exception):
            problems = each.errors()  # type: ignore[union-attr]
            withhold_secrets_in([{("", *p["loc"])[-1]: p["input"]} for p in problems])
