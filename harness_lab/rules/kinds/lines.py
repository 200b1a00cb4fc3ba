"""The `lines` rule: a text holds the fixed lines of its template."""

from typing import ClassVar

from harness_lab.records.diagnosis import Channel
from harness_lab.records.objection import Objection
from harness_lab.rules.call_view import CallView
from harness_lab.rules.rule import Rule, Selector, Verdict
from harness_lab.rules.selectors import lines_of
from harness_lab.rules.text import texts_at
from harness_lab.values.describe import brief


class Lines(Rule):
    """The text holds every line of one template, in order; if `exact`, it holds no other."""

    kind = "lines"
    order = 30
    channel: ClassVar[Channel] = "contract"

    at: Selector
    templates: list[list[str]]
    exact: bool = False

    def judge(self, view: CallView) -> Verdict:
        verdict: Verdict = None
        for path, text in texts_at(view, self.at) if self.templates else ():
            verdict, lines = True, lines_of(text)
            if lines in self.templates:
                continue
            present = set(lines)
            nearest = max(
                self.templates, key=lambda t: sum(x in present for x in t) / (len(t) or 1)
            )
            if reason := self._difference(lines, nearest):
                return Objection.at(path, f"{reason}")
        return verdict

    def _difference(self, lines: list[str], template: list[str]) -> str | None:
        rest = iter(lines)
        for line in template:
            if line not in rest:
                return f"this line is gone or changed: {brief(line, 160)}"
        if not self.exact:
            return None
        added = next((line for line in lines if line not in template), "a repeated one")
        return f"this line is new: {brief(added, 160)}"

    def summary(self) -> str:
        return f"{self.at} keeps its fixed lines"


RULE = Lines
