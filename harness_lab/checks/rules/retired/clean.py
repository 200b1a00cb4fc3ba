"""The `clean` rule: a text shows no mark of mishandling."""

from typing import ClassVar

from pydantic import field_validator

from harness_lab.checks.rules.call_view import CallView, texts_at, was_handed
from harness_lab.checks.rules.marks import MARKS, marks_in
from harness_lab.checks.rules.rule import Rule, Selector, Verdict
from harness_lab.core.errors import unknown_name
from harness_lab.core.records.finding import Channel, Objection
from harness_lab.core.values.describe import brief


class Clean(Rule):
    """A mark that the step was handed is somebody's data, and no fault of the step."""

    kind = "clean"
    order = 20
    applies_to_refusals = True
    channel: ClassVar[Channel] = "contract"

    at: list[Selector]
    marks: list[str]

    @field_validator("marks")
    @classmethod
    def _known_marks(cls, marks: list[str]) -> list[str]:
        for mark in marks:
            if mark not in MARKS:
                raise unknown_name("mark", mark, MARKS)
        return marks

    def judge(self, view: CallView) -> Verdict:
        verdict: Verdict = None
        marks = frozenset(self.marks)
        for selector in self.at:
            for path, text in texts_at(view, selector):
                verdict = True
                for mark, sign in marks_in(text, marks):
                    if not was_handed(sign, view):
                        return Objection.at(path, f"shows a new {mark}: {brief(sign)}")
        return verdict

    def expects_an_answer(self, view: CallView) -> bool:
        return False

    def summary(self) -> str:
        more = f" and {len(self.at) - 1} more" if len(self.at) > 1 else ""
        return f"no {', '.join(self.marks)} in {self.at[0]}{more}"


RULE = Clean
