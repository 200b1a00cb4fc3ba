"""Rules against values that are nearly, but not quite, what the run has already shown."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from harness_lab.records.objection import Objection
from harness_lab.rules.call_view import CallView
from harness_lab.rules.echo import changed
from harness_lab.rules.rule import Rule, Selector, Verdict
from harness_lab.rules.selectors import opened
from harness_lab.rules.text import texts_in
from harness_lab.values.describe import brief

Record = dict[str, Any]


class Twins(Rule):
    """A record without an id, such as an address, is an earlier one or differs in several fields.

    A value that a call was given may differ alone.
    """

    kind = "twins"

    at: Selector

    def judge(self, scene: CallView) -> Verdict:
        verdict: Verdict = None
        for path, record in scene.find(self.at):
            others = list(_alike(scene, record)) if isinstance(record, dict) else []
            if record in others:
                verdict = True
                continue
            for other in others:
                differing = [key for key in record if record[key] != other[key]]
                if len(differing) == 1 and not _was_given(scene, record[differing[0]]):
                    return changed(path, record, other, "the same record in an earlier call")
        return verdict

    def summary(self) -> str:
        return f"{self.at} is no earlier record with one field changed"


def _alike(scene: CallView, record: Record) -> Iterator[Record]:
    for earlier in scene.earlier(scene.call.layer):
        output = earlier.output
        records = _records_in_text(output) if type(output) is str else _records_in(output)
        yield from (other for other in records if other.keys() == record.keys())


def _records_in(value: Any) -> list[Record]:
    parts = [opened(value)]
    for part in parts:
        if isinstance(part, dict | list):
            parts += part.values() if isinstance(part, dict) else part
    return [part for part in parts if isinstance(part, dict)]


_records_in_text = lru_cache(maxsize=512)(_records_in)


def _was_given(scene: CallView, value: Any) -> bool:
    calls = (scene, *scene.earlier(scene.call.layer))
    return any(str(value).casefold() in call.input_text for call in calls)


class Whole(Rule):
    """No value is only the first part of a word in what the blamed layer was given."""

    kind = "whole"

    at: Selector

    def judge(self, scene: CallView) -> Verdict:
        maker = next(scene.earlier(self.blames or "model"), None)
        found = [(path, value) for path, value in scene.find(self.at) if is_name(value)]
        given = "\n".join(texts_in(maker.input)) if maker and found else ""
        verdict: Verdict = None
        for path, value in found:
            rests = list(_rests_of(value, given))
            if rests and all(rests):
                whole = brief(value + rests[0])
                return Objection.at(
                    path[1:],
                    f"{brief(value)} is {whole} cut short",
                    expected=whole,
                    actual=brief(value),
                )
            verdict = True if rests else verdict
        return verdict

    def summary(self) -> str:
        return f"{self.at} is no word of the input cut short"


def is_name(value: Any) -> bool:
    """One word, but no plain one: `no` is not `note` cut short."""
    if not isinstance(value, str) or not 0 < len(value) <= 80 or " " in value:
        return False
    return not (value.isalpha() and value.islower())


_REST = re.compile(r"[^\W_]*")


def _rests_of(start: str, text: str) -> Iterator[str]:
    """How each word that begins with `start` goes on."""
    position = text.find(start)
    while position >= 0:
        rest = _REST.match(text, position + len(start))
        if rest and not rest.group():
            yield ""
        elif rest and not text[position - 1 : position].isalnum():
            yield rest.group()
        position = text.find(start, position + 1)
