"""What stays the same in an answer whose wording varies, and so can still be found wrong."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from harness_lab.records.run import Run
from harness_lab.rules.requests import arguments_of
from harness_lab.values.compare import same
from harness_lab.values.facts import facts_in
from harness_lab.values.parts import fields_of
from harness_lab.values.paths import Path

_DEEPEST = 8

# Something that a run shows, by its kind and its place.
Marks = dict[tuple[str, Any], Any]


class Steady:
    """What all the clean runs of a case agree on: tool calls, fields, ids and numbers.

    It is false where they agree on none.
    """

    def __init__(self, clean: Sequence[tuple[Run, Any]]) -> None:
        first, *others = (_marks_of(run, answer) for run, answer in clean)
        self._agreed = {
            key: mark
            for key, mark in first.items()
            if all(key in other and same(mark, other[key]) for other in others)
        }
        # An answer may hold a fresh id or number beside those that it always has.
        self._always = frozenset.intersection(*(facts_in(answer).together for _, answer in clean))

    def __bool__(self) -> bool:
        return bool(self._always) or any(
            kind == "field" or mark for (kind, _), mark in self._agreed.items()
        )

    def holds_in(self, run: Run, answer: Any) -> bool:
        """Whether this run has all that the clean runs agree on."""
        marks = _marks_of(run, answer)
        return self._always <= facts_in(answer).together and all(
            key in marks and same(mark, marks[key]) for key, mark in self._agreed.items()
        )


def _marks_of(run: Run, answer: Any) -> Marks:
    calls = [call for call in run.trace.of_layer("tool") if call.succeeded]
    facts = facts_in(answer)
    marks: Marks = {
        ("tools", None): Counter(call.step for call in calls),
        ("ids", None): facts.ids,
        ("numbers", None): facts.numbers,
    }
    for call in calls:
        marks.setdefault(("arguments", call.step), Counter())[arguments_of(call)] += 1
    return marks | {("field", path): part for path, part in _fields_in(answer)}


def _fields_in(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Lists are not entered, since an item's position may vary as the wording does."""
    for key, part in (fields_of(value) or {}).items() if len(path) < _DEEPEST else ():
        yield from _fields_in(part, (*path, key)) if fields_of(part) else [((*path, key), part)]
