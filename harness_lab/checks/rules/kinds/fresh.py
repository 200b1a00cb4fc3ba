"""The `fresh` rule: another input gets another output."""

from harness_lab.checks.rules.call_view import CallView
from harness_lab.checks.rules.rule import Rule, Verdict
from harness_lab.checks.rules.selectors import opened
from harness_lab.core.records.finding import Objection


class Fresh(Rule):
    """Another input gets another output, unless that is empty; `repeats` exceptions are allowed."""

    kind = "fresh"
    order = 150
    fewest_tasks = 8

    repeats: int = 0

    def judge(self, view: CallView) -> Verdict:
        twins = twins_of(view)
        if twins is None:
            return None
        if twins and len(twins) > self.repeats:
            return Objection.at((), f"what call {twins[-1]} returned for another input")
        return True

    def summary(self) -> str:
        return "another input gets another output"


def twins_of(view: CallView) -> list[int] | None:
    """The step's earlier calls with this output and another input. None for its first call."""
    earlier = [s for s in view.earlier(view.call.layer) if s.call.step == view.call.step]
    if not earlier or not opened(view.output):
        return None
    alike = (other for other in earlier if other.output == view.output)
    return [other.call.index for other in alike if other.question != view.question]


RULE = Fresh
