"""The `whole` rule: an argument is not a word of the input cut short."""

import re
from collections.abc import Iterator
from typing import Any

from harness_lab.checks.rules.call_view import CallView, texts_in
from harness_lab.checks.rules.rule import Rule, Selector, Verdict
from harness_lab.core.records.finding import Objection
from harness_lab.core.values.describe import brief


class Whole(Rule):
    """No value is only the first part of a word in what the blamed layer was given."""

    kind = "whole"
    order = 170

    at: Selector

    def judge(self, view: CallView) -> Verdict:
        maker = next(view.earlier(self.blames or "model"), None)
        found = [(path, value) for path, value in view.find(self.at) if is_name(value)]
        given = "\n".join(texts_in(maker.input)) if maker and found else ""
        verdict: Verdict = None
        for path, value in found:
            rests = list(_rests_of(value, given))
            if rests and all(rests):
                whole = brief(value + rests[0])
                return Objection.at(
                    path[1:],
                    f"{brief(value)} is {whole} cut short",
                    expected=whole,
                    actual=brief(value),
                )
            verdict = True if rests else verdict
        return verdict

    def summary(self) -> str:
        return f"{self.at} is no word of the input cut short"


def is_name(value: Any) -> bool:
    """One word, but no plain one: `no` is not `note` cut short."""
    if not isinstance(value, str) or not 0 < len(value) <= 80 or " " in value:
        return False
    return not (value.isalpha() and value.islower())


_REST = re.compile(r"[^\W_]*")


def _rests_of(start: str, text: str) -> Iterator[str]:
    """How each word that begins with `start` goes on."""
    position = text.find(start)
    while position >= 0:
        rest = _REST.match(text, position + len(start))
        if rest and not rest.group():
            yield ""
        elif rest and not text[position - 1 : position].isalnum():
            yield rest.group()
        position = text.find(start, position + 1)


RULE = Whole
