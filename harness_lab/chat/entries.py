"""The addresses of the calls and results in a message list, so that operators can edit them."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from harness_lab.chat.messages import call_places, field, result_places
from harness_lab.chat.model import Place
from harness_lab.core.values.paths import Path


class Entry(NamedTuple):
    """A tool call or a tool result, and the number of its message."""

    message: int
    place: Place

    @property
    def within(self) -> Path:
        return self.place.within

    @property
    def id(self) -> Any:
        return self.place.id

    @property
    def path(self) -> Path:
        """To the item or part that holds it."""
        return (self.message, *self.within)

    @property
    def id_path(self) -> Path:
        return (*self.path, *self.place.inner, self.place.id_field)

    @property
    def content_path(self) -> Path:
        return (*self.path, *self.place.inner, *self.place.content_path)


def calls_of(messages: Sequence[Any]) -> Iterator[Entry]:
    """Every call that can be edited in its place, which one in a tuple cannot."""
    for at, message in enumerate(messages):
        for place in call_places(message):
            if not (place.within and isinstance(field(message, str(place.within[0])), tuple)):
                yield Entry(at, place)


def results_of(messages: Sequence[Any]) -> Iterator[Entry]:
    """Every result, with the id of the call that it answers."""
    for at, message in enumerate(messages):
        for place in result_places(message):
            yield Entry(at, place)


def pairs_of(messages: Sequence[Any]) -> list[tuple[Entry, Entry]]:
    """Each result with the latest call before it that has its id, or else its tool's name."""
    latest: dict[str, Entry] = {}
    by_name: list[Entry] = []
    pairs = []
    entries = [(call, True) for call in calls_of(messages)]
    entries += [(result, False) for result in results_of(messages)]
    for entry, is_call in sorted(entries, key=lambda pair: pair[0].message):
        if entry.place.tool is None:
            if not isinstance(call_id := entry.id, str):
                continue
            if is_call:
                latest[call_id] = entry
            elif call_id in latest:
                pairs.append((latest[call_id], entry))
        elif is_call:
            by_name.append(entry)
        elif call := next((c for c in by_name if entry.place.answers(c.place)), None):
            by_name.remove(call)
            pairs.append((call, entry))
    return pairs
