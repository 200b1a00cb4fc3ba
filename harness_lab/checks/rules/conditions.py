"""What the rules that hold under a condition share."""

from typing import Any, Literal

from harness_lab.checks.rules.relations import is_number
from harness_lab.checks.rules.rule import Rule, Selector
from harness_lab.checks.rules.selectors import opened

Test = Literal["equals", "at_least", "at_most", "set", "unset"]


def is_set(value: Any) -> bool:
    """A true flag, or a list or a text with something in it."""
    return bool(opened(value))


class ConditionalRule(Rule):
    """A rule that applies only where a value at `when` passes the `test`."""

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
            return f"{self.when} is {state_in_words(self.test == 'set')}"
        verb = {"equals": "is", "at_least": "is at least", "at_most": "is at most"}[self.test]
        return f"{self.when} {verb} {self.value!r}"


def state_in_words(is_on: bool) -> str:
    return "true or filled" if is_on else "false or empty"
