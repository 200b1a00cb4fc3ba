"""Rules that hold under a condition: what makes a checker say no, and what a filter keeps."""

from typing import Any, Literal

from harness_lab.records.objection import Objection
from harness_lab.rules.call_view import CallView
from harness_lab.rules.echo import strays
from harness_lab.rules.numbers import is_number
from harness_lab.rules.rule import Rule, Selector, Verdict
from harness_lab.rules.selectors import objection_to, opened
from harness_lab.values.describe import brief

Test = Literal["equals", "at_least", "at_most", "set", "unset"]


def is_set(value: Any) -> bool:
    """A true flag, or a list or a text with something in it."""
    return bool(opened(value))


class _Conditional(Rule):
    when: Selector
    test: Test
    value: bool | float | str | None = None

    def fires_on(self, value: Any) -> bool:
        if self.test in ("set", "unset"):
            return is_set(value) == (self.test == "set")
        if self.test == "equals":
            return bool(value == self.value)
        if not (is_number(value) and is_number(self.value)):
            return False
        return bool(value >= self.value if self.test == "at_least" else value <= self.value)

    @property
    def condition(self) -> str:
        if self.test in ("set", "unset"):
            return f"{self.when} is {_state(self.test == 'set')}"
        verb = {"equals": "is", "at_least": "is at least", "at_most": "is at most"}[self.test]
        return f"{self.when} {verb} {self.value!r}"


class Trigger(_Conditional):
    """Whenever a value at `when` passes the `test`, the flag or list at `at` is set, or is not."""

    kind = "trigger"

    at: Selector
    set: bool

    def judge(self, scene: CallView) -> Verdict:
        found = scene.find(self.at)
        if len(found) != 1 or not any(map(self.fires_on, scene.values(self.when))):
            return None
        path, value = found[0]
        if is_set(value) == self.set:
            return True
        return Objection.at(path, f"{brief(value)}, although {self.condition}")

    def summary(self) -> str:
        return f"{self.at} is {_state(self.set)} whenever {self.condition}"


class Keeps(_Conditional):
    """Each row of the `source` whose value at `when` passes the `test` gets through a filter."""

    kind = "keeps"

    at: Selector
    source: Selector

    def judge(self, scene: CallView) -> Verdict:
        rows, deciders = scene.values(self.source), scene.values(self.when)
        if len(rows) != len(deciders):
            return None
        due = [row for row, value in zip(rows, deciders, strict=True) if self.fires_on(value)]
        if lost := strays(due, scene.values(self.at)):
            return objection_to(self.at, f"lacks {brief(lost[0])}, although {self.condition}")
        return True if due else None

    def summary(self) -> str:
        return f"{self.at} keeps each {self.source} where {self.condition}"


def _state(is_on: bool) -> str:
    return "true or filled" if is_on else "false or empty"
