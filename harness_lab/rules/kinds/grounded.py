"""The `grounded` rule: an argument was not made up."""

import re

from harness_lab.records.objection import Objection
from harness_lab.rules.call_view import CallView
from harness_lab.rules.identity import is_key
from harness_lab.rules.rule import Rule, Selector, Verdict
from harness_lab.values.describe import brief

_LONG_NUMBER = re.compile(r"\d{5,}")
_WORD = re.compile(r"[^\W_]+")


class Grounded(Rule):
    """Each value stands somewhere in what the blamed layer was given: it was not made up."""

    kind = "grounded"
    order = 160
    fewest_tasks = 4

    at: Selector

    def judge(self, view: CallView) -> Verdict:
        maker = next(view.earlier(self.blames or "model"), None)
        verdict: Verdict = None
        for path, value in view.find(self.at) if maker else ():
            if maker and is_key(value) and (core := _core_of(str(value))):
                verdict = True
                if core not in maker.input_text:
                    reason = f"{brief(value)} is nowhere in what {maker.call.step} was given"
                    # The result that gave the id may have lost it since.
                    return Objection.at(path[1:], reason, actual=brief(value), suspects=("tool",))
        return verdict

    def summary(self) -> str:
        return f"{self.at} is not made up"


def _core_of(text: str) -> str:
    """People write an id with or without its prefix, so only its telling part is looked for."""
    pieces = _LONG_NUMBER.findall(text) or _WORD.findall(text)
    longest: str = max(pieces, key=lambda p: (not p.isalpha(), len(p)), default="")
    return longest.casefold()


RULE = Grounded
