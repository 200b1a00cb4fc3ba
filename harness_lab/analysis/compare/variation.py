"""What varies by itself, as measured between repeats of a case. Nothing else decides that."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from harness_lab.analysis.compare.changes import (
    ANY_KEY,
    OPPOSITE,
    Change,
    Delta,
    Reason,
    Signature,
)
from harness_lab.analysis.compare.edits import Edit, is_number
from harness_lab.core.values.paths import Path

# A number that is this many times the largest that was seen has left what was measured.
_FAR = 20


class Place(NamedTuple):
    """`how` is a manner, or for a text the word that the varying part follows."""

    step: str | None
    kind: str
    shape: Path
    how: str


def place_of(delta: Delta, edit: Edit | None = None) -> Place:
    """A part that is lost or of another type does not vary just because its value does."""
    if edit is None:
        how = min(delta.manner, OPPOSITE.get(delta.manner, delta.manner))
    else:
        how = f"{'a word' if edit.is_swap else 'words'} after '{edit.anchor}'"
    return Place(delta.step, delta.kind, delta.shape, how)


@dataclass(slots=True)
class Variation:
    """`places` has the largest number seen at each. `steps` are those that were compared.

    `counts` says in how many of the `pairs` each change showed that chance could explain.
    """

    places: dict[Place, float] = field(default_factory=dict)
    steps: set[str | None] = field(default_factory=set)
    counts: Counter[Signature] = field(default_factory=Counter)
    pairs: int = 0
    model_varies: bool = False

    def covers(self, delta: Delta, edit: Edit | None = None) -> bool:
        if edit is None or not self.places:
            return place_of(delta) in self.places
        is_a_key = delta.shape[-1:] == (ANY_KEY,) and delta.difference.path[-1] == edit.old
        if is_a_key and Place(delta.step, delta.kind, delta.shape, "gained") in self.places:
            return True
        as_words = place_of(delta, edit._replace(is_swap=False))
        return place_of(delta, edit) in self.places or as_words in self.places

    def is_far_beyond(self, delta: Delta, edit: Edit) -> bool:
        largest = self.places.get(place_of(delta, edit), 0.0)
        return is_number(edit.new) and largest > 0 and abs(float(edit.new)) > _FAR * largest

    def add(self, steps: Iterable[str | None], changes: list[Change]) -> None:
        """Takes what differs between two repeats, and has no other explanation."""
        self.pairs += 1
        self.steps.update(steps)
        tested = (change for change in changes if change.is_testable)
        self.counts.update({change.signature._replace(layer=None) for change in tested})
        for change in changes:
            if change.delta.is_reply and change.is_testable:
                self.model_varies = True
            elif change.reason is Reason.VARIES:
                self.note(change)

    def note(self, change: Change) -> None:
        for edit in change.edits or [None]:
            sides = [abs(float(side)) for side in edit[:2] if is_number(side)] if edit else []
            place = place_of(change.delta, edit)
            self.places[place] = max([self.places.get(place, 0.0), *sides])

    def rows(self) -> list[dict[str, Any]]:
        """For a file. The largest number is rounded up, so that it seldom changes."""
        rows = (
            {**place._asdict(), "shape": list(place.shape), "up_to": _rounded_up(largest)}
            for place, largest in self.places.items()
        )
        return sorted(rows, key=repr)

    def add_rows(self, rows: Iterable[dict[str, Any]]) -> None:
        for row in rows:
            place = Place(row["step"], row["kind"], tuple(row["shape"]), row["how"])
            self.places[place] = max(self.places.get(place, 0.0), float(row.get("up_to", 0)))


def _rounded_up(number: float) -> int:
    return 10 ** len(str(int(number))) if number else 0
