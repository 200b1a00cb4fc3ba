"""The `grounded` rule: an argument was not made up."""

import re

from harness_lab.checks.rules.call_view import CallView
from harness_lab.checks.rules.identity import is_key
from harness_lab.checks.rules.rule import Rule, Selector, Verdict
from harness_lab.core.records.finding import Objection
from harness_lab.core.values.describe import brief

_LONG_NUMBER = re.compile(r"\d{5,}")
_CODED = re.compile(r"(?=.*[\d@])\S{3,}[a-z0-9]")
_WORD = re.compile(r"[^\W_]+")


class Grounded(Rule):
    """Each value stands somewhere in what the blamed layer was given: it was not made up."""

    kind = "grounded"
    order = 160
    fewest_tasks = 4

    at: Selector
    # Whether an id is also held to its end, and not only to its telling part.
    whole: bool = False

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
                if self.whole and (longer := _cut_from(str(value).casefold(), maker.input_text)):
                    reason = f"{brief(value)} is only the start of {brief(longer)}"
                    return Objection.at(path[1:], reason, actual=brief(value), suspects=("tool",))
        return verdict

    def summary(self) -> str:
        return f"{self.at} is not made up"


def _cut_from(value: str, given: str) -> str | None:
    """The longer word that the id begins, if it never stands on its own."""
    if not _CODED.fullmatch(value):
        return None
    rest = r"\d*" if value[-1].isdigit() else "[a-z0-9]*"
    found: list[str] = re.findall(re.escape(value) + rest, given)
    return found[0] if found and value not in found else None


def _core_of(text: str) -> str:
    """People write an id with or without its prefix, so only its telling part is looked for."""
    pieces = _LONG_NUMBER.findall(text) or _WORD.findall(text)
    longest: str = max(pieces, key=lambda p: (not p.isalpha(), len(p)), default="")
    return longest.casefold()


RULE = Grounded
