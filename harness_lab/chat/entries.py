"""The addresses of the calls and results in a message list, so that operators can edit them."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from harness_lab.chat.messages import call_places, field, read_call, result_places
from harness_lab.values.paths import Path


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


def calls_of(messages: Sequence[Any]) -> Iterator[Entry]:
    """Every call that can be edited in its place, which one in a tuple cannot."""
    for at, message in enumerate(messages):
        for place in call_places(message):
            if not (place.within and isinstance(field(message, str(place.within[0])), tuple)):
                yield Entry(at, place.within, read_call(place.record).id, place.id_field)


def results_of(messages: Sequence[Any]) -> Iterator[Entry]:
    """Every result, with the id of the call that it answers."""
    for at, message in enumerate(messages):
        for record, within, id_field, content_field, _ in result_places(message):
            yield Entry(at, within, field(record, id_field), id_field, content_field)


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
