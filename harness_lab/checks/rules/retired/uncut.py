"""The `uncut` rule: a text is not a known value cut short."""

from bisect import bisect_left
from functools import cached_property
from typing import ClassVar

from harness_lab.checks.rules.call_view import CallView, texts_at
from harness_lab.checks.rules.rule import Rule, Selector, Verdict
from harness_lab.core.records.finding import Channel, Objection
from harness_lab.core.values.describe import brief


class Uncut(Rule):
    """A new value is welcome, unless it is a known one that stops in the middle of a word."""

    kind = "uncut"
    order = 130
    applies_to_refusals = True
    memorizes = True
    channel: ClassVar[Channel] = "contract"

    at: Selector
    values: list[str]

    @cached_property
    def _in_order(self) -> list[str]:
        return sorted(self.values)

    def judge(self, view: CallView) -> Verdict:
        verdict: Verdict = None
        for path, text in texts_at(view, self.at):
            verdict = True
            if whole := completion_of(text, self._in_order):
                return Objection.at(
                    path,
                    f"{brief(text)} is {brief(whole)} cut short",
                    expected=brief(whole),
                    actual=brief(text),
                )
        return verdict

    def summary(self) -> str:
        return f"{self.at} is no known value cut short"


def completion_of(text: str, in_order: list[str]) -> str | None:
    position = bisect_left(in_order, text)
    whole = in_order[position] if position < len(in_order) else ""
    if not text or whole == text or not whole.startswith(text):
        return None
    in_a_word = text[-1].isalpha() and whole[len(text)].isalpha()
    return whole if in_a_word or not text[-1].isalnum() else None


RULE = Uncut
