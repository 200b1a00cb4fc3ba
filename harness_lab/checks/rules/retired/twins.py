"""The `twins` rule: a record is not an earlier one with a single field changed."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from harness_lab.checks.rules.call_view import CallView
from harness_lab.checks.rules.relations import changed
from harness_lab.checks.rules.rule import Rule, Selector, Verdict
from harness_lab.checks.rules.selectors import opened

Record = dict[str, Any]


class Twins(Rule):
    """A record without an id, such as an address, is an earlier one or differs in several fields.

    A value that a call was given may differ alone.
    """

    kind = "twins"
    order = 120

    at: Selector

    def judge(self, view: CallView) -> Verdict:
        verdict: Verdict = None
        for path, record in view.find(self.at):
            others = list(_alike(view, record)) if isinstance(record, dict) else []
            if record in others:
                verdict = True
                continue
            for other in others:
                differing = [key for key in record if record[key] != other[key]]
                if len(differing) == 1 and not _was_given(view, record[differing[0]]):
                    return changed(path, record, other, "the same record in an earlier call")
        return verdict

    def summary(self) -> str:
        return f"{self.at} is no earlier record with one field changed"


def _alike(view: CallView, record: Record) -> Iterator[Record]:
    for earlier in view.earlier(view.call.layer):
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


def _was_given(view: CallView, value: Any) -> bool:
    calls = (view, *view.earlier(view.call.layer))
    return any(str(value).casefold() in call.input_text for call in calls)


RULE = Twins
