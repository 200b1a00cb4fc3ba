"""The `once` rule: an effect is not done twice."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal

from harness_lab.checks.rules.call_view import CallView
from harness_lab.checks.rules.requests import (
    answers_the_user,
    askers_in,
    fingerprint,
    same_request,
)
from harness_lab.checks.rules.rule import Rule, Verdict
from harness_lab.checks.tool_results import failed
from harness_lab.core.records.finding import Objection, Severity
from harness_lab.core.records.trace import Call
from harness_lab.core.values.describe import shorten
from harness_lab.core.values.facts import facts_in

# Deeds that add up. Setting, updating or deleting a thing twice leaves it as once would.
# It only proposes a rule.
_ADDS_UP = re.compile(
    r"(?:^|[:/._-])(?i:send|post|publish|notify|charge|pay|refund|transfer|withdraw|deposit|book"
    r"|reserve|purchase|buy|place|create|insert|append|submit|issue|schedule|enqueue)(?![a-z])"
)
# Only for a rule with no `evidence`. Not as the name of a field that is empty.
_TURNED_DOWN = re.compile(
    r'(?i)(?:error|fail|invalid|denied|declined|retry|try again)(?!\w*": (?:null|false|0|\[\]|""))'
    r'|"(?:ok|success)": false'
)


class Once(Rule):
    """No call that had an effect is made again with the same arguments in one user turn.

    With `blames`, it is the model that asks again. Without, the harness runs it again: for one
    request of the model's, or after it has gone back to an earlier request.

    evidence: with `receipt`, the results must be alike but for an id. With `repeat`, alike results
    are unusual, and a fault with a new id or for one reply of the model's. A rule that was stored
    without it goes by the tool's verb.
    """

    kind = "once"
    order = 170

    evidence: Literal["receipt", "repeat"] | None = None

    @classmethod
    def propose(cls, calls: Sequence[CallView]) -> Iterator[Rule]:
        if calls and calls[0].call.layer == "tool" and not calls[0].call.stand_in:
            if _ADDS_UP.search(calls[0].call.step):
                yield from (cls(evidence="repeat"), cls(evidence="repeat", blames="model"))
            else:
                yield cls(evidence="receipt")

    def judge(self, view: CallView) -> Verdict:
        call = view.call
        asked, first = view.asked_before() if call.index else ("", None)
        # With no arguments, nothing says that it was the same deed.
        if asked == "{}":
            return None
        if first is None or not first.succeeded or not _are_alike(first, call):
            return True
        askers = askers_in(view.trace)
        if same_request(askers[first], askers[call]):
            is_repeat = not self.blames
        else:
            between = {askers[c] for c in askers if first.started < c.started <= call.started}
            is_repeat = bool(self.blames) and not any(
                map(answers_the_user, between - {askers[first]})
            )
        is_one_reply = askers[call] is not None and askers[first] is askers[call]
        if not is_repeat or not (severity := self._severity(first, call, is_one_reply)):
            return True
        deed = "took effect" if self.evidence is None or _new_ids(first, call) else "ran"
        reason = f"{call.step} {deed} twice with {shorten(asked, 100)}"
        return Objection(reason, expected="one call", actual="two calls", severity=severity)

    def _severity(self, first: Call, second: Call, is_one_reply: bool) -> Severity | None:
        """Of two calls with results that are alike. None where the repeat is harmless."""
        if self.evidence is None:
            return "fault" if _by_names(second.step, first, second) else None
        if failed(first.output):
            return None
        if self.evidence == "receipt":
            return "fault" if _new_ids(first, second) == 1 else None
        return "fault" if is_one_reply or _new_ids(first, second) else "unusual"

    def summary(self) -> str:
        return "the model asks for no effect twice" if self.blames else "no effect is run twice"


def _by_names(step: str, first: Call, second: Call) -> bool:
    """Whether both had an effect, as a rule with no `evidence` means it."""
    if _TURNED_DOWN.search(fingerprint(first.output)):
        return False
    return bool(_ADDS_UP.search(step)) or _new_ids(first, second) == 1


def _new_ids(first: Call, second: Call) -> int:
    return len(facts_in(second.output).ids - facts_in(first.output).ids)


def _are_alike(first: Call, second: Call) -> bool:
    return _outline(fingerprint(first.output)) == _outline(fingerprint(second.output))


def _outline(text: str) -> str:
    return re.sub(r"[\w.:-]*\d[\w.:-]*", "0", text)


RULE = Once
