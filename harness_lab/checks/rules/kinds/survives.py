"""The `survives` rule: the ids and numbers that go into a step come out of it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from harness_lab.checks.rules.call_view import CallView, Handed, handed_to
from harness_lab.checks.rules.relations import facts_by_form, facts_of, lost_facts
from harness_lab.checks.rules.rule import Rule, Verdict
from harness_lab.core.records.finding import Objection
from harness_lab.core.values.describe import brief


class Survives(Rule):
    """Each id or number of these `forms` in the `source` is somewhere in the output."""

    kind = "survives"
    order = 105

    source: Handed
    forms: list[str]

    @classmethod
    def propose(cls, calls: Sequence[CallView]) -> Iterator[Rule]:
        # A model may leave out what it likes.
        if not calls or calls[0].call.layer == "model":
            return
        tried: Counter[tuple[str, str]] = Counter()
        broken = set()
        for view in calls:
            kept = None
            for source, value in handed_to(view).items():
                # A step that never had to cut anything has not shown what it would keep.
                if value != view.output and _is_the_steps_material(view, source):
                    kept = facts_of(view.output) if kept is None else kept
                    for form, facts in facts_by_form(value).items():
                        tried[source, form] += 1
                        if lost_facts(facts, kept):
                            broken.add((source, form))
        held = sorted(key for key, n in tried.items() if n >= 10 and key not in broken)
        for source in dict(held):
            yield cls(source=source, forms=[form for of, form in held if of == source])

    def judge(self, view: CallView) -> Verdict:
        value: Any = handed_to(view).get(self.source)
        if value == view.output:
            return True
        given = facts_by_form(value)
        due = {fact for form in self.forms for fact in given.get(form, ())}
        if due and (lost := lost_facts(due, facts_of(view.output))):
            reason = f"{brief(min(lost))} is in {self.source}, and is gone from the output"
            return Objection(reason, expected=brief(min(lost)))
        return True if due else None

    def summary(self) -> str:
        return f"the ids and numbers in {self.source} survive ({', '.join(self.forms)})"


def _is_the_steps_material(view: CallView, source: str) -> bool:
    """A tool's arguments are a question, which an answer need not repeat."""
    return view.call.layer != "tool" or not source.startswith("input")


RULE = Survives
