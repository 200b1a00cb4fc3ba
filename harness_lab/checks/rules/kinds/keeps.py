"""The `keeps` rule: which rows get through a filter."""

from harness_lab.checks.rules.call_view import CallView
from harness_lab.checks.rules.conditions import ConditionalRule
from harness_lab.checks.rules.relations import strays
from harness_lab.checks.rules.rule import Selector, Verdict
from harness_lab.checks.rules.selectors import objection_to
from harness_lab.core.values.describe import brief


class Keeps(ConditionalRule):
    """Each row of the `source` whose value at `when` passes the `test` gets through a filter."""

    kind = "keeps"
    order = 100

    at: Selector
    source: Selector

    def judge(self, view: CallView) -> Verdict:
        rows, deciders = view.values(self.source), view.values(self.when)
        if len(rows) != len(deciders):
            return None
        due = [row for row, value in zip(rows, deciders, strict=True) if self.fires_on(value)]
        if lost := strays(due, view.values(self.at)):
            return objection_to(self.at, f"lacks {brief(lost[0])}, although {self.condition}")
        return True if due else None

    def summary(self) -> str:
        return f"{self.at} keeps each {self.source} where {self.condition}"


RULE = Keeps
