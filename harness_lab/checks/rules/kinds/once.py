"""The `once` rule: an effect is not done twice."""

import re
from collections.abc import Iterator, Sequence

from harness_lab.checks.rules.call_view import CallView
from harness_lab.checks.rules.requests import (
    answers_the_user,
    askers_in,
    fingerprint,
    same_request,
)
from harness_lab.checks.rules.rule import Rule, Verdict
from harness_lab.core.records.finding import Objection
from harness_lab.core.records.trace import Call
from harness_lab.core.values.describe import shorten
from harness_lab.core.values.facts import facts_in

# Deeds that add up. Setting, updating or deleting a thing twice leaves it as once would.
_ADDS_UP = re.compile(
    r"(?:^|[:/._-])(?i:send|post|publish|notify|charge|pay|refund|transfer|withdraw|deposit|book"
    r"|reserve|purchase|buy|place|create|insert|append|submit|issue|schedule|enqueue)(?![a-z])"
)
# Not as the name of a field that is empty.
_TURNED_DOWN = re.compile(
    r'(?i)(?:error|fail|invalid|denied|declined|retry|try again)(?!\w*": (?:null|false|0|\[\]|""))'
    r'|"(?:ok|success)": false'
)


class Once(Rule):
    """No call that had an effect is made again with the same arguments in one user turn.

    With `blames`, it is the model that asks again. Without, the harness runs it again: for one
    request of the model's, or after it has gone back to an earlier request.
    """

    kind = "once"
    order = 170

    @classmethod
    def propose(cls, calls: Sequence[CallView]) -> Iterator[Rule]:
        if calls and calls[0].call.layer == "tool" and not calls[0].call.stand_in:
            yield cls()
            if _ADDS_UP.search(calls[0].call.step):
                yield cls(blames="model")

    def judge(self, view: CallView) -> Verdict:
        call = view.call
        asked, first = view.asked_before() if call.index else ("", None)
        # With no arguments, nothing says that it was the same deed.
        if asked == "{}":
            return None
        if first is None or not first.succeeded or not _both_had_effect(first, call):
            return True
        askers = askers_in(view.trace)
        if same_request(askers[first], askers[call]):
            is_repeat = not self.blames
        else:
            between = {askers[c] for c in askers if first.started < c.started <= call.started}
            is_repeat = bool(self.blames) and not any(
                map(answers_the_user, between - {askers[first]})
            )
        reason = f"{call.step} took effect twice with {shorten(asked, 100)}"
        return Objection(reason, expected="one call", actual="two calls") if is_repeat else True

    def summary(self) -> str:
        return "the model asks for no effect twice" if self.blames else "no effect is run twice"


def _both_had_effect(first: Call, second: Call) -> bool:
    """By the tool's verb, or by a receipt: results that are alike but for an id."""
    one, other = fingerprint(first.output), fingerprint(second.output)
    if _TURNED_DOWN.search(one):
        return False
    if _ADDS_UP.search(second.step):
        return _outline(one) == _outline(other)
    new_ids = facts_in(second.output).ids - facts_in(first.output).ids
    return len(new_ids) == 1 and _outline(one) == _outline(other)


def _outline(text: str) -> str:
    return re.sub(r"[\w.:-]*\d[\w.:-]*", "0", text)


RULE = Once
