"""The `trigger` rule: what makes a checker say no."""

from harness_lab.checks.rules.call_view import CallView
from harness_lab.checks.rules.conditions import ConditionalRule, is_set, state_in_words
from harness_lab.checks.rules.rule import Selector, Verdict
from harness_lab.core.records.finding import Objection
from harness_lab.core.values.describe import brief


class Trigger(ConditionalRule):
    """Whenever a value at `when` passes the `test`, the flag or list at `at` is set, or is not."""

    kind = "trigger"
    order = 90
    fewest_tasks = 3

    at: Selector
    set: bool

    def judge(self, view: CallView) -> Verdict:
        found = view.find(self.at)
        if len(found) != 1 or not any(map(self.fires_on, view.values(self.when))):
            return None
        path, value = found[0]
        if is_set(value) == self.set:
            return True
        return Objection.at(path, f"{brief(value)}, although {self.condition}")

    def summary(self) -> str:
        return f"{self.at} is {state_in_words(self.set)} whenever {self.condition}"


RULE = Trigger
