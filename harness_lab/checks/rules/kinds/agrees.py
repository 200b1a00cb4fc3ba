"""The `agrees` rule: a record stays the same wherever its id comes back."""

from collections.abc import Iterator
from typing import Any

from pydantic import Field

from harness_lab.checks.rules.call_view import CallView
from harness_lab.checks.rules.identity import Origin, is_key, namesakes
from harness_lab.checks.rules.relations import changed, equal
from harness_lab.checks.rules.rule import Rule, Selector, Verdict
from harness_lab.checks.rules.selectors import opened
from harness_lab.core.records.finding import Objection


class Agrees(Rule):
    """A record keeps its `fields` wherever its `id` comes back; the lists in `grows` only grow."""

    kind = "agrees"
    order = 110
    fewest_tasks = 3

    at: Selector
    id: str
    fields: list[str] = Field(default=[])
    grows: list[str] = Field(default=[])
    source: Origin = "earlier"

    def judge(self, view: CallView) -> Verdict:
        verdict: Verdict = None
        for path, name, value, before in self.pairs(view, self.fields + self.grows):
            verdict = True
            if not (extends(value, before) if name in self.grows else equal(value, before)):
                origin = "the input" if self.source == "input" else "an earlier call"
                reason = changed((*path, name), value, before, origin)
                return Objection.reworded(reason, f"{reason} for this {self.id}")
        return verdict

    def pairs(self, view: CallView, names: list[str]) -> Iterator[tuple[Any, str, Any, Any]]:
        """The record's path, and each field with its value now and before."""
        for path, found in view.find(self.at):
            record = opened(found)
            if not isinstance(record, dict) or not is_key(record.get(self.id)):
                continue
            others = list(namesakes(view, self.id, record[self.id], self.source))
            for name in names:
                holders = [other for other in others if name in other]
                # An id that the input holds twice names no one record.
                if holders and (self.source == "earlier" or len(holders) == 1) and name in record:
                    yield path, name, record[name], holders[0][name]

    def summary(self) -> str:
        where = "in the input" if self.source == "input" else "earlier in the run"
        return f"{self.at} agrees with the record of the same {self.id} {where}"


def extends(value: Any, before: Any) -> bool:
    are_lists = isinstance(value, list) and isinstance(before, list)
    return are_lists and equal(value[: len(before)], before)


RULE = Agrees
