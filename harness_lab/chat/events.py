"""The framing of a streamed reply: server-sent events, or one JSON array."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

_LINE_END = re.compile(r"\r\n|\n")
_EVENT_END = re.compile(r"(?<=\n\n)|(?<=\n\r\n)")
_NEXT_ELEMENT = re.compile(r"\s*[\[,]\s*(?=\{)")
_DECODER = json.JSONDecoder()


class Event(NamedTuple):
    """One event of a streamed reply.

    `data` is parsed where it is JSON, and text otherwise.
    """

    data: Any
    name: str | None = None


def json_or_text(text: str) -> Any:
    """The value of JSON text, and any other text as it is."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def as_text(value: Any) -> str:
    """Text as it is, and any other value as JSON in ASCII, which any client can decode."""
    return value if isinstance(value, str) else json.dumps(value)


def split_events(text: str) -> tuple[list[str], str]:
    """The text of each complete event, and what follows the last."""
    *complete, rest = _EVENT_END.split(text)
    return complete, rest


def read_events(text: str) -> Iterator[Event]:
    """As a client reads them: comments are skipped, and so is an event that never ended."""
    for block in split_events(text)[0]:
        fields = [line.partition(":") for line in _LINE_END.split(block)]
        data = [value.removeprefix(" ") for name, _, value in fields if name == "data"]
        names = [value.strip() for name, _, value in fields if name == "event"]
        if data:
            yield Event(json_or_text("\n".join(data)), names[-1] if names else None)


def write_events(events: Iterable[Event]) -> str:
    """The body of a stream of these events."""
    return "".join(
        (f"event: {name}\n" if name else "")
        + "".join(f"data: {line}\n" for line in as_text(data).split("\n"))
        + "\n"
        for data, name in events
    )


def split_array(text: str) -> tuple[list[str], str]:
    """As `split_events`, for a stream that is one JSON array. Each text has what leads up to it."""
    elements, start = [], 0
    while opening := _NEXT_ELEMENT.match(text, start):
        try:
            end = _DECODER.raw_decode(text, opening.end())[1]
        except (ValueError, RecursionError):
            break
        elements.append(text[start:end])
        start = end
    return elements, text[start:]


def read_array(text: str) -> Iterator[Event]:
    """The complete elements of a JSON array, which may have been cut."""
    return (Event(json.loads(each[each.index("{") :])) for each in split_array(text)[0])


def write_array(events: Iterable[Event]) -> str:
    """The body of a stream that is one JSON array."""
    return "[" + ",\r\n".join(as_text(event.data) for event in events) + "]"


def error_body(kind: str, message: str) -> dict[str, Any]:
    """One shape that the clients of every API read."""
    return {"type": "error", "error": {"type": kind, "message": message}}


def pieces_of(text: str, size: int = 16) -> list[str]:
    """The text cut up, as a stream delivers it."""
    return [text[start : start + size] for start in range(0, len(text), size)]
