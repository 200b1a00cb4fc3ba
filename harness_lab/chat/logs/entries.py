"""Tells which format a JSON value of a log is in."""

from collections.abc import Iterator, Sequence
from typing import Any

from harness_lab.chat.logs.log_format import LogEntry, LogFormat
from harness_lab.chat.logs.tally import first_few
from harness_lab.core.errors import UsageError
from harness_lab.core.values.describe import brief

STORED_TRACES = "stored traces"
_MOST_KEYS = 12


def entries_in(
    value: Any, place: str, formats: Sequence[LogFormat]
) -> Iterator[tuple[LogEntry, LogFormat | None]]:
    """The value with its format, or else each item of a list with its own."""
    whole = None if value == [] else _format_of(value, formats)
    if whole is None and isinstance(value, list):
        for number, item in enumerate(value, 1):
            yield LogEntry(item, f"{place}, item {number}"), _format_of(item, formats)
    else:
        yield LogEntry(value, place), whole


def is_trace(value: Any) -> bool:
    """Whether a value is one of our own stored traces, of whatever version."""
    if not isinstance(value, dict) or "messages" in value or "format" not in value:
        return False
    return value.get("kind") == "trace" or "calls" in value


def refusal_of(entry: LogEntry, formats: Sequence[LogFormat]) -> UsageError:
    """For an entry that no format recognizes."""
    value, place = entry
    if isinstance(value, dict) and value:
        has = f"it has the keys {first_few([brief(key) for key in value], _MOST_KEYS)}"
    else:
        has = f"it is {brief(value)}"
    names = "; ".join(dict.fromkeys([*(each.name for each in formats), STORED_TRACES]))
    return UsageError(f"{place}: not in a known log format: {has}. The known formats: {names}")


def _format_of(value: Any, formats: Sequence[LogFormat]) -> LogFormat | None:
    return None if is_trace(value) else next((f for f in formats if f.recognizes(value)), None)
